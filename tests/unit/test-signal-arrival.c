/* SPDX-License-Identifier: MIT */

/* A signal whose handler is running is no longer pending, and has not yet been noted either. */

#include "core/signals.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static sem_t handler_began;
static sem_t wait_began;
static int has_handler_ended; /* atomic */

static void
handle_slowly (int number)
{
  sem_post (&handler_began);
  sem_wait (&wait_began);
  g_usleep (10 * G_TIME_SPAN_MILLISECOND);
  g_atomic_int_set (&has_handler_ended, TRUE);
}

static gpointer
wait_for_signal (gpointer unused)
{
  sigset_t all;

  sigfillset (&all);
  pthread_sigmask (SIG_SETMASK, &all, NULL);
  sem_wait (&handler_began);

  gint64 gives_up_at = g_get_monotonic_time () + GW_SIGNALS_ARRIVAL_PATIENCE;

  sem_post (&wait_began);
  gw_signals_wait_for_arrival (SIGUSR1);
  g_assert_true (g_atomic_int_get (&has_handler_ended) || g_get_monotonic_time () >= gives_up_at);
  return NULL;
}

static void
test_a_running_handler_is_waited_for (void)
{
  sem_init (&handler_began, FALSE, 0);
  sem_init (&wait_began, FALSE, 0);
  sigaction (SIGUSR1, &(struct sigaction){ .sa_handler = handle_slowly }, NULL);

  GThread *waiter = g_thread_new ("waiter", wait_for_signal, NULL);

  raise (SIGUSR1);
  g_thread_join (waiter);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/signal-arrival/running-handler", test_a_running_handler_is_waited_for);
  return g_test_run ();
}
