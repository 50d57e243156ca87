/* SPDX-License-Identifier: MIT */

/* A row for each unit, and the slowest hooks of them all. */

#include "audit/views/table.h"
#include "audit/views/views.h"

constexpr int MOST_HOOKS = 10;

static char *
summary_describe_verdicts (const GwSummary *summary, const char **style)
{
  GString *text = g_string_new (NULL);

  *style = NULL;
  for (GwVerdict verdict = 0; verdict < GW_N_VERDICTS; verdict++)
    if (summary->verdicts[verdict] > 0)
      {
        g_string_append_printf (text, "%s%u %s", text->len > 0 ? ", " : "",
                                summary->verdicts[verdict], gw_verdict_names[verdict]);
        if (*style == NULL && verdict != GW_VERDICT_CLEAN)
          *style = gw_verdict_get_style (verdict);
      }
  return g_string_free (text, FALSE);
}

static void
table_add_trend (GwTable *table, const GwSummary *summary)
{
  double ratio = (double) summary->later_median / MAX (summary->earlier_median, 1);

  if (summary->earlier_median == GW_NONE)
    gw_table_add (table, NULL, NULL);
  else if (ratio >= 2)
    gw_table_take (table, GW_YELLOW, g_strdup_printf (ratio < 10 ? "%.1fx" : "%.0fx", ratio));
  else
    gw_table_take (table, NULL, g_strdup_printf ("%+d%%", (int) (ratio * 100 + 0.5) - 100));
}

static void
table_add_spread (GwTable *table, const GwSpread *spread)
{
  gw_table_take (table, NULL, gw_format_span (spread->median));
  gw_table_take (table, NULL, gw_format_span (spread->p95));
  gw_table_take (table, NULL, gw_format_span (spread->longest));
}

static void
page_add_units (GwPage *page, GPtrArray *summaries)
{
  const GwColumn columns[] = {
    { "UID", GW_COLUMN_RIGHT, .hidden = !page->several_users },
    { "UNIT", GW_COLUMN_NAME, 12 },
    { "RUNS", GW_COLUMN_RIGHT },
    { "MEDIAN", GW_COLUMN_RIGHT },
    { "P95", GW_COLUMN_RIGHT, .hidden = page->several_users && page->width < 100 },
    { "LONGEST", GW_COLUMN_RIGHT },
    { "TREND", GW_COLUMN_RIGHT },
    { "VERDICTS", GW_COLUMN_WRAP, 18 },
  };
  g_autoptr (GwTable) table = gw_table_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < summaries->len; i++)
    {
      const GwSummary *summary = summaries->pdata[i];
      const char *style;
      char *verdicts = summary_describe_verdicts (summary, &style);

      gw_table_take (table, NULL, gw_format_number (summary->owner));
      gw_table_add (table, NULL, summary->unit);
      gw_table_take (table, NULL, gw_format_number (summary->runs));
      table_add_spread (table, &summary->spread);
      table_add_trend (table, summary);
      gw_table_take (table, style, verdicts);
    }
  gw_table_print (table, page);
}

static void
page_add_hooks (GwPage *page, GPtrArray *hooks)
{
  static const GwColumn columns[] = {
    { "SLOWEST HOOKS", GW_COLUMN_LEFT, 16 },
    { "UNIT", GW_COLUMN_NAME, 16 },
    { "STOPS", GW_COLUMN_RIGHT },
    { "MEDIAN", GW_COLUMN_RIGHT },
    { "P95", GW_COLUMN_RIGHT },
    { "LONGEST", GW_COLUMN_RIGHT },
  };
  g_autoptr (GwTable) table = gw_table_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < MIN (hooks->len, MOST_HOOKS); i++)
    {
      const GwHookSummary *hook = hooks->pdata[i];

      gw_table_add (table, NULL, hook->name);
      gw_table_add (table, NULL, hook->unit);
      gw_table_take (table, NULL, gw_format_number (hook->times->len));
      table_add_spread (table, &hook->spread);
    }
  gw_page_add (page, NULL, "\n");
  gw_table_print (table, page);
}

void
gw_view_summary (GwPage *page, GPtrArray *summaries)
{
  g_autoptr (GPtrArray) hooks = g_ptr_array_new ();

  for (guint i = 0; i < summaries->len; i++)
    g_ptr_array_extend (hooks, ((GwSummary *) summaries->pdata[i])->hooks, NULL, NULL);
  g_ptr_array_sort (hooks, gw_hook_summary_compare);

  page_add_units (page, summaries);
  if (hooks->len > 0)
    page_add_hooks (page, hooks);
}
