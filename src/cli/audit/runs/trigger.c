/* SPDX-License-Identifier: MIT */

/* Tells what set off the end of a run that has its verdict. */

#include "audit/runs/trigger.h"

#include "audit/runs/result.h"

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
  if (gw_run_get_failure_signal (self) != 0)
    return self->verdict != GW_VERDICT_CRASHED;
  if (self->cause != NULL)
    return gw_record_is (self->cause, GW_FIELD_REASON, "signal");

  /* The manager also kills, and times, what is left after the main process has exited by itself. */
  if (self->verdict == GW_VERDICT_KILLED)
    return gw_run_died_of_signal (self) || !self->is_watched;
  return self->verdict == GW_VERDICT_OOM || self->verdict == GW_VERDICT_WATCHDOG ||
         self->verdict == GW_VERDICT_TIMEOUT || self->manager.limit != NULL;
}

const char *
gw_run_find_trigger (const GwRun *self, gboolean in_shutdown)
{
  if (gw_record_is (self->cause, GW_FIELD_REASON, "upgraded"))
    return "upgrade";
  if (run_was_stopped_by_job (self))
    {
      if (in_shutdown)
        return "shutdown";
      return gw_record_is (self->manager.stopped, GW_FIELD_JOB_TYPE, "restart") ? "restart"
                                                                                : "stop";
    }
  if (self->cause == NULL && (self->verdict == GW_VERDICT_RUNNING ||
                              (self->verdict == GW_VERDICT_UNKNOWN && self->end == NULL)))
    return NULL;
  return run_was_ended_from_outside (self) ? "outside" : "self";
}
