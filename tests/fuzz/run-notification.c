/* SPDX-License-Identifier: MIT */

/* The notifications that a program sends to `gracewell run`, and the names that --signal takes. */

#include "base/signal-name.h"
#include "run/notification.h"

#include <string.h>

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

static void
check_notification (const char *text)
{
  g_auto (GwNotification) notification = gw_notification_parse (text);

  g_assert_cmpint (gw_notification_get_number (&notification, "MAINPID=", G_MAXINT), >=, 0);
  gw_notification_remove (&notification, "MAINPID");

  g_autofree char *passed_on = gw_notification_to_string (&notification);

  g_assert_cmpuint (strlen (passed_on), <=, strlen (text));
  g_assert_null (strchr (passed_on, '\r'));
  g_assert_null (strstr (passed_on, "\nMAINPID"));
  g_assert_false (g_str_has_prefix (passed_on, "MAINPID"));
}

static void
check_signal (const char *text)
{
  int number = gw_signal_from_string (text);

  if (number == 0)
    return;

  g_autofree char *name = gw_signal_to_string (number);

  g_assert_cmpint (gw_signal_from_string (name), ==, number);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  g_autofree char *text = g_strndup ((const char *) data, size);

  check_notification (text);
  check_signal (text);
  return 0;
}
