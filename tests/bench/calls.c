/* SPDX-License-Identifier: MIT */

/* Times single calls, and prints a name and nanoseconds on each line. */

#include <gracewell.h>
#include <sched.h>
#include <stdio.h>

constexpr int N_CALLS = 2000000;

static GracewellLifecycle *lifecycle;
static GMutex mutex;
static int counter;

static gpointer
hold_and_release (gpointer data)
{
  for (int i = 0; i < N_CALLS; i++)
    gracewell_work_unref (gracewell_lifecycle_hold (lifecycle, "request", NULL));
  return NULL;
}

/* What a program would write instead of a hold. */
static gpointer
count_under_mutex (gpointer data)
{
  for (int i = 0; i < 2 * N_CALLS; i++)
    {
      g_mutex_lock (&mutex);
      counter += i % 2 == 0 ? 1 : -1;
      g_mutex_unlock (&mutex);
    }
  return NULL;
}

static gpointer
read_phase (gpointer data)
{
  for (int i = 0; i < N_CALLS; i++)
    gracewell_lifecycle_get_phase (lifecycle);
  return NULL;
}

static gboolean
trivial (GracewellWork *work, gpointer data, GError **error)
{
  return TRUE;
}

/* Keeps @data hooks, each time replacing the oldest. */
static gpointer
add_and_remove (gpointer data)
{
  int n_hooks = GPOINTER_TO_INT (data);
  g_autofree GracewellHook **hooks = g_new0 (GracewellHook *, n_hooks);

  for (int i = 0; i < N_CALLS + n_hooks; i++)
    {
      if (i >= n_hooks)
        gracewell_lifecycle_remove_hook (lifecycle, hooks[i % n_hooks]);
      if (i < N_CALLS)
        hooks[i % n_hooks] = gracewell_lifecycle_on_stop (lifecycle, "hook", trivial, NULL, NULL);
    }
  return NULL;
}

/* A new thread inherits this. Left alone, the scheduler may keep two short ones on one core. */
static void
pin_to_core (int core)
{
  cpu_set_t cores;

  CPU_ZERO (&cores);
  CPU_SET (core, &cores);
  sched_setaffinity (0, sizeof cores, &cores);
}

/* The best of five, as the time that one call takes on each thread. */
static void
measure (const char *name, GThreadFunc func, int argument, int n_threads)
{
  gint64 best = G_MAXINT64;

  for (int round = 0; round < 5; round++)
    {
      GThread *threads[2];
      gint64 began = g_get_monotonic_time ();

      for (int i = 0; i < n_threads; i++)
        {
          pin_to_core (n_threads - 1 - i);
          threads[i] = g_thread_new (NULL, func, GINT_TO_POINTER (argument));
        }
      for (int i = 0; i < n_threads; i++)
        g_thread_join (threads[i]);

      gint64 spent = g_get_monotonic_time () - began;

      best = MIN (best, spent);
    }

  printf ("%s %f\n", name, 1000.0 * best / N_CALLS);
}

int
main (void)
{
  lifecycle = gracewell_lifecycle_new ();
  measure ("hold-1", hold_and_release, 0, 1);
  measure ("hold-2", hold_and_release, 0, 2);
  measure ("mutex-1", count_under_mutex, 0, 1);
  measure ("mutex-2", count_under_mutex, 0, 2);
  measure ("phase", read_phase, 0, 1);
  measure ("add-remove-10", add_and_remove, 10, 1);
  measure ("add-remove-1000000", add_and_remove, 1000000, 1);

  gracewell_lifecycle_dismiss (lifecycle);
  g_object_unref (lifecycle);
  return 0;
}
