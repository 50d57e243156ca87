/* SPDX-License-Identifier: MIT */

/* GracewellServer: the object and its listeners. */

#include "gracewell-enum-types.h"
#include "server/address.h"
#include "server/server-private.h"

#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/**
 * GracewellServer:
 *
 * Listeners and their connections, which a stop drains and a restart keeps.
 *
 * Get one from [method@Gracewell.Lifecycle.add_socket_service] or `gracewell_soup_attach()`. To plug in
 * another server library, make one with [ctor@Gracewell.Server.new] and give the library each
 * socket of [signal@Gracewell.Server::incoming].
 *
 * A connection is *busy* from that signal until it is closed, freed or parked. A drain waits for
 * the busy connections, and hands the parked ones to the next instance.
 *
 * Signals are emitted on the lifecycle's context. Call methods there, unless they say otherwise.
 */
G_DEFINE_FINAL_TYPE (GracewellServer, gracewell_server, G_TYPE_OBJECT)

enum
{
  LISTENING,
  READY,
  INCOMING,
  DRAINING,
  CLOSING,
  N_SIGNALS
};

static guint signals[N_SIGNALS];

void
gw_server_emit_ready (GracewellServer *self)
{
  g_signal_emit (self, signals[READY], 0);
}

void
gw_server_emit_incoming (GracewellServer *self, GSocket *socket)
{
  g_signal_emit (self, signals[INCOMING], 0, socket);
}

void
gw_server_emit_draining (GracewellServer *self)
{
  g_signal_emit (self, signals[DRAINING], 0);
}

void
gw_server_emit_closing (GracewellServer *self, GSocket *socket, GracewellFate fate)
{
  g_signal_emit (self, signals[CLOSING], 0, socket, fate);
}

static void
gracewell_server_init (GracewellServer *self)
{
  pthread_mutex_init (&self->lock, NULL);
  self->epoll = -1;
  self->listeners = g_ptr_array_new_with_free_func ((GDestroyNotify) gw_listener_free);
  self->parked = g_hash_table_new (NULL, NULL);
}

static void
gracewell_server_finalize (GObject *object)
{
  GracewellServer *self = GRACEWELL_SERVER (object);

  pthread_mutex_lock (&self->lock);
  g_clear_pointer (&self->pump, g_source_unref);
  pthread_mutex_unlock (&self->lock);

  g_clear_pointer (&self->context, g_main_context_unref);
  g_ptr_array_unref (self->listeners);
  g_hash_table_unref (self->parked);
  pthread_mutex_destroy (&self->lock);
  if (self->epoll >= 0)
    close (self->epoll);

  G_OBJECT_CLASS (gracewell_server_parent_class)->finalize (object);
}

static void
gracewell_server_class_init (GracewellServerClass *klass)
{
  GType type = G_TYPE_FROM_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = gracewell_server_finalize;

  /**
   * GracewellServer::listening:
   * @self: the server
   * @listener: the listening socket, which only the server may accept from
   *
   * Emitted for each listener that is added.
   */
  signals[LISTENING] = g_signal_new ("listening", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                     G_TYPE_NONE, 1, G_TYPE_SOCKET);

  /**
   * GracewellServer::ready:
   * @self: the server
   *
   * Emitted when the start has succeeded, before the last instance's connections come in. It is the
   * last chance to add the listeners that they came through.
   */
  signals[READY] =
      g_signal_new ("ready", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);

  /**
   * GracewellServer::incoming:
   * @self: the server
   * @socket: the connection
   *
   * Emitted for a connection that is new, was parked and has input, or was handed over. It is
   * closed unless a handler takes a reference or parks it.
   */
  signals[INCOMING] = g_signal_new ("incoming", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                    G_TYPE_NONE, 1, G_TYPE_SOCKET);

  /**
   * GracewellServer::draining:
   * @self: the server
   *
   * Emitted once, when the listeners have closed. Tell endless streams to end now.
   */
  signals[DRAINING] =
      g_signal_new ("draining", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);

  /**
   * GracewellServer::closing:
   * @self: the server
   * @socket: the connection
   * @fate: what becomes of it
   *
   * Emitted when the server itself ends a connection, for the program to free what it keeps for it.
   * If @fate is `GRACEWELL_FATE_CLOSED`, a farewell can still be sent, without blocking.
   */
  signals[CLOSING] = g_signal_new ("closing", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                   G_TYPE_NONE, 2, G_TYPE_SOCKET, GRACEWELL_TYPE_FATE);
}

/**
 * gracewell_server_new:
 * @lifecycle: the lifecycle, which keeps the server for as long as it lives
 * @name: what status lines and records call the drain, such as "IMAP connections"
 *
 * Makes a server with no listeners. It accepts from READY until draining begins.
 *
 * Returns: (transfer full): the server
 */
GracewellServer *
gracewell_server_new (GracewellLifecycle *lifecycle, const char *name)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (lifecycle), NULL);
  g_return_val_if_fail (name != NULL, NULL);

  GracewellServer *self = g_object_new (GRACEWELL_TYPE_SERVER, NULL);

  self->context = g_main_context_ref (gracewell_lifecycle_get_context (lifecycle));
  gw_pump_init (self);
  gw_group_join (lifecycle, self);
  gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_DRAIN, name, gw_drain_begin, self, NULL);
  return self;
}

/**
 * gracewell_server_get_lifecycle:
 * @self: a server
 *
 * Gets the lifecycle that the server belongs to.
 *
 * Returns: (transfer none) (nullable): the lifecycle, or `NULL` once it is gone
 */
GracewellLifecycle *
gracewell_server_get_lifecycle (GracewellServer *self)
{
  g_return_val_if_fail (GRACEWELL_IS_SERVER (self), NULL);

  return self->lifecycle;
}

static gboolean
check_usable (GracewellServer *self, GError **error)
{
  if (self->epoll < 0)
    g_set_error (error, G_IO_ERROR, g_io_error_from_errno (self->epoll_errno), "Cannot listen: %s",
                 g_strerror (self->epoll_errno));
  else if (g_source_is_destroyed (self->pump))
    g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TOO_LATE,
                 "Cannot listen: the server has stopped");
  else
    return TRUE;

  return FALSE;
}

static void
add_listener (GracewellServer *self, GwListener *listener)
{
  g_ptr_array_add (self->listeners, listener);
  g_signal_emit (self, signals[LISTENING], 0, listener->socket);

  if (self->drain != NULL)
    gw_pump_retire (self, listener);
  else
    gw_pump_watch_listeners (self);
}

/**
 * gracewell_server_listen:
 * @self: a server
 * @name: the listener's name, as in a socket unit's `FileDescriptorName=`
 * @address: (nullable): where to listen, as in `ListenStream=`: `8080`, `127.0.0.1:8080`,
 *   `[::1]:8080`, `/run/app/socket` or `@name`
 * @error: return location for the cause of a failure
 *
 * Listens on the first of these that exists:
 *
 * 1. every socket that a socket unit passed as @name;
 * 2. the one that it passed at @address, or with no @address, all that have no name of their own;
 * 3. the one that an earlier instance bound at @address and left in the descriptor store;
 * 4. a new one at @address, which is then stored.
 *
 * Returns: (transfer none): the first listener, to read its address from
 */
GSocket *
gracewell_server_listen (GracewellServer *self,
                         const char *name,
                         const char *address,
                         GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_SERVER (self), NULL);
  g_return_val_if_fail (name != NULL && *name != '\0', NULL);

  g_autoptr (GSocketAddress) parsed = NULL;

  if (!check_usable (self, error) ||
      (address != NULL && (parsed = gw_address_parse (address, error)) == NULL))
    return NULL;

  g_autoptr (GPtrArray) found = gw_inheritance_listen (self->inheritance, name, parsed, error);

  if (found == NULL)
    return NULL;

  GSocket *first = ((GwListener *) found->pdata[0])->socket;

  while (found->len > 0)
    add_listener (self, g_ptr_array_steal_index (found, 0));
  return first;
}

/**
 * gracewell_server_add_listener:
 * @self: a server
 * @listener: a listening socket that the program made, which nothing else accepts from
 * @error: return location for the cause of a failure
 *
 * Accepts from a listener of the program's own. It is not stored: when draining begins it is
 * closed, and its Unix socket file is removed unless another process still has the socket.
 *
 * Returns: `TRUE` on success
 */
gboolean
gracewell_server_add_listener (GracewellServer *self, GSocket *listener, GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_SERVER (self), FALSE);
  g_return_val_if_fail (G_IS_SOCKET (listener), FALSE);

  if (!check_usable (self, error))
    return FALSE;

  if (g_socket_is_closed (listener) ||
      sd_is_socket (g_socket_get_fd (listener), AF_UNSPEC, 0, TRUE) <= 0)
    {
      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID, "The socket is not listening");
      return FALSE;
    }

  add_listener (self, gw_inheritance_adopt (self->inheritance, listener));
  return TRUE;
}

/**
 * gracewell_server_accept_early:
 * @self: a server
 *
 * Accepts as soon as the loop runs, for a server that answers while the start hooks are at work.
 * Otherwise clients wait in the backlog until READY, as handed-over connections always do.
 */
void
gracewell_server_accept_early (GracewellServer *self)
{
  g_return_if_fail (GRACEWELL_IS_SERVER (self));

  self->accepting = TRUE;
  gw_pump_watch_listeners (self);
}
