/* SPDX-License-Identifier: MIT */

/* A shutdown as a picture: what it waited for, and what else was slow or went wrong meanwhile. */

#include "audit/views/table.h"
#include "audit/views/views.h"

/* A step that did not go wrong is shown if it took at least this share of the whole. */
constexpr double NOTABLE_SHARE = 0.02;
constexpr int MOST_OTHERS = 5;

static gint64
step_get_duration (const GwStep *step)
{
  return step->ended - step->began;
}

/* A finished step with the verdict `unknown` does not count, since one damaged file can give a
 * hundred steps that verdict. */
static gboolean
step_went_wrong (const GwStep *step)
{
  return gw_step_is_faulty (step) && (step->run->verdict != GW_VERDICT_UNKNOWN || !step->finished);
}

static gboolean
step_is_notable (const GwStep *step, const GwShutdown *shutdown)
{
  return step_went_wrong (step) ||
         step_get_duration (step) >= NOTABLE_SHARE * (shutdown->ended - shutdown->began);
}

static char *
step_format_name (const GwStep *step)
{
  GString *name = g_string_new (step->run->key.unit);

  if (step->run->key.owner != GW_NONE && step->waited_for)
    g_string_prepend (name, "  ");
  else if (step->run->key.owner != GW_NONE)
    g_string_append_printf (name, " (UID %" G_GINT64_FORMAT ")", step->run->key.owner);
  if (step->is_start)
    g_string_append (name, " (start)");
  return g_string_free (name, FALSE);
}

static void
table_add_step (GwTable *table, const GwPage *page, const GwShutdown *shutdown, const GwStep *step)
{
  GwScale scale = { shutdown->began, shutdown->ended };
  const char *style = gw_step_is_faulty (step) ? gw_run_get_style (step->run) : GW_GREEN;
  g_autofree char *took = gw_format_span (step_get_duration (step));

  gw_table_take (table, NULL, step_format_name (step));
  gw_table_take (table, NULL, g_strconcat (took, step->finished ? "" : "+", NULL));
  gw_table_take (table, style, gw_page_draw_bar (page, scale, step->began, step->ended));
  gw_table_add (table, style, gw_step_get_verdict_name (step));
  gw_table_take (table, NULL, gw_run_describe_culprit (step->run));
}

static void
table_add_heading (GwTable *table, const char *heading, guint n_columns)
{
  for (guint i = 0; i < 2 * n_columns; i++)
    gw_table_add (table, GW_BOLD, i == n_columns ? heading : "");
}

/* Returns the longest step of the chain. For a user's manager, that is the unit that held it up. */
static const GwStep *
shutdown_find_worst_step (const GwShutdown *shutdown)
{
  const GwStep *worst = NULL, *last_of_system = NULL;

  for (guint i = 0; i < shutdown->chain->len; i++)
    {
      const GwStep *step = shutdown->chain->pdata[i];

      if (step->run->key.owner == GW_NONE)
        last_of_system = step;
      if (worst == NULL || step_get_duration (step) > step_get_duration (worst) ||
          (step != last_of_system && worst == last_of_system &&
           2 * step_get_duration (step) > step_get_duration (worst)))
        worst = step;
    }
  return worst;
}

static void
page_add_headline (GwPage *page, const GwShutdown *shutdown)
{
  g_autofree char *began =
      gw_page_format_time (page, gw_shutdown_to_realtime (shutdown, shutdown->began), TRUE);
  g_autofree char *took = gw_format_span (shutdown->ended - shutdown->began);
  const char *host = gw_record_text (shutdown->notice, GW_FIELD_HOSTNAME);

  g_string_append_printf (page->text, "The %s", shutdown->goal);
  if (host != NULL)
    g_string_append_printf (page->text, " of %s", host);
  g_string_append_printf (page->text, " at %s %s ", began,
                          shutdown->complete ? "took" : "had taken");
  gw_page_add (page, GW_BOLD, took);
  gw_page_add (page, NULL, shutdown->complete ? ".\n" : " where the journal ends.\n");
}

static void
page_add_worst_step (GwPage *page, const GwStep *step)
{
  g_autofree char *took = gw_format_span (step_get_duration (step));
  g_autofree char *culprit = gw_run_describe_culprit (step->run);

  g_string_append_printf (page->text, "It waited longest, %s, for ", took);
  gw_page_add (page, GW_BOLD, step->run->key.unit);
  if (step->run->key.owner != GW_NONE)
    g_string_append_printf (page->text, " of UID %" G_GINT64_FORMAT, step->run->key.owner);
  if (culprit != NULL)
    g_string_append_printf (page->text, ": %s", culprit);
  gw_page_add (page, NULL, ".\n");
}

static int
steps_compare_worst_first (gconstpointer a, gconstpointer b)
{
  const GwStep *one = *(GwStep *const *) a, *other = *(GwStep *const *) b;

  if (step_went_wrong (one) != step_went_wrong (other))
    return GW_COMPARE (step_went_wrong (other), step_went_wrong (one));
  return GW_COMPARE (step_get_duration (other), step_get_duration (one));
}

/* Returns the notable steps outside the chain: all that went wrong, and then the longest. */
static GPtrArray *
shutdown_list_others (const GwShutdown *shutdown)
{
  GPtrArray *others = g_ptr_array_new ();

  for (guint i = 0; i < shutdown->steps->len; i++)
    if (!((GwStep *) shutdown->steps->pdata[i])->waited_for &&
        step_is_notable (shutdown->steps->pdata[i], shutdown))
      g_ptr_array_add (others, shutdown->steps->pdata[i]);

  g_ptr_array_sort (others, steps_compare_worst_first);
  while (others->len > MOST_OTHERS && !step_went_wrong (others->pdata[others->len - 1]))
    g_ptr_array_set_size (others, others->len - 1);
  return others;
}

/* Returns how many steps it has shown. */
static guint
page_add_steps (GwPage *page, const GwShutdown *shutdown)
{
  g_autofree char *scale_title = gw_format_scale ((GwScale){ shutdown->began, shutdown->ended });
  const GwColumn columns[] = {
    { "WAITED FOR", GW_COLUMN_NAME, 16 },
    { "TOOK", GW_COLUMN_RIGHT },
    { scale_title },
    { "VERDICT" },
    { "CULPRIT", GW_COLUMN_LEFT, 12 },
  };
  g_autoptr (GwTable) table = gw_table_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GPtrArray) others = shutdown_list_others (shutdown);
  guint n_shown = others->len;

  for (guint i = 0; i < shutdown->chain->len; i++)
    if (step_is_notable (shutdown->chain->pdata[i], shutdown))
      {
        table_add_step (table, page, shutdown, shutdown->chain->pdata[i]);
        n_shown++;
      }

  if (others->len > 0)
    table_add_heading (table, "MEANWHILE", G_N_ELEMENTS (columns));
  for (guint i = 0; i < others->len; i++)
    table_add_step (table, page, shutdown, others->pdata[i]);

  gw_page_add (page, NULL, "\n");
  gw_table_print (table, page);
  return n_shown;
}

void
gw_view_shutdown (GwPage *page, const GwShutdown *shutdown)
{
  g_autofree char *downtime = gw_format_span (gw_shutdown_get_downtime (shutdown));
  const GwStep *worst = shutdown_find_worst_step (shutdown);

  page_add_headline (page, shutdown);
  if (worst != NULL)
    page_add_worst_step (page, worst);
  if (downtime != NULL)
    g_string_append_printf (page->text, "The next boot began %s after that.\n", downtime);
  if (shutdown->steps->len == 0)
    return;

  guint n_hidden = shutdown->steps->len - page_add_steps (page, shutdown);

  if (n_hidden > 0)
    g_string_append_printf (
        page->text, "\nQuicker steps that are left out: %u. --json lists them all.\n", n_hidden);
}
