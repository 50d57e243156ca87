/* SPDX-License-Identifier: MIT */

#include "audit/text.h"

#include "base/text.h"

/* Writes one line to stderr, whatever the arguments hold. */
void
gw_complain (const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  g_autofree char *line = gw_text_clean (text, 2 * GW_TEXT_MAX);

  g_printerr ("%s: %s\n", g_get_prgname (), line);
}
