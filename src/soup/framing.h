/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

gsize gw_framing_find_head_end (const guint8 *input, gsize length, gsize n_searched);
gsize gw_framing_get_unprompted_body_length (const guint8 *head, gsize length);

/* What the next byte of a chunked body belongs to. */
typedef enum
{
  GW_CHUNKS_SIZE_START,
  GW_CHUNKS_SIZE,
  GW_CHUNKS_EXTENSION,
  GW_CHUNKS_SIZE_LF,
  GW_CHUNKS_DATA,
  GW_CHUNKS_DATA_CR,
  GW_CHUNKS_DATA_LF,
  GW_CHUNKS_TRAILER_START,
  GW_CHUNKS_TRAILER,
  GW_CHUNKS_TRAILER_LF,
  GW_CHUNKS_LAST_LF,
  GW_CHUNKS_ENDED,
  GW_CHUNKS_MALFORMED,
} GwChunksPart;

/* How far a chunked body has come. All zeroes is its beginning. */
typedef struct
{
  GwChunksPart part;
  gsize size; /* What is left of the chunk */
} GwChunks;

gsize gw_chunks_copy (
    GwChunks *self, const guint8 *input, gsize length, guint8 *output, gsize *output_length);
