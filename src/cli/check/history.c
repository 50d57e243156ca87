/* SPDX-License-Identifier: MIT */

/* The rules that need to know how a service has stopped lately. Each judges those stops by the
 * settings of today, so that a finding goes as soon as its cause is mended. */

#include "check/history.h"

#include "audit/recent.h"
#include "check/processes.h"

#include <gracewell.h>

/* A stop is close to its timeout from this share of it on. */
#define CLOSE_TO_TIMEOUT 0.8

/* The timeout that we propose is this many times the slowest stop. */
#define HEADROOM 3

static gboolean
run_was_stopped (const GwRecentRun *run)
{
  return run->trigger != NULL &&
         g_strv_contains ((const char *[]){ "stop", "restart", "shutdown", NULL }, run->trigger);
}

/* Whether it has ended, in a stop that the manager timed. It does not time a predecessor's. */
static gboolean
run_has_timed_stop (const GwRecentRun *run)
{
  return run->stop_usec >= 0 && g_strcmp0 (run->trigger, "upgrade") != 0 &&
         !g_str_equal (run->verdict, "stopping");
}

guint
gw_history_count_stops (GArray *runs)
{
  guint count = 0;

  for (guint i = 0; i < runs->len; i++)
    count += run_has_timed_stop (&g_array_index (runs, GwRecentRun, i));
  return count;
}

static char *
propose_timeout (GTimeSpan slowest)
{
  GTimeSpan wanted = HEADROOM * MIN (slowest, G_TIME_SPAN_DAY);

  if (wanted > G_TIME_SPAN_MINUTE)
    return g_strdup_printf ("%dmin", (int) ((wanted - 1) / G_TIME_SPAN_MINUTE + 1));
  return g_strdup_printf ("%ds", (int) ((wanted - 1) / G_TIME_SPAN_SECOND + 1));
}

/* Returns the slowest of the stops that came close to the timeout, a timed-out one before others. */
static const GwRecentRun *
find_worst_stop (const GwUnitSettings *unit, GArray *runs, gboolean *timed_out)
{
  const GwRecentRun *worst = NULL;

  *timed_out = FALSE;
  for (guint i = 0; i < runs->len; i++)
    {
      const GwRecentRun *run = &g_array_index (runs, GwRecentRun, i);
      gboolean was_cut = g_str_equal (run->verdict, "timeout");

      if (!run_has_timed_stop (run) || run->stop_usec < CLOSE_TO_TIMEOUT * unit->stop_timeout ||
          was_cut < *timed_out)
        continue;
      if (worst == NULL || was_cut > *timed_out || run->stop_usec > worst->stop_usec)
        worst = run;
      *timed_out = was_cut;
    }
  return worst;
}

static GwFinding *
check_stop_timeout (const GwUnitSettings *unit, GwTrait traits, GArray *runs)
{
  static const char rule[] = "stop-timeout";
  gboolean timed_out;
  const GwRecentRun *run = find_worst_stop (unit, runs, &timed_out);

  if (run == NULL)
    return NULL;

  g_autofree char *took = gracewell_time_span_to_string (run->stop_usec);
  g_autofree char *limit = gracewell_time_span_to_string (unit->stop_timeout);
  g_autofree char *longer = propose_timeout (run->stop_usec);
  g_autofree char *drop_in = g_strdup_printf ("[Service]\nTimeoutStopSec=%s\n", longer);

  if (timed_out)
    return gw_finding_new (rule, TRUE, drop_in,
                           "A recent stop was cut short after %s, and TimeoutStopSec= is %s. If "
                           "the cleanup was only slow, raise it. If it hung, 'gracewell audit' "
                           "names the culprit.",
                           took, limit);
  if ((traits & GW_TRAIT_LIBRARY) && unit->notify_access != GW_NOTIFY_ACCESS_NONE)
    return gw_finding_new (rule, FALSE, drop_in,
                           "A recent stop took %s, and TimeoutStopSec= is %s. The program asks for "
                           "more time, but a daemon-reload during the stop can take that away. "
                           "Raise it.",
                           took, limit);
  return gw_finding_new (rule, TRUE, drop_in,
                         "A recent stop took %s, and TimeoutStopSec= is %s, so one that is a "
                         "little slower is killed in its cleanup. Raise it.",
                         took, limit);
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

      if (run_was_stopped (run) && run->limit == NULL && run->killed[0] != NULL)
        return gw_finding_new ("killed-children", TRUE, "[Service]\nKillMode=control-group\n",
                               "In a recent stop the main process did not wait for '%s', and with "
                               "KillMode=mixed that was killed before any cleanup. Set "
                               "KillMode=control-group.",
                               run->killed[0]);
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
                             "The verdict on the last run is '%s', for no reason that is in the "
                             "settings now. 'gracewell audit --last' shows what happened.",
                             verdict);
    }
  return NULL;
}

static void
add_finding (GPtrArray *findings, GwFinding *finding)
{
  if (finding != NULL)
    g_ptr_array_add (findings, finding);
}

/* Adds to @findings. @runs are the service's GwRecentRun, oldest first. */
void
gw_history_check (const GwUnitSettings *unit, GwTrait traits, GArray *runs, GPtrArray *findings)
{
  add_finding (findings, check_stop_timeout (unit, traits, runs));
  add_finding (findings, check_killed_children (unit, traits, runs));
  add_finding (findings, check_stranded_children (unit, traits, runs));
  if (findings->len == 0)
    add_finding (findings, check_last_run (runs));
}
