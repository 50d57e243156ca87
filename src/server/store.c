/* SPDX-License-Identifier: MIT */

/* The service manager's descriptor store.
 *
 * The manager never answers: if the unit has no store, or a full one, it closes what it was sent.
 * That is the answer that we go by. We store one end of a pipe, wait until the manager has read our
 * message, and see whether the other end has hung up.
 */

#include "server/store.h"

#include <fcntl.h>
#include <poll.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define PROBE_NAME "gracewell-probe"

/* If it takes longer, assume the worst: a close in order is better than a hand-over to nobody. */
#define ANSWER_TIMEOUT (2 * G_TIME_SPAN_SECOND)

static gboolean
send_descriptor (const char *name, int fd)
{
  /* The manager would otherwise drop a queue of connections once its writer had exited. */
  g_autofree char *state = g_strdup_printf ("FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);

  return sd_pid_notify_with_fds (0, FALSE, state, &fd, 1) > 0;
}

/* From 254 on, a manager may close what it refuses a moment later, in another process. It also says
 * in $FDSTORE that there is a store, so we wait only where there is most likely none. */
static int
get_refusal_msec (void)
{
  return GW_LIBSYSTEMD_VERSION >= 254 && g_getenv ("FDSTORE") == NULL ? 100 : 0;
}

static gboolean
has_room (void)
{
  int ends[2];

  if (pipe2 (ends, O_CLOEXEC) < 0)
    return FALSE;

  gboolean sent = send_descriptor (PROBE_NAME, ends[1]);
  struct pollfd hangup = { .fd = ends[0] };

  close (ends[1]);

  gboolean answered = sent && sd_notify_barrier (FALSE, ANSWER_TIMEOUT) > 0;
  gboolean taken = sent && poll (&hangup, 1, get_refusal_msec ()) == 0;

  close (ends[0]);
  if (taken)
    gw_store_remove (PROBE_NAME);
  return answered && taken;
}

/* Gives the manager a copy of @fd for the next instance, and returns whether it keeps it. */
gboolean
gw_store_put (const char *name, int fd)
{
  return has_room () && send_descriptor (name, fd);
}

/* Has the manager close all that it keeps under @name. */
void
gw_store_remove (const char *name)
{
  sd_notifyf (FALSE, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}
