/* SPDX-License-Identifier: MIT */

/* The default view: a row for each run. */

#include "views.h"

/* A hook that takes this much of a stop is worth naming even when all went well. */
#define SLOW G_TIME_SPAN_SECOND
#define MOST_SHUTDOWN_STOPS 5

/* For a run with no culprit: an optional hook that went wrong, or else a slow one. */
static char *
describe_notable_hook (const GwRun *run)
{
  const char *name = NULL;
  gint64 longest = SLOW - 1;

  for (guint i = 0; i < run->hooks->len; i++)
    {
      const GwHook *hook = &g_array_index (run->hooks, GwHook, i);
      gint64 usec = gw_run_hook_stop_usec (run, hook);

      if (gw_record_is (hook->record, GW_FIELD_OPTIONAL, "1") &&
          (g_strcmp0 (hook->outcome, "failed") == 0 || g_strcmp0 (hook->outcome, "timeout") == 0))
        return g_strconcat ("optional, ", hook->outcome, ": ", hook->name, NULL);

      name = usec > longest ? hook->name : name;
      longest = MAX (longest, usec);
    }
  return name != NULL ? g_strconcat ("slow: ", name, NULL) : NULL;
}

static void
add_run (GwTable *table, const GwRun *run)
{
  gw_table_take (table, NULL, gw_format_time (run->last->realtime, FALSE));
  gw_table_take (table, GW_DIM, g_strndup (SD_ID128_TO_STRING (run->key.invocation), 6));
  gw_table_add (table, NULL, run->host);
  gw_table_take (table, NULL, gw_format_number (run->key.owner));
  gw_table_add (table, NULL, run->key.unit);
  gw_table_add (table, NULL, run->trigger);
  gw_table_add (table, NULL, run->reason);
  gw_table_add (table, gw_verdict_style (run->verdict), gw_verdict_names[run->verdict]);
  gw_table_take (table, NULL, gw_format_span (run->stop_usec));
  if (run->culprit != NULL)
    gw_table_add (table, NULL, run->culprit);
  else
    gw_table_take (table, GW_DIM, describe_notable_hook (run));
}

void
gw_view_list (GwPage *page, GPtrArray *runs)
{
  gboolean crowded = page->width < (page->several_hosts || page->several_users ? 120 : 100);
  const GwColumn columns[] = {
    { "WHEN" },
    { "RUN", crowded ? GW_COLUMN_HIDDEN : 0 },
    { "HOST", page->several_hosts ? GW_COLUMN_NAME : GW_COLUMN_HIDDEN, 6 },
    { "UID", page->several_users ? GW_COLUMN_RIGHT : GW_COLUMN_HIDDEN, 5 },
    { "UNIT", GW_COLUMN_NAME, 10 },
    { "TRIGGER" },
    { "REASON", GW_COLUMN_LEFT, 9 },
    { "VERDICT" },
    { "STOP", GW_COLUMN_RIGHT, 9 },
    { "CULPRIT", GW_COLUMN_LEFT, 8 },
  };
  g_autoptr (GwTable) table = gw_table_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < runs->len; i++)
    add_run (table, runs->pdata[i]);
  gw_table_print (table, page);
}

/* A stop that never ended held the shutdown up the longest. */
static int
longest_first (gconstpointer a, gconstpointer b)
{
  guint64 one = (*(GwRun *const *) a)->stop_usec, other = (*(GwRun *const *) b)->stop_usec;

  return (one < other) - (one > other);
}

/* Lists the longest of the stops that were part of a shutdown, if any were. */
void
gw_view_shutdown (GwPage *page, GPtrArray *runs)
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

  g_ptr_array_sort (stops, longest_first);
  g_ptr_array_set_size (stops, MIN (stops->len, MOST_SHUTDOWN_STOPS));
  gw_page_add (page, NULL, "\nWhat the shutdown waited longest for:\n");
  gw_view_list (page, stops);
}
