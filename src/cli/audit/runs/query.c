/* SPDX-License-Identifier: MIT */

/* Finds the runs that were asked for, reading no more than it must.
 *
 * --since and --until bound the scan, and -n reads back only so many records, and more if those are
 * too few. A run that lies across such an edge is then completed by its invocation ID, so its row
 * is the same however it was found. */

#include "audit/runs/query.h"

#include "audit/journal/scan.h"
#include "audit/runs/circumstances.h"
#include "audit/runs/join.h"
#include "audit/runs/refusals.h"
#include "audit/runs/verdict.h"

#include <string.h>

/* How far a run's records can stray past the manager's first and last. */
constexpr GTimeSpan MARGIN = G_TIME_SPAN_SECOND;
/* The longest that a shutdown takes before it is forced. */
constexpr GTimeSpan LONGEST_SHUTDOWN = 30 * G_TIME_SPAN_MINUTE;
constexpr int RECORDS_PER_RUN = 16;

typedef struct
{
  GwJournal *journal;
  const GwSelection *selection;
  GHashTable *namespace_units; /* (nullable) */
  GPtrArray *patterns;         /* One for each of the selection's units. */
} Query;

static GwManagers
query_get_managers (const Query *self)
{
  return self->selection->user ? GW_MANAGERS_USERS : GW_MANAGERS_SYSTEM;
}

static gboolean
query_wants_unit (const Query *self, const GwRunKey *key)
{
  const GwSelection *selection = self->selection;

  if (selection->user != (key->owner != GW_NONE))
    return FALSE;
  if (selection->user && selection->uid != GW_NONE && selection->uid != key->owner)
    return FALSE;
  if (self->namespace_units != NULL && !g_hash_table_contains (self->namespace_units, key->unit))
    return FALSE;
  if (selection->invocation != NULL &&
      !gw_pattern_matches (selection->invocation, SD_ID128_TO_STRING (key->invocation)))
    return FALSE;
  return self->patterns->len == 0 || gw_patterns_match (self->patterns, key->unit);
}

/* @is_latest says that the scan found no later run of its unit. The manager may then have
 * refused one at any time. A run that has gone since the scan may also have left records behind
 * it. */
static gboolean
run_may_lack_records (const GwRun *run,
                      gboolean is_latest,
                      const GwScan *scan,
                      GwPresenceCache *presence)
{
  if (MAX (run->unit_newest->realtime, run->last->realtime) < scan->since)
    return FALSE;
  if (gw_presence_is_this_boot (run) && gw_presence_of_run (presence, run) == GW_PRESENCE_GONE &&
      run->unit_over == NULL && (run->is_watched || run->end == NULL))
    return TRUE;
  if (scan->since > 0 &&
      (run->unit_first == NULL || run->unit_first->realtime - MARGIN < scan->since))
    return TRUE;
  return scan->until < G_MAXINT64 &&
         (is_latest || run->unit_over == NULL || run->unit_newest->realtime + MARGIN > scan->until);
}

/* Returns a table from each boot's ID to the IDs of the invocations that must be read again. */
static GHashTable *
query_list_incomplete (const Query *self,
                       const GwScan *scan,
                       GPtrArray *runs,
                       GwPresenceCache *presence)
{
  GHashTable *by_boot =
      g_hash_table_new_full (g_int64_hash, gw_id_equal, NULL, (GDestroyNotify) g_ptr_array_unref);
  g_autoptr (GHashTable) units_seen = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = runs->len; i-- > 0;)
    {
      GwRun *run = runs->pdata[i];

      if (!query_wants_unit (self, &run->key) || !gw_run_is_of_listed_type (run) ||
          !run_may_lack_records (run, g_hash_table_add (units_seen, (char *) run->key.unit), scan,
                                 presence))
        continue;

      if (!g_hash_table_contains (by_boot, &run->key.boot))
        g_hash_table_insert (by_boot, &run->key.boot, g_ptr_array_new_with_free_func (g_free));
      g_ptr_array_add (g_hash_table_lookup (by_boot, &run->key.boot),
                       g_strdup (SD_ID128_TO_STRING (run->key.invocation)));
    }
  return by_boot;
}

static void
query_complete_runs (const Query *self,
                     const GwScan *scan,
                     GwAnswer *answer,
                     GwPresenceCache *presence)
{
  g_autoptr (GHashTable) by_boot = query_list_incomplete (self, scan, answer->joined, presence);
  GHashTableIter iter;
  gpointer boot, ids;

  if (g_hash_table_size (by_boot) == 0)
    return;

  gw_journal_catch_up (self->journal);
  for (g_hash_table_iter_init (&iter, by_boot); g_hash_table_iter_next (&iter, &boot, &ids);)
    {
      g_autoptr (GPtrArray) segments =
          gw_journal_list_segments_of_boot (self->journal, *(sd_id128_t *) boot);

      gw_scan_runs (&(GwScan){ scan->managers, ids, TRUE, 0, G_MAXINT64, GW_NONE, answer->records },
                    segments);
    }
  g_ptr_array_unref (answer->joined);
  answer->joined = gw_runs_join (answer->records);
}

/* A refused start may have no invocation ID by which query_complete_runs() could find it. */
static void
query_complete_refusals (const Query *self, const GwScan *scan, GwAnswer *answer)
{
  if (!scan->by_invocation && scan->until == G_MAXINT64)
    return;

  g_autoptr (GHashTable) units = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < answer->joined->len; i++)
    {
      const GwRun *run = answer->joined->pdata[i];

      if (query_wants_unit (self, &run->key) && gw_run_is_of_listed_type (run))
        g_hash_table_add (units, (char *) run->key.unit);
    }
  if (!gw_refusals_scan_strays (scan, units, self->journal->segments))
    return;

  g_ptr_array_unref (answer->joined);
  answer->joined = gw_runs_join (answer->records);
}

/* For users' units, the stops of their managers are notices too. */
static void
query_read_notices (const Query *self, GwAnswer *answer)
{
  gint64 since = MAX (answer->since - LONGEST_SHUTDOWN, 0);
  g_autoptr (GPtrArray) patterns = g_ptr_array_new_with_free_func (g_free);

  gw_scan_notices (since, self->journal->segments, answer->notices);
  if (!self->selection->user)
    return;

  if (self->selection->uid == GW_NONE)
    g_ptr_array_add (patterns, g_strdup ("user@*.service"));
  else
    g_ptr_array_add (patterns,
                     g_strdup_printf ("user@%" G_GINT64_FORMAT ".service", self->selection->uid));
  gw_scan_runs (
      &(GwScan){ GW_MANAGERS_SYSTEM, patterns, FALSE, since, G_MAXINT64, GW_NONE, answer->notices },
      self->journal->segments);
}

/* Returns the runs of the units and the time that were asked for. */
static GPtrArray *
query_list_candidates (const Query *self, const GwAnswer *answer)
{
  GPtrArray *candidates = g_ptr_array_new ();

  for (guint i = 0; i < answer->joined->len; i++)
    {
      GwRun *run = answer->joined->pdata[i];
      gboolean is_serving = run->verdict == GW_VERDICT_RUNNING && !gw_run_is_faulty (run);

      if (gw_run_is_listed (run) && !(is_serving && self->selection->only_stops) &&
          run->last->realtime >= answer->since && run->last->realtime <= self->selection->until &&
          query_wants_unit (self, &run->key))
        g_ptr_array_add (candidates, run);
    }
  return candidates;
}

/* Returns the ID of the invocation at @offset among @runs, or a null one. */
static sd_id128_t
runs_find_invocation (GPtrArray *runs, gint64 offset)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (g_int64_hash, gw_id_equal);
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();

  for (guint i = 0; i < runs->len; i++)
    if (g_hash_table_add (seen, &((GwRun *) runs->pdata[i])->key.invocation))
      g_ptr_array_add (ids, &((GwRun *) runs->pdata[i])->key.invocation);

  gint64 place = offset > 0 ? offset : ids->len + offset;

  if (place < 1 || place > ids->len)
    return SD_ID128_NULL;
  return *(sd_id128_t *) ids->pdata[place - 1];
}

static gboolean
selection_wants_verdict (const GwSelection *self, const GwRun *run)
{
  return (!self->only_faulty || gw_run_is_faulty (run)) &&
         (self->verdicts == 0 || (self->verdicts & (1U << run->verdict)) != 0);
}

static void
query_pick_runs (const Query *self, GPtrArray *candidates, GwAnswer *answer)
{
  const GwSelection *selection = self->selection;
  sd_id128_t wanted = SD_ID128_NULL;

  if (selection->by_offset)
    wanted = runs_find_invocation (candidates, selection->offset);

  for (guint i = 0; i < candidates->len; i++)
    {
      GwRun *run = candidates->pdata[i];

      if (selection->by_offset && !sd_id128_equal (run->key.invocation, wanted))
        continue;
      answer->found_any = TRUE;
      if (selection_wants_verdict (selection, run))
        g_ptr_array_add (answer->runs, run);
    }
}

static gboolean
run_matches_pattern (gconstpointer run, gconstpointer pattern)
{
  return gw_pattern_matches (pattern, ((const GwRun *) run)->key.unit);
}

/* Once a count is reached, the runs of any other unit may simply be older. */
static void
query_list_unmatched (const Query *self, GPtrArray *candidates, GwAnswer *answer)
{
  if (self->selection->count != GW_NONE && answer->runs->len >= self->selection->count)
    return;

  for (guint i = 0; i < self->patterns->len; i++)
    if (!g_ptr_array_find_with_equal_func (candidates, self->patterns->pdata[i],
                                           run_matches_pattern, NULL))
      g_ptr_array_add (answer->unmatched, self->selection->units->pdata[i]);
}

/* Answers from the newest @limit records. */
static GwAnswer *
query_attempt (const Query *self, gint64 limit)
{
  const GwSelection *selection = self->selection;
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();
  g_autoptr (GHashTable) presence = gw_presence_cache_new ();
  GwScan scan = { query_get_managers (self), NULL, FALSE, selection->since, selection->until, limit,
                  gw_records_new () };
  GwAnswer *answer = g_new (GwAnswer, 1);

  if (selection->invocation != NULL)
    {
      g_ptr_array_add (ids, selection->invocation);
      scan.patterns = ids;
      scan.by_invocation = TRUE;
    }
  else if (self->patterns->len > 0)
    scan.patterns = self->patterns;

  gw_scan_runs (&scan, self->journal->segments);
  *answer = (GwAnswer){ .records = scan.records,
                        .notices = gw_records_new (),
                        .joined = gw_runs_join (scan.records),
                        .runs = g_ptr_array_new (),
                        .since = scan.since,
                        .patterns = g_ptr_array_ref (self->patterns),
                        .unmatched = g_ptr_array_new () };
  query_complete_runs (self, &scan, answer, presence);
  query_complete_refusals (self, &scan, answer);
  query_read_notices (self, answer);
  gw_runs_judge (answer->joined, answer->notices, self->journal, presence);

  g_autoptr (GPtrArray) candidates = query_list_candidates (self, answer);

  query_pick_runs (self, candidates, answer);
  query_list_unmatched (self, candidates, answer);
  return answer;
}

static GwAnswer *
query_search (const Query *self)
{
  const GwSelection *selection = self->selection;
  gint64 limit = GW_NONE;

  if (selection->count != GW_NONE && !selection->from_start && !selection->by_offset)
    limit = (selection->count + 1) * RECORDS_PER_RUN;

  GwAnswer *answer = query_attempt (self, limit);

  while (answer->runs->len < selection->count && answer->since > selection->since)
    {
      limit *= 4;
      gw_answer_free (answer);
      answer = query_attempt (self, limit);
    }

  if (selection->count == GW_NONE || answer->runs->len <= selection->count)
    return answer;
  if (selection->from_start)
    g_ptr_array_set_size (answer->runs, selection->count);
  else
    g_ptr_array_remove_range (answer->runs, 0, answer->runs->len - selection->count);
  return answer;
}

/* Returns a glob for @name in any case, and for a scope or mount in place of a service. Within
 * brackets, more of them would change its meaning. */
static char *
pattern_loosen (const char *name)
{
  GString *glob = g_string_new (NULL);
  const char *end = name + strlen (name);

  if (g_str_has_suffix (name, ".service"))
    end -= strlen (".service");

  for (const char *next = name; next < end; next++)
    if (g_ascii_isalpha (*next) && strchr (name, '[') == NULL)
      g_string_append_printf (glob, "[%c%c]", g_ascii_tolower (*next), g_ascii_toupper (*next));
    else
      g_string_append_c (glob, *next);

  if (*end != '\0')
    g_string_append (glob, ".@(service|scope|mount|swap)");
  return g_string_free (glob, FALSE);
}

/* An alias is a link to its unit's file, in one of the system manager's folders. */
static char *
query_find_other_name (const Query *self, const char *name)
{
  static const char *const folders[] = { "/etc/systemd/system", "/run/systemd/system",
                                         "/usr/lib/systemd/system" };

  if (!self->journal->is_own || self->selection->user)
    return pattern_loosen (name);

  for (gsize i = 0; i < G_N_ELEMENTS (folders); i++)
    {
      g_autofree char *link = g_build_filename (folders[i], name, NULL);
      g_autofree char *target = g_file_read_link (link, NULL);

      if (target != NULL && g_str_has_suffix (target, ".service") &&
          !g_str_has_suffix (target, "@.service"))
        return g_path_get_basename (target);
    }
  return pattern_loosen (name);
}

/* A name that finds no runs as it is written is looked for more loosely, which costs more. */
static GwAnswer *
query_search_loosely (Query *self)
{
  g_autoptr (GwAnswer) exact = query_search (self);
  g_autoptr (GPtrArray) patterns = g_ptr_array_new_with_free_func (g_free);

  if (exact->unmatched->len == 0)
    return g_steal_pointer (&exact);

  for (guint i = 0; i < self->patterns->len; i++)
    if (g_ptr_array_find (exact->unmatched, self->patterns->pdata[i], NULL))
      g_ptr_array_add (patterns, query_find_other_name (self, self->patterns->pdata[i]));
    else
      g_ptr_array_add (patterns, g_strdup (self->patterns->pdata[i]));

  g_clear_pointer (&exact, gw_answer_free);
  self->patterns = patterns;
  return query_search (self);
}

static void
run_read_log_lines (GwRun *run, const GwJournal *journal)
{
  g_autoptr (GPtrArray) segments = gw_journal_list_segments_of_boot (journal, run->key.boot);
  GwLogRange range = { run->key, 0, GW_MAX_NUMBER };

  if (run->first != NULL)
    range.began = run->first->usec;
  if (run->end != NULL && gw_run_has_ended (run))
    range.ended = run->end->usec;
  run->log_lines = gw_scan_log_lines (&range, segments);
}

GwAnswer *
gw_query (GwJournal *journal, const GwSelection *selection)
{
  g_autoptr (GHashTable) namespace_units = NULL;

  if (selection->only_namespace)
    namespace_units = gw_journal_list_namespace_units (journal);

  GwAnswer *answer =
      query_search_loosely (&(Query){ journal, selection, namespace_units, selection->units });

  for (guint i = 0; selection->with_log_lines && i < answer->runs->len; i++)
    run_read_log_lines (answer->runs->pdata[i], journal);
  return answer;
}

/* Whether the manager logged starts, and none of them with an ID. */
gboolean
gw_answer_lacks_invocation_ids (const GwAnswer *self)
{
  gboolean has_start = FALSE;

  for (guint i = 0; i < self->joined->len; i++)
    {
      const GwRun *run = self->joined->pdata[i];

      if (!sd_id128_is_null (run->key.invocation))
        return FALSE;
      has_start |= run->manager.started != NULL;
    }
  return has_start;
}

void
gw_answer_free (GwAnswer *self)
{
  g_ptr_array_unref (self->unmatched);
  g_ptr_array_unref (self->patterns);
  g_ptr_array_unref (self->runs);
  g_ptr_array_unref (self->joined);
  g_ptr_array_unref (self->notices);
  g_ptr_array_unref (self->records);
  g_free (self);
}
