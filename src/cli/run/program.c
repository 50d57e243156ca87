/* SPDX-License-Identifier: MIT */

/* The main process is at first the one that we start. Another descendant takes its place when the
 * program names it, or when the program turns itself into a daemon. */

#include "run/program.h"

#include "run/daemon.h"
#include "run/journal-stream.h"
#include "run/wait.h"
#include "run/warn.h"

#include <sys/wait.h>
#include <unistd.h>

typedef enum
{
  ORIGIN_STARTED, /* by us */
  ORIGIN_GUESSED,
  ORIGIN_NAMED, /* by MAINPID= or a PID file */
} Origin;

struct _GwProgram
{
  const GwRunContext *run;
  GwExitFunc on_exit; /* for each process that is or once was the main one */
  gpointer data;

  GPid pid;              /* the main process, or 0 until it is started */
  GPid session;          /* the last one that is known not to be a new daemon's */
  GPid followed_session; /* that of the main process, if we did not start it */
  Origin origin;         /* of the main process */
  gint64 main_since;
  gboolean has_rivals; /* the main process is a guess, among several */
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
  self->main_since = g_get_monotonic_time ();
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
  self->origin = ORIGIN_NAMED;
  self->main_since = g_get_monotonic_time ();
  self->has_rivals = FALSE;
  return TRUE;
}

/* Returns the live descendant that the file names, or 0. */
static GPid
program_read_pid_at (GwProgram *self, const char *path)
{
  g_autofree char *text = NULL;

  if (!g_file_test (path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents (path, &text, NULL, NULL))
    return 0;

  GPid pid = (GPid) g_ascii_strtoll (text, NULL, 10);

  return gw_process_descends_from (pid, gw_children_get_ancestor (self->run->children)) ? pid : 0;
}

/* A relative path may come from PIDFile=, where it is below the manager's runtime directory. */
static GPid
program_read_pid_file (GwProgram *self, const char *path)
{
  GPid pid = program_read_pid_at (self, path);

  if (pid != 0 || g_path_is_absolute (path) || !gw_own_unit_is_service (self->run->unit))
    return pid;

  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);
  gboolean is_user = settings != NULL ? settings->is_user : g_getenv ("MANAGERPID") != NULL;
  g_autofree char *full_path =
      g_build_filename (is_user ? g_get_user_runtime_dir () : "/run", path, NULL);

  return program_read_pid_at (self, full_path);
}

/* @path may be NULL or empty. */
static gboolean
program_follow_pid_file (GwProgram *self, const char *path)
{
  GPid pid = path != NULL ? program_read_pid_file (self, path) : 0;

  return pid != 0 && gw_program_follow (self, pid);
}

/* Reads --pid-file during the start, and follows it once the process that we started has made way.
 * Returns the live descendant that it names, or 0. */
GPid
gw_program_consult_pid_file (GwProgram *self)
{
  GPid pid = self->has_ended ? 0 : program_read_pid_file (self, self->run->options->pid_file);

  if (pid == self->pid)
    {
      self->origin = ORIGIN_NAMED;
      self->has_rivals = FALSE;
    }
  else if (pid != 0 && self->origin != ORIGIN_STARTED)
    gw_program_follow (self, pid);
  return pid;
}

/* With Type=forking, the process that we started would have had the unit's start timeout to exit
 * in. One that it has left may be the middle one of a double fork. */
static gboolean
program_may_be_launcher (GwProgram *self, gint64 exited_at)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);
  GTimeSpan lifetime = exited_at - self->main_since;

  if (self->origin != ORIGIN_STARTED)
    return self->origin == ORIGIN_GUESSED && lifetime < GW_DAEMON_START_TIME;
  if (settings != NULL && settings->start_timeout != GW_UNIT_INFINITY)
    return lifetime < MAX (settings->start_timeout, GW_DEFAULT_TIMEOUT);
  return lifetime < GW_DEFAULT_TIMEOUT;
}

static void
program_warn_of_guess (GwProgram *self, const GwProcess *daemon)
{
  gw_warn ("%s has exited, so %s (PID %d) is taken for its daemon. If it is, name it with "
           "--pid-file. If it is not, have the program end it before exiting.",
           self->run->options->program.text, daemon->name, daemon->pid);
}

static void
program_warn_of_no_guess (GwProgram *self)
{
  g_autoptr (GArray) processes = gw_children_list_unattended (self->run->children);

  if (processes->len == 0 || !gw_own_unit_is_service (self->run->unit))
    return;

  const GwProcess *oldest = &g_array_index (processes, GwProcess, 0);

  gw_warn ("%s has exited, and %s (PID %d) is not taken for its daemon. If it is one, name it with "
           "--pid-file.",
           self->run->options->program.text, oldest->name, oldest->pid);
}

/* A guess only stands in for a PID file that the start is still waiting for, and gets no warning. */
static gboolean
program_follow_guess (GwProgram *self, const GwDeparture *departure)
{
  gboolean awaits_pid_file =
      !departure->is_ready && gw_run_options_await_pid_file (self->run->options);
  GwGuess guess;

  if (!gw_daemon_guess (self->run, departure, &guess))
    {
      if (departure->may_be_launcher)
        program_warn_of_no_guess (self);
      return FALSE;
    }

  /* The middle process of a double fork may be gone by now. */
  if (!gw_program_follow (self, guess.process.pid) &&
      !(gw_daemon_guess (self->run, departure, &guess) &&
        gw_program_follow (self, guess.process.pid)))
    return FALSE;

  self->origin = ORIGIN_GUESSED;
  self->has_rivals = guess.has_rivals;
  if (!awaits_pid_file)
    program_warn_of_guess (self, &guess.process);
  return TRUE;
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
  gint64 exited_at = g_get_monotonic_time ();
  g_autoptr (GArray) processes = gw_children_list (self->run->children);

  if (processes->len == 0)
    return FALSE;
  if (program_follow_pid_file (self, self->run->options->pid_file))
    return TRUE;

  const GwUnitSettings *settings =
      gw_own_unit_wait_for_settings (self->run->unit, GW_SETTINGS_PATIENCE);

  if (settings != NULL && program_follow_pid_file (self, settings->pid_file))
    return TRUE;
  if (settings != NULL && g_str_equal (settings->exit_type, "cgroup"))
    return program_follow_any (self);
  if (settings != NULL &&
      (g_str_equal (settings->type, "oneshot") || (settings->remain_after_exit && is_ready)))
    return FALSE;

  /* A program that speaks to the manager would have named its new main process. */
  if (is_ready && self->run->options->notify)
    return FALSE;

  gboolean may_be_launcher = program_may_be_launcher (self, exited_at);

  /* Once a daemon is established, the workers in its session are no daemons of their own. */
  if (is_ready && !may_be_launcher)
    self->session = self->followed_session ?: self->session;

  GwDeparture departure = { .pid = self->pid,
                            .exited_at = exited_at,
                            .session = self->session,
                            .is_ready = is_ready,
                            .may_be_launcher = may_be_launcher,
                            .had_rivals = self->has_rivals };

  return program_follow_guess (self, &departure);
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
