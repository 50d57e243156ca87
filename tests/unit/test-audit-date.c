/* SPDX-License-Identifier: MIT */

#include "audit/date.h"

static gboolean
parse (const char *text, gint64 *usec, GError **error)
{
  g_autoptr (GTimeZone) berlin = g_time_zone_new_identifier ("CET-1CEST,M3.5.0,M10.5.0/3");
  g_autoptr (GDateTime) now = g_date_time_new (berlin, 2024, 3, 31, 12, 30, 0);

  return gw_date_parse (text, now, usec, error);
}

/* Now is the Sunday on which summer time began. */
static void
test_spellings (void)
{
  static const char *const cases[][2] = {
    { "now", "2024-03-31T10:30:00Z" },
    { "  NOW ", "2024-03-31T10:30:00Z" },
    { "today", "2024-03-30T23:00:00Z" },
    { "Yesterday", "2024-03-29T23:00:00Z" },
    { "tomorrow", "2024-03-31T22:00:00Z" },
    { "today UTC", "2024-03-31T00:00:00Z" },
    { "yesterday 18:30", "2024-03-30T17:30:00Z" },
    { "-2h", "2024-03-31T08:30:00Z" },
    { "+1h 30min", "2024-03-31T12:00:00Z" },
    { "2 Hours Ago", "2024-03-31T08:30:00Z" },
    { "5min left", "2024-03-31T10:35:00Z" },
    { "@1700000000.5", "2023-11-14T22:13:20.5Z" },
    { "100 years ago", "1970-01-01T00:00:00Z" },
    { "9:05", "2024-03-31T07:05:00Z" },
    { "09:05:07 utc", "2024-03-31T09:05:07Z" },
    { "2024-01-02", "2024-01-01T23:00:00Z" },
    { "24-1-2 3:04", "2024-01-02T02:04:00Z" },
    { "2024-01-02   03:04:05.25", "2024-01-02T02:04:05.25Z" },
    { "2024-01-02T03:04:05Z", "2024-01-02T03:04:05Z" },
    { "2024-01-02t03:04:05-05:00", "2024-01-02T08:04:05Z" },
    { "2024-01-02T03:04:05+0530", "2024-01-01T21:34:05Z" },
    { "2024-01-02 09:00 Asia/Tokyo", "2024-01-02T00:00:00Z" },
    { "Sun 2024-03-31 12:00:00 CEST", "2024-03-31T10:00:00Z" },
    { "tuesday 2024-01-02", "2024-01-01T23:00:00Z" },
    { "Jan 02 03:04:05", "2024-01-02T02:04:05Z" },
    { "Dec 24 18:00", "2023-12-24T17:00:00Z" },
    { "2024/01/02 03:04", "2024-01-02T02:04:00Z" },
    { "January 2, 2022", "2022-01-01T23:00:00Z" },
    { "2 jan 2022 6pm", "2022-01-02T17:00:00Z" },
    { "2024-01-02 12:30 AM", "2024-01-01T23:30:00Z" },
    { "Sun Jan  2 08:39:17 UTC 2022", "2022-01-02T08:39:17Z" },
    { "Sun Jan  2 08:39:17 2022", "2022-01-02T07:39:17Z" },
    { "Sun, 02 Jan 2022 08:39:17 +0000", "2022-01-02T08:39:17Z" },
    { "Sun 02 Jan 2022 08:39:17 PM gmt", "2022-01-02T20:39:17Z" },
    { "2024-01-02 09:00 america/new_york", "2024-01-02T14:00:00Z" },
    { "Sun 2023-10-29 02:30:00 CEST", "2023-10-29T00:30:00Z" },
    { "Sun 2023-10-29 02:30:00 cet", "2023-10-29T01:30:00Z" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GDateTime) expected = g_date_time_new_from_iso8601 (cases[i][1], NULL);
      g_autoptr (GError) error = NULL;
      gint64 usec;

      g_test_message ("%s", cases[i][0]);
      parse (cases[i][0], &usec, &error);
      g_assert_no_error (error);
      g_assert_cmpint (usec / G_USEC_PER_SEC, ==, g_date_time_to_unix (expected));
      g_assert_cmpint (usec % G_USEC_PER_SEC, ==, g_date_time_get_microsecond (expected));
    }
}

static void
test_mistakes (void)
{
  g_autofree char *endless = g_strnfill (100000, '1');
  const char *const cases[][2] = {
    { "", "write it as" },
    { "2h", "write it as" },
    { "-infinity", "write it as" },
    { "01/02/2024", "write it as" },
    { "25:00", "write it as" },
    { "2024-13-01", "write it as" },
    { "01-02-2024", "write it as" },
    { "2024-02-30", "no such day" },
    { "Mon 2024-01-02", "another weekday" },
    { "2024-01-02 12", "neither a time" },
    { "2024-01-02 18:00 PM", "neither a time" },
    { "2024-01-02 2024", "neither a time" },
    { "Jan 2 24", "neither a time" },
    { "01/02/24", "write it as" },
    { "12:00 Mars/Olympus", "neither a time" },
    { endless, "over 256" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;
      gint64 usec;

      g_test_message ("%.40s", cases[i][0]);
      g_assert_false (parse (cases[i][0], &usec, &error));
      g_assert_nonnull (strstr (error->message, cases[i][1]));
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/audit/date/spellings", test_spellings);
  g_test_add_func ("/audit/date/mistakes", test_mistakes);
  return g_test_run ();
}
