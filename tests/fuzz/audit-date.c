/* SPDX-License-Identifier: MIT */

#include "audit/date.h"

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  g_autofree char *text = g_strndup ((const char *) data, size);
  g_autoptr (GDateTime) now = g_date_time_new_utc (2024, 2, 29, 12, 30, 0);
  gint64 usec, reread;

  if (!gw_date_parse (text, now, &usec, NULL))
    return 0;

  g_autofree char *written = g_strdup_printf ("@%" G_GINT64_FORMAT "us", usec);

  g_assert_true (gw_date_parse (written, now, &reread, NULL));
  g_assert_cmpint (reread, ==, usec);
  return 0;
}
