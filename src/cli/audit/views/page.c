/* SPDX-License-Identifier: MIT */

#include "audit/views/page.h"

#include "audit/text.h"

#include <errno.h>
#include <gracewell.h>
#include <locale.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

constexpr int NARROWEST = 80;
constexpr int WIDE = 100;
constexpr int WIDE_BAR = 32;

static int
find_width (void)
{
  const char *columns = g_getenv ("COLUMNS");
  struct winsize size;
  gint64 width;

  if (!isatty (STDOUT_FILENO))
    return G_MAXINT;
  if (ioctl (STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    return MAX (size.ws_col, NARROWEST);
  if (columns != NULL && g_ascii_string_to_signed (columns, 10, NARROWEST, G_MAXINT, &width, NULL))
    return (int) width;
  return WIDE;
}

/* Makes an empty page for standard output. */
void
gw_page_init (GwPage *self)
{
  const char *no_colour = g_getenv ("NO_COLOR");

  *self = (GwPage){ .text = g_string_new (NULL),
                    .width = find_width (),
                    .unicode = g_get_console_charset (NULL) };
  self->colour = isatty (STDOUT_FILENO) && (no_colour == NULL || *no_colour == '\0') &&
                 g_strcmp0 (g_getenv ("TERM"), "dumb") != 0;
}

void
gw_page_clear (GwPage *self)
{
  g_string_free (self->text, TRUE);
}

void
gw_page_add (GwPage *self, const char *style, const char *text)
{
  if (self->colour && style != NULL)
    g_string_append_printf (self->text, "\033[%sm%s\033[0m", style, text);
  else
    g_string_append (self->text, text);
}

/* Prints the page and empties it. Text for programs is UTF-8 in any locale. That for people is
 * converted, so that its bytes cannot be controls to the terminal. */
gboolean
gw_page_print (GwPage *self, gboolean for_people)
{
  if (for_people)
    g_print ("%s", self->text->str);
  else
    fputs (self->text->str, stdout);
  g_string_truncate (self->text, 0);
  if (fflush (stdout) == 0 && !ferror (stdout))
    return TRUE;

  gw_complain ("cannot write the report: %s", g_strerror (errno));
  return FALSE;
}

/* Formats a time as journalctl does, with the English names that --since reads back. */
char *
gw_page_format_time (const GwPage *self, gint64 realtime, gboolean in_full)
{
  locale_t posix = newlocale (LC_ALL_MASK, "C", NULL);
  const char *format = in_full ? "%a %Y-%m-%d %H:%M:%S %Z" : "%b %d %H:%M:%S";
  time_t seconds = realtime / G_USEC_PER_SEC;
  struct tm tm = {};
  char text[64] = "";

  if (self->utc)
    {
      gmtime_r (&seconds, &tm);
      tm.tm_zone = "UTC";
    }
  else
    localtime_r (&seconds, &tm);
  strftime_l (text, sizeof text, format, &tm, posix);
  freelocale (posix);
  return g_strdup (text);
}

/* Draws the time between @from and @to, at least one character long. */
char *
gw_page_draw_bar (const GwPage *self, GwScale scale, gint64 from, gint64 to)
{
  int width = self->width >= WIDE ? WIDE_BAR : WIDE_BAR / 2;
  gint64 length = MAX (scale.to - scale.from, 1);
  double per_usec = (double) width / length;
  int first = MIN ((int) (CLAMP (from - scale.from, 0, length) * per_usec), width - 1);
  int last = MAX ((int) (CLAMP (to - scale.from, 0, length) * per_usec + 0.5), first + 1);
  GString *bar = g_string_new (NULL);

  for (int i = 0; i < width; i++)
    if (i >= first && i < last)
      g_string_append (bar, self->unicode ? "█" : "#");
    else
      g_string_append (bar, self->unicode ? "·" : ".");
  return g_string_free (bar, FALSE);
}

const char *
gw_verdict_get_style (GwVerdict verdict)
{
  switch (verdict)
    {
    case GW_VERDICT_CLEAN:
      return GW_GREEN;
    case GW_VERDICT_RUNNING:
      return NULL;
    case GW_VERDICT_LEFTOVER:
    case GW_VERDICT_STOPPING:
    case GW_VERDICT_UNKNOWN:
      return GW_YELLOW;
    default:
      return GW_RED;
    }
}

const char *
gw_run_get_style (const GwRun *run)
{
  if (run->verdict == GW_VERDICT_RUNNING && gw_run_is_faulty (run))
    return GW_YELLOW;
  return gw_verdict_get_style (run->verdict);
}

/* Returns NULL for GW_NONE. */
char *
gw_format_span (gint64 usec)
{
  if (usec < 0)
    return NULL;
  return gracewell_time_span_to_string (usec);
}

/* Returns NULL for GW_NONE. */
char *
gw_format_number (gint64 number)
{
  if (number == GW_NONE)
    return NULL;
  return g_strdup_printf ("%" G_GINT64_FORMAT, number);
}

/* Returns the title for a column of bars. */
char *
gw_format_scale (GwScale scale)
{
  g_autofree char *length = gw_format_span (MAX (scale.to - scale.from, 0));

  return g_strconcat ("0 to ", length, NULL);
}
