/* SPDX-License-Identifier: MIT */

/* A connection that is lent to libsoup, and the stream that libsoup has for it.
 *
 * libsoup gets one request at a time and no byte of the next, so between requests the connection
 * can be taken back with soup_server_message_steal_connection(). Closing the stream ends only the
 * loan. But if the program steals the stream, it stands for the whole connection from then on.
 */

#include "loan.h"

#include "libsoup-internals.h"
#include "reader.h"

struct _GwLoan
{
  GIOStream parent_instance;

  SoupServer *soup;       /* (owned) (nullable); until libsoup has the stream */
  GwTransport *transport; /* (owned) */
  GwReader *reader;       /* (owned) */
  GwLoanFunc func;        /* (nullable) */
  gpointer data;

  /* libsoup's connection can be reached only through a message, so the latest one is kept. */
  SoupServerMessage *msg; /* (owned) (nullable) */
  gulong disconnected_handler;
  GIOStream *given_stream; /* libsoup's: the loan itself, or what marks it as HTTPS */
  gboolean announced;      /* The message is paused, and has had no request. */
  gboolean responded;      /* The message is finished. */
  gboolean aborted;        /* Its response may not be whole. */
  gboolean stolen;

  gboolean reconnect_wanted;
  gboolean close_header_unsent; /* We added it, perhaps after the headers had left. */
};

G_DEFINE_FINAL_TYPE (GwLoan, gw_loan, G_TYPE_IO_STREAM)

/* The local address is the one thing of ours that every message is sure to lead back to. */
static G_DEFINE_QUARK (gracewell_soup_loan, loan)

static GInputStream *
gw_loan_get_input (GIOStream *stream)
{
  return G_INPUT_STREAM (GW_LOAN (stream)->reader);
}

static GOutputStream *
gw_loan_get_output (GIOStream *stream)
{
  return gw_transport_get_output_stream (GW_LOAN (stream)->transport);
}

static gboolean
gw_loan_close (GIOStream *stream, GCancellable *cancellable, GError **error)
{
  GwLoan *self = GW_LOAN (stream);

  if (self->stolen)
    gw_transport_close (self->transport);
  return TRUE;
}

/* The default would close on another thread, although it never blocks. */
static void
gw_loan_close_async (GIOStream *stream,
                     int priority,
                     GCancellable *cancellable,
                     GAsyncReadyCallback callback,
                     gpointer user_data)
{
  g_autoptr (GTask) task = g_task_new (stream, NULL, callback, user_data);

  g_task_return_boolean (task, gw_loan_close (stream, NULL, NULL));
}

/* As with a GSocketConnection, dropping a stolen stream leaves the socket to whoever else has it. */
static void
gw_loan_dispose (GObject *object)
{
  GW_LOAN (object)->stolen = FALSE;

  G_OBJECT_CLASS (gw_loan_parent_class)->dispose (object);
}

static void
gw_loan_finalize (GObject *object)
{
  GwLoan *self = GW_LOAN (object);

  g_clear_object (&self->soup);
  g_object_unref (self->reader);
  gw_transport_unref (self->transport);

  G_OBJECT_CLASS (gw_loan_parent_class)->finalize (object);
}

static void
gw_loan_class_init (GwLoanClass *klass)
{
  GIOStreamClass *stream_class = G_IO_STREAM_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = gw_loan_dispose;
  G_OBJECT_CLASS (klass)->finalize = gw_loan_finalize;
  stream_class->get_input_stream = gw_loan_get_input;
  stream_class->get_output_stream = gw_loan_get_output;
  stream_class->close_fn = gw_loan_close;
  stream_class->close_async = gw_loan_close_async;
}

static void
gw_loan_init (GwLoan *self)
{
}

static void
loan_report (GwLoan *self, GwLoanEvent event)
{
  if (self->func != NULL)
    self->func (event, self->data);
}

/* Returns NULL if the client is gone. libsoup learns of the connection when it is announced or
 * served. @func is called until the loan ends, or is taken back or abandoned. */
GwLoan *
gw_loan_new (SoupServer *soup, GwTransport *transport, GwLoanFunc func, gpointer data)
{
  GSocketAddress *local;
  GSocketAddress *remote;

  if (!gw_transport_get_addresses (transport, &local, &remote))
    return NULL;

  GwLoan *self = g_object_new (GW_TYPE_LOAN, NULL);

  self->soup = g_object_ref (soup);
  self->transport = gw_transport_ref (transport);
  self->reader = gw_reader_new (transport);
  self->func = func;
  self->data = data;
  return self;
}

static void
on_close_header_sent (GwLoan *self)
{
  self->close_header_unsent = FALSE;
}

/* Makes this response the last, unless the client has already sent more requests. */
static void
loan_add_close_header (GwLoan *self)
{
  SoupMessageHeaders *request = soup_server_message_get_request_headers (self->msg);
  SoupMessageHeaders *response = soup_server_message_get_response_headers (self->msg);

  if (gw_transport_get_input (self->transport)->len > 0 ||
      soup_message_headers_get_list (response, "Connection") != NULL ||
      soup_message_headers_header_contains (request, "Connection", "Upgrade"))
    return;

  soup_message_headers_append (response, "Connection", "close");
  self->close_header_unsent = TRUE;
}

/* "100 Continue" clears the response's headers, so the header is added when the body has come. */
static void
loan_watch_for_response (GwLoan *self)
{
  g_signal_connect_swapped (self->msg, "got-body", G_CALLBACK (loan_add_close_header), self);
  g_signal_connect_swapped (self->msg, "wrote-headers", G_CALLBACK (on_close_header_sent), self);
}

/* Has the response say "Connection: close", if its headers have yet to leave. */
void
gw_loan_ask_client_to_reconnect (GwLoan *self)
{
  if (self->reconnect_wanted)
    return;

  self->reconnect_wanted = TRUE;
  if (self->msg == NULL || self->responded)
    return;

  loan_watch_for_response (self);
  if (soup_server_message_get_method (self->msg) != NULL)
    loan_add_close_header (self);
}

static void
loan_forget_message (GwLoan *self)
{
  g_autoptr (SoupServerMessage) msg = g_steal_pointer (&self->msg);

  if (msg != NULL && self->reconnect_wanted)
    g_signal_handlers_disconnect_by_data (msg, self);
  else if (msg != NULL)
    g_signal_handler_disconnect (msg, self->disconnected_handler);
}

static void
loan_mark_address (GwLoan *self, GwLoan *mark)
{
  GSocketAddress *local;
  GSocketAddress *remote;

  gw_transport_get_addresses (self->transport, &local, &remote);
  g_object_set_qdata (G_OBJECT (local), loan_quark (), mark);
}

/* libsoup closes the stream before it says this, unless the stream was stolen. */
static void
on_message_disconnected (GwLoan *loan)
{
  g_autoptr (GwLoan) self = g_object_ref (loan);
  GTlsConnection *tls = gw_transport_get_tls (self->transport);

  if (tls != NULL)
    g_signal_handlers_disconnect_by_data (tls, self);
  loan_mark_address (self, NULL);
  loan_forget_message (self);

  self->stolen = self->func != NULL && !g_io_stream_is_closed (G_IO_STREAM (self));
  if (self->stolen)
    {
      gw_reader_give_everything (self->reader);
      loan_report (self, GW_LOAN_STOLEN);
    }
  else if (gw_reader_met_malformed_body (self->reader))
    loan_report (self, GW_LOAN_MALFORMED);
  else
    loan_report (self, GW_LOAN_CLOSED);
}

static GwLoan *
find_loan (SoupServerMessage *msg)
{
  GSocketAddress *local = soup_server_message_get_local_address (msg);

  return local != NULL ? g_object_get_qdata (G_OBJECT (local), loan_quark ()) : NULL;
}

/* Called for each message that libsoup starts. Returns whether its connection is a loan. */
gboolean
gw_loan_message_started (SoupServerMessage *msg)
{
  GwLoan *self = find_loan (msg);

  if (self == NULL)
    return FALSE;

  loan_forget_message (self);
  self->msg = g_object_ref (msg);
  self->responded = FALSE;
  self->disconnected_handler =
      g_signal_connect_swapped (msg, "disconnected", G_CALLBACK (on_message_disconnected), self);
  gw_reader_set_headers (self->reader, soup_server_message_get_request_headers (msg));
  if (self->reconnect_wanted)
    loan_watch_for_response (self);
  return TRUE;
}

/* Called for each message that libsoup finishes or aborts, before it decides whether to close. */
void
gw_loan_message_ended (SoupServerMessage *msg, gboolean aborted)
{
  GwLoan *self = find_loan (msg);

  if (self == NULL)
    return;

  /* The client has not been told, so it expects the connection to stay. */
  if (self->close_header_unsent)
    soup_message_headers_remove (soup_server_message_get_response_headers (msg), "Connection");

  self->close_header_unsent = FALSE;
  self->responded = TRUE;
  self->aborted = aborted;
  gw_reader_end_request (self->reader);
  loan_report (self, GW_LOAN_RESPONDED);
}

/* libsoup goes as far with the request as it can before this returns. */
static void
loan_give_to_libsoup (GwLoan *self)
{
  g_autoptr (SoupServer) soup = g_steal_pointer (&self->soup);
  g_autoptr (GIOStream) stream = NULL;
  GTlsConnection *tls = gw_transport_get_tls (self->transport);
  GSocketAddress *local;
  GSocketAddress *remote;

  if (tls != NULL)
    stream = gw_libsoup_mark_as_https (G_IO_STREAM (self), tls);
  else
    stream = g_object_ref (G_IO_STREAM (self));

  self->given_stream = stream;
  loan_mark_address (self, self);
  gw_transport_get_addresses (self->transport, &local, &remote);
  gw_libsoup_accept (soup, stream, gw_transport_get_socket (self->transport), local, remote);
}

static gboolean
on_accept_certificate (GwLoan *self, GTlsCertificate *certificate, GTlsCertificateFlags errors)
{
  gboolean accepted = FALSE;

  g_signal_emit_by_name (self->msg, "accept-certificate", certificate, errors, &accepted);
  return accepted;
}

/* Starts the message before its request has come, as libsoup does for a new connection. That is
 * when a program sets a timeout for silent clients, and prepares to judge their certificates. The
 * message is paused, so that it costs the main loop nothing. */
void
gw_loan_announce (GwLoan *self)
{
  GTlsConnection *tls = gw_transport_get_tls (self->transport);
  g_autoptr (GwLoan) kept = g_object_ref (self);

  loan_give_to_libsoup (kept);
  if (self->msg == NULL)
    return;

  self->announced = TRUE;
  soup_server_message_pause (self->msg);
  if (tls != NULL)
    g_signal_connect_swapped (tls, "accept-certificate", G_CALLBACK (on_accept_certificate), self);
}

/* Serves the request that the transport's input begins with. The loan may end before this returns. */
void
gw_loan_serve (GwLoan *self, gsize head_length)
{
  gw_reader_begin_request (self->reader, head_length);
  if (self->soup != NULL)
    loan_give_to_libsoup (self);
  else if (self->announced)
    {
      self->announced = FALSE;
      soup_server_message_unpause (self->msg);
    }
}

/* Whether the connection is sure to stay, while GW_LOAN_RESPONDED is being reported. In the rarer
 * cases that is for libsoup to decide, which then closes it or not before the loop runs again. */
gboolean
gw_loan_is_kept_alive (GwLoan *self)
{
  SoupMessageHeaders *request = soup_server_message_get_request_headers (self->msg);
  SoupMessageHeaders *response = soup_server_message_get_response_headers (self->msg);

  return !self->aborted && !g_socket_is_closed (gw_transport_get_socket (self->transport)) &&
         soup_server_message_get_http_version (self->msg) == SOUP_HTTP_1_1 &&
         soup_message_headers_get_encoding (response) != SOUP_ENCODING_EOF &&
         !soup_message_headers_header_contains (request, "Connection", "close") &&
         !soup_message_headers_header_contains (response, "Connection", "close");
}

/* Takes the connection back while GW_LOAN_RESPONDED is being reported. Finding its stream closed,
 * libsoup prepares for no other request. */
void
gw_loan_end_with_response (GwLoan *self)
{
  gw_loan_abandon (self);
  g_io_stream_close (self->given_stream, NULL, NULL);
}

/* Has libsoup forget a connection on which it has no request. libsoup must not be reading it. */
void
gw_loan_take_back (GwLoan *self)
{
  g_autoptr (SoupServerMessage) msg = NULL;

  gw_loan_abandon (self);
  if (g_set_object (&msg, self->msg))
    g_object_unref (soup_server_message_steal_connection (msg));
}

/* Gives libsoup no more input, and no longer reports the end. A handler may still be using the
 * message, so that stays until libsoup finds out. */
void
gw_loan_abandon (GwLoan *self)
{
  self->func = NULL;
  gw_reader_fail (self->reader);
}
