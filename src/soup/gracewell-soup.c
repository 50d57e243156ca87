/* SPDX-License-Identifier: MIT */

/* The public calls, which tie a SoupServer to a GracewellServer.
 *
 * Calls go down this list:
 *
 *   connection.c         what a connection does between requests
 *   listeners.c          which listeners there are, and who accepts from them
 *   websocket.c          ending a WebSocket in a drain
 *   reconnects.c         when TLS clients are told to reconnect
 *   request.c            collecting a request
 *   idle-loans.c         how long libsoup keeps a connection between requests
 *   loan.c               lending a connection to libsoup, and taking it back
 *   reader.c             giving libsoup one request and no more
 *   transport.c          the socket and its TLS
 *   framing.c            where a request ends
 *   libsoup-internals.c  what libsoup has no public call for
 */

#include "gracewell-soup.h"

#include "connection.h"
#include "listeners.h"
#include "loan.h"
#include "websocket.h"

#include <string.h>

/* Data on the GracewellServer. */
typedef struct
{
  SoupServer *soup;               /* (nullable); a weak pointer */
  GwHttpConnections *connections; /* (owned) */
  GwHttpListeners *listeners;     /* (owned) */
} Attachment;

static G_DEFINE_QUARK (gracewell_soup_attachment, attachment)

static Attachment *
get_attachment (GracewellServer *server)
{
  if (!GRACEWELL_IS_SERVER (server))
    return NULL;
  return g_object_get_qdata (G_OBJECT (server), attachment_quark ());
}

static void
attachment_free (gpointer data)
{
  Attachment *self = data;

  if (self->soup != NULL)
    g_signal_handlers_disconnect_by_data (self->soup, self);
  g_clear_weak_pointer (&self->soup);
  gw_http_listeners_free (self->listeners);
  gw_http_connections_free (self->connections);
  g_free (self);
}

static void
on_request_started (Attachment *self, SoupServerMessage *msg)
{
  if (!gw_loan_message_started (msg))
    gw_http_listeners_track_message (self->listeners, msg);
}

static void
on_request_finished (Attachment *self, SoupServerMessage *msg)
{
  gw_loan_message_ended (msg, FALSE);
}

static void
on_request_aborted (Attachment *self, SoupServerMessage *msg)
{
  gw_loan_message_ended (msg, TRUE);
}

static void
on_disconnected (gpointer connections)
{
  gw_http_connections_close_all (connections);
}

/**
 * gracewell_soup_attach:
 * @lifecycle: a lifecycle
 * @soup: a server on the lifecycle's context, which the caller keeps alive
 *
 * Makes @soup graceful. It serves from READY. When draining begins its listeners close, requests in
 * flight are finished, and idle connections are handed to the next instance or closed in order.
 *
 * Listeners that the program gives to @soup, before or after this call, are taken over when the
 * main loop next runs. To keep one open through a restart or an upgrade, get it with
 * [method@Gracewell.Server.listen] instead.
 *
 * Returns: (transfer none): the server, which lives as long as the lifecycle
 */
GracewellServer *
gracewell_soup_attach (GracewellLifecycle *lifecycle, SoupServer *soup)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (lifecycle), NULL);
  g_return_val_if_fail (SOUP_IS_SERVER (soup), NULL);

  g_autoptr (GracewellServer) server = gracewell_server_new (lifecycle, "HTTP requests");
  Attachment *self = g_new0 (Attachment, 1);

  g_set_weak_pointer (&self->soup, soup);
  self->connections = gw_http_connections_new (server, soup);
  self->listeners = gw_http_listeners_new (server, soup, on_disconnected, self->connections);
  g_object_set_qdata_full (G_OBJECT (server), attachment_quark (), self, attachment_free);
  g_signal_connect_swapped (soup, "request-started", G_CALLBACK (on_request_started), self);
  g_signal_connect_data (soup, "request-finished", G_CALLBACK (on_request_finished), self, NULL,
                         G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_data (soup, "request-aborted", G_CALLBACK (on_request_aborted), self, NULL,
                         G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  return server;
}

/**
 * gracewell_soup_listen_https:
 * @server: a server from [func@GracewellSoup.attach]
 * @name: the listener's name, as in a socket unit's `FileDescriptorName=`
 * @address: (nullable): where to listen, as in `ListenStream=`
 * @error: return location for the cause of a failure
 *
 * Does what [method@Gracewell.Server.listen] does, for HTTPS with the SoupServer's certificate.
 *
 * Returns: (transfer none): the first listener, to read its address from
 */
GSocket *
gracewell_soup_listen_https (GracewellServer *server,
                             const char *name,
                             const char *address,
                             GError **error)
{
  Attachment *self = get_attachment (server);

  g_return_val_if_fail (self != NULL && self->soup != NULL, NULL);

  if (!soup_server_is_https (self->soup))
    {
      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                   "Cannot listen for HTTPS: the SoupServer has no TLS certificate");
      return NULL;
    }

  return gw_http_listeners_listen_https (self->listeners, name, address, error);
}

/* Returns the phase of the service, which goes on running when this instance has been replaced. */
static GracewellPhase
get_service_phase (GracewellServer *server)
{
  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (server);

  if (lifecycle == NULL)
    return GRACEWELL_PHASE_STOPPED;

  GracewellPhase phase = gracewell_lifecycle_get_phase (lifecycle);

  if (phase == GRACEWELL_PHASE_RELOADING || gracewell_lifecycle_has_successor (lifecycle))
    return GRACEWELL_PHASE_RUNNING;
  return phase;
}

static void
set_health (SoupServerMessage *msg, SoupStatus status, const char *text)
{
  soup_server_message_set_status (msg, status, NULL);
  soup_server_message_set_response (msg, "text/plain", SOUP_MEMORY_STATIC, text, strlen (text));
  soup_message_headers_replace (soup_server_message_get_response_headers (msg), "Cache-Control",
                                "no-store");
}

static void
answer_health (
    SoupServer *soup, SoupServerMessage *msg, const char *path, GHashTable *query, gpointer server)
{
  GracewellPhase phase = get_service_phase (server);

  if (phase == GRACEWELL_PHASE_RUNNING)
    set_health (msg, SOUP_STATUS_OK, "running\n");
  else if (phase == GRACEWELL_PHASE_STARTING)
    set_health (msg, SOUP_STATUS_SERVICE_UNAVAILABLE, "starting\n");
  else
    set_health (msg, SOUP_STATUS_SERVICE_UNAVAILABLE, "stopping\n");
}

/**
 * gracewell_soup_add_health:
 * @server: a server from [func@GracewellSoup.attach]
 * @path: where to answer, such as "/health"
 *
 * Adds an endpoint for a load balancer. It answers 200 while the lifecycle is running or reloading,
 * and all through an upgrade. It answers 503 while it is starting and from the moment that a stop
 * begins. Other requests wait for READY, and are served until the pre-stop delay has passed.
 */
void
gracewell_soup_add_health (GracewellServer *server, const char *path)
{
  Attachment *self = get_attachment (server);

  g_return_if_fail (self != NULL && self->soup != NULL);
  g_return_if_fail (path != NULL && *path == '/');

  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (server);

  soup_server_add_handler (self->soup, path, answer_health, g_object_ref (server), g_object_unref);

  /* While a successor starts, its predecessor answers. */
  if (gracewell_lifecycle_get_phase (lifecycle) == GRACEWELL_PHASE_STARTING &&
      !gracewell_lifecycle_has_predecessor (lifecycle))
    gw_http_connections_serve_early (self->connections, path);
}

/**
 * gracewell_soup_add_websocket:
 * @server: a server from [func@GracewellSoup.attach]
 * @websocket: one of its WebSockets, which the caller keeps alive
 *
 * Closes @websocket with status 1001, "going away", when draining begins. A restart does not wait
 * for a peer that is slow to answer that. The drain waits for every other WebSocket, so one that
 * nobody closes is cut at the drain timeout.
 */
void
gracewell_soup_add_websocket (GracewellServer *server, SoupWebsocketConnection *websocket)
{
  Attachment *self = get_attachment (server);

  g_return_if_fail (self != NULL);
  g_return_if_fail (SOUP_IS_WEBSOCKET_CONNECTION (websocket));

  if (gw_http_connections_are_draining (self->connections))
    gw_websocket_go_away (websocket);
  else
    g_signal_connect_object (server, "draining", G_CALLBACK (gw_websocket_go_away), websocket,
                             G_CONNECT_SWAPPED);

  if (gw_http_connections_are_hurried (self->connections))
    gw_websocket_hurry (websocket, server);
  else
    g_signal_connect_object (server, "hurry", G_CALLBACK (gw_websocket_hurry), websocket,
                             G_CONNECT_SWAPPED);
}
