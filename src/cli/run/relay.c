/* SPDX-License-Identifier: MIT */

/* Every signal comes here first, the lifecycle's too. One that asks for a stop goes on to the
 * lifecycle's handler, and any other to the program, unless it has reached the program already.
 *
 * The manager sends its signals in quick succession: to us, then perhaps to the unit's other
 * processes, with a SIGCONT after each if it is stopping the unit. We wait for it to finish before
 * we act. By then we know what it meant and who else was signalled, and a command that we start
 * can no longer be hit. */

#include "run/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/wait.h>

/* How long the manager may take to finish signalling. `systemctl kill` signals the whole group under
 * any KillMode=. Where the manager cannot say when it has finished, we just pause. */
constexpr GTimeSpan GROUP_PATIENCE = 500 * G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan MANAGER_PAUSE = 20 * G_TIME_SPAN_MILLISECOND;

/* The most signals that are taken in one turn of the loop. */
constexpr int BATCH_SIZE = 64;

struct _GwRelay
{
  const GwRunContext *run;
  GwProgram *program;
  GwStop *stop;
  guint source;

  GTimeSpan witness_patience; /* how long the warden may lag behind us in getting a signal */
  gboolean was_interrupted;   /* SIGINT has asked for the stop */
  siginfo_t interrupt;        /* the last Ctrl-C that was left to the program, or zeroes */
};

/* Set before the first handler is installed, and never closed, since a handler may be running. */
static int pipe_fds[2];

static void
handle_signal (int number, siginfo_t *info, void *context)
{
  int saved_errno = errno;

  /* A background job has written to the terminal, and would be signalled again at each retry. */
  if (number == SIGTTOU && info->si_code == SI_KERNEL)
    signal (SIGTTOU, SIG_IGN);
  else
    (void) !write (pipe_fds[1], info, sizeof *info);
  errno = saved_errno;
}

static const struct sigaction relay_action = { .sa_sigaction = handle_signal,
                                               .sa_flags = SA_SIGINFO | SA_RESTART };

static GPid
get_sender (const siginfo_t *info)
{
  return info->si_code <= 0 ? info->si_pid : 0;
}

static gboolean
relay_is_from_manager (const GwRelay *self, const siginfo_t *info)
{
  return info->si_code <= 0 && gw_own_unit_is_manager (self->run->unit, info->si_pid);
}

/* Calls the lifecycle's handler, so that the records have the signal and its sender. In a service
 * SIGINT is an ordinary stop signal, and a second one forces nothing. */
static void
relay_pass_to_lifecycle (GwRelay *self, siginfo_t *info)
{
  GracewellSignalAction action = GRACEWELL_SIGNAL_ACTION_STOP;
  struct sigaction lifecycles;

  if (info->si_signo == SIGINT && !gw_own_unit_is_service (self->run->unit))
    action = GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE;

  if (gracewell_lifecycle_set_signal (self->run->lifecycle, info->si_signo, action, NULL) &&
      sigaction (info->si_signo, &relay_action, &lifecycles) == 0)
    lifecycles.sa_sigaction (info->si_signo, info, NULL);
}

/* Only those who signal groups are believed: the terminal, and our parent, which is the manager or
 * a shell. `pkill gracewell` reaches the warden too, but not the program. */
static gboolean
relay_has_reached_program (GwRelay *self, const siginfo_t *info)
{
  gboolean is_from_manager = relay_is_from_manager (self, info);
  GPid sender = get_sender (info);
  gboolean is_witnessed = gw_children_take_group_signal (
      self->run->children, info->si_signo, sender, is_from_manager ? self->witness_patience : 0);

  if (is_from_manager)
    return is_witnessed;
  return is_witnessed && self->run->shares_terminal &&
         (info->si_code == SI_KERNEL || sender == getppid ());
}

/* Without the unit's settings, a stop shows in the SIGCONT that follows. The manager sends one with
 * a watchdog's SIGABRT and with a reload signal too, so those that reload programs do not count. */
static gboolean
may_be_kill_signal (int number)
{
  return number != SIGABRT && number != SIGHUP && number != SIGUSR1 && number != SIGUSR2 &&
         number < SIGRTMIN;
}

static gboolean
relay_asks_for_stop (GwRelay *self, const siginfo_t *info, gboolean manager_sent_sigcont)
{
  gboolean is_managers_stop = manager_sent_sigcont && relay_is_from_manager (self, info);
  int number = info->si_signo;

  if (number == SIGCHLD || number == SIGCONT || get_sender (info) == getpid ())
    return FALSE;
  if (number == SIGTERM || number == SIGINT || number == self->run->options->stop_signal)
    return TRUE;

  const GwUnitSettings *settings =
      gw_own_unit_wait_for_settings (self->run->unit, is_managers_stop ? GW_SETTINGS_PATIENCE : 0);

  if (settings == NULL)
    return is_managers_stop && may_be_kill_signal (number);
  return number == settings->kill_signal ||
         (is_managers_stop && number == settings->restart_kill_signal);
}

static void
relay_take_stop_signal (GwRelay *self, siginfo_t *info)
{
  gboolean reached_program = relay_has_reached_program (self, info);
  gboolean is_ctrl_c = info->si_signo == SIGINT && !gw_own_unit_is_service (self->run->unit);

  /* To an interactive program Ctrl-C may only mean "cancel this line". */
  if (is_ctrl_c && reached_program && !gw_stop_is_wanted (self->stop) &&
      !gw_program_has_ended (self->program))
    {
      self->interrupt = *info;
      return;
    }

  if (!is_ctrl_c || !self->was_interrupted)
    gw_stop_take_signal (self->stop, info->si_signo, reached_program);
  self->was_interrupted |= is_ctrl_c;
  relay_pass_to_lifecycle (self, info);
}

/* Ctrl-Z. The program's process group is orphaned, so only SIGSTOP stops it. Where we cannot be
 * suspended, as PID 1 cannot, it goes on at once. */
static void
relay_suspend (GwRelay *self)
{
  gw_program_signal_group (self->program, SIGSTOP);
  signal (SIGTSTP, SIG_DFL);
  raise (SIGTSTP);
  sigaction (SIGTSTP, &relay_action, NULL);
  gw_program_signal_group (self->program, SIGCONT);
}

/* As PID 1 we inherit the orphans of processes that entered the container from outside. */
static void
reap_orphans (void)
{
  while (waitpid (-1, NULL, WNOHANG) > 0)
    continue;
}

static void
relay_take_other_signal (GwRelay *self, const siginfo_t *info)
{
  gboolean is_managers_stop = relay_is_from_manager (self, info) && gw_stop_is_wanted (self->stop);
  int number = info->si_signo;

  if (number == SIGCHLD)
    reap_orphans ();

  /* A write of ours to a closed pipe raises SIGPIPE, which is nothing to the program. */
  if (number == SIGCHLD || get_sender (info) == getpid ())
    return;

  if (number == SIGCONT && is_managers_stop)
    gw_stop_take_managers_stop (self->stop);
  else if (relay_has_reached_program (self, info))
    return;
  else if (number == SIGTSTP && !gw_own_unit_is_service (self->run->unit))
    relay_suspend (self);
  else if (number == SIGHUP && is_managers_stop)
    gw_stop_take_managers_hangup (self->stop);
  else
    gw_program_signal (self->program, number);
}

static void
relay_wait_for_manager (GwRelay *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);
  gboolean signals_group = settings != NULL && settings->kill_mode == GW_KILL_MODE_CONTROL_GROUP;
  gboolean signals_us_alone = settings != NULL && !signals_group;

  self->witness_patience = 0;
  if (gw_uplink_wait_for_manager (self->run->uplink, GROUP_PATIENCE))
    return;

  if (!signals_us_alone || settings->send_sighup)
    g_usleep (MANAGER_PAUSE);
  if (signals_group)
    self->witness_patience = GROUP_PATIENCE;
}

/* Reads into the rest of @batch, of which @length are taken. Returns the new length. */
static gsize
read_signals (siginfo_t *batch, gsize length, gsize capacity)
{
  gssize n_bytes = read (pipe_fds[0], batch + length, (capacity - length) * sizeof *batch);

  return length + MAX (n_bytes, 0) / sizeof *batch;
}

/* Returns whether the manager sent one of @batch: a SIGCONT if @is_sigcont, or else any other. */
static gboolean
relay_find_managers (const GwRelay *self, const siginfo_t *batch, gsize length, gboolean is_sigcont)
{
  for (gsize i = 0; i < length; i++)
    if (relay_is_from_manager (self, &batch[i]) && (batch[i].si_signo == SIGCONT) == is_sigcont)
      return TRUE;

  return FALSE;
}

/* Takes the signals that have arrived, without waiting for the loop. The kernel delivers those that
 * arrive together in an order of its own, so the ones that ask for a stop are put first. */
void
gw_relay_take_all (GwRelay *self)
{
  siginfo_t batch[2 * BATCH_SIZE];
  gboolean asks_for_stop[G_N_ELEMENTS (batch)];
  gsize length = read_signals (batch, 0, BATCH_SIZE);

  if (relay_find_managers (self, batch, length, FALSE))
    {
      relay_wait_for_manager (self);
      length = read_signals (batch, length, G_N_ELEMENTS (batch));
    }

  gboolean manager_sent_sigcont = relay_find_managers (self, batch, length, TRUE);

  for (gsize i = 0; i < length; i++)
    {
      asks_for_stop[i] = relay_asks_for_stop (self, &batch[i], manager_sent_sigcont);
      if (asks_for_stop[i])
        relay_take_stop_signal (self, &batch[i]);
    }

  for (gsize i = 0; i < length; i++)
    if (!asks_for_stop[i])
      relay_take_other_signal (self, &batch[i]);
}

static gboolean
on_signals (int fd, GIOCondition condition, gpointer self)
{
  gw_relay_take_all (self);
  return G_SOURCE_CONTINUE;
}

/* A Ctrl-C that was left to the program becomes the cause of the stop if the program ends on it. */
void
gw_relay_take_programs_end (GwRelay *self, int wait_status)
{
  if (self->interrupt.si_signo == 0 || !gw_wait_status_follows_signal (wait_status, SIGINT))
    return;

  self->was_interrupted = TRUE;
  gw_stop_take_signal (self->stop, SIGINT, TRUE);
  relay_pass_to_lifecycle (self, &self->interrupt);
}

/* A fault is our own. Where the terminal is shared, job control suspends the program and us
 * alike. */
static gboolean
relay_handles (const GwRelay *self, int number)
{
  if (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL)
    return FALSE;
  if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
    return !self->run->shares_terminal;
  return TRUE;
}

/* Called with every signal blocked. The lifecycle leaves a signal alone once it has been set. */
GwRelay *
gw_relay_new (const GwRunContext *run, GwProgram *program, GwStop *stop, GError **error)
{
  if (pipe2 (pipe_fds, O_CLOEXEC | O_NONBLOCK) != 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (errno), "Cannot watch signals: %m");
      return NULL;
    }

  GwRelay *self = g_new (GwRelay, 1);
  sigset_t none;

  *self = (GwRelay){ run, program, stop };
  self->source = g_unix_fd_add_full (G_PRIORITY_HIGH, pipe_fds[0], G_IO_IN, on_signals, self, NULL);

  gracewell_lifecycle_set_signal (run->lifecycle, SIGTERM, GRACEWELL_SIGNAL_ACTION_STOP, NULL);
  gracewell_lifecycle_set_signal (run->lifecycle, SIGINT, GRACEWELL_SIGNAL_ACTION_STOP, NULL);
  for (int number = 1; number < NSIG; number++)
    if (relay_handles (self, number))
      sigaction (number, &relay_action, NULL);

  sigemptyset (&none);
  pthread_sigmask (SIG_SETMASK, &none, NULL);

  /* A script that became gracewell by exec may have left children that have already ended. */
  reap_orphans ();
  return self;
}

void
gw_relay_free (GwRelay *self)
{
  g_source_remove (self->source);
  g_free (self);
}
