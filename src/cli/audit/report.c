/* SPDX-License-Identifier: MIT */

/* Prints the answer in the view that was asked for, says what was wrong with the journal, and works
 * out the exit status. */

#include "audit/report.h"

#include "audit/journal/scan.h"
#include "audit/runs/circumstances.h"
#include "audit/text.h"
#include "audit/views/views.h"

#include <stdlib.h>
#include <string.h>

static gboolean
journal_has_other_machines (const GwJournal *journal)
{
  sd_id128_t here = SD_ID128_NULL;
  GHashTableIter iter;
  gpointer boot;

  sd_id128_get_machine (&here);
  for (g_hash_table_iter_init (&iter, journal->boots); g_hash_table_iter_next (&iter, NULL, &boot);)
    if (!sd_id128_equal (((GwBoot *) boot)->machine, here))
      return TRUE;
  return FALSE;
}

void
gw_report_init_page (GwPage *page, const GwOptions *options, const GwJournal *journal)
{
  gw_page_init (page);
  page->utc = options->utc;
  page->following = options->follow && options->view == GW_VIEW_LIST;
  page->several_users = options->selection.user && options->selection.uid == GW_NONE;
  page->several_hosts = !journal->is_own && journal_has_other_machines (journal);
}

/* Returns FALSE, having said why, if they could not be written. */
gboolean
gw_report_print_runs (GwPage *page, const GwOptions *options, GPtrArray *oldest_first)
{
  g_autoptr (GPtrArray) runs = g_ptr_array_sized_new (oldest_first->len);

  for (guint i = 0; i < oldest_first->len; i++)
    g_ptr_array_add (runs, oldest_first->pdata[options->reverse ? oldest_first->len - 1 - i : i]);

  if (options->json)
    for (guint i = 0; i < runs->len; i++)
      gw_view_run_json (page->text, runs->pdata[i]);
  else if (options->view == GW_VIEW_LIST)
    gw_view_list (page, runs);
  else
    for (guint i = 0; i < runs->len; i++)
      {
        gw_view_detail (page, runs->pdata[i]);
        if (i + 1 < runs->len || options->follow)
          gw_page_add (page, NULL, "\n");
      }
  return gw_page_print (page, !options->json);
}

static gboolean
print_summary (GwPage *page, const GwOptions *options, GPtrArray *runs)
{
  g_autoptr (GPtrArray) summaries = gw_summarize (runs);

  if (options->json)
    for (guint i = 0; i < summaries->len; i++)
      gw_view_summary_json (page->text, summaries->pdata[i]);
  else
    gw_view_summary (page, summaries);
  if (!options->json && options->one_boot)
    gw_view_longest_shutdown_stops (page, runs);
  return gw_page_print (page, !options->json);
}

static gboolean
print_metrics (GwPage *page, const GwOptions *options, const GwJournal *journal, GPtrArray *runs)
{
  g_autoptr (GPtrArray) summaries = gw_summarize (runs);
  gboolean is_whole =
      !gw_journal_is_damaged (journal) &&
      gw_journal_find_forbidden_file (journal, gw_options_get_only_user (options)) == NULL;

  gw_view_prometheus (page->text, summaries, is_whole);
  return gw_page_print (page, FALSE);
}

static gboolean
print_answer (const GwOptions *options, const GwJournal *journal, GPtrArray *runs)
{
  g_auto (GwPage) page;

  gw_report_init_page (&page, options, journal);
  if (options->view == GW_VIEW_PROMETHEUS)
    return print_metrics (&page, options, journal, runs);
  if (runs->len == 0)
    return TRUE;
  if (options->view == GW_VIEW_SUMMARY)
    return print_summary (&page, options, runs);
  return gw_report_print_runs (&page, options, runs);
}

/* Whether journald's notice about @unit concerns the runs that were asked for. */
static gboolean
answer_concerns_unit (const GwAnswer *answer, const GwSelection *selection, const char *unit)
{
  g_autofree char *manager = g_strdup_printf ("user@%" G_GINT64_FORMAT ".service", selection->uid);

  if (selection->user)
    return gw_pattern_matches (selection->uid != GW_NONE ? manager : "user@*.service", unit);
  return answer->patterns->len == 0 || gw_patterns_match (answer->patterns, unit);
}

static gboolean
complain_of_suppressed_unit (gpointer unit, gpointer count, gpointer unused)
{
  gw_complain ("journald suppressed %" G_GSIZE_FORMAT
               " messages from %s, so records may be missing",
               GPOINTER_TO_SIZE (count), (const char *) unit);
  return FALSE;
}

static void
complain_of_suppression (const GwAnswer *answer, const GwSelection *selection)
{
  g_autoptr (GTree) counts = g_tree_new ((GCompareFunc) strcmp);

  for (guint i = 0; i < answer->notices->len; i++)
    {
      const GwRecord *notice = answer->notices->pdata[i];
      char *unit = (char *) notice->key.unit;

      if (notice->kind == GW_KIND_SUPPRESSED && notice->realtime >= answer->since &&
          notice->realtime - GW_RATE_LIMIT_INTERVAL <= selection->until &&
          answer_concerns_unit (answer, selection, unit))
        g_tree_insert (counts, unit,
                       GSIZE_TO_POINTER (GPOINTER_TO_SIZE (g_tree_lookup (counts, unit)) +
                                         gw_record_count_dropped (notice)));
    }
  g_tree_foreach (counts, complain_of_suppressed_unit, NULL);
}

static const char *
selection_suggest_other_manager (const GwSelection *selection)
{
  if (!selection->user)
    return "for user services, add --user";
  if (selection->uid != GW_NONE)
    return "for other users' services, add --uid=all";
  return "for system services, leave out --user";
}

static char *
answer_suggest_where_to_look (const GwAnswer *answer, const GwSelection *selection)
{
  if (gw_answer_lacks_invocation_ids (answer))
    return g_strdup (
        "the journal has no invocation IDs to tell runs apart by; those came with systemd 232");
  return g_strconcat (selection_suggest_other_manager (selection),
                      "; LogLevelMax= in a unit can hide its runs", NULL);
}

static void
complain_of_no_runs (const GwAnswer *answer, const GwOptions *options)
{
  const GwSelection *selection = &options->selection;
  g_autoptr (GString) what = g_string_new ("any unit");
  g_autofree char *hint = answer_suggest_where_to_look (answer, selection);

  for (guint i = 0; i < answer->unmatched->len; i++)
    if (i == 0)
      g_string_assign (what, answer->unmatched->pdata[i]);
    else
      g_string_append_printf (what, " or %s", (char *) answer->unmatched->pdata[i]);

  if (selection->by_offset && answer->unmatched->len == 0)
    {
      gw_complain (
          "found no invocation at the offset %d; without --invocation you see those there are",
          selection->offset);
      return;
    }
  if (selection->only_stops)
    g_string_append (what, " that have ended");
  if (selection->invocation != NULL)
    g_string_append (what, " with that ID");
  if (options->one_boot || selection->since > 0 || selection->until < G_MAXINT64)
    g_string_append (what, " in that time");
  gw_complain ("found no runs of %s (%s)", what->str, hint);
}

/* Returns whether none of @runs is faulty, and otherwise says how many are. */
static gboolean
runs_check (GPtrArray *runs)
{
  guint n_judged = 0, n_faulty = 0;

  for (guint i = 0; i < runs->len; i++)
    {
      n_faulty += gw_run_is_faulty (runs->pdata[i]);
      n_judged += gw_run_is_faulty (runs->pdata[i]) || gw_run_has_ended (runs->pdata[i]);
    }
  if (n_faulty > 0)
    gw_complain ("not clean: %u of %u runs", n_faulty, n_judged);
  return n_faulty == 0;
}

int
gw_report_runs (const GwOptions *options, GwJournal *journal)
{
  const GwSelection *selection = &options->selection;
  g_autoptr (GwAnswer) answer = gw_query (journal, selection);
  gboolean is_written = options->quiet || print_answer (options, journal, answer->runs);
  gboolean is_whole = gw_journal_report_problems (journal, gw_options_get_only_user (options));
  gboolean found_any = answer->found_any && selection->count != 0;
  gboolean found_all = found_any && answer->unmatched->len == 0;

  complain_of_suppression (answer, selection);
  if (!found_all && (selection->count != 0 || options->check))
    complain_of_no_runs (answer, options);

  if (!is_written || gw_journal_has_bad_export (journal) ||
      (!is_whole && (options->check || !found_any)))
    return GW_EXIT_NO_TELLING;
  if (!options->check)
    return EXIT_SUCCESS;
  if (!runs_check (answer->runs))
    return GW_EXIT_NOT_CLEAN;
  return found_all ? EXIT_SUCCESS : GW_EXIT_NO_TELLING;
}

static gboolean
print_shutdowns (const GwOptions *options, const GwJournal *journal, GPtrArray *shutdowns)
{
  g_auto (GwPage) page;

  gw_report_init_page (&page, options, journal);
  for (guint i = 0; i < shutdowns->len; i++)
    {
      if (i > 0 && !options->json)
        gw_page_add (&page, NULL, "\n");
      if (options->json)
        gw_view_shutdown_json (page.text, shutdowns->pdata[i]);
      else
        gw_view_shutdown (&page, shutdowns->pdata[i]);
    }
  return gw_page_print (&page, !options->json);
}

static int
shutdowns_check (GPtrArray *shutdowns)
{
  guint n_steps = 0, n_faulty = 0;
  gboolean are_complete = TRUE;

  for (guint i = 0; i < shutdowns->len; i++)
    {
      const GwShutdown *shutdown = shutdowns->pdata[i];

      are_complete &= shutdown->complete;
      n_steps += shutdown->steps->len;
      for (guint j = 0; j < shutdown->steps->len; j++)
        n_faulty += gw_step_is_faulty (shutdown->steps->pdata[j]);
    }

  if (n_faulty > 0)
    {
      gw_complain ("not clean: %u of %u steps", n_faulty, n_steps);
      return GW_EXIT_NOT_CLEAN;
    }
  if (!are_complete)
    gw_complain ("the journal ends before the shutdown does");
  return are_complete ? EXIT_SUCCESS : GW_EXIT_NO_TELLING;
}

static void
complain_of_no_shutdown (const GwOptions *options, const GwJournal *journal)
{
  if (options->one_boot)
    gw_complain (
        "that boot has no shutdown: it is still running, or it ended in a crash or a power cut");
  else if (journal->is_own && !g_file_test ("/var/log/journal", G_FILE_TEST_IS_DIR))
    gw_complain ("the journal has no shutdown, as it is lost at each one; to keep it, set "
                 "Storage=persistent in journald.conf");
  else
    gw_complain ("the journal has no shutdown");
}

int
gw_report_shutdowns (const GwOptions *options, GwJournal *journal)
{
  g_autoptr (GPtrArray) shutdowns = gw_shutdowns_find (journal);
  gboolean is_written = options->quiet || print_shutdowns (options, journal, shutdowns);
  gboolean is_whole = gw_journal_report_problems (journal, GW_NONE);

  if (shutdowns->len == 0 && is_whole)
    complain_of_no_shutdown (options, journal);
  for (guint i = 0; !options->one_boot && i < shutdowns->len; i++)
    if (((GwShutdown *) shutdowns->pdata[i])->boot->age > 1)
      gw_complain ("a later boot ended with no shutdown, as in a crash or a power cut");

  if (shutdowns->len == 0 || !is_written || gw_journal_has_bad_export (journal) ||
      (options->check && !is_whole))
    return GW_EXIT_NO_TELLING;
  return options->check ? shutdowns_check (shutdowns) : EXIT_SUCCESS;
}
