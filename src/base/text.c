/* SPDX-License-Identifier: MIT */

#include "base/text.h"

#include <string.h>

#define ELLIPSIS "..."

/* Invisible format characters are unsafe too, since they can reorder or hide what follows. */
static gboolean
is_safe (gunichar c)
{
  GUnicodeType type = g_unichar_type (c);
  gboolean is_noncharacter = (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;

  return g_unichar_validate (c) && !is_noncharacter && type != G_UNICODE_CONTROL &&
         type != G_UNICODE_FORMAT && type != G_UNICODE_LINE_SEPARATOR &&
         type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

/* Appends the character at @text, or its first byte as an escape, and returns what follows. */
static const char *
append_character (GString *string, const char *text, const char *end)
{
  if (is_safe (g_utf8_get_char_validated (text, end - text)))
    {
      const char *next = g_utf8_next_char (text);

      g_string_append_len (string, text, next - text);
      return next;
    }

  if (*text == '\n')
    g_string_append (string, "\\n");
  else
    g_string_append_printf (string, "\\x%02x", (guchar) *text);
  return text + 1;
}

/* Appends anyone's bytes as one line of printable UTF-8, of at most @max_bytes. That is safe in a
 * notification, a journal field and a terminal alike, and cleaning it again changes nothing. */
void
gw_text_append_len (GString *string, const char *text, gsize length, gsize max_bytes)
{
  const char *end = text + length;
  gsize limit = string->len + max_bytes;
  gsize n_plain = 0;

  /* Most text is plain ASCII, and is copied in one piece. */
  while (n_plain < length && n_plain + strlen (ELLIPSIS) < max_bytes && text[n_plain] >= ' ' &&
         text[n_plain] <= '~')
    n_plain++;
  g_string_append_len (string, text, n_plain);
  text += n_plain;

  gsize cut = string->len;

  while (text < end && string->len <= limit)
    {
      if (string->len + strlen (ELLIPSIS) <= limit)
        cut = string->len;
      text = append_character (string, text, end);
    }

  if (string->len > limit)
    g_string_append (g_string_truncate (string, cut), ELLIPSIS);
}

void
gw_text_append (GString *string, const char *text, gsize max_bytes)
{
  gw_text_append_len (string, text, strnlen (text, max_bytes + 8), max_bytes);
}

char *
gw_text_clean (const char *text, gsize max_bytes)
{
  if (text == NULL)
    return NULL;

  GString *string = g_string_new (NULL);

  gw_text_append (string, text, max_bytes);
  return g_string_free (string, FALSE);
}
