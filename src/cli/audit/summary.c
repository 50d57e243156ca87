/* SPDX-License-Identifier: MIT */

/* Sums runs up by service, across hosts. */

#include "summary.h"

#include <stdlib.h>

/* With fewer stops than this, a trend would be noise. */
#define LEAST_FOR_TREND 6

static int
compare_times (const void *a, const void *b)
{
  return (*(const gint64 *) a > *(const gint64 *) b) - (*(const gint64 *) a < *(const gint64 *) b);
}

/* Sorts @count of @times from @start on, and takes percentiles by nearest rank. */
static GwSpread
find_spread (GArray *times, guint start, gsize count)
{
  if (count == 0)
    return (GwSpread){ GW_NONE, GW_NONE, GW_NONE };

  gint64 *sorted = &g_array_index (times, gint64, start);

  qsort (sorted, count, sizeof *sorted, compare_times);
  return (GwSpread){ (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
                     sorted[(count * 95 + 99) / 100 - 1], sorted[count - 1] };
}

static void
hook_summary_free (gpointer data)
{
  g_array_unref (((GwHookSummary *) data)->times);
  g_free (data);
}

static void
summary_free (gpointer data)
{
  g_array_unref (((GwSummary *) data)->times);
  g_ptr_array_unref (((GwSummary *) data)->hooks);
  g_free (data);
}

/* For sorting a GPtrArray with the slowest first. */
int
gw_hook_summary_compare (gconstpointer a, gconstpointer b)
{
  const GwHookSummary *one = *(GwHookSummary *const *) a, *other = *(GwHookSummary *const *) b;

  return compare_times (&other->spread.longest, &one->spread.longest)
             ?: strcmp (one->name, other->name);
}

static int
compare_summaries (gconstpointer a, gconstpointer b)
{
  const GwSummary *one = *(GwSummary *const *) a, *other = *(GwSummary *const *) b;

  return compare_times (&other->spread.longest, &one->spread.longest) ?: strcmp (one->unit, other->unit) ?: compare_times (&one->owner, &other->owner);
}

static void
add_hooks (GwSummary *self, GHashTable *by_name, const GwRun *run)
{
  for (guint i = 0; i < run->hooks->len; i++)
    {
      const GwHook *hook = &g_array_index (run->hooks, GwHook, i);
      GwHookSummary *summary = g_hash_table_lookup (by_name, hook->name);
      gint64 usec = gw_run_hook_stop_usec (run, hook);

      if (usec == GW_NONE)
        continue;
      if (summary == NULL)
        {
          summary = g_new (GwHookSummary, 1);
          *summary =
              (GwHookSummary){ self->unit, hook->name, g_array_new (FALSE, FALSE, sizeof usec) };
          g_hash_table_insert (by_name, (char *) hook->name, summary);
          g_ptr_array_add (self->hooks, summary);
        }
      g_array_append_val (summary->times, usec);
    }
}

static void
finish (GwSummary *self)
{
  guint half = self->times->len >= LEAST_FOR_TREND ? self->times->len / 2 : 0;

  self->earlier_median = find_spread (self->times, 0, half).median;
  self->later_median = find_spread (self->times, self->times->len - half, half).median;
  self->spread = find_spread (self->times, 0, self->times->len);

  for (guint i = 0; i < self->hooks->len; i++)
    {
      GwHookSummary *hook = self->hooks->pdata[i];

      hook->spread = find_spread (hook->times, 0, hook->times->len);
    }
  g_ptr_array_sort (self->hooks, gw_hook_summary_compare);
}

static GwSummary *
summarize_unit (GPtrArray *runs)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  const GwRunKey *key = &((GwRun *) runs->pdata[0])->key;
  GwSummary *self = g_new (GwSummary, 1);

  *self = (GwSummary){ .unit = key->unit,
                       .owner = key->owner,
                       .runs = runs->len,
                       .times = g_array_new (FALSE, FALSE, sizeof (gint64)),
                       .hooks = g_ptr_array_new_with_free_func (hook_summary_free) };
  for (guint i = 0; i < runs->len; i++)
    {
      const GwRun *run = runs->pdata[i];

      self->verdicts[run->verdict]++;
      if (run->stop_usec != GW_NONE)
        g_array_append_val (self->times, run->stop_usec);
      add_hooks (self, by_name, run);
    }
  finish (self);
  return self;
}

/* Takes @runs oldest first, and returns a GwSummary for each service, the longest stop first. */
GPtrArray *
gw_summarize (GPtrArray *runs)
{
  g_autoptr (GHashTable) by_unit = g_hash_table_new_full (gw_run_key_hash, gw_run_key_equal, g_free,
                                                          (GDestroyNotify) g_ptr_array_unref);
  GPtrArray *summaries = g_ptr_array_new_with_free_func (summary_free);
  GHashTableIter iter;
  gpointer group;

  for (guint i = 0; i < runs->len; i++)
    {
      GwRun *run = runs->pdata[i];
      GwRunKey key = { .owner = run->key.owner, .unit = run->key.unit };

      if ((group = g_hash_table_lookup (by_unit, &key)) == NULL)
        g_hash_table_insert (by_unit, g_memdup2 (&key, sizeof key), group = g_ptr_array_new ());
      g_ptr_array_add (group, run);
    }

  for (g_hash_table_iter_init (&iter, by_unit); g_hash_table_iter_next (&iter, NULL, &group);)
    g_ptr_array_add (summaries, summarize_unit (group));
  g_ptr_array_sort (summaries, compare_summaries);
  return summaries;
}
