/* SPDX-License-Identifier: MIT */

/* Gives a run its verdict.
 *
 * The manager sees how a process died, and the library how its cleanup went. Either can spoil a
 * run, and neither can clear it against the other's word. A run is clean only on positive evidence.
 * PID 1 logs a success. A user's manager does not, but it does log every failure, at a priority
 * that has a rate limit of its own. So there it is enough that the manager saw the end and logged
 * no failure. */

#include "audit/runs/verdict.h"

#include "audit/runs/process-exit.h"

#include <signal.h>
#include <string.h>
#include <systemd/sd-messages.h>

/* How many of the processes that were killed or left a culprit names. */
#define MAX_NAMES 3

const char *const gw_verdict_names[GW_N_VERDICTS] = {
  "clean",    "failed", "timeout",  "forced",   "killed",  "crashed",
  "watchdog", "oom",    "leftover", "stopping", "running", "unknown",
};

/* Returns the manager's word for how the run ended, or NULL. */
const char *
gw_run_get_result (const GwRun *self)
{
  const GwRecord *result = self->manager.result;

  if (result == NULL)
    return NULL;
  if (gw_record_is (result, GW_FIELD_MESSAGE_ID, SD_MESSAGE_UNIT_SUCCESS_STR))
    return "success";
  return gw_record_text (result, GW_FIELD_UNIT_RESULT) ?: "failure";
}

/* Returns the setting whose limit fired first, or NULL. */
const char *
gw_run_get_limit (const GwRun *self)
{
  if (self->manager.limit != NULL)
    return self->manager.limit->limit;
  if (self->manager.start_refused != NULL)
    return "StartLimitBurst";
  return NULL;
}

/* Returns the library's record that says what went wrong, or NULL. */
static const GwRecord *
run_find_report (const GwRun *self)
{
  if (self->stuck != NULL &&
      (self->exit == NULL || (self->stuck->kind == GW_KIND_EXIT_STUCK &&
                              gw_record_is (self->exit, GW_FIELD_OUTCOME, "clean"))))
    return self->stuck;
  return self->exit;
}

/* Returns the library's words for what went wrong, or NULL. */
const char *
gw_run_get_error (const GwRun *self)
{
  const char *error = gw_record_text (run_find_report (self), GW_FIELD_ERROR);

  if (error == NULL)
    return gw_record_text (self->upgrade_failed, GW_FIELD_ERROR);
  return error;
}

static gboolean
run_has_result (const GwRun *self, const char *result)
{
  return g_strcmp0 (gw_run_get_result (self), result) == 0;
}

static gboolean
run_has_outcome (const GwRun *self, const char *outcome)
{
  return gw_record_is (self->exit, GW_FIELD_OUTCOME, outcome) ||
         gw_record_is (self->upgrade_failed, GW_FIELD_OUTCOME, outcome);
}

static gboolean
run_is_stuck_after_exit (const GwRun *self)
{
  return self->stuck != NULL && self->stuck->kind == GW_KIND_EXIT_STUCK;
}

/* Whether the manager saw a signal end the process. One that the exit record announces does not
 * count if the library had already given up: that death only tells the manager so. */
static gboolean
run_died_of_signal (const GwRun *self)
{
  int signal_number = gw_process_exit_get_signal (self->manager.process_exit);

  if (signal_number != 0 && signal_number == gw_exit_record_get_signal (self->exit) &&
      (run_has_outcome (self, "timeout") || run_has_outcome (self, "forced")))
    return FALSE;
  return run_has_result (self, "signal") || run_has_result (self, "core-dump") ||
         (self->manager.result == NULL && signal_number != 0);
}

/* Returns the signal that the exit record blames for a failure, or 0. */
static int
run_get_failure_signal (const GwRun *self)
{
  if (!gw_record_is (self->exit, GW_FIELD_OUTCOME, "failed"))
    return 0;
  return gw_exit_record_get_signal (self->exit);
}

static GwVerdict
run_judge_death (const GwRun *self, int signal_number)
{
  if (signal_number == SIGKILL && self->manager.out_of_memory != NULL)
    return GW_VERDICT_OOM;
  if (signal_number == SIGSEGV || signal_number == SIGABRT || signal_number == SIGBUS ||
      signal_number == SIGFPE || signal_number == SIGILL || signal_number == SIGSYS ||
      signal_number == SIGTRAP || run_has_result (self, "core-dump"))
    return GW_VERDICT_CRASHED;
  return GW_VERDICT_KILLED;
}

static gboolean
run_has_failed (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;

  if (run_has_outcome (self, "failed") || manager->start_refused != NULL ||
      gw_record_is (manager->stopped, GW_FIELD_JOB_RESULT, "failed"))
    return TRUE;

  /* When a mount was busy before, systemd 252 logs that failure again for an unmount that works. */
  if (g_str_has_suffix (self->key.unit, ".mount") && manager->stopping != NULL)
    return manager->process_exit != NULL && !run_has_result (self, "success");
  if (manager->result != NULL)
    return !run_has_result (self, "success");
  return manager->process_exit != NULL;
}

/* Returns how the run went wrong, or GW_VERDICT_CLEAN if nothing says that it did. */
static GwVerdict
run_find_fault (const GwRun *self)
{
  gboolean missed_watchdog = g_strcmp0 (gw_run_get_limit (self), "WatchdogSec") == 0;

  if (run_has_result (self, "oom-kill"))
    return GW_VERDICT_OOM;
  if (run_has_result (self, "watchdog") || (self->manager.result == NULL && missed_watchdog))
    return GW_VERDICT_WATCHDOG;
  if (run_has_result (self, "timeout") ||
      (self->manager.result == NULL && self->manager.limit != NULL))
    return GW_VERDICT_TIMEOUT;
  if (run_died_of_signal (self))
    return run_judge_death (self, gw_process_exit_get_signal (self->manager.process_exit));
  if (run_has_outcome (self, "timeout") || run_is_stuck_after_exit (self) ||
      self->manager.limit != NULL)
    return GW_VERDICT_TIMEOUT;
  if (run_has_outcome (self, "forced"))
    return GW_VERDICT_FORCED;
  if (run_get_failure_signal (self) != 0)
    return run_judge_death (self, run_get_failure_signal (self));
  if (run_has_failed (self))
    return GW_VERDICT_FAILED;
  if (self->killed->len > 0)
    return GW_VERDICT_KILLED;
  if (self->left->len > 0)
    return GW_VERDICT_LEFTOVER;
  return GW_VERDICT_CLEAN;
}

static gboolean
run_is_finished_oneshot (const GwRun *self)
{
  const char *message = gw_record_text (self->manager.started, GW_FIELD_MESSAGE);

  return message != NULL && g_str_has_prefix (message, "Finished ");
}

/* Whether a run with no fault has the evidence. */
static gboolean
run_is_proven_clean (const GwRun *self, const GwCircumstances *circumstances)
{
  const GwManagerView *manager = &self->manager;
  gboolean was_stopped = gw_record_is (manager->stopped, GW_FIELD_JOB_RESULT, "done");
  gboolean exited_clean = gw_record_is (self->exit, GW_FIELD_OUTCOME, "clean");

  if (!self->is_watched)
    return exited_clean;

  /* Death by SIGTERM or SIGPIPE halfway through the cleanup is a success to the manager. */
  if (self->latest != NULL && !exited_clean)
    return FALSE;
  if (manager->result != NULL)
    return TRUE;
  if (circumstances->records_lost || (manager->stopping != NULL && !was_stopped))
    return FALSE;

  /* Some units of the early boot are meant never to be stopped. Those that ran to their end are
   * done. */
  if (circumstances->outlived_shutdown)
    return run_is_finished_oneshot (self);
  if (self->key.owner == GW_NONE)
    return exited_clean && (was_stopped || self->unit_first == NULL);
  return exited_clean || manager->over != NULL || circumstances->manager_saw_end ||
         run_is_finished_oneshot (self);
}

/* For a run that is still there. A unit with RemainAfterExit= outlives its process's exit
 * record. */
static GwVerdict
run_judge_alive (const GwRun *self)
{
  gboolean process_is_stopping =
      self->cause != NULL && (self->exit == NULL || run_is_stuck_after_exit (self));

  if (process_is_stopping || self->manager.stopping != NULL || self->manager.limit != NULL)
    return GW_VERDICT_STOPPING;
  return GW_VERDICT_RUNNING;
}

static GwVerdict
run_find_verdict (const GwRun *self, const GwCircumstances *circumstances)
{
  GwVerdict fault = run_find_fault (self);

  if (circumstances->confirmed_alive)
    return run_judge_alive (self);
  if (fault != GW_VERDICT_CLEAN)
    return fault;
  if (run_is_proven_clean (self, circumstances))
    return GW_VERDICT_CLEAN;
  if (self->end == NULL && circumstances->alive)
    return run_judge_alive (self);
  return GW_VERDICT_UNKNOWN;
}

/* Whether a job of the manager's set the stop off. There is no "Stopping" when there was no process
 * to stop, or when the stop landed on a start or a reload. But "Stopped" also comes, later, when
 * Restart= starts a service again or is called off. */
static gboolean
run_was_stopped_by_job (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;
  gint64 sender = gw_record_number (self->cause, GW_FIELD_SENDER_PID);

  if (manager->stopping != NULL)
    return self->cause == NULL || self->cause->usec >= manager->stopping->usec - GW_SAME_MOMENT ||
           sender == manager->stopping->pid;
  if (manager->stopped == NULL || manager->restart_scheduled != NULL ||
      manager->start_failed != NULL)
    return FALSE;

  gint64 delay = manager->stopped->usec - self->end->usec;

  if (sender == manager->stopped->pid || (manager->first != NULL && manager->started == NULL))
    return delay < G_TIME_SPAN_SECOND;
  return self->cause == NULL && manager->process_exit == NULL && delay < GW_SAME_MOMENT;
}

/* For a stop that no job set off: whether something other than the service itself ended it. */
static gboolean
run_was_ended_from_outside (const GwRun *self)
{
  gint64 sender = gw_record_number (self->cause, GW_FIELD_SENDER_PID);

  if (self->cause != NULL && sender != GW_NONE)
    return sender != self->cause->pid;
  if (run_get_failure_signal (self) != 0)
    return self->verdict != GW_VERDICT_CRASHED;
  if (self->cause != NULL)
    return gw_record_is (self->cause, GW_FIELD_REASON, "signal");

  /* The manager also kills, and times, what is left after the main process has exited by itself. */
  if (self->verdict == GW_VERDICT_KILLED)
    return run_died_of_signal (self) || !self->is_watched;
  return self->verdict == GW_VERDICT_OOM || self->verdict == GW_VERDICT_WATCHDOG ||
         self->verdict == GW_VERDICT_TIMEOUT || self->manager.limit != NULL;
}

static const char *
run_find_trigger (const GwRun *self, const GwCircumstances *circumstances)
{
  if (gw_record_is (self->cause, GW_FIELD_REASON, "upgraded"))
    return "upgrade";
  if (run_was_stopped_by_job (self))
    {
      if (circumstances->shutdown)
        return "shutdown";
      return gw_record_is (self->manager.stopped, GW_FIELD_JOB_TYPE, "restart") ? "restart"
                                                                                : "stop";
    }
  if (self->cause == NULL && (self->verdict == GW_VERDICT_RUNNING ||
                              (self->verdict == GW_VERDICT_UNKNOWN && self->end == NULL)))
    return NULL;
  return run_was_ended_from_outside (self) ? "outside" : "self";
}

static const char *
run_find_reason (const GwRun *self)
{
  const char *reason = gw_record_text (self->cause, GW_FIELD_REASON);

  if (reason == NULL)
    reason = gw_record_text (self->manager.result, GW_FIELD_UNIT_RESULT);
  if (reason == NULL && self->manager.start_refused != NULL)
    reason = "start-limit-hit";
  return reason;
}

/* The hook that began last of those that never ended. A job runs all along, so it is to blame only
 * if a stop was waiting for it. */
static const char *
run_find_unfinished_hook (const GwRun *self)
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
gw_run_find_culprit_hook (const GwRun *self)
{
  const char *reported = gw_record_text (run_find_report (self), GW_FIELD_HOOK);

  if (self->verdict == GW_VERDICT_CLEAN ||
      (self->verdict == GW_VERDICT_RUNNING && self->cause == NULL))
    return NULL;
  if (self->exit != NULL || reported != NULL)
    return reported;
  return run_find_unfinished_hook (self);
}

/* Returns such as "rsync, ssh (killed)". */
static char *
processes_describe (GArray *processes, const char *fate)
{
  g_auto (GStrv) names = gw_processes_list_names (processes);
  guint n_names = g_strv_length (names);
  GString *text = g_string_new (names[0]);

  for (guint i = 1; i < MIN (n_names, MAX_NAMES); i++)
    g_string_append_printf (text, ", %s", names[i]);
  if (n_names > MAX_NAMES)
    g_string_append_printf (text, " and %u more", n_names - MAX_NAMES);
  g_string_append_printf (text, " (%s)", fate);
  return g_string_free (text, FALSE);
}

/* The manager does not name the command that it runs for a mount. */
static char *
run_describe_process_exit (const GwRun *self)
{
  g_autofree char *how = gw_process_exit_describe (self->manager.process_exit);

  if (how == NULL || !g_str_has_suffix (self->key.unit, ".mount"))
    return g_steal_pointer (&how);
  return g_strconcat (self->manager.stopping != NULL ? "umount: " : "mount: ", how, NULL);
}

static char *
run_describe_manager_evidence (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;
  g_autofree char *setting = g_strconcat (gw_run_get_limit (self), "=", NULL);
  gboolean timed_out = manager->limit != NULL && (self->verdict == GW_VERDICT_TIMEOUT ||
                                                  self->verdict == GW_VERDICT_STOPPING);

  if (timed_out && self->killed->len > 0)
    return processes_describe (self->killed, setting);
  if (timed_out && self->left->len > 0)
    return processes_describe (self->left, setting);
  if (timed_out)
    return g_steal_pointer (&setting);
  if (manager->process_exit != NULL)
    return run_describe_process_exit (self);
  if (manager->start_refused != NULL)
    return g_steal_pointer (&setting);
  if (self->killed->len > 0)
    return processes_describe (self->killed, "killed");
  if (self->left->len > 0)
    return processes_describe (self->left, "left running");
  return NULL;
}

static char *
run_describe_last_failed_reload (const GwRun *self)
{
  const GwFailedReload *failure =
      &g_array_index (self->failed_reloads, GwFailedReload, self->failed_reloads->len - 1);
  g_autofree char *what = g_strconcat (failure->kind, " failed", NULL);

  return g_strjoin (": ", what, failure->error, NULL);
}

static char *
run_find_culprit (const GwRun *self)
{
  const char *hook = gw_run_find_culprit_hook (self);
  gint64 n_cut = gw_record_number (self->exit, GW_FIELD_CUT);

  if (self->verdict == GW_VERDICT_CLEAN)
    return NULL;
  if (self->verdict == GW_VERDICT_RUNNING && self->last_reload_failed)
    return run_describe_last_failed_reload (self);
  if (hook != NULL)
    return g_strdup (hook);
  if (n_cut > 0)
    return g_strdup_printf ("%" G_GINT64_FORMAT " connection%s cut", n_cut, n_cut > 1 ? "s" : "");
  if (gw_run_get_error (self) != NULL)
    return g_strdup (gw_run_get_error (self));
  return run_describe_manager_evidence (self);
}

void
gw_run_judge (GwRun *self, const GwCircumstances *circumstances)
{
  self->verdict = run_find_verdict (self, circumstances);
  self->trigger = run_find_trigger (self, circumstances);
  self->reason = run_find_reason (self);
  self->culprit = run_find_culprit (self);

  self->stopping_usec = GW_NONE;
  if (!gw_run_has_ended (self))
    self->stop_usec = GW_NONE;
  if (self->verdict == GW_VERDICT_STOPPING && self->stop_began != GW_NONE)
    self->stopping_usec = MAX (circumstances->now - self->stop_began, 0);
  else if (self->verdict == GW_VERDICT_STOPPING)
    self->stopping_usec = MAX (circumstances->now - self->manager.limit->usec, 0);
}

gboolean
gw_run_has_ended (const GwRun *self)
{
  return self->verdict != GW_VERDICT_RUNNING && self->verdict != GW_VERDICT_STOPPING;
}

/* Whether the run fails `--check`. A predecessor may drain at leisure, as nobody waits for it. */
gboolean
gw_run_is_faulty (const GwRun *self)
{
  if (self->verdict == GW_VERDICT_RUNNING)
    return self->last_reload_failed;
  if (self->verdict == GW_VERDICT_STOPPING &&
      gw_record_is (self->cause, GW_FIELD_REASON, "upgraded"))
    return self->stuck != NULL;
  return self->verdict != GW_VERDICT_CLEAN;
}
