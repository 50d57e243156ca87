/* SPDX-License-Identifier: MIT */

/* slow-stop SECONDS: a cleanup that takes that long. It reports progress, so it outlives both
 * TimeoutStopSec= and the hook timeout. */

#include <gracewell.h>

#define STEP (100 * G_TIME_SPAN_MILLISECOND)

static gboolean
clean_up (GracewellWork *work, gpointer user_data, GError **error)
{
  GTimeSpan total = *(GTimeSpan *) user_data;
  gint64 began = g_get_monotonic_time ();
  GTimeSpan spent;

  while ((spent = g_get_monotonic_time () - began) < total)
    {
      g_autofree char *text = g_strdup_printf ("%.0f%% done", 100.0 * spent / total);

      if (g_cancellable_set_error_if_cancelled (gracewell_work_get_cancellable (work), error))
        return FALSE;
      gracewell_work_progress (work, text);
      g_usleep (MIN (STEP, total - spent));
    }

  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  GTimeSpan total;

  if (argc != 2 || !gracewell_time_span_parse (argv[1], &total, &error))
    {
      g_printerr ("%s\n", error != NULL ? error->message : "Usage: slow-stop SECONDS");
      return 2;
    }

  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  GracewellHook *hook =
      gracewell_lifecycle_on_stop (lifecycle, "slow cleanup", clean_up, &total, NULL);

  gracewell_hook_set_flags (hook, GRACEWELL_HOOK_FLAGS_THREAD);
  return gracewell_lifecycle_run (lifecycle);
}
