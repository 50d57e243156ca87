/* SPDX-License-Identifier: MIT */

/* A signal is invisible for a moment: some thread has taken it from the pending set, and its handler
 * has not yet written it to the pipe. That may be any thread, and on a busy machine the moment lasts
 * milliseconds. But the thread does not go to sleep during it. So once the signal is no longer
 * pending and each thread has been seen asleep, it has arrived. */

#include "core/signal-arrival.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

constexpr GTimeSpan PAUSE = G_TIME_SPAN_MILLISECOND / 4;

static gboolean
is_pending (int signal_number)
{
  sigset_t pending;

  sigpending (&pending);
  return sigismember (&pending, signal_number);
}

/* State D is a wait inside the kernel, as for a page of the handler's stack. */
static gboolean
thread_is_awake (const char *id)
{
  g_autofree char *path = g_strconcat ("/proc/self/task/", id, "/status", NULL);
  g_autofree char *status = NULL;

  return g_file_get_contents (path, &status, NULL, NULL) &&
         (strstr (status, "\nState:\tR") != NULL || strstr (status, "\nState:\tD") != NULL);
}

/* Waits until either signal, if it has already been sent, can be read. Call it on a thread that
 * blocks both. The wait is short, because the program may block them too, or never sleep. */
void
gw_signals_wait_for_arrival (int signal_number, int other_signal_number)
{
  gint64 deadline = g_get_monotonic_time () + GW_SIGNALS_ARRIVAL_PATIENCE;

  while ((is_pending (signal_number) || is_pending (other_signal_number)) &&
         g_get_monotonic_time () < deadline)
    g_usleep (PAUSE);

  g_autoptr (GDir) threads = g_dir_open ("/proc/self/task", 0, NULL);
  g_autofree char *own_id = g_strdup_printf ("%d", gettid ());
  const char *id;

  while (threads != NULL && (id = g_dir_read_name (threads)) != NULL)
    while (!g_str_equal (id, own_id) && g_get_monotonic_time () < deadline && thread_is_awake (id))
      g_usleep (PAUSE);
}
