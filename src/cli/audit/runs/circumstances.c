/* SPDX-License-Identifier: MIT */

/* What a verdict needs from outside the run: whether it is still there, whether the system was
 * going down, and whether journald dropped messages. */

#include "audit/runs/circumstances.h"

#include "audit/runs/verdict.h"

typedef struct
{
  const GwJournal *journal;
  GwPresenceCache *presence;
  gboolean is_damaged;
  GHashTable *notices;     /* From a notice_key() to a GPtrArray of records, oldest first. */
  GHashTable *successions; /* From a unit_key() to a Succession. */
} Context;

/* Where the judging of one unit's runs has got to. */
typedef struct
{
  const GwRun *current;
  const GwRun *next; /* (nullable) Of the invocation after that of @current. */
} Succession;

/* Some of the notices in a GPtrArray. */
typedef struct
{
  GwRecord **records;
  guint count;
} Notices;

static GwRunKey
unit_key (const GwRunKey *key)
{
  return (GwRunKey){
    .machine = key->machine, .boot = key->boot, .owner = key->owner, .unit = key->unit
  };
}

/* The kind takes the place of the owner. */
static GwRunKey
notice_key (const GwRunKey *key, GwKind kind, const char *unit)
{
  return (GwRunKey){ .machine = key->machine, .boot = key->boot, .owner = kind, .unit = unit };
}

static void
context_add_notice (Context *self, GwRecord *record, const char *unit)
{
  GwRunKey key = notice_key (&record->key, record->kind, unit);
  GPtrArray *notices = g_hash_table_lookup (self->notices, &key);

  if (notices == NULL)
    {
      notices = g_ptr_array_new ();
      g_hash_table_insert (self->notices, g_memdup2 (&key, sizeof key), notices);
    }
  g_ptr_array_add (notices, record);
}

static gboolean
record_stops_user_manager (const GwRecord *record)
{
  return record->kind == GW_KIND_STOPPING && record->key.owner == GW_NONE &&
         g_str_has_prefix (record->key.unit, "user@");
}

static void
context_index_notices (Context *self, GPtrArray *records)
{
  GHashTableIter iter;
  gpointer notices;

  for (guint i = 0; i < records->len; i++)
    {
      GwRecord *record = records->pdata[i];

      if (record->kind == GW_KIND_SHUTDOWN || record->kind == GW_KIND_USER_MANAGER_EXIT)
        context_add_notice (self, record, "");
      else if (record->kind == GW_KIND_SUPPRESSED || record_stops_user_manager (record))
        context_add_notice (self, record, record->key.unit);
    }

  for (g_hash_table_iter_init (&iter, self->notices);
       g_hash_table_iter_next (&iter, NULL, &notices);)
    g_ptr_array_sort (notices, gw_records_compare_by_time);
}

/* Returns the notices of @kind about @unit in the run's boot, from the run's start on. */
static Notices
context_find_notices (const Context *self, const GwRun *run, GwKind kind, const char *unit)
{
  GwRunKey key = notice_key (&run->key, kind, unit);
  GPtrArray *all = g_hash_table_lookup (self->notices, &key);
  guint low = 0;

  if (all == NULL)
    return (Notices){ NULL, 0 };

  for (guint high = all->len; run->first != NULL && low < high;)
    if (((GwRecord *) all->pdata[(low + high) / 2])->usec < run->first->usec)
      low = (low + high) / 2 + 1;
    else
      high = (low + high) / 2;
  return (Notices){ (GwRecord **) all->pdata + low, all->len - low };
}

static gint64
context_count_suppressed (const Context *self, const GwRun *run, const char *unit)
{
  Notices notices = context_find_notices (self, run, GW_KIND_SUPPRESSED, unit);
  gint64 until = G_MAXINT64, total = 0;

  if (run->end != NULL)
    until = run->end->usec + GW_RATE_LIMIT_INTERVAL;
  for (guint i = 0; i < notices.count && notices.records[i]->usec <= until; i++)
    total += gw_record_count_dropped (notices.records[i]);
  return total;
}

/* logind announces a shutdown, but not every shutdown goes through it. The targets are reached only
 * after the services have stopped; their jobs, though, were numbered just before those stops.
 * @stop_job is (nullable) a record of the job of PID 1's that stopped the run. */
static gboolean
context_is_in_shutdown (const Context *self, const GwRun *run, const GwRecord *stop_job)
{
  Notices shutdowns = context_find_notices (self, run, GW_KIND_SHUTDOWN, "");

  for (guint i = 0; i < shutdowns.count; i++)
    {
      gint64 job = gw_record_number (shutdowns.records[i], GW_FIELD_JOB_ID);

      if (run->last->usec >= shutdowns.records[i]->usec ||
          (job != GW_NONE && gw_record_number (stop_job, GW_FIELD_JOB_ID) > job))
        return TRUE;
    }
  return FALSE;
}

/* Whether the manager of a user's run lived on after it: that manager is still there, or started
 * the unit again, or stopped all its units and exited. @next is (nullable) a later run of the
 * unit. */
static gboolean
context_manager_outlived (const Context *self,
                          const GwRun *run,
                          GwPresence presence,
                          const GwRun *next)
{
  Notices exits = context_find_notices (self, run, GW_KIND_USER_MANAGER_EXIT, "");

  if (run->unit_first == NULL)
    return FALSE;
  if (presence == GW_PRESENCE_GONE && gw_presence_has_manager (run))
    return TRUE;
  if (next != NULL && next->unit_first != NULL && next->unit_first->pid == run->unit_first->pid)
    return TRUE;

  for (guint i = 0; i < exits.count; i++)
    if (exits.records[i]->pid == run->unit_first->pid &&
        exits.records[i]->key.owner == run->key.owner)
      return TRUE;
  return FALSE;
}

/* Whether the system went all the way down after the run had started. */
static gboolean
context_has_complete_shutdown (const Context *self, const GwRun *run)
{
  Notices shutdowns = context_find_notices (self, run, GW_KIND_SHUTDOWN, "");

  for (guint i = 0; i < shutdowns.count; i++)
    if (g_str_equal (shutdowns.records[i]->key.unit, "final.target"))
      return TRUE;
  return FALSE;
}

static void
context_describe_system_run (const Context *self, GwRun *run, GwCircumstances *circumstances)
{
  const GwRecord *stop_job = run->manager.stopping ?: run->manager.stopped;

  run->suppressed = context_count_suppressed (self, run, run->key.unit);
  circumstances->shutdown = context_is_in_shutdown (self, run, stop_job);
  circumstances->outlived_shutdown = run->end == NULL && context_has_complete_shutdown (self, run);
}

/* A user's units and their manager share the rate limit, and the stop, of user@UID.service. */
static void
context_describe_user_run (const Context *self, GwRun *run, GwCircumstances *circumstances)
{
  g_autofree char *manager_unit =
      g_strdup_printf ("user@%" G_GINT64_FORMAT ".service", run->key.owner);
  Notices stops = context_find_notices (self, run, GW_KIND_STOPPING, manager_unit);
  const GwRecord *stop_job = NULL;

  if (stops.count > 0 && stops.records[0]->usec <= run->last->usec + GW_SAME_MOMENT)
    stop_job = stops.records[0];
  run->suppressed = context_count_suppressed (self, run, manager_unit);
  circumstances->records_lost |= run->suppressed > 0;
  circumstances->shutdown = context_is_in_shutdown (self, run, stop_job);
}

/* Takes runs newest first. Returns a run of the unit's next invocation, or NULL. */
static const GwRun *
context_find_next_run (Context *self, const GwRun *run)
{
  GwRunKey key = unit_key (&run->key);
  Succession *succession = g_hash_table_lookup (self->successions, &key);

  if (succession == NULL)
    {
      succession = g_new0 (Succession, 1);
      g_hash_table_insert (self->successions, g_memdup2 (&key, sizeof key), succession);
    }
  else if (!sd_id128_equal (succession->current->key.invocation, run->key.invocation))
    succession->next = succession->current;

  succession->current = run;
  return succession->next;
}

static void
context_judge (Context *self, GwRun *run)
{
  const GwBoot *boot = g_hash_table_lookup (self->journal->boots, &run->key.boot);
  const GwRun *next = context_find_next_run (self, run);
  GwPresence presence = gw_presence_of_run (self->presence, run);
  GwCircumstances circumstances = {
    .confirmed_alive = presence == GW_PRESENCE_ALIVE,
    .records_lost = self->is_damaged && gw_journal_is_boot_damaged (self->journal, run->key.boot)
  };

  if (circumstances.confirmed_alive)
    circumstances.now = g_get_monotonic_time ();
  else if (presence == GW_PRESENCE_UNKNOWN && next == NULL && boot != NULL && boot->age == 0)
    {
      circumstances.alive = context_find_notices (self, run, GW_KIND_SHUTDOWN, "").count == 0;
      circumstances.now = boot->last_usec;
    }

  if (run->key.owner == GW_NONE)
    context_describe_system_run (self, run, &circumstances);
  else
    {
      context_describe_user_run (self, run, &circumstances);
      circumstances.manager_saw_end =
          run->end == NULL && context_manager_outlived (self, run, presence, next);
    }
  gw_run_judge (run, &circumstances);
}

/* Judges @runs, which are oldest first. @notices may have other records among them. */
void
gw_runs_judge (GPtrArray *runs,
               GPtrArray *notices,
               const GwJournal *journal,
               GwPresenceCache *presence)
{
  g_autoptr (GHashTable) by_subject = g_hash_table_new_full (
      gw_run_key_hash, gw_run_key_equal, g_free, (GDestroyNotify) g_ptr_array_unref);
  g_autoptr (GHashTable) successions =
      g_hash_table_new_full (gw_run_key_hash, gw_run_key_equal, g_free, g_free);
  Context context = { journal, presence, gw_journal_is_damaged (journal), by_subject, successions };

  context_index_notices (&context, notices);
  for (guint i = runs->len; i-- > 0;)
    context_judge (&context, runs->pdata[i]);
}
