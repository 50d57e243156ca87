/* SPDX-License-Identifier: MIT */

/* The stream that libsoup sees.
 *
 * A connection may be handed over only if libsoup has no byte of its next request, and libsoup
 * reads ahead without saying so. So the reader never gives more than the rest of a request: it
 * stops at the end of a head and of a chunked body, and other bodies are read exactly.
 *
 * Between requests the link is asleep. libsoup then waits on a source that polls nothing, and the
 * socket is parked with the server until the link wakes it.
 */

#include "gracewell-soup-private.h"

#include <string.h>

/* libsoup reads until it would block, so a client that never pauses would keep the loop, and with
 * it the drain, from running. */
#define READS_PER_TURN 256

/* A source that is rung from its own context, which unlike a ready time takes no system call. */
typedef struct
{
  GSource source;
  gboolean rung;
} Alarm;

struct _GwReader
{
  GInputStream parent_instance;

  GwLink *link;     /* (nullable) */
  Alarm *alarm;     /* (owned) (nullable); what libsoup waits on while the link is asleep */
  SoupServer *soup; /* (nullable); set once the reader is dismissed */
  GArray *muted;    /* (owned) (nullable); the handlers that a dismissal has blocked */
  guint n_reads;    /* Since the last that would block */
};

static void gw_reader_pollable_init (GPollableInputStreamInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (GwReader,
                               gw_reader,
                               G_TYPE_INPUT_STREAM,
                               G_IMPLEMENT_INTERFACE (G_TYPE_POLLABLE_INPUT_STREAM,
                                                      gw_reader_pollable_init))

static G_DEFINE_QUARK (gracewell_soup_input, input)
static G_DEFINE_QUARK (gracewell_soup_output, output)

static GInputStream *
get_base_input (GwLink *link)
{
  return g_io_stream_get_input_stream (gw_link_get_stream (link));
}

/* Returns how much of @input libsoup may have now. */
static gsize
measure (GwLink *link, const guint8 *input, gsize length)
{
  if (link->stolen)
    return length;
  if (link->msg == NULL || soup_server_message_get_method (link->msg) == NULL)
    return gw_framing_scan_head (&link->framing, input, length);

  SoupMessageHeaders *headers = soup_server_message_get_request_headers (link->msg);

  return soup_message_headers_get_encoding (headers) == SOUP_ENCODING_CHUNKED
             ? gw_framing_scan_chunks (&link->framing, input, length)
             : length;
}

static gssize
read_link (GwLink *link,
           guint8 *buffer,
           gsize count,
           gboolean blocking,
           GCancellable *cancellable,
           GError **error)
{
  if (link->unread->len > 0)
    {
      gsize length = measure (link, link->unread->data, MIN (count, link->unread->len));

      memcpy (buffer, link->unread->data, length);
      g_byte_array_remove_range (link->unread, 0, length);
      return length;
    }

  gssize n_read =
      g_pollable_stream_read (get_base_input (link), buffer, count, blocking, cancellable, error);

  if (n_read <= 0)
    return n_read;

  gsize length = measure (link, buffer, n_read);

  g_byte_array_append (link->unread, buffer + length, n_read - length);
  return length;
}

/* libsoup 3.2 leaks a connection that ends between requests, so a dismissed reader begins one with
 * a line break and then fails. That is no request, and the program is not told of it. */
static gssize
read_dismissal (GwReader *self, guint8 *buffer)
{
  guint started = g_signal_lookup ("request-started", SOUP_TYPE_SERVER);
  gulong handler;

  self->muted = g_array_new (FALSE, FALSE, sizeof handler);
  while ((handler = g_signal_handler_find (self->soup, G_SIGNAL_MATCH_ID | G_SIGNAL_MATCH_UNBLOCKED,
                                           started, 0, NULL, NULL, NULL)) != 0)
    {
      g_signal_handler_block (self->soup, handler);
      g_array_append_val (self->muted, handler);
    }

  *buffer = '\n';
  return 1;
}

/* libsoup closes the stream in the same turn of the loop as it reads the dismissal. */
static void
unmute (GwReader *self)
{
  g_autoptr (GArray) muted = g_steal_pointer (&self->muted);

  for (guint i = 0; muted != NULL && i < muted->len; i++)
    g_signal_handler_unblock (self->soup, g_array_index (muted, gulong, i));
  self->soup = NULL;
}

static gssize
read_any (GwReader *self,
          guint8 *buffer,
          gsize count,
          gboolean blocking,
          GCancellable *cancellable,
          GError **error)
{
  GwLink *link = self->muted == NULL ? self->link : NULL;
  g_autoptr (GError) cause = NULL;
  gssize length = -1;

  if (link == NULL || g_atomic_int_get (&link->cut))
    g_set_error_literal (&cause, G_IO_ERROR, G_IO_ERROR_CLOSED, "The server ended the connection");
  else if (link->asleep)
    g_set_error_literal (&cause, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK, "No request yet");
  else if ((length = read_link (link, buffer, count, blocking, cancellable, &cause)) >= 0)
    {
      gw_host_watch (link, buffer, length);
      return length;
    }

  /* To libsoup, a request begins only when its first line is whole. */
  if (link != NULL && !link->framing.has_line && !link->stolen &&
      cause->code != G_IO_ERROR_WOULD_BLOCK)
    self->soup = link->adapter->soup;
  if (self->soup != NULL && self->muted == NULL)
    return read_dismissal (self, buffer);

  g_propagate_error (error, g_steal_pointer (&cause));
  return length;
}

static gssize
read_blocking (
    GInputStream *stream, void *buffer, gsize count, GCancellable *cancellable, GError **error)
{
  return read_any (GW_READER (stream), buffer, count, TRUE, cancellable, error);
}

static gssize
read_nonblocking (GPollableInputStream *stream, void *buffer, gsize count, GError **error)
{
  GwReader *self = GW_READER (stream);
  gssize length = -1;

  /* A dismissal has to end in the turn in which it began. */
  if (++self->n_reads > READS_PER_TURN && self->muted == NULL)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK, "Others have a turn");
  else
    length = read_any (self, buffer, count, FALSE, NULL, error);

  if (length < 0)
    self->n_reads = 0;
  return length;
}

static gboolean
is_readable (GPollableInputStream *stream)
{
  GwLink *link = GW_READER (stream)->link;

  return link == NULL ||
         (!link->asleep &&
          (link->unread->len > 0 ||
           g_pollable_input_stream_is_readable (G_POLLABLE_INPUT_STREAM (get_base_input (link)))));
}

static gboolean
prepare_alarm (GSource *source, int *timeout)
{
  return ((Alarm *) source)->rung;
}

static gboolean
dispatch_alarm (GSource *source, GSourceFunc func, gpointer data)
{
  return G_SOURCE_CONTINUE;
}

static void
clear_alarm (GwReader *self)
{
  if (self->alarm != NULL)
    g_source_unref (&g_steal_pointer (&self->alarm)->source);
}

static void
set_alarm (GwReader *self, GSource *parent)
{
  static GSourceFuncs funcs = { .prepare = prepare_alarm, .dispatch = dispatch_alarm };

  clear_alarm (self);
  self->alarm = (Alarm *) g_source_new (&funcs, sizeof (Alarm));
  g_source_add_child_source (parent, &self->alarm->source);
}

static GSource *
create_source (GPollableInputStream *stream, GCancellable *cancellable)
{
  GwReader *self = GW_READER (stream);
  GwLink *link = self->link;

  if (link != NULL && !link->asleep && link->unread->len == 0)
    {
      g_autoptr (GSource) base = g_pollable_input_stream_create_source (
          G_POLLABLE_INPUT_STREAM (get_base_input (link)), NULL);

      return g_pollable_source_new_full (self, base, cancellable);
    }

  GSource *source = g_pollable_source_new_full (self, NULL, cancellable);

  if (link == NULL || !link->asleep)
    {
      g_source_set_ready_time (source, 0);
      return source;
    }

  set_alarm (self, source);
  gw_link_advance (link, FALSE);
  return source;
}

static void
gw_reader_pollable_init (GPollableInputStreamInterface *iface)
{
  iface->is_readable = is_readable;
  iface->create_source = create_source;
  iface->read_nonblocking = read_nonblocking;
}

static void
gw_reader_class_init (GwReaderClass *klass)
{
  G_INPUT_STREAM_CLASS (klass)->read_fn = read_blocking;
}

static void
gw_reader_init (GwReader *self)
{
}

GwLink *
gw_reader_get_link (GwReader *self)
{
  return self != NULL ? self->link : NULL;
}

void
gw_reader_wake (GwReader *self)
{
  if (self->alarm != NULL)
    self->alarm->rung = TRUE;
}

/* Parts the reader from its link. With @dismiss, libsoup is made to forget an idle connection. */
void
gw_reader_detach (GwReader *self, gboolean dismiss)
{
  if (dismiss && self->link->asleep)
    {
      self->soup = self->link->adapter->soup;
      gw_reader_wake (self);
    }

  clear_alarm (self);
  self->link = NULL;
}

static GInputStream *
get_input_stream (GIOStream *stream)
{
  return g_object_get_qdata (G_OBJECT (stream), input_quark ());
}

static GOutputStream *
get_output_stream (GIOStream *stream)
{
  return g_object_get_qdata (G_OBJECT (stream), output_quark ());
}

static gboolean
close_stream (GIOStream *stream, GCancellable *cancellable, GError **error)
{
  GwReader *reader = GW_READER (get_input_stream (stream));

  if (reader->link != NULL)
    gw_link_close (reader->link);
  unmute (reader);
  return TRUE;
}

static void
close_stream_async (GIOStream *stream,
                    int priority,
                    GCancellable *cancellable,
                    GAsyncReadyCallback callback,
                    gpointer user_data)
{
  g_autoptr (GTask) task = g_task_new (stream, NULL, callback, user_data);

  g_task_return_boolean (task, close_stream (stream, NULL, NULL));
}

/* As with a GSocketConnection, a stolen stream that is dropped leaves the socket to whoever else
 * has a reference. */
static void
dispose_stream (GObject *object)
{
  GwReader *reader = GW_READER (get_input_stream (G_IO_STREAM (object)));

  if (reader->link != NULL && reader->link->tls == NULL)
    gw_link_free (reader->link);
  G_OBJECT_CLASS (g_type_class_peek_parent (G_OBJECT_GET_CLASS (object)))->dispose (object);
}

static void
forward_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  GwReader *reader = GW_READER (get_input_stream (G_IO_STREAM (object)));

  if (reader->link != NULL)
    g_object_get_property (G_OBJECT (reader->link->tls), property->name, value);
}

static void
ignore_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
}

static void
stream_class_init (gpointer klass, gpointer data)
{
  guint n_properties;
  g_autofree GParamSpec **properties = g_object_class_list_properties (klass, &n_properties);

  G_OBJECT_CLASS (klass)->dispose = dispose_stream;
  G_OBJECT_CLASS (klass)->get_property = forward_property;
  G_OBJECT_CLASS (klass)->set_property = ignore_property;
  for (guint i = 0; i < n_properties; i++)
    if (properties[i]->owner_type == G_TYPE_TLS_CONNECTION)
      g_object_class_override_property (klass, i + 1, properties[i]->name);

  G_IO_STREAM_CLASS (klass)->get_input_stream = get_input_stream;
  G_IO_STREAM_CLASS (klass)->get_output_stream = get_output_stream;
  G_IO_STREAM_CLASS (klass)->close_fn = close_stream;
  G_IO_STREAM_CLASS (klass)->close_async = close_stream_async;
}

static gpointer
register_stream (gpointer parent)
{
  GTypeQuery query;

  g_type_class_unref (g_type_class_ref (GPOINTER_TO_SIZE (parent)));
  g_type_query (GPOINTER_TO_SIZE (parent), &query);

  g_autofree char *name = g_strconcat ("GracewellSoup", query.type_name, NULL);

  return GSIZE_TO_POINTER (g_type_register_static_simple (
      query.type, g_intern_string (name), query.class_size, stream_class_init, query.instance_size,
      NULL, G_TYPE_FLAG_FINAL));
}

/* Makes @link's reader, and a stream around it. libsoup tells HTTPS by the stream's type, so the
 * one class is registered under two parents. */
GIOStream *
gw_stream_new (GwLink *link)
{
  static GOnce plain = G_ONCE_INIT;
  static GOnce secure = G_ONCE_INIT;
  GOnce *once = link->tls != NULL ? &secure : &plain;
  GType parent = link->tls != NULL ? G_TYPE_TLS_CONNECTION : G_TYPE_IO_STREAM;
  GType type = GPOINTER_TO_SIZE (g_once (once, register_stream, GSIZE_TO_POINTER (parent)));
  GObject *stream = g_object_new (type, NULL);
  GOutputStream *output = g_io_stream_get_output_stream (gw_link_get_stream (link));

  link->reader = g_object_new (GW_TYPE_READER, NULL);
  link->reader->link = link;
  g_object_set_qdata_full (stream, input_quark (), g_object_ref (link->reader), g_object_unref);
  g_object_set_qdata_full (stream, output_quark (), g_object_ref (output), g_object_unref);
  return G_IO_STREAM (stream);
}
