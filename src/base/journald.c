/* SPDX-License-Identifier: MIT */

/* journald answers nothing. But it takes datagrams in order, logs nothing for an empty one, and
 * reads it only when it is done with the one before; and a socket can tell when what it has sent
 * has been read. `journalctl --sync` is for root alone, and waits for the disk. */

#include "base/journald.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Sleeps a little longer each time. Returns FALSE once @deadline has passed. */
static gboolean
pause_before (gint64 deadline, GTimeSpan *pause)
{
  if (g_get_monotonic_time () >= deadline)
    return FALSE;

  *pause += *pause / 8;
  g_usleep (*pause);
  return TRUE;
}

/* Waits until journald has dealt with all that anyone has sent it so far, or until @deadline on the
 * monotonic clock. @fd is from gw_datagram_connect (GW_JOURNALD_SOCKET). */
void
gw_journald_wait (int fd, gint64 deadline)
{
  GTimeSpan pause = 20;
  int n_unread;

  while (send (fd, "", 0, MSG_NOSIGNAL) < 0 && errno == EAGAIN && pause_before (deadline, &pause))
    continue;
  while (ioctl (fd, SIOCOUTQ, &n_unread) == 0 && n_unread > 0 && pause_before (deadline, &pause))
    continue;
}
