/* SPDX-License-Identifier: MIT */

#include "run/command.h"

#include <signal.h>

/* The pause between two tries of a probe grows by half each time, between these. */
constexpr int FIRST_PAUSE_MS = 4;
constexpr int LAST_PAUSE_MS = 250;

/* One command's hook. It is the hook's data, so it lasts as long as the hook's work. */
typedef struct
{
  const GwRunContext *run;
  const GwProgram *program;
  GwCommandStep step;
  GwWait wait;
  GPid pid;          /* or 0 */
  guint retry_timer; /* or 0 */
  guint pause_ms;
} Task;

static gboolean task_spawn (gpointer data);

static gboolean
task_is_probe (const Task *self)
{
  return self->step.stage == GRACEWELL_STAGE_START;
}

static char *
task_make_variables (const Task *self)
{
  const GracewellCause *cause = gracewell_lifecycle_get_cause (self->run->lifecycle);
  g_autoptr (GEnumClass) reasons = g_type_class_ref (GRACEWELL_TYPE_REASON);
  GString *lines = g_string_new (NULL);

  g_string_append_printf (lines, "GRACEWELL_PROGRAM_PID=%d\n", gw_program_get_pid (self->program));
  if (gw_program_has_ended (self->program))
    g_string_append_printf (lines, "GRACEWELL_PROGRAM_STATUS=%d\n",
                            gw_program_get_shell_status (self->program));
  if (cause != NULL)
    g_string_append_printf (lines, "GRACEWELL_REASON=%s\nGRACEWELL_DETAIL=%s\n",
                            g_enum_get_value (reasons, (int) cause->reason)->value_nick,
                            cause->detail);
  return g_string_free (lines, FALSE);
}

static void
task_finish (Task *self, const GError *error)
{
  if (self->step.on_end != NULL && (error == NULL || !task_is_probe (self)))
    self->step.on_end (self->step.data);
  g_clear_handle_id (&self->retry_timer, g_source_remove);
  gw_wait_finish (&self->wait, error);
}

static void
task_retry_later (Task *self)
{
  self->pause_ms = CLAMP (self->pause_ms * 3 / 2, FIRST_PAUSE_MS, LAST_PAUSE_MS);
  self->retry_timer = g_timeout_add (self->pause_ms, task_spawn, self);
}

static void
on_command_exit (GPid pid, int wait_status, gpointer data)
{
  Task *self = data;
  g_autoptr (GError) error = NULL;
  gboolean is_cancelled = gw_wait_get_cancellation (&self->wait, &error);

  self->pid = 0;
  if (!is_cancelled)
    error = gw_wait_status_to_error (wait_status);

  /* Whatever answers a probe once the program has gone is not the program. */
  if (task_is_probe (self) && !is_cancelled &&
      (error != NULL || gw_program_has_ended (self->program)))
    task_retry_later (self);
  else
    task_finish (self, error);
}

static gboolean
task_spawn (gpointer data)
{
  Task *self = data;
  GwLaunch launch = { task_is_probe (self) ? GW_LAUNCH_PROBE : GW_LAUNCH_HOOK, self->step.command };
  g_autofree char *variables = task_make_variables (self);
  g_autoptr (GError) error = NULL;

  g_strlcpy (launch.variables, variables, sizeof launch.variables);
  self->retry_timer = 0;
  self->pid = gw_children_spawn (self->run->children, &launch, on_command_exit, self, &error);
  if (self->pid == 0)
    task_finish (self, error);
  return G_SOURCE_REMOVE;
}

static void
on_cancel (const GError *error, gpointer data)
{
  Task *self = data;

  if (self->pid != 0)
    gw_children_signal (self->run->children, -self->pid, SIGKILL);
  else
    task_finish (self, error);
}

static gboolean
task_begin (GracewellWork *work, gpointer data, GError **error)
{
  Task *self = data;

  gw_wait_begin (&self->wait, self->run, work, self->step.limit, on_cancel, self);
  task_spawn (self);
  return TRUE;
}

/* The lifecycle owns the hook. */
GracewellHook *
gw_command_add_hook (const GwRunContext *run, const GwProgram *program, GwCommandStep step)
{
  Task *self = g_new (Task, 1);

  *self = (Task){ run, program, step };
  return gracewell_lifecycle_on (run->lifecycle, step.stage, step.command->text, task_begin, self,
                                 g_free);
}
