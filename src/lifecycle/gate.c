/* SPDX-License-Identifier: MIT */

/* A server may take a hold for each request, on every thread, and until the stop nobody needs to
 * know. So a hold starts out in a list of its thread's lane, which costs one uncontended lock. It
 * is handed in to the machine when it has something to say, or when the gate closes: at the stop,
 * or when an idle timeout is set. From then on, holds go straight to the machine.
 *
 * A hold in the gate has no reference to the core, since counting them would be the one shared
 * write. It needs none: the gate is closed before its core goes, and the locks belong to the
 * process. They are taken after the core's lock, never before. */

#include "lifecycle/gate.h"

#include "lifecycle/core.h"
#include "lifecycle/work-private.h"

#include <stdatomic.h>

static struct
{
  _Alignas(128) atomic_bool taken;
} locks[GW_N_LANES];

static void
lock_lane (guint lane)
{
  /* Sleeping, unlike yielding, also lets a holder of lower priority finish. */
  while (atomic_exchange_explicit (&locks[lane].taken, TRUE, memory_order_acquire))
    g_usleep (1);
}

static void
unlock_lane (guint lane)
{
  atomic_store_explicit (&locks[lane].taken, FALSE, memory_order_release);
}

static guint
get_own_lane (void)
{
  static atomic_uint n_threads;
  static _Thread_local guint number;

  if (G_UNLIKELY (number == 0))
    number = ++n_threads;
  return number % GW_N_LANES;
}

/* Returns FALSE if the gate is closed. */
gboolean
gw_gate_enter (GwCore *core, GracewellWork *hold)
{
  guint lane = get_own_lane ();
  GList **holds = &core->gate.lanes[lane].holds;
  GList *link = &hold->base.link;

  lock_lane (lane);
  gboolean open = !core->gate.lanes[lane].closed;

  if (open)
    {
      hold->lane = lane;
      hold->gate_core = core;
      *link = (GList){ .data = hold, .next = *holds };
      if (*holds != NULL)
        (*holds)->prev = link;
      *holds = link;
    }
  unlock_lane (lane);
  return open;
}

static void
unlink_hold (GracewellWork *hold)
{
  GList **holds = &hold->gate_core->gate.lanes[hold->lane].holds;
  GList *link = &hold->base.link;

  *(link->prev != NULL ? &link->prev->next : holds) = link->next;
  if (link->next != NULL)
    link->next->prev = link->prev;
  hold->gate_core = NULL;
}

/* Releases a hold. Returns FALSE if that is the machine's business. */
gboolean
gw_gate_leave (GracewellWork *hold)
{
  lock_lane (hold->lane);
  gboolean handed_in = hold->core != NULL;

  if (hold->gate_core != NULL)
    unlink_hold (hold);
  unlock_lane (hold->lane);
  return !handed_in;
}

/* With both locks held. */
static void
admit (GracewellWork *hold)
{
  hold->core = gw_core_ref (hold->gate_core);
  unlink_hold (hold);
  gw_machine_admit (&hold->core->machine, &hold->base, NULL);
}

/* Makes a hold known to the machine. Returns its core, or NULL if it has already left the gate. */
GwCore *
gw_gate_hand_in (GracewellWork *hold)
{
  lock_lane (hold->lane);
  g_autoptr (GwCore) core = hold->gate_core != NULL ? gw_core_ref (hold->gate_core) : NULL;
  unlock_lane (hold->lane);

  if (core == NULL)
    return hold->core;

  gw_core_lock (core);
  lock_lane (hold->lane);
  if (hold->gate_core != NULL)
    admit (hold);
  unlock_lane (hold->lane);
  gw_core_unlock (core);
  return hold->core;
}

/* With the core locked, and before draining begins. */
void
gw_gate_close (GwCore *core)
{
  for (guint lane = 0; lane < GW_N_LANES; lane++)
    {
      lock_lane (lane);
      core->gate.lanes[lane].closed = TRUE;
      while (core->gate.lanes[lane].holds != NULL)
        admit (core->gate.lanes[lane].holds->data);
      unlock_lane (lane);
    }
}
