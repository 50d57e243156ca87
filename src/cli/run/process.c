/* SPDX-License-Identifier: MIT */

#include "run/process.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* How long to keep killing a process that is stuck in the kernel. */
constexpr GTimeSpan KILL_PATIENCE = G_TIME_SPAN_SECOND / 2;
constexpr GTimeSpan KILL_PAUSE = G_TIME_SPAN_MILLISECOND;

/* How often /proc is read for one answer. On a busy machine every reading finds new processes. */
constexpr int MAX_READINGS = 4;

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum
{
  STAT_STATE = 0,
  STAT_PARENT = 1,
  STAT_SESSION = 3,
  STAT_THREADS = 17,
  STAT_STARTED_AT = 19,
  STAT_IGNORED_SIGNALS = 30,
};

static guint64
parse_number (const char *text)
{
  return g_ascii_strtoull (text, NULL, 10);
}

/* The name is in brackets, and may itself hold brackets and spaces. */
gboolean
gw_process_read (GwProcess *self, GPid pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/stat", pid);
  g_autofree char *text = NULL;

  if (!g_file_get_contents (path, &text, NULL, NULL))
    return FALSE;

  char *name_start = strchr (text, '(');
  char *name_end = strrchr (text, ')');

  if (name_start == NULL || name_end == NULL)
    return FALSE;

  g_auto (GStrv) fields = g_strsplit (g_strchug (name_end + 1), " ", -1);

  if (g_strv_length (fields) <= STAT_IGNORED_SIGNALS)
    return FALSE;

  *self = (GwProcess){
    .pid = pid,
    .parent = (GPid) parse_number (fields[STAT_PARENT]),
    .session = (GPid) parse_number (fields[STAT_SESSION]),
    .has_ended = *fields[STAT_STATE] == 'Z' && parse_number (fields[STAT_THREADS]) <= 1,
    .started_at = parse_number (fields[STAT_STARTED_AT]),
    .ignored_signals = parse_number (fields[STAT_IGNORED_SIGNALS]),
  };
  *name_end = '\0';
  g_strlcpy (self->name, name_start + 1, sizeof self->name);
  return TRUE;
}

GTimeSpan
gw_process_get_age (const GwProcess *self)
{
  struct timespec since_boot;

  clock_gettime (CLOCK_BOOTTIME, &since_boot);
  return since_boot.tv_sec * G_USEC_PER_SEC + since_boot.tv_nsec / 1000 -
         (GTimeSpan) self->started_at * G_USEC_PER_SEC / sysconf (_SC_CLK_TCK);
}

gboolean
gw_process_descends_from (GPid pid, GPid ancestor)
{
  GwProcess process = { .parent = pid };
  guint n_restarts = 0;

  while (process.parent > 0)
    {
      GPid next = process.parent;

      if (gw_process_read (&process, next))
        {
          if (process.parent == ancestor)
            return TRUE;
        }
      else if (next != pid && ++n_restarts < MAX_READINGS)
        process.parent = pid; /* One in between has just gone, and its children have moved up. */
      else
        break;
    }

  return FALSE;
}

/* The /proc of another PID namespace would name strangers. */
static gboolean
proc_is_ours (void)
{
  g_autofree char *own_pid = g_file_read_link ("/proc/self", NULL);

  return own_pid != NULL && (GPid) parse_number (own_pid) == getpid ();
}

static int
compare_age (gconstpointer a, gconstpointer b)
{
  const GwProcess *first = a;
  const GwProcess *second = b;

  if (first->started_at != second->started_at)
    return first->started_at < second->started_at ? -1 : 1;
  return first->pid - second->pid;
}

/* Adds to @processes, a table of GwProcess by PID, those that it does not have yet. One that could
 * not be read is entered as ended. Returns whether there were any. */
static gboolean
read_new_processes (GHashTable *processes)
{
  g_autoptr (GDir) folder = g_dir_open ("/proc", 0, NULL);
  guint n_before = g_hash_table_size (processes);
  const char *name;

  while (folder != NULL && (name = g_dir_read_name (folder)) != NULL)
    {
      GPid pid = (GPid) parse_number (name);

      if (pid == 0 || g_hash_table_contains (processes, GINT_TO_POINTER (pid)))
        continue;

      GwProcess *process = g_new0 (GwProcess, 1);

      if (!gw_process_read (process, pid))
        process->has_ended = TRUE;
      g_hash_table_insert (processes, GINT_TO_POINTER (pid), process);
    }

  return g_hash_table_size (processes) > n_before;
}

/* The count of steps ends a loop of parents, which reused PIDs could make. */
static gboolean
table_shows_descent (GHashTable *processes, const GwProcess *process, GPid ancestor)
{
  for (guint n_steps = 0; n_steps < g_hash_table_size (processes); n_steps++)
    {
      if (process->parent == ancestor || process->parent == 0)
        return process->parent == ancestor;

      const GwProcess *parent = g_hash_table_lookup (processes, GINT_TO_POINTER (process->parent));

      /* The parent has gone since the child was read, so the child has a new one. */
      if (parent == NULL || parent->has_ended)
        return gw_process_descends_from (process->pid, ancestor);
      process = parent;
    }

  return FALSE;
}

/* Returns the live ones, oldest first, as an array of GwProcess. A process may fork and exit while
 * /proc is being read, so it is read again for newcomers. */
GArray *
gw_process_list_descendants (GPid ancestor)
{
  GArray *descendants = g_array_new (FALSE, FALSE, sizeof (GwProcess));
  g_autoptr (GHashTable) processes = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  GHashTableIter iterator;
  GwProcess *process;

  if (!proc_is_ours ())
    return descendants;

  for (guint round = 0; round < MAX_READINGS && read_new_processes (processes); round++)
    continue;

  g_hash_table_iter_init (&iterator, processes);
  while (g_hash_table_iter_next (&iterator, NULL, (gpointer *) &process))
    if (!process->has_ended && table_shows_descent (processes, process, ancestor))
      g_array_append_val (descendants, *process);

  g_array_sort (descendants, compare_age);
  return descendants;
}

/* Returns whether it could signal any. */
static gboolean
kill_each (const GArray *processes)
{
  gboolean any = FALSE;

  for (guint i = 0; i < processes->len; i++)
    any |= kill (g_array_index (processes, GwProcess, i).pid, SIGKILL) == 0;
  return any;
}

/* Kills until none is left, since they may fork meanwhile. @ancestor has to be a subreaper, or
 * orphans would escape. Returns those that there were at first. */
GArray *
gw_process_kill_descendants (GPid ancestor)
{
  GArray *first = gw_process_list_descendants (ancestor);
  gint64 deadline = g_get_monotonic_time () + KILL_PATIENCE;
  gboolean any = kill_each (first);

  while (any && g_get_monotonic_time () < deadline)
    {
      g_usleep (KILL_PAUSE);

      g_autoptr (GArray) rest = gw_process_list_descendants (ancestor);

      any = kill_each (rest);
    }

  return first;
}
