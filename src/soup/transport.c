/* SPDX-License-Identifier: MIT */

/* The bytes of one connection, with or without TLS. Nothing here waits for the client. */

#include "transport.h"

#include <sys/socket.h>

/* A whole TLS record, so that no part of one stays where polling the socket would miss it. */
constexpr int RECEIVE_SIZE = 16384;

struct _GwTransport
{
  GracewellServer *server; /* (owned) */
  GSocket *socket;         /* (owned) */
  GByteArray *input;       /* (owned) */

  /* These are made when first needed, so that an idle connection is quick to take over. */
  GIOStream *plain;               /* (owned) (nullable) */
  GIOStream *tls;                 /* (owned) (nullable) */
  GSocketAddress *local_address;  /* (owned) (nullable) */
  GSocketAddress *remote_address; /* (owned) (nullable) */

  guint saved_timeout_seconds;
  gboolean handshaking;
  GwHandshakeFunc handshake_func; /* (nullable) */
  gpointer handshake_data;
  gboolean ended; /* Closed or abandoned */
};

static G_DEFINE_QUARK (gracewell_soup_socket, output_socket)

/* @input is what an earlier instance had read and not used. */
GwTransport *
gw_transport_new (GracewellServer *server, GSocket *socket, GBytes *input)
{
  GwTransport *self = g_atomic_rc_box_new0 (GwTransport);

  self->server = g_object_ref (server);
  self->socket = g_object_ref (socket);
  self->input = g_byte_array_new ();
  if (input != NULL)
    g_byte_array_append (self->input, g_bytes_get_data (input, NULL), g_bytes_get_size (input));
  return self;
}

GwTransport *
gw_transport_ref (GwTransport *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
transport_clear (gpointer data)
{
  GwTransport *self = data;

  gw_transport_abandon (self);
  g_clear_object (&self->tls);
  g_clear_object (&self->plain);
  g_clear_object (&self->local_address);
  g_clear_object (&self->remote_address);
  g_byte_array_unref (self->input);
  g_object_unref (self->socket);
  g_object_unref (self->server);
}

/* The last reference ends a TLS session, and leaves the socket to whoever else has it. */
void
gw_transport_unref (GwTransport *self)
{
  g_atomic_rc_box_release_full (self, transport_clear);
}

GSocket *
gw_transport_get_socket (GwTransport *self)
{
  return self->socket;
}

/* Returns the socket under a transport's output stream, or NULL for any other stream. */
GSocket *
gw_transport_find_socket (GOutputStream *output)
{
  return g_object_get_qdata (G_OBJECT (output), output_socket_quark ());
}

/* Returns FALSE if the client was gone before anyone asked. */
gboolean
gw_transport_get_addresses (GwTransport *self, GSocketAddress **local, GSocketAddress **remote)
{
  if (self->local_address == NULL)
    {
      self->local_address = g_socket_get_local_address (self->socket, NULL);
      self->remote_address = g_socket_get_remote_address (self->socket, NULL);
    }

  *local = self->local_address;
  *remote = self->remote_address;
  return *local != NULL && *remote != NULL;
}

/* A timeout that the program sets on a GSocket is unknown to the kernel, and so to the next
 * instance. It travels as SO_RCVTIMEO, which does nothing on a socket that never blocks. */
void
gw_transport_save_timeout (GwTransport *self)
{
  guint seconds = g_socket_get_timeout (self->socket);
  struct timeval timeout = { .tv_sec = seconds };

  if (seconds != self->saved_timeout_seconds)
    setsockopt (g_socket_get_fd (self->socket), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  self->saved_timeout_seconds = seconds;
}

/* Takes up the timeout that the last instance saved. */
void
gw_transport_load_timeout (GwTransport *self)
{
  struct timeval timeout = {};

  getsockopt (g_socket_get_fd (self->socket), SOL_SOCKET, SO_RCVTIMEO, &timeout,
              &(socklen_t){ sizeof timeout });
  self->saved_timeout_seconds = timeout.tv_sec;
  g_socket_set_timeout (self->socket, self->saved_timeout_seconds);
}

static void
transport_mark_output (GwTransport *self, GIOStream *stream)
{
  g_object_set_qdata_full (G_OBJECT (g_io_stream_get_output_stream (stream)),
                           output_socket_quark (), g_object_ref (self->socket), g_object_unref);
}

static GIOStream *
transport_get_stream (GwTransport *self)
{
  if (self->tls != NULL)
    return self->tls;

  if (self->plain == NULL)
    {
      self->plain = G_IO_STREAM (g_socket_connection_factory_create_connection (self->socket));
      transport_mark_output (self, self->plain);
    }

  return self->plain;
}

/* Returns what was received and not used, which comes before anything in the input stream. */
GByteArray *
gw_transport_get_input (GwTransport *self)
{
  return self->input;
}

/* Drops the first @length bytes of the input. An idle connection keeps no buffer. */
void
gw_transport_use_input (GwTransport *self, gsize length)
{
  if (length == self->input->len)
    g_free (g_byte_array_steal (self->input, NULL));
  else if (length > 0)
    g_byte_array_remove_range (self->input, 0, length);
}

GPollableInputStream *
gw_transport_get_input_stream (GwTransport *self)
{
  return G_POLLABLE_INPUT_STREAM (g_io_stream_get_input_stream (transport_get_stream (self)));
}

GOutputStream *
gw_transport_get_output_stream (GwTransport *self)
{
  return g_io_stream_get_output_stream (transport_get_stream (self));
}

/* Adds to the input what the client has sent. Returns how much that was, 0 at the end of the input,
 * or -1. */
gssize
gw_transport_receive (GwTransport *self, GError **error)
{
  guint8 buffer[RECEIVE_SIZE];
  gssize length = g_pollable_input_stream_read_nonblocking (gw_transport_get_input_stream (self),
                                                            buffer, sizeof buffer, NULL, error);

  if (length > 0)
    g_byte_array_append (self->input, buffer, length);
  return length;
}

/* Prepares TLS with the settings of @soup, and sends nothing yet. */
gboolean
gw_transport_set_up_tls (GwTransport *self, SoupServer *soup)
{
  static const char *const protocols[] = { "http/1.1", "http/1.0", NULL };

  if (self->tls != NULL)
    return TRUE;

  /* Closing this leaves the socket open. */
  GIOStream *plain = transport_get_stream (self);
  g_autoptr (GIOStream) base = g_simple_io_stream_new (g_io_stream_get_input_stream (plain),
                                                       g_io_stream_get_output_stream (plain));

  /* The database must be given at construction. Otherwise the system's authorities are read and
   * parsed for each connection, on the main loop. */
  self->tls = g_initable_new (
      g_tls_backend_get_server_connection_type (g_tls_backend_get_default ()), NULL, NULL,
      "base-io-stream", base, "certificate", soup_server_get_tls_certificate (soup), "database",
      soup_server_get_tls_database (soup), "authentication-mode",
      soup_server_get_tls_auth_mode (soup), "require-close-notify", FALSE, "advertised-protocols",
      protocols, NULL);
  if (self->tls == NULL)
    return FALSE;

  transport_mark_output (self, self->tls);
  return TRUE;
}

GTlsConnection *
gw_transport_get_tls (GwTransport *self)
{
  return (GTlsConnection *) self->tls;
}

static void
on_handshake_ended (GObject *tls, GAsyncResult *result, gpointer data)
{
  g_autoptr (GwTransport) self = data;
  gboolean succeeded = g_tls_connection_handshake_finish (G_TLS_CONNECTION (tls), result, NULL);

  self->handshaking = FALSE;
  if (self->ended)
    gracewell_server_close (self->server, self->socket);
  else
    self->handshake_func (succeeded, self->handshake_data);
}

/* Calls @func when the handshake has ended, unless the transport is closed or abandoned first. From
 * now on only this process can use the connection. */
void
gw_transport_shake_hands (GwTransport *self, GwHandshakeFunc func, gpointer data)
{
  gracewell_server_pin (self->server, self->socket);
  self->handshaking = TRUE;
  self->handshake_func = func;
  self->handshake_data = data;
  g_tls_connection_handshake_async (G_TLS_CONNECTION (self->tls), G_PRIORITY_DEFAULT, NULL,
                                    on_handshake_ended, gw_transport_ref (self));
}

/* Ends the TLS session, if there is one. Returns FALSE if that would have to wait for the client. */
static gboolean
transport_try_to_end_session (GwTransport *self)
{
  if (self->handshake_func == NULL)
    return TRUE;
  if (self->handshaking)
    return FALSE;
  if (g_socket_condition_check (self->socket, G_IO_OUT) == 0 && !g_socket_is_closed (self->socket))
    return FALSE;

  g_io_stream_close (self->tls, NULL, NULL);
  return TRUE;
}

static void
on_session_ended (GObject *tls, GAsyncResult *result, gpointer data)
{
  g_autoptr (GwTransport) self = data;

  gracewell_server_close (self->server, self->socket);
}

/* Closes the connection, after ending its TLS session once the client has room for that. */
void
gw_transport_close (GwTransport *self)
{
  if (self->ended)
    return;

  self->ended = TRUE;
  if (transport_try_to_end_session (self))
    gracewell_server_close (self->server, self->socket);
  else if (self->handshaking)
    g_socket_shutdown (self->socket, TRUE, TRUE, NULL);
  else
    g_io_stream_close_async (self->tls, G_PRIORITY_DEFAULT, NULL, on_session_ended,
                             gw_transport_ref (self));
}

/* Ends a TLS session now, in order if that takes no waiting. Without one, the socket is untouched,
 * since the next instance may have it. */
void
gw_transport_abandon (GwTransport *self)
{
  if (self->ended)
    return;

  self->ended = TRUE;
  if (!transport_try_to_end_session (self))
    g_socket_shutdown (self->socket, TRUE, TRUE, NULL);
}
