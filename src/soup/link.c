/* SPDX-License-Identifier: MIT */

/* One HTTP connection, from the server's side: it decides what happens between requests.
 *
 * libsoup knows a connection only while it is in use. Its cost for each grows with their number, so
 * all but the most recently used idle connections are taken away from it, and lent again when their
 * next request comes. To libsoup, a connection from the last instance is no different.
 */

#include "gracewell-soup-private.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

/* Past this many idle connections, those that have been idle this long are taken from libsoup. A
 * busy one is never idle for long, so it does not pay for being lent again at each request. */
#define ALWAYS_WARM 128
#define COOLING_TIME (100 * G_TIME_SPAN_MILLISECOND)

#define UNAVAILABLE \
  "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

static G_DEFINE_QUARK (gracewell_soup_link, link)
static G_DEFINE_QUARK (gracewell_soup_idle_timer, idle_timer)

static GwLink *
find_link (GSocket *socket)
{
  return g_object_get_qdata (G_OBJECT (socket), link_quark ());
}

GIOStream *
gw_link_get_stream (GwLink *self)
{
  return self->tls != NULL ? self->tls : self->plain;
}

static void
enqueue (GwLink *self, GQueue *queue)
{
  if (self->queue != NULL)
    g_queue_unlink (self->queue, &self->node);
  if (queue != NULL)
    g_queue_push_tail_link (queue, &self->node);
  self->queue = queue;
}

/* A message that goes away unfinished has had its connection stolen, as for a WebSocket. */
static void
message_vanished (gpointer data, GObject *msg)
{
  GwLink *self = data;

  self->msg = NULL;
  self->stolen = TRUE;
  self->asleep = FALSE;
  enqueue (self, NULL);
}

static void
forget_message (GwLink *self)
{
  if (self->msg == NULL)
    return;

  if (self->close_unannounced)
    g_signal_handlers_disconnect_by_data (self->msg, self);
  g_object_weak_unref (G_OBJECT (g_steal_pointer (&self->msg)), message_vanished, self);
  self->close_unannounced = FALSE;
}

static void
take_from_soup (GwLink *self, gboolean dismiss)
{
  enqueue (self, NULL);
  forget_message (self);
  if (self->reader != NULL)
    gw_reader_detach (self->reader, dismiss);
  g_clear_object (&self->reader);
}

/* Frees the link, and leaves the socket as it is. */
void
gw_link_free (GwLink *self)
{
  take_from_soup (self, FALSE);
  g_object_set_qdata (G_OBJECT (self->socket), link_quark (), NULL);
  g_clear_object (&self->tls);
  g_object_unref (self->plain);
  g_byte_array_unref (self->unread);
  g_clear_pointer (&self->head, g_byte_array_unref);
  g_free (self);
}

void
gw_link_finish_closing (GwLink *self)
{
  gracewell_server_close (self->adapter->server, self->socket);
  gw_link_free (self);
}

void
gw_link_close (GwLink *self)
{
  self->closing = TRUE;
  take_from_soup (self, TRUE);
  if (self->tls != NULL)
    gw_tls_close (self);
  else
    gw_link_finish_closing (self);
}

static void
evict_cold (GwAdapter *adapter, gint64 now)
{
  while (adapter->warm.length > ALWAYS_WARM)
    {
      GwLink *oldest = g_queue_peek_head (&adapter->warm);

      if (now - oldest->parked_at < COOLING_TIME)
        return;

      take_from_soup (oldest, TRUE);
      if (oldest->tls == NULL)
        gw_link_free (oldest);
    }
}

/* The link then wakes to the end of its input, and closes. */
static gboolean
time_out (gpointer socket)
{
  g_socket_shutdown (socket, TRUE, FALSE, NULL);
  return G_SOURCE_REMOVE;
}

static void
free_timer (gpointer timer)
{
  g_source_destroy (timer);
  g_source_unref (timer);
}

/* A socket's own timeout runs only while GIO waits on it. The timer outlives an evicted link. */
static void
start_idle_timer (GSocket *socket)
{
  guint seconds = g_socket_get_timeout (socket);

  if (seconds == 0)
    return;

  GSource *timer = g_timeout_source_new (MIN (seconds, G_MAXINT / 1000) * 1000);

  g_source_set_callback (timer, time_out, socket, NULL);
  g_source_attach (timer, g_main_context_get_thread_default ());
  g_object_set_qdata_full (G_OBJECT (socket), idle_timer_quark (), timer, free_timer);
}

static void
park (GwLink *self)
{
  GwAdapter *adapter = self->adapter;
  g_autoptr (GBytes) unread =
      self->unread->len > 0 ? g_bytes_new (self->unread->data, self->unread->len) : NULL;

  gracewell_server_park (adapter->server, self->socket, unread);
  start_idle_timer (self->socket);
  enqueue (self, &adapter->warm);
  self->parked_at = g_get_monotonic_time ();
  evict_cold (adapter, self->parked_at);
}

/* Some clients end a body with a line break that belongs to no request. */
static void
skip_line_breaks (GByteArray *input)
{
  guint length = 0;

  while (length < input->len && (input->data[length] == '\r' || input->data[length] == '\n'))
    length++;
  if (length > 0)
    g_byte_array_remove_range (input, 0, length);
}

/* Looks for the beginning of a request, and returns FALSE if none can come. */
static gboolean
fill (GwLink *self, gboolean readable)
{
  g_autoptr (GError) error = NULL;
  guint8 buffer[16384]; /* A whole TLS record, so that none is left where polling misses it */

  skip_line_breaks (self->unread);
  if (self->unread->len > 0 || (!readable && self->tls == NULL))
    return TRUE;

  gssize length = g_pollable_stream_read (g_io_stream_get_input_stream (gw_link_get_stream (self)),
                                          buffer, sizeof buffer, FALSE, NULL, &error);

  if (length <= 0)
    return g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);

  g_byte_array_append (self->unread, buffer, length);
  skip_line_breaks (self->unread);
  return TRUE;
}

static void
lend (GwLink *self)
{
  if (!gw_lend (self))
    gw_link_close (self);
}

static void
serve (GwLink *self)
{
  enqueue (self, &self->adapter->active);
  self->asleep = FALSE;
  self->framing = (GwFraming){ 0 };
  gw_host_begin (self);
  if (self->reader != NULL)
    gw_reader_wake (self->reader);
  else
    lend (self);
}

/* Keeps a request from the program's handlers until READY. If the start fails, the request goes to
 * the next instance, or failing that is turned away. */
static void
hold (GwLink *self)
{
  GwAdapter *adapter = self->adapter;

  if (!adapter->draining)
    enqueue (self, &adapter->held);
  else if (gracewell_server_will_hand_over (adapter->server, self->socket))
    park (self);
  else
    {
      g_pollable_stream_write (g_io_stream_get_output_stream (gw_link_get_stream (self)),
                               UNAVAILABLE, strlen (UNAVAILABLE), FALSE, NULL, NULL);
      gw_link_close (self);
    }
}

/* Takes the next step for a link that is asleep, which may free it. @readable is set when the
 * server gave us the socket, and not when libsoup has just finished a request. */
void
gw_link_advance (GwLink *self, gboolean readable)
{
  GwAdapter *adapter = self->adapter;

  if (self->handshaking)
    return;

  if (g_atomic_int_get (&self->cut) || !fill (self, readable))
    gw_link_close (self);
  else if (self->unread->len == 0 ||
           (!readable && adapter->draining &&
            gracewell_server_will_hand_over (adapter->server, self->socket)))
    park (self);
  else if (gw_adapter_admits (adapter, self->unread))
    serve (self);
  else
    hold (self);
}

static GwLink *
link_new (GwAdapter *adapter, GSocket *socket, GBytes *unread)
{
  GwLink *self = g_new0 (GwLink, 1);

  self->adapter = adapter;
  self->socket = socket;
  self->plain = G_IO_STREAM (g_socket_connection_factory_create_connection (socket));
  self->unread =
      unread != NULL ? g_bytes_unref_to_array (g_bytes_ref (unread)) : g_byte_array_new ();
  self->node.data = self;
  self->asleep = TRUE;
  g_object_set_qdata (G_OBJECT (socket), link_quark (), self);
  return self;
}

static void
begin_https (GwAdapter *adapter, GSocket *socket)
{
  GwLink *self = link_new (adapter, socket, NULL);

  if (gw_tls_begin (self))
    lend (self);
  else
    gw_link_close (self);
}

/* libsoup learns of a new connection at once, as a program that times out silent clients expects. */
static void
begin_http (GwAdapter *adapter, GSocket *socket, GBytes *state)
{
  GwLink *self = link_new (adapter, socket, state);

  if (!fill (self, TRUE))
    gw_link_close (self);
  else if (state == NULL && self->unread->len == 0 && !adapter->holding)
    lend (self);
  else
    gw_link_advance (self, TRUE);
}

void
gw_link_incoming (GwAdapter *adapter, GSocket *socket)
{
  GwLink *self = find_link (socket);

  g_object_set_qdata (G_OBJECT (socket), idle_timer_quark (), NULL);
  if (self != NULL)
    {
      enqueue (self, NULL);
      gw_link_advance (self, TRUE);
      return;
    }

  GBytes *state = gracewell_server_get_state (adapter->server, socket);
  gboolean https = gw_adapter_is_https (gracewell_server_get_listener (adapter->server, socket));
  gboolean has_request = state != NULL && g_bytes_get_size (state) > 0;

  if (state == NULL)
    setsockopt (g_socket_get_fd (socket), SOL_TCP, TCP_NODELAY, &(int){ TRUE }, sizeof (int));

  /* A silent client gets no link, and no thread for a handshake. */
  if ((https || state != NULL) && !has_request && g_socket_condition_check (socket, G_IO_IN) == 0)
    gracewell_server_park (adapter->server, socket, NULL);
  else if (https)
    begin_https (adapter, socket);
  else
    begin_http (adapter, socket, state);
}

void
gw_link_closing (GwAdapter *adapter, GSocket *socket, GracewellFate fate)
{
  GwLink *self = find_link (socket);

  if (self == NULL)
    return;

  g_atomic_int_set (&self->cut, TRUE);

  /* libsoup, the program or the handshake is using it, and will find out. */
  if (self->closing || self->handshaking || !self->asleep)
    return;

  if (self->tls != NULL)
    gw_tls_abandon (self);

  /* In a drain, libsoup may as well keep it to the end. */
  take_from_soup (self, !adapter->draining);
  gw_link_free (self);
}

void
gw_link_begin_request (GwLink *self, SoupServerMessage *msg)
{
  forget_message (self);
  self->msg = msg;
  g_object_weak_ref (G_OBJECT (msg), message_vanished, self);
  gw_host_supply (self);
}

void
gw_link_end_request (GwLink *self)
{
  /* The headers had already left, so the client expects the connection to stay. */
  if (self->close_unannounced)
    soup_message_headers_remove (soup_server_message_get_response_headers (self->msg),
                                 "Connection");

  forget_message (self);
  self->asleep = TRUE;
}

static void
close_announced (GwLink *self, SoupServerMessage *msg)
{
  g_signal_handlers_disconnect_by_data (msg, self);
  self->close_unannounced = FALSE;
}

/* Makes the response in hand the last, unless the connection lives on or more requests have come. */
void
gw_link_announce_close (GwLink *self)
{
  if (self->msg == NULL || soup_server_message_get_method (self->msg) == NULL ||
      self->unread->len > 0 ||
      gracewell_server_will_hand_over (self->adapter->server, self->socket))
    return;

  SoupMessageHeaders *headers = soup_server_message_get_response_headers (self->msg);

  if (soup_message_headers_get_list (headers, "Connection") != NULL ||
      soup_message_headers_header_contains (soup_server_message_get_request_headers (self->msg),
                                            "Connection", "Upgrade"))
    return;

  soup_message_headers_append (headers, "Connection", "close");
  if (!self->close_unannounced)
    g_signal_connect_swapped (self->msg, "wrote-headers", G_CALLBACK (close_announced), self);
  self->close_unannounced = TRUE;
}
