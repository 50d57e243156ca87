/* SPDX-License-Identifier: MIT */

/* How `gracewell upgrade` asks. It listens on an abstract socket that is named by a random token,
 * and sends the service a signal that carries the token. The service connects, and answers there.
 * So the kernel decides who may ask, and a service has no socket of its own to guard.
 *
 * The token is negative if the command is the unit's own ExecReload=. */

#include "upgrade/request.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int
open_socket (int token, gboolean is_listener)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  int n_bytes =
      g_snprintf (address.sun_path + 1, sizeof address.sun_path - 1, "gracewell-upgrade-%d", token);
  socklen_t length = offsetof (struct sockaddr_un, sun_path) + 1 + n_bytes;
  int fd = socket (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

  if (fd < 0)
    return -1;
  if (is_listener && bind (fd, (struct sockaddr *) &address, length) == 0 &&
      listen (fd, SOMAXCONN) == 0)
    return fd;
  if (!is_listener && connect (fd, (struct sockaddr *) &address, length) == 0)
    return fd;

  close (fd);
  return -1;
}

/* These two return a socket, or -1 with errno set. Neither blocks. */
int
gw_request_listen (int token)
{
  return open_socket (token, TRUE);
}

int
gw_request_connect (int token)
{
  return open_socket (token, FALSE);
}

/* Returns the process at the other end, or 0. */
pid_t
gw_request_get_peer (int fd)
{
  struct ucred peer = {};
  socklen_t length = sizeof peer;

  getsockopt (fd, SOL_SOCKET, SO_PEERCRED, &peer, &length);
  return peer.pid;
}
