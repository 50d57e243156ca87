/* SPDX-License-Identifier: MIT */

/* Tells what set off the end of a run that has its verdict.
 *
 * The manager logs its jobs, its limits and the signals that it sends for `systemctl kill`. It does
 * not log that a main process has ended well, which includes death by SIGTERM, SIGINT or SIGHUP. So
 * whether a signal ended a run must often be told from how soon the end followed. */

#include "audit/runs/trigger.h"

#include "audit/journal/manager-lines.h"
#include "audit/runs/process-exit.h"
#include "audit/runs/result.h"

/* How long a process may take to end after a signal that asks it to. This is the manager's default
 * TimeoutStopSec=. */
constexpr GTimeSpan STOP_SIGNAL_REACH = 90 * G_TIME_SPAN_SECOND;
/* The same after any other signal, such as the SIGHUP that has a service reopen its logs. */
constexpr GTimeSpan OTHER_SIGNAL_REACH = G_TIME_SPAN_SECOND;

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

  if (sender == manager->stopped->pid || manager->reloading != NULL ||
      (manager->first != NULL && manager->started == NULL))
    return delay < G_TIME_SPAN_SECOND;
  return self->cause == NULL && manager->process_exit == NULL && delay < GW_SAME_MOMENT;
}

/* Returns the first record that shows that the run was ending, or NULL. A user's manager may log
 * none. */
static const GwRecord *
run_find_first_sign_of_end (const GwRun *self)
{
  const GwRecord *signs[] = { self->cause, self->manager.process_exit, self->manager.limit };
  const GwRecord *first = self->end;

  for (gsize i = 0; i < G_N_ELEMENTS (signs); i++)
    if (signs[i] != NULL && (first == NULL || signs[i]->usec < first->usec))
      first = signs[i];
  return first;
}

/* The manager logs a signal after it has sent it, so the library's record of it can come first.
 * @relayed is (nullable). */
static gboolean
signal_reaches_end (const GwRecord *relayed, const GwRecord *end, GTimeSpan reach)
{
  return relayed != NULL && end->usec >= relayed->usec - GW_SAME_MOMENT &&
         end->usec <= relayed->usec + reach;
}

static gboolean
run_was_ended_by_relayed_signal (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;

  if (manager->relayed == NULL)
    return FALSE;

  const GwRecord *end = run_find_first_sign_of_end (self);
  int fatal_signal = gw_process_exit_get_signal (manager->process_exit);

  if (end == NULL)
    return manager->relayed_stop != NULL;
  return fatal_signal == gw_manager_line_get_relayed_signal (manager->relayed) ||
         signal_reaches_end (manager->relayed_stop, end, STOP_SIGNAL_REACH) ||
         signal_reaches_end (manager->relayed, end, OTHER_SIGNAL_REACH);
}

/* TimeoutStopSec= times a stop that something else has begun. */
static gboolean
run_has_stop_timeout (const GwRun *self)
{
  return g_strcmp0 (gw_run_get_limit (self), "TimeoutStopSec") == 0;
}

/* Whether the process that failed was a command that the end of the main process set off, or cut
 * short. */
static gboolean
run_failed_in_aftermath (const GwRun *self)
{
  const char *command = gw_record_text (self->manager.process_exit, GW_FIELD_COMMAND);

  return command != NULL &&
         (g_str_has_prefix (command, "ExecStop") || g_str_equal (command, "ExecReload"));
}

/* For a stop that no job set off: whether something other than the service itself ended it. */
static gboolean
run_was_ended_from_outside (const GwRun *self)
{
  gint64 sender = gw_record_number (self->cause, GW_FIELD_SENDER_PID);

  if (self->cause != NULL && sender != GW_NONE)
    return sender != self->cause->pid;
  if (run_was_ended_by_relayed_signal (self))
    return TRUE;
  if (gw_run_get_failure_signal (self) != 0)
    return self->verdict != GW_VERDICT_CRASHED;
  if (self->cause != NULL)
    return gw_record_is (self->cause, GW_FIELD_REASON, "signal");

  /* The manager also kills, and times, what is left after the main process has exited by itself. */
  if (self->verdict == GW_VERDICT_KILLED)
    return (gw_run_died_of_signal (self) && !run_failed_in_aftermath (self)) || !self->is_watched;
  if (self->verdict == GW_VERDICT_OOM || self->verdict == GW_VERDICT_WATCHDOG)
    return TRUE;
  return (self->verdict == GW_VERDICT_TIMEOUT || self->manager.limit != NULL) &&
         !run_has_stop_timeout (self);
}

/* LogLevelMax=notice in a unit drops the manager's lines about its jobs and about `systemctl kill`,
 * and keeps those about failures. */
static gboolean
run_lacks_job_lines (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;

  return self->unit_first == NULL && manager->stopping == NULL && manager->stopped == NULL &&
         manager->relayed == NULL && !gw_run_has_result (self, "success");
}

/* With no line from a user's manager, its PID is not known. Only that user can pose as it. */
static gboolean
run_was_signalled_by_manager (const GwRun *self)
{
  gint64 uid = gw_record_number (self->cause, GW_FIELD_SENDER_UID);

  if (self->key.owner == GW_NONE)
    return uid == 0 && gw_record_number (self->cause, GW_FIELD_SENDER_PID) == 1;
  return uid == self->key.owner && gw_record_is (self->cause, GW_FIELD_SENDER_COMM, "systemd");
}

/* A stop signal from the manager stands for a job, unless a failure came first and explains it. */
static gboolean
run_was_stopped_by_hidden_job (const GwRun *self)
{
  return run_lacks_job_lines (self) && run_was_signalled_by_manager (self) &&
         run_find_first_sign_of_end (self) == self->cause && self->manager.out_of_memory == NULL &&
         (self->manager.limit == NULL || run_has_stop_timeout (self));
}

/* Whether the run has not begun to end, or the journal shows nothing of what began that. */
static gboolean
run_lacks_trigger (const GwRun *self)
{
  if (self->cause != NULL)
    return FALSE;
  if (self->verdict == GW_VERDICT_RUNNING ||
      (self->verdict == GW_VERDICT_UNKNOWN && self->end == NULL))
    return TRUE;
  return run_lacks_job_lines (self) && run_has_stop_timeout (self) &&
         run_find_first_sign_of_end (self) == self->manager.limit;
}

/* Returns NULL if there is none, or no telling. */
const char *
gw_run_find_trigger (const GwRun *self, gboolean in_shutdown)
{
  if (gw_record_is (self->cause, GW_FIELD_REASON, "upgraded"))
    return "upgrade";
  if (run_was_stopped_by_job (self) || run_was_stopped_by_hidden_job (self))
    {
      if (in_shutdown)
        return "shutdown";
      return gw_record_is (self->manager.stopped, GW_FIELD_JOB_TYPE, "restart") ? "restart"
                                                                                : "stop";
    }
  if (run_lacks_trigger (self))
    return NULL;
  return run_was_ended_from_outside (self) ? "outside" : "self";
}
