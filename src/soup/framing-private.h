/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* Where the input is in a chunked body. */
typedef enum
{
  GW_IN_SIZE,
  GW_IN_EXTENSION,
  GW_IN_DATA,
  GW_IN_DATA_END,
  GW_IN_TRAILERS,
} GwChunkPart;

/* How far one request has come. All zeroes is its beginning. */
typedef struct
{
  gboolean has_line; /* The request line is whole. */
  gboolean has_head;
  guint line_ending; /* How far the head has come in "\n\r\n" */
  GwChunkPart part;
  guint64 size; /* What is left of the chunk */
} GwFraming;

gsize gw_framing_scan_head (GwFraming *self, const guint8 *input, gsize length);
gsize gw_framing_scan_chunks (GwFraming *self, const guint8 *input, gsize length);
