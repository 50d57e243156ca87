/* SPDX-License-Identifier: MIT */

#include "base/text.h"

#include <string.h>

#define ELLIPSIS "..."

static gboolean
is_safe (gunichar c)
{
  gboolean reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  gboolean breaks_line = c == 0x2028 || c == 0x2029;
  gboolean noncharacter = (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;

  return g_unichar_validate (c) && !g_unichar_iscntrl (c) && !reorders && !breaks_line &&
         !noncharacter;
}

/* Appends the character at @text, or its first byte as an escape, and returns what follows. */
static const char *
append_character (GString *string, const char *text)
{
  if (g_ascii_isprint (*text))
    g_string_append_c (string, *text);
  else if (is_safe (g_utf8_get_char_validated (text, -1)))
    {
      const char *next = g_utf8_next_char (text);

      g_string_append_len (string, text, next - text);
      return next;
    }
  else if (*text == '\n')
    g_string_append (string, "\\n");
  else
    g_string_append_printf (string, "\\x%02x", (guchar) *text);

  return text + 1;
}

/* Appends anyone's text as one line of printable UTF-8, of at most @max_bytes. That is safe in a
 * notification, a journal field and a terminal alike, and cleaning it again changes nothing. */
void
gw_text_append (GString *string, const char *text, gsize max_bytes)
{
  gsize limit = string->len + max_bytes;
  gsize cut = string->len;

  while (*text != '\0' && string->len <= limit)
    {
      if (string->len + strlen (ELLIPSIS) <= limit)
        cut = string->len;
      text = append_character (string, text);
    }

  if (string->len > limit)
    g_string_append (g_string_truncate (string, cut), ELLIPSIS);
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
