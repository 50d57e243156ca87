/* SPDX-License-Identifier: MIT */

/* In `systemctl stop web && gracewell audit --check web`, the records of the stop may still be in
 * journald's queue. `journalctl --sync` is for root alone, and waits for the disk. But journald
 * takes datagrams in order and logs nothing for an empty one, and a socket can tell when what it
 * sent has been taken. */

#include "journal.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE (2 * G_TIME_SPAN_SECOND)

/* Waits for journald to write what it has been sent so far, if it is its journal that is read. */
void
gw_journal_catch_up (const GwOptions *options)
{
  static const struct sockaddr_un address = { AF_UNIX, "/run/systemd/journal/socket" };
  gint64 deadline = g_get_monotonic_time () + PATIENCE;
  int queued;

  if (!gw_options_read_own_journal (options))
    return;

  int fd = socket (AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

  if (fd < 0)
    return;

  setsockopt (fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ PATIENCE / G_USEC_PER_SEC },
              sizeof (struct timeval));
  if (sendto (fd, "", 0, 0, (const struct sockaddr *) &address, sizeof address) == 0)
    while (ioctl (fd, SIOCOUTQ, &queued) == 0 && queued > 0 && g_get_monotonic_time () < deadline)
      g_usleep (500);
  close (fd);
}
