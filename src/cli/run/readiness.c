/* SPDX-License-Identifier: MIT */

/* In a service, a start that takes too long is the manager's to end, unless --ready-timeout says
 * otherwise. The unit then fails, and restarts, exactly as it would without us. */

#include "run/readiness.h"

#include "run/command.h"

constexpr int PID_FILE_PAUSE_MS = 20;

struct _GwReadiness
{
  const GwRunContext *run;
  GwProgram *program;
  guint n_unmet; /* conditions */
  gboolean program_said_ready;
  GwWait wait;          /* for the program's READY=1, or for its PID file */
  guint pid_file_timer; /* or 0 */
  gint64 began_at;
};

static GwLimit
readiness_get_limit (const GwReadiness *self)
{
  if (self->run->options->ready_timeout != GW_UNSET)
    return (GwLimit){ self->run->options->ready_timeout };
  return (GwLimit){ GW_DEFAULT_TIMEOUT, gw_own_unit_is_service (self->run->unit) };
}

/* The manager ends a start that has timed out with an ordinary stop signal, which would pass for a
 * clean stop. Only the time tells the two apart. */
static gboolean
readiness_has_timed_out (const GwReadiness *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);
  GTimeSpan elapsed = g_get_monotonic_time () - self->began_at;

  return self->n_unmet > 0 && readiness_get_limit (self).is_left_to_manager && settings != NULL &&
         g_str_has_prefix (settings->type, "notify") &&
         elapsed + G_TIME_SPAN_SECOND >= settings->start_timeout &&
         !gw_uplink_is_extending (self->run->uplink);
}

static void
on_phase_changed (GwReadiness *self)
{
  g_signal_handlers_disconnect_by_data (self->run->lifecycle, self);
  if (readiness_has_timed_out (self))
    {
      g_autoptr (GError) error = g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT,
                                              "%s: Not ready within the unit's start timeout",
                                              self->run->options->program.text);

      gracewell_lifecycle_fail (self->run->lifecycle, error);
    }

  gw_uplink_limit_extensions (self->run->uplink, GRACEWELL_FOREVER);
}

GwReadiness *
gw_readiness_new (const GwRunContext *run, GwProgram *program)
{
  GwReadiness *self = g_new (GwReadiness, 1);

  *self = (GwReadiness){ run, program, run->options->ready_when->len,
                         .began_at = g_get_monotonic_time () };
  if (run->options->notify || gw_run_options_await_pid_file (run->options))
    self->n_unmet++;

  /* Between two hooks the lifecycle would ask for the time of a whole start, which has no limit. */
  gw_uplink_limit_extensions (run->uplink, self->began_at + GW_DEFAULT_TIMEOUT);
  g_signal_connect_swapped (run->lifecycle, "notify::phase", G_CALLBACK (on_phase_changed), self);
  return self;
}

void
gw_readiness_free (GwReadiness *self)
{
  g_signal_handlers_disconnect_by_data (self->run->lifecycle, self);
  g_clear_handle_id (&self->pid_file_timer, g_source_remove);
  gw_wait_finish (&self->wait, NULL);
  g_free (self);
}

static void
on_cancel (const GError *error, gpointer data)
{
  GwReadiness *self = data;

  g_clear_handle_id (&self->pid_file_timer, g_source_remove);
  gw_wait_finish (&self->wait, error);
}

static gboolean
wait_for_ready (GracewellWork *work, gpointer data, GError **error)
{
  GwReadiness *self = data;

  if (!self->program_said_ready)
    gw_wait_begin (&self->wait, self->run, work, readiness_get_limit (self), on_cancel, self);
  return TRUE;
}

/* A start script may write the file and then still fail, so the file has to name the main process.
 * With --ready-when the probes decide, and the script may stay in the foreground. */
static gboolean
on_pid_file_timer (gpointer data)
{
  GwReadiness *self = data;
  GPid pid = gw_program_consult_pid_file (self->program);

  if (pid == 0 ||
      (pid != gw_program_get_pid (self->program) && self->run->options->ready_when->len == 0))
    return G_SOURCE_CONTINUE;

  self->pid_file_timer = 0;
  self->n_unmet--;
  gw_wait_finish (&self->wait, NULL);
  return G_SOURCE_REMOVE;
}

static gboolean
wait_for_pid_file (GracewellWork *work, gpointer data, GError **error)
{
  GwReadiness *self = data;

  self->pid_file_timer = g_timeout_add (PID_FILE_PAUSE_MS, on_pid_file_timer, self);
  gw_wait_begin (&self->wait, self->run, work, readiness_get_limit (self), on_cancel, self);
  return TRUE;
}

static void
readiness_add_pid_file_hook (GwReadiness *self)
{
  g_autofree char *name = g_strdup_printf ("PID file %s", self->run->options->pid_file);

  gracewell_lifecycle_on (self->run->lifecycle, GRACEWELL_STAGE_START, name, wait_for_pid_file,
                          self, NULL);
}

static void
on_probe_success (gpointer data)
{
  GwReadiness *self = data;

  self->n_unmet--;
}

void
gw_readiness_add_hooks (GwReadiness *self)
{
  const GPtrArray *probes = self->run->options->ready_when;

  if (self->run->options->notify)
    gracewell_lifecycle_on (self->run->lifecycle, GRACEWELL_STAGE_START, "notification",
                            wait_for_ready, self, NULL);
  if (gw_run_options_await_pid_file (self->run->options))
    readiness_add_pid_file_hook (self);

  for (guint i = 0; i < probes->len; i++)
    gw_command_add_hook (self->run, self->program,
                         (GwCommandStep){ probes->pdata[i], GRACEWELL_STAGE_START,
                                          readiness_get_limit (self), on_probe_success, self });
}

/* Takes a READY=1 of the program's. */
void
gw_readiness_take_ready (GwReadiness *self)
{
  if (!self->run->options->notify || self->program_said_ready ||
      gracewell_lifecycle_get_phase (self->run->lifecycle) != GRACEWELL_PHASE_STARTING)
    return;

  self->program_said_ready = TRUE;
  self->n_unmet--;
  gw_wait_finish (&self->wait, NULL);
}

void
gw_readiness_extend (GwReadiness *self, GTimeSpan extension)
{
  gw_wait_extend (&self->wait, extension);
}

gboolean
gw_readiness_is_met (const GwReadiness *self)
{
  return self->n_unmet == 0;
}
