/* SPDX-License-Identifier: MIT */

/* The smallest service: it is ready at once, and cleans up however it is stopped. */

#include <gracewell.h>

static gboolean
say_goodbye (GracewellWork *work, gpointer user_data, GError **error)
{
  g_print ("Goodbye\n");
  return TRUE;
}

int
main (void)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();

  gracewell_lifecycle_on_stop (lifecycle, "say goodbye", say_goodbye, NULL, NULL);
  return gracewell_lifecycle_run (lifecycle);
}
