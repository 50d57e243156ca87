/* SPDX-License-Identifier: MIT */

/* Draws the hooks of a run. Months can lie between its start and its stop, so each has a scale of
 * its own. */

#include "audit/views/table.h"
#include "audit/views/views.h"

typedef enum
{
  PHASE_START,
  PHASE_RUNNING,
  PHASE_STOP,
  N_PHASES
} Phase;

static const char *const phase_titles[N_PHASES] = { "START", "WHILE RUNNING", "STOP" };

/* Returns the last moment that the run is known to have reached. */
static gint64
run_get_horizon (const GwRun *run)
{
  if (run->stopping_usec != GW_NONE && run->stop_began != GW_NONE)
    return run->stop_began + run->stopping_usec;
  return run->last->usec;
}

static gint64
hook_get_end (const GwHook *hook, const GwRun *run)
{
  if (hook->duration == GW_NONE)
    return MAX (run_get_horizon (run), hook->began);
  return hook->began + hook->duration;
}

static Phase
hook_get_phase (const GwHook *hook, const GwRun *run)
{
  if (gw_record_is (hook->record, GW_FIELD_STAGE, "start"))
    return PHASE_START;
  if (run->cause != NULL &&
      (hook->duration == GW_NONE || hook_get_end (hook, run) >= run->stop_began))
    return PHASE_STOP;
  return PHASE_RUNNING;
}

static GwScale
phase_find_scale (Phase phase, const GwRun *run, GPtrArray *hooks)
{
  GwScale scale = { G_MAXINT64, 0 };

  for (guint i = 0; i < hooks->len; i++)
    {
      scale.from = MIN (scale.from, ((GwHook *) hooks->pdata[i])->began);
      scale.to = MAX (scale.to, hook_get_end (hooks->pdata[i], run));
    }
  if (phase == PHASE_STOP)
    return (GwScale){ run->stop_began, MAX (scale.to, run_get_horizon (run)) };
  return scale;
}

static void
table_add_hook (
    GwTable *table, const GwPage *page, const GwRun *run, GwScale scale, const GwHook *hook)
{
  gboolean is_optional = gw_record_is (hook->record, GW_FIELD_OPTIONAL, "1");
  gboolean is_fine = g_str_equal (hook->outcome, "clean") ||
                     g_str_equal (hook->outcome, "cancelled") ||
                     (hook->duration == GW_NONE && !gw_run_has_ended (run));
  const char *style = GW_GREEN;

  if (!is_fine)
    style = is_optional ? GW_YELLOW : GW_RED;

  gw_table_add (table, NULL, hook->name);
  gw_table_add (table, GW_DIM, gw_record_text (hook->record, GW_FIELD_STAGE));
  gw_table_take (table, NULL, gw_format_span (hook->began - scale.from));
  gw_table_take (table, NULL, gw_format_span (hook->duration));
  gw_table_take (table, style,
                 gw_page_draw_bar (page, scale, hook->began, hook_get_end (hook, run)));
  if (is_fine)
    gw_table_add (table, NULL, hook->outcome);
  else
    gw_table_take (table, style,
                   g_strconcat (hook->outcome, is_optional ? " (optional)" : "", NULL));
}

static void
page_add_timeline (GwPage *page, const GwRun *run, Phase phase, GPtrArray *hooks)
{
  GwScale scale = phase_find_scale (phase, run, hooks);
  g_autofree char *scale_title = gw_format_scale (scale);
  const GwColumn columns[] = {
    { phase_titles[phase], GW_COLUMN_LEFT, 12 },
    { "STAGE", GW_COLUMN_LEFT, 8 },
    { "AT", GW_COLUMN_RIGHT },
    { "TOOK", GW_COLUMN_RIGHT },
    { scale_title },
    { "OUTCOME", GW_COLUMN_LEFT, 10 },
  };
  g_autoptr (GwTable) table = gw_table_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < hooks->len; i++)
    table_add_hook (table, page, run, scale, hooks->pdata[i]);
  gw_page_add (page, NULL, "\n");
  gw_table_print (table, page);

  for (guint i = 0; i < hooks->len; i++)
    {
      const GwHook *hook = hooks->pdata[i];
      const char *error = gw_record_text (hook->record, GW_FIELD_ERROR);

      if (error != NULL)
        g_string_append_printf (page->text, "  %s: %s\n", hook->name, error);
    }
}

void
gw_view_timelines (GwPage *page, const GwRun *run)
{
  for (Phase phase = 0; phase < N_PHASES; phase++)
    {
      g_autoptr (GPtrArray) hooks = g_ptr_array_new ();

      for (guint i = 0; i < run->hooks->len; i++)
        if (hook_get_phase (&g_array_index (run->hooks, GwHook, i), run) == phase)
          g_ptr_array_add (hooks, &g_array_index (run->hooks, GwHook, i));
      if (hooks->len > 0)
        page_add_timeline (page, run, phase, hooks);
    }
}
