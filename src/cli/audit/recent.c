/* SPDX-License-Identifier: MIT */

/* Reads a bounded number of records for each unit, so that the time does not grow with the journal.
 * A run whose start lies beyond the bound is left out, unless it has not ended. */

#include "audit/recent.h"

#include "audit/journal/scan.h"
#include "audit/runs/circumstances.h"
#include "audit/runs/join.h"
#include "audit/runs/verdict.h"

#include <unistd.h>

constexpr int RECORDS_PER_RUN = 16;
/* For a second look at units whose runs have many records. */
constexpr int MOST_RECORDS_PER_RUN = 500;

static void
recent_run_clear (gpointer data)
{
  GwRecentRun *self = data;

  g_strfreev (self->killed);
  g_strfreev (self->left);
  g_free (self->culprit);
  g_free (self->traits);
}

/* Returns the first of @records in which TimeoutStopSec= fires for @run, or NULL. The run keeps only
 * its first limit, which may be the one that began the stop. */
static const GwRecord *
run_find_stop_timeout (const GwRun *run, GPtrArray *records)
{
  const GwRecord *first = NULL;

  for (guint i = 0; run->manager.limit != NULL && i < records->len; i++)
    {
      const GwRecord *record = records->pdata[i];

      if (record->kind == GW_KIND_LIMIT && g_str_equal (record->limit, "TimeoutStopSec") &&
          gw_run_key_equal (&record->key, &run->manager.limit->key) &&
          (first == NULL || record->usec < first->usec))
        first = record;
    }
  return first;
}

/* Such a run has the verdict "timeout" however well the stop went. */
static gboolean
run_was_stopped_by_limit (const GwRun *run)
{
  return run->manager.limit != NULL &&
         g_strv_contains ((const char *[]){ "RuntimeMaxSec", "TimeoutStartSec", NULL },
                          run->manager.limit->limit);
}

static gboolean
run_has_cut_stop (const GwRun *run, const GwRecord *stop_timeout)
{
  if (stop_timeout != NULL)
    return TRUE;
  return run->verdict == GW_VERDICT_TIMEOUT && run->stop_usec != GW_NONE &&
         (!run_was_stopped_by_limit (run) || gw_record_is (run->exit, GW_FIELD_OUTCOME, "timeout"));
}

static gint64
run_get_stop_usec (const GwRun *run, const GwRecord *stop_timeout)
{
  const GwRecord *end = stop_timeout ?: run->end;
  gint64 began = run->stop_began;

  if (stop_timeout == NULL && began != GW_NONE)
    return run->stop_usec;
  if (began == GW_NONE && run_was_stopped_by_limit (run))
    began = run->manager.limit->usec;
  if (began == GW_NONE || end == NULL || end->usec < began)
    return GW_NONE;
  return end->usec - began;
}

static GwRecentRun
run_to_recent (const GwRun *run, GPtrArray *records)
{
  const GwRecord *stop_timeout = run_find_stop_timeout (run, records);

  return (GwRecentRun){
    .ended_realtime = run->last->realtime,
    .verdict = gw_verdict_names[run->verdict],
    .trigger = run->trigger,
    .stop_usec = run_get_stop_usec (run, stop_timeout),
    .stop_was_cut = run_has_cut_stop (run, stop_timeout),
    .limit = gw_run_get_limit (run),
    .killed = gw_processes_list_names (run->killed),
    .left = gw_processes_list_names (run->left),
    .start_refused = run->manager.start_refused != NULL,
    .is_failed_upgrade = run->upgrade_failed != NULL,
    .uses_library = run->latest != NULL,
    .culprit = g_strdup (run->culprit),
    .traits = g_strdup (run->traits),
  };
}

static GwScan *
scan_new (const char *unit, gboolean user, gint64 limit)
{
  GwScan *scan = g_new (GwScan, 1);

  *scan = (GwScan){ .managers = user ? GW_MANAGERS_USERS : GW_MANAGERS_SYSTEM,
                    .patterns = g_ptr_array_new (),
                    .until = G_MAXINT64,
                    .limit = limit,
                    .records = gw_records_new () };
  g_ptr_array_add (scan->patterns, (char *) unit);
  return scan;
}

static void
scan_free (gpointer data)
{
  GwScan *scan = data;

  g_ptr_array_unref (scan->patterns);
  g_ptr_array_unref (scan->records);
  g_free (scan);
}

static gboolean
scan_fell_short (const GwScan *scan, guint max_runs)
{
  guint n_starts = 0;

  for (guint i = 0; i < scan->records->len; i++)
    {
      GwKind kind = ((GwRecord *) scan->records->pdata[i])->kind;

      n_starts += kind == GW_KIND_STARTED || kind == GW_KIND_START_FAILED;
    }
  return scan->since > 0 && n_starts < max_runs;
}

static void
journal_scan_units (GwJournal *journal, GPtrArray *scans, guint max_runs)
{
  g_autoptr (GPtrArray) again = g_ptr_array_new ();

  gw_scan_runs_of_each (scans, journal->segments);
  for (guint i = 0; i < scans->len; i++)
    {
      GwScan *scan = scans->pdata[i];

      if (!scan_fell_short (scan, max_runs))
        continue;
      scan->since = 0;
      scan->limit = (gint64) max_runs * MOST_RECORDS_PER_RUN;
      g_ptr_array_set_size (scan->records, 0);
      g_ptr_array_add (again, scan);
    }
  if (again->len > 0)
    gw_scan_runs_of_each (again, journal->segments);
}

static gboolean
scan_has_whole_run (const GwScan *scan, const GwRun *run)
{
  gint64 owner = scan->managers == GW_MANAGERS_USERS ? getuid () : GW_NONE;

  if (run->key.owner != owner || !gw_run_is_listed (run) ||
      !g_str_equal (run->key.unit, scan->patterns->pdata[0]))
    return FALSE;
  return scan->since == 0 || run->unit_first != NULL || !gw_run_has_ended (run);
}

/* Adds to @recent, which is empty, the scan's last runs among @runs. */
static void
scan_list_recent_runs (const GwScan *scan, GPtrArray *runs, guint max_runs, GArray *recent)
{
  for (guint i = runs->len; i-- > 0 && recent->len < max_runs;)
    if (scan_has_whole_run (scan, runs->pdata[i]))
      {
        GwRecentRun run = run_to_recent (runs->pdata[i], scan->records);

        g_array_prepend_val (recent, run);
      }
}

/* Returns the judged runs of all @scans, which borrow from them. */
static GPtrArray *
journal_judge_scans (GwJournal *journal, GPtrArray *scans)
{
  g_autoptr (GHashTable) presence = gw_presence_cache_new ();
  g_autoptr (GPtrArray) records = g_ptr_array_new ();
  g_autoptr (GPtrArray) notices = gw_records_new ();

  for (guint i = 0; i < scans->len; i++)
    g_ptr_array_extend (records, ((GwScan *) scans->pdata[i])->records, NULL, NULL);

  GPtrArray *runs = gw_runs_join (records);

  gw_scan_notices (0, journal->segments, notices);
  gw_runs_judge (runs, notices, journal, presence);
  return runs;
}

/* Maps each of @units, which are whole names, to a GArray of its last @max_runs GwRecentRun, oldest
 * first. The array is empty if the journal has none or cannot be read. @user means the caller's own
 * user units. Prints nothing. */
GHashTable *
gw_recent_runs_find (const char *const *units, gboolean user, guint max_runs)
{
  GHashTable *found =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_array_unref);
  g_autoptr (GwJournal) journal = gw_journal_open (&(GwSource){}, FALSE);
  g_autoptr (GPtrArray) scans = g_ptr_array_new_with_free_func (scan_free);

  for (const char *const *unit = units; *unit != NULL; unit++)
    g_ptr_array_add (scans, scan_new (*unit, user, (gint64) (max_runs + 1) * RECORDS_PER_RUN));
  journal_scan_units (journal, scans, max_runs);

  g_autoptr (GPtrArray) runs = journal_judge_scans (journal, scans);

  for (guint i = 0; i < scans->len; i++)
    {
      GArray *recent = g_array_new (FALSE, FALSE, sizeof (GwRecentRun));

      g_array_set_clear_func (recent, recent_run_clear);
      scan_list_recent_runs (scans->pdata[i], runs, max_runs, recent);
      g_hash_table_insert (found, g_strdup (units[i]), recent);
    }
  return found;
}
