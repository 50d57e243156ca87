/* SPDX-License-Identifier: MIT */

/* A server's connections, and the moves between their places.
 *
 * A busy connection belongs to the program, which may end it on any thread by dropping its last
 * reference, so the server holds it only weakly. An idle one belongs to the server, and costs
 * nothing but an entry in the epoll set, however many there are.
 */

#include "server/server-private.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static G_DEFINE_QUARK (gracewell_connection, connection)

GwConnection *
gw_connection_lookup (GracewellServer *server, GSocket *socket)
{
  g_return_val_if_fail (GRACEWELL_IS_SERVER (server), NULL);
  g_return_val_if_fail (G_IS_SOCKET (socket), NULL);

  GwConnection *self = g_object_get_qdata (G_OBJECT (socket), connection_quark ());

  return self != NULL && g_atomic_pointer_get (&self->server) == server ? self : NULL;
}

static gboolean
is_watched (GwPlace place)
{
  return place == GW_PARKED || place == GW_LINGERING;
}

static gboolean
is_owned (GwPlace place)
{
  return place == GW_WAITING || is_watched (place);
}

static void
unlink_connection (GwConnection *self)
{
  GracewellServer *server = self->server;

  if (is_watched (self->place))
    g_hash_table_remove (server->parked, GINT_TO_POINTER (self->fd));
  else if (self->place != GW_ENDED)
    g_queue_unlink (self->place == GW_BUSY ? &server->busy : &server->waiting, &self->node);
  self->place = GW_ENDED;
}

static void
enqueue (GwConnection *self, GwPlace place)
{
  unlink_connection (self);
  self->place = place;
  g_queue_push_tail_link (place == GW_BUSY ? &self->server->busy : &self->server->waiting,
                          &self->node);
}

static void
watch (GwConnection *self, GwPlace place)
{
  GracewellServer *server = self->server;
  struct epoll_event event = { EPOLLIN | EPOLLONESHOT, { .fd = self->fd } };
  GwConnection *closed = g_hash_table_lookup (server->parked, GINT_TO_POINTER (self->fd));

  /* The program has closed a parked socket, and its number was used again. */
  if (closed != NULL && closed != self)
    enqueue (closed, GW_WAITING);

  unlink_connection (self);
  self->place = place;
  self->grace_end = 0;
  g_hash_table_insert (server->parked, GINT_TO_POINTER (self->fd), self);

  /* What its client sends from now on is for the next instance. */
  if (place == GW_PARKED && server->handing_over && !self->pinned)
    return;

  if (epoll_ctl (server->epoll, self->registered ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, self->fd, &event))
    g_debug ("Cannot watch an idle connection: %s", g_strerror (errno));
  else
    self->registered = TRUE;
}

/* Called with the lock held. The server's reference is the caller's to take or drop. */
void
gw_connection_move (GwConnection *self, GwPlace place)
{
  if (self->server->draining)
    {
      self->server->n_drained += self->place == GW_BUSY && place == GW_ENDED;
      gw_pump_wake (self->server);
    }

  if (place == GW_ENDED)
    unlink_connection (self);
  else if (is_watched (place))
    watch (self, place);
  else
    enqueue (self, place);
}

static void
connection_free (gpointer data)
{
  GwConnection *self = data;

  pthread_mutex_lock (&self->server->lock);
  gw_connection_move (self, GW_ENDED);
  pthread_mutex_unlock (&self->server->lock);

  g_weak_ref_clear (&self->weak);
  g_clear_pointer (&self->state, g_bytes_unref);
  g_object_unref (self->server);
  g_free (self);
}

static void
connection_add (GracewellServer *server,
                GSocket *socket,
                const GwListener *listener,
                GBytes *state,
                GwPlace place)
{
  GwConnection *self = g_new0 (GwConnection, 1);

  self->socket = socket;
  g_weak_ref_init (&self->weak, socket);
  self->listener = listener;
  self->state = state != NULL ? g_bytes_ref (state) : NULL;
  self->place = GW_ENDED;
  self->node.data = self;
  self->fd = g_socket_get_fd (socket);
  self->pinned = listener == NULL;
  g_atomic_pointer_set (&self->server, g_object_ref (server));
  g_object_set_qdata_full (G_OBJECT (socket), connection_quark (), self, connection_free);

  pthread_mutex_lock (&server->lock);
  gw_connection_move (self, place);
  pthread_mutex_unlock (&server->lock);
}

/* Queues a connection for the program. @state is NULL for one that is new. */
void
gw_connection_admit (GracewellServer *server,
                     GSocket *socket,
                     const GwListener *listener,
                     GBytes *state)
{
  connection_add (server, g_object_ref (socket), listener, state, GW_WAITING);
}

/* Takes the connection off the books. The caller has a reference of its own. Returns where it was;
 * it counts as drained only if @drained. */
static GwPlace
forget (GwConnection *self, gboolean drained)
{
  pthread_mutex_lock (&self->server->lock);

  GwPlace was = self->place;

  /* Closing is not enough if the socket lives on in a queue. */
  if (self->registered && is_watched (was) && !g_socket_is_closed (self->socket))
    epoll_ctl (self->server->epoll, EPOLL_CTL_DEL, self->fd, NULL);
  if (!drained)
    unlink_connection (self);
  gw_connection_move (self, GW_ENDED);
  pthread_mutex_unlock (&self->server->lock);

  if (is_owned (was))
    g_object_unref (self->socket);
  return was;
}

/* Returns whether the client may still send. Unread input would make a close into a reset, which
 * destroys what we sent last. */
static gboolean
discard_input (GSocket *socket)
{
  char ignored[16384];
  gssize length = 1;

  for (int i = 0; i < 64 && length > 0; i++)
    length = recv (g_socket_get_fd (socket), ignored, sizeof ignored, MSG_DONTWAIT);
  return length > 0 || (length < 0 && errno == EAGAIN);
}

/* Ends a connection on the server's own account, and counts it. On the context. */
void
gw_connection_end (GracewellServer *server, GSocket *socket, GracewellFate fate)
{
  GwPlace was = forget (gw_connection_lookup (server, socket), FALSE);

  if (was == GW_ENDED)
    return;
  if (fate == GRACEWELL_FATE_CUT && g_socket_is_closed (socket))
    fate = GRACEWELL_FATE_DRAINED;

  /* Another thread may be using a busy socket. This wakes it, and leaves the closing to it. */
  if (fate == GRACEWELL_FATE_CUT)
    shutdown (g_socket_get_fd (socket), SHUT_RDWR);
  if (was != GW_LINGERING)
    gw_server_emit_closing (server, socket, fate);
  if (was != GW_BUSY)
    g_socket_close (socket, NULL);

  if (server->drain != NULL)
    gracewell_lifecycle_count_connections (server->lifecycle, fate, 1);
}

/* Handles input on a parked or lingering descriptor. On the context. */
void
gw_connection_wake (GracewellServer *server, int fd)
{
  g_autoptr (GSocket) finished = NULL;

  pthread_mutex_lock (&server->lock);

  GwConnection *self = g_hash_table_lookup (server->parked, GINT_TO_POINTER (fd));

  if (self != NULL && self->place == GW_PARKED)
    gw_connection_move (self, GW_WAITING);
  else if (self != NULL && discard_input (self->socket))
    {
      gint64 grace_end = self->grace_end;

      watch (self, GW_LINGERING);
      self->grace_end = grace_end;
    }
  else if (self != NULL)
    finished = g_object_ref (self->socket);
  pthread_mutex_unlock (&server->lock);

  if (finished != NULL)
    gw_connection_end (server, finished, GRACEWELL_FATE_DRAINED);
}

/* Returns references to the sockets in @place. */
GPtrArray *
gw_server_list_sockets (GracewellServer *self, GwPlace place)
{
  GPtrArray *sockets = g_ptr_array_new_with_free_func (g_object_unref);

  pthread_mutex_lock (&self->lock);

  g_autoptr (GList) all =
      is_watched (place) ? g_hash_table_get_values (self->parked)
                         : g_list_copy (place == GW_BUSY ? self->busy.head : self->waiting.head);

  for (GList *item = all; item != NULL; item = item->next)
    {
      GwConnection *connection = item->data;
      GSocket *socket = connection->place == place ? g_weak_ref_get (&connection->weak) : NULL;

      if (socket != NULL)
        g_ptr_array_add (sockets, socket);
    }

  pthread_mutex_unlock (&self->lock);
  return sockets;
}

/**
 * gracewell_server_track:
 * @self: a server
 * @socket: a connection that was accepted elsewhere
 *
 * Has the drain wait for a connection that did not come from one of the server's listeners, until
 * it is closed, freed or parked. It is never handed over. For a connection that the server already
 * knows, this does nothing.
 */
void
gracewell_server_track (GracewellServer *self, GSocket *socket)
{
  g_return_if_fail (GRACEWELL_IS_SERVER (self));
  g_return_if_fail (G_IS_SOCKET (socket));

  if (gw_connection_lookup (self, socket) == NULL)
    connection_add (self, socket, NULL, NULL, GW_BUSY);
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
 * restarts first, it comes back to the next instance, as soon as that is ready: put a version in
 * @state, and expect that there may be nothing to read yet.
 */
void
gracewell_server_park (GracewellServer *self, GSocket *socket, GBytes *state)
{
  GwConnection *connection = gw_connection_lookup (self, socket);
  g_autoptr (GBytes) old = NULL;

  g_return_if_fail (connection != NULL);

  pthread_mutex_lock (&self->lock);
  if (connection->place == GW_BUSY && !g_socket_is_closed (socket))
    {
      old = connection->state;
      connection->state = state != NULL ? g_bytes_ref (state) : g_bytes_new (NULL, 0);
      g_object_ref (socket);
      gw_connection_move (connection, GW_PARKED);
    }
  pthread_mutex_unlock (&self->lock);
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
  GwConnection *connection = gw_connection_lookup (self, socket);

  g_return_if_fail (connection != NULL);

  pthread_mutex_lock (&self->lock);
  connection->pinned = TRUE;
  pthread_mutex_unlock (&self->lock);
}

/* Returns how many of the bytes that we wrote have not reached the client's machine. */
int
gw_connection_count_undelivered (const GwConnection *self)
{
  int n_bytes = 0;

  if (g_socket_get_family (self->socket) != G_SOCKET_FAMILY_UNIX)
    ioctl (g_socket_get_fd (self->socket), SIOCOUTQ, &n_bytes);
  return n_bytes;
}

/* Ends our side, and keeps reading while the client has bytes to get. Returns whether it does. */
static gboolean
linger (GwConnection *self)
{
  pthread_mutex_lock (&self->server->lock);

  gboolean lingers = self->server->draining && self->place == GW_BUSY &&
                     discard_input (self->socket) && gw_connection_count_undelivered (self) > 0;

  if (lingers)
    {
      shutdown (self->fd, SHUT_WR);
      g_object_ref (self->socket);
      gw_connection_move (self, GW_LINGERING);
    }

  pthread_mutex_unlock (&self->server->lock);
  return lingers;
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
  GwConnection *connection = gw_connection_lookup (self, socket);

  g_return_if_fail (connection != NULL);

  g_autoptr (GSocket) kept = g_object_ref (socket);

  if (linger (connection))
    return;

  forget (connection, TRUE);
  g_socket_close (kept, NULL);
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
  GwConnection *connection = gw_connection_lookup (self, socket);

  g_return_val_if_fail (connection != NULL, NULL);

  pthread_mutex_lock (&self->lock);

  GBytes *state = connection->state;

  pthread_mutex_unlock (&self->lock);
  return state;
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
  GwConnection *connection = gw_connection_lookup (self, socket);

  return connection != NULL && connection->listener != NULL ? connection->listener->socket : NULL;
}

/**
 * gracewell_server_will_hand_over:
 * @self: a server
 * @socket: one of its connections
 *
 * Tells whether a connection that is parked now goes to the next instance. If the server is draining
 * and it does not, this is the time to tell the client to reconnect. Any thread may call this.
 *
 * Returns: `TRUE` if the server is draining, there is a store, and the connection is not pinned
 */
gboolean
gracewell_server_will_hand_over (GracewellServer *self, GSocket *socket)
{
  GwConnection *connection = gw_connection_lookup (self, socket);

  g_return_val_if_fail (connection != NULL, FALSE);

  pthread_mutex_lock (&self->lock);

  gboolean will = self->handing_over && !connection->pinned;

  pthread_mutex_unlock (&self->lock);
  return will;
}
