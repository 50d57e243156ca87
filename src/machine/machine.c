/* SPDX-License-Identifier: MIT */

/* The phases, and everything that asks to change them. */

#include "base/text.h"
#include "machine/machine-private.h"

/* A start that is over sooner than this asks for no extension. */
#define FIRST_BEAT (50 * G_TIME_SPAN_MILLISECOND)

/* Wrappers such as sudo pass on a Ctrl-C that the terminal has already sent to the whole group. */
#define DUPLICATE_WINDOW (250 * G_TIME_SPAN_MILLISECOND)

void
gw_machine_init (GwMachine *self)
{
  self->timeouts[GRACEWELL_TIMEOUT_HOOK] = 90 * G_TIME_SPAN_SECOND;
  self->timeouts[GRACEWELL_TIMEOUT_DRAIN] = 30 * G_TIME_SPAN_SECOND;
  self->timeouts[GRACEWELL_TIMEOUT_STOP] = 25 * G_TIME_SPAN_MINUTE;
  self->timeouts[GRACEWELL_TIMEOUT_START] = 25 * G_TIME_SPAN_MINUTE;
  self->timeouts[GRACEWELL_TIMEOUT_IDLE] = GRACEWELL_FOREVER;

  for (guint stage = 0; stage < GW_N_STAGES; stage++)
    self->queues[stage].stage = stage;

  self->phase_began_at = self->now;
  self->beat_at = gw_later (self->now, MAX (self->beat, FIRST_BEAT));
  gw_machine_tick (self);
}

void
gw_machine_clear (GwMachine *self)
{
  for (guint stage = 0; stage < GW_N_STAGES; stage++)
    gw_queue_clear (&self->queues[stage]);

  g_clear_object (&self->starting_token.cancellable);
  g_clear_object (&self->running_token.cancellable);
  g_clear_object (&self->teardown_token.cancellable);
  g_queue_clear_full (&self->cancels, g_object_unref);
  g_queue_clear_full (&self->failures, (GDestroyNotify) gw_failure_free);
  g_queue_clear_full (&self->result.errors, (GDestroyNotify) g_error_free);
  g_clear_error (&self->result.error);
  g_free (self->result.culprit);
  g_free (self->cause.detail);
  g_free (self->cause.sender_command);
  g_free (self->status);
  gracewell_cause_free (self->put_off);
  gracewell_cause_free (self->hangup);
}

static void
set_phase (GwMachine *self, GracewellPhase phase)
{
  g_atomic_int_set (&self->phase, phase);
  self->phase_began_at = self->now;
  self->has_actions = TRUE;
  self->beat_at = GRACEWELL_FOREVER;
  if (phase == GRACEWELL_PHASE_RELOADING || phase == GRACEWELL_PHASE_STOPPING)
    self->beat_at = gw_later (self->now, self->beat);

  /* Deadlines of the old phase are void; those of the new one are found by a tick. */
  self->due = self->now;
}

void
gw_machine_fire (GwMachine *self, GwToken *token)
{
  if (!token->fired && token->cancellable != NULL)
    g_queue_push_tail (&self->cancels, g_object_ref (token->cancellable));

  token->fired = TRUE;
  self->has_actions = TRUE;
}

void
gw_machine_start (GwMachine *self)
{
  g_autoptr (GracewellCause) hangup = g_steal_pointer (&self->hangup);

  self->started = TRUE;
  self->has_actions = TRUE;
  if (hangup != NULL)
    gw_machine_hang_up (self, hangup);
}

/* Renderers see the end of a phase while it is still the current one, with its duration. */
static void
enter_running (GwMachine *self, GwEvent event)
{
  gw_machine_emit (self, event);
  set_phase (self, GRACEWELL_PHASE_RUNNING);
  self->idle_since = self->now;
}

void
gw_machine_become_ready (GwMachine *self)
{
  self->was_ready = TRUE;
  gw_machine_fire (self, &self->starting_token);
  enter_running (self, (GwEvent){ GW_EVENT_READY });
  if (self->put_off != NULL)
    gw_machine_begin_stop (self, self->put_off);
}

void
gw_machine_reload (GwMachine *self)
{
  self->reload_wanted = TRUE;
  self->has_actions = TRUE;
}

void
gw_machine_begin_reload (GwMachine *self)
{
  self->reload_wanted = FALSE;
  self->reload_outcome = GW_OUTCOME_CLEAN;
  gw_queue_rewind (&self->queues[GRACEWELL_STAGE_RELOAD]);
  set_phase (self, GRACEWELL_PHASE_RELOADING);
  gw_machine_emit (self, (GwEvent){ GW_EVENT_RELOADING });
}

void
gw_machine_end_reload (GwMachine *self)
{
  enter_running (self, (GwEvent){ GW_EVENT_RELOADED, .outcome = self->reload_outcome });
}

static void
interrupt (GwMachine *self)
{
  gw_machine_fire (self, &self->starting_token);
  for (GList *link = self->running.head; link != NULL; link = link->next)
    {
      GwWork *work = link->data;

      if (work->stage == GRACEWELL_STAGE_START || work->stage == GRACEWELL_STAGE_RELOAD)
        gw_machine_fire (self, &work->token);
    }
}

void
gw_machine_begin_stop (GwMachine *self, const GracewellCause *cause)
{
  /* The manager ignores STOPPING until the reload's READY. */
  if (self->phase == GRACEWELL_PHASE_RELOADING)
    {
      self->reload_outcome = MAX (self->reload_outcome, GW_OUTCOME_CANCELLED);
      gw_machine_end_reload (self);
    }

  self->cause = *cause;
  self->cause.detail = gw_text_clean (cause->detail, GW_TEXT_MAX);
  self->cause.sender_command = gw_text_clean (cause->sender_command, GW_NAME_MAX);
  self->step = GW_STEP_ANNOUNCE;
  set_phase (self, GRACEWELL_PHASE_STOPPING);
  gw_machine_expect_loop (self);
  interrupt (self);
  gw_machine_emit (self, (GwEvent){ GW_EVENT_STOPPING });
}

/* The manager fails a unit that leaves by itself before READY, however cleanly. So where start-up
 * can still succeed, such a stop is put off until it has: after a job that has finished, and after
 * a request that leaves no start hook unrun. */
void
gw_machine_stop (GwMachine *self, const GracewellCause *cause)
{
  gboolean requested = cause->reason == GRACEWELL_REASON_REQUESTED;
  gboolean can_succeed = cause->reason == GRACEWELL_REASON_FINISHED ||
                         (requested && self->queues[GRACEWELL_STAGE_START].n_waiting == 0);

  if (self->phase >= GRACEWELL_PHASE_STOPPING)
    return;

  if (self->phase != GRACEWELL_PHASE_STARTING || !can_succeed)
    {
      gw_machine_begin_stop (self, gw_machine_is_asked_to_stop (self) ? self->put_off : cause);
      return;
    }

  if (self->put_off == NULL || (requested && !gw_machine_is_asked_to_stop (self)))
    {
      gracewell_cause_free (self->put_off);
      self->put_off = gracewell_cause_copy (cause);
    }

  if (requested && self->band.size == 0)
    gw_machine_become_ready (self);
  else if (requested)
    interrupt (self);
}

static void
set_culprit (GwResult *result, GwOutcome outcome, const char *name, const GError *error)
{
  g_free (result->culprit);
  g_clear_error (&result->error);
  result->outcome = outcome;
  result->culprit = gw_text_clean (name, GW_NAME_MAX);
  result->error = g_error_copy (error);
}

/* Counts @error against the exit, and stops for it if nothing has asked for the stop yet. */
void
gw_machine_blame (GwMachine *self, GwOutcome outcome, const char *name, const GError *error)
{
  GError *named = g_error_copy (error);
  GracewellReason reason = GRACEWELL_REASON_ERROR;

  if (name != NULL)
    {
      g_autofree char *clean_name = gw_text_clean (name, GW_NAME_MAX);

      g_prefix_error (&named, "%s: ", clean_name);
    }
  g_queue_push_tail (&self->result.errors, named);
  if (self->result.outcome == GW_OUTCOME_CLEAN)
    set_culprit (&self->result, outcome, name, error);

  if (self->phase == GRACEWELL_PHASE_STARTING)
    reason = outcome == GW_OUTCOME_TIMEOUT ? GRACEWELL_REASON_START_TIMEOUT
                                           : GRACEWELL_REASON_START_FAILED;

  GracewellCause cause = gw_cause (reason, named->message);

  gw_machine_stop (self, &cause);
}

void
gw_machine_fail (GwMachine *self, const char *name, const GError *error)
{
  if (self->phase != GRACEWELL_PHASE_STOPPED)
    gw_machine_blame (self, GW_OUTCOME_FAILED, name, error);
}

static void
conclude (GwMachine *self, int exit_status)
{
  GwResult *result = &self->result;

  result->exit_status = exit_status;
  result->n_run += self->running.length;
  for (guint stage = GRACEWELL_STAGE_PRE_STOP; stage < GW_N_STAGES; stage++)
    result->n_skipped += self->queues[stage].n_waiting;

  gw_machine_emit (self, (GwEvent){ GW_EVENT_EXIT });
  set_phase (self, GRACEWELL_PHASE_STOPPED);
}

static int
choose_exit_status (GwResult *result)
{
  if (result->outcome == GW_OUTCOME_FORCED)
    return GW_EXIT_FORCED;
  if (result->exit_status == 0)
    return result->outcome != GW_OUTCOME_CLEAN;

  result->outcome = MAX (result->outcome, GW_OUTCOME_FAILED);
  return result->exit_status;
}

/* Ends the stop without waiting for anything: by ending the process or, when embedded, by
 * abandoning all that is left. */
void
gw_machine_give_up (GwMachine *self, GwOutcome outcome, const char *name, const GError *error)
{
  gw_machine_blame (self, outcome, name, error);
  set_culprit (&self->result, outcome, name, error);

  if (!self->embedded)
    {
      self->must_exit = TRUE;
      conclude (self, choose_exit_status (&self->result));
      return;
    }

  self->aborted = TRUE;
  self->has_actions = TRUE;
}

static void
force (GwMachine *self)
{
  g_autoptr (GError) error = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED,
                                                  "The exit was forced by a second signal");

  gw_machine_give_up (self, GW_OUTCOME_FORCED, gw_machine_get_wait (self), error);
}

void
gw_machine_signal (GwMachine *self, const GracewellCause *cause, GracewellSignalAction action)
{
  if (action == GRACEWELL_SIGNAL_ACTION_RELOAD)
    gw_machine_reload (self);
  else if (action != GRACEWELL_SIGNAL_ACTION_RESTORE)
    gw_machine_stop (self, cause);

  if (action != GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE || self->phase == GRACEWELL_PHASE_STOPPED)
    return;

  if (self->force_armed_at == 0)
    {
      self->force_armed_at = self->now;
      gw_machine_emit (self,
                       (GwEvent){ GW_EVENT_CAN_FORCE, .signal_number = cause->signal_number });
    }
  else if (self->now - self->force_armed_at > DUPLICATE_WINDOW)
    force (self);
}

/* A SIGHUP reloads if there is anything to reload, which is unknown while main is setting up. */
void
gw_machine_hang_up (GwMachine *self, const GracewellCause *cause)
{
  if (self->queues[GRACEWELL_STAGE_RELOAD].n_waiting > 0)
    gw_machine_reload (self);
  else if (self->started)
    gw_machine_stop (self, cause);
  else if (self->hangup == NULL)
    self->hangup = gracewell_cause_copy (cause);
}

void
gw_machine_dismiss (GwMachine *self)
{
  gw_machine_fire (self, &self->starting_token);
  gw_machine_fire (self, &self->running_token);
  gw_machine_fire (self, &self->teardown_token);
  self->started = TRUE;
  self->draining = TRUE;
  self->step = GW_STEP_FINISHING;
  set_phase (self, GRACEWELL_PHASE_STOPPED);
}

/* Records that the process is in exit(), where no hook can safely run. */
void
gw_machine_leave (GwMachine *self, int exit_status)
{
  g_autoptr (GError) error = g_error_new (
      GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
      "The program exited with status %d before its lifecycle had stopped", exit_status);
  gboolean unfinished = !self->was_ready || self->running.length > 0;
  GracewellCause cause = gw_cause (GRACEWELL_REASON_REQUESTED, error->message);

  if (self->phase == GRACEWELL_PHASE_STOPPED)
    return;

  for (guint stage = GRACEWELL_STAGE_PRE_STOP; stage < GW_N_STAGES; stage++)
    unfinished |= self->queues[stage].n_waiting > 0;

  if (unfinished || exit_status != 0)
    gw_machine_fail (self, self->on_loop != NULL ? self->on_loop->name : NULL, error);
  gw_machine_stop (self, &cause);
  conclude (self, exit_status);
}

static const GwWork *
find_abandoned_thread (const GwMachine *self)
{
  for (const GList *link = self->abandoned.head; link != NULL; link = link->next)
    if (((const GwWork *) link->data)->threaded)
      return link->data;

  return NULL;
}

/* Whether returning into the program would be unsafe, or against a fatal hook's wish. */
gboolean
gw_machine_would_exit (const GwMachine *self)
{
  return !self->embedded && (self->aborted || find_abandoned_thread (self) != NULL);
}

static void G_GNUC_PRINTF (4, 5)
    blame_late (GwMachine *self, GwOutcome outcome, const char *name, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autoptr (GError) error =
      g_error_new_valist (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT, format, args);
  va_end (args);

  gw_machine_blame (self, outcome, name, error);
}

void
gw_machine_finish (GwMachine *self)
{
  const GwWork *thread = find_abandoned_thread (self);
  guint64 n_cut = self->result.n_connections[GRACEWELL_FATE_CUT];

  if (self->phase == GRACEWELL_PHASE_STOPPED)
    return;

  if (n_cut > 0)
    blame_late (self, GW_OUTCOME_TIMEOUT, NULL,
                "Connections cut with work in flight: %" G_GUINT64_FORMAT, n_cut);
  if (thread != NULL && self->embedded)
    blame_late (self, GW_OUTCOME_TIMEOUT, thread->name, "Its thread is still running");

  self->must_exit = gw_machine_would_exit (self);
  conclude (self, choose_exit_status (&self->result));
}
