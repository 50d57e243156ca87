/* SPDX-License-Identifier: MIT */

/* Keeps the listeners of a SoupServer and of its GracewellServer the same.
 *
 * The GracewellServer does all the accepting, because libsoup gives up at the first failed accept
 * and cannot tell which connections are idle. So a listener that the program gives to libsoup is
 * taken over. One that the server has is shown to libsoup, for soup_server_get_uris() and
 * soup_server_disconnect().
 *
 * libsoup does not say when it gets or loses a listener, so we look before each poll.
 */

#include "listeners.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

struct _GwHttpListeners
{
  GracewellServer *server; /* Owns this */
  SoupServer *soup;        /* (nullable); a weak pointer */
  GwDisconnectedFunc on_disconnected;
  gpointer data;

  GSource *watch;    /* (owned) */
  GSocket *oldest;   /* (owned) (nullable); libsoup's first listener when we last looked */
  GPtrArray *copies; /* (owned) (element-type GSocket); of the listeners that were taken over */
  gboolean adding_https;
};

typedef struct
{
  GSource source;
  GwHttpListeners *listeners;
} Watch;

/* Marks a listener that the server accepts from. */
typedef enum
{
  SCHEME_UNMARKED,
  SCHEME_HTTP,
  SCHEME_HTTPS,
} Scheme;

static G_DEFINE_QUARK (gracewell_soup_scheme, scheme)
static G_DEFINE_QUARK (gracewell_soup_address_known, address_known)

static Scheme
listener_get_scheme (GSocket *listener)
{
  return GPOINTER_TO_INT (g_object_get_qdata (G_OBJECT (listener), scheme_quark ()));
}

static void
listener_set_scheme (GSocket *listener, gboolean https)
{
  g_object_set_qdata (G_OBJECT (listener), scheme_quark (),
                      GINT_TO_POINTER (https ? SCHEME_HTTPS : SCHEME_HTTP));
}

gboolean
gw_http_listener_is_https (GSocket *listener)
{
  return listener != NULL && listener_get_scheme (listener) == SCHEME_HTTPS;
}

static gboolean
libsoup_accepts_from (GSocket *listener)
{
  return !g_socket_is_closed (listener) && listener_get_scheme (listener) == SCHEME_UNMARKED;
}

/* Only closing its socket makes libsoup stop accepting, so the server gets a copy. */
static void
listeners_take_over (GwHttpListeners *self, GSocket *listener, gboolean https)
{
  int fd = fcntl (g_socket_get_fd (listener), F_DUPFD_CLOEXEC, 0);

  if (fd < 0)
    return;

  GSocket *copy = g_socket_new_from_fd (fd, NULL);

  g_socket_close (listener, NULL);
  listener_set_scheme (copy, https);
  g_ptr_array_add (self->copies, copy);
  gracewell_server_add_listener (self->server, copy, NULL);
}

/* soup_server_get_uris() fails with criticals on a listener whose IP address it cannot learn. */
static gboolean
can_list_uris (const GSList *listeners)
{
  for (const GSList *item = listeners; item != NULL; item = item->next)
    if (g_socket_get_family (item->data) == G_SOCKET_FAMILY_UNIX ||
        (g_socket_is_closed (item->data) &&
         g_object_get_qdata (item->data, address_known_quark ()) == NULL))
      return FALSE;

  return TRUE;
}

static gboolean
has_listener_to_take_over (const GSList *listeners)
{
  for (const GSList *item = listeners; item != NULL; item = item->next)
    if (libsoup_accepts_from (item->data))
      return TRUE;

  return FALSE;
}

static void
listeners_take_over_each (GwHttpListeners *self, const GSList *listeners, gboolean https)
{
  for (const GSList *item = listeners; item != NULL; item = item->next)
    if (libsoup_accepts_from (item->data))
      listeners_take_over (self, item->data, https);
}

/* The URIs say which listeners are for HTTPS. Asking also makes libsoup remember the addresses,
 * which a closed socket would not tell it later. */
static void
listeners_take_over_by_uri (GwHttpListeners *self, const GSList *listeners)
{
  g_autoslist (GUri) uris = soup_server_get_uris (self->soup);
  const GSList *uri = uris;

  for (const GSList *item = listeners; item != NULL; item = item->next, uri = uri->next)
    {
      g_object_set_qdata (item->data, address_known_quark (), GINT_TO_POINTER (TRUE));
      if (libsoup_accepts_from (item->data))
        listeners_take_over (self, item->data, g_str_equal (g_uri_get_scheme (uri->data), "https"));
    }
}

static void
listeners_follow_disconnection (GwHttpListeners *self)
{
  for (guint i = 0; i < self->copies->len; i++)
    g_socket_close (self->copies->pdata[i], NULL);
  g_ptr_array_set_size (self->copies, 0);
  g_clear_object (&self->oldest);
  self->on_disconnected (self->data);
}

/* Where nothing tells whether a listener is for HTTPS, libsoup keeps it until its first request. */
static void
listeners_update (GwHttpListeners *self)
{
  g_autoptr (GSList) listeners = NULL;

  if (self->soup != NULL)
    listeners = soup_server_get_listeners (self->soup);

  if (self->oldest != NULL && (listeners == NULL || listeners->data != self->oldest))
    listeners_follow_disconnection (self);
  if (self->oldest == NULL && listeners != NULL)
    self->oldest = g_object_ref (listeners->data);

  if (!has_listener_to_take_over (listeners))
    return;

  if (can_list_uris (listeners))
    listeners_take_over_by_uri (self, listeners);
  else if (!soup_server_is_https (self->soup))
    listeners_take_over_each (self, listeners, FALSE);
}

static gboolean
watch_prepare (GSource *source, int *timeout)
{
  listeners_update (((Watch *) source)->listeners);
  return FALSE;
}

/* Has the server close what libsoup still accepts from. */
static void
on_draining (GwHttpListeners *self)
{
  g_source_destroy (self->watch);
  if (self->soup == NULL)
    return;

  g_autoptr (GSList) listeners = soup_server_get_listeners (self->soup);

  listeners_take_over_each (self, listeners, soup_server_is_https (self->soup));
}

/* libsoup watches the listener from a context that never runs. */
static void
on_listening (GwHttpListeners *self, GSocket *listener)
{
  if (listener_get_scheme (listener) != SCHEME_UNMARKED || self->soup == NULL)
    return;

  g_autoptr (GMainContext) unused_context = g_main_context_new ();
  SoupServerListenOptions options = self->adding_https ? SOUP_SERVER_LISTEN_HTTPS : 0;

  /* After this one, there may be no asking libsoup about the others. */
  if (g_socket_get_family (listener) == G_SOCKET_FAMILY_UNIX)
    listeners_update (self);

  listener_set_scheme (listener, self->adding_https);
  g_main_context_push_thread_default (unused_context);
  soup_server_listen_socket (self->soup, listener, options, NULL);
  g_main_context_pop_thread_default (unused_context);
}

/* Calls @on_disconnected after soup_server_disconnect(). Free this with the server. */
GwHttpListeners *
gw_http_listeners_new (GracewellServer *server,
                       SoupServer *soup,
                       GwDisconnectedFunc on_disconnected,
                       gpointer data)
{
  static GSourceFuncs watch_funcs = { .prepare = watch_prepare };
  GwHttpListeners *self = g_new0 (GwHttpListeners, 1);
  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (server);

  self->server = server;
  g_set_weak_pointer (&self->soup, soup);
  self->on_disconnected = on_disconnected;
  self->data = data;
  self->copies = g_ptr_array_new_with_free_func (g_object_unref);

  self->watch = g_source_new (&watch_funcs, sizeof (Watch));
  ((Watch *) self->watch)->listeners = self;
  g_source_set_static_name (self->watch, "GracewellSoup listeners");
  g_source_set_priority (self->watch, G_PRIORITY_HIGH);
  g_source_attach (self->watch, gracewell_lifecycle_get_context (lifecycle));

  g_signal_connect_swapped (server, "listening", G_CALLBACK (on_listening), self);
  g_signal_connect_swapped (server, "ready", G_CALLBACK (listeners_update), self);
  g_signal_connect_swapped (server, "draining", G_CALLBACK (on_draining), self);
  return self;
}

void
gw_http_listeners_free (GwHttpListeners *self)
{
  g_source_destroy (self->watch);
  g_source_unref (self->watch);
  g_clear_weak_pointer (&self->soup);
  g_clear_object (&self->oldest);
  g_ptr_array_unref (self->copies);
  g_free (self);
}

GSocket *
gw_http_listeners_listen_https (GwHttpListeners *self,
                                const char *name,
                                const char *address,
                                GError **error)
{
  self->adding_https = TRUE;

  GSocket *listener = gracewell_server_listen (self->server, name, address, error);

  self->adding_https = FALSE;
  return listener;
}

/* Whether a connection whose local address is @local can have come through @listener. */
static gboolean
listener_has_address (GSocket *listener, GSocketAddress *local)
{
  g_autoptr (GSocketAddress) bound = g_socket_get_local_address (listener, NULL);

  if (bound == NULL || g_socket_address_get_family (bound) != g_socket_address_get_family (local))
    return FALSE;

  if (G_IS_INET_SOCKET_ADDRESS (bound))
    {
      GInetSocketAddress *ours = G_INET_SOCKET_ADDRESS (bound);
      GInetSocketAddress *theirs = G_INET_SOCKET_ADDRESS (local);
      GInetAddress *host = g_inet_socket_address_get_address (ours);

      return g_inet_socket_address_get_port (ours) == g_inet_socket_address_get_port (theirs) &&
             (g_inet_address_get_is_any (host) ||
              g_inet_address_equal (host, g_inet_socket_address_get_address (theirs)));
    }

  struct sockaddr_storage ours = {};
  struct sockaddr_storage theirs = {};

  return g_socket_address_to_native (bound, &ours, sizeof ours, NULL) &&
         g_socket_address_to_native (local, &theirs, sizeof theirs, NULL) &&
         memcmp (&ours, &theirs, sizeof ours) == 0;
}

/* The request's URI tells what its listener is for. A client can name another scheme, but libsoup
 * has answered that with 400 by now. */
static void
on_tracked_headers (SoupServerMessage *msg, GwHttpListeners *self)
{
  if (soup_server_message_get_status (msg) == SOUP_STATUS_BAD_REQUEST)
    return;

  g_autoptr (GSList) listeners = soup_server_get_listeners (self->soup);
  GSocketAddress *local = soup_server_message_get_local_address (msg);
  gboolean https = g_str_equal (g_uri_get_scheme (soup_server_message_get_uri (msg)), "https");

  for (const GSList *item = listeners; item != NULL && local != NULL; item = item->next)
    if (libsoup_accepts_from (item->data) && listener_has_address (item->data, local))
      listeners_take_over (self, item->data, https);
}

/* Has the drain wait for a connection that libsoup accepted by itself. There is no telling when such
 * a one is idle, so it serves one request. The server lives as long as the connection. */
void
gw_http_listeners_track_message (GwHttpListeners *self, SoupServerMessage *msg)
{
  GSocket *socket = soup_server_message_get_socket (msg);

  if (socket == NULL)
    return;

  soup_message_headers_replace (soup_server_message_get_response_headers (msg), "Connection",
                                "close");
  gracewell_server_track (self->server, socket);
  g_signal_connect (msg, "got-headers", G_CALLBACK (on_tracked_headers), self);
}
