/* SPDX-License-Identifier: MIT */

/* The signals that are not the lifecycle's. They stay blocked in every thread and are read from a
 * signalfd, which is safe because this process is all ours and starts no child itself. */

#include "run/wrapper.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* Ctrl-Z. The program's process group is orphaned, so only SIGSTOP stops it. Where we cannot be
 * suspended, as PID 1 cannot, it goes on at once. */
static void
suspend (GwWrapper *self)
{
  sigset_t suspension;

  sigemptyset (&suspension);
  sigaddset (&suspension, SIGTSTP);

  gw_children_signal (self->children, -self->pid, SIGSTOP);
  raise (SIGTSTP);
  pthread_sigmask (SIG_UNBLOCK, &suspension, NULL);
  pthread_sigmask (SIG_BLOCK, &suspension, NULL);
  gw_children_signal (self->children, -self->pid, SIGCONT);
}

/* As PID 1 we inherit the orphans of processes that entered the container from outside. */
static void
reap_orphans (void)
{
  while (waitpid (-1, NULL, WNOHANG) > 0)
    continue;
}

static gboolean
on_signal (int fd, GIOCondition condition, gpointer self)
{
  struct signalfd_siginfo info;

  if (read (fd, &info, sizeof info) != sizeof info)
    return G_SOURCE_CONTINUE;

  /* A write of ours to a closed pipe raises SIGPIPE, which is nothing to the program. */
  if (info.ssi_signo == SIGCHLD)
    reap_orphans ();
  else if (info.ssi_signo == SIGTSTP)
    suspend (self);
  else if ((GPid) info.ssi_pid != getpid ())
    gw_wrapper_signal_program (self, (int) info.ssi_signo);
  return G_SOURCE_CONTINUE;
}

/* Called with every signal blocked. The program's stop signal stops us too, since passing it on
 * would skip the before-stop commands. */
void
gw_wrapper_relay_signals (GwWrapper *self)
{
  const int own[] = {
    SIGTERM, SIGINT, self->options->stop_signal, SIGSEGV, SIGBUS, SIGFPE, SIGILL
  };
  sigset_t relayed;

  if (self->options->stop_signal != SIGINT)
    gracewell_lifecycle_set_signal (self->lifecycle, self->options->stop_signal,
                                    GRACEWELL_SIGNAL_ACTION_STOP, NULL);

  sigfillset (&relayed);
  for (gsize i = 0; i < G_N_ELEMENTS (own); i++)
    sigdelset (&relayed, own[i]);
  pthread_sigmask (SIG_SETMASK, &relayed, NULL);

  int fd = signalfd (-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK);
  g_autoptr (GError) error = NULL;

  /* A script that became gracewell by exec may have left children that have already ended. */
  reap_orphans ();
  if (fd >= 0)
    {
      g_unix_fd_add (fd, G_IO_IN, on_signal, self);
      return;
    }

  g_set_error (&error, G_IO_ERROR, g_io_error_from_errno (errno), "Cannot watch signals: %m");
  gracewell_lifecycle_fail (self->lifecycle, error);
}
