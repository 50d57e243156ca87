/* SPDX-License-Identifier: MIT */

/* The rules that need to know how a service has stopped lately. Each judges those stops by the
 * settings of today, so that a finding goes as soon as its cause is mended. */

#include "check/history.h"

#include "audit/recent.h"
#include "check/processes.h"
#include "check/stop-timeout.h"

static gboolean
run_was_stopped (const GwRecentRun *run)
{
  return run->trigger != NULL &&
         g_strv_contains ((const char *[]){ "stop", "restart", "shutdown", NULL }, run->trigger);
}

/* Returns the first of @names that had something to lose, or NULL. */
static const char *
names_find_victim (char **names)
{
  for (char **name = names; *name != NULL; name++)
    if (gw_process_name_matters (*name))
      return *name;
  return NULL;
}

/* Under the library it is for the program to wait for its children, and no setting helps. */
static GwFinding *
check_killed_children (const GwUnitSettings *unit, GwTrait traits, GArray *runs)
{
  if (unit->kill_mode != GW_KILL_MODE_MIXED ||
      (traits & (GW_TRAIT_LIBRARY | GW_TRAIT_BEHIND_SCRIPT)))
    return NULL;

  for (guint i = runs->len; i-- > 0;)
    {
      const GwRecentRun *run = &g_array_index (runs, GwRecentRun, i);
      const char *victim = names_find_victim (run->killed);

      if (run_was_stopped (run) && run->limit == NULL && victim != NULL)
        return gw_finding_new ("killed-children", TRUE, "[Service]\nKillMode=control-group\n",
                               "In a recent stop the main process did not wait for '%s', and with "
                               "KillMode=mixed that was killed before any cleanup. Set "
                               "KillMode=control-group.",
                               victim);
    }
  return NULL;
}

/* Only a suggestion: this is how sshd, cron and container managers spare what they have started. */
static GwFinding *
check_stranded_children (const GwUnitSettings *unit, GwTrait traits, GArray *runs)
{
  static const char rule[] = "stranded-children";
  static const char drop_in[] = "[Service]\nKillMode=control-group\n";
  static const char advice[] = "Unless it is meant to outlive the service, set "
                               "KillMode=control-group.";
  const char *mode = unit->kill_mode == GW_KILL_MODE_NONE ? "none" : "process";

  if (unit->kill_mode < GW_KILL_MODE_PROCESS ||
      (traits & (GW_TRAIT_LIBRARY | GW_TRAIT_BEHIND_SCRIPT)))
    return NULL;

  for (guint i = runs->len; i-- > 0;)
    {
      const GwRecentRun *run = &g_array_index (runs, GwRecentRun, i);

      if (run->left[0] != NULL)
        return gw_finding_new (rule, FALSE, drop_in,
                               "With KillMode=%s a recent stop left '%s' running. %s", mode,
                               run->left[0], advice);
    }

  g_autofree char *child = gw_process_dup_child_name (unit->main_pid);

  if (child == NULL)
    return NULL;
  return gw_finding_new (rule, FALSE, drop_in,
                         "With KillMode=%s the manager neither stops nor waits for the child '%s'. "
                         "%s",
                         mode, child, advice);
}

static GwFinding *
check_last_run (GArray *runs)
{
  for (guint i = runs->len; i-- > 0;)
    {
      const GwRecentRun *run = &g_array_index (runs, GwRecentRun, i);
      const char *verdict = run->verdict;

      if (g_str_equal (verdict, "running") || g_str_equal (verdict, "stopping"))
        continue;
      if (g_str_equal (verdict, "clean") || g_str_equal (verdict, "unknown"))
        break;
      if (run->is_failed_upgrade)
        return gw_finding_new ("last-run", FALSE, NULL,
                               "The last upgrade failed. If that release is still installed, a "
                               "restart may fail too. 'gracewell audit' shows its error.");
      return gw_finding_new ("last-run", FALSE, NULL,
                             "The verdict on the last run is '%s', and this check cannot tell "
                             "why. 'gracewell audit --last' shows what happened.",
                             verdict);
    }
  return NULL;
}

/* Adds to @findings. @runs are the service's GwRecentRun, oldest first. */
void
gw_history_check (const GwService *service, GwTrait traits, GArray *runs, GPtrArray *findings)
{
  const GwUnitSettings *unit = service->settings;

  gw_findings_add (findings, gw_stop_timeout_check (service, traits, runs));
  gw_findings_add (findings, check_killed_children (unit, traits, runs));
  gw_findings_add (findings, check_stranded_children (unit, traits, runs));
  if (findings->len == 0)
    gw_findings_add (findings, check_last_run (runs));
}
