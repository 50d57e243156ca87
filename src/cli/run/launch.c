/* SPDX-License-Identifier: MIT */

/* A child leads a session of its own, as it would under the manager. That keeps the terminal's
 * Ctrl-C from it and, unlike a background process group, still lets it read the terminal. Only a
 * program that shares the terminal stays in ours. */

#include "run/launch.h"

#include "run/journal-stream.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define ROOM_FOR_PID "0000000000"

/* A copy that stayed open would keep a socket alive after the program had closed it. */
void
gw_close_activated_sockets (int n_sockets)
{
  for (int i = 0; i < n_sockets; i++)
    close (SD_LISTEN_FDS_START + i);
}

/* All that a child needs, made ready beforehand: it shares our memory until it executes the
 * command, which saves copying the mappings of some twenty libraries. */
typedef struct
{
  char **environment;        /* (owned) */
  GPtrArray *own_pid_values; /* (owned); places in the environment, for the child to fill in */
  int standard_fds[3];       /* what is to replace each, or -1 */
  int extra_fd;              /* (owned), the one that they are taken from, or -1 */
  int n_sockets;
  gboolean gets_session;
  char *fallback; /* (owned) (nullable), to execute if the command is not in $PATH */
} Plan;

static void
plan_clear (Plan *self)
{
  g_strfreev (self->environment);
  g_free (self->fallback);
  g_ptr_array_unref (self->own_pid_values);
  if (self->extra_fd >= 0)
    close (self->extra_fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Plan, plan_clear)

static void
plan_set_variable (Plan *self, const char *name, const char *value)
{
  self->environment = g_environ_setenv (self->environment, name, value, TRUE);
}

static void
plan_set_variables (Plan *self, const char *variables)
{
  g_auto (GStrv) lines = g_strsplit (variables, "\n", -1);

  for (char **line = lines; *line != NULL; line++)
    {
      g_auto (GStrv) parts = g_strsplit (*line, "=", 2);

      if (g_strv_length (parts) == 2)
        plan_set_variable (self, parts[0], parts[1]);
    }
}

/* Where one of the manager's variables names `gracewell run`, the program takes its place. */
static void
plan_take_over_pid_variable (Plan *self, const char *name)
{
  if (g_strcmp0 (g_getenv (name), g_environ_getenv (self->environment, GW_WRAPPER_VARIABLE)) != 0)
    return;

  plan_set_variable (self, name, ROOM_FOR_PID);
  g_ptr_array_add (self->own_pid_values, (char *) g_environ_getenv (self->environment, name));
}

static void
plan_replace_journal_stream (Plan *self, const char *header)
{
  self->extra_fd = gw_journal_stream_open (header);
  if (self->extra_fd < 0)
    return;

  g_autofree char *identity = gw_journal_stream_identify (self->extra_fd);

  plan_set_variable (self, "JOURNAL_STREAM", identity);
  for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
    if (gw_journal_stream_is_managers (fd))
      self->standard_fds[fd] = self->extra_fd;
}

static void
plan_program (Plan *self, const GwLaunch *launch)
{
  self->environment = g_environ_unsetenv (g_get_environ (), "NOTIFY_SOCKET");
  self->environment = g_environ_unsetenv (self->environment, "LISTEN_PIDFDID");
  plan_set_variables (self, launch->variables);

  plan_take_over_pid_variable (self, "LISTEN_PID");
  plan_take_over_pid_variable (self, "WATCHDOG_PID");
  plan_take_over_pid_variable (self, "SYSTEMD_EXEC_PID");

  if (launch->journal_header[0] != '\0')
    plan_replace_journal_stream (self, launch->journal_header);
}

static void
plan_command (Plan *self, const GwLaunch *launch)
{
  self->environment = gracewell_get_child_environ ();
  plan_set_variables (self, launch->variables);

  self->gets_session = TRUE;
  self->extra_fd = open ("/dev/null", O_RDWR | O_CLOEXEC);
  self->standard_fds[STDIN_FILENO] = self->extra_fd;
  if (launch->kind == GW_LAUNCH_PROBE)
    self->standard_fds[STDOUT_FILENO] = self->standard_fds[STDERR_FILENO] = self->extra_fd;
}

/* The manager finds a command in these folders, whatever the unit's $PATH. Returns NULL if @name is
 * a path, or is in none. */
static char *
find_in_managers_path (const char *name)
{
  static const char *const folders[] = { "/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                         "/usr/bin",        "/sbin",          "/bin" };

  for (gsize i = 0; i < G_N_ELEMENTS (folders) && strchr (name, '/') == NULL; i++)
    {
      g_autofree char *path = g_build_filename (folders[i], name, NULL);

      if (access (path, X_OK) == 0)
        return g_steal_pointer (&path);
    }

  return NULL;
}

/* A shell starts a background job with SIGINT and SIGQUIT ignored, and no stop could then end
 * it. */
static void
reset_signals (int stop_signal)
{
  sigset_t none;

  signal (SIGTERM, SIG_DFL);
  signal (SIGINT, SIG_DFL);
  if (stop_signal != 0)
    signal (stop_signal, SIG_DFL);

  sigemptyset (&none);
  sigprocmask (SIG_SETMASK, &none, NULL);
}

/* In the child. A failure is written to @failure_fd, as an errno. */
[[noreturn]] static void
plan_carry_out (const Plan *self, const GwLaunch *launch, int failure_fd)
{
  for (guint i = 0; i < self->own_pid_values->len; i++)
    g_snprintf (self->own_pid_values->pdata[i], sizeof ROOM_FOR_PID, "%d", getpid ());
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (self->standard_fds[fd] >= 0)
      dup2 (self->standard_fds[fd], fd);
  for (int i = 0; i < self->n_sockets; i++)
    fcntl (SD_LISTEN_FDS_START + i, F_SETFD, 0);

  if (self->gets_session)
    setsid ();
  reset_signals (launch->stop_signal);
  execvpe (launch->command->argv[0], launch->command->argv, self->environment);
  if (self->fallback != NULL)
    execve (self->fallback, launch->command->argv, self->environment);
  (void) !write (failure_fd, &errno, sizeof (int));
  _exit (EXIT_FAILURE);
}

/* posix_spawn() cannot put the child's own PID into its environment. */
static GPid
plan_start_child (const Plan *self, const GwLaunch *launch, int failure_fd)
{
  /* NOLINTBEGIN(bugprone-unsafe-functions,*.vfork,*.Vfork) */
  GPid pid = vfork ();

  if (pid == 0)
    plan_carry_out (self, launch, failure_fd);
  /* NOLINTEND(bugprone-unsafe-functions,*.vfork,*.Vfork) */
  return pid;
}

/* Returns the PID once the command has been executed, or minus an errno. */
GPid
gw_launch_spawn (const GwLaunch *self,
                 int n_sockets,
                 gboolean program_gets_session,
                 gboolean has_manager)
{
  g_auto (Plan)
      plan = { NULL, g_ptr_array_new (), { -1, -1, -1 }, -1, n_sockets, program_gets_session };
  int failure[2];
  int code = 0;

  if (self->kind == GW_LAUNCH_PROGRAM)
    plan_program (&plan, self);
  else
    plan_command (&plan, self);
  if (has_manager)
    plan.fallback = find_in_managers_path (self->command->argv[0]);

  if (pipe2 (failure, O_CLOEXEC) != 0)
    return -errno;

  GPid pid = plan_start_child (&plan, self, failure[1]);

  if (pid < 0)
    code = errno;
  close (failure[1]);
  if (read (failure[0], &code, sizeof code) > 0)
    waitpid (pid, NULL, 0);
  close (failure[0]);

  if (code != 0)
    return -code;
  return pid;
}
