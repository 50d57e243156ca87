/* SPDX-License-Identifier: MIT */

/* Finds where the parts of an HTTP/1 request end.
 *
 * What follows a request may go to another process, so we and libsoup must never disagree on where
 * it ends. Releases of libsoup read odd chunked bodies differently: some end a line at a bare line
 * feed, and some end the body at its first trailer. So only the strict form of RFC 9112 is let
 * through, without the extensions and trailers, which libsoup ignores.
 */

#include "framing.h"

#include <string.h>

/* Returns the length of the head that @input begins with, or 0 if its empty line has yet to come.
 * An earlier call has found none in the first @n_searched bytes. */
gsize
gw_framing_find_head_end (const guint8 *input, gsize length, gsize n_searched)
{
  for (gsize i = MAX (n_searched, 1); i < length; i++)
    {
      if (input[i] != '\n')
        continue;
      if (input[i - 1] == '\n' || (i > 1 && input[i - 1] == '\r' && input[i - 2] == '\n'))
        return i + 1;
    }

  return 0;
}

static gboolean
line_has_prefix (const char *line, const char *end, const char *prefix)
{
  return (gsize) (end - line) >= strlen (prefix) &&
         g_ascii_strncasecmp (line, prefix, strlen (prefix)) == 0;
}

/* Returns how many bytes of body the client has said that it sends without being asked. This only
 * tells what is worth waiting for: libsoup decides how long the body is. */
gsize
gw_framing_get_unprompted_body_length (const guint8 *head, gsize length)
{
  const char *line = (const char *) head;
  const char *head_end = line + length;
  guint64 body_length = 0;

  for (const char *end; (end = memchr (line, '\n', head_end - line)) != NULL; line = end + 1)
    {
      if (line_has_prefix (line, end, "Expect:") ||
          line_has_prefix (line, end, "Transfer-Encoding:"))
        return 0;
      if (line_has_prefix (line, end, "Content-Length:"))
        {
          const char *value = line + strlen ("Content-Length:");

          value += strspn (value, " \t");
          if (g_ascii_isdigit (*value))
            body_length = g_ascii_strtoull (value, NULL, 10);
        }
    }

  return MIN (body_length, G_MAXSIZE);
}

static GwChunksPart
expect_byte (guint8 byte, guint8 expected, GwChunksPart next)
{
  if (byte != expected)
    return GW_CHUNKS_MALFORMED;
  return next;
}

/* Goes on in @same up to the carriage return that ends the line. */
static GwChunksPart
continue_line (guint8 byte, GwChunksPart same, GwChunksPart at_end)
{
  if (byte == '\n')
    return GW_CHUNKS_MALFORMED;
  if (byte == '\r')
    return at_end;
  return same;
}

static GwChunksPart
chunks_add_digit (GwChunks *self, guint8 byte)
{
  if (!g_ascii_isxdigit (byte) || self->size > G_MAXSSIZE / 16)
    return GW_CHUNKS_MALFORMED;

  self->size = self->size * 16 + g_ascii_xdigit_value ((char) byte);
  return GW_CHUNKS_SIZE;
}

/* Returns the part that follows @byte, which is not data. */
static GwChunksPart
chunks_step (GwChunks *self, guint8 byte)
{
  switch (self->part)
    {
    case GW_CHUNKS_SIZE_START:
      return chunks_add_digit (self, byte);
    case GW_CHUNKS_SIZE:
      if (byte == ';' || byte == ' ' || byte == '\t')
        return GW_CHUNKS_EXTENSION;
      if (byte == '\r')
        return GW_CHUNKS_SIZE_LF;
      return chunks_add_digit (self, byte);
    case GW_CHUNKS_EXTENSION:
      return continue_line (byte, GW_CHUNKS_EXTENSION, GW_CHUNKS_SIZE_LF);
    case GW_CHUNKS_SIZE_LF:
      if (self->size == 0)
        return expect_byte (byte, '\n', GW_CHUNKS_TRAILER_START);
      return expect_byte (byte, '\n', GW_CHUNKS_DATA);
    case GW_CHUNKS_DATA_CR:
      return expect_byte (byte, '\r', GW_CHUNKS_DATA_LF);
    case GW_CHUNKS_DATA_LF:
      return expect_byte (byte, '\n', GW_CHUNKS_SIZE_START);
    case GW_CHUNKS_TRAILER_START:
      return continue_line (byte, GW_CHUNKS_TRAILER, GW_CHUNKS_LAST_LF);
    case GW_CHUNKS_TRAILER:
      return continue_line (byte, GW_CHUNKS_TRAILER, GW_CHUNKS_TRAILER_LF);
    case GW_CHUNKS_TRAILER_LF:
      return expect_byte (byte, '\n', GW_CHUNKS_TRAILER_START);
    case GW_CHUNKS_LAST_LF:
      return expect_byte (byte, '\n', GW_CHUNKS_ENDED);
    case GW_CHUNKS_DATA:
    case GW_CHUNKS_ENDED:
    case GW_CHUNKS_MALFORMED:
    default:
      g_assert_not_reached ();
    }
}

/* Whether the byte that led from one part to the other is kept from libsoup. */
static gboolean
is_left_out (GwChunksPart before, GwChunksPart after)
{
  return after == GW_CHUNKS_EXTENSION || after == GW_CHUNKS_TRAILER ||
         after == GW_CHUNKS_TRAILER_LF || after == GW_CHUNKS_MALFORMED ||
         before == GW_CHUNKS_TRAILER_LF;
}

/* Copies the next of a chunked body to @output, which has room for @length bytes. Returns how much
 * of @input it has used: all of it, unless the body has ended or is malformed. */
gsize
gw_chunks_copy (
    GwChunks *self, const guint8 *input, gsize length, guint8 *output, gsize *output_length)
{
  gsize used = 0;

  *output_length = 0;
  while (used < length && self->part != GW_CHUNKS_ENDED && self->part != GW_CHUNKS_MALFORMED)
    {
      GwChunksPart before = self->part;
      gsize span = 1;

      if (before == GW_CHUNKS_DATA)
        {
          span = MIN (self->size, length - used);
          self->size -= span;
          if (self->size == 0)
            self->part = GW_CHUNKS_DATA_CR;
        }
      else
        self->part = chunks_step (self, input[used]);

      if (!is_left_out (before, self->part))
        {
          memcpy (output + *output_length, input + used, span);
          *output_length += span;
        }
      used += span;
    }

  return used;
}
