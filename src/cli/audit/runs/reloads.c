/* SPDX-License-Identifier: MIT */

/* Finds the reloads and upgrades of a run that failed.
 *
 * The manager and the library may each report the same one. The library knows why it failed, and
 * the manager calls a reload by signal done whatever follows, so the library's word comes first. */

#include "audit/runs/reloads.h"

#include "audit/journal/manager-lines.h"
#include "audit/runs/process-exit.h"

/* What is known of the reload that is under way. */
typedef struct
{
  gboolean library_failed;
  const GwRecord *failed_hook;
  const GwRecord *failed_command;
  const GwRecord *obstacle;
  gboolean timed_out;
} Attempt;

static gboolean
outcome_is_failure (const GwRecord *record)
{
  return gw_record_is (record, GW_FIELD_OUTCOME, "failed") ||
         gw_record_is (record, GW_FIELD_OUTCOME, "timeout");
}

/* Takes @error. */
static void
run_add_failed_reload (GwRun *run, const GwRecord *record, const char *kind, char *error)
{
  GwFailedReload failure = { record, kind, error };

  g_array_append_val (run->failed_reloads, failure);
  run->last_reload_failed = TRUE;
}

static char *
attempt_describe_library_failure (const Attempt *self, const GwRecord *record)
{
  const char *hook = gw_record_text (self->failed_hook, GW_FIELD_HOOK);

  if (gw_record_text (record, GW_FIELD_ERROR) != NULL)
    return g_strdup (gw_record_text (record, GW_FIELD_ERROR));
  if (hook != NULL)
    return g_strjoin (": ", hook, gw_record_text (self->failed_hook, GW_FIELD_ERROR), NULL);
  if (gw_record_is (record, GW_FIELD_OUTCOME, "timeout"))
    return g_strdup ("timed out");
  return NULL;
}

static void
run_read_library_outcome (GwRun *run, Attempt *attempt, const GwRecord *record, const char *kind)
{
  if (outcome_is_failure (record))
    run_add_failed_reload (run, record, kind, attempt_describe_library_failure (attempt, record));
  else if (gw_record_is (record, GW_FIELD_OUTCOME, "clean"))
    run->last_reload_failed = FALSE;
  *attempt = (Attempt){ .library_failed = outcome_is_failure (record) };
}

static void
run_read_manager_outcome (GwRun *run, const Attempt *attempt, const GwRecord *record)
{
  /* A stop that lands on a reload fails its job too. */
  if (attempt->library_failed ||
      (run->manager.over != NULL && record->usec >= run->manager.over->usec))
    return;

  if (gw_record_is (record, GW_FIELD_JOB_RESULT, "done"))
    run->last_reload_failed = FALSE;
  else if (attempt->timed_out || gw_record_is (record, GW_FIELD_JOB_RESULT, "timeout"))
    run_add_failed_reload (run, record, "reload", g_strdup ("timed out"));
  else if (attempt->obstacle != NULL && attempt->failed_command == NULL)
    run_add_failed_reload (run, record, "reload",
                           g_strdup (gw_manager_line_get_text (attempt->obstacle)));
  else
    run_add_failed_reload (run, record, "reload",
                           gw_process_exit_describe (attempt->failed_command));
}

void
gw_run_read_reloads (GwRun *run, GPtrArray *records)
{
  Attempt attempt = {};

  for (guint i = 0; i < records->len; i++)
    {
      const GwRecord *record = records->pdata[i];

      if (record->kind == GW_KIND_RELOADING || record->kind == GW_KIND_STARTED)
        attempt = (Attempt){};
      else if (record->kind == GW_KIND_RELOAD_TIMED_OUT)
        attempt.timed_out = TRUE;
      else if (record->kind == GW_KIND_OBSTACLE)
        attempt.obstacle = record;
      else if (record->kind == GW_KIND_PROCESS_EXIT)
        attempt.failed_command = record;
      else if (record->kind == GW_KIND_HOOK_ENDED && outcome_is_failure (record) &&
               gw_record_is (record, GW_FIELD_STAGE, "reload"))
        attempt.failed_hook = record;
      else if (record->kind == GW_KIND_RELOADED)
        run_read_library_outcome (run, &attempt, record, "reload");
      else if (record->kind == GW_KIND_UPGRADE_ENDED)
        run_read_library_outcome (run, &attempt, record, "upgrade");
      else if (record->kind == GW_KIND_RELOAD_JOB_ENDED)
        {
          run_read_manager_outcome (run, &attempt, record);

          /* There is no "Reloading" before a reload whose command cannot be run. */
          attempt = (Attempt){ .failed_hook = attempt.failed_hook };
        }
    }
}
