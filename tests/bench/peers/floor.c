/* SPDX-License-Identifier: MIT */

/* The least that a stop can cost: the same libraries, and nothing but waiting for the signal. */

#include <signal.h>
#include <systemd/sd-daemon.h>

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
