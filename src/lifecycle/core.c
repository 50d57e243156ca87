/* SPDX-License-Identifier: MIT */

/* Gives the machine a clock, a lock and its renderers. Any thread locks the core, calls the
 * machine and unlocks; unlocking does whatever the machine then wants. It sets the keeper's timer,
 * wakes the context, sends what was rendered and, in the few cases that call for it, exits. */

#include "lifecycle/core.h"

#include "base/system.h"
#include "manager/notify.h"

#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* How long cancellations wait for the context, before a thread is started for them. */
#define CANCEL_LAG (5 * G_TIME_SPAN_MILLISECOND)

/* How long the last records may take to leave. */
#define LAST_WORDS (GW_MARGIN / 2)

/* How long after the exit record a stop signal still counts as a repeat, which changes nothing.
 * The process is normally gone long before, with the status that the record gave. */
#define LINGER G_TIME_SPAN_SECOND

/* The core of the lifecycle that owns the process, until it has stopped. Atomic. */
static GwCore *owner;

static void
render (GwMachine *machine, const GwEvent *event, gpointer data)
{
  GwCore *self = data;

  if (event->kind == GW_EVENT_STOPPING)
    gw_gate_close (self);
  if (self->embedded)
    return;

  gw_notifier_render (&self->notifier, machine, event);
  gw_records_render (&self->records, machine, event);
}

/* exit (0) from an option parser's --help is no failed start, unless a manager is waiting. */
static void
record_exit (int status, void *unused)
{
  GwCore *self = g_atomic_pointer_get (&owner);
  struct timespec deadline = gw_timespec (g_get_real_time () + LAST_WORDS);

  /* A signal handler that calls exit() may have interrupted the lock's holder. */
  if (self == NULL || self->pid != getpid () ||
      pthread_mutex_timedlock (&self->lock, &deadline) != 0)
    return;

  self->machine.now = g_get_monotonic_time ();
  if (self->machine.started || status != 0 || self->notifier.outlet != NULL)
    gw_machine_leave (&self->machine, status & 0xff);
  gw_core_unlock (self);
  gw_core_drain (self, GW_CALLER_PROGRAM);
}

static gboolean
claim_process (GwCore *self)
{
  static gboolean watches_exit; /* only the owner touches it */

  if (!g_atomic_pointer_compare_and_exchange (&owner, NULL, self))
    {
      g_critical ("Another GracewellLifecycle already owns this process, so the new one is "
                  "embedded; use gracewell_lifecycle_new_embedded()");
      return FALSE;
    }

  gw_notifier_init (&self->notifier, gw_manager_open ());
  self->records.log = self->log = gw_log_open ();
  self->machine.beat = self->notifier.outlet != NULL ? GW_NOTIFIER_BEAT : GW_RECORDS_SLOW;
  if (!watches_exit)
    watches_exit = on_exit (record_exit, NULL) == 0;
  return TRUE;
}

GwCore *
gw_core_new (gboolean embedded)
{
  GwCore *self = g_new0 (GwCore, 1);

  self->ref_count = 1;
  self->pid = getpid ();
  gw_core_claim_context (self);
  self->timer_fd = gw_fd_above_stdio (timerfd_create (CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  self->timer_at = self->cancels_at = GRACEWELL_FOREVER;
  pthread_mutex_init (&self->lock, NULL);

  GwMachine *machine = gw_core_lock (self);

  machine->emit = render;
  machine->emit_data = self;
  machine->beat = GRACEWELL_FOREVER;
  machine->embedded = self->embedded = embedded || !claim_process (self);
  gw_machine_init (machine);
  gw_core_unlock (self);
  return self;
}

GwCore *
gw_core_ref (GwCore *self)
{
  g_atomic_int_inc (&self->ref_count);
  return self;
}

void
gw_core_unref (GwCore *self)
{
  if (!g_atomic_int_dec_and_test (&self->ref_count))
    return;

  gw_machine_clear (&self->machine);
  pthread_mutex_destroy (&self->lock);
  if (self->timer_fd >= 0)
    close (self->timer_fd);
  g_free (self);
}

GwMachine *
gw_core_lock (GwCore *self)
{
  pthread_mutex_lock (&self->lock);
  self->machine.now = g_get_monotonic_time ();
  return &self->machine;
}

/* Within a phase the timer is only ever moved closer; a tick that comes early is harmless. */
static void
set_timer (GwCore *self)
{
  const GwMachine *machine = &self->machine;

  if (machine->cancels.length == 0)
    self->cancels_at = GRACEWELL_FOREVER;
  else if (self->cancels_at == GRACEWELL_FOREVER)
    self->cancels_at = machine->now + CANCEL_LAG;

  gint64 time = MIN (machine->due, self->cancels_at);
  struct itimerspec setting = { 0 };

  if (machine->phase == GRACEWELL_PHASE_STOPPED)
    time = machine->phase_began_at + (self->embedded ? 0 : LINGER);
  if (time >= self->timer_at && machine->phase == self->timer_phase)
    return;

  if (time != GRACEWELL_FOREVER)
    setting.it_value = gw_timespec (time);
  timerfd_settime (self->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
  self->timer_at = time;
  self->timer_phase = machine->phase;
}

static void
flush (GwCore *self, GwCaller caller)
{
  if (self->notifier.outlet != NULL)
    gw_outlet_flush (self->notifier.outlet, caller);
  if (!self->embedded)
    gw_log_flush (self->log, caller);
}

void
gw_core_unlock_as (GwCore *self, GwCaller caller)
{
  GwMachine *machine = &self->machine;

  if (machine->due <= machine->now)
    gw_machine_tick (machine);
  set_timer (self);

  if (machine->has_actions && self->runner != NULL && !self->runner_is_awake)
    {
      self->runner_is_awake = TRUE;
      g_source_set_ready_time (self->runner, 0);
    }
  if (machine->phase == GRACEWELL_PHASE_STOPPED)
    g_atomic_pointer_compare_and_exchange (&owner, self, NULL);

  gboolean must_exit = machine->must_exit;
  int exit_status = machine->result.exit_status;

  pthread_mutex_unlock (&self->lock);
  flush (self, caller);

  if (must_exit)
    {
      gw_core_drain (self, caller);
      _exit (exit_status);
    }
}

void
gw_core_unlock (GwCore *self)
{
  gw_core_unlock_as (self, GW_CALLER_PROGRAM);
}

/* Gives the last messages a bounded time to arrive. */
void
gw_core_drain (GwCore *self, GwCaller caller)
{
  gint64 deadline = g_get_monotonic_time () + LAST_WORDS;

  if (self->notifier.outlet != NULL)
    gw_outlet_wait (self->notifier.outlet, caller, deadline);
  if (!self->embedded)
    gw_log_drain (self->log, caller, deadline);
}

/* Cancels what the machine has fired. This runs the program's handlers, which the cleanup waits
 * for, since it may free what they use. */
void
gw_core_cancel_pending (GwCore *self)
{
  GwMachine *machine = gw_core_lock (self);
  GCancellable *cancellable;

  machine->n_cancelling++;
  while ((cancellable = g_queue_pop_head (&machine->cancels)) != NULL)
    {
      gw_core_unlock (self);
      g_cancellable_cancel (cancellable);
      g_object_unref (cancellable);
      gw_core_lock (self);
    }

  machine->n_cancelling--;
  machine->has_actions = TRUE;
  gw_core_unlock (self);
}

/* Returns whether that kept @hook from running. Its data is then released, outside the lock. */
gboolean
gw_core_remove_hook (GwCore *self, GracewellHook *hook)
{
  g_autoptr (GracewellHook) kept = gracewell_hook_ref (hook);
  gboolean removed = gw_machine_remove_hook (gw_core_lock (self), kept);

  gw_core_unlock (self);
  if (removed)
    gw_hook_retire (kept);
  return removed;
}
