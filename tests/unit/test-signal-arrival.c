/* SPDX-License-Identifier: MIT */

/* A signal whose handler is running is no longer pending, and has not yet been noted either. */

#include "core/signal-arrival.h"

#include <pthread.h>
#include <signal.h>

/* All atomic. */
static int has_handler_begun;
static int has_wait_begun;
static int has_handler_ended;

/* Like a handler that is kept from its processor, it is slow without sleeping. */
static void
handle_slowly (int number)
{
  g_atomic_int_set (&has_handler_begun, TRUE);
  while (!g_atomic_int_get (&has_wait_begun))
    continue;

  gint64 end = g_get_monotonic_time () + 20 * G_TIME_SPAN_MILLISECOND;

  while (g_get_monotonic_time () < end)
    continue;
  g_atomic_int_set (&has_handler_ended, TRUE);
}

static gpointer
take_signal (gpointer unused)
{
  raise (SIGUSR1);
  return NULL;
}

static gpointer
wait_for_signal (gpointer unused)
{
  sigset_t all;

  sigfillset (&all);
  pthread_sigmask (SIG_SETMASK, &all, NULL);
  while (!g_atomic_int_get (&has_handler_begun))
    g_thread_yield ();

  gint64 gives_up_at = g_get_monotonic_time () + GW_SIGNALS_ARRIVAL_PATIENCE;

  g_atomic_int_set (&has_wait_begun, TRUE);
  gw_signals_wait_for_arrival (SIGTERM, SIGUSR1);
  g_assert_true (g_atomic_int_get (&has_handler_ended) || g_get_monotonic_time () >= gives_up_at);
  return NULL;
}

static void
test_a_running_handler_is_waited_for (gconstpointer is_on_main_thread)
{
  has_handler_begun = has_wait_begun = has_handler_ended = FALSE;
  sigaction (SIGUSR1, &(struct sigaction){ .sa_handler = handle_slowly }, NULL);

  GThread *waiter = g_thread_new ("waiter", wait_for_signal, NULL);

  if (is_on_main_thread)
    take_signal (NULL);
  else
    g_thread_join (g_thread_new ("taker", take_signal, NULL));
  g_thread_join (waiter);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/signal-arrival/main-thread", GINT_TO_POINTER (TRUE),
                        test_a_running_handler_is_waited_for);
  g_test_add_data_func ("/signal-arrival/other-thread", GINT_TO_POINTER (FALSE),
                        test_a_running_handler_is_waited_for);
  return g_test_run ();
}
