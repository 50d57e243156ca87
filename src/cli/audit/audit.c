/* SPDX-License-Identifier: MIT */

/* `gracewell audit`. From the bottom up: files.c and journal.c open the journal, scan.c reads entries
 * through its indexes, entry.c and trust.c make records of them, join.c and run.c make runs of those,
 * circumstances.c and verdict.c judge the runs, query.c picks the ones asked for, and the views print
 * them. */

#include "circumstances.h"
#include "commands.h"
#include "query.h"
#include "scan.h"
#include "text.h"
#include "views.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define EXIT_NOT_CLEAN 1
#define EXIT_NO_TELLING 2

static GwPage
describe_page (const GwOptions *options, GPtrArray *runs)
{
  GwPage page = { .text = g_string_new (NULL),
                  .width = 100,
                  .unicode = g_get_console_charset (NULL),
                  .several_users = options->user && options->uid == GW_NONE };
  sd_id128_t here = SD_ID128_NULL;
  struct winsize size;

  if (ioctl (STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    page.width = MAX (size.ws_col, 80);
  page.colour = isatty (STDOUT_FILENO) && *(g_getenv ("NO_COLOR") ?: "") == '\0' &&
                g_strcmp0 (g_getenv ("TERM"), "dumb") != 0;

  sd_id128_get_machine (&here);
  for (guint i = 0; i < runs->len; i++)
    page.several_hosts |= !sd_id128_equal (((GwRun *) runs->pdata[i])->key.machine, here);
  return page;
}

static void
render_runs (GwPage *page, const GwOptions *options, GPtrArray *oldest_first)
{
  g_autoptr (GPtrArray) runs = g_ptr_array_sized_new (oldest_first->len);

  for (guint i = 0; i < oldest_first->len; i++)
    g_ptr_array_add (runs, oldest_first->pdata[options->reverse ? oldest_first->len - 1 - i : i]);

  if (options->view == GW_VIEW_LIST && !options->json)
    {
      gw_view_list (page, runs);
      return;
    }

  for (guint i = 0; i < runs->len; i++)
    if (options->json)
      gw_view_run_json (page->text, runs->pdata[i]);
    else
      {
        gw_page_add (page, NULL, i > 0 ? "\n" : "");
        gw_view_detail (page, runs->pdata[i]);
      }
}

static void
render_summary (GwPage *page, const GwOptions *options, GPtrArray *runs)
{
  g_autoptr (GPtrArray) summaries = gw_summarize (runs);

  if (!options->json)
    gw_view_summary (page, summaries);
  if (!options->json && options->one_boot)
    gw_view_shutdown (page, runs);
  for (guint i = 0; options->json && i < summaries->len; i++)
    gw_view_summary_json (page->text, summaries->pdata[i]);
}

/* JSON is UTF-8 in any locale. Other text is converted, lest its bytes be controls to the terminal. */
static gboolean
print (const GwOptions *options, GPtrArray *runs)
{
  GwPage page = describe_page (options, runs);
  g_autoptr (GString) text = page.text;

  if (options->view == GW_VIEW_SUMMARY)
    render_summary (&page, options, runs);
  else
    render_runs (&page, options, runs);

  if (options->json)
    fputs (text->str, stdout);
  else
    g_print ("%s", text->str);
  if (fflush (stdout) == 0 && !ferror (stdout))
    return TRUE;

  gw_complain ("cannot write the report: %s", g_strerror (errno));
  return FALSE;
}

static gboolean
concerns (const GwOptions *options, GPtrArray *patterns, const char *unit)
{
  g_autofree char *manager = g_strdup_printf ("user@%" G_GINT64_FORMAT ".service", options->uid);

  if (options->user)
    return g_pattern_match_simple (options->uid != GW_NONE ? manager : "user@*.service", unit);
  return patterns->len == 0 || gw_patterns_match (patterns, unit);
}

static gboolean
report_suppressed_unit (gpointer unit, gpointer count, gpointer unused)
{
  gw_complain ("journald suppressed %" G_GSIZE_FORMAT
               " messages from %s, so records may be missing",
               GPOINTER_TO_SIZE (count), (const char *) unit);
  return FALSE;
}

static void
report_suppressed (const GwOptions *options, const GwAnswer *answer)
{
  g_autoptr (GTree) counts = g_tree_new ((GCompareFunc) strcmp);

  for (guint i = 0; i < answer->records->len; i++)
    {
      const GwRecord *record = answer->records->pdata[i];
      char *unit = (char *) record->key.unit;

      if (record->kind == GW_KIND_SUPPRESSED && record->realtime >= answer->since &&
          record->realtime - GW_RATE_LIMIT_INTERVAL <= options->until &&
          concerns (options, answer->patterns, unit))
        g_tree_insert (counts, unit,
                       GSIZE_TO_POINTER (GPOINTER_TO_SIZE (g_tree_lookup (counts, unit)) +
                                         gw_record_count_dropped (record)));
    }
  g_tree_foreach (counts, report_suppressed_unit, NULL);
}

static void
report_no_runs (const GwOptions *options, GPtrArray *names)
{
  g_autoptr (GString) units = g_string_new (NULL);
  gboolean narrowed = options->one_boot || options->since > 0 || options->until < G_MAXINT64;

  for (guint i = 0; i < names->len; i++)
    g_string_append_printf (units, "%s%s", i == 0 ? "" : " or ", (char *) names->pdata[i]);
  gw_complain ("found no runs of %s%s%s (%s)", units->len > 0 ? units->str : "any service",
               options->invocation != NULL ? " with that ID" : "", narrowed ? " in that time" : "",
               !options->user            ? "for user services, add --user"
               : options->uid != GW_NONE ? "for other users' services, add --uid=all"
                                         : "for system services, leave out --user");
}

static int
check (GPtrArray *runs, gboolean found_all)
{
  guint ended = 0, clean = 0;

  for (guint i = 0; i < runs->len; i++)
    {
      ended += ((GwRun *) runs->pdata[i])->verdict != GW_VERDICT_RUNNING;
      clean += ((GwRun *) runs->pdata[i])->verdict == GW_VERDICT_CLEAN;
    }
  if (clean == ended)
    return found_all ? EXIT_SUCCESS : EXIT_NO_TELLING;

  gw_complain ("not clean: %u of %u that ended", ended - clean, ended);
  return EXIT_NOT_CLEAN;
}

static int
audit (GwJournal *journal, const GwOptions *options)
{
  g_autoptr (GwAnswer) answer = gw_query (journal, options);
  gboolean written = answer->runs->len == 0 || options->quiet || print (options, answer->runs);
  gboolean whole = gw_journal_report_problems (journal, options);
  gboolean found_all = answer->runs->len > 0 && answer->unmatched->len == 0;

  report_suppressed (options, answer);
  if (!found_all && (options->count != 0 || options->check))
    report_no_runs (options, answer->unmatched);

  if (!written || (!whole && answer->runs->len == 0))
    return EXIT_NO_TELLING;
  if (!options->check)
    return EXIT_SUCCESS;
  return whole ? check (answer->runs, found_all) : EXIT_NO_TELLING;
}

/* Says why there is nothing to read, if so. */
static gboolean
prepare (GwJournal *journal, const GwOptions *options)
{
  gboolean empty = journal->segments->len == 0;

  if (!empty && (!options->one_boot ||
                 gw_journal_select_boot (journal, options->boot_id, options->boot_offset)))
    return TRUE;
  if (!gw_journal_report_problems (journal, options) && empty)
    return FALSE;

  if (!empty)
    gw_complain ("the journal has no such boot; 'journalctl --list-boots' shows those it has");
  else if (journal->files->len > 0)
    gw_complain ("the journal is empty");
  else
    gw_complain ("found no journal files in %s",
                 options->directory ?: "/var/log/journal or /run/log/journal");
  return FALSE;
}

int
gw_audit_main (int argc, char **argv)
{
  g_auto (GwOptions) options = { 0 };
  int status;

  if (!gw_options_parse (&options, argc, argv, &status))
    return status;

  g_autoptr (GwJournal) journal = gw_journal_open (&options);

  return prepare (journal, &options) ? audit (journal, &options) : EXIT_NO_TELLING;
}
