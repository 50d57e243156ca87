/* SPDX-License-Identifier: MIT */

#include "base/text.h"

#include <gracewell.h>

constexpr GTimeSpan SECOND = G_TIME_SPAN_SECOND;

static void
test_clean (void)
{
  static const char *const cases[][2] = {
    { "plain \\ text", "plain \\ text" },
    { "caf\u00e9 \U0001f600", "caf\u00e9 \U0001f600" },
    { "a\nREADY=1\r", "a\\nREADY=1\\x0d" },
    { "\033[2J\177", "\\x1b[2J\\x7f" },
    { "\xc2\x9b", "\\xc2\\x9b" },
    { "\xff \xe2\x82", "\\xff \\xe2\\x82" },
    { "\xef\xbf\xbe", "\\xef\\xbf\\xbe" },
    { "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
    { "exactly twenty bytes", "exactly twenty bytes" },
    { "just over twenty bytes", "just over twenty ..." },
    { "sixteen bytes in\u00e9\u00e9\u00e9", "sixteen bytes in..." },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *clean = gw_text_clean (cases[i][0], 20);

      g_assert_cmpstr (clean, ==, cases[i][1]);
    }
}

static void
test_parse (void)
{
  static const struct
  {
    const char *text;
    GTimeSpan span;
  } cases[] = {
    { "90", 90 * SECOND },          { "0", 0 },
    { "500ms", SECOND / 2 },        { "1min 30s", 90 * SECOND },
    { "1m30", 90 * SECOND },        { " 1 MIN\t30 Sec\r\n", 90 * SECOND },
    { "1.5h", 5400 * SECOND },      { ".25", SECOND / 4 },
    { "+2d", 2 * G_TIME_SPAN_DAY }, { "7\u00b5s", 7 },
    { "1M", 2629800 * SECOND },     { " Infinity ", GRACEWELL_FOREVER },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;
      GTimeSpan span = -1;

      gracewell_time_span_parse (cases[i].text, &span, &error);
      g_assert_no_error (error);
      g_assert_cmpint (span, ==, cases[i].span);
    }
}

static void
test_refuse (void)
{
  g_autofree char *huge = g_strnfill (1 << 20, '1');
  const char *const cases[][2] = {
    { "", "expected a number" },      { "-5", "expected a number" },
    { "soon", "expected a number" },  { "1.2.3", "expected a number" },
    { "3.", "expected a number" },    { "infinity 5", "expected a number" },
    { "5 parsecs", "the units are" }, { "1,5s", "the units are" },
    { "999999999y", "too long" },     { "99999999999999999999999us", "too long" },
    { huge, "over 256 characters" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;
      GTimeSpan span;

      g_assert_false (gracewell_time_span_parse (cases[i][0], &span, &error));
      g_assert_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID);
      g_assert_nonnull (strstr (error->message, cases[i][1]));
    }
}

static void
test_to_string (void)
{
  const char *const texts[] = { "0us",  "999us",    "1.5ms",    "20ms",    "59.9s",
                                "1min", "1min 30s", "25h 1min", "infinity" };

  for (gsize i = 0; i < G_N_ELEMENTS (texts); i++)
    {
      GTimeSpan span;

      g_assert_true (gracewell_time_span_parse (texts[i], &span, NULL));

      g_autofree char *text = gracewell_time_span_to_string (span);

      g_assert_cmpstr (text, ==, texts[i]);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/text/clean", test_clean);
  g_test_add_func ("/time-span/parse", test_parse);
  g_test_add_func ("/time-span/refuse", test_refuse);
  g_test_add_func ("/time-span/to-string", test_to_string);
  return g_test_run ();
}
