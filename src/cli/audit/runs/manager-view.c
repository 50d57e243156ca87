/* SPDX-License-Identifier: MIT */

/* Gathers what the manager said of one run.
 *
 * The manager keeps a unit's invocation ID until the next start, so what it says later (a start
 * that was skipped or refused, a restart that was called off) carries the ID of a run that is over.
 * The first result ends a run. */

#include "audit/runs/manager-view.h"

#include "audit/journal/manager-lines.h"
#include "audit/runs/refusals.h"

#include <signal.h>

/* A success is logged too, at debug level. A failed reload does not count against the stop. */
static void
manager_view_add_process_exit (GwManagerView *self, const GwRecord *record)
{
  const char *message = gw_record_text (record, GW_FIELD_MESSAGE);

  if (message != NULL && g_str_has_suffix (message, "(success)"))
    return;

  if (!gw_record_is (record, GW_FIELD_COMMAND, "ExecReload"))
    gw_record_keep_first (&self->process_exit, record);
  else if (self->reloading != NULL)
    self->reload_exit = record;
}

/* A stop that lands on a reload ends its command, and the manager holds that against the run. */
static void
manager_view_add_result (GwManagerView *self, const GwRecord *record)
{
  self->result = record;
  if (gw_record_text (record, GW_FIELD_UNIT_RESULT) != NULL)
    gw_record_keep_first (&self->process_exit, self->reload_exit);
}

static void
manager_view_add_signal (GwManagerView *self, const GwRecord *record)
{
  int number = gw_manager_line_get_relayed_signal (record);

  if (number == 0 || self->process_exit != NULL || self->limit != NULL)
    return;

  self->relayed = record;
  if (number == SIGTERM || number == SIGINT || number == SIGQUIT || number == SIGKILL)
    self->relayed_stop = record;
}

static void
manager_view_add_while_alive (GwManagerView *self, const GwRecord *record)
{
  if (record->kind == GW_KIND_STARTING || record->kind == GW_KIND_STARTED)
    gw_record_keep_first (&self->first, record);
  if (record->kind == GW_KIND_STARTED || record->kind == GW_KIND_RELOAD_JOB_ENDED)
    self->obstacle = NULL;

  if (record->kind == GW_KIND_STARTED)
    gw_record_keep_first (&self->started, record);
  else if (record->kind == GW_KIND_RELOADING)
    self->reloading = record;
  else if (record->kind == GW_KIND_RELOAD_JOB_ENDED)
    self->reloading = self->reload_exit = NULL;
  else if (record->kind == GW_KIND_SIGNAL_RELAYED || record->kind == GW_KIND_KILLED)
    manager_view_add_signal (self, record);
  else if (record->kind == GW_KIND_STOPPING)
    gw_record_keep_first (&self->stopping, record);
  else if (record->kind == GW_KIND_LIMIT)
    gw_record_keep_first (&self->limit, record);
  else if (record->kind == GW_KIND_OUT_OF_MEMORY)
    self->out_of_memory = record;
  else if (record->kind == GW_KIND_OBSTACLE)
    self->obstacle = record;
  else if (record->kind == GW_KIND_TROUBLE)
    self->trouble = record;
  else if (record->kind == GW_KIND_SKIPPED)
    self->skipped = TRUE;
  else if (record->kind == GW_KIND_PROCESS_EXIT)
    manager_view_add_process_exit (self, record);
  else if (record->kind == GW_KIND_RESULT)
    manager_view_add_result (self, record);
}

/* A start job for a unit that is up fails too if a dependency does, but the unit stays up. The
 * manager tests assertions, and forgets an invocation ID, only when the unit is down. */
static void
manager_view_add_refusal (GwManagerView *self, const GwRecord *record)
{
  if (self->over != NULL || self->stopping != NULL ||
      gw_record_is (record, GW_FIELD_JOB_RESULT, "assert") ||
      sd_id128_is_null (record->key.invocation))
    gw_record_keep_first (&self->start_blocked, record);
}

/* Takes the manager's records in order of time. */
void
gw_manager_view_add (GwManagerView *self, const GwRecord *record)
{
  if (record->kind == GW_KIND_START_REFUSED ||
      gw_record_is (record, GW_FIELD_UNIT_RESULT, "start-limit-hit"))
    gw_record_keep_first (&self->start_refused, record);
  else if (record->kind == GW_KIND_STOPPED)
    gw_record_keep_first (&self->stopped, record);
  else if (gw_record_get_refusal (record) != NULL)
    manager_view_add_refusal (self, record);
  else if (record->kind == GW_KIND_START_FAILED && self->stopped == NULL)
    gw_record_keep_first (&self->start_failed, record);
  else if (record->kind == GW_KIND_RESTART_SCHEDULED && self->stopped == NULL)
    gw_record_keep_first (&self->restart_scheduled, record);
  else if (self->over == NULL)
    manager_view_add_while_alive (self, record);

  /* A user's manager logs no result for a success, so one of the others may be all that there
   * is. */
  if (record == self->result || record->kind == GW_KIND_STOPPED ||
      record->kind == GW_KIND_RESTART_SCHEDULED || record->kind == GW_KIND_LEFT_RUNNING ||
      record->kind == GW_KIND_RESOURCES_USED)
    gw_record_keep_first (&self->over, record);
}
