/* SPDX-License-Identifier: MIT */

/* Gives a run its verdict.
 *
 * The manager sees how a process died, and the library how its cleanup went. Either can spoil a
 * run, and neither can clear it against the other's word. A run is clean only on positive evidence.
 * PID 1 logs a success. A user's manager does not, but it does log a failure, at a higher priority
 * than the "Stopped" or "Finished" that follows, so there one of those with no failure is enough. */

#include "run.h"

#include <signal.h>
#include <string.h>
#include <systemd/sd-messages.h>

const char *const gw_verdict_names[GW_N_VERDICTS] = {
  "clean",   "failed",   "timeout", "forced",  "killed",
  "crashed", "watchdog", "oom",     "running", "unknown",
};

/* Returns the signal that ended the process that went wrong, or 0. */
static int
fatal_signal (const GwRun *self)
{
  gint64 status = gw_record_number (self->process_exit, GW_FIELD_EXIT_STATUS);

  if (gw_record_is (self->process_exit, GW_FIELD_EXIT_CODE, "exited"))
    return 0;
  return status > 0 && status < NSIG ? status : 0;
}

/* Returns the signal that ended the program under `gracewell run`, or 0. The manager sees only the
 * wrapper, which exits as a shell would and names the signal in its error. */
static int
wrapped_signal (const GwRun *self)
{
  gint64 number = gw_record_number (self->exit, GW_FIELD_STATUS) - 128;
  const char *name = number > 0 && number < NSIG ? sigabbrev_np (number) : NULL;

  if (name == NULL)
    return 0;

  g_autofree char *words = g_strconcat ("Killed by SIG", name, NULL);

  return strstr (gw_record_text (self->exit, GW_FIELD_ERROR) ?: "", words) != NULL ? number : 0;
}

static GwVerdict
judge_death (const GwRun *self, int number)
{
  if (number == SIGKILL && self->out_of_memory != NULL)
    return GW_VERDICT_OOM;
  if (number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGFPE ||
      number == SIGILL || number == SIGSYS || number == SIGTRAP ||
      gw_record_is (self->result, GW_FIELD_UNIT_RESULT, "core-dump"))
    return GW_VERDICT_CRASHED;
  return GW_VERDICT_KILLED;
}

/* Returns how the run went wrong, or GW_VERDICT_CLEAN if nothing says that it did. */
static GwVerdict
find_fault (const GwRun *self)
{
  const char *result = gw_run_result (self) ?: "success";

  if (g_str_equal (result, "oom-kill"))
    return GW_VERDICT_OOM;
  if (g_str_equal (result, "watchdog"))
    return GW_VERDICT_WATCHDOG;
  if (g_str_equal (result, "timeout"))
    return GW_VERDICT_TIMEOUT;
  if (g_str_equal (result, "signal") || g_str_equal (result, "core-dump") ||
      (self->result == NULL && fatal_signal (self) != 0))
    return judge_death (self, fatal_signal (self));
  if (gw_record_is (self->exit, GW_FIELD_OUTCOME, "timeout"))
    return GW_VERDICT_TIMEOUT;
  if (gw_record_is (self->exit, GW_FIELD_OUTCOME, "forced"))
    return GW_VERDICT_FORCED;
  if (wrapped_signal (self) != 0)
    return judge_death (self, wrapped_signal (self));
  if (!g_str_equal (result, "success") || gw_record_is (self->exit, GW_FIELD_OUTCOME, "failed") ||
      (self->result == NULL && self->process_exit != NULL))
    return GW_VERDICT_FAILED;
  return GW_VERDICT_CLEAN;
}

static gboolean
is_finished_oneshot (const GwRun *self)
{
  return g_str_has_prefix (gw_record_text (self->started, GW_FIELD_MESSAGE) ?: "", "Finished ");
}

/* Whether a run with no fault has the evidence. */
static gboolean
is_proven_clean (const GwRun *self, const GwCircumstances *circumstances)
{
  gboolean stopped = gw_record_is (self->stopped, GW_FIELD_JOB_RESULT, "done");

  /* Death by SIGTERM or SIGPIPE halfway through the cleanup is a success to the manager. */
  if (self->latest != NULL && !gw_record_is (self->exit, GW_FIELD_OUTCOME, "clean"))
    return FALSE;
  if (self->result != NULL)
    return TRUE;
  if (circumstances->records_lost || (self->stopping != NULL && !stopped))
    return FALSE;
  if (self->key.owner == GW_NONE)
    return self->exit != NULL && (stopped || self->first == NULL);
  return self->exit != NULL || stopped || self->restart_scheduled != NULL ||
         is_finished_oneshot (self);
}

static GwVerdict
find_verdict (const GwRun *self, const GwCircumstances *circumstances)
{
  gboolean over = self->result != NULL || self->stopped != NULL || self->restart_scheduled != NULL;
  GwVerdict fault = find_fault (self);

  if (!over && circumstances->confirmed_alive)
    return GW_VERDICT_RUNNING;
  if (fault != GW_VERDICT_CLEAN)
    return fault;
  if (is_proven_clean (self, circumstances))
    return GW_VERDICT_CLEAN;
  return self->end == NULL && circumstances->alive ? GW_VERDICT_RUNNING : GW_VERDICT_UNKNOWN;
}

/* Whether a job of the manager's set the stop off. There is no "Stopping" when there was no process
 * to stop; but "Stopped" also comes, later, when Restart= starts a service again or is called off. */
static gboolean
was_stopped_by_job (const GwRun *self)
{
  if (self->stopping != NULL)
    return self->cause == NULL || self->cause->usec >= self->stopping->usec - GW_SAME_MOMENT ||
           gw_record_number (self->cause, GW_FIELD_SENDER_PID) == self->stopping->pid;
  return self->stopped != NULL && self->restart_scheduled == NULL && self->cause == NULL &&
         self->process_exit == NULL && self->stopped->usec - self->end->usec < GW_SAME_MOMENT;
}

static const char *
find_trigger (const GwRun *self, const GwCircumstances *circumstances)
{
  gint64 sender = gw_record_number (self->cause, GW_FIELD_SENDER_PID);

  if (was_stopped_by_job (self))
    return circumstances->shutdown                                      ? "shutdown"
           : gw_record_is (self->stopped, GW_FIELD_JOB_TYPE, "restart") ? "restart"
                                                                        : "stop";
  if (self->cause != NULL && !(sender == GW_NONE && wrapped_signal (self) != 0))
    return (sender != GW_NONE ? sender != self->cause->pid
                              : gw_record_is (self->cause, GW_FIELD_REASON, "signal"))
               ? "outside"
               : "self";
  if (self->verdict == GW_VERDICT_RUNNING ||
      (self->verdict == GW_VERDICT_UNKNOWN && self->end == NULL))
    return NULL;
  return self->verdict == GW_VERDICT_KILLED || self->verdict == GW_VERDICT_OOM ||
                 self->verdict == GW_VERDICT_WATCHDOG || self->verdict == GW_VERDICT_TIMEOUT
             ? "outside"
             : "self";
}

/* Returns "ExecStop: status 1" or "SIGSEGV", or NULL if no process went wrong. */
char *
gw_run_describe_process_exit (const GwRun *self)
{
  const char *command = gw_record_text (self->process_exit, GW_FIELD_COMMAND);
  const char *status = gw_record_text (self->process_exit, GW_FIELD_EXIT_STATUS);
  int number = fatal_signal (self);
  const char *name = number != 0 ? sigabbrev_np (number) : NULL;
  gboolean is_main = command == NULL || g_str_equal (command, "ExecStart");

  if (status == NULL)
    return NULL;
  return g_strconcat (is_main ? "" : command, is_main ? "" : ": ",
                      name != NULL  ? "SIG"
                      : number != 0 ? "signal "
                                    : "status ",
                      name ?: status, NULL);
}

/* The hook that began last of those that never ended. A job runs all along, so it is to blame only
 * if a stop was waiting for it. */
static const char *
find_unfinished_hook (const GwRun *self)
{
  for (guint i = self->hooks->len; i-- > 0;)
    {
      const GwHook *hook = &g_array_index (self->hooks, GwHook, i);

      if (hook->record->kind == GW_KIND_HOOK_BEGAN &&
          (self->cause != NULL || !gw_record_is (hook->record, GW_FIELD_STAGE, "job")))
        return hook->name;
    }
  return NULL;
}

/* Returns the hook to blame, or the one that a stop is still waiting for, or NULL. */
const char *
gw_run_culprit_hook (const GwRun *self)
{
  if (self->verdict == GW_VERDICT_CLEAN ||
      (self->verdict == GW_VERDICT_RUNNING && self->cause == NULL))
    return NULL;
  return self->exit != NULL ? gw_record_text (self->exit, GW_FIELD_HOOK)
                            : find_unfinished_hook (self);
}

/* Returns the manager's word for how the run ended, or NULL. */
const char *
gw_run_result (const GwRun *self)
{
  if (gw_record_is (self->result, GW_FIELD_MESSAGE_ID, SD_MESSAGE_UNIT_SUCCESS_STR))
    return "success";
  return self->result != NULL ? gw_record_text (self->result, GW_FIELD_UNIT_RESULT) ?: "failure"
                              : NULL;
}

static char *
find_culprit (const GwRun *self)
{
  const char *hook = gw_run_culprit_hook (self);
  gint64 cut = gw_record_number (self->exit, GW_FIELD_CUT);

  if (self->verdict == GW_VERDICT_CLEAN)
    return NULL;
  if (hook != NULL)
    return g_strdup (hook);
  if (cut > 0)
    return g_strdup_printf ("%" G_GINT64_FORMAT " connection%s cut", cut, cut > 1 ? "s" : "");
  return g_strdup (gw_record_text (self->exit, GW_FIELD_ERROR))
             ?: gw_run_describe_process_exit (self);
}

void
gw_run_judge (GwRun *self, const GwCircumstances *circumstances)
{
  self->verdict = find_verdict (self, circumstances);
  self->trigger = find_trigger (self, circumstances);
  self->reason = gw_record_text (self->cause, GW_FIELD_REASON)
                     ?: gw_record_text (self->result, GW_FIELD_UNIT_RESULT);
  self->culprit = find_culprit (self);
  if (self->verdict == GW_VERDICT_RUNNING)
    self->stop_usec = GW_NONE;
}
