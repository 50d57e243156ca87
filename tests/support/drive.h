/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>
#include <poll.h>

/* Runs @lifecycle to its end and returns the exit status. With GRACEWELL_TEST_LOOP=poll it does so
 * from a poll() loop, so that the same tests can be run on a loop that is not GLib's. */
static inline int
drive_lifecycle (GracewellLifecycle *lifecycle)
{
  if (g_strcmp0 (g_getenv ("GRACEWELL_TEST_LOOP"), "poll") != 0)
    return gracewell_lifecycle_run (lifecycle);

  struct pollfd watched = { .fd = gracewell_lifecycle_get_fd (lifecycle), .events = POLLIN };

  while (gracewell_lifecycle_dispatch (lifecycle))
    poll (&watched, 1, -1);
  return gracewell_lifecycle_get_exit_status (lifecycle);
}
