/* SPDX-License-Identifier: MIT */

/* When a drain closes a connection that has no work and cannot be handed over.
 *
 * An idle one gets a grace. A client that was about to send is then served and told to reconnect,
 * where a close would have crossed its request. A client that is still getting our last bytes keeps
 * its connection too: in a container, the kernel's buffers do not outlive us.
 */

#include "server/grace.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

constexpr GTimeSpan IDLE_GRACE = 250 * G_TIME_SPAN_MILLISECOND;

/* How long a client may take none of the bytes that it has yet to get. */
constexpr GTimeSpan STALL_LIMIT = G_TIME_SPAN_SECOND;

/* A TLS handshake or a request earns another grace, but a talkative client must end too. */
constexpr int MAX_GRACES = 4;

/* Returns how many of the bytes that we wrote have not reached the client's machine. */
int
gw_grace_count_undelivered (GSocket *socket)
{
  int n_bytes = 0;

  if (g_socket_get_family (socket) != G_SOCKET_FAMILY_UNIX)
    ioctl (g_socket_get_fd (socket), SIOCOUTQ, &n_bytes);
  return n_bytes;
}

static void
grace_update (GwGrace *self, GSocket *socket, gboolean may_send, gint64 now)
{
  gboolean is_new = self->end == 0;

  if (may_send && is_new && self->n_given++ >= MAX_GRACES)
    {
      self->end = now;
      self->n_undelivered = 0;
      return;
    }

  int n_undelivered = gw_grace_count_undelivered (socket);

  if (n_undelivered == 0)
    self->end = may_send ? now + IDLE_GRACE : now;
  else if (is_new || n_undelivered != self->n_undelivered)
    self->end = now + STALL_LIMIT;
  self->n_undelivered = n_undelivered;
}

/* @may_send is FALSE once we have ended our side, so that no request could be answered. */
gboolean
gw_grace_has_ended (GwGrace *self, GSocket *socket, gboolean may_send, gint64 now)
{
  if (self->end == 0 || self->n_undelivered > 0)
    grace_update (self, socket, may_send, now);
  return now >= self->end;
}
