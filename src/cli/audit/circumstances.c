/* SPDX-License-Identifier: MIT */

/* What a verdict needs from outside the run: whether it is still there, whether the system was going
 * down, and whether journald dropped messages. */

#include "circumstances.h"

#include <errno.h>
#include <unistd.h>

/* A manager keeps a link from each active unit to its invocation, for journald's use. */
GwPresence
gw_run_presence (const GwRun *run)
{
  char invocation[SD_ID128_STRING_MAX] = "";
  sd_id128_t id;

  if (sd_id128_get_machine (&id) < 0 || !sd_id128_equal (id, run->key.machine))
    return GW_PRESENCE_UNKNOWN;
  if (sd_id128_get_boot (&id) < 0 || !sd_id128_equal (id, run->key.boot))
    return GW_PRESENCE_GONE;

  g_autofree char *link =
      run->key.owner == GW_NONE
          ? g_strconcat ("/run/systemd/units/invocation:", run->key.unit, NULL)
          : g_strdup_printf ("/run/user/%" G_GINT64_FORMAT "/systemd/units/invocation:%s",
                             run->key.owner, run->key.unit);

  if (readlink (link, invocation, sizeof invocation - 1) < 0)
    return errno == ENOENT ? GW_PRESENCE_GONE : GW_PRESENCE_UNKNOWN;
  return g_str_equal (invocation, SD_ID128_TO_STRING (run->key.invocation)) ? GW_PRESENCE_ALIVE
                                                                            : GW_PRESENCE_GONE;
}

/* Every table is keyed by a GwRunKey with no invocation; its unit is "" for the boot itself. */
typedef struct
{
  GHashTable *notices;    /* To a GPtrArray of shutdowns or suppressions, oldest first. */
  GHashTable *last_boots; /* A set. */
  GHashTable *succeeded;  /* The set of units that have a later run. */
  gboolean damaged;
} Context;

static GwRunKey
make_key (sd_id128_t machine, sd_id128_t boot, gint64 owner, const char *unit)
{
  return (GwRunKey){ .machine = machine, .boot = boot, .owner = owner, .unit = unit };
}

static GHashTable *
table_new (GDestroyNotify free_value)
{
  return g_hash_table_new_full (gw_run_key_hash, gw_run_key_equal, g_free, free_value);
}

static int
oldest_first (gconstpointer a, gconstpointer b)
{
  const GwRecord *one = *(GwRecord *const *) a, *other = *(GwRecord *const *) b;

  return (one->usec > other->usec) - (one->usec < other->usec);
}

static void
index_notices (Context *self, GPtrArray *records)
{
  g_autoptr (GPtrArray) all = g_ptr_array_new ();

  for (guint i = 0; i < records->len; i++)
    if (GW_KIND_IS_BOOTS (((GwRecord *) records->pdata[i])->kind))
      g_ptr_array_add (all, records->pdata[i]);
  g_ptr_array_sort (all, oldest_first);

  for (guint i = 0; i < all->len; i++)
    {
      GwRecord *record = all->pdata[i];
      GwRunKey key =
          make_key (record->key.machine, record->key.boot, GW_NONE, record->key.unit ?: "");
      GPtrArray *notices = g_hash_table_lookup (self->notices, &key);

      if (notices == NULL)
        g_hash_table_insert (self->notices, g_memdup2 (&key, sizeof key),
                             notices = g_ptr_array_new ());
      g_ptr_array_add (notices, record);
    }
}

/* Returns the notices about @unit in the run's boot, from the run's start on. */
static const GwRecord *const *
find_notices (const Context *self, const GwRun *run, const char *unit, guint *count)
{
  GwRunKey key = make_key (run->key.machine, run->key.boot, GW_NONE, unit);
  GPtrArray *notices = g_hash_table_lookup (self->notices, &key);
  gint64 start = run->first != NULL ? run->first->usec : 0;
  guint low = 0;

  *count = 0;
  if (notices == NULL)
    return NULL;

  for (guint high = notices->len; low < high;)
    if (((GwRecord *) notices->pdata[(low + high) / 2])->usec < start)
      low = (low + high) / 2 + 1;
    else
      high = (low + high) / 2;
  *count = notices->len - low;
  return (const GwRecord *const *) notices->pdata + low;
}

/* A user's services and their manager share the allowance of user@UID.service. */
static gint64
count_suppressed (const Context *self, const GwRun *run)
{
  g_autofree char *user =
      run->key.owner != GW_NONE
          ? g_strdup_printf ("user@%" G_GINT64_FORMAT ".service", run->key.owner)
          : NULL;
  gint64 until = run->end != NULL ? run->end->usec + GW_RATE_LIMIT_INTERVAL : G_MAXINT64;
  gint64 total = 0;
  guint count;
  const GwRecord *const *notices = find_notices (self, run, user ?: run->key.unit, &count);

  for (guint i = 0; i < count && notices[i]->usec <= until; i++)
    total += gw_record_count_dropped (notices[i]);
  return total;
}

/* logind announces a shutdown, but not every shutdown goes through it. The targets are reached only
 * after the services have stopped; their jobs, though, were numbered just before those stops. */
static gboolean
is_part_of (const GwRun *run, const GwRecord *shutdown)
{
  gint64 job = gw_record_number (shutdown, GW_FIELD_JOB_ID);

  if (run->last->usec >= shutdown->usec)
    return TRUE;
  return run->key.owner == GW_NONE && job != GW_NONE &&
         gw_record_number (run->stopping ?: run->stopped, GW_FIELD_JOB_ID) > job;
}

static void
judge (Context *self, GwRun *run)
{
  GwRunKey boot = make_key (run->key.machine, run->key.boot, GW_NONE, "");
  GwRunKey unit = make_key (run->key.machine, run->key.boot, run->key.owner, run->key.unit);
  gboolean is_latest = g_hash_table_add (self->succeeded, g_memdup2 (&unit, sizeof unit));
  GwPresence presence =
      run->result == NULL && run->stopped == NULL ? gw_run_presence (run) : GW_PRESENCE_GONE;
  GwCircumstances circumstances = { .confirmed_alive = presence == GW_PRESENCE_ALIVE };
  guint count;
  const GwRecord *const *shutdowns = find_notices (self, run, "", &count);

  for (guint i = 0; i < count; i++)
    circumstances.shutdown |= is_part_of (run, shutdowns[i]);
  circumstances.alive = presence == GW_PRESENCE_UNKNOWN && is_latest && count == 0 &&
                        g_hash_table_contains (self->last_boots, &boot);
  run->suppressed = count_suppressed (self, run);
  circumstances.records_lost = self->damaged || (run->key.owner != GW_NONE && run->suppressed > 0);
  gw_run_judge (run, &circumstances);
}

/* Judges @runs, which are oldest first, by the shutdowns and suppressions among @records. */
void
gw_runs_judge (GPtrArray *runs, GPtrArray *records, GPtrArray *segments, gboolean damaged)
{
  g_autoptr (GHashTable) notices = table_new ((GDestroyNotify) g_ptr_array_unref);
  g_autoptr (GHashTable) last_boots = table_new (NULL);
  g_autoptr (GHashTable) succeeded = table_new (NULL);
  Context context = { notices, last_boots, succeeded, damaged };

  index_notices (&context, records);
  for (guint i = 0; i < segments->len; i++)
    {
      const GwSegment *segment = segments->pdata[i];
      GwRunKey key = make_key (segment->machine, segment->boot, GW_NONE, "");

      if (segment->last_boot)
        g_hash_table_add (last_boots, g_memdup2 (&key, sizeof key));
    }

  for (guint i = runs->len; i-- > 0;)
    judge (&context, runs->pdata[i]);
}
