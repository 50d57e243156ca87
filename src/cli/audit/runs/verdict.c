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
#include "audit/runs/trigger.h"

#include <signal.h>
#include <string.h>

const char *const gw_verdict_names[GW_N_VERDICTS] = {
  "clean",    "failed", "timeout",  "forced",   "killed",  "crashed",
  "watchdog", "oom",    "leftover", "stopping", "running", "unknown",
};

static gboolean
run_is_stuck_after_exit (const GwRun *self)
{
  return self->stuck != NULL && self->stuck->kind == GW_KIND_EXIT_STUCK;
}

static GwVerdict
run_judge_death (const GwRun *self, int signal_number)
{
  if (signal_number == SIGKILL && self->manager.out_of_memory != NULL)
    return GW_VERDICT_OOM;
  if (signal_number == SIGSEGV || signal_number == SIGABRT || signal_number == SIGBUS ||
      signal_number == SIGFPE || signal_number == SIGILL || signal_number == SIGSYS ||
      signal_number == SIGTRAP || gw_run_has_result (self, "core-dump"))
    return GW_VERDICT_CRASHED;
  return GW_VERDICT_KILLED;
}

static gboolean
run_has_failed (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;

  if (gw_run_has_outcome (self, "failed") || gw_run_get_refusal (self) != NULL ||
      gw_record_is (manager->stopped, GW_FIELD_JOB_RESULT, "failed"))
    return TRUE;

  /* When a mount was busy before, systemd 252 logs that failure again for an unmount that works. */
  if (g_str_has_suffix (self->key.unit, ".mount") && manager->stopping != NULL)
    return manager->process_exit != NULL && !gw_run_has_result (self, "success");
  if (manager->result != NULL)
    return !gw_run_has_result (self, "success");
  return manager->process_exit != NULL;
}

/* Returns how the run went wrong, or GW_VERDICT_CLEAN if nothing says that it did. */
static GwVerdict
run_find_fault (const GwRun *self)
{
  gboolean missed_watchdog = g_strcmp0 (gw_run_get_limit (self), "WatchdogSec") == 0;

  if (gw_run_has_result (self, "oom-kill"))
    return GW_VERDICT_OOM;
  if (gw_run_has_result (self, "watchdog") || (self->manager.result == NULL && missed_watchdog))
    return GW_VERDICT_WATCHDOG;
  if (gw_run_has_result (self, "timeout") ||
      (self->manager.result == NULL && self->manager.limit != NULL))
    return GW_VERDICT_TIMEOUT;
  if (gw_run_died_of_signal (self))
    return run_judge_death (self, gw_process_exit_get_signal (self->manager.process_exit));
  if (gw_run_has_outcome (self, "timeout") || run_is_stuck_after_exit (self) ||
      self->manager.limit != NULL)
    return GW_VERDICT_TIMEOUT;
  if (gw_run_has_outcome (self, "forced"))
    return GW_VERDICT_FORCED;
  if (gw_run_get_failure_signal (self) != 0)
    return run_judge_death (self, gw_run_get_failure_signal (self));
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

static const char *
run_find_reason (const GwRun *self)
{
  const char *reason = gw_record_text (self->cause, GW_FIELD_REASON);

  if (reason == NULL)
    reason = gw_record_text (self->manager.result, GW_FIELD_UNIT_RESULT);
  if (reason == NULL)
    reason = gw_run_get_refusal (self);
  return reason;
}

void
gw_run_judge (GwRun *self, const GwCircumstances *circumstances)
{
  self->verdict = run_find_verdict (self, circumstances);
  self->trigger = gw_run_find_trigger (self, circumstances->shutdown);
  self->reason = run_find_reason (self);
  self->culprit = gw_run_find_culprit (self);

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
