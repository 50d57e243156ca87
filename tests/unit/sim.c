/* SPDX-License-Identifier: MIT */

#include "sim.h"

#include <signal.h>

#define EPOCH G_TIME_SPAN_HOUR

static const char *const outcomes[] = { "clean", "cancelled", "failed", "timeout", "forced" };
static const char *const reasons[] = { "signal", "requested",    "finished",     "idle",
                                       "error",  "start-failed", "start-timeout" };

static GTimeSpan
to_span (double seconds)
{
  return (GTimeSpan) (seconds * G_TIME_SPAN_SECOND + 0.5);
}

static void G_GNUC_PRINTF (2, 3) note (Sim *self, const char *format, ...)
{
  va_list args;

  g_string_append_printf (self->log, "%s%g ", self->log->len > 0 ? ", " : "",
                          (double) (self->machine.now - EPOCH) / G_TIME_SPAN_SECOND);
  va_start (args, format);
  g_string_append_vprintf (self->log, format, args);
  va_end (args);
}

static void
on_event (GwMachine *machine, const GwEvent *event, gpointer data)
{
  const GwResult *result = &machine->result;
  Sim *self = data;

  if (event->kind == GW_EVENT_READY)
    note (self, "READY");
  else if (event->kind == GW_EVENT_RELOADING)
    note (self, "RELOADING");
  else if (event->kind == GW_EVENT_RELOADED)
    note (self, "RELOADED %s", outcomes[event->outcome]);
  else if (event->kind == GW_EVENT_STOPPING)
    note (self, "STOPPING %s", reasons[machine->cause.reason]);
  else if (event->kind == GW_EVENT_WORK_BEGAN)
    note (self, "+%s%s", ((SimRun *) event->work)->is_undo ? "undo " : "", event->work->name);
  else if (event->kind == GW_EVENT_WORK_ENDED && event->outcome != GW_OUTCOME_CLEAN)
    note (self, "%s %s", event->work->name, outcomes[event->outcome]);
  else if (event->kind == GW_EVENT_EXIT)
    note (self, "%s %s %d%s%s", machine->must_exit ? "_EXIT" : "EXIT", outcomes[result->outcome],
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
  self->machine.now = EPOCH;
  self->machine.emit = on_event;
  self->machine.emit_data = self;
  self->machine.beat = embedded ? GRACEWELL_FOREVER : GW_MARGIN / 2;
  self->machine.embedded = embedded;
  gw_machine_init (&self->machine);
}

void
sim_set_timeout (Sim *self, GracewellTimeout which, double seconds)
{
  gw_machine_set_timeout (&self->machine, which, to_span (seconds));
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
  run->ends_at = self->machine.now + (is_undo ? 0 : to_span (line->takes));
  run->progress_at = line->progress_every > 0 ? self->machine.now + to_span (line->progress_every)
                                              : GRACEWELL_FOREVER;
  g_ptr_array_add (self->runs, run);
  return run;
}

static void
add_hook (Sim *self, const SimLine *line)
{
  g_autoptr (GracewellHook) hook =
      gracewell_hook_new (line->what, line->name, never_called, (gpointer) line, NULL);

  gracewell_hook_set_flags (hook, line->flags);
  gracewell_hook_set_priority (hook, line->priority);
  if (line->timeout > 0)
    gracewell_hook_set_timeout (hook, to_span (line->timeout));
  if (line->undo)
    gracewell_hook_set_undo (hook, never_called, NULL, NULL);

  if (gw_machine_add_hook (&self->machine, hook, NULL))
    self->hooks[line - self->lines] = g_steal_pointer (&hook);
  else
    note (self, "%s refused", line->name);
}

static gboolean
loop_is_free (const Sim *self)
{
  for (guint i = 0; i < self->runs->len; i++)
    {
      const SimRun *run = self->runs->pdata[i];

      if (!run->line->async && !run->work.threaded)
        return FALSE;
    }

  return self->machine.now >= self->blocked_until ||
         (self->block_obeys && self->machine.running_token.fired);
}

static void
admit (Sim *self, const SimLine *line)
{
  SimRun *run = new_run (self, line, FALSE);

  run->work.name = line->name;
  run->work.stage = line->what == SIM_SPAWN ? GRACEWELL_STAGE_JOB : GW_STAGE_HOLD;
  run->work.timeout = to_span (line->timeout);
  run->work.threaded = (line->flags & GRACEWELL_HOOK_FLAGS_THREAD) != 0;
  if (!gw_machine_admit (&self->machine, &run->work, NULL))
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
        gw_machine_remove_hook (&self->machine, self->hooks[i]))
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
    gw_machine_fail (&self->machine, NULL, &error);
  else if (line->what == SIM_REMOVE)
    remove_hook (self, line->name);
  else
    {
      self->blocked_until = self->machine.now + to_span (line->takes);
      self->block_obeys = line->obeys;
    }
}

/* Each of these does one thing and returns TRUE, or lowers *@next to when it can. */

static gboolean
is_time (const Sim *self, gint64 time, gint64 *next)
{
  if (time > self->machine.now)
    *next = MIN (*next, time);
  return time <= self->machine.now;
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

  if (self->machine.on_loop == &run->work)
    self->machine.on_loop = NULL;
  gw_machine_end_work (&self->machine, &run->work,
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
          gw_machine_progress (&self->machine, &run->work, g_strdup ("on it"));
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
  SimRun *run = new_run (self, hook->body.data, hook->undoable);

  gw_machine_begin_hook (&self->machine, hook, &run->work);
  if (!run->line->async && !run->work.threaded)
    self->machine.on_loop = &run->work;
}

static gboolean
step_loop (Sim *self, gint64 *next)
{
  is_time (self, self->blocked_until, next);
  if (!self->machine.started && is_time (self, EPOCH + to_span (self->starts_at), next))
    gw_machine_start (&self->machine);
  if (!self->machine.started || !self->machine.has_actions || !loop_is_free (self))
    return FALSE;

  GwAction action = gw_machine_next (&self->machine);

  if (action.kind == GW_ACTION_RUN)
    begin_run (self, action.hook);
  else if (action.kind == GW_ACTION_FINISH)
    gw_machine_finish (&self->machine);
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

  while (self->machine.phase != GRACEWELL_PHASE_STOPPED)
    {
      gint64 next = GRACEWELL_FOREVER;

      if (is_time (self, self->machine.due, &next))
        gw_machine_tick (&self->machine);
      else if (!step_lines (self, &next) && !step_runs (self, &next) && !step_loop (self, &next))
        {
          if (next >= EPOCH + to_span (SIM_NEVER))
            g_error ("The machine waits for ever, after: %s", self->log->str);
          if (self->observe != NULL)
            self->observe (self, NULL);
          self->machine.now = next;
        }
    }
}
