/* SPDX-License-Identifier: MIT */

/* The warden is a small process between `gracewell run` and everything that it starts. It has three
 * jobs, none of which `gracewell run` could do itself:
 *
 * - It outlives `gracewell run`, which may end without warning: at the hard deadline, on a second
 *   Ctrl-C, or by SIGKILL. It then kills the program and, unless a manager deals with them, all its
 *   other descendants. It can find those because it is their subreaper.
 * - It witnesses signals that go to a whole group. The manager's default KillMode= and a terminal
 *   both signal the program directly, and many programs take a second signal as an order to give up
 *   their cleanup. The warden is in the same groups and blocks every signal, so whatever is pending
 *   in it has reached the program too.
 * - It has one thread, so it may do anything between fork and exec. */

#include "run/warden.h"

#include "base/system.h"
#include "run/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct
{
  GwWardenSetup setup;
  GHashTable *watched; /* (owned), the set of PIDs whose end is news */

  /* The last process to be watched that we did not start. Another may be its parent. */
  GPid followed;
  int followed_fd; /* its pidfd, or -1 */
} Warden;

static int
warden_spawn (Warden *self, const GwLaunch *launch)
{
  GPid pid = gw_launch_spawn (launch, self->setup.n_sockets, !self->setup.shares_terminal,
                              self->setup.has_manager);

  if (pid > 0)
    g_hash_table_add (self->watched, GINT_TO_POINTER (pid));
  gw_close_activated_sockets (self->setup.n_sockets);
  self->setup.n_sockets = 0;
  return pid;
}

static void
warden_stop_following (Warden *self)
{
  if (self->followed_fd >= 0)
    close (self->followed_fd);
  self->followed_fd = -1;
}

/* Where a system call filter forbids pidfds, only the end of our own child can be seen. */
static gboolean
warden_watch (Warden *self, GPid pid)
{
  if (!gw_process_descends_from (pid, getpid ()))
    return FALSE;

  warden_stop_following (self);
  self->followed = pid;
  self->followed_fd = (int) syscall (SYS_pidfd_open, pid, 0);
  g_hash_table_add (self->watched, GINT_TO_POINTER (pid));
  return TRUE;
}

/* A process that has ended is no longer watched, so a stranger with its PID is not hit. */
static int
warden_signal (const Warden *self, GPid target, int signal_number)
{
  if (g_hash_table_contains (self->watched, GINT_TO_POINTER (ABS (target))) &&
      kill (target, signal_number) != 0)
    kill (ABS (target), signal_number);
  return 0;
}

static gboolean
take_signal (int signal_number, GPid sender, GTimeSpan timeout)
{
  struct timespec patience = gw_timespec (timeout);
  sigset_t wanted;
  siginfo_t info;

  sigemptyset (&wanted);
  sigaddset (&wanted, signal_number);
  return TEMP_FAILURE_RETRY (sigtimedwait (&wanted, &info, &patience)) > 0 && info.si_pid == sender;
}

static gboolean
has_children (void)
{
  siginfo_t info;

  return waitid (P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void
warden_tell (const Warden *self, GPid pid, int wait_status)
{
  send (self->setup.news_fd, &(GwNews){ pid, wait_status }, sizeof (GwNews), MSG_NOSIGNAL);
}

static void
warden_report_end (Warden *self, GPid pid, int wait_status)
{
  if (g_hash_table_remove (self->watched, GINT_TO_POINTER (pid)))
    warden_tell (self, pid, wait_status);
}

static void
warden_reap (Warden *self)
{
  gboolean reaped_any = FALSE;
  int wait_status;
  GPid pid;

  while ((pid = waitpid (-1, &wait_status, WNOHANG)) > 0)
    {
      warden_report_end (self, pid, wait_status);
      reaped_any = TRUE;
    }

  if (reaped_any && pid < 0)
    warden_tell (self, 0, 0);
}

/* Only a parent learns an exit status. For any other process we assume 0, as the manager does. */
static void
warden_take_end_of_followed (Warden *self)
{
  warden_stop_following (self);
  warden_reap (self);
  warden_report_end (self, self->followed, 0);
}

static int
warden_carry_out (Warden *self, const GwOrder *order)
{
  switch (order->kind)
    {
    case GW_ORDER_SPAWN:
      return warden_spawn (self, &order->launch);
    case GW_ORDER_WATCH:
      return warden_watch (self, order->pid);
    case GW_ORDER_SIGNAL:
      return warden_signal (self, order->pid, order->signal_number);
    case GW_ORDER_TAKE_SIGNAL:
      return take_signal (order->signal_number, order->pid, order->timeout);
    default:
      warden_reap (self);
      return has_children ();
    }
}

/* Returns FALSE once `gracewell run` is gone. */
static gboolean
warden_take_order (Warden *self)
{
  GwOrder order;

  if (recv (self->setup.orders_fd, &order, sizeof order, 0) != sizeof order)
    return FALSE;

  int answer = warden_carry_out (self, &order);

  return send (self->setup.orders_fd, &answer, sizeof answer, MSG_NOSIGNAL) > 0;
}

static gboolean
warden_wait (Warden *self, int child_signal_fd)
{
  struct pollfd fds[] = { { child_signal_fd, POLLIN },
                          { self->followed_fd, POLLIN },
                          { self->setup.orders_fd, POLLIN } };
  struct signalfd_siginfo info;

  if (TEMP_FAILURE_RETRY (poll (fds, G_N_ELEMENTS (fds), -1)) < 0)
    return FALSE;

  if (fds[0].revents != 0 && read (child_signal_fd, &info, sizeof info) > 0)
    warden_reap (self);
  if (fds[1].revents != 0)
    warden_take_end_of_followed (self);
  return fds[2].revents == 0 || warden_take_order (self);
}

static gboolean
is_own_child (GPid pid)
{
  siginfo_t info;

  return waitid (P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* An earlier main process may have been reaped by its own parent, unseen by the warden. Its PID is
 * then still watched, and may be a stranger's by now. */
static void
kill_watched (gpointer key, gpointer value, gpointer data)
{
  GPid pid = GPOINTER_TO_INT (key);

  if (is_own_child (pid) || gw_process_descends_from (pid, getpid ()))
    kill (pid, SIGKILL);
}

/* Called straight after the fork, with every signal blocked. */
void
gw_warden_run (GwWardenSetup setup)
{
  Warden self = { setup, g_hash_table_new (NULL, NULL), .followed_fd = -1 };
  sigset_t child_signal;

  sigemptyset (&child_signal);
  sigaddset (&child_signal, SIGCHLD);

  int child_signal_fd = signalfd (-1, &child_signal, SFD_CLOEXEC);

  if (!setup.shares_terminal)
    setsid ();
  prctl (PR_SET_NAME, "gracewell-ward");
  prctl (PR_SET_CHILD_SUBREAPER, 1);

  while (child_signal_fd >= 0 && warden_wait (&self, child_signal_fd))
    continue;

  g_hash_table_foreach (self.watched, kill_watched, NULL);
  if (!setup.has_manager && has_children ())
    g_array_unref (gw_process_kill_descendants (getpid ()));
  _exit (EXIT_SUCCESS);
}
