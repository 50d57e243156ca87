/* SPDX-License-Identifier: MIT */

/* The manager decides the unit's result, and whether to restart it, from how its main process ends.
 * So unless a hook of ours has failed, we end as the program did: with its status, or by its
 * signal. That holds even where the exit record is stricter or more lenient than the manager.
 *
 * The exception is a program that ends the way that stopped programs do, by its stop signal or with
 * 128 plus that signal. Where no restart can depend on it, we then exit with 0. */

#include "run/ending.h"

#include "base/system.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct _GwEnding
{
  const GwRunContext *run;
  gboolean is_decided;
  int wait_status;      /* how we end, if it is decided and no hook has failed */
  guint n_known_errors; /* those of the lifecycle's that wait_status already allows for */
};

GwEnding *
gw_ending_new (const GwRunContext *run)
{
  GwEnding *self = g_new (GwEnding, 1);

  *self = (GwEnding){ run };
  return self;
}

void
gw_ending_free (GwEnding *self)
{
  g_free (self);
}

static gboolean
numbers_contain (const GArray *numbers, int number)
{
  for (guint i = 0; i < numbers->len; i++)
    if (g_array_index (numbers, int, i) == number)
      return TRUE;

  return FALSE;
}

static gboolean
ending_is_success_for_unit (GwEnding *self, int wait_status)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);

  if (settings == NULL)
    return FALSE;
  if (WIFSIGNALED (wait_status))
    return numbers_contain (settings->success_signals, WTERMSIG (wait_status));
  return numbers_contain (settings->success_statuses, WEXITSTATUS (wait_status));
}

static gboolean
died_of (int wait_status, int signal_number)
{
  return WIFSIGNALED (wait_status) && WTERMSIG (wait_status) == signal_number;
}

/* Records a signal that the lifecycle too takes for a request to end, and not for a failure. */
static void
ending_record_clean_death (GwEnding *self)
{
  if (died_of (self->wait_status, SIGTERM) || died_of (self->wait_status, SIGINT))
    gracewell_lifecycle_set_exit_signal (self->run->lifecycle, WTERMSIG (self->wait_status));
}

/* Returns whether the program has ended as it was asked to. */
static gboolean
ending_take_stopped_program (GwEnding *self, int wait_status, const GwStopRequest *request)
{
  gboolean is_service = gw_own_unit_is_service (self->run->unit);
  int received = request->received_signal;

  if (!gw_wait_status_follows_signal (wait_status, request->program_signal) &&
      !gw_wait_status_follows_signal (wait_status, received))
    return FALSE;

  /* Someone has signalled the service behind the manager's back, and Restart= applies. */
  if (is_service && !request->is_by_manager &&
      gw_wait_status_follows_signal (wait_status, received))
    return died_of (wait_status, SIGTERM) || died_of (wait_status, SIGINT);

  /* A shell ends a script on Ctrl-C only if the command that it interrupted died of it. */
  if (!is_service && received == SIGINT && getpid () != 1)
    self->wait_status = W_EXITCODE (0, SIGINT);
  else
    self->wait_status = 0;
  return TRUE;
}

/* Takes the end of the program. Returns NULL if it is no failure, or else an error that the caller
 * has to report to the lifecycle. */
GError *
gw_ending_judge_program (GwEnding *self, int wait_status, const GwStopRequest *request)
{
  self->is_decided = TRUE;
  self->wait_status = wait_status;

  if (wait_status == 0 || ending_take_stopped_program (self, wait_status, request) ||
      ending_is_success_for_unit (self, wait_status))
    {
      ending_record_clean_death (self);
      return NULL;
    }

  self->n_known_errors++;
  if (WIFSIGNALED (wait_status))
    {
      gracewell_lifecycle_set_exit_status (self->run->lifecycle,
                                           GW_SIGNAL_STATUS + WTERMSIG (wait_status));
      gracewell_lifecycle_set_exit_signal (self->run->lifecycle, WTERMSIG (wait_status));
    }
  else
    gracewell_lifecycle_set_exit_status (self->run->lifecycle, WEXITSTATUS (wait_status));
  return gw_wait_status_to_error (wait_status);
}

/* Says that the program has ended well but too soon, and that the lifecycle will get an error for
 * it. A manager that waits for READY=1 has a result of its own for that. */
void
gw_ending_note_never_ready (GwEnding *self)
{
  if (gw_uplink_is_ready_awaited (self->run->uplink))
    self->n_known_errors++;
}

/* Says that we have killed what the program left, and that the lifecycle will get an error for it.
 * With KillMode=mixed the manager would have killed them too, and called that a success. With its
 * default it would have failed the unit with a timeout. Restart= treats a signal like a timeout,
 * and an exit status differently, so we then die of an alarm. */
void
gw_ending_note_killed_leftovers (GwEnding *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);

  if (settings != NULL && settings->kill_mode == GW_KILL_MODE_MIXED)
    self->n_known_errors++;
  else if (gw_own_unit_is_service (self->run->unit) && self->n_known_errors == 0)
    gracewell_lifecycle_set_exit_signal (self->run->lifecycle, SIGALRM);
}

/* Called after the lifecycle has stopped. Returns the exit status, unless it ends the process. */
int
gw_ending_finish (GwEnding *self, int lifecycle_status)
{
  g_autoptr (GPtrArray) errors = gracewell_lifecycle_list_errors (self->run->lifecycle);

  if (!self->is_decided || errors->len > self->n_known_errors)
    return lifecycle_status;
  if (WIFEXITED (self->wait_status))
    return WEXITSTATUS (self->wait_status);

  gw_process_die_of (WTERMSIG (self->wait_status));
  return GW_SIGNAL_STATUS + WTERMSIG (self->wait_status);
}
