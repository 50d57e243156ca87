/* SPDX-License-Identifier: MIT */

/* Ties a GSocketService or GThreadedSocketService to a server.
 *
 * Connections from the server's listeners reach the program through the service's own "incoming"
 * signal. Those from listeners that the program gave the service are noticed on their way through
 * it, by an emission hook, since the first handler may stop the signal.
 */

#include "lifecycle/lifecycle-internal.h"
#include "server/gio-listeners.h"
#include "server/server-private.h"

#include <pthread.h>

#define TIE_KEY "gracewell-service"

/* Owned by the server, and used on its context. */
typedef struct
{
  GracewellServer *server;
  GSocketService *service; /* (owned) */
  GSocket *placeholder;    /* (owned) (nullable); see gio-listeners.c */
  gboolean service_has_placeholder;
  gulong hook_id;
  gulong run_hook_id; /* 0 unless the service is threaded */

  /* The context alone writes `is_draining`, so it reads that without the lock. */
  pthread_mutex_t lock;
  gboolean is_draining;
  guint n_handlers; /* Calls of a threaded service's handler that have yet to return */
} Tie;

static G_DEFINE_QUARK (gracewell_source_object, source_object)

static guint
get_incoming_signal (void)
{
  return g_signal_lookup ("incoming", G_TYPE_SOCKET_SERVICE);
}

static guint
get_run_signal (void)
{
  return g_signal_lookup ("run", G_TYPE_THREADED_SOCKET_SERVICE);
}

/* On the handler's thread, before the handler. */
static gboolean
notice_run (GSignalInvocationHint *hint, guint n_values, const GValue *values, gpointer service)
{
  if (g_value_get_object (&values[0]) == service)
    gw_work_set_handler_thread (TRUE);
  return TRUE;
}

static void
set_source_object (GSocket *socket, GObject *source_object)
{
  if (source_object != NULL)
    g_object_set_qdata_full (G_OBJECT (socket), source_object_quark (),
                             g_object_ref (source_object), g_object_unref);
}

/* On the handler's thread. */
static void
tie_end_handler (gpointer data, GObject *connection)
{
  Tie *self = data;
  g_autoptr (GracewellServer) server = self->server;

  gw_work_set_handler_thread (FALSE);
  pthread_mutex_lock (&self->lock);
  if (--self->n_handlers == 0 && self->is_draining)
    gw_server_wake (server);
  pthread_mutex_unlock (&self->lock);
}

static gboolean
tie_has_handlers (Tie *self)
{
  pthread_mutex_lock (&self->lock);
  gboolean has_handlers = self->n_handlers > 0;
  pthread_mutex_unlock (&self->lock);

  return has_handlers;
}

/* A threaded service holds the connection until its handler has returned, which may be long after
 * the socket was closed. */
static void
tie_begin_handler (Tie *self, GSocketConnection *connection)
{
  pthread_mutex_lock (&self->lock);
  self->n_handlers++;
  pthread_mutex_unlock (&self->lock);
  g_object_ref (self->server);
  g_object_weak_ref (G_OBJECT (connection), tie_end_handler, self);
}

static gboolean
tie_notice_incoming (GSignalInvocationHint *hint,
                     guint n_values,
                     const GValue *values,
                     gpointer data)
{
  Tie *self = data;

  if (g_value_get_object (&values[0]) != self->service)
    return TRUE;

  GSocketConnection *connection = g_value_get_object (&values[1]);
  GSocket *socket = g_socket_connection_get_socket (connection);

  set_source_object (socket, g_value_get_object (&values[2]));
  gracewell_server_track (self->server, socket);
  if (G_IS_THREADED_SOCKET_SERVICE (self->service))
    tie_begin_handler (self, connection);
  return TRUE;
}

static void
tie_deliver (Tie *self, GSocket *socket)
{
  g_autoptr (GSocketConnection) connection = g_socket_connection_factory_create_connection (socket);
  gboolean handled;

  g_signal_emit (self->service, get_incoming_signal (), 0, connection,
                 g_object_get_qdata (G_OBJECT (socket), source_object_quark ()), &handled);
}

/* A threaded service stops itself while all its threads are taken. One that the program has stopped
 * may never start again, so a drain does not wait for that. */
static gboolean
tie_is_full (gpointer data)
{
  Tie *self = data;

  return !g_socket_service_is_active (self->service) &&
         (!self->is_draining || tie_has_handlers (self));
}

static gboolean
tie_try_to_finish (gpointer data)
{
  Tie *self = data;

  if (tie_has_handlers (self))
    return FALSE;

  g_socket_service_stop (self->service);
  return TRUE;
}

/* On any thread. The lock puts this before the end of the drain, and so of the server. */
static void
wake_if_active (GSocketService *service, GParamSpec *spec, GracewellServer *server)
{
  if (!g_socket_service_is_active (service))
    return;

  Tie *tie = g_object_get_data (G_OBJECT (server), TIE_KEY);

  pthread_mutex_lock (&tie->lock);
  gw_server_wake (server);
  pthread_mutex_unlock (&tie->lock);
}

/* An accept with no socket to wait for could never be cancelled, and would leak the service. */
static void
tie_add_placeholder (Tie *self)
{
  if (!self->service_has_placeholder && self->placeholder != NULL)
    self->service_has_placeholder = g_socket_listener_add_socket (G_SOCKET_LISTENER (self->service),
                                                                  self->placeholder, NULL, NULL);
}

static void
tie_admit (GSocket *socket, GObject *source_object, gpointer data)
{
  Tie *self = data;

  set_source_object (socket, source_object);
  gw_connections_admit (gw_server_get_connections (self->server), socket, NULL, NULL);
}

static void
tie_begin_draining (Tie *self)
{
  pthread_mutex_lock (&self->lock);
  self->is_draining = TRUE;
  pthread_mutex_unlock (&self->lock);

  tie_add_placeholder (self);
  if (self->service_has_placeholder)
    gw_gio_listeners_retire (G_SOCKET_LISTENER (self->service), self->placeholder, tie_admit, self);
}

static void
tie_free (gpointer data)
{
  Tie *self = data;

  g_signal_remove_emission_hook (get_incoming_signal (), self->hook_id);
  if (self->run_hook_id != 0)
    g_signal_remove_emission_hook (get_run_signal (), self->run_hook_id);
  g_clear_object (&self->placeholder);
  g_object_unref (self->service);
  pthread_mutex_destroy (&self->lock);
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
 * idle connections through a restart or an upgrade, get it with [method@Gracewell.Server.listen].
 *
 * Returns: (transfer none): the server, which lives as long as the lifecycle
 */
GracewellServer *
gracewell_lifecycle_add_socket_service (GracewellLifecycle *self, GSocketService *service)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);
  g_return_val_if_fail (G_IS_SOCKET_SERVICE (service), NULL);

  g_autoptr (GracewellServer) server = gracewell_server_new (self, "connections");
  gboolean is_threaded = G_IS_THREADED_SOCKET_SERVICE (service);
  Tie *tie = g_new0 (Tie, 1);

  pthread_mutex_init (&tie->lock, NULL);
  tie->server = server;
  tie->service = g_object_ref (service);
  tie->placeholder = g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_DATAGRAM, 0, NULL);
  tie->hook_id =
      g_signal_add_emission_hook (get_incoming_signal (), 0, tie_notice_incoming, tie, NULL);
  if (is_threaded)
    tie->run_hook_id = g_signal_add_emission_hook (get_run_signal (), 0, notice_run, service, NULL);
  gw_server_set_service (server,
                         &(GwServiceFuncs){ tie_is_full, tie_try_to_finish, tie, is_threaded });
  g_object_set_data_full (G_OBJECT (server), TIE_KEY, tie, tie_free);

  g_signal_connect_swapped (server, "incoming", G_CALLBACK (tie_deliver), tie);
  g_signal_connect_swapped (server, "draining", G_CALLBACK (tie_begin_draining), tie);
  if (is_threaded)
    g_signal_connect_swapped (server, "listening", G_CALLBACK (tie_add_placeholder), tie);
  g_signal_connect_object (service, "notify::active", G_CALLBACK (wake_if_active), server, 0);
  return server;
}
