/* SPDX-License-Identifier: MIT */

/* Ends all of a subreaper's descendants. When a child dies its children become ours, so killing
 * our own children until there are none reaches every one, whatever session it has moved to. A
 * child's PID cannot be reused before we reap it, so no stranger is ever hit. */

#include "run/sweep.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

/* How long to wait for a process that is stuck in the kernel. */
#define PATIENCE G_TIME_SPAN_SECOND

gboolean
gw_is_own_child (GPid pid)
{
  siginfo_t info;

  return pid > 0 && waitid (P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Reaps those that have ended, and returns whether any is left. */
static gboolean
has_children (void)
{
  GPid pid;

  while ((pid = waitpid (-1, NULL, WNOHANG)) > 0)
    continue;
  return pid == 0;
}

/* Adds those that it kills to @killed. Returns FALSE if it could kill none. */
static gboolean
kill_children (GHashTable *killed)
{
  g_autoptr (GDir) processes = g_dir_open ("/proc", 0, NULL);
  gboolean any = FALSE;
  const char *name;

  while (processes != NULL && (name = g_dir_read_name (processes)) != NULL)
    {
      GPid pid = (GPid) g_ascii_strtoll (name, NULL, 10);

      if (gw_is_own_child (pid) && kill (pid, SIGKILL) == 0)
        {
          g_hash_table_add (killed, GINT_TO_POINTER (pid));
          any = TRUE;
        }
    }

  return any;
}

/* Returns how many processes it killed. */
guint
gw_sweep (void)
{
  g_autoptr (GHashTable) killed = g_hash_table_new (NULL, NULL);
  gint64 deadline = g_get_monotonic_time () + PATIENCE;

  while (has_children () && kill_children (killed) && g_get_monotonic_time () < deadline)
    g_usleep (200);
  return g_hash_table_size (killed);
}
