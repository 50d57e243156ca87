/* SPDX-License-Identifier: MIT */

/* The manager's variables are inherited by every descendant of a service, and name the one process
 * that they were meant for. */

#include "manager/position.h"

#include "base/system.h"
#include "manager/unit-commands.h"

#include <unistd.h>

/* A script may start the program from a subshell, or through another script. */
constexpr int MAX_SHELLS = 4;

static gboolean
is_shell (pid_t pid)
{
  g_autofree char *link = g_strdup_printf ("/proc/%d/exe", pid);
  g_autofree char *path = g_file_read_link (link, NULL);

  return path != NULL && gw_command_is ((char *[]){ path, NULL }, GW_SHELLS "|busybox");
}

static pid_t
get_parent (pid_t pid)
{
  guint64 parent = 0;

  gw_process_read_status (pid, "PPid", 10, &parent);
  return (pid_t) parent;
}

/* Compares this process with the one whose PID is in the variable. */
GwPosition
gw_position_relative_to (const char *pid_variable)
{
  const char *text = g_getenv (pid_variable);
  pid_t named = text != NULL ? (pid_t) g_ascii_strtoll (text, NULL, 10) : 0;
  pid_t ancestor = getppid ();

  if (named <= 0)
    return GW_POSITION_OTHER;
  if (named == getpid ())
    return GW_POSITION_STARTED;

  for (int i = 0; i < MAX_SHELLS && is_shell (ancestor); i++, ancestor = get_parent (ancestor))
    if (ancestor == named)
      return GW_POSITION_BEHIND_SCRIPT;

  return GW_POSITION_OTHER;
}

GwPosition
gw_position_find (void)
{
  return gw_position_relative_to ("SYSTEMD_EXEC_PID");
}
