/* SPDX-License-Identifier: MIT */

/* Reads what happened in one run from its records. */

#include "audit/runs/run.h"

#include "audit/journal/manager-lines.h"
#include "audit/runs/reloads.h"

#include <string.h>

static void
process_clear (gpointer data)
{
  g_free (((GwProcess *) data)->name);
}

static void
failed_reload_clear (gpointer data)
{
  g_free (((GwFailedReload *) data)->error);
}

static GArray *
array_new (guint element_size, GDestroyNotify clear)
{
  GArray *array = g_array_new (FALSE, FALSE, element_size);

  g_array_set_clear_func (array, clear);
  return array;
}

GwRun *
gw_run_new (const GwRunKey *key)
{
  GwRun *self = g_new0 (GwRun, 1);

  self->key = *key;
  self->pid = self->predecessor_pid = GW_NONE;
  self->hooks = array_new (sizeof (GwHook), NULL);
  self->killed = array_new (sizeof (GwProcess), process_clear);
  self->left = array_new (sizeof (GwProcess), process_clear);
  self->failed_reloads = array_new (sizeof (GwFailedReload), failed_reload_clear);
  self->warnings = g_ptr_array_new ();
  return self;
}

void
gw_run_free (GwRun *self)
{
  g_array_unref (self->hooks);
  g_array_unref (self->killed);
  g_array_unref (self->left);
  g_array_unref (self->failed_reloads);
  g_ptr_array_unref (self->warnings);
  g_clear_pointer (&self->log_lines, g_ptr_array_unref);
  g_free (self->culprit);
  g_free (self);
}

static void
keep_latest (const GwRecord **place, const GwRecord *record)
{
  if (*place == NULL || (record != NULL && record->usec > (*place)->usec))
    *place = record;
}

static void
processes_add (GArray *processes, const GwRecord *record)
{
  GwProcess process = { gw_record_number (record, GW_FIELD_PROCESS_PID) };

  if (GW_KIND_IS_FROM_MANAGER (record->kind))
    process.name = gw_manager_line_dup_process (record, &process.pid);
  else
    process.name = g_strdup (gw_record_text (record, GW_FIELD_PROCESS_COMM));
  if (process.name == NULL)
    process.name = g_strdup ("n/a");
  g_array_append_val (processes, process);
}

static int
processes_compare (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE (((const GwProcess *) a)->pid, ((const GwProcess *) b)->pid);
}

/* The manager names a process again at each attempt to kill it. */
static void
processes_drop_repeats (GArray *processes)
{
  g_array_sort (processes, processes_compare);
  for (guint i = processes->len; i-- > 1;)
    if (g_array_index (processes, GwProcess, i).pid ==
        g_array_index (processes, GwProcess, i - 1).pid)
      g_array_remove_index (processes, i);
}

/* Returns the names of @processes, each once. */
GStrv
gw_processes_list_names (GArray *processes)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();

  for (guint i = 0; i < processes->len; i++)
    if (g_hash_table_add (seen, g_array_index (processes, GwProcess, i).name))
      g_strv_builder_add (names, g_array_index (processes, GwProcess, i).name);
  return g_strv_builder_end (names);
}

/* For a scope that its owner has abandoned, such as a session after the logout, the manager logs
 * even the first, polite signal. Otherwise it logs only the last, which FinalKillSignal=
 * chooses. */
static gboolean
run_counts_as_kill (const GwRun *self, const GwRecord *record)
{
  if (record->kind == GW_KIND_SIGNALLED)
    return self->manager.limit != NULL || g_str_has_suffix (self->key.unit, ".service");
  return record->kind == GW_KIND_KILLED || record->kind == GW_KIND_PROCESS_KILLED;
}

/* @open maps the ID of each hook that has begun and not ended to its index, plus one. */
static void
run_read_hook (GwRun *self, const GwRecord *record, GHashTable *open)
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
run_read_library_record (GwRun *self, const GwRecord *record, GHashTable *open_hooks)
{
  if (record->kind == GW_KIND_EXIT_STUCK)
    self->stuck = record;
  if (record->kind == GW_KIND_EXIT && self->exit != NULL && self->exit->kind == GW_KIND_EXIT_COPY)
    self->exit = record;
  if (self->exit != NULL)
    return;

  self->latest = record;
  if (gw_record_text (record, GW_FIELD_TRAITS) != NULL)
    self->traits = gw_record_text (record, GW_FIELD_TRAITS);

  if (record->kind == GW_KIND_HOOK_BEGAN || record->kind == GW_KIND_HOOK_ENDED)
    run_read_hook (self, record, open_hooks);
  else if (record->kind == GW_KIND_READY)
    self->ready = record;
  else if (record->kind == GW_KIND_WARNING)
    g_ptr_array_add (self->warnings, (GwRecord *) record);
  else if (record->kind == GW_KIND_CAUSE)
    gw_record_keep_first (&self->cause, record);
  else if (record->kind == GW_KIND_STUCK)
    self->stuck = record;
  else if (record->kind == GW_KIND_EXIT || record->kind == GW_KIND_EXIT_COPY)
    self->exit = record;
}

static const GwRecord *
run_find_end (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;

  if (manager->result != NULL)
    return manager->result;
  if (manager->stopping != NULL && manager->stopped != NULL)
    return manager->stopped;
  if (self->exit != NULL && self->stuck != NULL && self->stuck->kind == GW_KIND_EXIT_STUCK)
    return self->stuck;
  if (self->exit != NULL)
    return self->exit;
  if (self->upgrade_failed != NULL)
    return self->upgrade_failed;

  /* A restart is scheduled RestartSec= after the end, so this comes last. */
  return manager->over;
}

/* Returns the record that dates a run with no end. */
static const GwRecord *
run_find_last_sign_of_life (const GwRun *self, GPtrArray *records)
{
  const GwRecord *last = self->first;

  for (guint i = 0; i < records->len; i++)
    {
      const GwRecord *record = records->pdata[i];

      if (last == NULL ||
          (record->kind != GW_KIND_RELOADING && record->kind != GW_KIND_SIGNAL_RELAYED))
        keep_latest (&last, record);
    }
  return last;
}

static void
run_measure_stop (GwRun *self)
{
  gint64 own_duration = gw_record_number (self->exit, GW_FIELD_DURATION);
  gint64 began = G_MAXINT64;

  if (self->manager.stopping != NULL)
    began = self->manager.stopping->usec;
  if (self->cause != NULL)
    began = MIN (began, self->cause->usec);
  if (self->exit != NULL && own_duration != GW_NONE && own_duration <= self->exit->usec)
    began = MIN (began, self->exit->usec - own_duration);

  self->stop_began = self->stop_usec = GW_NONE;
  if (began != G_MAXINT64)
    self->stop_began = began;
  if (began != G_MAXINT64 && self->end != NULL)
    self->stop_usec = MAX (self->end->usec - began, MAX (own_duration, 0));
}

static void
run_measure_unfinished_hooks (GwRun *self)
{
  const GwRecord *gone = self->exit;

  gw_record_keep_first (&gone, self->end);
  for (guint i = 0; gone != NULL && i < self->hooks->len; i++)
    {
      GwHook *hook = &g_array_index (self->hooks, GwHook, i);

      if (hook->record->kind == GW_KIND_HOOK_BEGAN)
        hook->duration = MAX (gone->usec - hook->began, 0);
    }
}

/* Fills in the run from its share of the manager's records and from its own process's, which are in
 * order of time. There must be some, unless the run has an upgrade's record. */
void
gw_run_read_records (GwRun *self, GPtrArray *records)
{
  g_autoptr (GHashTable) open_hooks = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < records->len; i++)
    {
      const GwRecord *record = records->pdata[i];

      if (run_counts_as_kill (self, record))
        processes_add (self->killed, record);
      else if (record->kind == GW_KIND_LEFT_RUNNING)
        processes_add (self->left, record);

      if (GW_KIND_IS_FROM_MANAGER (record->kind))
        gw_manager_view_add (&self->manager, record);
      else
        run_read_library_record (self, record, open_hooks);
    }

  processes_drop_repeats (self->killed);
  processes_drop_repeats (self->left);
  gw_run_read_reloads (self, records);
  gw_record_keep_first (&self->cause, self->exit);
  gw_record_keep_first (&self->first, self->manager.first);
  gw_record_keep_first (&self->first, self->upgrade_began);

  self->last = self->end = run_find_end (self);
  if (self->end == NULL)
    self->last = run_find_last_sign_of_life (self, records);
  self->host = gw_record_text (self->last, GW_FIELD_HOSTNAME);
  self->key.machine = self->last->key.machine;
  run_measure_stop (self);
  run_measure_unfinished_hooks (self);
}

/* Returns how much of the stop @hook took, or GW_NONE. A job may have run for months before it. */
gint64
gw_run_get_hook_stop_usec (const GwRun *self, const GwHook *hook)
{
  if (self->cause == NULL || hook->duration == GW_NONE ||
      hook->began + hook->duration < self->stop_began)
    return GW_NONE;
  return MIN (hook->duration, hook->began + hook->duration - self->stop_began);
}

static gboolean
run_is_of_processes (const GwRun *self)
{
  return g_str_has_suffix (self->key.unit, ".service") ||
         g_str_has_suffix (self->key.unit, ".scope");
}

/* The runs of other units, such as sockets, matter only as steps of a shutdown. */
gboolean
gw_run_is_of_listed_type (const GwRun *self)
{
  return !sd_id128_is_null (self->key.invocation) &&
         (run_is_of_processes (self) || g_str_has_suffix (self->key.unit, ".mount") ||
          g_str_has_suffix (self->key.unit, ".swap"));
}

/* Whether a run that has been judged is worth a row. The manager also reports every mount that some
 * other program has made and removed, and it never unmounts the kernel's own file systems. */
gboolean
gw_run_is_listed (const GwRun *self)
{
  const GwManagerView *manager = &self->manager;
  gboolean was_stopped = manager->stopping != NULL || manager->stopped != NULL;
  gboolean is_known = manager->first != NULL && self->verdict != GW_VERDICT_UNKNOWN;

  return gw_run_is_of_listed_type (self) && !manager->skipped &&
         (was_stopped || is_known || run_is_of_processes (self));
}
