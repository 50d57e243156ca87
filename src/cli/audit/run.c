/* SPDX-License-Identifier: MIT */

/* Reads what happened in one run from its records.
 *
 * The manager keeps a unit's invocation ID until the next start, so what it says later (a start
 * that was skipped or refused, a restart that was called off) carries the ID of a run that is over.
 * The first result ends a run.
 *
 * Several processes of a unit may use the library: an ExecStartPre= command, a tool that the service
 * runs, the program under `gracewell run`. The journal does not name the main process, so it is
 * found by elimination, and the records of the others are left out. */

#include "run.h"

/* How long after the manager has ended a run a record that is only a claim still counts. */
#define CLAIM_GRACE G_TIME_SPAN_SECOND

GwRun *
gw_run_new (const GwRunKey *key)
{
  GwRun *self = g_new0 (GwRun, 1);

  self->key = *key;
  self->records = g_ptr_array_sized_new (16);
  self->hooks = g_array_new (FALSE, FALSE, sizeof (GwHook));
  return self;
}

void
gw_run_free (GwRun *self)
{
  g_ptr_array_unref (self->records);
  g_array_unref (self->hooks);
  g_free (self->culprit);
  g_free (self);
}

static const GwRecord *
managers_end (const GwRun *self)
{
  return self->result ?: self->restart_scheduled ?: self->stopped;
}

static gboolean
went_wrong (const GwRecord *process_exit)
{
  const char *message = gw_record_text (process_exit, GW_FIELD_MESSAGE);

  return message == NULL || !g_str_has_suffix (message, "(success)");
}

static void
read_managers (GwRun *self, const GwRecord *record)
{
  if (record->kind == GW_KIND_STOPPED)
    self->stopped = self->stopped ?: record;
  else if (record->kind == GW_KIND_RESTART_SCHEDULED && self->stopped == NULL)
    self->restart_scheduled = self->restart_scheduled ?: record;
  else if (managers_end (self) != NULL)
    return;
  else if (record->kind == GW_KIND_STARTING)
    self->first = self->first ?: record;
  else if (record->kind == GW_KIND_STARTED)
    self->started = self->started ?: record;
  else if (record->kind == GW_KIND_STOPPING)
    self->stopping = self->stopping ?: record;
  else if (record->kind == GW_KIND_OUT_OF_MEMORY)
    self->out_of_memory = record;
  else if (record->kind == GW_KIND_SKIPPED)
    self->skipped = TRUE;
  else if (record->kind == GW_KIND_PROCESS_EXIT && went_wrong (record) &&
           !gw_record_is (record, GW_FIELD_COMMAND, "ExecReload"))
    self->process_exit = self->process_exit ?: record;
  else if (record->kind == GW_KIND_RESULT &&
           !gw_record_is (record, GW_FIELD_UNIT_RESULT, "start-limit-hit"))
    self->result = record;
}

/* Whether the library wrote @record in the process that wrote @backed. */
static gboolean
is_from (const GwRun *self, const GwRecord *record, const GwRecord *backed)
{
  const GwRecord *end = managers_end (self);

  if (GW_KIND_IS_MANAGERS (record->kind) || record->pid != backed->pid)
    return FALSE;
  return record->backed ||
         (gw_record_is (record, GW_FIELD_UID, gw_record_text (backed, GW_FIELD_UID)) &&
          record->realtime >= backed->realtime &&
          (end == NULL || record->realtime <= end->realtime + CLAIM_GRACE));
}

typedef struct
{
  const GwRecord *first;
  const GwRecord *exit;
} Process;

/* Higher is likelier, and 0 rules it out. The manager stops nothing that has already ended, and the
 * main process was there from the start to the stop. */
static int
likelihood (const GwRun *self, const Process *process)
{
  gint64 gone = process->exit != NULL ? process->exit->usec : G_MAXINT64;
  gint64 sender = gw_record_number (process->exit, GW_FIELD_SENDER_PID);

  /* The manager logs "Stopping" after it has sent the signal, which a quick exit can beat. */
  if (self->stopping != NULL && sender == self->stopping->pid)
    return 3;
  if (self->stopping != NULL && gone < self->stopping->usec - GW_SAME_MOMENT)
    return 0;
  if (self->stopping != NULL && self->started != NULL && process->exit != NULL &&
      process->first->usec > self->stopping->usec)
    return 1;
  return self->started != NULL && gone < self->started->usec ? 2 : 3;
}

/* Returns a backed record of the main process. Of equals, a parent has the lower PID. */
static const GwRecord *
find_main_process (const GwRun *self)
{
  g_autoptr (GHashTable) processes =
      g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, g_free);
  const GwRecord *best = NULL;
  int best_likelihood = 0;
  GHashTableIter iter;
  Process *process;

  for (guint i = 0; i < self->records->len; i++)
    {
      GwRecord *record = self->records->pdata[i];

      if (GW_KIND_IS_MANAGERS (record->kind))
        continue;
      if ((process = g_hash_table_lookup (processes, &record->pid)) == NULL && record->backed)
        g_hash_table_insert (processes, &record->pid,
                             process = g_memdup2 (&(Process){ record }, sizeof (Process)));
      if (process != NULL && (record->kind == GW_KIND_EXIT || record->kind == GW_KIND_EXIT_COPY) &&
          is_from (self, record, process->first))
        process->exit = record;
    }

  g_hash_table_iter_init (&iter, processes);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &process))
    {
      int found = likelihood (self, process);

      if (found > best_likelihood ||
          (best != NULL && found == best_likelihood && process->first->pid < best->pid))
        {
          best = process->first;
          best_likelihood = found;
        }
    }
  return best;
}

/* @open maps the ID of each hook that has begun and not ended to its index, plus one. */
static void
read_hook (GwRun *self, const GwRecord *record, GHashTable *open)
{
  const char *name = gw_record_text (record, GW_FIELD_HOOK) ?: "?";
  const char *id = gw_record_text (record, GW_FIELD_HOOK_ID) ?: name;
  GwHook hook = { record, name, "unfinished", record->usec, GW_NONE };
  gpointer place;

  if (record->kind == GW_KIND_HOOK_BEGAN)
    {
      g_array_append_val (self->hooks, hook);
      g_hash_table_insert (open, (char *) id, GUINT_TO_POINTER (self->hooks->len));
      return;
    }

  hook.outcome = gw_record_text (record, GW_FIELD_OUTCOME) ?: "unknown";
  hook.duration = gw_record_number (record, GW_FIELD_DURATION);
  hook.began = MAX (record->usec - MAX (hook.duration, 0), 0);
  if (g_hash_table_steal_extended (open, id, NULL, &place))
    g_array_index (self->hooks, GwHook, GPOINTER_TO_UINT (place) - 1) = hook;
  else
    g_array_append_val (self->hooks, hook);
}

static void
read_librarys (GwRun *self, const GwRecord *main_process)
{
  g_autoptr (GHashTable) open = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < self->records->len && self->exit == NULL; i++)
    {
      const GwRecord *record = self->records->pdata[i];

      if (!is_from (self, record, main_process))
        continue;

      self->latest = record;
      if (record->kind == GW_KIND_HOOK_BEGAN || record->kind == GW_KIND_HOOK_ENDED)
        read_hook (self, record, open);
      else if (record->kind == GW_KIND_READY)
        self->ready = record;
      else if (record->kind == GW_KIND_CAUSE)
        self->cause = self->cause ?: record;
      else if (record->kind == GW_KIND_EXIT || record->kind == GW_KIND_EXIT_COPY)
        self->exit = record;
    }
  self->cause = self->cause ?: self->exit;
}

static const GwRecord *
later (const GwRecord *one, const GwRecord *other)
{
  return one == NULL || (other != NULL && other->usec > one->usec) ? other : one;
}

/* A user's manager logs no result for a success, and a restart is scheduled RestartSec= later. */
static void
find_end (GwRun *self)
{
  const GwRecord *first_backed = NULL;

  self->end = self->result ?: (self->stopping != NULL ? self->stopped : NULL) ?: self->exit ?: managers_end (self);

  for (guint i = 0; first_backed == NULL; i++)
    if (((GwRecord *) self->records->pdata[i])->backed)
      first_backed = self->records->pdata[i];
  self->last = self->end
                   ?: later (later (later (first_backed, self->started), self->latest),
                             later (self->stopping, self->process_exit));
  self->host = gw_record_text (self->last, GW_FIELD_HOSTNAME);
}

static void
measure (GwRun *self)
{
  gint64 began = self->stopping != NULL ? self->stopping->usec : G_MAXINT64;
  gint64 own = gw_record_number (self->exit, GW_FIELD_DURATION);
  const GwRecord *gone = self->exit ?: self->end;

  if (self->cause != NULL)
    began = MIN (began, self->cause->usec);
  if (self->exit != NULL && own != GW_NONE && own <= self->exit->usec)
    began = MIN (began, self->exit->usec - own);

  self->stop_began = began != G_MAXINT64 ? began : GW_NONE;
  self->stop_usec = began != G_MAXINT64 && self->end != NULL
                        ? MAX (self->end->usec - began, MAX (own, 0))
                        : GW_NONE;

  for (guint i = 0; i < self->hooks->len; i++)
    {
      GwHook *hook = &g_array_index (self->hooks, GwHook, i);

      if (hook->record->kind == GW_KIND_HOOK_BEGAN && gone != NULL)
        hook->duration = MAX (gone->usec - hook->began, 0);
    }
}

/* Fills in the run from its records, of which at least one is backed. */
void
gw_run_read_records (GwRun *self)
{
  for (guint i = 0; i < self->records->len; i++)
    if (GW_KIND_IS_MANAGERS (((GwRecord *) self->records->pdata[i])->kind))
      read_managers (self, self->records->pdata[i]);
  self->first = self->first ?: self->started;

  const GwRecord *main_process = find_main_process (self);

  if (main_process != NULL)
    read_librarys (self, main_process);
  find_end (self);
  measure (self);
}

/* Returns how much of the stop @hook took, or GW_NONE. A job may have run for months before it. */
gint64
gw_run_hook_stop_usec (const GwRun *self, const GwHook *hook)
{
  if (self->cause == NULL || hook->duration == GW_NONE ||
      hook->began + hook->duration < self->stop_began)
    return GW_NONE;
  return MIN (hook->duration, hook->began + hook->duration - self->stop_began);
}
