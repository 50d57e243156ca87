/* SPDX-License-Identifier: MIT */

/* Start jobs that fail before they run anything: a dependency fails, an assertion fails, or the job
 * times out in the queue. Such a refusal leaves the unit down, and counts against its last run.
 *
 * The manager logs a refusal under that run's invocation ID only if it has kept the unit loaded
 * since, as it does in a restart. After a separate stop, it has usually forgotten the ID. A refusal
 * with none is called a stray here, and belongs to the invocation that the manager named last. */

#include "audit/runs/refusals.h"

/* Returns "dependency", "assert" or "timeout" if @record is of a refusal, or else NULL. */
const char *
gw_record_get_refusal (const GwRecord *record)
{
  if (record == NULL || record->kind != GW_KIND_START_FAILED)
    return NULL;

  const char *result = gw_record_text (record, GW_FIELD_JOB_RESULT);

  return result != NULL && g_strv_contains (gw_refusal_results, result) ? result : NULL;
}

static gboolean
record_is_stray (const GwRecord *record)
{
  return gw_record_get_refusal (record) != NULL && sd_id128_is_null (record->key.invocation);
}

static GwRunKey
record_get_unit_key (const GwRecord *record)
{
  return (
      GwRunKey){ .boot = record->key.boot, .owner = record->key.owner, .unit = record->key.unit };
}

/* Returns a table from the key of each unit that has strays to all the manager's records of it. */
static GHashTable *
records_group_around_strays (GPtrArray *records)
{
  GHashTable *by_unit = g_hash_table_new_full (gw_run_key_hash, gw_run_key_equal, g_free,
                                               (GDestroyNotify) g_ptr_array_unref);

  for (guint i = 0; i < records->len; i++)
    if (record_is_stray (records->pdata[i]))
      {
        GwRunKey key = record_get_unit_key (records->pdata[i]);

        g_hash_table_insert (by_unit, g_memdup2 (&key, sizeof key), g_ptr_array_new ());
      }
  if (g_hash_table_size (by_unit) == 0)
    return by_unit;

  for (guint i = 0; i < records->len; i++)
    {
      GwRecord *record = records->pdata[i];

      if (!GW_KIND_IS_FROM_MANAGER (record->kind))
        continue;

      GwRunKey key = record_get_unit_key (record);
      GPtrArray *of_unit = g_hash_table_lookup (by_unit, &key);

      if (of_unit != NULL)
        g_ptr_array_add (of_unit, record);
    }
  return by_unit;
}

static void
strays_add_of_unit (GHashTable *strays, GPtrArray *records)
{
  GwRecord *last_with_id = NULL;

  g_ptr_array_sort (records, gw_records_compare_by_time);
  for (guint i = 0; i < records->len; i++)
    {
      GwRecord *record = records->pdata[i];

      if (!sd_id128_is_null (record->key.invocation))
        last_with_id = record;
      else if (last_with_id != NULL && record_is_stray (record))
        g_hash_table_insert (strays, record, last_with_id);
    }
}

/* Returns a table from each stray among @records to a record of the invocation that it belongs to.
 * A stray that follows no invocation in its boot is left out. */
GHashTable *
gw_refusals_map_strays (GPtrArray *records)
{
  g_autoptr (GHashTable) by_unit = records_group_around_strays (records);
  GHashTable *strays = g_hash_table_new (NULL, NULL);
  GHashTableIter iter;
  gpointer of_unit;

  for (g_hash_table_iter_init (&iter, by_unit); g_hash_table_iter_next (&iter, NULL, &of_unit);)
    strays_add_of_unit (strays, of_unit);
  return strays;
}

/* Adds to the records of @scan the strays that it missed because it ended early or went by
 * invocation, for the set of names @units. The units' records before each stray come too, as they
 * tell whose it is. Returns whether there were any. */
gboolean
gw_refusals_scan_strays (const GwScan *scan, GHashTable *units, GPtrArray *segments)
{
  gint64 since = scan->by_invocation ? scan->since : scan->until;
  g_autoptr (GPtrArray) refusals = gw_scan_refusals (since, segments);
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  GwScan rest = { scan->managers, names, FALSE, since, since, GW_NONE, scan->records };

  for (guint i = 0; i < refusals->len; i++)
    {
      const GwRecord *record = refusals->pdata[i];

      if (!record_is_stray (record) || !g_hash_table_contains (units, record->key.unit))
        continue;
      g_ptr_array_add (names, (char *) record->key.unit);
      rest.until = MAX (rest.until, record->realtime);
    }

  if (names->len > 0)
    gw_scan_runs (&rest, segments);
  return names->len > 0;
}
