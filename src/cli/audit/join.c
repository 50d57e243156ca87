/* SPDX-License-Identifier: MIT */

/* Sorts records into runs. They may come in any order, and more than once. */

#include "run.h"

#include <string.h>

guint
gw_run_key_hash (gconstpointer key)
{
  const GwRunKey *self = key;

  return (g_str_hash (self->unit) * 31 + self->machine.qwords[0]) * 31 + self->boot.qwords[0] +
         (self->invocation.qwords[0] ^ self->invocation.qwords[1]) % G_MAXINT32 + self->owner;
}

gboolean
gw_run_key_equal (gconstpointer a, gconstpointer b)
{
  const GwRunKey *one = a, *other = b;

  return sd_id128_equal (one->invocation, other->invocation) && one->owner == other->owner &&
         sd_id128_equal (one->machine, other->machine) && sd_id128_equal (one->boot, other->boot) &&
         g_str_equal (one->unit, other->unit);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int
compare_records (gconstpointer a, gconstpointer b)
{
  const GwRecord *one = *(GwRecord *const *) a, *other = *(GwRecord *const *) b;

  return COMPARE (one->usec, other->usec)     ?:
         COMPARE (one->kind, other->kind)     ?:
         COMPARE (one->pid, other->pid)       ?:
         COMPARE (other->backed, one->backed) ?:
         COMPARE (gw_record_number (one, GW_FIELD_HOOK_ID), gw_record_number (other, GW_FIELD_HOOK_ID)) ?:
         g_strcmp0 (gw_record_text (one, GW_FIELD_HOOK), gw_record_text (other, GW_FIELD_HOOK));
}

static int
compare_runs (gconstpointer a, gconstpointer b)
{
  const GwRun *one = *(GwRun *const *) a, *other = *(GwRun *const *) b;

  return COMPARE (one->last->realtime, other->last->realtime)
             ?: memcmp (&one->key, &other->key, G_STRUCT_OFFSET (GwRunKey, unit));
}

static void
sort_and_drop_repeats (GPtrArray *records)
{
  guint kept = 1;

  g_ptr_array_sort (records, compare_records);
  for (guint i = 1; i < records->len; i++)
    if (compare_records (&records->pdata[kept - 1], &records->pdata[i]) != 0)
      records->pdata[kept++] = records->pdata[i];
  g_ptr_array_set_size (records, kept);
}

static void
add_backed (GHashTable *runs, GwRecord *record)
{
  GwRun *run = g_hash_table_lookup (runs, &record->key);

  if (run == NULL)
    {
      run = gw_run_new (&record->key);
      g_hash_table_insert (runs, &run->key, run);
    }
  g_ptr_array_add (run->records, record);
}

/* A claim never makes a run. With no cgroup to go by, it may be about the sender's own manager. */
static void
add_claim (GHashTable *runs, GwRecord *record)
{
  GwRunKey key = record->key;
  GwRun *run = g_hash_table_lookup (runs, &key);

  if (run == NULL && gw_record_text (record, GW_FIELD_TRUSTED_UNIT) == NULL)
    {
      key.owner = gw_record_number (record, GW_FIELD_UID);
      run = g_hash_table_lookup (runs, &key);
    }
  if (run != NULL)
    g_ptr_array_add (run->records, record);
}

/* Returns the runs, oldest first and not yet judged. They borrow from @records. */
GPtrArray *
gw_runs_join (GPtrArray *records)
{
  g_autoptr (GHashTable) by_key = g_hash_table_new (gw_run_key_hash, gw_run_key_equal);
  GPtrArray *runs = g_ptr_array_new_with_free_func ((GDestroyNotify) gw_run_free);
  GHashTableIter iter;
  gpointer run;

  for (guint i = 0; i < records->len; i++)
    {
      GwRecord *record = records->pdata[i];

      if (record->backed && !GW_KIND_IS_BOOTS (record->kind))
        add_backed (by_key, record);
    }
  for (guint i = 0; i < records->len; i++)
    if (!((GwRecord *) records->pdata[i])->backed)
      add_claim (by_key, records->pdata[i]);

  for (g_hash_table_iter_init (&iter, by_key); g_hash_table_iter_next (&iter, NULL, &run);)
    {
      sort_and_drop_repeats (((GwRun *) run)->records);
      gw_run_read_records (run);
      g_ptr_array_add (runs, run);
    }
  g_ptr_array_sort (runs, compare_runs);
  return runs;
}
