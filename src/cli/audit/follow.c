/* SPDX-License-Identifier: MIT */

/* --follow. Whenever the journal grows, this asks for the latest runs again and prints what is new,
 * so a row is the same as it would be afterwards.
 *
 * The records of one end arrive one by one. A run is therefore printed only when two rounds in a
 * row have given it the same state. It is printed again if that changes later, as when a stop that
 * was stuck ends, or the manager refuses a restart. */

#include "audit/follow.h"

#include "audit/report.h"
#include "audit/text.h"

#include <string.h>

constexpr int FIRST_COUNT = 10;
constexpr GTimeSpan ROUND = 200 * G_TIME_SPAN_MILLISECOND;
/* A stop is printed while it is under way once it has taken this long. */
constexpr GTimeSpan SLOW_STOP = 5 * G_TIME_SPAN_SECOND;
/* How long after a run's end a record may still change its state. */
constexpr GTimeSpan LOOK_BACK = G_TIME_SPAN_MINUTE;

typedef struct
{
  const GwOptions *options;
  GwSelection selection;
  GwPage page;
  GHashTable *shown;    /* The set of the states that were printed, or were there at the start. */
  GHashTable *seen;     /* The set of the other states of the last round. */
  GHashTable *horizons; /* From each boot's ID to a copy of its GwBoot of the last round. */
  gint64 waiting_since; /* The date of the oldest run that is yet to be printed, or G_MAXINT64. */
} Follower;

static GHashTable *
string_set_new (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
}

/* Returns a text that changes when the run should be printed again. */
static char *
run_dup_state (const GwRun *run)
{
  gint64 moment = gw_run_has_ended (run) ? run->last->usec : run->failed_reloads->len;

  return g_strdup_printf ("%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %d %d",
                          SD_ID128_TO_STRING (run->key.invocation), run->pid, moment, run->verdict,
                          gw_run_get_refusal (run) != NULL);
}

/* Returns how far back the next query must go. Each machine has its own clock. */
static gint64
follower_advance_horizons (Follower *self, const GwJournal *journal)
{
  gint64 since = self->waiting_since;

  for (guint i = 0; i < journal->segments->len; i++)
    {
      const GwSegment *segment = journal->segments->pdata[i];
      const GwBoot *known = g_hash_table_lookup (self->horizons, &segment->boot);

      if (known == NULL)
        since = MIN (since, segment->first_realtime);
      else if (segment->last_usec > known->last_usec)
        since = MIN (since, MIN (known->last_realtime, segment->last_realtime));
    }

  for (guint i = 0; i < journal->segments->len; i++)
    {
      GwBoot *boot = g_memdup2 (
          g_hash_table_lookup (journal->boots, &((GwSegment *) journal->segments->pdata[i])->boot),
          sizeof (GwBoot));

      g_hash_table_replace (self->horizons, &boot->id, boot);
    }
  return MAX (since - LOOK_BACK, self->options->selection.since);
}

/* Returns the runs of @answer that are due to be printed. */
static GPtrArray *
follower_list_news (Follower *self, const GwAnswer *answer)
{
  g_autoptr (GHashTable) seen_before = g_steal_pointer (&self->seen);
  GPtrArray *news = g_ptr_array_new ();

  self->seen = string_set_new ();
  self->waiting_since = G_MAXINT64;
  for (guint i = 0; i < answer->runs->len; i++)
    {
      GwRun *run = answer->runs->pdata[i];
      g_autofree char *state = run_dup_state (run);
      gboolean may_be_quick = run->verdict == GW_VERDICT_STOPPING && run->stopping_usec < SLOW_STOP;

      if (g_hash_table_contains (self->shown, state) ||
          (run->verdict == GW_VERDICT_RUNNING && !gw_run_is_faulty (run)))
        continue;

      if (g_hash_table_contains (seen_before, state) && !may_be_quick)
        {
          g_ptr_array_add (news, run);
          g_hash_table_add (self->shown, g_steal_pointer (&state));
        }
      else
        {
          self->waiting_since = MIN (self->waiting_since, run->last->realtime);
          g_hash_table_add (self->seen, g_steal_pointer (&state));
        }
    }
  return news;
}

static GwJournal *
follower_open_journal (const Follower *self)
{
  GwJournal *journal = gw_journal_open (&self->options->source, FALSE);

  if (self->options->one_boot)
    gw_journal_select_boot (journal, self->options->boot_id, self->options->boot_offset);
  return journal;
}

static gboolean
follower_print_news (Follower *self)
{
  g_autoptr (GwJournal) journal = follower_open_journal (self);

  self->selection.since = follower_advance_horizons (self, journal);

  g_autoptr (GwAnswer) answer = gw_query (journal, &self->selection);
  g_autoptr (GPtrArray) news = follower_list_news (self, answer);

  return news->len == 0 || gw_report_print_runs (&self->page, self->options, news);
}

/* As with journalctl, a start or a count replaces the last ten. */
static guint
selection_count_first_rows (const GwSelection *selection, guint n_runs)
{
  if (selection->count != GW_NONE)
    return MIN (selection->count, n_runs);
  if (selection->since > 0 || selection->from_start)
    return n_runs;
  return MIN (FIRST_COUNT, n_runs);
}

/* Prints the last runs so far, and notes that none of the others is news. */
static gboolean
follower_begin (Follower *self)
{
  g_autoptr (GwJournal) journal = follower_open_journal (self);
  g_autoptr (GwAnswer) answer = gw_query (journal, &self->selection);
  guint n_rows = selection_count_first_rows (&self->options->selection, answer->runs->len);

  gw_report_init_page (&self->page, self->options, journal);
  if (!gw_journal_report_problems (journal, gw_options_get_only_user (self->options)) &&
      journal->segments->len == 0)
    return FALSE;

  follower_advance_horizons (self, journal);
  for (guint i = 0; i < answer->runs->len; i++)
    g_hash_table_add (self->shown, run_dup_state (answer->runs->pdata[i]));
  g_ptr_array_remove_range (answer->runs, 0, answer->runs->len - n_rows);
  return gw_report_print_runs (&self->page, self->options, answer->runs);
}

/* Returns a journal to wait on, which for this machine's own matches only what can be news. */
static sd_journal *
source_open_watch (const GwSource *source)
{

  sd_journal *watch = NULL;
  int result;

  if (source->directory != NULL)
    result = sd_journal_open_directory (&watch, source->directory, 0);
  else
    result = sd_journal_open (&watch, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_ALL_NAMESPACES);
  if (result >= 0)
    result = sd_journal_get_fd (watch);
  if (result < 0)
    {
      gw_complain ("cannot watch the journal: %s", g_strerror (-result));
      sd_journal_close (watch);
      return NULL;
    }

  gw_journal_match (watch, "_PID", "1");
  sd_journal_add_disjunction (watch);
  gw_journal_match (watch, "_SYSTEMD_USER_UNIT", "init.scope");
  sd_journal_add_disjunction (watch);
  gw_journal_match (watch, "GRACEWELL_FORMAT", "1");
  sd_journal_seek_tail (watch);
  sd_journal_previous (watch);
  return watch;
}

/* Sleeps until there may be news. sd-journal can skip entries where several machines' clocks
 * disagree, so in a folder any change counts. */
static gboolean
follower_wait (const Follower *self, sd_journal *watch)
{
  for (gboolean has_news = FALSE; !has_news;)
    {
      gboolean is_waiting = self->waiting_since < G_MAXINT64;
      int change = sd_journal_wait (watch, is_waiting ? 0 : G_MAXUINT64);

      if (change < 0)
        {
          gw_complain ("cannot watch the journal: %s", g_strerror (-change));
          return FALSE;
        }

      has_news = is_waiting || change == SD_JOURNAL_INVALIDATE ||
                 (change == SD_JOURNAL_APPEND && self->options->source.directory != NULL);
      while (sd_journal_next (watch) > 0)
        has_news = TRUE;
      g_usleep (ROUND);
    }
  return TRUE;
}

/* Returns only when it cannot go on, with the exit status. */
int
gw_follow (const GwOptions *options)
{
  g_autoptr (sd_journal) watch = source_open_watch (&options->source);
  Follower follower = { .options = options,
                        .selection = options->selection,
                        .waiting_since = G_MAXINT64 };

  if (watch == NULL)
    return GW_EXIT_NO_TELLING;

  follower.selection.count = GW_NONE;
  follower.shown = string_set_new ();
  follower.seen = string_set_new ();
  follower.horizons = g_hash_table_new_full (g_int64_hash, gw_id_equal, NULL, g_free);
  if (follower_begin (&follower))
    while (follower_wait (&follower, watch) && follower_print_news (&follower))
      continue;

  g_hash_table_unref (follower.horizons);
  g_hash_table_unref (follower.seen);
  g_hash_table_unref (follower.shown);
  gw_page_clear (&follower.page);
  return GW_EXIT_NO_TELLING;
}
