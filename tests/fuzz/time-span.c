/* SPDX-License-Identifier: MIT */

#include "base/text.h"

#include <gracewell.h>

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  g_autofree char *text = g_strndup ((const char *) data, size);
  g_autofree char *clean = gw_text_clean (text, 64);
  g_autofree char *twice = gw_text_clean (clean, 64);
  g_autoptr (GError) error = NULL;
  GTimeSpan span;
  GTimeSpan reread;

  g_assert_true (g_utf8_validate (clean, -1, NULL));
  g_assert_null (strpbrk (clean, "\n\r\033"));
  g_assert_cmpuint (strlen (clean), <=, 64);
  g_assert_cmpstr (twice, ==, clean);

  if (!gracewell_time_span_parse (text, &span, &error))
    {
      g_assert_true (g_utf8_validate (error->message, -1, NULL));
      return 0;
    }

  g_autofree char *written = gracewell_time_span_to_string (span);

  if (gracewell_time_span_parse (written, &reread, NULL))
    g_assert_true (reread <= span && reread >= span - span / 10);
  else
    g_assert_cmpint (span, >, GRACEWELL_FOREVER - G_TIME_SPAN_DAY);
  return 0;
}
