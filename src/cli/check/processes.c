/* SPDX-License-Identifier: MIT */

#include "check/processes.h"

#include <stdio.h>
#include <string.h>

/* Listeners are opened early, so there is no need to go through a busy server's connections. */
constexpr int MAX_DESCRIPTORS = 64;

#define TCP_STATE_LISTEN "0A"

G_DEFINE_AUTOPTR_CLEANUP_FUNC (FILE, fclose)

static char *
process_read (pid_t pid, const char *file)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/%s", pid, file);
  char *text = NULL;

  if (!g_file_get_contents (path, &text, NULL, NULL))
    return g_strdup ("");
  return text;
}

/* Returns argv[0], which for a script is its interpreter. */
char *
gw_process_dup_program (pid_t pid)
{
  return process_read (pid, "cmdline");
}

/* A sleep has nothing to lose. */
gboolean
gw_process_name_matters (const char *name)
{
  return *name != '\0' && !g_str_equal (name, "sleep");
}

/* Returns the name of a child that matters, or NULL if there is none. */
char *
gw_process_dup_child_name (pid_t pid)
{
  g_autofree char *file = g_strdup_printf ("task/%d/children", pid);
  g_autofree char *list = process_read (pid, file);
  g_auto (GStrv) children = g_strsplit (g_strchomp (list), " ", -1);

  for (char **child = children; *child != NULL; child++)
    {
      g_autofree char *name =
          g_strchomp (process_read (g_ascii_strtoll (*child, NULL, 10), "comm"));

      if (gw_process_name_matters (name))
        return g_steal_pointer (&name);
    }
  return NULL;
}

gboolean
gw_process_catches (pid_t pid, int signal_number)
{
  static const char key[] = "\nSigCgt:";
  g_autofree char *status = process_read (pid, "status");
  const char *line = strstr (status, key);

  if (line == NULL || signal_number < 1 || signal_number > 64)
    return FALSE;
  return (g_ascii_strtoull (line + strlen (key), NULL, 16) >> (signal_number - 1)) & 1;
}

/* @name is the start of a file's name, such as "libc.so". */
gboolean
gw_process_has_library (pid_t pid, const char *name)
{
  g_autofree char *maps = process_read (pid, "maps");
  g_autofree char *wanted = g_strconcat ("/", name, NULL);

  return strstr (maps, wanted) != NULL;
}

static void
add_listeners (GHashTable *listeners, const char *path)
{
  g_autoptr (FILE) table = fopen (path, "re");
  char line[256], state[3], inode[21];

  if (table == NULL || fgets (line, sizeof line, table) == NULL)
    return;

  /* The kernel lists the listeners before the connections. */
  while (fgets (line, sizeof line, table) != NULL &&
         sscanf (line, "%*s %*s %*s %2s %*s %*s %*s %*s %*s %20s", state, inode) == 2 &&
         g_str_equal (state, TCP_STATE_LISTEN))
    g_hash_table_add (listeners, g_strdup_printf ("socket:[%s]", inode));
}

/* Returns the set of listening TCP sockets, each named as in /proc/PID/fd. */
GHashTable *
gw_tcp_listeners_read (void)
{
  GHashTable *listeners = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  add_listeners (listeners, "/proc/net/tcp");
  add_listeners (listeners, "/proc/net/tcp6");
  return listeners;
}

gboolean
gw_process_has_socket (pid_t pid, GHashTable *sockets)
{
  g_autofree char *folder = g_strdup_printf ("/proc/%d/fd", pid);
  g_autoptr (GDir) descriptors = g_dir_open (folder, 0, NULL);
  const char *number;

  if (descriptors == NULL)
    return FALSE;

  for (int i = 0; i < MAX_DESCRIPTORS && (number = g_dir_read_name (descriptors)) != NULL; i++)
    {
      g_autofree char *path = g_build_filename (folder, number, NULL);
      g_autofree char *target = g_file_read_link (path, NULL);

      if (target != NULL && g_hash_table_contains (sockets, target))
        return TRUE;
    }
  return FALSE;
}
