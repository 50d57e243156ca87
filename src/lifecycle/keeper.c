/* SPDX-License-Identifier: MIT */

/* The keeper is the thread that keeps a lifecycle's deadlines, whatever the program is doing. It
 * sleeps until the machine's next deadline or an overdue signal, so it never wakes while the
 * program is simply running. It runs no user code, and leaves all that can block to other threads:
 * writing to the outlets', and cancelling, which calls the program's handlers, to a canceller. */

#include "lifecycle/keeper.h"

#include "base/system.h"
#include "lifecycle/signals.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* How long a canceller may spend in one handler before another takes the rest. */
#define CANCELLER_PATIENCE (50 * G_TIME_SPAN_MILLISECOND)

static gpointer
run_canceller (gpointer data)
{
  g_autoptr (GwCore) core = data;

  pthread_setname_np (pthread_self (), "gracewell-abort");
  gw_core_cancel_pending (core);
  return NULL;
}

/* With the core locked. Returns whether a canceller is needed. */
static gboolean
take_timer (GwCore *core)
{
  guint64 n_expiries;

  if (read (core->timer_fd, &n_expiries, sizeof n_expiries) > 0)
    core->timer_at = GRACEWELL_FOREVER;
  if (core->cancels_at > core->machine.now)
    return FALSE;

  core->cancels_at = core->machine.now + CANCELLER_PATIENCE;
  return TRUE;
}

/* Returns whether the lifecycle is still alive. */
static gboolean
keep (GwCore *core, gboolean signals_are_overdue)
{
  gboolean alive = gw_core_lock (core)->phase != GRACEWELL_PHASE_STOPPED;
  gboolean needs_canceller = alive && take_timer (core);

  if (alive && signals_are_overdue)
    gw_signals_take (core, GW_CALLER_KEEPER);
  gw_core_unlock_as (core, GW_CALLER_KEEPER);

  if (needs_canceller && !gw_thread_spawn (GW_THREAD_LIBRARY, run_canceller, gw_core_ref (core)))
    gw_core_unref (core);
  return alive;
}

static gpointer
run_keeper (gpointer data)
{
  g_autoptr (GwCore) core = data;
  struct pollfd fds[] = {
    { core->timer_fd, POLLIN, 0 },
    { core->embedded ? -1 : gw_signals_get_overdue_fd (), POLLIN, 0 },
  };

  pthread_setname_np (pthread_self (), "gracewell");
  do
    poll (fds, G_N_ELEMENTS (fds), -1);
  while (keep (core, fds[1].revents != 0));

  /* The timer now says how long to keep the signals. */
  poll (fds, 1, -1);
  gw_signals_release (core);
  return NULL;
}

/* Sets errno on failure. */
gboolean
gw_keeper_start (GwCore *core)
{
  if (core->timer_fd < 0)
    errno = EMFILE;
  else if (gw_thread_spawn (GW_THREAD_LIBRARY, run_keeper, gw_core_ref (core)))
    return TRUE;
  else
    gw_core_unref (core);

  return FALSE;
}
