/* SPDX-License-Identifier: MIT */

#include "text.h"

#include <string.h>

/* Invisible format characters are escaped too, as they can reorder or hide what follows them. */
static gboolean
is_printable (gunichar character)
{
  GUnicodeType type = g_unichar_type (character);

  return g_unichar_validate (character) && type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
         type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

/* Appends @text as one line of UTF-8, with \xNN for each byte of anything else, and stops within
 * a character of @max_bytes. */
void
gw_printable_append (GString *string, const char *text, gsize length, gsize max_bytes)
{
  gsize limit = string->len + max_bytes;
  gsize done = 0;

  while (done < MIN (length, max_bytes) && text[done] >= ' ' && text[done] <= '~')
    done++;
  g_string_append_len (string, text, done);

  while (done < length && string->len < limit)
    {
      const char *next = text + done;

      if (is_printable (g_utf8_get_char_validated (next, length - done)))
        {
          g_string_append_len (string, next, g_utf8_next_char (next) - next);
          done = g_utf8_next_char (next) - text;
        }
      else
        g_string_append_printf (string, "\\x%02x", (guchar) text[done++]);
    }
}

char *
gw_printable_vprintf (const char *format, va_list arguments)
{
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  GString *string = g_string_new (NULL);

  gw_printable_append (string, text, strlen (text), 4096);
  return g_string_free (string, FALSE);
}

/* Writes one line to stderr, whatever the arguments hold. */
void
gw_complain (const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *line = gw_printable_vprintf (format, arguments);
  va_end (arguments);

  g_printerr ("gracewell audit: %s\n", line);
}
