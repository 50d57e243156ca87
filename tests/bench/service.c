/* SPDX-License-Identifier: MIT */

/* service HOOKS [KIND]: a service with that many stop hooks, which prints when the first one ran.
 * They are trivial, of one priority, unless KIND is: priorities, for a random one each; async or
 * thread, for concurrent hooks that take 100 ms. */

#include <gracewell.h>
#include <stdio.h>

static gint64 first_hook_at;

static gboolean
trivial (GracewellWork *work, gpointer data, GError **error)
{
  if (first_hook_at == 0)
    first_hook_at = g_get_monotonic_time ();
  return TRUE;
}

static void
on_waited (gpointer data)
{
  g_autoptr (GracewellWork) work = data;

  gracewell_work_finish (work, NULL);
}

static gboolean
wait_async (GracewellWork *work, gpointer data, GError **error)
{
  g_timeout_add_once (100, on_waited, gracewell_work_defer (work));
  return TRUE;
}

static gboolean
wait_blocking (GracewellWork *work, gpointer data, GError **error)
{
  g_usleep (100 * G_TIME_SPAN_MILLISECOND);
  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  gboolean mixed = g_strcmp0 (argv[2], "priorities") == 0;
  gboolean async = g_strcmp0 (argv[2], "async") == 0;
  gboolean thread = g_strcmp0 (argv[2], "thread") == 0;
  GracewellHookFunc func = async ? wait_async : thread ? wait_blocking : trivial;

  for (gint64 i = g_ascii_strtoll (argv[1], NULL, 10); i > 0; i--)
    {
      GracewellHook *hook = gracewell_lifecycle_on_stop (lifecycle, "hook", func, NULL, NULL);

      if (mixed)
        gracewell_hook_set_priority (hook, (int) g_random_int ());
      if (async || thread)
        gracewell_hook_set_flags (hook, GRACEWELL_HOOK_FLAGS_CONCURRENT |
                                            (thread ? GRACEWELL_HOOK_FLAGS_THREAD : 0));
    }

  int status = gracewell_lifecycle_run (lifecycle);

  printf ("%" G_GINT64_FORMAT "\n", first_hook_at);
  return status;
}
