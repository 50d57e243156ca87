/* SPDX-License-Identifier: MIT */

/* The dates of --since and --until, as systemd.time(7) spells them, and as the table and date(1)
 * print them. */

#include "audit/date.h"

#include "audit/journal/record.h"

#include <gracewell.h>
#include <locale.h>
#include <string.h>
#include <time.h>

#define MAX_LENGTH 256

static gboolean
add_span (gint64 base, int sign, const char *text, gsize length, gint64 *usec)
{
  g_autofree char *words = g_strndup (text, length);
  GTimeSpan span;

  if (!gracewell_time_span_parse (words, &span, NULL) || span > GW_MAX_NUMBER)
    return FALSE;

  *usec = base + sign * span;
  return TRUE;
}

static gboolean
ends_with (const char *text, const char *word)
{
  return strlen (text) >= strlen (word) &&
         g_ascii_strcasecmp (text + strlen (text) - strlen (word), word) == 0;
}

static gint64
to_usec (GDateTime *time)
{
  return g_date_time_to_unix (time) * G_USEC_PER_SEC + g_date_time_get_microsecond (time);
}

static gboolean
parse_relative (const char *text, gint64 now, gint64 *usec)
{
  gsize length = strlen (text);

  if (g_ascii_strcasecmp (text, "now") == 0)
    return add_span (now, 1, "0", 1, usec);
  if (*text == '@')
    return add_span (0, 1, text + 1, length - 1, usec);
  if (*text == '-' || *text == '+')
    return add_span (now, *text == '-' ? -1 : 1, text + 1, length - 1, usec);
  if (ends_with (text, " ago"))
    return add_span (now, -1, text, length - 4, usec);
  return ends_with (text, " left") && add_span (now, 1, text, length - 5, usec);
}

/* Names are English in any locale: in a Spanish one, the table's "Mar" would be a Tuesday. Returns
 * the end of what fits @format, or NULL if nothing does or that is amid a number or word. */
static const char *
read_format (const char *text, const char *format, struct tm *tm)
{
  locale_t posix = newlocale (LC_ALL_MASK, "C", NULL);
  const char *end = strptime_l (text, format, tm, posix);

  freelocale (posix);
  if (end == NULL || g_ascii_isdigit (*end) ||
      (g_ascii_isalpha (*end) && g_ascii_isalpha (end[-1])))
    return NULL;
  return end;
}

/* Reads the first of @formats that fits, and moves *@text past it and the spaces that follow. */
static gboolean
take_format (const char **text, const char *const *formats, struct tm *tm)
{
  for (; *formats != NULL; formats++)
    {
      struct tm attempt = *tm;
      const char *end = read_format (*text, *formats, &attempt);

      /* To strptime(), 01/02/24 is a day of the year 1. */
      if (end != NULL && attempt.tm_year >= -1)
        {
          *tm = attempt;
          *text = end + strspn (end, " \t,");
          return TRUE;
        }
    }
  return FALSE;
}

#define TAKE(text, tm, ...) take_format (text, (const char *const[]){ __VA_ARGS__, NULL }, tm)

/* A date as it was written. Parts of the day that were left out are -1. */
typedef struct
{
  struct tm tm;
  int weekday;
  int days_ahead;
  int microseconds;
} WrittenDate;

/* The year of a day that was given by the name of its month. */
static gboolean
take_year (const char **text, WrittenDate *date)
{
  return date->tm.tm_mon >= 0 && date->tm.tm_year == -1 && TAKE (text, &date->tm, "%Y");
}

static gboolean
take_day (const char **text, WrittenDate *date)
{
  static const char *const words[] = { "yesterday", "today", "tomorrow" };

  for (int i = 0; i < 3; i++)
    if (g_ascii_strncasecmp (*text, words[i], strlen (words[i])) == 0)
      {
        *text += strlen (words[i]);
        date->days_ahead = i - 1;
        return TRUE;
      }

  if (TAKE (text, &date->tm, "%a"))
    date->weekday = date->tm.tm_wday;
  if (!TAKE (text, &date->tm, "%y-%m-%d", "%Y-%m-%d", "%Y/%m/%d", "%b %d", "%d %b"))
    return FALSE;

  take_year (text, date);
  *text += g_ascii_toupper (**text) == 'T' && g_ascii_isdigit ((*text)[1]);
  return TRUE;
}

static gboolean
take_time (const char **text, WrittenDate *date)
{
  if (TAKE (text, &date->tm, "%I:%M:%S %p", "%I:%M %p", "%I %p"))
    return TRUE;
  if (!TAKE (text, &date->tm, "%H:%M:%S"))
    return TAKE (text, &date->tm, "%H:%M");

  if (**text == '.')
    for (int unit = G_USEC_PER_SEC; g_ascii_isdigit (*++*text);)
      date->microseconds += (**text - '0') * (unit /= 10);
  return TRUE;
}

/* The local zone's name in any season, such as CEST, stands for that season's offset. */
static GTimeZone *
find_season (const char *name, GDateTime *now)
{
  for (int months = 0; months < 12; months += 3)
    {
      g_autoptr (GDateTime) then = g_date_time_add_months (now, -months);

      if (g_ascii_strcasecmp (name, g_date_time_get_timezone_abbreviation (then)) == 0)
        return g_time_zone_new_offset (g_date_time_get_utc_offset (then) / G_TIME_SPAN_SECOND);
    }
  return NULL;
}

static GTimeZone *
find_zone (char *name, GDateTime *now)
{
  GTimeZone *season = find_season (g_strstrip (name), now);

  if (season != NULL)
    return season;
  if (*name == '\0')
    return g_time_zone_ref (g_date_time_get_timezone (now));
  if (g_regex_match_simple ("^(UTC|GMT|Z)$", name, G_REGEX_RAW | G_REGEX_CASELESS, 0))
    return g_time_zone_new_utc ();

  for (char *next = g_ascii_islower (*name) ? name : NULL; next != NULL && *next != '\0'; next++)
    if (next == name || next[-1] == '/' || next[-1] == '_')
      *next = g_ascii_toupper (*next);

  /* GLib would also take a path, or a POSIX rule, which almost any word is. */
  if (!g_regex_match_simple ("^([-+]\\d\\d(:?\\d\\d)?|[A-Z]\\w+(/[-+\\w]+)+|[CEMW]ET)$", name,
                             G_REGEX_RAW, 0))
    return NULL;
  return g_time_zone_new_identifier (name);
}

static GDateTime *
written_date_resolve (const WrittenDate *date, GTimeZone *zone, GDateTime *now)
{
  g_autoptr (GDateTime) here = g_date_time_to_timezone (now, zone);
  g_autoptr (GDateTime) day = g_date_time_add_days (here, date->days_ahead);
  const struct tm *tm = &date->tm;
  int year, month, day_of_month;

  g_date_time_get_ymd (day, &year, &month, &day_of_month);
  if (tm->tm_mon >= 0)
    {
      /* A day with no year is the last such day. */
      gboolean ahead = (tm->tm_mon + 1) * 32 + tm->tm_mday > month * 32 + day_of_month;

      year = tm->tm_year != -1 ? tm->tm_year + 1900 : year - ahead;
      month = tm->tm_mon + 1;
      day_of_month = tm->tm_mday;
    }
  return g_date_time_new (zone, year, month, day_of_month, tm->tm_hour, tm->tm_min, tm->tm_sec);
}

/* Returns what is left of @text once a year at its end, where date(1) puts it, has been taken. */
static char *
take_last_year (const char *text, WrittenDate *date)
{
  const char *space = strrchr (text, ' ');
  const char *year = space ?: text;

  return take_year (&year, date) && *year == '\0' ? g_strndup (text, (space ?: text) - text)
                                                  : g_strdup (text);
}

/* Returns what is wrong with @text, or NULL. */
static const char *
parse_absolute (const char *text, GDateTime *now, gint64 *usec)
{
  WrittenDate date = { .tm = { .tm_year = -1, .tm_mon = -1 }, .weekday = -1 };
  gboolean has_day = take_day (&text, &date);

  if (!take_time (&text, &date) && !has_day)
    return "write it as 2027-01-31 18:30, 18:30, yesterday, -2h, '2 hours ago' or @SECONDS";

  g_autofree char *rest = take_last_year (text, &date);
  g_autoptr (GTimeZone) zone = find_zone (rest, now);

  if (zone == NULL)
    return "it ends in neither a time, such as 18:30, nor a zone, such as UTC or Europe/Berlin";

  g_autoptr (GDateTime) time = written_date_resolve (&date, zone, now);

  if (time == NULL)
    return "there is no such day or time";
  if (date.weekday >= 0 && date.weekday != g_date_time_get_day_of_week (time) % 7)
    return "that day falls on another weekday";

  *usec = to_usec (time) + date.microseconds;
  return NULL;
}

/* Reads @text into microseconds since the epoch. @now also gives the default time zone. */
gboolean
gw_date_parse (const char *text, GDateTime *now, gint64 *usec, GError **error)
{
  g_autofree char *trimmed = g_strstrip (g_strndup (text, MAX_LENGTH + 1));
  const char *problem = NULL;

  if (strnlen (text, MAX_LENGTH + 1) > MAX_LENGTH)
    problem = "it has over " G_STRINGIFY (MAX_LENGTH) " characters";
  else if (!parse_relative (trimmed, to_usec (now), usec))
    problem = parse_absolute (trimmed, now, usec);

  if (problem != NULL)
    {
      g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "'%.64s' is not a date: %s",
                   text, problem);
      return FALSE;
    }

  *usec = CLAMP (*usec, 0, GW_MAX_NUMBER);
  return TRUE;
}
