/* SPDX-License-Identifier: MIT */

/* All that we rely on in libsoup beyond what it documents.
 *
 * soup_server_accept_iostream() is the only way to give libsoup a connection that it did not accept.
 * Its messages then have no socket, no "https" in their URI and no client certificate, and there is
 * no call to set any of them. A program that checks a peer's credentials or certificate must go on
 * working when it adopts Gracewell, so they are supplied through three facts about libsoup:
 *
 * 1. It takes a stream for HTTPS if that is a GTlsConnection, and reads the certificate from it.
 * 2. Its private SoupServerConnection has a property "socket". The object can be met through an
 *    emission hook on its signal "request-started".
 * 3. A message reads the certificate when that object notifies "tls-certificate".
 *
 * A libsoup in which 2 or 3 no longer holds still serves. The class LibsoupInternals in
 * tests/process/test_http.py has a test that fails for each of the three.
 */

#include "libsoup-internals.h"

/* A stream that passes for a TLS connection. The real one cannot be given to libsoup, which would
 * read past the end of the request and close it. */
#define GW_TYPE_HTTPS_STREAM (gw_https_stream_get_type ())

G_DECLARE_FINAL_TYPE (GwHttpsStream, gw_https_stream, GW, HTTPS_STREAM, GTlsConnection)

struct _GwHttpsStream
{
  GTlsConnection parent_instance;

  GIOStream *stream;   /* (owned); does the reading, writing and closing */
  GTlsConnection *tls; /* (owned); has the properties */
};

G_DEFINE_FINAL_TYPE (GwHttpsStream, gw_https_stream, G_TYPE_TLS_CONNECTION)

static GInputStream *
gw_https_stream_get_input (GIOStream *stream)
{
  return g_io_stream_get_input_stream (GW_HTTPS_STREAM (stream)->stream);
}

static GOutputStream *
gw_https_stream_get_output (GIOStream *stream)
{
  return g_io_stream_get_output_stream (GW_HTTPS_STREAM (stream)->stream);
}

static gboolean
gw_https_stream_close (GIOStream *stream, GCancellable *cancellable, GError **error)
{
  return g_io_stream_close (GW_HTTPS_STREAM (stream)->stream, cancellable, error);
}

/* The default would close on another thread, although it never blocks. */
static void
gw_https_stream_close_async (GIOStream *stream,
                             int priority,
                             GCancellable *cancellable,
                             GAsyncReadyCallback callback,
                             gpointer user_data)
{
  g_autoptr (GTask) task = g_task_new (stream, NULL, callback, user_data);

  g_task_return_boolean (task, gw_https_stream_close (stream, NULL, NULL));
}

static void
gw_https_stream_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  g_object_get_property (G_OBJECT (GW_HTTPS_STREAM (object)->tls), property->name, value);
}

static void
gw_https_stream_ignore_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
}

static void
gw_https_stream_finalize (GObject *object)
{
  GwHttpsStream *self = GW_HTTPS_STREAM (object);

  g_object_unref (self->stream);
  g_object_unref (self->tls);

  G_OBJECT_CLASS (gw_https_stream_parent_class)->finalize (object);
}

static void
gw_https_stream_class_init (GwHttpsStreamClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GIOStreamClass *stream_class = G_IO_STREAM_CLASS (klass);
  guint n_properties;
  g_autofree GParamSpec **properties = g_object_class_list_properties (object_class, &n_properties);

  object_class->get_property = gw_https_stream_get_property;
  object_class->set_property = gw_https_stream_ignore_property;
  object_class->finalize = gw_https_stream_finalize;
  stream_class->get_input_stream = gw_https_stream_get_input;
  stream_class->get_output_stream = gw_https_stream_get_output;
  stream_class->close_fn = gw_https_stream_close;
  stream_class->close_async = gw_https_stream_close_async;

  for (guint i = 0; i < n_properties; i++)
    if (properties[i]->owner_type == G_TYPE_TLS_CONNECTION)
      g_object_class_override_property (object_class, i + 1, properties[i]->name);
}

static void
gw_https_stream_init (GwHttpsStream *self)
{
}

/* Returns a stream that does what @stream does, and that libsoup takes for @tls. */
GIOStream *
gw_libsoup_mark_as_https (GIOStream *stream, GTlsConnection *tls)
{
  GwHttpsStream *self = g_object_new (GW_TYPE_HTTPS_STREAM, NULL);

  self->stream = g_object_ref (stream);
  self->tls = g_object_ref (tls);
  return G_IO_STREAM (self);
}

/* What the connection that libsoup is making on this thread lacks. */
typedef struct
{
  GSocket *socket;
  GIOStream *stream;
} Supplement;

/* The hook is global, so it also sees the connections of other threads. */
static thread_local const Supplement *pending_supplement;

/* The property is construct-only, so g_object_set() would refuse. */
static void
supply_socket (GObject *connection, GSocket *socket)
{
  GObjectClass *klass = G_OBJECT_GET_CLASS (connection);
  GParamSpec *property = g_object_class_find_property (klass, "socket");
  g_auto (GValue) value = G_VALUE_INIT;

  if (property == NULL || property->value_type != G_TYPE_SOCKET)
    return;

  g_value_set_object (g_value_init (&value, G_TYPE_SOCKET), socket);
  klass->set_property (connection, property->param_id, &value, property);
}

static void
announce_certificate (GObject *connection)
{
  if (g_object_class_find_property (G_OBJECT_GET_CLASS (connection), "tls-certificate") != NULL)
    g_object_notify (connection, "tls-certificate");
}

static void
supply_certificate (GObject *connection, GTlsConnection *tls)
{
  if (g_tls_connection_get_peer_certificate (tls) != NULL)
    announce_certificate (connection);
  else
    g_signal_connect_object (tls, "notify::peer-certificate", G_CALLBACK (announce_certificate),
                             connection, G_CONNECT_SWAPPED);
}

static gboolean
on_any_request_started (GSignalInvocationHint *hint,
                        guint n_values,
                        const GValue *values,
                        gpointer data)
{
  const Supplement *supplement = g_steal_pointer (&pending_supplement);
  GObject *connection = g_value_get_object (&values[0]);

  if (supplement == NULL)
    return TRUE;

  supply_socket (connection, supplement->socket);
  if (GW_IS_HTTPS_STREAM (supplement->stream))
    supply_certificate (connection, GW_HTTPS_STREAM (supplement->stream)->tls);
  return TRUE;
}

/* The type exists only once libsoup has made a connection, so this has it make one at @address. */
static gpointer
find_connection_signal (gpointer address)
{
  g_autoptr (SoupServer) soup = soup_server_new (NULL, NULL);
  g_autoptr (GInputStream) input = g_memory_input_stream_new ();
  g_autoptr (GOutputStream) output = g_memory_output_stream_new_resizable ();
  g_autoptr (GIOStream) empty = g_simple_io_stream_new (input, output);

  soup_server_accept_iostream (soup, empty, address, address, NULL);

  GType type = g_type_from_name ("SoupServerConnection");

  if (type == 0)
    return NULL;
  return GUINT_TO_POINTER (g_signal_lookup ("request-started", type));
}

/* Does what soup_server_accept_iostream() does, and gives the messages @socket. The first also
 * gets the client's certificate. */
void
gw_libsoup_accept (SoupServer *soup,
                   GIOStream *stream,
                   GSocket *socket,
                   GSocketAddress *local,
                   GSocketAddress *remote)
{
  static GOnce once = G_ONCE_INIT;
  guint signal = GPOINTER_TO_UINT (g_once (&once, find_connection_signal, local));
  const Supplement supplement = { socket, stream };
  gulong hook = 0;

  if (signal != 0)
    hook = g_signal_add_emission_hook (signal, 0, on_any_request_started, NULL, NULL);

  pending_supplement = &supplement;
  soup_server_accept_iostream (soup, stream, local, remote, NULL);
  pending_supplement = NULL;

  if (hook != 0)
    g_signal_remove_emission_hook (signal, hook);
}
