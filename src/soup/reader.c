/* SPDX-License-Identifier: MIT */

/* The input stream from which libsoup reads, one request at a time.
 *
 * libsoup reads ahead, and what it has read cannot be had back. So this stream stops at the end of
 * the head and at the end of a chunked body. A body of known length libsoup reads exactly.
 */

#include "reader.h"

#include "framing.h"

#include <string.h>

/* libsoup reads until it would block, so a client that never pauses would keep the loop, and with
 * it the drain, from running. */
constexpr int READS_PER_TURN = 256;

typedef enum
{
  MODE_SILENT, /* The next request has yet to come. */
  MODE_HEAD,
  MODE_CHUNKS,
  MODE_EVERYTHING,
  MODE_FAILED,
} Mode;

/* A source that is rung from its own context, which unlike a ready time takes no system call. */
typedef struct
{
  GSource source;
  gboolean rung;
} Alarm;

struct _GwReader
{
  GInputStream parent_instance;

  GwTransport *transport; /* (owned) */
  Alarm *alarm;           /* (owned) (nullable); what libsoup waits on while the stream is silent */

  Mode mode;
  gsize head_left;
  SoupMessageHeaders *headers; /* (owned) (nullable); where libsoup puts the head */
  GwChunks chunks;
  guint n_reads; /* In this turn of the loop */
};

static void gw_reader_pollable_init (GPollableInputStreamInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (GwReader,
                               gw_reader,
                               G_TYPE_INPUT_STREAM,
                               G_IMPLEMENT_INTERFACE (G_TYPE_POLLABLE_INPUT_STREAM,
                                                      gw_reader_pollable_init))

static gssize
set_error (GError **error, GIOErrorEnum code, const char *message)
{
  g_set_error_literal (error, G_IO_ERROR, (int) code, message);
  return -1;
}

/* Moves at most @count bytes of what the transport has already received. */
static gssize
reader_take_input (GwReader *self, void *buffer, gsize count)
{
  const GByteArray *input = gw_transport_get_input (self->transport);
  gsize length = MIN (count, input->len);

  if (length > 0)
    memcpy (buffer, input->data, length);
  gw_transport_use_input (self->transport, length);
  return (gssize) length;
}

static gssize
reader_read_head (GwReader *self, void *buffer, gsize count)
{
  gssize length = reader_take_input (self, buffer, MIN (count, self->head_left));

  self->head_left -= length;
  return length;
}

static gssize
reader_read_chunks (GwReader *self, void *buffer, gsize count, GError **error)
{
  const GByteArray *input = gw_transport_get_input (self->transport);
  gsize length;

  if (self->chunks.part == GW_CHUNKS_ENDED)
    return 0;
  if (input->len == 0 && !gw_reader_met_malformed_body (self))
    {
      gssize received = gw_transport_receive (self->transport, error);

      /* libsoup 3.2 would take a body that breaks off between chunks for a whole one. */
      if (received == 0)
        return set_error (error, G_IO_ERROR_PARTIAL_INPUT, "The body broke off");
      if (received < 0)
        return -1;
    }

  gsize used =
      gw_chunks_copy (&self->chunks, input->data, MIN (count, input->len), buffer, &length);

  gw_transport_use_input (self->transport, used);
  if (length > 0)
    return (gssize) length;
  if (gw_reader_met_malformed_body (self))
    return set_error (error, G_IO_ERROR_INVALID_DATA, "The chunked body is malformed");
  return set_error (error, G_IO_ERROR_WOULD_BLOCK, "No data yet");
}

/* Goes on to the body that libsoup has found in the head. If it reads on although there is none, it
 * has not taken the head for whole, and so meets the end of the input. */
static void
reader_begin_body (GwReader *self)
{
  SoupEncoding encoding = soup_message_headers_get_encoding (self->headers);

  if (encoding == SOUP_ENCODING_CHUNKED)
    self->mode = MODE_CHUNKS;
  else if (encoding == SOUP_ENCODING_CONTENT_LENGTH)
    self->mode = MODE_EVERYTHING;
}

static gssize
reader_read (GwReader *self,
             void *buffer,
             gsize count,
             gboolean blocking,
             GCancellable *cancellable,
             GError **error)
{
  if (self->mode == MODE_HEAD && self->head_left == 0 && self->headers != NULL)
    reader_begin_body (self);

  switch (self->mode)
    {
    case MODE_SILENT:
      return set_error (error, G_IO_ERROR_WOULD_BLOCK, "No request yet");
    case MODE_HEAD:
      return reader_read_head (self, buffer, count);
    case MODE_CHUNKS:
      return reader_read_chunks (self, buffer, count, error);
    case MODE_EVERYTHING:
      if (gw_transport_get_input (self->transport)->len > 0)
        return reader_take_input (self, buffer, count);
      return g_pollable_stream_read (
          G_INPUT_STREAM (gw_transport_get_input_stream (self->transport)), buffer, count, blocking,
          cancellable, error);
    case MODE_FAILED:
    default:
      return set_error (error, G_IO_ERROR_CLOSED, "The server ended the connection");
    }
}

static gssize
gw_reader_read_blocking (
    GInputStream *stream, void *buffer, gsize count, GCancellable *cancellable, GError **error)
{
  return reader_read (GW_READER (stream), buffer, count, TRUE, cancellable, error);
}

static gssize
gw_reader_read_nonblocking (GPollableInputStream *stream, void *buffer, gsize count, GError **error)
{
  GwReader *self = GW_READER (stream);
  gssize length;

  if (++self->n_reads > READS_PER_TURN)
    length = set_error (error, G_IO_ERROR_WOULD_BLOCK, "Other connections have a turn");
  else
    length = reader_read (self, buffer, count, FALSE, NULL, error);

  if (length < 0)
    self->n_reads = 0;
  return length;
}

/* Whether a read would return without asking the socket. */
static gboolean
reader_has_answer (GwReader *self)
{
  return self->mode == MODE_HEAD || self->mode == MODE_FAILED ||
         g_socket_is_closed (gw_transport_get_socket (self->transport)) ||
         gw_reader_met_malformed_body (self) || gw_transport_get_input (self->transport)->len > 0;
}

static gboolean
gw_reader_is_readable (GPollableInputStream *stream)
{
  GwReader *self = GW_READER (stream);

  return self->mode != MODE_SILENT &&
         (reader_has_answer (self) ||
          g_pollable_input_stream_is_readable (gw_transport_get_input_stream (self->transport)));
}

static gboolean
alarm_prepare (GSource *source, int *timeout)
{
  return ((Alarm *) source)->rung;
}

static gboolean
alarm_dispatch (GSource *source, GSourceFunc func, gpointer data)
{
  return G_SOURCE_CONTINUE;
}

static void
reader_clear_alarm (GwReader *self)
{
  if (self->alarm != NULL)
    g_source_unref (&g_steal_pointer (&self->alarm)->source);
}

static void
reader_set_alarm (GwReader *self, GSource *parent)
{
  static GSourceFuncs funcs = { .prepare = alarm_prepare, .dispatch = alarm_dispatch };

  reader_clear_alarm (self);
  self->alarm = (Alarm *) g_source_new (&funcs, sizeof (Alarm));
  g_source_add_child_source (parent, &self->alarm->source);
}

static GSource *
gw_reader_create_source (GPollableInputStream *stream, GCancellable *cancellable)
{
  GwReader *self = GW_READER (stream);

  /* libsoup wraps this in a source of its own stream, so which stream it names does not matter. */
  if (self->mode != MODE_SILENT && !reader_has_answer (self))
    return g_pollable_input_stream_create_source (gw_transport_get_input_stream (self->transport),
                                                  cancellable);

  GSource *source = g_pollable_source_new_full (self, NULL, cancellable);

  if (self->mode == MODE_SILENT)
    reader_set_alarm (self, source);
  else
    g_source_set_ready_time (source, 0);
  return source;
}

static void
gw_reader_pollable_init (GPollableInputStreamInterface *iface)
{
  iface->is_readable = gw_reader_is_readable;
  iface->create_source = gw_reader_create_source;
  iface->read_nonblocking = gw_reader_read_nonblocking;
}

static void
gw_reader_finalize (GObject *object)
{
  GwReader *self = GW_READER (object);

  g_clear_pointer (&self->headers, soup_message_headers_unref);
  reader_clear_alarm (self);
  gw_transport_unref (self->transport);

  G_OBJECT_CLASS (gw_reader_parent_class)->finalize (object);
}

static void
gw_reader_class_init (GwReaderClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = gw_reader_finalize;
  G_INPUT_STREAM_CLASS (klass)->read_fn = gw_reader_read_blocking;
}

static void
gw_reader_init (GwReader *self)
{
}

/* Makes a stream that is silent until a request is begun. */
GwReader *
gw_reader_new (GwTransport *transport)
{
  GwReader *self = g_object_new (GW_TYPE_READER, NULL);

  self->transport = gw_transport_ref (transport);
  return self;
}

/* Gives out the request that the transport's input begins with. */
void
gw_reader_begin_request (GwReader *self, gsize head_length)
{
  self->mode = MODE_HEAD;
  self->head_left = head_length;
  self->chunks = (GwChunks){};
  if (self->alarm != NULL)
    self->alarm->rung = TRUE;
}

/* Says where libsoup parses the head to. */
void
gw_reader_set_headers (GwReader *self, SoupMessageHeaders *headers)
{
  g_clear_pointer (&self->headers, soup_message_headers_unref);
  self->headers = soup_message_headers_ref (headers);
}

void
gw_reader_end_request (GwReader *self)
{
  g_clear_pointer (&self->headers, soup_message_headers_unref);
  self->n_reads = 0;
  if (self->mode != MODE_FAILED)
    self->mode = MODE_SILENT;
}

/* For a connection that no longer speaks HTTP. */
void
gw_reader_give_everything (GwReader *self)
{
  if (self->mode != MODE_FAILED)
    self->mode = MODE_EVERYTHING;
}

void
gw_reader_fail (GwReader *self)
{
  self->mode = MODE_FAILED;
}

gboolean
gw_reader_met_malformed_body (GwReader *self)
{
  return self->chunks.part == GW_CHUNKS_MALFORMED;
}
