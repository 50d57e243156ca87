/* SPDX-License-Identifier: MIT */

/* Ties a GSocketService or GThreadedSocketService to a server.
 *
 * Connections from the server's listeners reach the program through the service's own "incoming"
 * signal. Those from listeners that the program gave the service are noticed on their way through
 * it, by an emission hook, since the first handler may stop the signal.
 *
 * GIO offers no sound way to retire such listeners. It does not list them; stopping the service
 * accepts one more client and drops it; and after a close, a threaded service that restarts itself
 * logs warnings without end. So we learn the descriptors from what an accept would poll, and put a
 * socket that is never readable in the place of each.
 */

#include "server/server-private.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Owned by the server, and used on its context. */
typedef struct
{
  GracewellServer *server;
  GSocketService *service; /* (owned) */
  gulong hook_id;
  GSocket *inert; /* (owned) (nullable) */
  gboolean has_inert;
} Adapter;

static G_DEFINE_QUARK (gracewell_source_object, source_object)

static guint
incoming_signal (void)
{
  return g_signal_lookup ("incoming", G_TYPE_SOCKET_SERVICE);
}

static void
set_source_object (GSocket *socket, GObject *source_object)
{
  if (source_object != NULL)
    g_object_set_qdata_full (G_OBJECT (socket), source_object_quark (),
                             g_object_ref (source_object), g_object_unref);
}

static void
handler_returned (gpointer data, GObject *connection)
{
  g_autoptr (GracewellServer) server = data;

  pthread_mutex_lock (&server->lock);
  server->n_handlers--;
  if (server->draining)
    gw_pump_wake (server);
  pthread_mutex_unlock (&server->lock);
}

/* A threaded service holds the connection until its handler has returned, which may be long after
 * the socket was closed. */
static void
await_handler (GracewellServer *server, GSocketConnection *connection)
{
  pthread_mutex_lock (&server->lock);
  server->n_handlers++;
  pthread_mutex_unlock (&server->lock);
  g_object_weak_ref (G_OBJECT (connection), handler_returned, g_object_ref (server));
}

static gboolean
notice (GSignalInvocationHint *hint, guint n_values, const GValue *values, gpointer data)
{
  Adapter *self = data;

  if (g_value_get_object (&values[0]) != self->service)
    return TRUE;

  GSocketConnection *connection = g_value_get_object (&values[1]);
  GSocket *socket = g_socket_connection_get_socket (connection);

  set_source_object (socket, g_value_get_object (&values[2]));
  gracewell_server_track (self->server, socket);
  if (self->server->adapter.threaded)
    await_handler (self->server, connection);
  return TRUE;
}

static void
deliver (Adapter *self, GSocket *socket)
{
  g_autoptr (GSocketConnection) connection = g_socket_connection_factory_create_connection (socket);
  gboolean handled;

  g_signal_emit (self->service, incoming_signal (), 0, connection,
                 g_object_get_qdata (G_OBJECT (socket), source_object_quark ()), &handled);
}

static gboolean
has_handlers (GracewellServer *server)
{
  pthread_mutex_lock (&server->lock);

  gboolean has = server->n_handlers > 0;

  pthread_mutex_unlock (&server->lock);
  return has;
}

/* A threaded service stops itself while all its threads are taken. One that the program has stopped
 * may never start again, so a drain does not wait for that. */
static gboolean
is_full (gpointer data)
{
  Adapter *self = data;

  return !g_socket_service_is_active (self->service) &&
         (self->server->drain == NULL || has_handlers (self->server));
}

/* On any thread. */
static void
activity_changed (GracewellServer *server)
{
  pthread_mutex_lock (&server->lock);
  gw_pump_wake (server);
  pthread_mutex_unlock (&server->lock);
}

/* An accept with no socket to wait for could never be cancelled, and would leak the service. */
static void
add_inert_listener (Adapter *self)
{
  if (!self->has_inert && self->inert != NULL)
    self->has_inert =
        g_socket_listener_add_socket (G_SOCKET_LISTENER (self->service), self->inert, NULL, NULL);
}

/* Takes in the clients that have connected to @listener. Only the service can accept them with the
 * source object that the program expects. */
static void
empty_backlog (Adapter *self, GSocket *listener)
{
  for (guint i = 0; i < GW_BACKLOG_MAX && g_socket_condition_check (listener, G_IO_IN) == G_IO_IN;
       i++)
    {
      GObject *source_object = NULL;
      g_autoptr (GSocket) socket = g_socket_listener_accept_socket (
          G_SOCKET_LISTENER (self->service), &source_object, NULL, NULL);

      if (socket == NULL)
        return;

      set_source_object (socket, source_object);
      gw_connection_admit (self->server, socket, NULL, NULL);
    }
}

static void
retire (Adapter *self, int fd)
{
  int copy = fcntl (fd, F_DUPFD_CLOEXEC, 0);
  g_autoptr (GSocket) socket = copy >= 0 ? g_socket_new_from_fd (copy, NULL) : NULL;
  g_autoptr (GwListener) listener =
      socket != NULL ? gw_inheritance_adopt (self->server->inheritance, socket) : NULL;

  if (listener != NULL && !listener->outlives)
    empty_backlog (self, socket);
  dup3 (g_socket_get_fd (self->inert), fd, O_CLOEXEC);
}

static void
retire_polled (Adapter *self, GMainContext *context)
{
  int timeout;
  int n_polls = g_main_context_query (context, G_MAXINT, &timeout, NULL, 0);
  g_autofree GPollFD *polls = g_new (GPollFD, n_polls);

  g_main_context_query (context, G_MAXINT, &timeout, polls, n_polls);
  for (int i = 0; i < n_polls; i++)
    if (sd_is_socket (polls[i].fd, AF_UNSPEC, 0, TRUE) > 0)
      retire (self, polls[i].fd);
}

static void
retire_own_listeners (Adapter *self)
{
  g_autoptr (GMainContext) scratch = g_main_context_new ();
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();

  add_inert_listener (self);
  if (!self->has_inert)
    return;

  g_main_context_push_thread_default (scratch);
  g_socket_listener_accept_socket_async (G_SOCKET_LISTENER (self->service), cancellable, NULL,
                                         NULL);
  retire_polled (self, scratch);
  g_cancellable_cancel (cancellable);
  while (g_main_context_iteration (scratch, FALSE))
    ;
  g_main_context_pop_thread_default (scratch);
}

static void
stop_service (gpointer data)
{
  Adapter *self = data;

  g_socket_service_stop (self->service);
}

static void
adapter_free (gpointer data)
{
  Adapter *self = data;

  g_signal_remove_emission_hook (incoming_signal (), self->hook_id);
  g_clear_object (&self->inert);
  g_object_unref (self->service);
  g_free (self);
}

/**
 * gracewell_lifecycle_add_socket_service:
 * @self: a lifecycle
 * @service: a socket service, threaded or not, on the lifecycle's context
 *
 * Makes @service graceful. When draining begins its listeners close, and the stop waits until every
 * connection has been closed, freed or parked, and every `run` handler has returned.
 *
 * Listeners that the program adds to @service itself are drained too. To keep a listener and its
 * idle connections through a restart, get it with [method@Gracewell.Server.listen].
 *
 * Returns: (transfer none): the server, which lives as long as the lifecycle
 */
GracewellServer *
gracewell_lifecycle_add_socket_service (GracewellLifecycle *self, GSocketService *service)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);
  g_return_val_if_fail (G_IS_SOCKET_SERVICE (service), NULL);

  g_autoptr (GracewellServer) server = gracewell_server_new (self, "connections");
  gboolean threaded = G_IS_THREADED_SOCKET_SERVICE (service);
  Adapter *adapter = g_new0 (Adapter, 1);

  adapter->server = server;
  adapter->service = g_object_ref (service);
  adapter->inert = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_DATAGRAM, 0, NULL);
  adapter->hook_id = g_signal_add_emission_hook (incoming_signal (), 0, notice, adapter, NULL);
  server->adapter = (GwAdapter){ is_full, stop_service, adapter, threaded };
  g_object_set_data_full (G_OBJECT (server), "gracewell-service", adapter, adapter_free);

  g_signal_connect_swapped (server, "incoming", G_CALLBACK (deliver), adapter);
  g_signal_connect_swapped (server, "draining", G_CALLBACK (retire_own_listeners), adapter);
  if (threaded)
    g_signal_connect_swapped (server, "listening", G_CALLBACK (add_inert_listener), adapter);
  g_signal_connect_object (service, "notify::active", G_CALLBACK (activity_changed), server,
                           G_CONNECT_SWAPPED);
  return server;
}
