/* SPDX-License-Identifier: MIT */

/* The --before-stop commands are pre-stop hooks, and the --after-stop commands are stop hooks. The
 * program is stopped by a drain hook, which puts it between the two, after the stop delay. */

#include "run/stop.h"

#include "base/signal-name.h"
#include "run/command.h"
#include "run/warn.h"

#include <signal.h>
#include <sys/wait.h>

struct _GwStop
{
  const GwRunContext *run;
  GwProgram *program;
  GwReadiness *readiness;
  GwEnding *ending;
  GwLeftovers *leftovers; /* (owned) */

  GwStopRequest request;
  gboolean program_is_stopping; /* it has had its signal, or has said that it is */
  gboolean program_was_killed;
  sigset_t held_signals; /* for the program, once it has had its stop signal */

  GracewellHook *program_hook; /* (owned) (nullable) */
  GwWait wait;                 /* for the program's end */
  gint64 wait_began_at;
  GError *early_failure; /* (owned) (nullable); the program's, until the start is over */
};

GwStop *
gw_stop_new (const GwRunContext *run, GwProgram *program, GwReadiness *readiness, GwEnding *ending)
{
  GwStop *self = g_new (GwStop, 1);

  *self = (GwStop){ run, program, readiness, ending, gw_leftovers_new (run, ending) };
  sigemptyset (&self->held_signals);
  return self;
}

void
gw_stop_free (GwStop *self)
{
  g_signal_handlers_disconnect_by_data (self->run->lifecycle, self);
  gw_wait_finish (&self->wait, NULL);
  g_clear_pointer (&self->program_hook, gracewell_hook_unref);
  g_clear_error (&self->early_failure);
  gw_leftovers_free (self->leftovers);
  g_free (self);
}

gboolean
gw_stop_is_wanted (const GwStop *self)
{
  return self->request.received_signal != 0 ||
         gracewell_lifecycle_get_phase (self->run->lifecycle) >= GRACEWELL_PHASE_STOPPING;
}

/* The signal that the program is to get, if we have had @received, which may be 0. */
static int
stop_choose_signal (GwStop *self, int received)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);

  if (self->run->options->stop_signal != 0)
    return self->run->options->stop_signal;
  if (received != 0)
    return received;
  if (settings != NULL && settings->kill_signal != SIGCONT)
    return settings->kill_signal;
  return SIGTERM;
}

/* In a service, a program that hangs is the manager's to kill, in whichever way the unit says. We
 * kill it ourselves only so that --after-stop commands can follow, and only where we know that the
 * manager would have done the same by then. */
static GwLimit
stop_get_limit (GwStop *self)
{
  const GwRunOptions *options = self->run->options;
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);

  if (options->kill_timeout != GW_UNSET)
    return (GwLimit){ options->kill_timeout };
  if (settings == NULL)
    return (GwLimit){ GW_DEFAULT_TIMEOUT, gw_own_unit_is_service (self->run->unit) };

  gboolean manager_kills_plainly = settings->send_sigkill &&
                                   settings->final_kill_signal == SIGKILL &&
                                   !g_str_equal (settings->stop_failure_mode, "abort");

  return (GwLimit){ MAX (GW_DEFAULT_TIMEOUT, settings->stop_timeout),
                    options->after_stop->len == 0 || !manager_kills_plainly };
}

/* The unit's timeout may have been raised since the start, or the bus may have come up. */
static void
on_fresh_settings (gpointer data)
{
  GwStop *self = data;

  gw_wait_extend (&self->wait,
                  stop_get_limit (self).timeout - (g_get_monotonic_time () - self->wait_began_at));
}

static void
on_kill_timeout (const GError *error, gpointer data)
{
  GwStop *self = data;

  self->program_was_killed = TRUE;
  gw_program_signal (self->program, SIGKILL);
}

static void
stop_signal_program (GwStop *self)
{
  if (!self->program_is_stopping)
    {
      self->request.program_signal = stop_choose_signal (self, self->request.received_signal);
      gw_program_signal (self->program, self->request.program_signal);
      gw_program_signal (self->program, SIGCONT);
      sigdelset (&self->held_signals, self->request.program_signal);
    }

  self->program_is_stopping = TRUE;
  for (int number = 1; number < NSIG; number++)
    if (sigismember (&self->held_signals, number) == 1)
      gw_program_signal (self->program, number);
}

/* Each step from here on has a limit of its own. The lifecycle's default for the whole stop has
 * kept the steps before from using up the program's time, but it must not cut that time short. */
static void
stop_lift_overall_limit (GwStop *self)
{
  if (self->run->options->stop_timeout == GW_UNSET)
    gracewell_lifecycle_set_timeout (self->run->lifecycle, GRACEWELL_TIMEOUT_STOP,
                                     GRACEWELL_FOREVER);
}

static gboolean
stop_program (GracewellWork *work, gpointer data, GError **error)
{
  GwStop *self = data;
  GwLimit limit = stop_get_limit (self);

  stop_signal_program (self);
  stop_lift_overall_limit (self);
  self->wait_began_at = g_get_monotonic_time ();
  gw_wait_begin (&self->wait, self->run, work, limit, on_kill_timeout, self);
  if (self->run->options->kill_timeout == GW_UNSET &&
      (!limit.is_left_to_manager || gw_own_unit_get_settings (self->run->unit) == NULL))
    gw_own_unit_ask (self->run->unit, on_fresh_settings, self);
  return TRUE;
}

/* As with ExecStop=, these are for a program that was ready and is asked to stop. They run even if
 * the same signal has already ended it. */
static void
stop_add_before_commands (GwStop *self)
{
  const GPtrArray *commands = self->run->options->before_stop;

  if (!gw_readiness_is_met (self->readiness) || self->request.received_signal == 0)
    return;

  for (guint i = commands->len; i > 0; i--)
    {
      GwCommandStep step = { commands->pdata[i - 1], GRACEWELL_STAGE_PRE_STOP };

      gracewell_hook_set_flags (gw_command_add_hook (self->run, self->program, step),
                                GRACEWELL_HOOK_FLAGS_CONCURRENT);
    }
}

static void
on_stopping (GwStop *self)
{
  gw_leftovers_note_stop (self->leftovers);
  stop_add_before_commands (self);
}

static void
on_last_command_end (gpointer data)
{
  GwStop *self = data;

  gw_leftovers_add_hook (self->leftovers, GRACEWELL_STAGE_STOP, SIGTERM);
}

/* The end of a program that was ready can overtake our READY, and is still no failed start. */
static void
on_phase_changed (GwStop *self)
{
  if (gracewell_lifecycle_get_phase (self->run->lifecycle) == GRACEWELL_PHASE_STARTING)
    return;

  g_autoptr (GError) failure = g_steal_pointer (&self->early_failure);

  if (failure != NULL)
    gracewell_lifecycle_fail (self->run->lifecycle, failure);
}

/* Called once the program has been started. The hooks of a stop run last added first. */
void
gw_stop_add_hooks (GwStop *self)
{
  GracewellLifecycle *lifecycle = self->run->lifecycle;
  const GPtrArray *commands = self->run->options->after_stop;

  self->program_hook = gracewell_hook_ref (gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_DRAIN,
                                                                   self->run->options->program.text,
                                                                   stop_program, self, NULL));
  g_signal_connect_swapped (lifecycle, "stopping", G_CALLBACK (on_stopping), self);
  g_signal_connect_swapped (lifecycle, "notify::phase", G_CALLBACK (on_phase_changed), self);

  for (guint i = commands->len; i > 0; i--)
    {
      GwCommandStep step = { commands->pdata[i - 1], GRACEWELL_STAGE_STOP, .data = self };

      if (i == commands->len)
        step.on_end = on_last_command_end;
      gw_command_add_hook (self->run, self->program, step);
    }
}

/* Passes on a signal that must not overtake the hooks. Until they have run, a repeat is dropped. */
static void
stop_pass_signal (GwStop *self, int signal_number)
{
  if (self->program_is_stopping)
    gw_program_signal (self->program, signal_number);
  else if (signal_number != self->request.program_signal)
    sigaddset (&self->held_signals, signal_number);
}

/* Takes a signal that asks for the stop. The caller tells the lifecycle. */
void
gw_stop_take_signal (GwStop *self, int signal_number, gboolean reached_program)
{
  int wanted = stop_choose_signal (self, signal_number);
  gboolean is_first = !gw_stop_is_wanted (self);

  if (is_first && !gw_program_has_ended (self->program))
    self->request = (GwStopRequest){ signal_number, wanted };

  if (reached_program && gw_own_unit_is_service (self->run->unit))
    {
      gw_own_unit_note_group_signal (self->run->unit);
      gw_leftovers_note_group_signal (self->leftovers);
    }

  if (reached_program && wanted == signal_number)
    self->program_is_stopping |= wanted == self->request.program_signal;
  else if (!is_first)
    stop_pass_signal (self, wanted);
}

/* With SendSIGHUP=, the manager follows its stop signal with a SIGHUP. */
void
gw_stop_take_managers_hangup (GwStop *self)
{
  stop_pass_signal (self, SIGHUP);
}

/* Says that the signal that began the stop, or one since, was the manager stopping the unit. */
void
gw_stop_take_managers_stop (GwStop *self)
{
  self->request.is_by_manager = TRUE;
  gw_uplink_take_managers_stop (self->run->uplink);
}

static gboolean
end_job_at_once (GracewellWork *work, gpointer data, GError **error)
{
  return TRUE;
}

static void
stop_skip_delay (GwStop *self)
{
  gracewell_lifecycle_set_timeout (self->run->lifecycle, GRACEWELL_TIMEOUT_STOP_DELAY, 0);
}

/* A job that ends at once begins a stop with the reason `finished`, as soon as we are ready. */
static void
stop_begin_as_finished (GwStop *self)
{
  gracewell_lifecycle_on (self->run->lifecycle, GRACEWELL_STAGE_JOB,
                          self->run->options->program.text, end_job_at_once, NULL, NULL);
}

/* Takes the program's STOPPING=1. As with the manager, it then gets no signal, only a timeout. */
void
gw_stop_take_programs_stopping (GwStop *self)
{
  if (gw_stop_is_wanted (self) || self->program_is_stopping ||
      !gw_readiness_is_met (self->readiness))
    return;

  self->program_is_stopping = TRUE;
  stop_skip_delay (self);
  stop_begin_as_finished (self);
}

/* @status may be NULL, and @extension 0. */
void
gw_stop_take_programs_progress (GwStop *self, const char *status, GTimeSpan extension)
{
  if (status != NULL)
    gw_wait_report_progress (&self->wait, status);
  if (self->program_is_stopping)
    gw_wait_extend (&self->wait, extension);
}

/* Reports an end that no hook was waiting for. @error is how it ended, or NULL if that was well. */
static void
stop_report_early_end (GwStop *self, const GError *error)
{
  const char *name = self->run->options->program.text;
  gboolean is_wanted = gw_stop_is_wanted (self);
  gboolean is_too_soon = !is_wanted && !gw_readiness_is_met (self->readiness);
  g_autoptr (GError) failure = NULL;

  if (error != NULL)
    failure = g_error_new (error->domain, error->code, "%s: %s%s", name, error->message,
                           is_too_soon ? ", before it was ready" : "");
  else if (is_too_soon)
    failure = g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                           "%s: Exited before it was ready", name);

  if (error == NULL && is_too_soon)
    gw_ending_note_never_ready (self->ending);

  if (failure == NULL && !is_wanted)
    stop_begin_as_finished (self);
  else if (failure != NULL && is_too_soon)
    gracewell_lifecycle_fail (self->run->lifecycle, failure);
  else if (failure != NULL)
    {
      self->early_failure = g_steal_pointer (&failure);
      on_phase_changed (self);
    }
}

static void
stop_warn_of_early_signal (GwStop *self, int signal_number)
{
  g_autofree char *name = gw_signal_to_string (signal_number);

  gw_warn ("%s died of %s before gracewell had stopped it", self->run->options->program.text, name);
}

static void
stop_warn_of_bypass (GwStop *self)
{
  const GwRunOptions *options = self->run->options;

  if (options->before_stop->len == 0 && options->stop_delay == 0)
    return;

  gw_warn ("ExecStop= stopped %s ahead of gracewell run, so any --before-stop commands and stop "
           "delay were skipped. Remove ExecStop=, and set KillSignal= to the signal that stops the "
           "program.",
           options->program.text);
}

/* Takes an end that we did not ask for. It is still a stop if ExecStop= or the stop signal brought
 * it about, as when a start script without exec is signalled and leaves the real program saving. */
static void
stop_take_unasked_end (GwStop *self, int wait_status, gboolean is_failure)
{
  if (gw_own_unit_is_in_exec_stop (self->run->unit))
    stop_warn_of_bypass (self);
  else if (!gw_wait_status_follows_signal (wait_status, stop_choose_signal (self, 0)) &&
           (is_failure || gw_own_unit_restarts_after_success (self->run->unit)))
    gw_leftovers_hurry (self->leftovers);
}

void
gw_stop_take_programs_end (GwStop *self, int wait_status)
{
  g_autoptr (GError) error = gw_ending_judge_program (self->ending, wait_status, &self->request);

  gracewell_lifecycle_remove_hook (self->run->lifecycle, self->program_hook);
  stop_skip_delay (self);
  stop_lift_overall_limit (self);

  if (error == NULL && WIFSIGNALED (wait_status) && gw_stop_is_wanted (self) &&
      !self->program_is_stopping && self->run->options->stop_signal == 0)
    stop_warn_of_early_signal (self, WTERMSIG (wait_status));

  if (self->request.program_signal == 0 && gw_own_unit_is_service (self->run->unit))
    stop_take_unasked_end (self, wait_status, error != NULL);

  if (!gw_wait_is_active (&self->wait))
    stop_report_early_end (self, error);

  if (self->program_was_killed)
    gw_leftovers_kill (self->leftovers);
  else
    gw_leftovers_add_hook (self->leftovers, GRACEWELL_STAGE_DRAIN,
                           stop_choose_signal (self, self->request.received_signal));
  gw_wait_finish (&self->wait, error);
}
