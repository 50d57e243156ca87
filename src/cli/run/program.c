/* SPDX-License-Identifier: MIT */

/* The main process is at first the one that we start. Another descendant takes its place when the
 * program names it, or when the program turns itself into a daemon. */

#include "run/program.h"

#include "run/journal-stream.h"
#include "run/process.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A program that exits this soon, and leaves a process in another session, has started a daemon. */
#define DAEMON_START_TIME (5 * G_TIME_SPAN_SECOND)

/* A daemon's parent may exit before the daemon has made its session. */
#define SESSION_PATIENCE (200 * G_TIME_SPAN_MILLISECOND)
#define SESSION_PAUSE (5 * G_TIME_SPAN_MILLISECOND)

struct _GwProgram
{
  const GwRunContext *run;
  GwExitFunc on_exit; /* for each process that is or once was the main one */
  gpointer data;

  GPid pid;              /* the main process, or 0 until it is started */
  GPid session;          /* the last one that is known not to be a new daemon's */
  GPid followed_session; /* that of the main process, if we did not start it */
  gint64 started_at;
  gboolean has_ended;
  int wait_status;
};

GwProgram *
gw_program_new (const GwRunContext *run, GwExitFunc on_exit, gpointer data)
{
  GwProgram *self = g_new (GwProgram, 1);

  *self = (GwProgram){ run, on_exit, data };
  return self;
}

void
gw_program_free (GwProgram *self)
{
  g_free (self);
}

/* @notify_socket may be NULL. */
gboolean
gw_program_start (GwProgram *self, const char *notify_socket, GError **error)
{
  const GwRunOptions *options = self->run->options;
  GwLaunch launch = { GW_LAUNCH_PROGRAM, &options->program, options->stop_signal };
  g_autofree char *header = gw_journal_stream_make_header (self->run->unit, options->program.text);

  g_snprintf (launch.variables, sizeof launch.variables, GW_WRAPPER_VARIABLE "=%d\n", getpid ());
  if (notify_socket != NULL)
    {
      g_strlcat (launch.variables, "NOTIFY_SOCKET=", sizeof launch.variables);
      g_strlcat (launch.variables, notify_socket, sizeof launch.variables);
    }
  if (header != NULL)
    g_strlcpy (launch.journal_header, header, sizeof launch.journal_header);

  self->pid = gw_children_spawn (self->run->children, &launch, self->on_exit, self->data, error);
  self->session = self->run->shares_terminal ? getsid (0) : self->pid;
  self->started_at = g_get_monotonic_time ();
  return self->pid != 0;
}

/* Makes @pid the main process. Returns FALSE unless it is a live descendant. */
gboolean
gw_program_follow (GwProgram *self, GPid pid)
{
  if (self->has_ended || !gw_children_watch (self->run->children, pid, self->on_exit, self->data))
    return FALSE;

  self->pid = pid;
  self->followed_session = getsid (pid);
  return TRUE;
}

static gboolean
program_follow_pid_file (GwProgram *self, const char *path)
{
  g_autofree char *text = NULL;

  return path != NULL && g_file_test (path, G_FILE_TEST_IS_REGULAR) &&
         g_file_get_contents (path, &text, NULL, NULL) &&
         gw_program_follow (self, (GPid) g_ascii_strtoll (text, NULL, 10));
}

static gboolean
program_is_young (const GwProgram *self)
{
  return g_get_monotonic_time () - self->started_at < DAEMON_START_TIME;
}

/* Late in a run, a process in another session is more likely a helper, such as an ssh-agent, which
 * must not keep the unit alive. A program that was slow to become a daemon has only just forked. */
static gboolean
program_may_be_daemon (const GwProgram *self, const GwProcess *process, gboolean is_ready)
{
  const char *name = self->run->options->program.text;

  if (!is_ready || program_is_young (self))
    return TRUE;
  return strncmp (process->name, name, GW_PROCESS_NAME_MAX) == 0 &&
         gw_process_get_age (process) < DAEMON_START_TIME;
}

/* Sets @may_come if a process may be about to become a daemon. A session with a watched leader is a
 * running probe's. */
static gboolean
program_follow_detached (GwProgram *self, gboolean is_ready, gboolean *may_come)
{
  g_autoptr (GArray) processes = gw_children_list (self->run->children);

  *may_come = FALSE;
  for (guint i = 0; i < processes->len; i++)
    {
      const GwProcess *process = &g_array_index (processes, GwProcess, i);

      if (gw_children_is_watched (self->run->children, process->session) ||
          !program_may_be_daemon (self, process, is_ready))
        continue;

      if (process->session != self->session && gw_program_follow (self, process->pid))
        return TRUE;
      *may_come = TRUE;
    }

  return FALSE;
}

static gboolean
program_follow_any (GwProgram *self)
{
  g_autoptr (GArray) processes = gw_children_list (self->run->children);

  for (guint i = 0; i < processes->len; i++)
    if (gw_program_follow (self, g_array_index (processes, GwProcess, i).pid))
      return TRUE;

  return FALSE;
}

/* Called when the main process has exited with 0. Returns whether another now stands for the
 * program. The unit's own settings come first, as they would with the manager. */
gboolean
gw_program_follow_daemon (GwProgram *self, gboolean is_ready)
{
  g_autoptr (GArray) processes = gw_children_list (self->run->children);

  if (processes->len == 0)
    return FALSE;
  if (program_follow_pid_file (self, self->run->options->pid_file))
    return TRUE;

  const GwUnitSettings *settings =
      gw_own_unit_wait_for_settings (self->run->unit, GW_SETTINGS_PATIENCE);
  gint64 deadline = g_get_monotonic_time () + SESSION_PATIENCE;
  gboolean may_come;

  if (settings != NULL && program_follow_pid_file (self, settings->pid_file))
    return TRUE;
  if (settings != NULL && g_str_equal (settings->exit_type, "cgroup"))
    return program_follow_any (self);
  if (settings != NULL && (g_str_equal (settings->type, "oneshot") || settings->remain_after_exit))
    return FALSE;

  /* A program that speaks to the manager would have named its new main process. */
  if (is_ready && self->run->options->notify)
    return FALSE;

  /* Once a daemon is established, the workers in its session are no daemons of their own. */
  if (is_ready && !program_is_young (self))
    self->session = self->followed_session ?: self->session;

  while (!program_follow_detached (self, is_ready, &may_come))
    {
      if (!may_come || g_get_monotonic_time () > deadline)
        return FALSE;
      g_usleep (SESSION_PAUSE);
    }

  return TRUE;
}

void
gw_program_set_ended (GwProgram *self, int wait_status)
{
  self->has_ended = TRUE;
  self->wait_status = wait_status;
}

void
gw_program_signal (GwProgram *self, int signal_number)
{
  gw_children_signal (self->run->children, self->pid, signal_number);
}

void
gw_program_signal_group (GwProgram *self, int signal_number)
{
  gw_children_signal (self->run->children, -self->pid, signal_number);
}

GPid
gw_program_get_pid (const GwProgram *self)
{
  return self->pid;
}

gboolean
gw_program_has_ended (const GwProgram *self)
{
  return self->has_ended;
}

int
gw_program_get_shell_status (const GwProgram *self)
{
  if (WIFSIGNALED (self->wait_status))
    return GW_SIGNAL_STATUS + WTERMSIG (self->wait_status);
  return WEXITSTATUS (self->wait_status);
}
