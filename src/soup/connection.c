/* SPDX-License-Identifier: MIT */

/* What an HTTP connection does between its requests.
 *
 * It is parked with the server while it is idle. When the client sends, the connection collects a
 * request, and is lent to libsoup to serve it.
 *
 * In a drain it goes to the next instance as soon as it is between requests, along with whatever it
 * has collected. One that cannot be handed over tells its client to reconnect.
 */

#include "connection.h"

#include "idle-loans.h"
#include "listeners.h"
#include "loan.h"
#include "reconnects.h"
#include "request.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

/* How long a restart waits for the rest of a head or handshake that cannot be handed over. Every
 * other client waits too, and no handler has seen anything of this one. */
constexpr int UNFINISHED_HEAD_LIMIT_MS = 1500;

struct _GwHttpConnections
{
  GracewellServer *server; /* Owns this */
  GMainContext *context;   /* (owned) */
  SoupServer *soup;        /* (nullable); a weak pointer */
  GQueue all;
  GwIdleLoans *idle_loans; /* (owned) */
  GPtrArray *early_paths;  /* (owned) (element-type utf8); until READY, all that is served */
  GwReconnects reconnects;
  gboolean draining;
  gboolean hurried; /* Until then, a drain waits for any head or handshake. */
};

typedef enum
{
  STATE_PARKED,
  STATE_HANDSHAKING,
  STATE_COLLECTING,
  STATE_AWAITING_READY,
  STATE_SERVING,
  STATE_RESPONDED, /* libsoup is deciding whether the connection stays. */
} State;

/* It is data on its socket, until connection_free(). */
typedef struct
{
  GwHttpConnections *set;
  GList node;
  GwIdleLoan idle_loan;
  GSocket *socket;        /* Kept by the transport */
  GwTransport *transport; /* (owned) */
  GwLoan *loan;           /* (owned) (nullable) */
  GwRequest request;
  State state;
  GSource *wake_up;    /* (owned) (nullable); ends the present state */
  GSource *head_limit; /* (owned) (nullable); kept, destroyed, once it has run out */

  gint64 request_at;
  gint64 previous_request_at;

  gboolean https;
  gboolean needs_handshake;
  gboolean needs_announcing; /* The program has never heard of it. */
  gboolean unwanted;         /* It is closed as soon as the server gives it back. */
} Connection;

static G_DEFINE_QUARK (gracewell_soup_connection, connection)

static void connection_advance (Connection *self);
static void on_loan_event (GwLoanEvent event, gpointer data);

static void
clear_source (GSource **source)
{
  if (*source != NULL)
    g_source_destroy (*source);
  g_clear_pointer (source, g_source_unref);
}

static void
connection_set_source (Connection *self, GSource **place, GSource *source, GSourceFunc func)
{
  clear_source (place);
  *place = source;
  g_source_set_callback (source, func, self, NULL);
  g_source_attach (source, self->set->context);
}

static void
connection_forget_loan (Connection *self)
{
  gw_idle_loans_remove (self->set->idle_loans, &self->idle_loan);
  g_clear_object (&self->loan);
}

/* For a connection that libsoup is not serving. */
static void
connection_take_back (Connection *self)
{
  if (self->loan != NULL)
    gw_loan_take_back (self->loan);
  connection_forget_loan (self);
}

/* Leaves the socket as it is. */
static void
connection_free (Connection *self)
{
  clear_source (&self->wake_up);
  clear_source (&self->head_limit);
  g_queue_unlink (&self->set->all, &self->node);
  g_object_set_qdata (G_OBJECT (self->socket), connection_quark (), NULL);
  connection_forget_loan (self);
  gw_transport_unref (self->transport);
  g_free (self);
}

/* For a connection that libsoup is not serving. */
static void
connection_close (Connection *self)
{
  connection_take_back (self);
  gw_transport_close (self->transport);
  connection_free (self);
}

/* Answers by itself with @status, if the client has room for it, and closes. */
static void
connection_refuse (Connection *self, SoupStatus status)
{
  g_autofree char *response =
      g_strdup_printf ("HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", status,
                       soup_status_get_phrase (status));

  g_pollable_stream_write (gw_transport_get_output_stream (self->transport), response,
                           strlen (response), FALSE, NULL, NULL);
  connection_close (self);
}

static gboolean
connection_will_be_handed_over (Connection *self)
{
  return self->set->draining && gracewell_server_will_hand_over (self->set->server, self->socket);
}

static gboolean
on_turn (gpointer self)
{
  connection_advance (self);
  return G_SOURCE_REMOVE;
}

static gboolean
on_input (GObject *stream, gpointer self)
{
  return on_turn (self);
}

static void
connection_advance_soon (Connection *self)
{
  connection_set_source (self, &self->wake_up, g_timeout_source_new (0), on_turn);
}

/* Only the server may use a parked connection, so this makes it wake up to be closed. */
static gboolean
connection_close_parked (gpointer data)
{
  Connection *self = data;

  self->unwanted = TRUE;
  g_socket_shutdown (self->socket, TRUE, FALSE, NULL);
  return G_SOURCE_REMOVE;
}

static void
connection_park (Connection *self)
{
  const GByteArray *input = gw_transport_get_input (self->transport);
  guint timeout_seconds = MIN (g_socket_get_timeout (self->socket), G_MAXINT / 1000);
  g_autoptr (GBytes) state = NULL;

  if (g_socket_is_closed (self->socket))
    {
      connection_close (self);
      return;
    }

  /* A socket's own timeout runs only while GIO waits on it. */
  if (timeout_seconds > 0)
    connection_set_source (self, &self->wake_up, g_timeout_source_new (timeout_seconds * 1000),
                           connection_close_parked);

  gw_transport_save_timeout (self->transport);
  if (input->len > 0)
    state = g_bytes_new (input->data, input->len);
  clear_source (&self->head_limit);
  self->state = STATE_PARKED;
  gracewell_server_park (self->set->server, self->socket, state);
}

static void
connection_measure_request (Connection *self)
{
  const GByteArray *input = gw_transport_get_input (self->transport);

  gw_transport_use_input (self->transport, gw_request_count_leading_line_breaks (input));
  gw_request_measure (&self->request, input);
}

/* A TLS session may hold the rest of a record, which polling the socket would not find. */
static gboolean
connection_has_unused_input (Connection *self)
{
  return gw_transport_get_input (self->transport)->len > 0 ||
         (gw_transport_get_tls (self->transport) != NULL &&
          g_pollable_input_stream_is_readable (gw_transport_get_input_stream (self->transport)));
}

static void
connection_await_next_request (Connection *self)
{
  self->state = STATE_COLLECTING;
  if (connection_has_unused_input (self) && !connection_will_be_handed_over (self))
    connection_advance_soon (self);
  else
    connection_park (self);
}

/* For a connection that libsoup is not serving, at a time when it must not be freed. */
static void
connection_close_soon (Connection *self)
{
  self->unwanted = TRUE;
  if (self->state == STATE_PARKED)
    connection_close_parked (self);
  else
    connection_advance_soon (self);
}

/* Returns FALSE if the client or the SoupServer is gone. */
static gboolean
connection_prepare_loan (Connection *self)
{
  SoupServer *soup = self->set->soup;

  if (self->loan != NULL)
    return TRUE;
  if (soup == NULL || (self->https && !gw_transport_set_up_tls (self->transport, soup)))
    return FALSE;

  self->needs_announcing = FALSE;
  self->loan = gw_loan_new (soup, self->transport, on_loan_event, self);
  return self->loan != NULL;
}

/* Tells the program of a connection that has no request yet, if it needs to know. Returns FALSE if
 * the connection is of no more use. */
static gboolean
connection_announce (Connection *self)
{
  if (!self->needs_announcing || self->loan != NULL)
    return TRUE;
  if (!connection_prepare_loan (self))
    return FALSE;

  gw_loan_announce (self->loan);
  return !g_socket_is_closed (self->socket);
}

/* Only an upgrade has time to tell TLS clients one after another. */
static gboolean
connection_take_turn (Connection *self, GracewellLifecycle *lifecycle)
{
  const GracewellCause *cause = gracewell_lifecycle_get_cause (lifecycle);
  GwReconnectChance chance = {
    .at = g_get_monotonic_time (),
    .previous_at = self->previous_request_at,
    .n_connections = self->set->all.length,
    .drain_timeout = gracewell_lifecycle_get_timeout (lifecycle, GRACEWELL_TIMEOUT_DRAIN),
  };

  if (self->set->hurried || cause == NULL || cause->reason != GRACEWELL_REASON_UPGRADED)
    return TRUE;
  return gw_reconnects_take_turn (&self->set->reconnects, chance);
}

/* A TLS client is told as soon as a stop begins, so that fewer are idle when the drain does: a
 * request that crosses the close of an idle connection is lost. */
static gboolean
connection_must_reconnect (Connection *self)
{
  if (self->set->draining && connection_will_be_handed_over (self))
    return FALSE;
  if (!self->https)
    return self->set->draining;

  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (self->set->server);

  return gracewell_lifecycle_get_phase (lifecycle) >= GRACEWELL_PHASE_STOPPING &&
         connection_take_turn (self, lifecycle);
}

static void
connection_serve (Connection *self)
{
  clear_source (&self->head_limit);
  if (!connection_prepare_loan (self))
    {
      connection_close (self);
      return;
    }

  if (g_socket_get_family (self->socket) == G_SOCKET_FAMILY_UNIX)
    gw_request_supply_host (&self->request, gw_transport_get_input (self->transport));

  self->previous_request_at = self->request_at;
  self->request_at = g_get_monotonic_time ();
  if (connection_must_reconnect (self))
    gw_loan_ask_client_to_reconnect (self->loan);

  gw_idle_loans_remove (self->set->idle_loans, &self->idle_loan);
  self->state = STATE_SERVING;
  gw_loan_serve (self->loan, self->request.head_length);
}

static gboolean
connection_must_await_ready (Connection *self)
{
  const GPtrArray *paths = self->set->early_paths;

  for (guint i = 0; i < paths->len; i++)
    if (gw_request_asks_for (gw_transport_get_input (self->transport), paths->pdata[i]))
      return FALSE;

  return paths->len > 0;
}

/* If the start fails, the request goes to the next instance, or failing that is turned away. */
static void
connection_await_ready (Connection *self)
{
  if (!self->set->draining)
    self->state = STATE_AWAITING_READY;
  else if (connection_will_be_handed_over (self))
    connection_park (self);
  else
    connection_refuse (self, SOUP_STATUS_SERVICE_UNAVAILABLE);
}

static gboolean
on_head_overdue (gpointer data)
{
  Connection *self = data;

  if (!self->set->hurried)
    return G_SOURCE_REMOVE;

  if (self->state == STATE_HANDSHAKING)
    connection_close (self);
  else
    connection_refuse (self, SOUP_STATUS_REQUEST_TIMEOUT);
  return G_SOURCE_REMOVE;
}

static void
connection_limit_wait_for_head (Connection *self)
{
  if (self->set->draining && self->head_limit == NULL)
    connection_set_source (self, &self->head_limit, g_timeout_source_new (UNFINISHED_HEAD_LIMIT_MS),
                           on_head_overdue);
}

static void
connection_await_rest_of_request (Connection *self)
{
  GPollableInputStream *stream = gw_transport_get_input_stream (self->transport);

  connection_limit_wait_for_head (self);
  connection_set_source (self, &self->wake_up, g_pollable_input_stream_create_source (stream, NULL),
                         G_SOURCE_FUNC (on_input));
}

/* Reads what there is of the next request. Returns FALSE if none can come. */
static gboolean
connection_collect (Connection *self)
{
  GByteArray *input = gw_transport_get_input (self->transport);
  g_autoptr (GError) error = NULL;

  if (gw_request_is_whole (&self->request, input))
    return TRUE;

  gssize length = gw_transport_receive (self->transport, &error);

  if (length < 0)
    return g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);
  if (length == 0 && input->len == 0)
    return FALSE;

  if (length == 0)
    gw_request_end_early (&self->request, input);
  else
    connection_measure_request (self);
  return TRUE;
}

/* A body that cannot go to the next instance is work in flight, which the drain waits for. */
static gboolean
connection_has_request (Connection *self)
{
  if (gw_request_is_whole (&self->request, gw_transport_get_input (self->transport)))
    return TRUE;

  return self->request.head_length > 0 && self->set->draining &&
         !connection_will_be_handed_over (self);
}

/* Only the first message of a loan has the client's certificate. */
static gboolean
connection_needs_new_loan (Connection *self)
{
  GTlsConnection *tls = gw_transport_get_tls (self->transport);

  return tls != NULL && g_tls_connection_get_peer_certificate (tls) != NULL;
}

static gboolean
on_left_open (gpointer data)
{
  Connection *self = data;

  clear_source (&self->wake_up);
  connection_take_back (self);
  connection_await_next_request (self);
  return G_SOURCE_REMOVE;
}

static void
connection_end_request (Connection *self)
{
  GwHttpConnections *set = self->set;

  self->request = (GwRequest){};
  connection_measure_request (self);
  if (!gw_loan_is_kept_alive (self->loan))
    {
      self->state = STATE_RESPONDED;
      connection_set_source (self, &self->wake_up, g_timeout_source_new (0), on_left_open);
      return;
    }

  if (set->draining || gw_idle_loans_is_full (set->idle_loans) || connection_needs_new_loan (self))
    {
      gw_loan_end_with_response (self->loan);
      connection_forget_loan (self);
    }
  else
    gw_idle_loans_add (set->idle_loans, &self->idle_loan, self);

  connection_await_next_request (self);
}

static void
connection_end_loan (Connection *self, GwLoanEvent cause)
{
  connection_forget_loan (self);
  if (self->state != STATE_SERVING && self->state != STATE_RESPONDED)
    connection_close_soon (self);
  else if (cause == GW_LOAN_STOLEN)
    connection_free (self);
  else if (cause == GW_LOAN_MALFORMED)
    connection_refuse (self, SOUP_STATUS_BAD_REQUEST);
  else
    connection_close (self);
}

static void
on_loan_event (GwLoanEvent event, gpointer data)
{
  if (event == GW_LOAN_RESPONDED)
    connection_end_request (data);
  else
    connection_end_loan (data, event);
}

static void
connection_wait_for_client (Connection *self)
{
  if (!connection_announce (self))
    connection_close (self);
  else if (gw_transport_get_input (self->transport)->len == 0 ||
           connection_will_be_handed_over (self))
    connection_park (self);
  else
    connection_await_rest_of_request (self);
}

static void
on_handshake_ended (gboolean succeeded, gpointer self)
{
  if (succeeded)
    connection_advance (self);
  else
    connection_close (self);
}

/* A handshake takes a thread and cannot be handed over, so a silent client gets none yet. */
static void
connection_begin_https (Connection *self)
{
  if (g_socket_condition_check (self->socket, G_IO_IN) == 0)
    {
      connection_wait_for_client (self);
      return;
    }

  /* Also after a hand-over, since the program judges the client's certificate on a message. */
  self->needs_announcing = TRUE;
  if (!connection_announce (self))
    {
      connection_close (self);
      return;
    }

  self->needs_handshake = FALSE;
  self->state = STATE_HANDSHAKING;
  connection_limit_wait_for_head (self);
  gw_transport_shake_hands (self->transport, on_handshake_ended, self);
}

/* Takes the next step for a connection that libsoup is not serving, which may free it. */
static void
connection_advance (Connection *self)
{
  clear_source (&self->wake_up);
  self->state = STATE_COLLECTING;

  if (self->needs_handshake && !self->unwanted)
    connection_begin_https (self);
  else if (self->unwanted || !connection_collect (self))
    connection_close (self);
  else if (gw_request_is_too_long (&self->request))
    connection_refuse (self, 431);
  else if (!connection_has_request (self))
    connection_wait_for_client (self);
  else if (connection_must_await_ready (self))
    connection_await_ready (self);
  else
    connection_serve (self);
}

static Connection *
connection_new (GwHttpConnections *set, GSocket *socket, GBytes *state)
{
  Connection *self = g_new0 (Connection, 1);

  self->set = set;
  self->node.data = self;
  self->socket = socket;
  self->transport = gw_transport_new (set->server, socket, state);
  self->https = gw_http_listener_is_https (gracewell_server_get_listener (set->server, socket));
  self->needs_handshake = self->https;
  g_queue_push_tail_link (&set->all, &self->node);
  g_object_set_qdata (G_OBJECT (socket), connection_quark (), self);
  return self;
}

static void
connections_add_new (GwHttpConnections *set, GSocket *socket)
{
  Connection *self = connection_new (set, socket, NULL);

  setsockopt (g_socket_get_fd (socket), SOL_TCP, TCP_NODELAY, &(int){ TRUE }, sizeof (int));
  self->needs_announcing = TRUE;
  connection_advance (self);
}

static void
connections_add_handed_over (GwHttpConnections *set, GSocket *socket, GBytes *state)
{
  Connection *self = connection_new (set, socket, state);

  gw_transport_load_timeout (self->transport);
  connection_measure_request (self);
  connection_await_next_request (self);
}

static void
on_incoming (GwHttpConnections *set, GSocket *socket)
{
  Connection *known = g_object_get_qdata (G_OBJECT (socket), connection_quark ());

  if (known != NULL)
    {
      connection_advance (known);
      return;
    }

  GBytes *state = gracewell_server_get_state (set->server, socket);

  if (state != NULL)
    connections_add_handed_over (set, socket, state);
  else
    connections_add_new (set, socket);
}

static void
on_closing (GwHttpConnections *set, GSocket *socket)
{
  Connection *self = g_object_get_qdata (G_OBJECT (socket), connection_quark ());

  if (self == NULL)
    return;

  /* Having libsoup forget a message takes longer the more it has, and a drain may end thousands. */
  if (self->loan != NULL && (set->draining || self->state == STATE_SERVING))
    gw_loan_abandon (self->loan);
  else if (self->loan != NULL)
    gw_loan_take_back (self->loan);

  gw_transport_abandon (self->transport);
  connection_free (self);
}

static void
on_ready (GwHttpConnections *set)
{
  g_ptr_array_set_size (set->early_paths, 0);
  for (GList *item = set->all.head; item != NULL; item = item->next)
    {
      Connection *self = item->data;

      if (self->state == STATE_AWAITING_READY)
        connection_advance_soon (self);
    }
}

static void
connection_begin_draining (Connection *self)
{
  if (self->state == STATE_SERVING && connection_must_reconnect (self))
    gw_loan_ask_client_to_reconnect (self->loan);
  else if (self->state == STATE_HANDSHAKING)
    connection_limit_wait_for_head (self);
  else if (self->state == STATE_COLLECTING || self->state == STATE_AWAITING_READY)
    connection_advance_soon (self);
}

static void
on_draining (GwHttpConnections *set)
{
  set->draining = TRUE;
  gw_idle_loans_take_all_back (set->idle_loans);
  for (GList *item = set->all.head; item != NULL; item = item->next)
    connection_begin_draining (item->data);
}

static void
on_hurry (GwHttpConnections *set)
{
  set->hurried = TRUE;
  for (GList *item = set->all.head; item != NULL; item = item->next)
    {
      Connection *self = item->data;

      if (self->head_limit != NULL && g_source_is_destroyed (self->head_limit))
        connection_set_source (self, &self->head_limit, g_timeout_source_new (0), on_head_overdue);
    }
}

/* Serves the connections of @server with @soup. Free this with the server. */
GwHttpConnections *
gw_http_connections_new (GracewellServer *server, SoupServer *soup)
{
  GwHttpConnections *self = g_new0 (GwHttpConnections, 1);
  GracewellLifecycle *lifecycle = gracewell_server_get_lifecycle (server);

  self->server = server;
  self->context = g_main_context_ref (gracewell_lifecycle_get_context (lifecycle));
  self->idle_loans = gw_idle_loans_new (self->context, (GwTakeBackFunc) connection_take_back);
  self->early_paths = g_ptr_array_new_with_free_func (g_free);
  g_set_weak_pointer (&self->soup, soup);

  g_signal_connect_swapped (server, "incoming", G_CALLBACK (on_incoming), self);
  g_signal_connect_swapped (server, "closing", G_CALLBACK (on_closing), self);
  g_signal_connect_swapped (server, "ready", G_CALLBACK (on_ready), self);
  g_signal_connect_swapped (server, "draining", G_CALLBACK (on_draining), self);
  g_signal_connect_swapped (server, "hurry", G_CALLBACK (on_hurry), self);
  return self;
}

/* Each connection keeps the server alive, so there are none by now. */
void
gw_http_connections_free (GwHttpConnections *self)
{
  gw_idle_loans_free (self->idle_loans);
  g_clear_weak_pointer (&self->soup);
  g_ptr_array_unref (self->early_paths);
  g_main_context_unref (self->context);
  g_free (self);
}

/* Accepts before READY in order to serve @path. Other requests wait. */
void
gw_http_connections_serve_early (GwHttpConnections *self, const char *path)
{
  g_ptr_array_add (self->early_paths, g_strdup (path));
  gracewell_server_accept_early (self->server);
}

gboolean
gw_http_connections_are_draining (GwHttpConnections *self)
{
  return self->draining;
}

gboolean
gw_http_connections_are_hurried (GwHttpConnections *self)
{
  return self->hurried;
}

/* Does for the connections that libsoup does not have what soup_server_disconnect() has done for
 * the others. */
void
gw_http_connections_close_all (GwHttpConnections *self)
{
  for (GList *item = self->all.head; item != NULL; item = item->next)
    {
      Connection *connection = item->data;

      if (connection->state != STATE_SERVING && connection->state != STATE_RESPONDED)
        connection_close_soon (connection);
    }
}
