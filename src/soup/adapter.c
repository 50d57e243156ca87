/* SPDX-License-Identifier: MIT */

/* Ties a SoupServer to a GracewellServer.
 *
 * The GracewellServer does all the accepting, because libsoup gives up at the first failed accept
 * and cannot tell which connections are idle. libsoup is still shown the listeners, for
 * soup_server_get_uris() and for keep-alive, which it offers only if it has one.
 */

#include "gracewell-soup-private.h"

#include <fcntl.h>
#include <string.h>

#define ADAPTER_KEY "gracewell-soup-adapter"
#define OURS_KEY "gracewell-soup-ours"
#define HTTPS_KEY "gracewell-soup-https"

static GwAdapter *
get_adapter (GracewellServer *server)
{
  return GRACEWELL_IS_SERVER (server) ? g_object_get_data (G_OBJECT (server), ADAPTER_KEY) : NULL;
}

gboolean
gw_adapter_is_https (GSocket *listener)
{
  return listener != NULL && g_object_get_data (G_OBJECT (listener), HTTPS_KEY) != NULL;
}

static void
show_listener (GwAdapter *self, GSocket *listener)
{
  g_object_set_data (G_OBJECT (listener), OURS_KEY, self);
  g_object_set_data (G_OBJECT (listener), HTTPS_KEY, GINT_TO_POINTER (self->adding_https));
  if (self->adding_own || self->soup == NULL)
    return;

  /* libsoup watches it from a context that never runs. */
  g_autoptr (GMainContext) never = g_main_context_new ();

  g_main_context_push_thread_default (never);
  soup_server_listen_socket (self->soup, listener,
                             self->adding_https ? SOUP_SERVER_LISTEN_HTTPS : 0, NULL);
  g_main_context_pop_thread_default (never);
}

/* Only closing its socket makes libsoup stop accepting. */
static void
take_listener (GwAdapter *self, GSocket *listener, gboolean https)
{
  int fd = fcntl (g_socket_get_fd (listener), F_DUPFD_CLOEXEC, 0);
  g_autoptr (GSocket) copy = fd >= 0 ? g_socket_new_from_fd (fd, NULL) : NULL;

  if (copy == NULL)
    return;

  g_socket_close (listener, NULL);
  self->adding_own = TRUE;
  self->adding_https = https;
  gracewell_server_add_listener (self->server, copy, NULL);
  self->adding_own = self->adding_https = FALSE;
}

static gboolean
is_libsoups (GSocket *listener)
{
  return !g_socket_is_closed (listener) &&
         g_object_get_data (G_OBJECT (listener), OURS_KEY) == NULL;
}

/* Returns the URIs in the order of @listeners, if there is a listener to take and no Unix socket to
 * trip libsoup up. Asking makes it remember the addresses, which a closed socket would not tell. */
static GSList *
list_uris (GwAdapter *self, const GSList *listeners)
{
  gboolean needed = FALSE;

  for (const GSList *item = listeners; item != NULL; item = item->next)
    {
      if (g_socket_get_family (item->data) == G_SOCKET_FAMILY_UNIX)
        return NULL;
      needed |= is_libsoups (item->data);
    }

  return needed && !self->draining ? soup_server_get_uris (self->soup) : NULL;
}

/* Takes over the listeners that the program gave to libsoup. Where there is no telling whether one
 * is for HTTPS, libsoup keeps it until the drain. */
static void
take_listeners (GwAdapter *self)
{
  if (self->soup == NULL)
    return;

  g_autoptr (GSList) listeners = soup_server_get_listeners (self->soup);
  g_autoslist (GUri) uris = list_uris (self, listeners);
  gboolean has_certificate = soup_server_is_https (self->soup);
  const GSList *uri = uris;

  if (uris == NULL && has_certificate && !self->draining)
    return;

  for (const GSList *item = listeners; item != NULL; item = item->next, uri = g_slist_next (uri))
    if (is_libsoups (item->data))
      take_listener (self, item->data,
                     uri ? g_str_equal (g_uri_get_scheme (uri->data), "https") : has_certificate);
}

typedef struct
{
  GSource source;
  GwAdapter *adapter;
} Lookout;

static gboolean
look_out (GSource *source, int *timeout)
{
  take_listeners (((Lookout *) source)->adapter);
  return FALSE;
}

/* libsoup would serve a new listener's first client before READY, and does not say when it gets
 * one. So until then we look before each poll. */
static void
post_lookout (GwAdapter *self, GMainContext *context)
{
  static GSourceFuncs funcs = { .prepare = look_out };

  self->lookout = g_source_new (&funcs, sizeof (Lookout));
  ((Lookout *) self->lookout)->adapter = self;
  g_source_set_priority (self->lookout, G_PRIORITY_HIGH);
  g_source_attach (self->lookout, context);
}

static void
recall_lookout (GwAdapter *self)
{
  if (self->lookout != NULL)
    g_source_destroy (self->lookout);
  g_clear_pointer (&self->lookout, g_source_unref);
}

/* We cannot tell when a connection that libsoup accepted by itself is idle, so it never is. */
static void
track_stranger (GwAdapter *self, SoupServerMessage *msg)
{
  GSocket *socket = soup_server_message_get_socket (msg);

  if (socket == NULL)
    return;

  soup_message_headers_replace (soup_server_message_get_response_headers (msg), "Connection",
                                "close");
  gracewell_server_track (self->server, socket);
  take_listeners (self);
}

static void
request_started (GwAdapter *self, SoupServerMessage *msg)
{
  GwReader *reader = gw_lend_find_reader (msg);

  if (reader == NULL)
    track_stranger (self, msg);
  else if (gw_reader_get_link (reader) != NULL)
    gw_link_begin_request (gw_reader_get_link (reader), msg);
}

static void
request_read (GwAdapter *self, SoupServerMessage *msg)
{
  GwLink *link = gw_reader_get_link (gw_lend_find_reader (msg));

  if (link != NULL)
    gw_link_announce_close (link);
}

static void
request_ended (GwAdapter *self, SoupServerMessage *msg)
{
  GwLink *link = gw_reader_get_link (gw_lend_find_reader (msg));

  if (link != NULL)
    gw_link_end_request (link);
}

static void
release_held (GwAdapter *self)
{
  while (!g_queue_is_empty (&self->held))
    gw_link_advance (g_queue_peek_head (&self->held), TRUE);
}

static void
stop_holding (GwAdapter *self)
{
  self->holding = FALSE;
  recall_lookout (self);
  release_held (self);
}

static void
begin_draining (GwAdapter *self)
{
  self->draining = TRUE;
  recall_lookout (self);
  take_listeners (self);
  release_held (self);

  for (GList *item = self->active.head; item != NULL; item = item->next)
    gw_link_announce_close (item->data);
  if (self->soup != NULL)
    g_signal_connect_swapped (self->soup, "request-read", G_CALLBACK (request_read), self);
}

static void
adapter_free (gpointer data)
{
  GwAdapter *self = data;

  if (self->soup != NULL)
    g_signal_handlers_disconnect_by_data (self->soup, self);
  g_clear_weak_pointer (&self->soup);
  recall_lookout (self);
  g_ptr_array_unref (self->health_paths);
  g_free (self);
}

/**
 * gracewell_soup_attach:
 * @lifecycle: a lifecycle
 * @soup: a server on the lifecycle's context, which the caller keeps alive
 *
 * Makes @soup graceful. It serves from READY. When draining begins its listeners close, requests in
 * flight are finished, and idle connections are handed to the next instance or closed in order.
 *
 * Listeners that the program gives to @soup, before or after this call, are taken over. To keep one
 * open through a restart, get it with [method@Gracewell.Server.listen] instead.
 *
 * Returns: (transfer none): the server, which lives as long as the lifecycle
 */
GracewellServer *
gracewell_soup_attach (GracewellLifecycle *lifecycle, SoupServer *soup)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (lifecycle), NULL);
  g_return_val_if_fail (SOUP_IS_SERVER (soup), NULL);

  g_autoptr (GracewellServer) server = gracewell_server_new (lifecycle, "HTTP requests");
  GwAdapter *self = g_new0 (GwAdapter, 1);

  self->server = server;
  self->health_paths = g_ptr_array_new_with_free_func (g_free);
  g_set_weak_pointer (&self->soup, soup);
  g_object_set_data_full (G_OBJECT (server), ADAPTER_KEY, self, adapter_free);

  g_signal_connect_swapped (server, "listening", G_CALLBACK (show_listener), self);
  g_signal_connect_swapped (server, "ready", G_CALLBACK (take_listeners), self);
  g_signal_connect_data (server, "ready", G_CALLBACK (stop_holding), self, NULL,
                         G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_swapped (server, "incoming", G_CALLBACK (gw_link_incoming), self);
  g_signal_connect_swapped (server, "draining", G_CALLBACK (begin_draining), self);
  g_signal_connect_swapped (server, "closing", G_CALLBACK (gw_link_closing), self);
  g_signal_connect_swapped (soup, "request-started", G_CALLBACK (request_started), self);
  g_signal_connect_swapped (soup, "request-finished", G_CALLBACK (request_ended), self);
  g_signal_connect_swapped (soup, "request-aborted", G_CALLBACK (request_ended), self);

  take_listeners (self);
  if (gracewell_lifecycle_get_phase (lifecycle) == GRACEWELL_PHASE_STARTING)
    post_lookout (self, gracewell_lifecycle_get_context (lifecycle));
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
  GwAdapter *self = get_adapter (server);

  g_return_val_if_fail (self != NULL && self->soup != NULL, NULL);

  if (!soup_server_is_https (self->soup))
    {
      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                   "Cannot listen for HTTPS: the SoupServer has no TLS certificate");
      return NULL;
    }

  self->adding_https = TRUE;

  GSocket *listener = gracewell_server_listen (server, name, address, error);

  self->adding_https = FALSE;
  return listener;
}

static gboolean
asks_for (const GByteArray *request, const char *path)
{
  const guint8 *space = memchr (request->data, ' ', request->len);
  gsize length = strlen (path);

  return space != NULL && (gsize) (request->data + request->len - space) > length + 1 &&
         memcmp (space + 1, path, length) == 0 &&
         (space[length + 1] == ' ' || space[length + 1] == '?');
}

/* Whether the request that begins with these bytes may be served now. */
gboolean
gw_adapter_admits (GwAdapter *self, const GByteArray *request)
{
  for (guint i = 0; self->holding && i < self->health_paths->len; i++)
    if (asks_for (request, self->health_paths->pdata[i]))
      return TRUE;

  return !self->holding;
}

static void
answer_health (
    SoupServer *soup, SoupServerMessage *msg, const char *path, GHashTable *query, gpointer server)
{
  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (server);
  GracewellPhase phase =
      lifecycle != NULL ? gracewell_lifecycle_get_phase (lifecycle) : GRACEWELL_PHASE_STOPPED;
  gboolean healthy = phase == GRACEWELL_PHASE_RUNNING || phase == GRACEWELL_PHASE_RELOADING;
  const char *text = healthy                             ? "running\n"
                     : phase == GRACEWELL_PHASE_STARTING ? "starting\n"
                                                         : "stopping\n";

  soup_server_message_set_status (msg, healthy ? SOUP_STATUS_OK : SOUP_STATUS_SERVICE_UNAVAILABLE,
                                  NULL);
  soup_server_message_set_response (msg, "text/plain", SOUP_MEMORY_STATIC, text, strlen (text));
  soup_message_headers_replace (soup_server_message_get_response_headers (msg), "Cache-Control",
                                "no-store");
}

/**
 * gracewell_soup_add_health:
 * @server: a server from [func@GracewellSoup.attach]
 * @path: where to answer, such as "/health"
 *
 * Adds an endpoint for a load balancer. It answers 200 while the lifecycle is running or reloading,
 * and 503 while it is starting and from the moment that a stop begins. Other requests wait for
 * READY, and are served until the pre-stop delay has passed.
 */
void
gracewell_soup_add_health (GracewellServer *server, const char *path)
{
  GwAdapter *self = get_adapter (server);

  g_return_if_fail (self != NULL && self->soup != NULL);
  g_return_if_fail (path != NULL && *path == '/');

  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (server);

  g_ptr_array_add (self->health_paths, g_strdup (path));
  soup_server_add_handler (self->soup, path, answer_health, g_object_ref (server), g_object_unref);
  if (gracewell_lifecycle_get_phase (lifecycle) != GRACEWELL_PHASE_STARTING)
    return;

  self->holding = TRUE;
  gracewell_server_accept_early (server);
}

static void
go_away (SoupWebsocketConnection *websocket)
{
  if (soup_websocket_connection_get_state (websocket) == SOUP_WEBSOCKET_STATE_OPEN)
    soup_websocket_connection_close (websocket, SOUP_WEBSOCKET_CLOSE_GOING_AWAY, NULL);
}

/**
 * gracewell_soup_add_websocket:
 * @server: a server from [func@GracewellSoup.attach]
 * @websocket: one of its WebSockets, which the caller keeps alive
 *
 * Closes @websocket with status 1001, "going away", when draining begins. The drain waits for every
 * WebSocket, so one that nobody closes is cut at the drain timeout.
 */
void
gracewell_soup_add_websocket (GracewellServer *server, SoupWebsocketConnection *websocket)
{
  GwAdapter *self = get_adapter (server);

  g_return_if_fail (self != NULL);
  g_return_if_fail (SOUP_IS_WEBSOCKET_CONNECTION (websocket));

  if (self->draining)
    go_away (websocket);
  else
    g_signal_connect_object (server, "draining", G_CALLBACK (go_away), websocket,
                             G_CONNECT_SWAPPED);
}
