/* SPDX-License-Identifier: MIT */

/* Puts the parts together, and turns signals and exit() into changes of phase. */

#include "machine/machine.h"

/* Wrappers such as sudo pass on a Ctrl-C that the terminal has already sent to the whole group. */
constexpr GTimeSpan DUPLICATE_WINDOW = 250 * G_TIME_SPAN_MILLISECOND;

void
gw_machine_init (
    GwMachine *self, gint64 now, gboolean is_embedded, GwEventFunc emit, gpointer emit_data)
{
  *self = (GwMachine){ .timeline = { &self->limits, &self->phases } };
  gw_agenda_init (&self->agenda, now, emit, emit_data);
  gw_limits_init (&self->limits, &self->agenda);
  for (guint stage = 0; stage < GW_N_STAGES; stage++)
    gw_queue_init (&self->queues[stage], stage);
  gw_roster_init (&self->roster, &self->agenda);
  gw_phases_init (&self->phases, &self->roster, &self->result, self->queues, is_embedded);
  gw_works_init (&self->works, &self->phases, &self->timeline, self->queues);
  gw_steps_init (&self->steps, &self->works);
  gw_deadlines_init (&self->deadlines, &self->steps);
}

void
gw_machine_clear (GwMachine *self)
{
  gracewell_cause_free (self->hangup);
  gw_works_clear (&self->works);
  gw_phases_clear (&self->phases);
  for (guint stage = 0; stage < GW_N_STAGES; stage++)
    gw_queue_clear (&self->queues[stage]);
  gw_result_clear (&self->result);
  gw_agenda_clear (&self->agenda);
}

/* Says that the program has finished setting up. */
void
gw_machine_start (GwMachine *self)
{
  g_autoptr (GracewellCause) hangup = g_steal_pointer (&self->hangup);

  gw_phases_mark_started (&self->phases);
  if (hangup != NULL)
    gw_machine_hang_up (self, hangup);
}

static void
arm_or_force_exit (GwMachine *self, int signal_number)
{
  GError error = { G_IO_ERROR, G_IO_ERROR_CANCELLED,
                   (char *) "The exit was forced by a second signal" };

  if (self->force_armed_at == 0)
    {
      self->force_armed_at = self->agenda.now;
      gw_agenda_emit (&self->agenda,
                      (GwEvent){ GW_EVENT_CAN_FORCE, .signal_number = signal_number });
    }
  else if (self->agenda.now - self->force_armed_at > DUPLICATE_WINDOW)
    gw_phases_give_up (&self->phases, GW_OUTCOME_FORCED, gw_timeline_name_wait (&self->timeline),
                       &error);
}

void
gw_machine_signal (GwMachine *self, const GracewellCause *cause, GracewellSignalAction action)
{
  if (self->phases.phase == GRACEWELL_PHASE_STOPPED)
    return;

  if (action == GRACEWELL_SIGNAL_ACTION_RELOAD)
    gw_steps_request_reload (&self->steps);
  if (action == GRACEWELL_SIGNAL_ACTION_STOP || action == GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE)
    gw_phases_stop (&self->phases, cause);
  if (action == GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE)
    arm_or_force_exit (self, cause->signal_number);
}

/* A SIGHUP reloads if there is anything to reload, which is unknown while main is setting up. */
void
gw_machine_hang_up (GwMachine *self, const GracewellCause *cause)
{
  if (self->queues[GRACEWELL_STAGE_RELOAD].n_waiting > 0)
    gw_steps_request_reload (&self->steps);
  else if (self->phases.is_started)
    gw_phases_stop (&self->phases, cause);
  else if (self->hangup == NULL)
    self->hangup = gracewell_cause_copy (cause);
}

/* For a signal that would have killed the program outright. The cleanup runs first, and whoever
 * started the process still sees it die of that signal. During a stop it changes nothing. */
void
gw_machine_stop_and_die (GwMachine *self, const GracewellCause *cause)
{
  if (self->phases.phase >= GRACEWELL_PHASE_STOPPING)
    return;

  gw_result_set_exit_signal (&self->result, cause->signal_number);
  gw_phases_stop (&self->phases, cause);
}

/* Records that the process is in exit(), where no hook can safely run. */
void
gw_machine_record_exit (GwMachine *self, int exit_status)
{
  if (self->phases.phase == GRACEWELL_PHASE_STOPPED)
    return;

  g_autoptr (GError) error = g_error_new (
      GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
      "The program exited with status %d before its lifecycle had stopped", exit_status);
  GracewellCause cause = gw_cause (GRACEWELL_REASON_REQUESTED, error->message);
  gboolean is_unfinished = !self->phases.was_ready || self->roster.running.length > 0;
  const GwWork *caller = self->roster.on_loop;

  for (guint stage = GRACEWELL_STAGE_PRE_STOP; stage < GW_N_STAGES; stage++)
    is_unfinished |= self->queues[stage].n_waiting > 0;

  gw_phases_cancel_switch (&self->phases);
  if (is_unfinished || exit_status != 0)
    gw_phases_blame (&self->phases, GW_OUTCOME_FAILED, caller != NULL ? caller->name : NULL, error);
  gw_phases_stop (&self->phases, &cause);
  gw_result_finalize_with_status (&self->result, exit_status);
  gw_phases_conclude (&self->phases, FALSE);
}
