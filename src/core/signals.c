/* SPDX-License-Identifier: MIT */

/* A sigaction() handler writes each signal and its sender to a pipe. Unlike signalfd, that works on
 * whichever thread the kernel picks and leaves signal masks alone. The lifecycle's context reads
 * the pipe, so that the first hook begins with no hop between threads. In case the context is
 * busy, the handler also sets a short timer, on which the keeper reads what is still there. */

#include "core/signals.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/timerfd.h>
#include <unistd.h>

constexpr GTimeSpan OVERDUE = 2 * G_TIME_SPAN_MILLISECOND;

/* These kill a program that has not asked for them, although nothing is wrong with its memory: a
 * reader that went away, a limit, or a log rotation that it does not know. */
static const int fatal_signals[] = { SIGPIPE, SIGXFSZ, SIGXCPU, SIGUSR1, SIGUSR2 };

/* Set before the first handler is installed, and never closed, since a handler may be running. */
static int pipe_fds[2] = { -1, -1 };
static int overdue_fd = -1;
static pid_t own_pid;

static int is_overdue_set; /* atomic */
static int passes_sigterm; /* atomic; the displaced SIGTERM handler is called after ours */

typedef struct
{
  int action;
  gboolean is_chosen; /* by the program, so no default applies to it any more */
  struct sigaction displaced;
} Slot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next two */
static gconstpointer current_claimant;
static Slot *slots[NSIG]; /* (nullable); never freed, since a handler may be reading one */

/* The other handler may itself call the one that it displaced, which is ours. */
static void
pass_sigterm_on (siginfo_t *info, void *context)
{
  const struct sigaction *other = &slots[SIGTERM]->displaced;

  if (!g_atomic_int_compare_and_exchange (&passes_sigterm, TRUE, FALSE))
    return;

  if (other->sa_flags & SA_SIGINFO)
    other->sa_sigaction (SIGTERM, info, context);
  else
    other->sa_handler (SIGTERM);
  g_atomic_int_set (&passes_sigterm, TRUE);
}

static void
handle_signal (int number, siginfo_t *info, void *context)
{
  GwSignal arrival = { .number = number, .uid = -1 };
  int saved_errno = errno;

  /* Whoever queues a signal fills in the sender, and could pose as the manager. */
  if (info->si_code == SI_USER || info->si_code == SI_TKILL)
    arrival = (GwSignal){ .number = number, .pid = info->si_pid, .uid = info->si_uid };
  if (info->si_code == SI_QUEUE)
    arrival.value = info->si_value.sival_int;

  /* A child that was forked without exec shares the pipe, but its signals are its own. */
  if (getpid () != own_pid)
    {
      sigaction (number, &slots[number]->displaced, NULL);
      raise (number);
      errno = saved_errno;
      return;
    }

  if (write (pipe_fds[1], &arrival, sizeof arrival) > 0 &&
      !g_atomic_int_exchange (&is_overdue_set, TRUE))
    timerfd_settime (overdue_fd, 0, &(struct itimerspec){ .it_value = gw_timespec (OVERDUE) },
                     NULL);
  if (number == SIGTERM)
    pass_sigterm_on (info, context);
  errno = saved_errno;
}

static const struct sigaction our_action = { .sa_sigaction = handle_signal,
                                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };

static sighandler_t
get_handler (int number)
{
  struct sigaction current;

  return sigaction (number, NULL, &current) == 0 ? current.sa_handler : SIG_ERR;
}

static int
get_action (int number)
{
  return slots[number] != NULL ? slots[number]->action : GRACEWELL_SIGNAL_ACTION_RESTORE;
}

static gboolean
is_chosen (int number)
{
  return slots[number] != NULL && slots[number]->is_chosen;
}

/* A handler that the program has since put over ours stays when ours is taken away. */
static gboolean
set_action (int number, int action)
{
  gboolean is_installed = get_handler (number) == our_action.sa_handler;

  if (slots[number] == NULL)
    slots[number] = g_new0 (Slot, 1);
  if (number == SIGTERM)
    g_atomic_int_set (&passes_sigterm, FALSE);

  slots[number]->action = action;
  if (action == GRACEWELL_SIGNAL_ACTION_RESTORE)
    return !is_installed || sigaction (number, &slots[number]->displaced, NULL) == 0;
  return is_installed || sigaction (number, &our_action, &slots[number]->displaced) == 0;
}

static void
set_action_if_unhandled (int number, int action)
{
  if (get_handler (number) == SIG_DFL)
    set_action (number, action);
}

static void
give_all_back (void)
{
  for (int number = 1; number < NSIG; number++)
    if (slots[number] != NULL)
      {
        set_action (number, GRACEWELL_SIGNAL_ACTION_RESTORE);
        slots[number]->is_chosen = FALSE;
      }
}

/* A forked child needs descriptors of its own. Those of its parent may have been closed and their
 * numbers reused, so they are forgotten rather than closed. */
static gboolean
open_descriptors (void)
{
  if (own_pid == getpid ())
    return TRUE;

  if (pipe2 (pipe_fds, O_CLOEXEC | O_NONBLOCK) < 0)
    return FALSE;

  pipe_fds[0] = gw_fd_above_stdio (pipe_fds[0]);
  pipe_fds[1] = gw_fd_above_stdio (pipe_fds[1]);
  overdue_fd = gw_fd_above_stdio (timerfd_create (CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  if (pipe_fds[0] < 0 || pipe_fds[1] < 0 || overdue_fd < 0)
    return FALSE;

  pthread_mutex_init (&lock, NULL);
  is_overdue_set = FALSE;
  own_pid = getpid ();
  return TRUE;
}

/* Takes the default signals, perhaps from a lifecycle that has just stopped. Sets errno. */
gboolean
gw_signals_claim (gconstpointer claimant)
{
  GwSignal stale;

  if (!open_descriptors ())
    return FALSE;

  pthread_mutex_lock (&lock);
  give_all_back ();
  /* NOLINTNEXTLINE(*.BlockInCriticalSection): the pipe does not block. */
  while (read (pipe_fds[0], &stale, sizeof stale) > 0)
    continue;

  current_claimant = claimant;
  set_action (SIGTERM, GRACEWELL_SIGNAL_ACTION_STOP);
  set_action (SIGINT, GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE);
  set_action_if_unhandled (SIGHUP, GW_SIGNAL_HANG_UP);
  for (gsize i = 0; i < G_N_ELEMENTS (fatal_signals); i++)
    set_action_if_unhandled (fatal_signals[i], GW_SIGNAL_FATAL);
  pthread_mutex_unlock (&lock);
  return TRUE;
}

void
gw_signals_release (gconstpointer claimant)
{
  pthread_mutex_lock (&lock);
  if (current_claimant == claimant)
    {
      give_all_back ();
      current_claimant = NULL;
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

/* Sets what the program wants a signal to do. */
gboolean
gw_signals_choose (int signal_number, int action, GError **error)
{
  const char *objection = find_objection (signal_number);

  pthread_mutex_lock (&lock);
  if (objection == NULL && !set_action (signal_number, action))
    objection = g_strerror (errno);
  if (objection == NULL)
    slots[signal_number]->is_chosen = TRUE;
  pthread_mutex_unlock (&lock);

  if (objection != NULL)
    g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID, "Cannot use signal %d: %s",
                 signal_number, objection);
  return objection == NULL;
}

/* Sets what a signal does, unless the program has a use for it. Returns whether it did. */
gboolean
gw_signals_suggest (int signal_number, int action)
{
  if (find_objection (signal_number) != NULL)
    return FALSE;

  pthread_mutex_lock (&lock);

  sighandler_t handler = get_handler (signal_number);
  int current = get_action (signal_number);
  gboolean is_free =
      handler == SIG_DFL || (handler == our_action.sa_handler &&
                             (current == GW_SIGNAL_FATAL || current == GW_SIGNAL_HANG_UP ||
                              current == GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE));
  gboolean is_set = current_claimant != NULL && !is_chosen (signal_number) && is_free &&
                    set_action (signal_number, action);

  pthread_mutex_unlock (&lock);
  return is_set;
}

/* nohup says not to die of SIGHUP, which is no reason not to reload on it. */
void
gw_signals_expect_reload (void)
{
  pthread_mutex_lock (&lock);
  if (current_claimant != NULL && !is_chosen (SIGHUP) && get_handler (SIGHUP) == SIG_IGN)
    set_action (SIGHUP, GRACEWELL_SIGNAL_ACTION_RELOAD);
  pthread_mutex_unlock (&lock);
}

/* Libraries install a SIGTERM handler of their own as they start, and GLib leaves the default action
 * behind when one of its signal sources is removed. Either would cost the cleanup, so we take
 * SIGTERM again, and call such a handler after ours. SIGINT is only taken back from nobody. */
void
gw_signals_take_back (void)
{
  pthread_mutex_lock (&lock);

  sighandler_t handler = get_handler (SIGTERM);

  if (current_claimant != NULL && !is_chosen (SIGTERM) && handler != our_action.sa_handler)
    {
      set_action (SIGTERM, get_action (SIGTERM));
      g_atomic_int_set (&passes_sigterm, handler != SIG_DFL && handler != SIG_IGN);
    }
  if (current_claimant != NULL && !is_chosen (SIGINT))
    set_action_if_unhandled (SIGINT, get_action (SIGINT));
  pthread_mutex_unlock (&lock);
}

/* A daemon may block its stop signals in all of its threads, so the keeper accepts them. It does not
 * accept those that we only catch by default: the program may be reading them from a signalfd. */
void
gw_signals_get_keeper_mask (sigset_t *mask)
{
  sigfillset (mask);
  pthread_mutex_lock (&lock);
  for (int number = 1; number < NSIG; number++)
    {
      int action = get_action (number);

      if (action != GRACEWELL_SIGNAL_ACTION_RESTORE && action != GW_SIGNAL_HANG_UP &&
          action != GW_SIGNAL_FATAL && get_handler (number) == our_action.sa_handler)
        sigdelset (mask, number);
    }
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

/* Calls @func for the signals that have arrived. It reads a bounded number, so that a flood of them
 * cannot keep the caller's lock; the keeper comes back for the rest. */
void
gw_signals_read (GwCaller caller, GwSignalFunc func, gpointer data)
{
  GwSignal arrivals[128];
  guint64 n_expiries;

  if (caller == GW_CALLER_KEEPER && read (overdue_fd, &n_expiries, sizeof n_expiries) > 0)
    g_atomic_int_set (&is_overdue_set, FALSE);

  gssize n_bytes = read (pipe_fds[0], arrivals, sizeof arrivals);

  for (gssize i = 0; i < n_bytes / (gssize) sizeof (GwSignal); i++)
    {
      pthread_mutex_lock (&lock);
      arrivals[i].action = get_action (arrivals[i].number);
      pthread_mutex_unlock (&lock);
      func (&arrivals[i], data);
    }

  if (n_bytes == sizeof arrivals)
    timerfd_settime (overdue_fd, 0, &(struct itimerspec){ .it_value = gw_timespec (1) }, NULL);
}
