/* SPDX-License-Identifier: MIT */

/* A server for tests, which prints what happens to it. SIGUSR1 releases whatever waits.
 *
 * As --kind=soup it serves the paths in handle(), and its PID at any other.
 * As --kind=service or threaded it answers one line on each connection.
 */

#include "drive.h"

#include <gio/gunixsocketaddress.h>
#include <glib-unix.h>
#include <gracewell-soup.h>
#include <stdio.h>

constexpr int BIG_SIZE = 16 * 1024 * 1024;

static char *kind;
static char **addresses;
static char *name;
static char *own;
static char *certificate;
static char *fail_if;
static gboolean own_later;
static gboolean client_certificate;
static gboolean slow_start;
static gboolean no_health;
static gboolean stopped;
static gboolean upgrades;
static int socket_timeout;

static const GOptionEntry options[] = {
  { "kind", 0, 0, G_OPTION_ARG_STRING, &kind, "soup, service or threaded" },
  { "listen", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &addresses, "An address for the library, or -" },
  { "name", 0, 0, G_OPTION_ARG_STRING, &name, "The name of those listeners" },
  { "own", 0, 0, G_OPTION_ARG_FILENAME, &own, "A path or loopback port to listen on by itself" },
  { "own-later", 0, 0, G_OPTION_ARG_NONE, &own_later, "Do that after the library was told" },
  { "tls", 0, 0, G_OPTION_ARG_FILENAME, &certificate, "A PEM file with certificate and key" },
  { "client-certificate", 0, 0, G_OPTION_ARG_NONE, &client_certificate, "Require one" },
  { "slow-start", 0, 0, G_OPTION_ARG_NONE, &slow_start, "Wait in a start hook" },
  { "fail-if", 0, 0, G_OPTION_ARG_FILENAME, &fail_if, "Wait, then fail, if this can be removed" },
  { "no-health", 0, 0, G_OPTION_ARG_NONE, &no_health, "Have no health endpoint" },
  { "stopped", 0, 0, G_OPTION_ARG_NONE, &stopped, "Stop the socket service at once" },
  { "upgrades", 0, 0, G_OPTION_ARG_NONE, &upgrades, "Enable upgrades" },
  { "timeout", 0, 0, G_OPTION_ARG_INT, &socket_timeout, "Give each request's socket this timeout" },
  G_OPTION_ENTRY_NULL,
};

static GracewellServer *server;
static GracewellWork *starting;
static GSList *paused;
static GAsyncQueue *releases;
static guint n_started;
static guint n_pieces;

static void
say (const char *text)
{
  printf ("%s\n", text);
  fflush (stdout);
}

static void
say_address (GSocketAddress *address)
{
  g_autofree char *text = g_strdup_printf (
      "listening %u", G_IS_INET_SOCKET_ADDRESS (address)
                          ? g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (address))
                          : 0);

  say (text);
}

static void
reply (SoupServerMessage *msg, char *text)
{
  soup_server_message_set_response (msg, "text/plain", SOUP_MEMORY_TAKE, text, strlen (text));
}

static void
end_stream (SoupServerMessage *msg)
{
  SoupMessageBody *body = soup_server_message_get_response_body (msg);

  soup_message_body_append (body, SOUP_MEMORY_STATIC, "last", strlen ("last"));
  soup_message_body_complete (body);
  soup_server_message_unpause (msg);
}

static char *
describe_peer (SoupServerMessage *msg)
{
  GSocket *socket = soup_server_message_get_socket (msg);
  g_autoptr (GCredentials) credentials = g_socket_get_credentials (socket, NULL);

  return g_strdup_printf ("%s pid=%d host=%s certificate=%d started=%u",
                          g_uri_get_scheme (soup_server_message_get_uri (msg)),
                          credentials ? g_credentials_get_unix_pid (credentials, NULL) : 0,
                          soup_server_message_get_remote_host (msg) ?: "none",
                          soup_server_message_get_tls_peer_certificate (msg) != NULL, n_started);
}

/* As a program with an idle timeout of its own does. */
static gboolean
hang_up (gpointer socket)
{
  g_socket_close (socket, NULL);
  return G_SOURCE_REMOVE;
}

static void listen_by_itself (GObject *program, const char *where);

static void
handle (SoupServer *soup, SoupServerMessage *msg, const char *path, GHashTable *query, void *data)
{
  SoupMessageBody *body = soup_server_message_get_response_body (msg);

  soup_server_message_set_status (msg, SOUP_STATUS_OK, NULL);
  if (g_str_equal (path, "/echo"))
    soup_message_body_append (body, SOUP_MEMORY_COPY,
                              soup_server_message_get_request_body (msg)->data,
                              soup_server_message_get_request_body (msg)->length);
  else if (g_str_equal (path, "/big"))
    reply (msg, g_strnfill (BIG_SIZE, 'x'));
  else if (g_str_equal (path, "/upload"))
    reply (msg, g_strdup_printf ("%u", n_pieces));
  else if (g_str_equal (path, "/peer"))
    reply (msg, describe_peer (msg));
  else if (g_str_equal (path, "/stream") || g_str_equal (path, "/endless"))
    {
      soup_message_headers_set_encoding (soup_server_message_get_response_headers (msg),
                                         SOUP_ENCODING_CHUNKED);
      soup_message_body_append (body, SOUP_MEMORY_STATIC, "first", strlen ("first"));
    }
  else
    reply (msg, g_strdup_printf ("%d", getpid ()));

  if (g_str_equal (path, "/error"))
    soup_server_message_set_status (msg, SOUP_STATUS_INTERNAL_SERVER_ERROR, NULL);
  if (g_str_equal (path, "/hang-up"))
    g_idle_add_full (G_PRIORITY_DEFAULT_IDLE, hang_up,
                     g_object_ref (soup_server_message_get_socket (msg)), g_object_unref);
  if (g_str_equal (path, "/listen"))
    listen_by_itself (G_OBJECT (soup), "0");
  if (g_str_equal (path, "/disconnect"))
    g_idle_add_once ((GSourceOnceFunc) soup_server_disconnect, soup);
  if (g_str_equal (path, "/stream"))
    g_signal_connect_object (server, "draining", G_CALLBACK (end_stream), msg, G_CONNECT_SWAPPED);
  if (g_str_equal (path, "/wait"))
    {
      soup_server_message_pause (msg);
      paused = g_slist_prepend (paused, g_object_ref (msg));
      say ("waiting");
    }
}

static void
count_piece (void)
{
  n_pieces++;
}

static void
begin_upload (
    SoupServer *soup, SoupServerMessage *msg, const char *path, GHashTable *query, void *data)
{
  soup_message_body_set_accumulate (soup_server_message_get_request_body (msg), FALSE);
  g_signal_connect (msg, "got-chunk", count_piece, NULL);
}

static void
echo_message (SoupWebsocketConnection *websocket, int type, GBytes *message)
{
  soup_websocket_connection_send_message (websocket, type, message);
}

static void
handle_websocket (SoupServer *soup,
                  SoupServerMessage *msg,
                  const char *path,
                  SoupWebsocketConnection *websocket,
                  gpointer data)
{
  g_object_set_data_full (G_OBJECT (soup), "websocket", g_object_ref (websocket), g_object_unref);
  g_signal_connect (websocket, "message", G_CALLBACK (echo_message), NULL);
  if (g_str_equal (path, "/socket"))
    gracewell_soup_add_websocket (server, websocket);
}

static gboolean
accept_certificate (void)
{
  return TRUE;
}

static void
request_started (SoupServer *soup, SoupServerMessage *msg)
{
  n_started++;
  if (socket_timeout > 0)
    g_socket_set_timeout (soup_server_message_get_socket (msg), socket_timeout);
  g_signal_connect (msg, "accept-certificate", G_CALLBACK (accept_certificate), NULL);
}

static gboolean
answer_line (GSocketConnection *connection, const char *line, GObject *source)
{
  g_autofree char *text = g_strdup_printf ("%s%s\n", line ?: "", source ? " own" : "");

  g_output_stream_write_all (g_io_stream_get_output_stream (G_IO_STREAM (connection)), text,
                             strlen (text), NULL, NULL, NULL);
  g_io_stream_close (G_IO_STREAM (connection), NULL, NULL);
  return TRUE;
}

static GDataInputStream *
open_lines (GSocketConnection *connection)
{
  say ("incoming");
  return g_data_input_stream_new (g_io_stream_get_input_stream (G_IO_STREAM (connection)));
}

static gboolean
run (GSocketService *service, GSocketConnection *connection, GObject *source)
{
  g_autoptr (GDataInputStream) lines = open_lines (connection);
  g_autofree char *line = g_data_input_stream_read_line (lines, NULL, NULL, NULL);

  answer_line (connection, line, source);
  if (g_strcmp0 (line, "linger") == 0)
    g_async_queue_pop (releases);
  say ("returned");
  return TRUE;
}

/* The connection stays with the service after it is closed, as under a garbage collector. */
static void
line_read (GObject *lines, GAsyncResult *result, gpointer connection)
{
  g_autofree char *line =
      g_data_input_stream_read_line_finish (G_DATA_INPUT_STREAM (lines), result, NULL, NULL);

  answer_line (connection, line, g_object_get_data (connection, "source"));
}

static gboolean
incoming (GSocketService *service, GSocketConnection *connection, GObject *source, GPtrArray *kept)
{
  g_autoptr (GDataInputStream) lines = open_lines (connection);

  g_ptr_array_add (kept, g_object_ref (connection));
  g_object_set_data (G_OBJECT (connection), "source", source);
  g_data_input_stream_read_line_async (lines, G_PRIORITY_DEFAULT, NULL, line_read, connection);
  return TRUE;
}

static GObject *
new_program (GPtrArray *kept)
{
  if (g_strcmp0 (kind, "service") == 0 || g_strcmp0 (kind, "threaded") == 0)
    {
      gboolean threaded = g_str_equal (kind, "threaded");
      GSocketService *service =
          threaded ? g_threaded_socket_service_new (1) : g_socket_service_new ();

      g_signal_connect (service, threaded ? "run" : "incoming",
                        threaded ? G_CALLBACK (run) : G_CALLBACK (incoming), kept);
      if (stopped)
        g_socket_service_stop (service);
      return G_OBJECT (service);
    }

  g_autoptr (GTlsCertificate) tls =
      certificate != NULL ? g_tls_certificate_new_from_file (certificate, NULL) : NULL;
  SoupServer *soup = soup_server_new ("tls-certificate", tls, NULL);

  if (client_certificate)
    soup_server_set_tls_auth_mode (soup, G_TLS_AUTHENTICATION_REQUIRED);
  soup_server_add_handler (soup, NULL, handle, NULL, NULL);
  soup_server_add_handler (soup, "/upload", handle, NULL, NULL);
  soup_server_add_early_handler (soup, "/upload", begin_upload, NULL, NULL);
  soup_server_add_websocket_handler (soup, "/socket", NULL, NULL, handle_websocket, NULL, NULL);
  soup_server_add_websocket_handler (soup, "/deaf-socket", NULL, NULL, handle_websocket, NULL,
                                     NULL);
  g_signal_connect (soup, "request-started", G_CALLBACK (request_started), NULL);
  return G_OBJECT (soup);
}

static void
listen_by_itself (GObject *program, const char *where)
{
  g_autoptr (GSocketAddress) address =
      *where == '/' ? g_unix_socket_address_new (where)
                    : g_inet_socket_address_new_from_string ("127.0.0.1", strtol (where, NULL, 10));
  g_autoptr (GSocket) socket =
      g_socket_new (g_socket_address_get_family (address), G_SOCKET_TYPE_STREAM, 0, NULL);
  g_autoptr (GObject) source = g_object_new (G_TYPE_OBJECT, NULL);

  g_assert_true (g_socket_bind (socket, address, TRUE, NULL) && g_socket_listen (socket, NULL));
  if (SOUP_IS_SERVER (program))
    soup_server_listen_socket (SOUP_SERVER (program), socket,
                               certificate != NULL ? SOUP_SERVER_LISTEN_HTTPS : 0, NULL);
  else
    g_socket_listener_add_socket (G_SOCKET_LISTENER (program), socket, source, NULL);

  g_autoptr (GSocketAddress) bound = g_socket_get_local_address (socket, NULL);

  say_address (bound);
}

static void
listen_at (GracewellLifecycle *lifecycle, const char *text)
{
  g_autoptr (GError) error = NULL;
  GSocket *listener =
      (certificate != NULL ? gracewell_soup_listen_https : gracewell_server_listen) (
          server, name ?: "http", g_str_equal (text, "-") ? NULL : text, &error);
  g_autoptr (GSocketAddress) bound = listener ? g_socket_get_local_address (listener, NULL) : NULL;

  if (listener != NULL)
    say_address (bound);
  else
    gracewell_lifecycle_fail (lifecycle, error);
}

static gboolean
release (gpointer doomed)
{
  g_autoslist (SoupServerMessage) messages = g_steal_pointer (&paused);
  g_autoptr (GracewellWork) work = g_steal_pointer (&starting);
  g_autoptr (GError) error = doomed ? g_error_new (G_IO_ERROR, 0, "as it was told to") : NULL;

  for (GSList *item = messages; item != NULL; item = item->next)
    soup_server_message_unpause (item->data);
  if (work != NULL)
    gracewell_work_finish (work, error);
  g_async_queue_push (releases, releases);
  return G_SOURCE_CONTINUE;
}

static gboolean
start_slowly (GracewellWork *work, gpointer data, GError **error)
{
  starting = gracewell_work_defer (work);
  say ("starting");
  return TRUE;
}

static gboolean
clean_up (GracewellWork *work, gpointer data, GError **error)
{
  say ("cleanup");
  return TRUE;
}

static void
attach (GracewellLifecycle *lifecycle, GObject *program)
{
  if (own != NULL && !own_later)
    listen_by_itself (program, own);

  server = SOUP_IS_SERVER (program)
               ? gracewell_soup_attach (lifecycle, SOUP_SERVER (program))
               : gracewell_lifecycle_add_socket_service (lifecycle, G_SOCKET_SERVICE (program));
  if (SOUP_IS_SERVER (program) && !no_health)
    gracewell_soup_add_health (server, "/health");

  if (own != NULL && own_later)
    listen_by_itself (program, own);
  for (char **address = addresses; address != NULL && *address != NULL; address++)
    listen_at (lifecycle, *address);
}

int
main (int argc, char **argv)
{
  g_autoptr (GOptionContext) parser = g_option_context_new (NULL);

  g_option_context_add_main_entries (parser, options, NULL);
  g_assert_true (g_option_context_parse (parser, &argc, &argv, NULL));

  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GPtrArray) kept = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (GObject) program = new_program (kept);
  gboolean doomed = fail_if != NULL && unlink (fail_if) == 0;

  releases = g_async_queue_new ();
  g_unix_signal_add (SIGUSR1, release, GINT_TO_POINTER (doomed));
  attach (lifecycle, program);
  g_signal_connect_swapped (server, "ready", G_CALLBACK (say), (gpointer) "ready");
  g_signal_connect_swapped (server, "draining", G_CALLBACK (say), (gpointer) "draining");
  if (slow_start || doomed)
    gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, "wait", start_slowly, NULL, NULL);
  gracewell_lifecycle_on_stop (lifecycle, "clean up", clean_up, NULL, NULL);
  if (upgrades)
    gracewell_lifecycle_enable_upgrades (lifecycle);
  return drive_lifecycle (lifecycle);
}
