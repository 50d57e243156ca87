/* SPDX-License-Identifier: MIT */

/* Finds where a request may end. Each scan returns how much of its input comes before that.
 *
 * libsoup does the parsing, and stopping too soon costs only another read. So whatever follows the
 * last chunk, or a size that we do not understand, goes one line at a time.
 */

#include "framing-private.h"

gsize
gw_framing_scan_head (GwFraming *self, const guint8 *input, gsize length)
{
  for (gsize i = 0; i < length; i++)
    {
      self->has_head = input[i] == '\n' && self->line_ending > 0;
      self->has_line |= input[i] == '\n';
      self->line_ending = input[i] == '\n' ? 1 : input[i] == '\r' && self->line_ending == 1 ? 2 : 0;
      if (self->has_head)
        return i + 1;
    }

  return length;
}

/* Returns the part that follows a byte of a chunk's first line. */
static GwChunkPart
scan_size (GwFraming *self, guint8 byte)
{
  if (byte == '\n')
    return self->size > 0 ? GW_IN_DATA : GW_IN_TRAILERS;
  if (self->part == GW_IN_EXTENSION || !g_ascii_isxdigit (byte))
    return GW_IN_EXTENSION;
  if (self->size > G_MAXINT64 / 16)
    return GW_IN_TRAILERS;

  self->size = self->size * 16 + g_ascii_xdigit_value ((char) byte);
  return GW_IN_SIZE;
}

gsize
gw_framing_scan_chunks (GwFraming *self, const guint8 *input, gsize length)
{
  for (gsize i = 0; i < length; i++)
    switch (self->part)
      {
      case GW_IN_SIZE:
      case GW_IN_EXTENSION:
        self->part = scan_size (self, input[i]);
        break;
      case GW_IN_DATA:
        self->part = --self->size > 0 ? GW_IN_DATA : GW_IN_DATA_END;
        break;
      case GW_IN_DATA_END:
        self->part = input[i] == '\n' ? GW_IN_SIZE : GW_IN_DATA_END;
        break;
      case GW_IN_TRAILERS:
      default:
        if (input[i] == '\n')
          return i + 1;
      }

  return length;
}
