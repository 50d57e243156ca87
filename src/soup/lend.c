/* SPDX-License-Identifier: MIT */

/* Gives libsoup a connection that it did not accept.
 *
 * soup_server_accept_iostream() makes messages that have no socket and no peer certificate, which
 * would break a program that checks either. libsoup's connection object has a property for the one
 * and a notification for the other, but the object is private. It can be met all the same, through
 * an emission hook on its first signal. A libsoup that lacks these names still serves.
 */

#include "gracewell-soup-private.h"

static G_DEFINE_QUARK (gracewell_soup_reader, reader)

/* The hook is global, so it also sees other threads' connections. */
static _Thread_local GwLink *being_lent;

static void
announce_certificate (GObject *connection)
{
  g_object_notify (connection, "tls-certificate");
}

static void
complete (GObject *connection, const GwLink *link)
{
  GObjectClass *klass = G_OBJECT_GET_CLASS (connection);
  GParamSpec *property = g_object_class_find_property (klass, "socket");
  g_auto (GValue) socket = G_VALUE_INIT;

  /* It is construct-only, so g_object_set() would refuse. */
  g_value_set_object (g_value_init (&socket, G_TYPE_SOCKET), link->socket);
  if (property != NULL && property->value_type == G_TYPE_SOCKET)
    klass->set_property (connection, property->param_id, &socket, property);

  if (link->handshaking && g_object_class_find_property (klass, "tls-certificate") != NULL)
    g_signal_connect_object (link->tls, "notify::peer-certificate",
                             G_CALLBACK (announce_certificate), connection, G_CONNECT_SWAPPED);
}

static gboolean
meet_connection (GSignalInvocationHint *hint, guint n_values, const GValue *values, gpointer data)
{
  if (being_lent != NULL)
    complete (g_value_get_object (&values[0]), g_steal_pointer (&being_lent));
  return TRUE;
}

/* The type exists only once libsoup has made a connection. */
static gpointer
find_signal (gpointer data)
{
  g_autoptr (SoupServer) soup = soup_server_new (NULL, NULL);
  g_autoptr (GInputStream) input = g_memory_input_stream_new ();
  g_autoptr (GOutputStream) output = g_memory_output_stream_new_resizable ();
  g_autoptr (GIOStream) empty = g_simple_io_stream_new (input, output);

  soup_server_accept_iostream (soup, empty, data, data, NULL);

  GType type = g_type_from_name ("SoupServerConnection");

  return GUINT_TO_POINTER (type != 0 ? g_signal_lookup ("request-started", type) : 0);
}

static void
accept_stream (GwLink *link, GIOStream *stream, GSocketAddress *local, GSocketAddress *remote)
{
  static GOnce once = G_ONCE_INIT;
  guint signal = GPOINTER_TO_UINT (g_once (&once, find_signal, local));
  gulong hook = signal ? g_signal_add_emission_hook (signal, 0, meet_connection, NULL, NULL) : 0;

  being_lent = link;
  soup_server_accept_iostream (link->adapter->soup, stream, local, remote, NULL);
  being_lent = NULL;
  if (hook != 0)
    g_signal_remove_emission_hook (signal, hook);
}

/* Returns FALSE if the client or the SoupServer is gone. Otherwise libsoup may already have served
 * the request and freed @link. */
gboolean
gw_lend (GwLink *link)
{
  g_autoptr (GSocketAddress) local = g_socket_get_local_address (link->socket, NULL);
  g_autoptr (GSocketAddress) remote = g_socket_get_remote_address (link->socket, NULL);

  if (local == NULL || remote == NULL || link->adapter->soup == NULL)
    return FALSE;

  g_autoptr (GIOStream) stream = gw_stream_new (link);

  /* The address is the one thing of ours that every message is sure to lead back to. */
  g_object_set_qdata_full (G_OBJECT (local), reader_quark (), g_object_ref (link->reader),
                           g_object_unref);
  accept_stream (link, stream, local, remote);
  return TRUE;
}

/* Returns NULL for a connection that libsoup got by other means. */
GwReader *
gw_lend_find_reader (SoupServerMessage *msg)
{
  GSocketAddress *local = soup_server_message_get_local_address (msg);

  return local != NULL ? g_object_get_qdata (G_OBJECT (local), reader_quark ()) : NULL;
}
