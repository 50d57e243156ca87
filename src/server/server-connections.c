/* SPDX-License-Identifier: MIT */

/* GracewellServer: the calls about one connection, which any thread may make. */

#include "server/server-private.h"

static gboolean
server_has_connection (GracewellServer *self, GSocket *socket)
{
  return GRACEWELL_IS_SERVER (self) && G_IS_SOCKET (socket) &&
         gw_server_get_connections (self) != NULL &&
         gw_connections_contain (gw_server_get_connections (self), socket);
}

/**
 * gracewell_server_park:
 * @self: a server
 * @socket: one of its connections
 * @state: (nullable): what the protocol must remember, such as input that was read and not used
 *
 * Says that a connection is idle, and gives it to the server. Any thread may call this.
 *
 * Stop using the socket. It comes back as a new one would, with its
 * [method@Gracewell.Server.get_state], when its client sends more or hangs up. If the service
 * is restarted or upgraded first, it comes back to the next instance, as soon as that is ready: put
 * a version in @state, and expect that there may be nothing to read yet.
 */
void
gracewell_server_park (GracewellServer *self, GSocket *socket, GBytes *state)
{
  g_return_if_fail (server_has_connection (self, socket));

  gw_connections_park (gw_server_get_connections (self), socket, state);
}

/**
 * gracewell_server_pin:
 * @self: a server
 * @socket: one of its connections
 *
 * Says that a connection makes sense only to this process, as it does once TLS has begun. A drain
 * closes it when it is idle, and never hands it over. Any thread may call this.
 */
void
gracewell_server_pin (GracewellServer *self, GSocket *socket)
{
  g_return_if_fail (server_has_connection (self, socket));

  gw_connections_pin (gw_server_get_connections (self), socket);
}

/**
 * gracewell_server_close:
 * @self: a server
 * @socket: one of its connections, busy or parked
 *
 * Closes a connection. [method@Gio.Socket.close] and dropping the last reference do too, but during
 * a drain this also sees to it that unread input does not reset the connection, and so destroy the
 * end of the reply. Any thread may call it for a busy connection.
 */
void
gracewell_server_close (GracewellServer *self, GSocket *socket)
{
  g_return_if_fail (server_has_connection (self, socket));

  gw_connections_close (gw_server_get_connections (self), socket);
}

/**
 * gracewell_server_get_state:
 * @self: a server
 * @socket: one of its connections, which is busy
 *
 * Gets what was last given to [method@Gracewell.Server.park], by this instance or an earlier one.
 *
 * Returns: (transfer none) (nullable): the state, which is empty if it was parked with none, or
 *   `NULL` for a new connection
 */
GBytes *
gracewell_server_get_state (GracewellServer *self, GSocket *socket)
{
  g_return_val_if_fail (server_has_connection (self, socket), NULL);

  return gw_connections_get_state (gw_server_get_connections (self), socket);
}

/**
 * gracewell_server_get_listener:
 * @self: a server
 * @socket: any connection
 *
 * Gets the listener that a connection came through, also if an earlier instance accepted it.
 *
 * Returns: (transfer none) (nullable): the listener, or `NULL` if it is not one of the server's
 */
GSocket *
gracewell_server_get_listener (GracewellServer *self, GSocket *socket)
{
  g_return_val_if_fail (GRACEWELL_IS_SERVER (self), NULL);
  g_return_val_if_fail (G_IS_SOCKET (socket), NULL);

  const GwListener *listener =
      gw_connections_get_listener (gw_server_get_connections (self), socket);

  return listener != NULL ? listener->socket : NULL;
}

/**
 * gracewell_server_will_hand_over:
 * @self: a server
 * @socket: one of its connections
 *
 * Tells whether a connection that is parked now goes to the next instance. If the server is draining
 * and it does not, this is the time to tell the client to reconnect. Any thread may call this.
 *
 * Returns: `TRUE` if the server is draining, a successor or the store takes connections, and this
 *   one is not pinned
 */
gboolean
gracewell_server_will_hand_over (GracewellServer *self, GSocket *socket)
{
  g_return_val_if_fail (server_has_connection (self, socket), FALSE);

  return gw_connections_will_hand_over (gw_server_get_connections (self), socket);
}
