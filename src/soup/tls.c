/* SPDX-License-Identifier: MIT */

/* TLS for a link, set up as libsoup would have. Nothing here may wait for the client. */

#include "gracewell-soup-private.h"

static gboolean
ask_program (GwLink *link, GTlsCertificate *certificate, GTlsCertificateFlags errors)
{
  gboolean accepted = FALSE;

  if (link->msg != NULL)
    g_signal_emit_by_name (link->msg, "accept-certificate", certificate, errors, &accepted);
  return accepted;
}

static void
handshake_ended (GObject *tls, GAsyncResult *result, gpointer data)
{
  GwLink *link = data;
  gboolean succeeded = g_tls_connection_handshake_finish (G_TLS_CONNECTION (tls), result, NULL);

  g_signal_handlers_disconnect_by_data (tls, link);
  link->handshaking = FALSE;
  if (succeeded && !link->closing)
    gw_link_advance (link, TRUE);
  else
    gw_link_close (link);
}

/* The database must be given at construction. Otherwise the system's authorities are read and
 * parsed for each connection, on the main loop. */
static GIOStream *
wrap (SoupServer *soup, GIOStream *plain)
{
  static const char *const protocols[] = { "http/1.1", "http/1.0", NULL };
  /* Closing this leaves the socket open. */
  g_autoptr (GIOStream) base = g_simple_io_stream_new (g_io_stream_get_input_stream (plain),
                                                       g_io_stream_get_output_stream (plain));

  return g_initable_new (g_tls_backend_get_server_connection_type (g_tls_backend_get_default ()),
                         NULL, NULL, "base-io-stream", base, "certificate",
                         soup_server_get_tls_certificate (soup), "database",
                         soup_server_get_tls_database (soup), "authentication-mode",
                         soup_server_get_tls_auth_mode (soup), "require-close-notify", FALSE,
                         "advertised-protocols", protocols, NULL);
}

/* Begins the handshake, which advances the link when it ends. */
gboolean
gw_tls_begin (GwLink *link)
{
  if (link->adapter->soup != NULL)
    link->tls = wrap (link->adapter->soup, link->plain);
  if (link->tls == NULL)
    return FALSE;

  g_signal_connect_swapped (link->tls, "accept-certificate", G_CALLBACK (ask_program), link);

  gracewell_server_pin (link->adapter->server, link->socket);
  link->handshaking = TRUE;
  g_tls_connection_handshake_async (G_TLS_CONNECTION (link->tls), G_PRIORITY_DEFAULT, NULL,
                                    handshake_ended, link);
  return TRUE;
}

static gboolean
close_at_once (GwLink *link)
{
  if (g_socket_condition_check (link->socket, G_IO_OUT) == 0 && !g_socket_is_closed (link->socket))
    return FALSE;

  g_io_stream_close (link->tls, NULL, NULL);
  return TRUE;
}

static void
close_ended (GObject *tls, GAsyncResult *result, gpointer link)
{
  gw_link_finish_closing (link);
}

/* Says goodbye once the client has room for it, and then finishes closing the link. */
void
gw_tls_close (GwLink *link)
{
  if (link->handshaking)
    g_socket_shutdown (link->socket, TRUE, TRUE, NULL);
  else if (close_at_once (link))
    gw_link_finish_closing (link);
  else
    g_io_stream_close_async (link->tls, G_PRIORITY_DEFAULT, NULL, close_ended, link);
}

/* Says goodbye now or not at all. */
void
gw_tls_abandon (GwLink *link)
{
  if (!close_at_once (link))
    g_socket_shutdown (link->socket, TRUE, TRUE, NULL);
}
