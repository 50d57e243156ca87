/* SPDX-License-Identifier: MIT */

/* GracewellServer: the object and its listeners. */

#include "server/server-private.h"

#include "gracewell-enum-types.h"
#include "lifecycle/lifecycle-internal.h"
#include "server/address.h"
#include "server/inheritance.h"
#include "server/pump.h"

#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#define DEFAULT_NAME "connections"

struct _GracewellServer
{
  GObject parent_instance;

  /* Constant after construction */
  char *name;   /* (owned) */
  GwPump *pump; /* (owned) (nullable); NULL if no lifecycle was given */

  /* Used on the context only */
  GracewellLifecycle *lifecycle; /* (nullable); holds a reference to us until it is gone */
  GwServiceFuncs service;
};

/**
 * GracewellServer:
 *
 * Listeners and their connections, which a stop drains and a restart or an upgrade keeps.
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
  PROP_LIFECYCLE = 1,
  PROP_NAME,
};

enum
{
  LISTENING,
  READY,
  INCOMING,
  DATAGRAM,
  DRAINING,
  HURRY,
  CLOSING,
  N_SIGNALS
};

static guint signals[N_SIGNALS];

static void
server_emit_ready (gpointer self)
{
  g_signal_emit (self, signals[READY], 0);
}

static gboolean
server_is_full (gpointer data)
{
  const GwServiceFuncs *service = &((GracewellServer *) data)->service;

  return service->is_full != NULL && service->is_full (service->data);
}

static void
server_emit_incoming (gpointer self, GSocket *socket)
{
  g_signal_emit (self, signals[INCOMING], 0, socket);
}

static gboolean
server_has_handler (gpointer self, guint signal)
{
  return g_signal_has_handler_pending (self, signals[signal], 0, TRUE);
}

static gboolean
server_emit_datagram (gpointer self, GSocket *socket)
{
  if (!server_has_handler (self, DATAGRAM))
    return FALSE;

  g_signal_emit (self, signals[DATAGRAM], 0, socket);
  return TRUE;
}

static void
server_emit_draining (gpointer self)
{
  g_signal_emit (self, signals[DRAINING], 0);
}

static void
server_emit_hurry (gpointer self)
{
  g_signal_emit (self, signals[HURRY], 0);
}

static void
server_emit_closing (gpointer self, GSocket *socket, GracewellFate fate)
{
  g_signal_emit (self, signals[CLOSING], 0, socket, fate);
}

static gboolean
server_try_to_finish (gpointer data)
{
  const GwServiceFuncs *service = &((GracewellServer *) data)->service;

  return service->try_to_finish == NULL || service->try_to_finish (service->data);
}

static void
server_forget_lifecycle (gpointer data)
{
  g_autoptr (GracewellServer) self = data;

  self->lifecycle = NULL;
}

static const GwPumpFuncs pump_funcs = {
  .ready = server_emit_ready,
  .is_full = server_is_full,
  .incoming = server_emit_incoming,
  .datagram = server_emit_datagram,
  .draining = server_emit_draining,
  .hurry = server_emit_hurry,
  .closing = server_emit_closing,
  .try_to_finish = server_try_to_finish,
  .lifecycle_gone = server_forget_lifecycle,
};

static gboolean
server_drain (GracewellWork *work, gpointer data, GError **error)
{
  GracewellServer *self = data;

  if (self->service.is_threaded)
    gw_work_set_threaded (work);
  gw_pump_drain (self->pump, work);
  return TRUE;
}

void
gw_server_set_service (GracewellServer *self, const GwServiceFuncs *service)
{
  self->service = *service;
}

/* Says that the service may have room again, or may have finished. Any thread may call this. */
void
gw_server_wake (GracewellServer *self)
{
  gw_pump_wake (self->pump);
}

/* Returns NULL if no lifecycle was given. */
GwConnections *
gw_server_get_connections (GracewellServer *self)
{
  return self->pump != NULL ? gw_pump_get_connections (self->pump) : NULL;
}

static void
gracewell_server_init (GracewellServer *self)
{
}

static void
gracewell_server_constructed (GObject *object)
{
  GracewellServer *self = GRACEWELL_SERVER (object);

  G_OBJECT_CLASS (gracewell_server_parent_class)->constructed (object);
  if (self->lifecycle == NULL)
    return;

  self->pump = gw_pump_new (self->lifecycle, &pump_funcs, g_object_ref (self));
  gracewell_lifecycle_on (self->lifecycle, GRACEWELL_STAGE_DRAIN, self->name, server_drain, self,
                          NULL);
}

static void
gracewell_server_finalize (GObject *object)
{
  GracewellServer *self = GRACEWELL_SERVER (object);

  g_clear_pointer (&self->pump, gw_pump_free);
  g_free (self->name);

  G_OBJECT_CLASS (gracewell_server_parent_class)->finalize (object);
}

static void
gracewell_server_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GracewellServer *self = GRACEWELL_SERVER (object);

  if (id == PROP_LIFECYCLE)
    g_value_set_object (value, self->lifecycle);
  else if (id == PROP_NAME)
    g_value_set_string (value, self->name);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
}

static void
gracewell_server_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GracewellServer *self = GRACEWELL_SERVER (object);

  if (id == PROP_LIFECYCLE)
    self->lifecycle = g_value_get_object (value);
  else if (id == PROP_NAME)
    self->name = g_strdup (g_value_get_string (value) ?: DEFAULT_NAME);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, spec);
}

static void
server_install_properties (GObjectClass *object_class)
{
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS;

  /**
   * GracewellServer:lifecycle:
   *
   * The lifecycle, which keeps the server for as long as it lives. A server that was made without
   * one cannot listen.
   *
   * Since: 1.1
   */
  g_object_class_install_property (
      object_class, PROP_LIFECYCLE,
      g_param_spec_object ("lifecycle", NULL, NULL, GRACEWELL_TYPE_LIFECYCLE, flags));

  /**
   * GracewellServer:name:
   *
   * What status lines and records call the drain, such as "IMAP connections".
   *
   * Since: 1.1
   */
  g_object_class_install_property (object_class, PROP_NAME,
                                   g_param_spec_string ("name", NULL, NULL, DEFAULT_NAME, flags));
}

static void
gracewell_server_class_init (GracewellServerClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GType type = G_TYPE_FROM_CLASS (klass);

  object_class->constructed = gracewell_server_constructed;
  object_class->finalize = gracewell_server_finalize;
  object_class->get_property = gracewell_server_get_property;
  object_class->set_property = gracewell_server_set_property;
  server_install_properties (object_class);

  /**
   * GracewellServer::listening:
   * @self: the server
   * @listener: the listening socket, which only the server may accept from
   *
   * Emitted for each listener that is added, but not for a datagram socket.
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
   * GracewellServer::datagram:
   * @self: the server
   * @socket: a socket from [method@Gracewell.Server.listen_datagram]
   *
   * Emitted while @socket has input, from READY until draining begins. Receive one datagram, without
   * blocking: during an upgrade the other instance may have been quicker.
   *
   * Since: 1.1
   */
  signals[DATAGRAM] = g_signal_new ("datagram", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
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
   * GracewellServer::hurry:
   * @self: the server
   *
   * Emitted at most once, when a drain that still has connections should no longer wait for slow
   * clients. Give up on those that have begun no request, such as one that stalls in a handshake.
   *
   * In a stop or a restart, that is straight after [signal@Gracewell.Server::draining]. Nobody waits
   * for an instance that an upgrade has replaced, so there it comes when the service is stopped, or
   * shortly before the drain timeout.
   *
   * Since: 1.1
   */
  signals[HURRY] =
      g_signal_new ("hurry", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);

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

  return g_object_new (GRACEWELL_TYPE_SERVER, "lifecycle", lifecycle, "name", name, NULL);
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
server_check_usable (GracewellServer *self, GError **error)
{
  if (self->pump != NULL)
    return gw_pump_check_usable (self->pump, error);

  g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
               "Cannot listen: the server was made without its \"lifecycle\" property");
  return FALSE;
}

static void
server_add_listener (GracewellServer *self, GwListener *listener)
{
  if (!gw_listener_is_datagram (listener))
    g_signal_emit (self, signals[LISTENING], 0, listener->socket);
  gw_pump_add_listener (self->pump, listener);
}

static GSocket *
server_listen (
    GracewellServer *self, GSocketType type, const char *name, const char *address, GError **error)
{
  g_autoptr (GSocketAddress) parsed = NULL;

  if (!server_check_usable (self, error) ||
      (address != NULL && (parsed = gw_address_parse (address, error)) == NULL))
    return NULL;

  /* To a server that handles only connections, a datagram socket is a mistake in the unit. */
  const GwListenRequest request = {
    .name = name,
    .address = parsed,
    .type = type,
    .allows_datagrams = server_has_handler (self, DATAGRAM) || !server_has_handler (self, INCOMING),
    .is_embedded = gracewell_lifecycle_get_embedded (self->lifecycle),
  };
  g_autoptr (GPtrArray) found = gw_inheritance_listen (&request, error);

  if (found == NULL)
    return NULL;

  for (guint i = 0; i < found->len; i++)
    server_add_listener (self, found->pdata[i]);
  return ((GwListener *) found->pdata[0])->socket;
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
 * 3. the one that an earlier instance bound at @address, after a restart or an upgrade;
 * 4. a new one at @address, which is then stored.
 *
 * If all that the socket unit passed as @name is for datagrams, this does what
 * [method@Gracewell.Server.listen_datagram] does, unless the server handles only connections.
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

  return server_listen (self, G_SOCKET_TYPE_STREAM, name, address, error);
}

/**
 * gracewell_server_listen_datagram:
 * @self: a server
 * @name: the socket's name, as in a socket unit's `FileDescriptorName=`
 * @address: (nullable): where to receive, as in `ListenDatagram=`
 * @error: return location for the cause of a failure
 *
 * Does what [method@Gracewell.Server.listen] does, for a UDP or Unix datagram socket. Read it in a
 * handler of [signal@Gracewell.Server::datagram]. What arrives between two instances waits in the
 * socket for the next. It stays open for replies until the lifecycle is gone.
 *
 * Returns: (transfer none): the first socket
 *
 * Since: 1.1
 */
GSocket *
gracewell_server_listen_datagram (GracewellServer *self,
                                  const char *name,
                                  const char *address,
                                  GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_SERVER (self), NULL);
  g_return_val_if_fail (name != NULL && *name != '\0', NULL);

  return server_listen (self, G_SOCKET_TYPE_DATAGRAM, name, address, error);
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

  if (!server_check_usable (self, error))
    return FALSE;

  if (g_socket_is_closed (listener) ||
      sd_is_socket (g_socket_get_fd (listener), AF_UNSPEC, 0, TRUE) <= 0)
    {
      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID, "The socket is not listening");
      return FALSE;
    }

  g_autoptr (GwListener) adopted = gw_inheritance_adopt (listener);

  server_add_listener (self, adopted);
  return TRUE;
}

/**
 * gracewell_server_remove_listener:
 * @self: a server
 * @listener: one of its listeners or datagram sockets
 *
 * Stops listening, as when a reload has changed the address. The socket is closed and taken out of
 * the store, and its file is removed. Clients that have already connected are served for as long as
 * this instance runs.
 *
 * A socket unit's listener goes together with the others of its name. The unit keeps them open, and
 * the program can ask for them again.
 *
 * Since: 1.1
 */
void
gracewell_server_remove_listener (GracewellServer *self, GSocket *listener)
{
  g_return_if_fail (GRACEWELL_IS_SERVER (self) && self->pump != NULL);
  g_return_if_fail (G_IS_SOCKET (listener));

  if (!gw_pump_remove_listener (self->pump, listener))
    g_critical (
        "gracewell_server_remove_listener() was given a socket that the server does not listen on");
}

/**
 * gracewell_server_accept_early:
 * @self: a server
 *
 * Accepts as soon as the loop runs, for a server that answers while the start hooks are at work.
 * Otherwise clients wait in the backlog until READY, as handed-over connections always do.
 *
 * In an upgrade this does nothing, since the predecessor answers until READY.
 */
void
gracewell_server_accept_early (GracewellServer *self)
{
  g_return_if_fail (GRACEWELL_IS_SERVER (self) && self->pump != NULL);

  gw_pump_accept_early (self->pump);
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
  g_return_if_fail (GRACEWELL_IS_SERVER (self) && self->pump != NULL);
  g_return_if_fail (G_IS_SOCKET (socket));

  gw_pump_track (self->pump, socket);
}
