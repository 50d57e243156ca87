/* SPDX-License-Identifier: MIT */

/* The default view: a row for each run. */

#include "audit/views/table.h"
#include "audit/views/views.h"

/* A hook that takes this much of a stop is worth naming even when all went well. */
constexpr GTimeSpan SLOW = G_TIME_SPAN_SECOND;
constexpr int MOST_SHUTDOWN_STOPS = 5;

/* What the columns need at least, and what HOST or UID adds. */
constexpr int BASIC_WIDTH = 80;
constexpr int EXTRA_WIDTH = 8;

static gboolean
hook_is_failed_optional (const GwHook *hook)
{
  return gw_record_is (hook->record, GW_FIELD_OPTIONAL, "1") &&
         (g_str_equal (hook->outcome, "failed") || g_str_equal (hook->outcome, "timeout"));
}

/* Returns the culprit. For a run with none, it returns an optional hook that went wrong, a reload
 * that failed or a slow hook; or else NULL. */
char *
gw_run_describe_culprit (const GwRun *run)
{
  const GwHook *slowest = NULL;
  gint64 longest = SLOW - 1;

  if (run->culprit != NULL)
    return g_strdup (run->culprit);

  for (guint i = 0; i < run->hooks->len; i++)
    {
      const GwHook *hook = &g_array_index (run->hooks, GwHook, i);

      if (hook_is_failed_optional (hook))
        return g_strconcat ("optional, ", hook->outcome, ": ", hook->name, NULL);
      if (gw_run_get_hook_stop_usec (run, hook) > longest)
        {
          slowest = hook;
          longest = gw_run_get_hook_stop_usec (run, hook);
        }
    }

  if (run->failed_reloads->len > 0)
    return g_strdup_printf (
        "earlier: %s failed",
        g_array_index (run->failed_reloads, GwFailedReload, run->failed_reloads->len - 1).kind);
  if (slowest != NULL)
    return g_strconcat ("slow: ", slowest->name, NULL);
  return NULL;
}

/* A stop that is under way shows its time so far, with a plus sign. */
static char *
run_format_stop (const GwRun *run)
{
  g_autofree char *so_far = gw_format_span (run->stopping_usec);

  if (so_far != NULL)
    return g_strconcat (so_far, "+", NULL);
  return gw_format_span (run->stop_usec);
}

static void
table_add_run (GwTable *table, const GwPage *page, const GwRun *run)
{
  gw_table_take (table, NULL, gw_page_format_time (page, run->last->realtime, FALSE));
  gw_table_take (table, GW_DIM, g_strndup (SD_ID128_TO_STRING (run->key.invocation), 6));
  gw_table_add (table, NULL, run->host);
  gw_table_take (table, NULL, gw_format_number (run->key.owner));
  gw_table_add (table, NULL, run->key.unit);
  gw_table_add (table, NULL, run->trigger);
  gw_table_add (table, NULL, run->reason);
  gw_table_add (table, gw_run_get_style (run), gw_verdict_names[run->verdict]);
  gw_table_take (table, NULL, run_format_stop (run));
  gw_table_take (table, run->culprit == NULL ? GW_DIM : NULL, gw_run_describe_culprit (run));
}

/* As the page gets narrower, RUN goes first, then REASON, and then TRIGGER. */
void
gw_view_list (GwPage *page, GPtrArray *runs)
{
  int spare = page->width - BASIC_WIDTH - EXTRA_WIDTH * (page->several_hosts + page->several_users);
  const GwColumn columns[] = {
    { "WHEN" },
    { "RUN", .hidden = spare < 20 },
    { "HOST", GW_COLUMN_NAME, 6, 10, .hidden = !page->several_hosts },
    { "UID", GW_COLUMN_RIGHT, 5, 5, .hidden = !page->several_users },
    { "UNIT", GW_COLUMN_NAME, 10, 20 },
    { "TRIGGER", GW_COLUMN_LEFT, 0, 8, .hidden = spare < -EXTRA_WIDTH },
    { "REASON", GW_COLUMN_LEFT, 9, 9, .hidden = spare < 0 },
    { "VERDICT", GW_COLUMN_LEFT, 0, 8 },
    { "STOP", GW_COLUMN_RIGHT, 10, 7 },
    { "CULPRIT", GW_COLUMN_LEFT, 8, 20 },
  };
  g_autoptr (GwTable) table = gw_table_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < runs->len; i++)
    table_add_run (table, page, runs->pdata[i]);
  gw_table_print (table, page);
}

/* A stop that never ended held the shutdown up the longest. */
static int
runs_compare_longest_first (gconstpointer a, gconstpointer b)
{
  guint64 one = (*(GwRun *const *) a)->stop_usec, other = (*(GwRun *const *) b)->stop_usec;

  return GW_COMPARE (other, one);
}

/* Lists the longest of the stops that were part of a shutdown, if any were. */
void
gw_view_longest_shutdown_stops (GwPage *page, GPtrArray *runs)
{
  g_autoptr (GPtrArray) stops = g_ptr_array_new ();

  for (guint i = 0; i < runs->len; i++)
    {
      GwRun *run = runs->pdata[i];

      if (g_strcmp0 (run->trigger, "shutdown") == 0 && run->stop_began != GW_NONE)
        g_ptr_array_add (stops, run);
    }
  if (stops->len == 0)
    return;

  g_ptr_array_sort (stops, runs_compare_longest_first);
  g_ptr_array_set_size (stops, MIN (stops->len, MOST_SHUTDOWN_STOPS));
  gw_page_add (page, NULL, "\nWhat the shutdown waited longest for:\n");
  gw_view_list (page, stops);
}
