/* SPDX-License-Identifier: MIT */

#include "page.h"

#include <gracewell.h>
#include <locale.h>
#include <time.h>

void
gw_page_add (GwPage *self, const char *style, const char *text)
{
  if (self->colour && style != NULL)
    g_string_append_printf (self->text, "\033[%sm%s\033[0m", style, text);
  else
    g_string_append (self->text, text);
}

const char *
gw_verdict_style (GwVerdict verdict)
{
  switch (verdict)
    {
    case GW_VERDICT_CLEAN:
      return GW_GREEN;
    case GW_VERDICT_RUNNING:
      return NULL;
    case GW_VERDICT_UNKNOWN:
      return GW_YELLOW;
    default:
      return GW_RED;
    }
}

/* Returns NULL for GW_NONE. */
char *
gw_format_span (gint64 usec)
{
  return usec >= 0 ? gracewell_time_span_to_string (usec) : NULL;
}

/* Formats local time as journalctl does, with the English names that --since reads back. */
char *
gw_format_time (gint64 realtime, gboolean in_full)
{
  locale_t posix = newlocale (LC_ALL_MASK, "C", NULL);
  time_t seconds = realtime / G_USEC_PER_SEC;
  char text[64] = "";
  struct tm tm;

  if (localtime_r (&seconds, &tm) != NULL)
    strftime_l (text, sizeof text, in_full ? "%a %Y-%m-%d %H:%M:%S %Z" : "%b %d %H:%M:%S", &tm,
                posix);
  freelocale (posix);
  return g_strdup (text);
}

/* Returns NULL for GW_NONE. */
char *
gw_format_number (gint64 number)
{
  return number != GW_NONE ? g_strdup_printf ("%" G_GINT64_FORMAT, number) : NULL;
}
