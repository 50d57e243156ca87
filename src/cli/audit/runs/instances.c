/* SPDX-License-Identifier: MIT */

/* Makes the runs of one invocation: one, and another for each upgrade.
 *
 * Several processes of a unit may use the library: an ExecStartPre= command, a tool that the
 * service runs, the program under `gracewell run`. The journal does not name the main process, so
 * it is found by elimination, and the records of the others are left out.
 *
 * The instances of an upgrade share the invocation, and each successor names its predecessor. The
 * manager's records are shared out among them: the start goes to the first, a reload or a signal
 * to the one that was the main process then, a kill to its victim, and the rest to the last main
 * process. */

#include "audit/runs/instances.h"

#include "audit/journal/manager-lines.h"

/* How long after the manager has ended a run a record that is not fully proven still counts. */
constexpr GTimeSpan CLAIM_GRACE = G_TIME_SPAN_SECOND;

typedef struct
{
  /* PIDs are used again, so it takes both to tell instances apart. */
  gint64 pid;
  gint64 predecessor_pid;

  GPtrArray *records;    /* (element-type GwRecord) */
  const GwRecord *first; /* (nullable) The first of its own that is proven. */
  const GwRecord *ready;
  const GwRecord *exit;
  const GwRecord *upgrade_began; /* Its predecessor's records about it. */
  const GwRecord *upgrade_ended;
  gint64 took_over; /* When it became the main process, or GW_NONE. */
} Process;

typedef struct
{
  GwManagerView manager;
  GHashTable *processes; /* A set of Process, which it owns. */
  GPtrArray *instances;  /* (element-type Process) The first instance, and then the successors. */
  GPtrArray *main_processes; /* (element-type Process) Those that took over, in that order. */
  GHashTable *instances_by_pid;
  GPtrArray
      *starting_uids; /* (element-type utf8) Of the processes that became ready as it started. */
} Invocation;

static guint
process_hash (gconstpointer data)
{
  return ((const Process *) data)->pid;
}

static gboolean
process_equal (gconstpointer a, gconstpointer b)
{
  const Process *one = a, *other = b;

  return one->pid == other->pid && one->predecessor_pid == other->predecessor_pid;
}

static void
process_free (gpointer data)
{
  g_ptr_array_unref (((Process *) data)->records);
  g_free (data);
}

static Process *
invocation_find_process (const Invocation *self, gint64 pid, gint64 predecessor_pid)
{
  return g_hash_table_lookup (self->processes, &(Process){ pid, predecessor_pid });
}

static Process *
invocation_ensure_process (Invocation *self, gint64 pid, gint64 predecessor_pid)
{
  Process *process = invocation_find_process (self, pid, predecessor_pid);

  if (process != NULL)
    return process;

  process = g_new (Process, 1);
  *process = (Process){ pid, predecessor_pid, g_ptr_array_sized_new (16), .took_over = GW_NONE };
  g_hash_table_add (self->processes, process);
  if (predecessor_pid != GW_NONE)
    g_ptr_array_add (self->instances, process);
  return process;
}

static void
invocation_find_starting_uids (Invocation *self, GPtrArray *records)
{
  const GwRecord *started = self->manager.started;

  for (guint i = 0; i < records->len; i++)
    {
      const GwRecord *record = records->pdata[i];
      const char *uid = gw_record_text (record, GW_FIELD_UID);

      if (self->starting_uids->len > 0 &&
          (started == NULL || record->usec > started->usec + GW_SAME_MOMENT))
        return;
      if (record->kind == GW_KIND_READY && record->proof != GW_PROOF_NONE && uid != NULL)
        g_ptr_array_add (self->starting_uids, (char *) uid);
    }
}

/* An upgrade keeps the service's user, so a worker with fewer rights cannot pose as an instance. */
static gboolean
invocation_rules_out_upgrade (const Invocation *self, const GwRecord *record)
{
  const char *uid = gw_record_text (record, GW_FIELD_UID);

  if (self->starting_uids->len == 0 || (gw_record_text (record, GW_FIELD_PREDECESSOR_PID) == NULL &&
                                        gw_record_text (record, GW_FIELD_SUCCESSOR_PID) == NULL))
    return FALSE;
  return uid == NULL ||
         !g_ptr_array_find_with_equal_func (self->starting_uids, uid, g_str_equal, NULL);
}

/* Whether the library's @record counts. @process is (nullable) what is known of its sender. */
static gboolean
invocation_believes (const Invocation *self, const GwRecord *record, const Process *process)
{
  if (invocation_rules_out_upgrade (self, record))
    return FALSE;
  if (record->proof == GW_PROOF_FULL)
    return TRUE;
  if (self->manager.over != NULL && record->realtime > self->manager.over->realtime + CLAIM_GRACE)
    return FALSE;
  if (record->proof == GW_PROOF_UNIT)
    return TRUE;
  return process != NULL && process->first != NULL &&
         record->realtime >= process->first->realtime &&
         gw_record_is (record, GW_FIELD_UID, gw_record_text (process->first, GW_FIELD_UID));
}

static void
invocation_add_library_record (Invocation *self, GwRecord *record)
{
  gint64 predecessor_pid = gw_record_number (record, GW_FIELD_PREDECESSOR_PID);
  gint64 successor_pid = gw_record_number (record, GW_FIELD_SUCCESSOR_PID);

  if (!invocation_believes (self, record,
                            invocation_find_process (self, record->pid, predecessor_pid)))
    return;

  Process *process = invocation_ensure_process (self, record->pid, predecessor_pid);

  g_ptr_array_add (process->records, record);
  if (process->first == NULL)
    process->first = record;

  if (record->kind == GW_KIND_READY)
    process->ready = record;
  else if (record->kind == GW_KIND_EXIT || record->kind == GW_KIND_EXIT_COPY)
    process->exit = record;
  else if (record->kind == GW_KIND_UPGRADE_BEGAN && successor_pid != GW_NONE)
    invocation_ensure_process (self, successor_pid, record->pid)->upgrade_began = record;
  else if (record->kind == GW_KIND_UPGRADE_ENDED && successor_pid != GW_NONE)
    invocation_ensure_process (self, successor_pid, record->pid)->upgrade_ended = record;
}

typedef enum
{
  NOT_MAIN,
  BEGAN_DURING_STOP,
  ENDED_DURING_START,
  LIKELY_MAIN,
} Likelihood;

/* The manager stops nothing that has already ended, and the main process was there from the start
 * to the stop. */
static Likelihood
invocation_rate_process (const Invocation *self, const Process *process)
{
  const GwRecord *stopping = self->manager.stopping, *started = self->manager.started;

  if (process->exit == NULL)
    return LIKELY_MAIN;

  /* The manager logs "Stopping" after it has sent the signal, which a quick exit can beat. */
  if (stopping != NULL && gw_record_number (process->exit, GW_FIELD_SENDER_PID) == stopping->pid)
    return LIKELY_MAIN;
  if (stopping != NULL && process->exit->usec < stopping->usec - GW_SAME_MOMENT)
    return NOT_MAIN;
  if (stopping != NULL && started != NULL && process->first->usec > stopping->usec)
    return BEGAN_DURING_STOP;
  if (started != NULL && process->exit->usec < started->usec)
    return ENDED_DURING_START;
  return LIKELY_MAIN;
}

/* Returns the process that the manager started, or NULL if it wrote no records. Of equals, a parent
 * has the lower PID. */
static Process *
invocation_elect_first_instance (const Invocation *self)
{
  Likelihood best_likelihood = NOT_MAIN;
  Process *best = NULL, *process;
  GHashTableIter iter;

  for (guint i = 0; i < self->instances->len && best == NULL; i++)
    best = invocation_find_process (self, ((Process *) self->instances->pdata[i])->predecessor_pid,
                                    GW_NONE);
  if (self->instances->len > 0)
    return best;

  g_hash_table_iter_init (&iter, self->processes);
  while (g_hash_table_iter_next (&iter, (gpointer *) &process, NULL))
    {
      Likelihood likelihood = invocation_rate_process (self, process);

      if (likelihood > best_likelihood ||
          (best != NULL && likelihood == best_likelihood && process->pid < best->pid))
        {
          best = process;
          best_likelihood = likelihood;
        }
    }
  return best;
}

static gint64
successor_find_takeover (const Process *self)
{
  if (self->ready != NULL)
    return self->ready->usec;
  if (gw_record_is (self->upgrade_ended, GW_FIELD_OUTCOME, "clean"))
    return self->upgrade_ended->usec;

  /* The rate limit has taken the records of an upgrade, or they are older than the journal. */
  if (self->upgrade_began == NULL && self->upgrade_ended == NULL &&
      !gw_record_is (self->exit, GW_FIELD_REASON, "start-failed") &&
      !gw_record_is (self->exit, GW_FIELD_REASON, "start-timeout"))
    return self->first->usec;
  return GW_NONE;
}

static int
processes_compare_by_takeover (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(Process *const *) a)->took_over, (*(Process *const *) b)->took_over);
}

static void
invocation_line_up_instances (Invocation *self)
{
  Process *first = invocation_elect_first_instance (self);

  /* This stands in for a process that wrote no records, and has those of the manager. */
  if (first == NULL)
    first = invocation_ensure_process (self, GW_NONE, GW_NONE);
  g_ptr_array_insert (self->instances, 0, first);

  for (guint i = 0; i < self->instances->len; i++)
    {
      Process *process = self->instances->pdata[i];

      process->took_over = process == first ? 0 : successor_find_takeover (process);
      if (process->took_over != GW_NONE)
        g_ptr_array_add (self->main_processes, process);
      g_hash_table_insert (self->instances_by_pid, &process->pid, process);
    }
  g_ptr_array_sort (self->main_processes, processes_compare_by_takeover);
}

static Process *
invocation_get_last_main (const Invocation *self)
{
  return self->main_processes->pdata[self->main_processes->len - 1];
}

/* @main_then is the main process at the time of the manager's @record. */
static Process *
invocation_find_subject (const Invocation *self, const GwRecord *record, Process *main_then)
{
  if (record->kind == GW_KIND_STARTING || record->kind == GW_KIND_STARTED)
    return self->instances->pdata[0];
  if (record->kind == GW_KIND_RELOADING || record->kind == GW_KIND_RELOAD_TIMED_OUT ||
      record->kind == GW_KIND_RELOAD_JOB_ENDED || record->kind == GW_KIND_SIGNAL_RELAYED ||
      gw_record_is (record, GW_FIELD_COMMAND, "ExecReload"))
    return main_then;

  if (record->kind == GW_KIND_KILLED || record->kind == GW_KIND_SIGNALLED)
    {
      gint64 pid;
      g_autofree char *name = gw_manager_line_dup_process (record, &pid);
      Process *victim = g_hash_table_lookup (self->instances_by_pid, &pid);

      if (name != NULL && victim != NULL && victim->exit == NULL)
        return victim;
    }
  return invocation_get_last_main (self);
}

static void
invocation_share_manager_records (Invocation *self, GPtrArray *records)
{
  Process **main_processes = (Process **) self->main_processes->pdata;
  guint current = 0;

  for (guint i = 0; i < records->len; i++)
    {
      GwRecord *record = records->pdata[i];

      while (current + 1 < self->main_processes->len &&
             main_processes[current + 1]->took_over <= record->usec)
        current++;
      if (GW_KIND_IS_FROM_MANAGER (record->kind))
        g_ptr_array_add (invocation_find_subject (self, record, main_processes[current])->records,
                         record);
    }
}

/* Returns NULL for an instance of which the journal has nothing. */
static GwRun *
invocation_make_run (const Invocation *self, const GwRunKey *key, Process *process)
{
  if (process->records->len == 0 && process->upgrade_began == NULL &&
      process->upgrade_ended == NULL)
    return NULL;

  GwRun *run = gw_run_new (key);

  run->pid = process->pid;
  run->predecessor_pid = process->predecessor_pid;
  run->is_watched = process == invocation_get_last_main (self);
  run->unit_first = self->manager.first;
  run->unit_over = self->manager.over;
  run->upgrade_began = process->upgrade_began ?: process->upgrade_ended;
  if (process->took_over == GW_NONE)
    run->upgrade_failed = process->upgrade_ended;

  g_ptr_array_sort (process->records, gw_records_compare_by_time);
  gw_run_read_records (run, process->records);
  return run;
}

/* Adds to @runs those of one invocation, whose @records are in order of time. */
void
gw_invocation_add_runs (const GwRunKey *key, GPtrArray *records, GPtrArray *runs)
{
  g_autoptr (GHashTable) processes =
      g_hash_table_new_full (process_hash, process_equal, process_free, NULL);
  g_autoptr (GHashTable) instances_by_pid = g_hash_table_new (g_int64_hash, g_int64_equal);
  g_autoptr (GPtrArray) instances = g_ptr_array_new ();
  g_autoptr (GPtrArray) main_processes = g_ptr_array_new ();
  g_autoptr (GPtrArray) starting_uids = g_ptr_array_new ();
  Invocation invocation = { .starting_uids = starting_uids,
                            .processes = processes,
                            .instances = instances,
                            .main_processes = main_processes,
                            .instances_by_pid = instances_by_pid };

  for (guint i = 0; i < records->len; i++)
    if (GW_KIND_IS_FROM_MANAGER (((GwRecord *) records->pdata[i])->kind))
      gw_manager_view_add (&invocation.manager, records->pdata[i]);
  invocation_find_starting_uids (&invocation, records);
  for (guint i = 0; i < records->len; i++)
    if (!GW_KIND_IS_FROM_MANAGER (((GwRecord *) records->pdata[i])->kind))
      invocation_add_library_record (&invocation, records->pdata[i]);

  invocation_line_up_instances (&invocation);
  invocation_share_manager_records (&invocation, records);

  for (guint i = 0; i < instances->len; i++)
    {
      GwRun *run = invocation_make_run (&invocation, key, instances->pdata[i]);

      if (run == NULL)
        continue;
      run->unit_newest = records->pdata[records->len - 1];
      g_ptr_array_add (runs, run);
    }
}
