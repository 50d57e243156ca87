/* SPDX-License-Identifier: MIT */

/* Sorts records by invocation. They may come in any order, and more than once. */

#include "audit/runs/join.h"

#include "audit/runs/instances.h"
#include "audit/runs/refusals.h"

#include <string.h>

static int
records_compare_text (const GwRecord *one, const GwRecord *other)
{
  static const GwField fields[] = { GW_FIELD_HOOK_ID, GW_FIELD_HOOK, GW_FIELD_PROCESS_PID,
                                    GW_FIELD_MESSAGE };
  int order = GW_COMPARE (gw_record_number (one, GW_FIELD_HOOK_ID),
                          gw_record_number (other, GW_FIELD_HOOK_ID));

  for (gsize i = 0; i < G_N_ELEMENTS (fields) && order == 0; i++)
    order = g_strcmp0 (gw_record_text (one, fields[i]), gw_record_text (other, fields[i]));
  return order;
}

/* Orders by time. Only two copies of the same record are equal. */
static int
records_compare (gconstpointer a, gconstpointer b)
{
  const GwRecord *one = *(GwRecord *const *) a, *other = *(GwRecord *const *) b;

  if (one->usec != other->usec)
    return GW_COMPARE (one->usec, other->usec);
  if (one->kind != other->kind)
    return GW_COMPARE (one->kind, other->kind);
  if (one->pid != other->pid)
    return GW_COMPARE (one->pid, other->pid);
  if (one->proof != other->proof)
    return GW_COMPARE (other->proof, one->proof);
  return records_compare_text (one, other);
}

static int
runs_compare (gconstpointer a, gconstpointer b)
{
  const GwRun *one = *(GwRun *const *) a, *other = *(GwRun *const *) b;
  int order = GW_COMPARE (one->last->realtime, other->last->realtime);

  if (order == 0)
    order = memcmp (&one->key, &other->key, G_STRUCT_OFFSET (GwRunKey, unit));
  if (order == 0)
    order = strcmp (one->key.unit, other->key.unit);
  return order;
}

static void
records_sort_and_drop_repeats (GPtrArray *records)
{
  guint n_kept = 1;

  g_ptr_array_sort (records, records_compare);
  for (guint i = 1; i < records->len; i++)
    if (records_compare (&records->pdata[n_kept - 1], &records->pdata[i]) != 0)
      records->pdata[n_kept++] = records->pdata[i];
  g_ptr_array_set_size (records, n_kept);
}

/* The boot tells machines apart. Their IDs would not do, as one can change early in a boot. */
static GwRunKey
record_get_invocation_key (const GwRecord *record)
{
  GwRunKey key = record->key;

  key.machine = SD_ID128_NULL;
  return key;
}

/* @strays is from gw_refusals_map_strays(). */
static void
invocations_add_proven (GHashTable *invocations, GwRecord *record, GHashTable *strays)
{
  GwRunKey key = record_get_invocation_key (g_hash_table_lookup (strays, record) ?: record);
  GPtrArray *records = g_hash_table_lookup (invocations, &key);

  if (records == NULL)
    {
      records = g_ptr_array_sized_new (16);
      g_hash_table_insert (invocations, g_memdup2 (&key, sizeof key), records);
    }
  g_ptr_array_add (records, record);
}

/* A claim never makes a run. With no cgroup to go by, it may be about the sender's own manager. */
static void
invocations_add_claim (GHashTable *invocations, GwRecord *record)
{
  GwRunKey key = record_get_invocation_key (record);
  GPtrArray *records = g_hash_table_lookup (invocations, &key);

  if (records == NULL && record->proof == GW_PROOF_NONE)
    {
      key.owner = gw_record_number (record, GW_FIELD_UID);
      records = g_hash_table_lookup (invocations, &key);
    }
  if (records != NULL)
    g_ptr_array_add (records, record);
}

/* A mount that is busy stays mounted under the same invocation. The next attempt is another run. */
static void
add_runs_of_each_attempt (const GwRunKey *key, GPtrArray *records, GPtrArray *runs)
{
  g_autoptr (GPtrArray) attempt = g_ptr_array_sized_new (records->len);
  gboolean stop_failed = FALSE;

  for (guint i = 0; i < records->len; i++)
    {
      GwRecord *record = records->pdata[i];

      if (stop_failed && record->kind == GW_KIND_STOPPING)
        {
          gw_invocation_add_runs (key, attempt, runs);
          g_ptr_array_set_size (attempt, 0);
          stop_failed = FALSE;
        }
      if (record->kind == GW_KIND_STOPPED)
        stop_failed = gw_record_is (record, GW_FIELD_JOB_RESULT, "failed");
      g_ptr_array_add (attempt, record);
    }
  gw_invocation_add_runs (key, attempt, runs);
}

/* Returns the runs, oldest first and not yet judged. They borrow from @records. */
GPtrArray *
gw_runs_join (GPtrArray *records)
{
  g_autoptr (GHashTable) invocations = g_hash_table_new_full (
      gw_run_key_hash, gw_run_key_equal, g_free, (GDestroyNotify) g_ptr_array_unref);
  g_autoptr (GHashTable) strays = gw_refusals_map_strays (records);
  GPtrArray *runs = g_ptr_array_new_with_free_func ((GDestroyNotify) gw_run_free);
  GHashTableIter iter;
  gpointer key, group;

  for (guint i = 0; i < records->len; i++)
    {
      GwRecord *record = records->pdata[i];

      if (record->proof == GW_PROOF_FULL && !GW_KIND_IS_NOTICE (record->kind))
        invocations_add_proven (invocations, record, strays);
    }
  for (guint i = 0; i < records->len; i++)
    if (((GwRecord *) records->pdata[i])->proof != GW_PROOF_FULL)
      invocations_add_claim (invocations, records->pdata[i]);

  for (g_hash_table_iter_init (&iter, invocations); g_hash_table_iter_next (&iter, &key, &group);)
    {
      records_sort_and_drop_repeats (group);
      add_runs_of_each_attempt (key, group, runs);
    }
  g_ptr_array_sort (runs, runs_compare);
  return runs;
}
