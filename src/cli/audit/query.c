/* SPDX-License-Identifier: MIT */

/* Finds the runs that the options ask for, reading no more than it must.
 *
 * --since and --until bound the scan, and -n reads back only so many records, and more if those are
 * too few. A run that lies across such an edge is then completed by its invocation ID, so its row is
 * the same however it was found. */

#include "query.h"

#include "circumstances.h"
#include "scan.h"

#include <fnmatch.h>

/* How far a run's records can stray past the manager's first and last. */
#define MARGIN G_TIME_SPAN_SECOND
/* The longest that a shutdown takes before it is forced. */
#define LONGEST_SHUTDOWN (30 * G_TIME_SPAN_MINUTE)
#define RECORDS_PER_RUN 16

typedef struct
{
  GwJournal *journal;
  const GwOptions *options;
  GHashTable *namespace_units; /* (nullable) */
  GPtrArray *patterns;         /* One for each of the options' units. */
} Query;

static gboolean
is_of_wanted_unit (const Query *self, const GwRun *run)
{
  const GwOptions *options = self->options;

  if (options->user
          ? run->key.owner == GW_NONE || (options->uid != GW_NONE && options->uid != run->key.owner)
          : run->key.owner != GW_NONE)
    return FALSE;
  if (self->namespace_units != NULL &&
      !g_hash_table_contains (self->namespace_units, run->key.unit))
    return FALSE;
  if (options->invocation != NULL &&
      !g_pattern_match_simple (options->invocation, SD_ID128_TO_STRING (run->key.invocation)))
    return FALSE;
  return self->patterns->len == 0 || gw_patterns_match (self->patterns, run->key.unit);
}

/* A run that has gone since the scan may also have left records behind it. */
static gboolean
may_lack_records (const GwRun *run, const GwScan *scan)
{
  const GwRecord *over = run->stopped ?: run->result;
  const GwRecord *newest = run->records->pdata[run->records->len - 1];
  sd_id128_t boot;

  if (MAX (newest->realtime, run->last->realtime) < scan->since)
    return FALSE;
  if (scan->since > 0 && (run->first == NULL || run->first->realtime - MARGIN < scan->since))
    return TRUE;
  if (scan->until < G_MAXINT64 && (over == NULL || over->realtime + MARGIN > scan->until))
    return TRUE;
  return over == NULL && (run->key.owner == GW_NONE || run->stopping != NULL) &&
         sd_id128_get_boot (&boot) >= 0 && sd_id128_equal (boot, run->key.boot) &&
         gw_run_presence (run) == GW_PRESENCE_GONE;
}

/* Reads all the records of @runs, which are of one boot, from that boot's segments. */
static void
read_whole (const Query *self, GPtrArray *runs, GPtrArray *records)
{
  g_autoptr (GPtrArray) ids = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GPtrArray) segments = g_ptr_array_new ();
  GwScan scan = { self->options->user, ids, TRUE, 0, G_MAXINT64, GW_NONE };

  for (guint i = 0; i < runs->len; i++)
    g_ptr_array_add (ids,
                     g_strdup (SD_ID128_TO_STRING (((GwRun *) runs->pdata[i])->key.invocation)));
  for (guint i = 0; i < self->journal->segments->len; i++)
    {
      GwSegment *segment = self->journal->segments->pdata[i];

      if (sd_id128_equal (segment->boot, ((GwRun *) runs->pdata[0])->key.boot))
        g_ptr_array_add (segments, segment);
    }
  gw_scan_runs (&scan, segments, records);
}

static void
complete (const Query *self, const GwScan *scan, GwAnswer *answer)
{
  g_autoptr (GHashTable) by_boot =
      g_hash_table_new_full (g_int64_hash, gw_id_equal, NULL, (GDestroyNotify) g_ptr_array_unref);
  GHashTableIter iter;
  gpointer runs;

  for (guint i = 0; i < answer->joined->len; i++)
    {
      GwRun *run = answer->joined->pdata[i];

      if (!is_of_wanted_unit (self, run) || !may_lack_records (run, scan))
        continue;
      if ((runs = g_hash_table_lookup (by_boot, &run->key.boot)) == NULL)
        g_hash_table_insert (by_boot, &run->key.boot, runs = g_ptr_array_new ());
      g_ptr_array_add (runs, run);
    }
  if (g_hash_table_size (by_boot) == 0)
    return;

  gw_journal_catch_up (self->options);
  for (g_hash_table_iter_init (&iter, by_boot); g_hash_table_iter_next (&iter, NULL, &runs);)
    read_whole (self, runs, answer->records);
  g_ptr_array_unref (answer->joined);
  answer->joined = gw_runs_join (answer->records);
}

static GPtrArray *
pick (const Query *self, const GwScan *scan, GPtrArray *runs)
{
  GPtrArray *picked = g_ptr_array_new ();

  for (guint i = 0; i < runs->len; i++)
    {
      GwRun *run = runs->pdata[i];
      gboolean serving = run->verdict == GW_VERDICT_RUNNING && run->stop_began == GW_NONE;

      if (!run->skipped && !(serving && self->options->only_stops) &&
          run->last->realtime >= scan->since && run->last->realtime <= scan->until &&
          is_of_wanted_unit (self, run))
        g_ptr_array_add (picked, run);
    }
  return picked;
}

static gboolean
is_run_of (gconstpointer run, gconstpointer pattern)
{
  return fnmatch (pattern, ((const GwRun *) run)->key.unit, FNM_NOESCAPE) == 0;
}

/* Once a count is reached, the runs of any other unit may simply be older. */
static GPtrArray *
list_unmatched (const Query *self, GPtrArray *runs)
{
  GPtrArray *unmatched = g_ptr_array_new ();
  gboolean has_all = self->options->count == GW_NONE || runs->len < self->options->count;

  for (guint i = 0; has_all && i < self->patterns->len; i++)
    if (!g_ptr_array_find_with_equal_func (runs, self->patterns->pdata[i], is_run_of, NULL))
      g_ptr_array_add (unmatched, self->options->units->pdata[i]);
  return unmatched;
}

static GwAnswer *
attempt (const Query *self, gint64 limit)
{
  const GwOptions *options = self->options;
  GPtrArray *segments = self->journal->segments;
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();
  GwScan scan = { options->user,  self->patterns->len > 0 ? self->patterns : NULL,
                  FALSE,          options->since,
                  options->until, limit };
  GwAnswer *answer = g_new (GwAnswer, 1);

  if (options->invocation != NULL)
    {
      g_ptr_array_add (ids, options->invocation);
      scan.patterns = ids;
      scan.by_invocation = TRUE;
    }

  answer->patterns = g_ptr_array_ref (self->patterns);
  answer->records = g_ptr_array_new_with_free_func (g_free);
  gw_scan_runs (&scan, segments, answer->records);
  answer->since = scan.since;
  answer->joined = gw_runs_join (answer->records);
  complete (self, &scan, answer);

  gw_scan_boots (MAX (scan.since - LONGEST_SHUTDOWN, 0), segments, answer->records);
  gw_runs_judge (answer->joined, answer->records, segments, gw_journal_is_damaged (self->journal));
  answer->runs = pick (self, &scan, answer->joined);
  answer->unmatched = list_unmatched (self, answer->runs);
  return answer;
}

static GwAnswer *
search (const Query *self)
{
  const GwOptions *options = self->options;
  gint64 limit = options->count == GW_NONE ? GW_NONE : (options->count + 1) * RECORDS_PER_RUN;
  GwAnswer *answer = attempt (self, limit);

  while (answer->runs->len < options->count && answer->since > options->since)
    {
      gw_answer_free (answer);
      answer = attempt (self, limit *= 4);
    }
  if (options->count != GW_NONE && answer->runs->len > options->count)
    g_ptr_array_remove_range (answer->runs, 0, answer->runs->len - options->count);
  return answer;
}

/* Returns a glob for @name in any case. Within brackets, more of them would change its meaning. */
static char *
in_any_case (const char *name)
{
  GString *glob = g_string_new (NULL);

  for (const char *next = name; *next != '\0'; next++)
    if (g_ascii_isalpha (*next) && strchr (name, '[') == NULL)
      g_string_append_printf (glob, "[%c%c]", g_ascii_tolower (*next), g_ascii_toupper (*next));
    else
      g_string_append_c (glob, *next);
  return g_string_free (glob, FALSE);
}

/* A name that finds no runs as it is written is looked for in any case, which costs more. */
GwAnswer *
gw_query (GwJournal *journal, const GwOptions *options)
{
  gboolean narrow = options->namespace != NULL && strchr ("+*", *options->namespace) == NULL;
  g_autoptr (GHashTable) namespace_units =
      narrow ? gw_journal_list_namespace_units (journal) : NULL;
  g_autoptr (GwAnswer) exact =
      search (&(Query){ journal, options, namespace_units, options->units });
  g_autoptr (GPtrArray) patterns = g_ptr_array_new_with_free_func (g_free);

  if (exact->unmatched->len == 0)
    return g_steal_pointer (&exact);

  for (guint i = 0; i < options->units->len; i++)
    {
      const char *name = options->units->pdata[i];

      g_ptr_array_add (patterns, g_ptr_array_find (exact->unmatched, name, NULL)
                                     ? in_any_case (name)
                                     : g_strdup (name));
    }
  g_clear_pointer (&exact, gw_answer_free);
  return search (&(Query){ journal, options, namespace_units, patterns });
}

void
gw_answer_free (GwAnswer *self)
{
  g_ptr_array_unref (self->unmatched);
  g_ptr_array_unref (self->patterns);
  g_ptr_array_unref (self->runs);
  g_ptr_array_unref (self->joined);
  g_ptr_array_unref (self->records);
  g_free (self);
}
