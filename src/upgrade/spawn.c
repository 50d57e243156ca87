/* SPDX-License-Identifier: MIT */

/* The manager only notices the end of a main process that is its own child. So we fork twice. The
 * process in the middle stays for as long as the successor is starting, to tell us how it ended if
 * it does; then we end that process, and the kernel gives the successor to the manager.
 *
 * The program has threads, so everything that a child needs is prepared before the fork. */

#include "upgrade/spawn.h"

#include "base/signal-name.h"
#include "manager/descriptors.h"
#include "upgrade/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Stands for the successor's PID in its environment, which is only known after the fork. */
#define PID_BLANK "0000000000"

static const char *const pid_variables[] = { "SYSTEMD_EXEC_PID", "LISTEN_PID", "WATCHDOG_PID" };
static const char *const stale_variables[] = { "LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDS",
                                               "LISTEN_FDNAMES" };

typedef struct
{
  const GwCommand *command;
  const char *directory;
  char **environment; /* (owned) */
  GArray *fds;        /* (owned), borrowed descriptors that the successor gets from number 3 on */
  int failure_fd;     /* for a Failure; closed by a successful exec */
  int report_fd;      /* for the successor's PID, and later its siginfo_t */
} Plan;

typedef enum
{
  STEP_PROCESS,
  STEP_DIRECTORY,
  STEP_EXEC,
} Step;

typedef struct
{
  Step step;
  int code;
} Failure;

static char **
add_descriptor_variables (char **environment, const GPtrArray *descriptors)
{
  g_autoptr (GString) names = g_string_new (NULL);
  g_autofree char *count = g_strdup_printf ("%u", descriptors->len);

  for (guint i = 0; i < descriptors->len; i++)
    g_string_append_printf (names, "%s%s", i > 0 ? ":" : "",
                            ((const GwDescriptor *) descriptors->pdata[i])->name);

  environment = g_environ_setenv (environment, "LISTEN_PID", PID_BLANK, TRUE);
  environment = g_environ_setenv (environment, "LISTEN_FDS", count, TRUE);
  return g_environ_setenv (environment, "LISTEN_FDNAMES", names->str, TRUE);
}

static char **
build_environment (const Plan *plan, const GPtrArray *descriptors, guint n_pidfds)
{
  char **environment = g_strdupv (plan->command->environment);
  g_autofree char *upgrade =
      g_strdup_printf ("%d %u %d %u", GW_UPGRADE_VERSION, SD_LISTEN_FDS_START + descriptors->len,
                       getpid (), n_pidfds);

  for (gsize i = 0; i < G_N_ELEMENTS (stale_variables); i++)
    environment = g_environ_unsetenv (environment, stale_variables[i]);
  for (gsize i = 0; i < G_N_ELEMENTS (pid_variables); i++)
    if (g_environ_getenv (environment, pid_variables[i]) != NULL)
      environment = g_environ_setenv (environment, pid_variables[i], PID_BLANK, TRUE);

  if (g_environ_getenv (environment, "PWD") != NULL)
    environment = g_environ_setenv (environment, "PWD", plan->directory, TRUE);
  if (descriptors->len > 0)
    environment = add_descriptor_variables (environment, descriptors);
  return g_environ_setenv (environment, GW_UPGRADE_VARIABLE, upgrade, TRUE);
}

/* In the children */

[[noreturn]] static void
child_fail (const Plan *plan, Step step)
{
  Failure failure = { step, errno };

  send (plan->failure_fd, &failure, sizeof failure, MSG_NOSIGNAL);
  _exit (127);
}

static void
child_fill_in_pid (const Plan *plan)
{
  for (gsize i = 0; i < G_N_ELEMENTS (pid_variables); i++)
    {
      char *value = (char *) g_environ_getenv (plan->environment, pid_variables[i]);

      if (value != NULL)
        snprintf (value, sizeof PID_BLANK, "%d", getpid ());
    }
}

/* Each is first moved out of the way of the others' new numbers. All the rest close at the exec. */
static gboolean
child_arrange_descriptors (Plan *plan)
{
  int *fds = (int *) plan->fds->data;
  int end = SD_LISTEN_FDS_START + (int) plan->fds->len;

  plan->failure_fd = fcntl (plan->failure_fd, F_DUPFD_CLOEXEC, end);
  for (guint i = 0; i < plan->fds->len; i++)
    if (fds[i] < end && (fds[i] = fcntl (fds[i], F_DUPFD_CLOEXEC, end)) < 0)
      return FALSE;
  for (guint i = 0; i < plan->fds->len; i++)
    if (dup2 (fds[i], SD_LISTEN_FDS_START + (int) i) < 0)
      return FALSE;

  return close_range (end, G_MAXUINT, CLOSE_RANGE_CLOEXEC) == 0;
}

/* As the manager starts a service: with nothing blocked, and at most SIGPIPE ignored. */
static void
child_reset_signals (void)
{
  sigset_t none;

  for (int number = 1; number < NSIG; number++)
    if (number != SIGPIPE)
      signal (number, SIG_DFL);
  sigemptyset (&none);
  sigprocmask (SIG_SETMASK, &none, NULL);
}

[[noreturn]] static void
child_become_successor (Plan *plan)
{
  setsid ();
  child_fill_in_pid (plan);
  if (!child_arrange_descriptors (plan))
    child_fail (plan, STEP_PROCESS);
  if (chdir (plan->directory) < 0)
    child_fail (plan, STEP_DIRECTORY);

  if (plan->command->start_state.umask >= 0)
    umask (plan->command->start_state.umask);
  child_reset_signals ();
  execve (plan->command->executable, plan->command->arguments, plan->environment);
  child_fail (plan, STEP_EXEC);
}

/* It does not reap the successor, so that its PID cannot be reused before we have a pidfd. */
[[noreturn]] static void
child_become_middle (Plan *plan)
{
  siginfo_t end = {};
  char nothing;

  signal (SIGCHLD, SIG_DFL);

  pid_t pid = fork ();

  if (pid == 0)
    child_become_successor (plan);
  if (pid < 0)
    child_fail (plan, STEP_PROCESS);

  dup2 (plan->report_fd, STDIN_FILENO);
  close_range (STDIN_FILENO + 1, G_MAXUINT, 0);
  send (STDIN_FILENO, &pid, sizeof pid, MSG_NOSIGNAL);
  waitid (P_PID, pid, &end, WEXITED | WNOWAIT);
  send (STDIN_FILENO, &end, sizeof end, MSG_NOSIGNAL);
  recv (STDIN_FILENO, &nothing, sizeof nothing, 0);
  _exit (0);
}

/* In the predecessor */

static gboolean
set_failure_error (const Plan *plan, Failure failure, GError **error)
{
  const char *problem = "Cannot make a process for";
  const char *object = plan->command->executable;

  if (failure.step == STEP_EXEC)
    problem = "Cannot execute";
  if (failure.step == STEP_DIRECTORY)
    {
      problem = "Cannot enter the working directory";
      object = plan->directory;
    }

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (failure.code), "%s %s: %s", problem,
               object, g_strerror (failure.code));
  return FALSE;
}

static gboolean
open_pair (int *ours, int *theirs)
{
  int ends[2];

  if (socketpair (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
    return FALSE;

  *ours = ends[0];
  *theirs = ends[1];
  return TRUE;
}

static void
close_if_open (int *fd)
{
  if (*fd >= 0)
    close (g_steal_fd (fd));
}

/* Returns once the successor has been executed. @channel_index is its channel's place in the plan. */
static gboolean
spawn_carry_out (GwSpawn *self, Plan *plan, guint channel_index, GError **error)
{
  int *channel = &g_array_index (plan->fds, int, channel_index);
  int failures = -1;
  gboolean has_sockets = open_pair (&self->channel, channel) &&
                         open_pair (&self->exit_fd, &plan->report_fd) &&
                         open_pair (&failures, &plan->failure_fd);
  pid_t middle = has_sockets ? fork () : -1;
  Failure failure = { STEP_PROCESS, errno };

  if (middle == 0)
    child_become_middle (plan);

  self->middle = MAX (middle, 0);
  close_if_open (channel);
  close_if_open (&plan->report_fd);
  close_if_open (&plan->failure_fd);

  gboolean is_executed = middle > 0 && recv (failures, &failure, sizeof failure, 0) == 0 &&
                         recv (self->exit_fd, &self->pid, sizeof self->pid, 0) == sizeof self->pid;

  close_if_open (&failures);
  if (is_executed && (self->pidfd = pidfd_open (self->pid, 0)) < 0)
    {
      failure = (Failure){ STEP_PROCESS, errno };
      kill (self->pid, SIGKILL);
    }

  return self->pidfd >= 0 || set_failure_error (plan, failure, error);
}

/* Executes @command in @directory. The successor inherits @descriptors, of GwDescriptor, as from the
 * manager; then its channel; then @pidfds, one for each instance that is alive. Call this on a
 * thread that blocks all signals, and gw_spawn_clear() whatever it returns. */
gboolean
gw_spawn_start (GwSpawn *self,
                const GwCommand *command,
                const char *directory,
                const GPtrArray *descriptors,
                const GArray *pidfds,
                GError **error)
{
  g_autoptr (GArray) fds = g_array_new (FALSE, FALSE, sizeof (int));
  Plan plan = { command, directory, .fds = fds, .failure_fd = -1, .report_fd = -1 };
  g_auto (GStrv) environment = build_environment (&plan, descriptors, pidfds->len);
  int no_channel_yet = -1;

  plan.environment = environment;
  for (guint i = 0; i < descriptors->len; i++)
    {
      const GwDescriptor *descriptor = descriptors->pdata[i];

      if (descriptor->fd < 0)
        return set_failure_error (&plan, (Failure){ STEP_PROCESS, EMFILE }, error);
      g_array_append_val (fds, descriptor->fd);
    }

  g_array_append_val (fds, no_channel_yet);
  g_array_append_vals (fds, pidfds->data, pidfds->len);
  return spawn_carry_out (self, &plan, descriptors->len, error);
}

/* Says how the successor ended, once `exit_fd` is readable: "exited with status 3". */
char *
gw_spawn_describe_exit (GwSpawn *self)
{
  siginfo_t end;

  if (recv (self->exit_fd, &end, sizeof end, MSG_PEEK | MSG_DONTWAIT) != sizeof end)
    return g_strdup ("was lost sight of");
  if (end.si_code == CLD_EXITED)
    return g_strdup_printf ("exited with status %d", end.si_status);

  g_autofree char *name = gw_signal_to_string (end.si_status);

  return g_strconcat ("was killed by ", name, NULL);
}

void
gw_spawn_signal (GwSpawn *self, int signal_number)
{
  pidfd_send_signal (self->pidfd, signal_number, NULL, 0);
}

/* Once this returns, the successor is the manager's child. */
void
gw_spawn_pass_to_manager (GwSpawn *self)
{
  if (self->middle != 0)
    {
      kill (self->middle, SIGKILL);
      waitpid (self->middle, NULL, 0);
    }

  self->middle = 0;
  close_if_open (&self->exit_fd);
}

void
gw_spawn_clear (GwSpawn *self)
{
  gw_spawn_pass_to_manager (self);
  close_if_open (&self->channel);
  close_if_open (&self->pidfd);
}
