/* SPDX-License-Identifier: MIT */

#include "audit/text.h"

#include "base/text.h"

char *
gw_printable_vprintf (const char *format, va_list arguments)
{
  g_autofree char *text = g_strdup_vprintf (format, arguments);

  return gw_text_clean (text, 2 * GW_TEXT_MAX);
}

/* Writes one line to stderr, whatever the arguments hold. */
void
gw_complain (const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *line = gw_printable_vprintf (format, arguments);
  va_end (arguments);

  g_printerr ("%s: %s\n", g_get_prgname (), line);
}
