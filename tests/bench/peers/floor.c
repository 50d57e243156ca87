/* SPDX-License-Identifier: MIT */

/* The least that a stop can cost: the same libraries, and nothing but waiting for the signal. */

#include <gio/gio.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

/* Makes the linker keep GIO. */
GType (*volatile unused) (void) = g_cancellable_get_type;

int
main (void)
{
  sigset_t signals;

  sigemptyset (&signals);
  sigaddset (&signals, SIGTERM);
  sigprocmask (SIG_BLOCK, &signals, 0);
  sd_notify (0, "READY=1");
  return sigwaitinfo (&signals, 0) != SIGTERM;
}
