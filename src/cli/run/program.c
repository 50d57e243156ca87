/* SPDX-License-Identifier: MIT */

/* The program: a start hook runs it, a drain hook stops it, and its end decides the exit status.
 * Being a drain puts its stop after the before-stop commands and the delay, and leaves the
 * after-stop commands their share of the time. */

#include "run/words.h"
#include "run/wrapper.h"

#include <signal.h>
#include <sys/wait.h>

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

gint64
gw_from_now (GTimeSpan span)
{
  gint64 now = g_get_monotonic_time ();

  return now + MIN (span, GRACEWELL_FOREVER - now);
}

/* Calls @func on the main context when @work is cancelled. The context owns the source. */
GSource *
gw_on_cancelled (GracewellWork *work, GSourceFunc func, gpointer data)
{
  g_autoptr (GSource) source = g_cancellable_source_new (gracewell_work_get_cancellable (work));

  g_source_set_callback (source, func, data, NULL);
  g_source_attach (source, NULL);
  return source;
}

void
gw_wrapper_end_wait (GracewellWork **wait, const GError *error)
{
  g_autoptr (GracewellWork) work = g_steal_pointer (wait);

  if (work != NULL)
    gracewell_work_finish (work, error);
}

void
gw_wrapper_signal_program (GwWrapper *self, int signal_number)
{
  if (self->pid != 0 && !self->has_ended)
    gw_children_signal (self->children, self->pid, signal_number);
}

static gboolean
kill_program (GCancellable *cancellable, gpointer data)
{
  GwWrapper *self = data;

  if (!self->has_ended)
    gw_children_signal (self->children, -self->pid, SIGKILL);
  return G_SOURCE_REMOVE;
}

static gboolean
stop_program (GracewellWork *work, gpointer data, GError **error)
{
  GwWrapper *self = data;

  self->was_stopped = TRUE;
  self->await_exit = gracewell_work_defer (work);
  self->wait_ends_at = gw_from_now (self->options->kill_timeout);
  gw_on_cancelled (work, G_SOURCE_FUNC (kill_program), self);
  gw_wrapper_signal_program (self, self->options->stop_signal);
  gw_wrapper_signal_program (self, SIGCONT);
  return TRUE;
}

static gboolean
succeed (GracewellWork *work, gpointer data, GError **error)
{
  return TRUE;
}

static void
fail_once_started (GracewellLifecycle *lifecycle, GParamSpec *phase, gpointer failure)
{
  if (gracewell_lifecycle_get_phase (lifecycle) == GRACEWELL_PHASE_STARTING)
    return;

  gracewell_lifecycle_fail (lifecycle, failure);
  g_signal_handlers_disconnect_by_data (lifecycle, failure);
}

static void
free_failure (gpointer failure, GClosure *closure)
{
  g_error_free (failure);
}

/* The program has ended before it was told to. @error is how, or NULL if it exited with 0. */
static void
take_own_end (GwWrapper *self, const GError *error)
{
  const char *name = self->options->program.text;
  GracewellPhase phase = gracewell_lifecycle_get_phase (self->lifecycle);
  gboolean stopping = phase >= GRACEWELL_PHASE_STOPPING;
  gboolean too_soon = self->n_unready > 0 && !stopping;
  g_autoptr (GError) failure = NULL;

  if (error != NULL)
    failure = g_error_new (error->domain, error->code, "%s: %s%s", name, error->message,
                           too_soon ? ", before it was ready" : "");
  else if (too_soon)
    failure =
        g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                     "%s: Exited before it was ready; it has to stay in the foreground", name);

  /* The end of a program that was ready can overtake READY, and is still no failed start. A job
   * that ends at once gives the stop its reason, `finished`. */
  if (failure != NULL && !too_soon && phase == GRACEWELL_PHASE_STARTING)
    g_signal_connect_data (self->lifecycle, "notify::phase", G_CALLBACK (fail_once_started),
                           g_steal_pointer (&failure), free_failure, 0);
  else if (failure != NULL)
    gracewell_lifecycle_fail (self->lifecycle, failure);
  else if (!stopping)
    gracewell_lifecycle_on (self->lifecycle, GRACEWELL_STAGE_JOB, name, succeed, NULL, NULL);
}

/* Death by a stop signal is clean in a stop, whoever sent it. */
static gboolean
died_of_stop (GwWrapper *self, int wait_status)
{
  const GracewellCause *cause = gracewell_lifecycle_get_cause (self->lifecycle);
  int number = WIFSIGNALED (wait_status) ? WTERMSIG (wait_status) : -1;

  return cause != NULL && (number == self->options->stop_signal || number == cause->signal_number);
}

static void
warn_of_signal (GwWrapper *self, int number)
{
  g_autofree char *name = gw_name_signal (number);

  gw_warn ("%s died of %s before gracewell had stopped it", self->options->program.text, name);
}

static void
skip_steps_for_live_program (GwWrapper *self)
{
  for (guint i = 0; i < self->while_up->len; i++)
    gracewell_lifecycle_remove_hook (self->lifecycle, self->while_up->pdata[i]);
  gracewell_lifecycle_set_timeout (self->lifecycle, GRACEWELL_TIMEOUT_STOP_DELAY, 0);
}

static void
on_program_ended (int wait_status, gpointer data)
{
  GwWrapper *self = data;
  gboolean signalled = WIFSIGNALED (wait_status);
  g_autoptr (GError) error =
      died_of_stop (self, wait_status) ? NULL : gw_wait_status_to_error (wait_status);

  gw_wrapper_read_notices (self);
  self->has_ended = TRUE;
  self->exit_status =
      signalled ? EXIT_SIGNAL_BASE + WTERMSIG (wait_status) : WEXITSTATUS (wait_status);
  skip_steps_for_live_program (self);

  if (signalled && error == NULL && !self->was_stopped)
    warn_of_signal (self, WTERMSIG (wait_status));
  if (error != NULL)
    gracewell_lifecycle_set_exit_status (self->lifecycle, self->exit_status);

  if (self->was_stopped)
    gw_wrapper_end_wait (&self->await_exit, error);
  else
    take_own_end (self, error);
}

static void
add_stop (GwWrapper *self)
{
  GracewellHook *hook =
      gracewell_lifecycle_on (self->lifecycle, GRACEWELL_STAGE_DRAIN, self->options->program.text,
                              stop_program, self, NULL);

  gracewell_hook_set_timeout (hook, self->options->kill_timeout);
  g_ptr_array_add (self->while_up, gracewell_hook_ref (hook));
}

static gboolean
start_program (GracewellWork *work, gpointer data, GError **error)
{
  GwWrapper *self = data;
  g_autofree char *variables =
      self->options->notify ? gw_wrapper_listen_for_notices (self, error) : g_strdup ("");

  if (variables == NULL)
    return FALSE;

  self->pid = gw_children_spawn (self->children, &self->options->program, GW_ROLE_PROGRAM,
                                 variables, on_program_ended, self, error);
  if (self->pid == 0)
    {
      gboolean is_missing = g_error_matches (*error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND);

      gracewell_lifecycle_set_exit_status (self->lifecycle,
                                           is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
      return FALSE;
    }

  add_stop (self);
  gw_wrapper_add_probes (self);
  gw_wrapper_add_stop_commands (self);
  return TRUE;
}

void
gw_wrapper_add_program (GwWrapper *self)
{
  gracewell_lifecycle_on (self->lifecycle, GRACEWELL_STAGE_START, self->options->program.text,
                          start_program, self, NULL);
}
