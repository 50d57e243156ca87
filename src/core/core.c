/* SPDX-License-Identifier: MIT */

/* Gives the machine a clock, a lock and its renderers. Any thread locks the core, calls the
 * machine and unlocks; unlocking does whatever the machine then wants. It sets the keeper's alarm,
 * wakes the context, sends what was rendered and, in the few cases that call for it, exits. */

#include "core/core.h"

#include "base/signal-name.h"
#include "base/system.h"
#include "manager/notify.h"

#include <unistd.h>

/* How often a start, reload or stop is looked at, even if no deadline is near. */
constexpr GTimeSpan PULSE = 50 * G_TIME_SPAN_MILLISECOND;

/* How long cancellations wait for the context, before a thread is started for them; and how long
 * that thread may spend in one handler, before another takes the rest. */
constexpr GTimeSpan CANCEL_LAG = 5 * G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan CANCELLER_PATIENCE = 50 * G_TIME_SPAN_MILLISECOND;

/* How long the last messages may take to arrive. */
constexpr GTimeSpan OUTPUT_PATIENCE = GW_NOTIFIER_MARGIN / 2;

/* How long after the exit record the keeper is left asleep, with the signals. A stop signal in that
 * time counts as a repeat, so the process ends with the status that the record gave. */
constexpr GTimeSpan LINGER = G_TIME_SPAN_SECOND;

static void
render_event (const GwEvent *event, gpointer data)
{
  GwCore *self = data;

  if (self->is_embedded)
    return;

  gw_notifier_render (&self->notifier, event);
  gw_records_render (&self->records, event);
  if (self->observer.on_event != NULL)
    self->observer.on_event (event, self->observer.data);
}

/* Nothing is timed until the core is first unlocked. */
GwCore *
gw_core_new (gboolean is_embedded)
{
  GwCore *self = g_new0 (GwCore, 1);

  self->ref_count = 1;
  self->is_embedded = is_embedded;
  self->pid = getpid ();
  self->cancels_at = GRACEWELL_FOREVER;
  self->alarm_phase = -1;
  pthread_mutex_init (&self->lock, NULL);
  gw_core_claim_context (self);
  gw_clock_init (&self->clock);
  gw_machine_init (&self->machine, gw_clock_read (&self->clock), is_embedded, render_event, self);

  if (!is_embedded)
    self->log = gw_log_open ();
  gw_records_init (&self->records, self->log, &self->machine);
  gw_notifier_init (&self->notifier, is_embedded ? NULL : gw_manager_open (), &self->machine,
                    GW_NOTIFIER_FAST_RENEWAL);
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

  gw_records_clear (&self->records);
  gw_notifier_clear (&self->notifier);
  gw_machine_clear (&self->machine);
  gw_clock_clear (&self->clock);
  pthread_mutex_destroy (&self->lock);
  g_free (self);
}

GwMachine *
gw_core_lock (GwCore *self)
{
  pthread_mutex_lock (&self->lock);
  gw_agenda_set_time (&self->machine.agenda, gw_clock_read (&self->clock));
  return &self->machine;
}

/* For exit(), which a signal handler may have called while its thread held the lock. */
GwMachine *
gw_core_try_lock (GwCore *self)
{
  struct timespec deadline = gw_timespec (g_get_real_time () + OUTPUT_PATIENCE);

  if (pthread_mutex_timedlock (&self->lock, &deadline) != 0)
    return NULL;

  gw_agenda_set_time (&self->machine.agenda, gw_clock_read (&self->clock));
  return &self->machine;
}

static void
schedule_pulse (GwCore *self)
{
  const GwPhases *phases = &self->machine.phases;

  if (phases->phase == GRACEWELL_PHASE_RUNNING)
    self->pulse_at = GRACEWELL_FOREVER;
  else if (phases->phase != GRACEWELL_PHASE_STOPPED)
    self->pulse_at = self->machine.agenda.now + PULSE;
  else if (self->is_embedded)
    self->pulse_at = self->machine.agenda.now;
  else
    self->pulse_at = phases->began_at + LINGER;
}

static void
tick_what_is_due (GwCore *self)
{
  const GwAgenda *agenda = &self->machine.agenda;

  if (agenda->due <= agenda->now)
    gw_deadlines_tick (&self->machine.deadlines);
  if (self->notifier.due <= agenda->now)
    gw_notifier_tick (&self->notifier);
}

/* Within a phase the alarm is only ever moved closer; one that rings early is harmless. */
static void
set_alarm (GwCore *self)
{
  const GwAgenda *agenda = &self->machine.agenda;
  gboolean is_new_phase = self->machine.phases.phase != self->alarm_phase;

  if (is_new_phase)
    schedule_pulse (self);
  self->alarm_phase = self->machine.phases.phase;

  if (agenda->cancels.length == 0)
    self->cancels_at = GRACEWELL_FOREVER;
  else if (self->cancels_at == GRACEWELL_FOREVER)
    self->cancels_at = agenda->now + CANCEL_LAG;

  gint64 time = self->wants_keeper ? agenda->now : self->pulse_at;

  if (self->alarm_phase != GRACEWELL_PHASE_STOPPED)
    time = MIN (MIN (time, self->cancels_at), MIN (agenda->due, self->notifier.due));
  if (time < self->clock.alarm_at || is_new_phase)
    gw_clock_set_alarm (&self->clock, time);
}

static void
wake_runner (GwCore *self)
{
  if (!self->machine.agenda.has_actions || self->runner == NULL || self->is_runner_awake)
    return;

  self->is_runner_awake = TRUE;
  g_source_set_ready_time (self->runner, 0);
}

static void
warn_of_lost_messages (GwCore *self)
{
  int code = gw_manager_take_send_error ();

  if (code == 0 || self->has_warned_of_manager)
    return;

  g_autofree char *text =
      g_strdup_printf ("Cannot reach the service manager, which may now time this service out: %s",
                       g_strerror (code));

  self->has_warned_of_manager = TRUE;
  gw_core_warn (self, NULL, text);
}

void
gw_core_unlock_as (GwCore *self, GwCaller caller)
{
  tick_what_is_due (self);
  set_alarm (self);
  wake_runner (self);
  if (self->notifier.outlet != NULL)
    warn_of_lost_messages (self);

  gboolean must_exit = self->machine.phases.must_exit;

  pthread_mutex_unlock (&self->lock);
  if (self->notifier.outlet != NULL)
    gw_outlet_flush (self->notifier.outlet, caller);
  if (self->log != NULL)
    gw_log_flush (self->log, caller);
  if (must_exit)
    gw_core_end_process (self, caller, self->machine.result.exit_status);
}

void
gw_core_unlock (GwCore *self)
{
  gw_core_unlock_as (self, GW_CALLER_PROGRAM);
}

void
gw_core_set_observer (GwCore *self, const GwObserver *observer)
{
  self->observer = *observer;
}

/* @runner is made ready whenever the machine has actions. */
void
gw_core_set_runner (GwCore *self, GSource *runner)
{
  self->runner = runner;
  self->is_runner_awake = FALSE;
}

/* The runner is not woken again until this has given it GW_ACTION_NONE. */
GwAction
gw_core_next_action (GwCore *self)
{
  GwAction action = gw_steps_next (&self->machine.steps);

  self->is_runner_awake = action.kind != GW_ACTION_NONE;
  return action;
}

static GracewellCause *
new_signal_cause (const GwSignal *arrival)
{
  GracewellCause *cause = g_new (GracewellCause, 1);
  g_autofree char *name = gw_signal_to_string (arrival->number);
  GString *detail = g_string_new (name);
  char *command = gw_process_read_name (arrival->pid);

  if (arrival->pid > 0)
    g_string_append (detail, " from ");
  if (command != NULL)
    g_string_append_printf (detail, "%s, ", command);
  if (arrival->pid > 0)
    g_string_append_printf (detail, "PID %d, UID %" G_GINT64_FORMAT, arrival->pid, arrival->uid);

  *cause = (GracewellCause){ GRACEWELL_REASON_SIGNAL,
                             g_string_free (detail, FALSE),
                             arrival->number,
                             arrival->pid,
                             arrival->uid,
                             command };
  return cause;
}

static void
deliver_signal (const GwSignal *arrival, gpointer data)
{
  GwCore *self = data;
  GwSignal described = *arrival;

  if (arrival->action == GRACEWELL_SIGNAL_ACTION_UPGRADE ||
      arrival->action == GW_SIGNAL_UPGRADE_COMMAND)
    {
      self->observer.on_upgrade_signal (arrival, self->observer.data);
      return;
    }

  /* Only the first cause is kept, so the sender of a repeat is not looked up. */
  if (self->machine.phases.phase >= GRACEWELL_PHASE_STOPPING)
    described.pid = 0;

  g_autoptr (GracewellCause) cause = new_signal_cause (&described);

  if (arrival->action == GW_SIGNAL_HANG_UP)
    gw_machine_hang_up (&self->machine, cause);
  else if (arrival->action == GW_SIGNAL_FATAL)
    gw_machine_stop_and_die (&self->machine, cause);
  else
    gw_machine_signal (&self->machine, cause, arrival->action);
}

/* The lock keeps signals in order, whichever thread reads them. */
void
gw_core_read_signals (GwCore *self, GwCaller caller)
{
  gw_signals_read (caller, deliver_signal, self);
}

/* The keeper has woken. Returns whether it should start a thread for gw_core_cancel_pending(). */
gboolean
gw_core_answer_alarm (GwCore *self)
{
  gint64 now = self->machine.agenda.now;

  gw_clock_acknowledge_alarm (&self->clock);
  self->wants_keeper = FALSE;
  if (self->machine.phases.phase == GRACEWELL_PHASE_STOPPED)
    {
      if (self->pulse_at <= now)
        self->pulse_at = GRACEWELL_FOREVER;
      return FALSE;
    }

  if (self->pulse_at <= now)
    {
      schedule_pulse (self);
      gw_notifier_tick (&self->notifier);
      if (!self->is_embedded)
        gw_records_tick (&self->records);
      if (self->observer.on_pulse != NULL)
        self->observer.on_pulse (self->observer.data);
    }

  if (self->cancels_at > now)
    return FALSE;

  self->cancels_at = now + CANCELLER_PATIENCE;
  return TRUE;
}

void
gw_core_wake_keeper (GwCore *self)
{
  self->wants_keeper = TRUE;
}

/* Writes a warning, unless the exit record has already gone out. @rule may be NULL. */
void
gw_core_warn (GwCore *self, const char *rule, const char *text)
{
  if (!self->is_embedded && self->machine.phases.phase != GRACEWELL_PHASE_STOPPED)
    gw_records_write_warning (&self->records, rule, text);
}

/* Gives the last messages a bounded time to arrive. */
void
gw_core_wait_for_output (GwCore *self, GwCaller caller)
{
  gint64 deadline = g_get_monotonic_time () + OUTPUT_PATIENCE;

  if (self->notifier.outlet != NULL)
    gw_outlet_wait (self->notifier.outlet, caller, deadline);
  if (self->log != NULL)
    gw_log_wait (self->log, caller, deadline);
}

/* The machine has stopped, so its result no longer changes. */
void
gw_core_end_process (GwCore *self, GwCaller caller, int exit_status)
{
  const GwResult *result = &self->machine.result;

  gw_core_wait_for_output (self, caller);
  if (result->exit_signal != 0 && exit_status == result->exit_status)
    gw_process_die_of (result->exit_signal);
  _exit (exit_status);
}

/* Cancels what the machine has fired, which runs the program's handlers. */
void
gw_core_cancel_pending (GwCore *self)
{
  GwAgenda *agenda = &gw_core_lock (self)->agenda;
  GCancellable *cancellable;

  gw_agenda_add_canceller (agenda);
  while ((cancellable = gw_agenda_take_cancel (agenda)) != NULL)
    {
      gw_core_unlock (self);
      g_cancellable_cancel (cancellable);
      g_object_unref (cancellable);
      gw_core_lock (self);
    }

  gw_agenda_remove_canceller (agenda);
  gw_core_unlock (self);
}

/* For a core that has stopped: gives the signals back, and lets the process go on without it. */
void
gw_core_release (GwCore *self)
{
  gw_core_lock (self);
  self->is_released = TRUE;
  gw_core_wake_keeper (self);
  gw_core_unlock (self);
  gw_signals_release (self);
}

GracewellPhase
gw_core_get_phase (GwCore *self)
{
  return g_atomic_int_get (&self->machine.phases.phase);
}

void
gw_core_claim_context (GwCore *self)
{
  __atomic_store_n (&self->context_thread, pthread_self (), __ATOMIC_RELAXED);
}

gboolean
gw_core_is_on_context (GwCore *self)
{
  return pthread_equal (__atomic_load_n (&self->context_thread, __ATOMIC_RELAXED), pthread_self ());
}
