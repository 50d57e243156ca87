/* SPDX-License-Identifier: MIT */

/* Names what is to blame for the verdict on a run. */

#include "audit/runs/culprit.h"

#include "audit/journal/manager-lines.h"
#include "audit/runs/process-exit.h"
#include "audit/runs/result.h"

/* How many of the processes that were killed or left a culprit names. */
constexpr int MAX_NAMES = 3;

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
  const char *reported = gw_record_text (gw_run_find_report (self), GW_FIELD_HOOK);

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

/* Returns why the next start was refused, unless that was the start limit; or else NULL. */
const char *
gw_run_describe_blocked_start (const GwRun *self)
{
  const GwRecord *refusal = self->manager.start_blocked;

  if (refusal == NULL)
    return NULL;
  if (gw_record_is (refusal, GW_FIELD_JOB_RESULT, "dependency"))
    return "a dependency failed";
  if (gw_record_is (refusal, GW_FIELD_JOB_RESULT, "assert"))
    return "an assertion failed";
  return "its job timed out";
}

/* Returns such as "rsync (TimeoutStopSec=)". */
static char *
run_describe_timeout (const GwRun *self)
{
  const char *command = gw_manager_line_get_hung_command (self->manager.limit);
  g_autofree char *setting = g_strconcat (self->manager.limit->limit, "=", NULL);

  if (command != NULL)
    return g_strdup_printf ("%s (%s)", command, setting);
  if (self->killed->len > 0)
    return processes_describe (self->killed, setting);
  if (self->left->len > 0)
    return processes_describe (self->left, setting);
  return g_steal_pointer (&setting);
}

/* Returns why the manager failed a run for something other than a process's status, or NULL. It
 * logs no reason when a service ends without having said that it is ready. */
static const char *
run_find_obstacle (const GwRun *self)
{
  const GwRecord *line = self->manager.obstacle ?: self->manager.trouble;
  gboolean broke_protocol = gw_run_has_result (self, "protocol");

  if (line != NULL && (broke_protocol || gw_run_has_result (self, "resources")))
    return gw_manager_line_get_text (line);
  if (broke_protocol && self->manager.process_exit == NULL &&
      g_str_has_suffix (self->key.unit, ".service"))
    return "exited before it was ready";
  return NULL;
}

static char *
run_describe_manager_evidence (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;
  const char *obstacle = run_find_obstacle (self);

  if (manager->limit != NULL &&
      (self->verdict == GW_VERDICT_TIMEOUT || self->verdict == GW_VERDICT_STOPPING))
    return run_describe_timeout (self);
  if (obstacle != NULL)
    return g_strdup (obstacle);
  if (manager->process_exit != NULL)
    return run_describe_process_exit (self);
  if (manager->start_refused != NULL)
    return g_strdup ("StartLimitBurst=");
  if (manager->start_blocked != NULL)
    return g_strconcat ("next start: ", gw_run_describe_blocked_start (self), NULL);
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

char *
gw_run_find_culprit (const GwRun *self)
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
