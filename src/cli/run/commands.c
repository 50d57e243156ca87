/* SPDX-License-Identifier: MIT */

/* The commands of --ready-when, --before-stop and --after-stop, each as a hook. */

#include "run/wrapper.h"

#include <signal.h>

/* The pause between two tries of a probe grows by half each time, between these. */
#define FIRST_PAUSE_MS 4
#define LAST_PAUSE_MS 250

/* One command's hook. It is the hook's data, so it lasts as long as the hook's work. */
typedef struct
{
  GwWrapper *wrapper;
  const GwCommand *command;
  GracewellStage stage;
  GracewellWork *work; /* (owned) (nullable), while the hook runs */
  GSource *canceller;  /* (nullable), on the main context until it fires or the hook ends */
  GPid pid;            /* or 0 */
  guint pause;         /* the source that tries a probe again, or 0 */
  guint pause_ms;
} Task;

static gboolean launch (gpointer data);

static char *
make_variables (const GwWrapper *wrapper)
{
  const GracewellCause *cause = gracewell_lifecycle_get_cause (wrapper->lifecycle);
  g_autoptr (GEnumClass) reasons = g_type_class_ref (GRACEWELL_TYPE_REASON);
  GString *lines = g_string_new (NULL);

  g_string_append_printf (lines, "GRACEWELL_PROGRAM_PID=%d\n", wrapper->pid);
  if (wrapper->has_ended)
    g_string_append_printf (lines, "GRACEWELL_PROGRAM_STATUS=%d\n", wrapper->exit_status);
  if (cause != NULL)
    g_string_append_printf (lines, "GRACEWELL_REASON=%s\nGRACEWELL_DETAIL=%s\n",
                            g_enum_get_value (reasons, (int) cause->reason)->value_nick,
                            cause->detail);
  return g_string_free (lines, FALSE);
}

static void
finish (Task *self, const GError *error)
{
  if (self->stage == GRACEWELL_STAGE_START && error == NULL)
    self->wrapper->n_unready--;
  g_clear_pointer (&self->canceller, g_source_destroy);
  g_clear_handle_id (&self->pause, g_source_remove);
  gw_wrapper_end_wait (&self->work, error);
}

static void
on_ended (int wait_status, gpointer data)
{
  Task *self = data;
  g_autoptr (GError) error = NULL;

  self->pid = 0;
  if (!g_cancellable_set_error_if_cancelled (gracewell_work_get_cancellable (self->work), &error))
    error = gw_wait_status_to_error (wait_status);

  /* What answers a probe once the program has gone is not the program. */
  gboolean try_again = self->stage == GRACEWELL_STAGE_START &&
                       (error != NULL || self->wrapper->has_ended) && self->canceller != NULL;

  if (try_again)
    {
      self->pause_ms = CLAMP (self->pause_ms * 3 / 2, FIRST_PAUSE_MS, LAST_PAUSE_MS);
      self->pause = g_timeout_add (self->pause_ms, launch, self);
    }
  else
    finish (self, error);
}

static gboolean
launch (gpointer data)
{
  Task *self = data;
  g_autofree char *variables = make_variables (self->wrapper);
  GwRole role = self->stage == GRACEWELL_STAGE_START ? GW_ROLE_PROBE : GW_ROLE_HOOK;
  g_autoptr (GError) error = NULL;

  self->pause = 0;
  self->pid = gw_children_spawn (self->wrapper->children, self->command, role, variables, on_ended,
                                 self, &error);
  if (self->pid == 0)
    finish (self, error);
  return G_SOURCE_REMOVE;
}

static gboolean
on_cancelled (GCancellable *cancellable, gpointer data)
{
  Task *self = data;
  g_autoptr (GError) error = NULL;

  self->canceller = NULL;
  g_cancellable_set_error_if_cancelled (cancellable, &error);
  if (self->pid != 0)
    gw_children_signal (self->wrapper->children, -self->pid, SIGKILL);
  else
    finish (self, error);
  return G_SOURCE_REMOVE;
}

static gboolean
begin (GracewellWork *work, gpointer data, GError **error)
{
  Task *self = data;
  const GPtrArray *after_stop = self->wrapper->options->after_stop;

  /* Nothing of the program may still be writing when the after-stop commands begin. */
  if (after_stop->len > 0 && self->command == after_stop->pdata[0])
    gw_children_sweep (self->wrapper->children);

  self->work = gracewell_work_defer (work);
  self->canceller = gw_on_cancelled (work, G_SOURCE_FUNC (on_cancelled), self);
  launch (self);
  return TRUE;
}

static GracewellHook *
add_task (GwWrapper *wrapper, GracewellStage stage, const GwCommand *command)
{
  Task *self = g_new (Task, 1);

  *self = (Task){ wrapper, command, stage };
  return gracewell_lifecycle_on (wrapper->lifecycle, stage, command->text, begin, self, g_free);
}

void
gw_wrapper_add_probes (GwWrapper *self)
{
  const GPtrArray *probes = self->options->ready_when;

  self->n_unready += probes->len;
  for (guint i = 0; i < probes->len; i++)
    gracewell_hook_set_timeout (add_task (self, GRACEWELL_STAGE_START, probes->pdata[i]),
                                self->options->ready_timeout);
}

/* As with ExecStop=, a program that never became ready is not asked to wind down. */
static void
add_before_stop (GwWrapper *self)
{
  const GPtrArray *commands = self->options->before_stop;

  for (guint i = self->n_unready == 0 && !self->has_ended ? commands->len : 0; i > 0; i--)
    {
      GracewellHook *hook = add_task (self, GRACEWELL_STAGE_PRE_STOP, commands->pdata[i - 1]);

      gracewell_hook_set_flags (hook, GRACEWELL_HOOK_FLAGS_CONCURRENT);
      g_ptr_array_add (self->while_up, gracewell_hook_ref (hook));
    }
}

/* Hooks of a stop run last added first. */
void
gw_wrapper_add_stop_commands (GwWrapper *self)
{
  const GPtrArray *commands = self->options->after_stop;

  g_signal_connect_swapped (self->lifecycle, "stopping", G_CALLBACK (add_before_stop), self);
  for (guint i = commands->len; i > 0; i--)
    add_task (self, GRACEWELL_STAGE_STOP, commands->pdata[i - 1]);
}
