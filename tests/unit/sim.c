/* SPDX-License-Identifier: MIT */

#include "sim.h"

#include <signal.h>

constexpr GTimeSpan EPOCH = G_TIME_SPAN_HOUR;

static const char *const outcomes[] = { "clean", "cancelled", "failed", "timeout", "forced" };
static const char *const reasons[] = { "signal", "requested",    "finished",      "idle",
                                       "error",  "start-failed", "start-timeout", "upgraded" };

static GTimeSpan
to_span (double seconds)
{
  return (GTimeSpan) (seconds * G_TIME_SPAN_SECOND + 0.5);
}

static void G_GNUC_PRINTF (2, 3) note (Sim *self, const char *format, ...)
{
  va_list args;

  g_string_append_printf (self->log, "%s%g ", self->log->len > 0 ? ", " : "",
                          (double) (self->machine.agenda.now - EPOCH) / G_TIME_SPAN_SECOND);
  va_start (args, format);
  g_string_append_vprintf (self->log, format, args);
  va_end (args);
}

static void
on_event (const GwEvent *event, gpointer data)
{
  Sim *self = data;
  const GwPhases *phases = &self->machine.phases;
  const GwResult *result = &self->machine.result;

  if (event->kind == GW_EVENT_READY)
    note (self, "READY");
  else if (event->kind == GW_EVENT_RELOADING)
    note (self, "RELOADING");
  else if (event->kind == GW_EVENT_RELOADED)
    note (self, "RELOADED %s", outcomes[event->outcome]);
  else if (event->kind == GW_EVENT_STOPPING)
    note (self, "STOPPING %s", reasons[phases->cause.reason]);
  else if (event->kind == GW_EVENT_WORK_BEGAN)
    note (self, "+%s%s", ((SimRun *) event->work)->is_undo ? "undo " : "", event->work->name);
  else if (event->kind == GW_EVENT_WORK_ENDED && event->outcome != GW_OUTCOME_CLEAN)
    note (self, "%s %s", event->work->name, outcomes[event->outcome]);
  else if (event->kind == GW_EVENT_STUCK)
    note (self, "STUCK %s", event->name);
  else if (event->kind == GW_EVENT_EXIT)
    note (self, "%s %s %d%s%s", phases->must_exit ? "_EXIT" : "EXIT", outcomes[result->outcome],
          result->exit_status, result->culprit != NULL ? " " : "",
          result->culprit != NULL ? result->culprit : "");

  if (self->observe != NULL)
    self->observe (self, event);
}

static void
free_run (gpointer run)
{
  gw_work_clear (run);
  g_free (run);
}

void
sim_init (Sim *self, gboolean embedded)
{
  *self = (Sim){ .log = g_string_new (NULL), .runs = g_ptr_array_new_with_free_func (free_run) };
  gw_machine_init (&self->machine, EPOCH, embedded, on_event, self);
}

void
sim_set_timeout (Sim *self, GracewellTimeout which, double seconds)
{
  gw_limits_set (&self->machine.limits, which, to_span (seconds), GW_SETTER_PROGRAM);
}

void
sim_clear (Sim *self)
{
  for (gsize i = 0; i < self->n_lines; i++)
    g_clear_pointer (&self->hooks[i], gracewell_hook_unref);

  g_ptr_array_unref (self->runs);
  gw_machine_clear (&self->machine);
  g_string_free (self->log, TRUE);
  g_free (self->hooks);
  g_free (self->played);
}

static gboolean
never_called (GracewellWork *work, gpointer data, GError **error)
{
  g_assert_not_reached ();
}

static SimRun *
new_run (Sim *self, const SimLine *line, gboolean is_undo)
{
  SimRun *run = g_new0 (SimRun, 1);

  run->line = line;
  run->is_undo = is_undo;
  run->ends_at = self->machine.agenda.now + (is_undo ? 0 : to_span (line->takes));
  run->progress_at = line->progress_every > 0
                         ? self->machine.agenda.now + to_span (line->progress_every)
                         : GRACEWELL_FOREVER;
  g_ptr_array_add (self->runs, run);
  return run;
}

static void
keep_line (gpointer line)
{
}

static void
add_hook (Sim *self, const SimLine *line)
{
  g_autoptr (GracewellHook) hook = gracewell_hook_new (
      line->what, line->name, never_called, (gpointer) line, line->borrows ? NULL : keep_line);

  gracewell_hook_set_flags (hook, line->flags);
  gracewell_hook_set_priority (hook, line->priority);
  if (line->timeout > 0)
    gracewell_hook_set_timeout (hook, to_span (line->timeout));
  if (line->undo)
    gracewell_hook_set_undo (hook, never_called, NULL, NULL);

  if (gw_steps_add_hook (&self->machine.steps, hook, NULL))
    self->hooks[line - self->lines] = g_steal_pointer (&hook);
  else
    note (self, "%s refused", line->name);
}

gboolean
sim_loop_is_free (const Sim *self)
{
  for (guint i = 0; i < self->runs->len; i++)
    {
      const SimRun *run = self->runs->pdata[i];

      if (!run->line->async && !run->work.is_threaded)
        return FALSE;
    }

  return self->machine.agenda.now >= self->blocked_until ||
         (self->block_obeys && self->machine.phases.running_token.fired);
}

static void
admit (Sim *self, const SimLine *line)
{
  SimRun *run = new_run (self, line, FALSE);

  gw_work_init (&run->work, line->what == SIM_SPAWN ? GRACEWELL_STAGE_JOB : GW_STAGE_HOLD,
                line->name, (line->flags & GRACEWELL_HOOK_FLAGS_THREAD) != 0);
  run->work.timeout = to_span (line->timeout);
  run->work.is_on_handler_thread = line->is_handler;
  if (!gw_works_admit (&self->machine.works, &run->work, NULL))
    {
      note (self, "%s refused", line->name);
      g_ptr_array_remove (self->runs, run);
    }
}

static void
remove_hook (Sim *self, const char *name)
{
  for (gsize i = 0; i < self->n_lines; i++)
    if (self->hooks[i] != NULL && g_str_equal (self->lines[i].name, name) &&
        gw_steps_remove_hook (&self->machine.steps, self->hooks[i]))
      g_clear_pointer (&self->hooks[i], gracewell_hook_unref);
}

static void
play_line (Sim *self, const SimLine *line)
{
  GracewellCause cause = { line->what == SIM_REQUEST ? GRACEWELL_REASON_REQUESTED
                                                     : GRACEWELL_REASON_SIGNAL,
                           (char *) "a cue", line->what == SIM_SIGINT ? SIGINT : 0, 0, -1 };
  GError error = { G_IO_ERROR, G_IO_ERROR_FAILED, (char *) "it broke" };

  if (line->what < GW_STAGE_HOLD)
    add_hook (self, line);
  else if (line->what == GW_STAGE_HOLD || line->what == SIM_SPAWN)
    admit (self, line);
  else if (line->what == SIM_SIGTERM || line->what == SIM_REQUEST)
    gw_machine_signal (&self->machine, &cause, GRACEWELL_SIGNAL_ACTION_STOP);
  else if (line->what == SIM_SIGINT)
    gw_machine_signal (&self->machine, &cause, GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE);
  else if (line->what == SIM_SIGHUP)
    gw_machine_hang_up (&self->machine, &cause);
  else if (line->what == SIM_ERROR)
    gw_phases_blame (&self->machine.phases, GW_OUTCOME_FAILED, NULL, &error);
  else if (line->what == SIM_SERVING)
    gw_works_note_serving (&self->machine.works);
  else if (line->what == SIM_REMOVE)
    remove_hook (self, line->name);
  else
    {
      self->blocked_until = self->machine.agenda.now + to_span (line->takes);
      self->block_obeys = line->obeys;
    }
}

/* Each of these does one thing and returns TRUE, or lowers *@next to when it can. */

static gboolean
is_time (const Sim *self, gint64 time, gint64 *next)
{
  if (time > self->machine.agenda.now)
    *next = MIN (*next, time);
  return time <= self->machine.agenda.now;
}

static gboolean
step_lines (Sim *self, gint64 *next)
{
  for (gsize i = 0; i < self->n_lines; i++)
    if (!self->played[i] && is_time (self, EPOCH + to_span (self->lines[i].at), next))
      {
        self->played[i] = TRUE;
        play_line (self, &self->lines[i]);
        return TRUE;
      }

  return FALSE;
}

static void
end_run (Sim *self, SimRun *run, gboolean cancelled)
{
  GError error = { G_IO_ERROR, cancelled ? G_IO_ERROR_CANCELLED : G_IO_ERROR_FAILED,
                   (char *) "it broke" };

  if (self->machine.roster.on_loop == &run->work)
    gw_roster_set_on_loop (&self->machine.roster, NULL);
  gw_works_end (&self->machine.works, &run->work,
                cancelled || (run->line->fails && !run->is_undo) ? &error : NULL);
  g_ptr_array_remove (self->runs, run);
}

static gboolean
step_runs (Sim *self, gint64 *next)
{
  for (guint i = 0; i < self->runs->len; i++)
    {
      SimRun *run = self->runs->pdata[i];

      if (is_time (self, run->ends_at, next))
        end_run (self, run, FALSE);
      else if (run->line->obeys && run->work.token.fired)
        end_run (self, run, TRUE);
      else if (is_time (self, run->progress_at, next))
        {
          run->progress_at += to_span (run->line->progress_every);
          gw_roster_report_progress (&self->machine.roster, &run->work, g_strdup ("on it"));
        }
      else
        continue;
      return TRUE;
    }

  return FALSE;
}

static void
begin_run (Sim *self, GracewellHook *hook)
{
  SimRun *run = new_run (self, hook->body.data, hook->is_undo);

  gw_works_begin_hook (&self->machine.works, hook, &run->work);
  if (!run->line->async && !run->work.is_threaded)
    gw_roster_set_on_loop (&self->machine.roster, &run->work);
}

static gboolean
step_loop (Sim *self, gint64 *next)
{
  is_time (self, self->blocked_until, next);
  if (!self->machine.phases.is_started && is_time (self, EPOCH + to_span (self->starts_at), next))
    gw_machine_start (&self->machine);
  if (!self->machine.phases.is_started || !self->machine.agenda.has_actions ||
      !sim_loop_is_free (self))
    return FALSE;

  GwAction action = gw_steps_next (&self->machine.steps);

  if (action.kind == GW_ACTION_RUN)
    begin_run (self, action.hook);
  else if (action.kind == GW_ACTION_FINISH)
    gw_steps_finish (&self->machine.steps);
  else if (action.kind == GW_ACTION_TAKE_OVER)
    self->verdict_at = self->machine.agenda.now + G_TIME_SPAN_SECOND;
  else if (action.kind == GW_ACTION_REPORT)
    gw_failure_free (action.failure);
  else if (action.kind == GW_ACTION_CANCEL)
    g_object_unref (action.cancellable);
  return TRUE;
}

/* Plays until the machine has stopped. Lines at time 0 are main's, and come before the start. */
void
sim_play (Sim *self, const SimLine *lines, gsize n_lines)
{
  self->lines = lines;
  self->n_lines = n_lines;
  self->hooks = g_new0 (GracewellHook *, n_lines);
  self->played = g_new0 (gboolean, n_lines);

  while (self->machine.phases.phase != GRACEWELL_PHASE_STOPPED)
    {
      gint64 next = GRACEWELL_FOREVER;

      if (is_time (self, self->machine.agenda.due, &next))
        gw_deadlines_tick (&self->machine.deadlines);
      else if (self->notifier != NULL && is_time (self, self->notifier->due, &next))
        self->tick_notifier (self);
      else if (self->verdict_at != 0 && is_time (self, self->verdict_at, &next))
        {
          self->verdict_at = 0;
          gw_phases_become_ready (&self->machine.phases);
        }
      else if (!step_lines (self, &next) && !step_runs (self, &next) && !step_loop (self, &next))
        {
          if (next >= EPOCH + to_span (SIM_NEVER) && self->machine.limits.grant.is_supervised)
            {
              note (self, "left to the supervisor");
              return;
            }
          if (next >= EPOCH + to_span (SIM_NEVER))
            g_error ("The machine waits for ever, after: %s", self->log->str);
          if (self->observe != NULL)
            self->observe (self, NULL);
          gw_agenda_set_time (&self->machine.agenda, next);
        }
    }
}
