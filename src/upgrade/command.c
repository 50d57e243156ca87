/* SPDX-License-Identifier: MIT */

/* A successor is executed as this process was, so that it finds whatever is now at the same paths.
 * The kernel remembers that better than the program does, which may have changed its environment
 * and parsed its arguments away. */

#include "upgrade/command.h"

#include "base/system.h"
#include "gracewell-types.h"
#include "manager/notify.h"
#include "manager/position.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

static char **
read_string_list (const char *path, GError **error)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree char *contents = NULL;
  gsize length;

  if (!g_file_get_contents (path, &contents, &length, error))
    return NULL;

  for (gsize offset = 0; offset < length; offset += strlen (contents + offset) + 1)
    g_strv_builder_add (builder, contents + offset);
  return g_strv_builder_end (builder);
}

/* For a script, the kernel has put the interpreter, and perhaps its one option, in front. */
static void
drop_interpreter (GwCommand *self)
{
  char **all = self->arguments;

  for (guint i = 0; i <= 2 && all[i] != NULL; i++)
    if (g_str_equal (all[i], self->executable))
      {
        self->arguments = g_strdupv (all + i);
        g_strfreev (all);
        return;
      }
}

/* Call this as the lifecycle is made. umask() cannot be asked without changing it for a moment. */
GwStartState
gw_start_state_read (void)
{
  GwStartState self = { .umask = -1 };
  guint64 mask;

  stat ("/", &self.root);
  if (gw_manager_is_present () && gw_process_read_status (0, "Umask", 8, &mask))
    self.umask = (int) mask;
  return self;
}

GwCommand *
gw_command_read (const GwStartState *start_state)
{
  GwCommand *self = g_new0 (GwCommand, 1);

  self->start_state = *start_state;
  self->executable = g_strdup ((const char *) getauxval (AT_EXECFN));
  self->arguments = read_string_list ("/proc/self/cmdline", &self->error);
  if (self->arguments != NULL)
    {
      drop_interpreter (self);
      self->environment = read_string_list ("/proc/self/environ", &self->error);
    }

  return self;
}

void
gw_command_free (GwCommand *self)
{
  g_free (self->executable);
  g_strfreev (self->arguments);
  g_strfreev (self->environment);
  g_clear_error (&self->error);
  g_free (self);
}

static gboolean
has_changed_user (void)
{
  return getuid () != getauxval (AT_UID) || geteuid () != getauxval (AT_EUID) ||
         getgid () != getauxval (AT_GID) || getegid () != getauxval (AT_EGID);
}

static gboolean
has_changed_root (const GwCommand *self)
{
  struct stat root;

  return stat ("/", &root) < 0 || root.st_dev != self->start_state.root.st_dev ||
         root.st_ino != self->start_state.root.st_ino;
}

static gboolean
adopts_orphans (void)
{
  int is_subreaper = FALSE;

  prctl (PR_GET_CHILD_SUBREAPER, &is_subreaper);
  return is_subreaper;
}

static const char *
find_objection (const GwCommand *self)
{
  if (g_getenv ("GRACEWELL_WRAPPER_PID") != NULL)
    return "The program runs under 'gracewell run', which is the unit's main process. Restart it";
  if (has_changed_root (self))
    return "The program has called chroot(), so a new instance could not start as it did. Use "
           "RootDirectory= instead, or restart it";
  if (has_changed_user ())
    return "The program has changed its user or group, so a new instance could not start as it "
           "did. Use User= instead, or restart it";

  GwPosition position = gw_position_find ();

  if (position == GW_POSITION_BEHIND_SCRIPT)
    return "The unit's main process is a script, which would not follow a new instance. End the "
           "script with 'exec'";
  if (position != GW_POSITION_STARTED || !gw_manager_is_present () || getpid () == 1)
    return "No service manager can make a new instance the main process. Upgrades need a systemd "
           "service with Type=notify or NotifyAccess=main";
  if (adopts_orphans ())
    return "The program is a subreaper, so a new instance would be its child and not the "
           "manager's. Restart it";
  return NULL;
}

/* Returns whether executing the command again could do no harm. */
gboolean
gw_command_check (const GwCommand *self, GError **error)
{
  const char *objection = find_objection (self);

  if (objection != NULL)
    g_set_error_literal (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID, objection);
  else if (self->error != NULL)
    g_set_error (error, self->error->domain, self->error->code,
                 "Cannot find out how the program was started: %s", self->error->message);
  return objection == NULL && self->error == NULL;
}

static char *
read_cgroup (pid_t pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/cgroup", pid);
  char *contents = NULL;

  g_file_get_contents (path, &contents, NULL, NULL);
  return contents;
}

/* The manager has just resolved WorkingDirectory= for the command in ExecReload=, which tells us
 * where its links lead now. Returns NULL unless @requester is such a command. */
char *
gw_command_read_directory_of (pid_t requester)
{
  g_autofree char *own_cgroup = read_cgroup (getpid ());
  g_autofree char *cgroup = read_cgroup (requester);
  g_autofree char *link = g_strdup_printf ("/proc/%d/cwd", requester);
  g_autofree char *directory = g_file_read_link (link, NULL);

  if (cgroup == NULL || g_strcmp0 (cgroup, own_cgroup) != 0 || g_strcmp0 (directory, "/") == 0)
    return NULL;
  return g_steal_pointer (&directory);
}
