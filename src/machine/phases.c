/* SPDX-License-Identifier: MIT */

#include "machine/phases.h"

#include "base/text.h"

void
gw_phases_init (
    GwPhases *self, GwRoster *roster, GwResult *result, const GwQueue *queues, gboolean is_embedded)
{
  *self = (GwPhases){ roster->agenda, result,      roster,
                      queues,         is_embedded, .began_at = roster->agenda->now };
}

void
gw_phases_clear (GwPhases *self)
{
  g_clear_object (&self->starting_token.cancellable);
  g_clear_object (&self->running_token.cancellable);
  g_clear_object (&self->teardown_token.cancellable);
  g_free (self->cause.detail);
  g_free (self->cause.sender_command);
  gracewell_cause_free (self->postponed);
}

/* Returns the token that fires at the end of @phase. */
GwToken *
gw_phases_get_token (GwPhases *self, GracewellPhase phase)
{
  if (phase == GRACEWELL_PHASE_STARTING)
    return &self->starting_token;
  if (phase == GRACEWELL_PHASE_RUNNING)
    return &self->running_token;
  return &self->teardown_token;
}

static void
set_phase (GwPhases *self, GracewellPhase phase)
{
  g_atomic_int_set (&self->phase, phase);
  self->began_at = self->agenda->now;
  gw_agenda_set_has_actions (self->agenda, TRUE);
  gw_agenda_schedule_now (self->agenda);
}

/* Renderers see the end of a phase while it is still the current one, with its duration. */
static void
enter_running (GwPhases *self, GwEvent event)
{
  gw_agenda_emit (self->agenda, event);
  self->is_upgrading = FALSE;
  set_phase (self, GRACEWELL_PHASE_RUNNING);
  gw_roster_restart_idle (self->roster);
}

static void
interrupt_start_and_reload (GwPhases *self)
{
  gw_agenda_fire (self->agenda, &self->starting_token);
  gw_roster_fire_stage (self->roster, GRACEWELL_STAGE_START);
  gw_roster_fire_stage (self->roster, GRACEWELL_STAGE_RELOAD);
}

static void
begin_stop (GwPhases *self, const GracewellCause *cause)
{
  /* A stop follows the running phase or the start, never a reload that has not ended. */
  if (self->phase == GRACEWELL_PHASE_RELOADING)
    {
      if (cause->reason != GRACEWELL_REASON_UPGRADED)
        gw_phases_worsen_reload (self, GW_OUTCOME_CANCELLED);
      gw_phases_end_reload (self);
    }

  self->cause = *cause;
  self->cause.detail = gw_text_clean (cause->detail, GW_TEXT_MAX);
  self->cause.sender_command = gw_text_clean (cause->sender_command, GW_NAME_MAX);
  self->stop_began_at = self->agenda->now;
  self->is_switching = FALSE;
  set_phase (self, GRACEWELL_PHASE_STOPPING);
  interrupt_start_and_reload (self);
  gw_agenda_emit (self->agenda, (GwEvent){ GW_EVENT_STOPPING });
}

static void
begin_postponed_stop (GwPhases *self)
{
  if (self->postponed != NULL && self->phase < GRACEWELL_PHASE_STOPPING)
    begin_stop (self, self->postponed);
}

static gboolean
is_request_postponed (const GwPhases *self)
{
  return self->postponed != NULL && self->postponed->reason == GRACEWELL_REASON_REQUESTED;
}

void
gw_phases_mark_started (GwPhases *self)
{
  self->is_started = TRUE;
  gw_agenda_set_has_actions (self->agenda, TRUE);
}

void
gw_phases_become_ready (GwPhases *self)
{
  self->was_ready = TRUE;
  self->is_switching = FALSE;
  gw_agenda_fire (self->agenda, &self->starting_token);
  enter_running (self, (GwEvent){ GW_EVENT_READY });
  begin_postponed_stop (self);
}

void
gw_phases_dismiss (GwPhases *self)
{
  gw_agenda_fire (self->agenda, &self->starting_token);
  gw_agenda_fire (self->agenda, &self->teardown_token);
  gw_phases_mark_draining (self);
  self->is_started = TRUE;
  set_phase (self, GRACEWELL_PHASE_STOPPED);
}

void
gw_phases_begin_reload (GwPhases *self, gboolean is_upgrade)
{
  self->reload_outcome = GW_OUTCOME_CLEAN;
  self->is_upgrading = is_upgrade;
  set_phase (self, GRACEWELL_PHASE_RELOADING);
  gw_agenda_emit (self->agenda, (GwEvent){ GW_EVENT_RELOADING });
}

void
gw_phases_worsen_reload (GwPhases *self, GwOutcome outcome)
{
  self->reload_outcome = MAX (self->reload_outcome, outcome);
}

void
gw_phases_end_reload (GwPhases *self)
{
  enter_running (self, (GwEvent){ GW_EVENT_RELOADED, .outcome = self->reload_outcome });
}

void
gw_phases_mark_successor (GwPhases *self)
{
  self->is_successor = TRUE;
}

/* A successor's switch ends when it becomes ready, and a predecessor's when it stops for its
 * successor; or either cancels it. */
void
gw_phases_begin_switch (GwPhases *self)
{
  self->is_switching = TRUE;
}

void
gw_phases_cancel_switch (GwPhases *self)
{
  self->is_switching = FALSE;
  begin_postponed_stop (self);
}

void
gw_phases_stop_for_successor (GwPhases *self, const char *detail)
{
  GracewellCause cause = gw_cause (GRACEWELL_REASON_UPGRADED, detail);

  if (self->phase < GRACEWELL_PHASE_STOPPING)
    begin_stop (self, &cause);
}

/* A program that ends by itself before it is ready has failed to start, however cleanly it ends.
 * So where start-up can still succeed, such a stop waits until it has: after a job that has
 * finished, and after a request that skips no start hook. A successor must not take over only to
 * stop, so it never waits. */
static gboolean
should_finish_start (const GwPhases *self, GracewellReason reason)
{
  if (self->phase != GRACEWELL_PHASE_STARTING || self->is_successor)
    return FALSE;

  return reason == GRACEWELL_REASON_FINISHED ||
         (reason == GRACEWELL_REASON_REQUESTED &&
          self->queues[GRACEWELL_STAGE_START].n_waiting == 0);
}

void
gw_phases_stop (GwPhases *self, const GracewellCause *cause)
{
  gboolean is_request = cause->reason == GRACEWELL_REASON_REQUESTED;

  if (self->phase >= GRACEWELL_PHASE_STOPPING)
    return;

  if (self->is_switching)
    {
      if (self->postponed == NULL)
        self->postponed = gracewell_cause_copy (cause);
      return;
    }

  if (!should_finish_start (self, cause->reason))
    {
      begin_stop (self, is_request_postponed (self) ? self->postponed : cause);
      return;
    }

  if (self->postponed == NULL || (is_request && !is_request_postponed (self)))
    {
      gracewell_cause_free (self->postponed);
      self->postponed = gracewell_cause_copy (cause);
    }

  if (is_request && self->roster->batch.size == 0)
    gw_phases_become_ready (self);
  else if (is_request)
    interrupt_start_and_reload (self);
}

/* Says that start-up is not going to succeed, so a request for the stop need wait no longer. */
void
gw_phases_stop_if_requested (GwPhases *self)
{
  if (self->phase == GRACEWELL_PHASE_STARTING && !self->is_switching && is_request_postponed (self))
    begin_stop (self, self->postponed);
}

static GracewellReason
get_failure_reason (const GwPhases *self, GwOutcome outcome)
{
  if (self->phase != GRACEWELL_PHASE_STARTING)
    return GRACEWELL_REASON_ERROR;
  if (outcome == GW_OUTCOME_TIMEOUT)
    return GRACEWELL_REASON_START_TIMEOUT;
  return GRACEWELL_REASON_START_FAILED;
}

/* Counts @error against the exit, and stops for it if nothing has asked for the stop yet. */
void
gw_phases_blame (GwPhases *self, GwOutcome outcome, const char *name, const GError *error)
{
  if (self->phase == GRACEWELL_PHASE_STOPPED)
    return;

  const GError *named = gw_result_add_error (self->result, outcome, name, error);
  GracewellCause cause = gw_cause (get_failure_reason (self, outcome), named->message);

  gw_phases_stop (self, &cause);
}

void
gw_phases_mark_draining (GwPhases *self)
{
  self->is_draining = TRUE;
  gw_agenda_fire (self->agenda, &self->running_token);
  gw_agenda_emit (self->agenda, (GwEvent){ GW_EVENT_DRAINING });
}

void
gw_phases_set_awaits_abandoned (GwPhases *self, gboolean awaits_abandoned)
{
  if (awaits_abandoned != self->awaits_abandoned)
    gw_agenda_schedule_now (self->agenda);
  self->awaits_abandoned = awaits_abandoned;
}

void
gw_phases_abort (GwPhases *self)
{
  if (self->is_aborted)
    return;

  self->is_aborted = TRUE;
  self->aborted_at = self->agenda->now;
  gw_phases_want_exit (self);
  gw_agenda_set_has_actions (self->agenda, TRUE);
  gw_agenda_schedule_now (self->agenda);
}

void
gw_phases_want_exit (GwPhases *self)
{
  self->wants_exit = !self->is_embedded;
}

/* Ends the stop without waiting for anything: by ending the process or, when embedded, by
 * abandoning all that is left. */
void
gw_phases_give_up (GwPhases *self, GwOutcome outcome, const char *name, const GError *error)
{
  gw_phases_cancel_switch (self);
  gw_phases_blame (self, outcome, name, error);
  gw_result_set_culprit (self->result, outcome, name, error);

  if (self->is_embedded)
    gw_phases_abort (self);
  else
    gw_phases_conclude (self, TRUE);
}

/* Makes the result final, if the caller has not, and enters the last phase. */
void
gw_phases_conclude (GwPhases *self, gboolean must_exit)
{
  gw_result_count_work (self->result, GW_OUTCOME_CANCELLED, self->roster->running.length);
  for (guint stage = GRACEWELL_STAGE_PRE_STOP; stage < GW_N_STAGES; stage++)
    gw_result_count_skipped (self->result, self->queues[stage].n_waiting);
  if (!self->result->is_final)
    gw_result_finalize (self->result);

  self->must_exit = must_exit;
  gw_agenda_emit (self->agenda, (GwEvent){ GW_EVENT_EXIT });
  set_phase (self, GRACEWELL_PHASE_STOPPED);
}
