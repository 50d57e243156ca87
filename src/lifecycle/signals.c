/* SPDX-License-Identifier: MIT */

/* A sigaction() handler writes each signal and its sender to a pipe. Unlike signalfd, that works on
 * whichever thread the kernel picks and leaves signal masks alone. The lifecycle's context reads
 * the pipe, so that the first hook begins with no hop between threads. In case the context is
 * busy, the handler also sets a short timer, on which the keeper reads what is still there. */

#include "lifecycle/signals.h"

#include "base/signal-name.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define OVERDUE (2 * G_TIME_SPAN_MILLISECOND)

/* Beyond GracewellSignalAction: SIGHUP's default, to reload if there are reload hooks. */
#define ACTION_HANG_UP (GRACEWELL_SIGNAL_ACTION_RELOAD + 1)

typedef struct
{
  int number;
  int pid;
  gint64 uid;
} Arrival;

/* Set before the first handler is installed, and never closed, since a handler may be running. */
static int pipe_fds[2] = { -1, -1 };
static int overdue_fd = -1;
static pid_t own_pid;

static int overdue_is_set; /* atomic */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next four */
static const GwCore *claimant;
static int actions[NSIG];
static struct sigaction displaced[NSIG];
static gboolean hangup_was_ignored;

static void
handle_signal (int number, siginfo_t *info, void *context)
{
  gboolean has_sender =
      info->si_code == SI_USER || info->si_code == SI_QUEUE || info->si_code == SI_TKILL;
  Arrival arrival = { number, has_sender ? info->si_pid : 0,
                      has_sender ? (gint64) info->si_uid : -1 };
  int saved_errno = errno;

  /* A child that was forked without exec shares the pipe, but its signals are its own. */
  if (getpid () != own_pid)
    {
      sigaction (number, &displaced[number], NULL);
      raise (number);
    }
  else if (write (pipe_fds[1], &arrival, sizeof arrival) > 0 &&
           !g_atomic_int_exchange (&overdue_is_set, TRUE))
    timerfd_settime (overdue_fd, 0, &(struct itimerspec){ .it_value = gw_timespec (OVERDUE) },
                     NULL);

  errno = saved_errno;
}

static gboolean
has_handler (int number, void (*handler) (int))
{
  struct sigaction current;

  return sigaction (number, NULL, &current) == 0 && current.sa_handler == handler;
}

/* A handler that the program has since put over ours stays when ours is taken away. */
static gboolean
set_action (int number, int action)
{
  struct sigaction ours = { .sa_sigaction = handle_signal,
                            .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
  gboolean installed = has_handler (number, ours.sa_handler);

  actions[number] = action;
  if (action == GRACEWELL_SIGNAL_ACTION_RESTORE)
    return !installed || sigaction (number, &displaced[number], NULL) == 0;
  return installed || sigaction (number, &ours, &displaced[number]) == 0;
}

static void
give_all_back (void)
{
  for (int number = 1; number < NSIG; number++)
    if (actions[number] != GRACEWELL_SIGNAL_ACTION_RESTORE)
      set_action (number, GRACEWELL_SIGNAL_ACTION_RESTORE);
}

static gboolean
open_descriptors (void)
{
  if (pipe_fds[0] < 0 && pipe2 (pipe_fds, O_CLOEXEC | O_NONBLOCK) == 0)
    {
      pipe_fds[0] = gw_fd_above_stdio (pipe_fds[0]);
      pipe_fds[1] = gw_fd_above_stdio (pipe_fds[1]);
      overdue_fd = gw_fd_above_stdio (timerfd_create (CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
      own_pid = getpid ();
    }

  return pipe_fds[0] >= 0 && pipe_fds[1] >= 0 && overdue_fd >= 0;
}

/* Takes the default signals, perhaps from a lifecycle that has just stopped. Sets errno. */
gboolean
gw_signals_claim (GwCore *core)
{
  Arrival stale;

  if (!open_descriptors ())
    return FALSE;

  pthread_mutex_lock (&lock);
  give_all_back ();
  while (read (pipe_fds[0], &stale, sizeof stale) > 0)
    continue;

  claimant = core;
  hangup_was_ignored = has_handler (SIGHUP, SIG_IGN);
  set_action (SIGTERM, GRACEWELL_SIGNAL_ACTION_STOP);
  set_action (SIGINT, GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE);
  if (has_handler (SIGHUP, SIG_DFL))
    set_action (SIGHUP, ACTION_HANG_UP);
  pthread_mutex_unlock (&lock);
  return TRUE;
}

void
gw_signals_release (GwCore *core)
{
  pthread_mutex_lock (&lock);
  if (claimant == core)
    {
      give_all_back ();
      claimant = NULL;
    }
  pthread_mutex_unlock (&lock);
}

static const char *
find_objection (int number)
{
  if (number <= 0 || number >= NSIG || (number > SIGSYS && number < SIGRTMIN))
    return "there is no such signal";
  if (number == SIGKILL || number == SIGSTOP)
    return "it cannot be caught";
  if (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL)
    return "a program cannot go on after it";
  return NULL;
}

gboolean
gw_signals_set (int signal_number, GracewellSignalAction action, GError **error)
{
  const char *objection = find_objection (signal_number);

  pthread_mutex_lock (&lock);
  if (objection == NULL && !set_action (signal_number, action))
    objection = g_strerror (errno);
  if (signal_number == SIGHUP)
    hangup_was_ignored = FALSE;
  pthread_mutex_unlock (&lock);

  if (objection != NULL)
    g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID, "Cannot use signal %d: %s",
                 signal_number, objection);
  return objection == NULL;
}

/* nohup says not to die of SIGHUP, which is no reason not to reload on it. */
void
gw_signals_expect_reload (void)
{
  pthread_mutex_lock (&lock);
  if (hangup_was_ignored && has_handler (SIGHUP, SIG_IGN))
    set_action (SIGHUP, GRACEWELL_SIGNAL_ACTION_RELOAD);
  pthread_mutex_unlock (&lock);
}

int
gw_signals_get_fd (void)
{
  return pipe_fds[0];
}

int
gw_signals_get_overdue_fd (void)
{
  return overdue_fd;
}

/* Reads comm rather than cmdline, which can block on the other process's memory. */
char *
gw_read_process_name (int pid)
{
  char path[32];
  char name[64];

  g_snprintf (path, sizeof path, "/proc/%d/comm", pid);

  int fd = pid > 0 ? open (path, O_RDONLY | O_CLOEXEC) : -1;
  gssize length = fd >= 0 ? read (fd, name, sizeof name) : 0;

  if (fd >= 0)
    close (fd);
  return length > 1 ? g_strndup (name, length - 1) : NULL;
}

static void
describe (GracewellCause *cause)
{
  g_autofree char *name = gw_signal_to_string (cause->signal_number);

  cause->sender_command = gw_read_process_name (cause->sender_pid);
  if (cause->sender_pid > 0)
    cause->detail = g_strdup_printf ("%s from %s%sPID %d, UID %" G_GINT64_FORMAT, name,
                                     cause->sender_command != NULL ? cause->sender_command : "",
                                     cause->sender_command != NULL ? ", " : "", cause->sender_pid,
                                     cause->sender_uid);
  else
    cause->detail = g_steal_pointer (&name);
}

static void
deliver (GwMachine *machine, const Arrival *arrival)
{
  GracewellCause cause = { GRACEWELL_REASON_SIGNAL, NULL, arrival->number, arrival->pid,
                           arrival->uid };

  pthread_mutex_lock (&lock);
  int action = actions[arrival->number];
  pthread_mutex_unlock (&lock);

  if (machine->phase < GRACEWELL_PHASE_STOPPING)
    describe (&cause);
  if (action == ACTION_HANG_UP)
    gw_machine_hang_up (machine, &cause);
  else
    gw_machine_signal (machine, &cause, action);

  g_free (cause.detail);
  g_free (cause.sender_command);
}

/* With the core locked, which keeps signals in order. Takes a bounded number, so that a flood of
 * them cannot keep the lock; the keeper comes back for the rest. */
void
gw_signals_take (GwCore *core, GwCaller caller)
{
  Arrival arrivals[256];
  guint64 n_expiries;

  if (caller == GW_CALLER_KEEPER && read (overdue_fd, &n_expiries, sizeof n_expiries) > 0)
    g_atomic_int_set (&overdue_is_set, FALSE);

  gssize n_bytes = read (pipe_fds[0], arrivals, sizeof arrivals);

  for (gssize i = 0; i < n_bytes / (gssize) sizeof (Arrival); i++)
    deliver (&core->machine, &arrivals[i]);

  if (n_bytes == sizeof arrivals)
    timerfd_settime (overdue_fd, 0, &(struct itimerspec){ .it_value = gw_timespec (1) }, NULL);
}
