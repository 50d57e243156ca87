/* SPDX-License-Identifier: MIT */

#include "gracewell-time-span.h"

#include "base/text.h"

#include <string.h>

#define MAX_LENGTH 256
constexpr GTimeSpan YEAR = 31557600 * G_TIME_SPAN_SECOND;

static const struct
{
  const char *names[6];
  GTimeSpan span;
} units[] = {
  { { "us", "usec", "\u00b5s", "\u03bcs" }, 1 },
  { { "ms", "msec" }, G_TIME_SPAN_MILLISECOND },
  { { "", "s", "sec", "secs", "second", "seconds" }, G_TIME_SPAN_SECOND },
  { { "m", "min", "mins", "minute", "minutes" }, G_TIME_SPAN_MINUTE },
  { { "h", "hr", "hrs", "hour", "hours" }, G_TIME_SPAN_HOUR },
  { { "d", "day", "days" }, G_TIME_SPAN_DAY },
  { { "w", "week", "weeks" }, 7 * G_TIME_SPAN_DAY },
  { { "month", "months" }, YEAR / 12 },
  { { "y", "year", "years" }, YEAR },
};

static const char *
skip_spaces (const char *text)
{
  return text + strspn (text, " \t\r\n");
}

/* Returns 0 for an unknown unit. Case matters only in "M", which systemd reads as months. */
static GTimeSpan
find_unit (const char *name, gsize length)
{
  if (length == 1 && *name == 'M')
    return YEAR / 12;

  for (gsize i = 0; i < G_N_ELEMENTS (units); i++)
    for (gsize j = 0; j < G_N_ELEMENTS (units[i].names) && units[i].names[j] != NULL; j++)
      if (strlen (units[i].names[j]) == length &&
          g_ascii_strncasecmp (units[i].names[j], name, length) == 0)
        return units[i].span;

  return 0;
}

/* Adds the number and unit at *@text to *@total. Returns what is wrong with them, or NULL. */
static const char *
add_term (const char **text, guint64 *total)
{
  const char *whole = *text + (**text == '+');
  const char *point = whole + strspn (whole, "0123456789");
  const char *end = *point == '.' ? point + 1 + strspn (point + 1, "0123456789") : point;

  if (end == whole || end == point + 1 || *end == '.')
    return "expected a number, as in 90, 500ms, 1min 30s or infinity";

  const char *name = skip_spaces (end);
  gsize length = strcspn (name, "0123456789.+ \t\r\n");
  guint64 unit = find_unit (name, length);
  guint64 term;

  if (unit == 0)
    return "the units are us, ms, s, min, h, d, w, month and y";
  if (!g_uint64_checked_mul (&term, g_ascii_strtoull (whole, NULL, 10), unit) ||
      !g_uint64_checked_add (total, *total, term) || *total >= GRACEWELL_FOREVER - unit)
    return "it is too long; for no limit, write infinity";

  for (const char *digit = point + 1; digit < end; digit++)
    *total += (*digit - '0') * (unit /= 10);

  *text = skip_spaces (name + length);
  return NULL;
}

static const char *
parse (const char *text, guint64 *total)
{
  const char *problem;

  if (strnlen (text, MAX_LENGTH + 1) > MAX_LENGTH)
    return "it has over " G_STRINGIFY (MAX_LENGTH) " characters";

  text = skip_spaces (text);
  if (g_ascii_strncasecmp (text, "infinity", 8) == 0 && *skip_spaces (text + 8) == '\0')
    {
      *total = GRACEWELL_FOREVER;
      return NULL;
    }

  do
    problem = add_term (&text, total);
  while (problem == NULL && *text != '\0');

  return problem;
}

/**
 * gracewell_time_span_parse:
 * @text: a time span, such as `90`, `500ms`, `1min 30s`, `1.5h` or `infinity`
 * @span: (out): return location for the span, in microseconds
 * @error: return location for an error
 *
 * Reads a time span as unit files spell it. A bare number is seconds, and `infinity` is
 * [const@Gracewell.FOREVER]. Case is ignored, except that `M` is months, as in systemd.
 *
 * Returns: whether @text is a time span
 */
gboolean
gracewell_time_span_parse (const char *text, GTimeSpan *span, GError **error)
{
  g_return_val_if_fail (text != NULL && span != NULL, FALSE);

  guint64 total = 0;
  const char *problem = parse (text, &total);

  if (problem != NULL)
    {
      g_autofree char *shown = gw_text_clean (text, 64);

      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID, "'%s' is not a time span: %s",
                   shown, problem);
      return FALSE;
    }

  *span = (GTimeSpan) total;
  return TRUE;
}

/* Writes "1.5s": one decimal of @unit, left out when it is zero. */
static char *
format_tenths (GTimeSpan span, GTimeSpan unit, const char *name)
{
  int tenths = (int) (span * 10 / unit);

  if (tenths % 10 == 0)
    return g_strdup_printf ("%d%s", tenths / 10, name);
  return g_strdup_printf ("%d.%d%s", tenths / 10, tenths % 10, name);
}

/* Writes "1min 30s", where 60 of the small unit make the large one. */
static char *
format_sixtieths (GTimeSpan count, const char *large, const char *small)
{
  if (count % 60 == 0)
    return g_strdup_printf ("%" G_GINT64_FORMAT "%s", count / 60, large);
  return g_strdup_printf ("%" G_GINT64_FORMAT "%s %d%s", count / 60, large, (int) (count % 60),
                          small);
}

/**
 * gracewell_time_span_to_string:
 * @span: a span in microseconds, not negative
 *
 * Writes a time span for people, rounded down to about three digits: `1.5s`, `1min 30s`.
 *
 * Returns: (transfer full): text that [func@Gracewell.time_span_parse] reads
 */
char *
gracewell_time_span_to_string (GTimeSpan span)
{
  g_return_val_if_fail (span >= 0, NULL);

  if (span == GRACEWELL_FOREVER)
    return g_strdup ("infinity");
  if (span < G_TIME_SPAN_MILLISECOND)
    return format_tenths (span, 1, "us");
  if (span < G_TIME_SPAN_SECOND)
    return format_tenths (span, G_TIME_SPAN_MILLISECOND, "ms");
  if (span < G_TIME_SPAN_MINUTE)
    return format_tenths (span, G_TIME_SPAN_SECOND, "s");
  if (span < G_TIME_SPAN_HOUR)
    return format_sixtieths (span / G_TIME_SPAN_SECOND, "min", "s");
  return format_sixtieths (span / G_TIME_SPAN_MINUTE, "h", "min");
}
