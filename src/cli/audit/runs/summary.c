/* SPDX-License-Identifier: MIT */

/* Sums runs up by unit, across hosts. */

#include "audit/runs/summary.h"

#include "audit/runs/verdict.h"

#include <stdlib.h>
#include <string.h>

/* With fewer stops than this, a trend would be noise. */
constexpr int LEAST_FOR_TREND = 6;

static int
times_compare (const void *a, const void *b)
{
  return GW_COMPARE (*(const gint64 *) a, *(const gint64 *) b);
}

/* Sorts @count of @times from @start on, and takes percentiles by nearest rank. */
static GwSpread
times_find_spread (GArray *times, guint start, gsize count)
{
  if (count == 0)
    return (GwSpread){ GW_NONE, GW_NONE, GW_NONE };

  gint64 *sorted = &g_array_index (times, gint64, start);

  qsort (sorted, count, sizeof *sorted, times_compare);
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
  g_free (((GwSummary *) data)->family);
  g_free (data);
}

/* For sorting a GPtrArray with the slowest first. */
int
gw_hook_summary_compare (gconstpointer a, gconstpointer b)
{
  const GwHookSummary *one = *(GwHookSummary *const *) a, *other = *(GwHookSummary *const *) b;

  if (one->spread.longest != other->spread.longest)
    return GW_COMPARE (other->spread.longest, one->spread.longest);
  return strcmp (one->name, other->name);
}

static int
summaries_compare (gconstpointer a, gconstpointer b)
{
  const GwSummary *one = *(GwSummary *const *) a, *other = *(GwSummary *const *) b;

  if (one->spread.longest != other->spread.longest)
    return GW_COMPARE (other->spread.longest, one->spread.longest);
  if (!g_str_equal (one->unit, other->unit))
    return strcmp (one->unit, other->unit);
  return GW_COMPARE (one->owner, other->owner);
}

static void
summary_add_hooks (GwSummary *self, GHashTable *by_name, const GwRun *run)
{
  for (guint i = 0; i < run->hooks->len; i++)
    {
      const GwHook *hook = &g_array_index (run->hooks, GwHook, i);
      GwHookSummary *summary = g_hash_table_lookup (by_name, hook->name);
      gint64 usec = gw_run_get_hook_stop_usec (run, hook);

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
summary_finish (GwSummary *self)
{
  guint half = self->times->len >= LEAST_FOR_TREND ? self->times->len / 2 : 0;

  self->earlier_median = times_find_spread (self->times, 0, half).median;
  self->later_median = times_find_spread (self->times, self->times->len - half, half).median;
  self->spread = times_find_spread (self->times, 0, self->times->len);

  for (guint i = 0; i < self->hooks->len; i++)
    {
      GwHookSummary *hook = self->hooks->pdata[i];

      hook->spread = times_find_spread (hook->times, 0, hook->times->len);
    }
  g_ptr_array_sort (self->hooks, gw_hook_summary_compare);
}

static void
summary_add_run (GwSummary *self, GHashTable *hooks_by_name, const GwRun *run)
{
  self->verdicts[run->verdict]++;
  self->n_killed += run->killed->len;
  self->n_left += run->left->len;
  self->n_failed_reloads += run->failed_reloads->len;
  self->stopping_usec = MAX (self->stopping_usec, run->stopping_usec);
  if (gw_run_has_ended (run))
    self->last_ended = run;
  if (run->stop_usec != GW_NONE)
    g_array_append_val (self->times, run->stop_usec);
  summary_add_hooks (self, hooks_by_name, run);
}

static GwSummary *
summary_new (const char *family, GPtrArray *runs)
{
  g_autoptr (GHashTable) hooks_by_name = g_hash_table_new (g_str_hash, g_str_equal);
  const GwRunKey *key = &((GwRun *) runs->pdata[0])->key;
  GwSummary *self = g_new (GwSummary, 1);

  *self = (GwSummary){ .unit = key->unit,
                       .family = g_strdup (family),
                       .owner = key->owner,
                       .runs = runs->len,
                       .stopping_usec = GW_NONE,
                       .times = g_array_new (FALSE, FALSE, sizeof (gint64)),
                       .hooks = g_ptr_array_new_with_free_func (hook_summary_free) };
  for (guint i = 0; i < runs->len; i++)
    if (!g_str_equal (((GwRun *) runs->pdata[i])->key.unit, key->unit))
      self->unit = self->family;
  for (guint i = 0; i < runs->len; i++)
    summary_add_run (self, hooks_by_name, runs->pdata[i]);
  summary_finish (self);
  return self;
}

/* A scope's name ends in a number that is new each time, so "session-7.scope" counts as
 * "session-*.scope". The names of other units stay as they are. */
static const char *
unit_get_family (const char *unit, GStringChunk *strings)
{
  const char *dash = strrchr (unit, '-');

  if (!g_str_has_suffix (unit, ".scope") || dash == NULL || strpbrk (dash, "0123456789") == NULL)
    return unit;

  g_autofree char *family = g_strdup_printf ("%.*s-*.scope", (int) (dash - unit), unit);

  return g_string_chunk_insert_const (strings, family);
}

/* Takes @runs oldest first, and returns a GwSummary for each unit, the longest stop first. */
GPtrArray *
gw_summarize (GPtrArray *runs)
{
  g_autoptr (GStringChunk) strings = g_string_chunk_new (256);
  g_autoptr (GHashTable) by_unit = g_hash_table_new_full (gw_run_key_hash, gw_run_key_equal, g_free,
                                                          (GDestroyNotify) g_ptr_array_unref);
  GPtrArray *summaries = g_ptr_array_new_with_free_func (summary_free);
  GHashTableIter iter;
  gpointer key, group;

  for (guint i = 0; i < runs->len; i++)
    {
      GwRun *run = runs->pdata[i];
      GwRunKey unit = { .owner = run->key.owner, .unit = unit_get_family (run->key.unit, strings) };

      if (!g_hash_table_contains (by_unit, &unit))
        g_hash_table_insert (by_unit, g_memdup2 (&unit, sizeof unit), g_ptr_array_new ());
      g_ptr_array_add (g_hash_table_lookup (by_unit, &unit), run);
    }

  for (g_hash_table_iter_init (&iter, by_unit); g_hash_table_iter_next (&iter, &key, &group);)
    g_ptr_array_add (summaries, summary_new (((GwRunKey *) key)->unit, group));
  g_ptr_array_sort (summaries, summaries_compare);
  return summaries;
}
