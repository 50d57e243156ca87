/* SPDX-License-Identifier: MIT */

/* The warden is a small process between `gracewell run` and everything that it starts. It is there
 * so that nothing outlives the run: the library leaves with _exit() at the hard deadline and on a
 * second Ctrl-C, and SIGKILL gives no warning either. The warden then reads the end of its orders
 * and kills its descendants, all of which it can find, being their subreaper. PR_SET_PDEATHSIG
 * would reach only the first generation, and not even that after a change of user.
 *
 * It is also the only one to wait for them, so no exit status is stolen by the reaping of orphans.
 * It has one thread, so it may do anything between fork and exec, such as set LISTEN_PID.
 *
 * Each child leads a session of its own. That keeps the terminal's Ctrl-C from it and, unlike a
 * background process group, still lets it read the terminal. */

#include "run/warden.h"

#include "run/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* A copy that stayed open would keep a socket alive after the program had closed it. */
void
gw_close_activated_sockets (int n_sockets)
{
  for (int i = 0; i < n_sockets; i++)
    close (SD_LISTEN_FDS_START + i);
}

static char **
pass_sockets (const GwWarden *self, char **environment)
{
  g_autofree char *pid = g_strdup_printf ("%d", getpid ());
  const char *names = g_getenv ("LISTEN_FDNAMES");

  for (int i = 0; i < self->n_sockets; i++)
    fcntl (SD_LISTEN_FDS_START + i, F_SETFD, 0);
  if (names != NULL)
    environment = g_environ_setenv (environment, "LISTEN_FDNAMES", names, TRUE);
  environment = g_environ_setenv (environment, "LISTEN_FDS", g_getenv ("LISTEN_FDS"), TRUE);
  return g_environ_setenv (environment, "LISTEN_PID", pid, TRUE);
}

static char **
add_variables (char **environment, const char *variables)
{
  g_auto (GStrv) lines = g_strsplit (variables, "\n", -1);

  for (char **line = lines; *line != NULL; line++)
    {
      g_auto (GStrv) parts = g_strsplit (*line, "=", 2);

      if (g_strv_length (parts) == 2)
        environment = g_environ_setenv (environment, parts[0], parts[1], TRUE);
    }

  return environment;
}

/* In the child. Returns only on failure, with errno set. */
static void
become (const GwWarden *self, const GwOrder *order)
{
  char **environment = add_variables (gracewell_get_child_environ (), order->variables);
  int last_muted = order->role == GW_ROLE_PROBE ? STDERR_FILENO : STDIN_FILENO;
  sigset_t none;

  if (order->role != GW_ROLE_PROGRAM)
    for (int fd = STDIN_FILENO; fd <= last_muted; fd++)
      dup2 (open ("/dev/null", O_RDWR | O_CLOEXEC), fd);
  else if (self->n_sockets > 0)
    environment = pass_sockets (self, environment);

  /* A shell starts a background job with SIGINT and SIGQUIT ignored. */
  signal (self->options->stop_signal, SIG_DFL);
  setsid ();
  sigemptyset (&none);
  sigprocmask (SIG_SETMASK, &none, NULL);
  execvpe (order->command->argv[0], order->command->argv, environment);
}

static int
spawn (GwWarden *self, const GwOrder *order)
{
  int failure[2];

  if (pipe2 (failure, O_CLOEXEC) != 0)
    return -errno;

  GPid pid = fork ();
  int code = pid < 0 ? errno : 0;

  if (pid == 0)
    {
      become (self, order);
      _exit (write (failure[1], &errno, sizeof (int)) > 0 ? EXIT_FAILURE : 127);
    }

  close (failure[1]);
  if (read (failure[0], &code, sizeof code) > 0)
    waitpid (pid, NULL, 0);
  close (failure[0]);
  if (code != 0)
    return -code;

  g_hash_table_add (self->spawned, GINT_TO_POINTER (pid));
  gw_close_activated_sockets (self->n_sockets);
  self->n_sockets = 0;
  return pid;
}

static int
carry_out (GwWarden *self, const GwOrder *order)
{
  if (order->kind == GW_ORDER_SPAWN)
    return spawn (self, order);
  if (order->kind == GW_ORDER_SWEEP)
    return (int) gw_sweep ();

  if (gw_is_own_child (ABS (order->target)))
    kill (order->target, order->signal_number);
  return 0;
}

/* Returns FALSE once `gracewell run` is gone. */
static gboolean
take_order (GwWarden *self)
{
  GwOrder order;

  if (recv (self->orders_fd, &order, sizeof order, 0) != sizeof order)
    return FALSE;

  int answer = carry_out (self, &order);

  return send (self->orders_fd, &answer, sizeof answer, 0) > 0;
}

static gboolean
tell (const GwWarden *self, GwNews news)
{
  return write (self->news_fd, &news, sizeof news) > 0;
}

/* Only a manager that signals the whole control group has reason to signal the warden. */
static void
take_signal (GwWarden *self, int signal_fd)
{
  struct signalfd_siginfo info;
  GwNews news;

  if (read (signal_fd, &info, sizeof info) > 0 && info.ssi_signo != SIGCHLD && self->manager > 0 &&
      (GPid) info.ssi_pid == self->manager)
    tell (self, (GwNews){ 0 });

  while ((news.pid = waitpid (-1, &news.status, WNOHANG)) > 0)
    if (g_hash_table_remove (self->spawned, GINT_TO_POINTER (news.pid)))
      tell (self, news);
}

/* Called straight after the fork, with every signal blocked. */
void
gw_warden_run (GwWarden *self)
{
  sigset_t watched;

  sigemptyset (&watched);
  sigaddset (&watched, SIGCHLD);
  sigaddset (&watched, SIGTERM);
  sigaddset (&watched, self->options->stop_signal);

  struct pollfd fds[] = { { signalfd (-1, &watched, SFD_CLOEXEC), POLLIN, 0 },
                          { self->orders_fd, POLLIN, 0 } };

  setsid ();
  prctl (PR_SET_NAME, "gracewell-ward");
  prctl (PR_SET_CHILD_SUBREAPER, 1);
  self->spawned = g_hash_table_new (NULL, NULL);

  while (fds[0].fd >= 0 && poll (fds, G_N_ELEMENTS (fds), -1) >= 0)
    if (fds[0].revents != 0)
      take_signal (self, fds[0].fd);
    else if (!take_order (self))
      break;

  gw_sweep ();
  _exit (EXIT_SUCCESS);
}
