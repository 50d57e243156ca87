/* SPDX-License-Identifier: MIT */

/* A server with a protocol of its own, whose sessions outlive a restart or an upgrade.
 *
 * A client sends a number on each line, and gets back the total of its session:
 *
 *   line-server 127.0.0.1:7070
 *   nc 127.0.0.1 7070
 */

#include <gracewell.h>

#define MAX_LINE 64

/* A session is the total and the line so far. The next release will read it too, so it is text
 * with a version. */
#define SESSION_VERSION "1 "

typedef struct
{
  gint64 total;
  GString *line;
} Session;

static gboolean
load_session (Session *session, GBytes *state)
{
  if (state == NULL)
    return TRUE;

  g_autofree char *text = g_strndup (g_bytes_get_data (state, NULL), g_bytes_get_size (state));
  char *rest;

  if (text == NULL || !g_str_has_prefix (text, SESSION_VERSION))
    return FALSE;

  session->total = g_ascii_strtoll (text + strlen (SESSION_VERSION), &rest, 10);
  g_string_assign (session->line, rest + (*rest == ' '));
  return TRUE;
}

static GBytes *
save_session (const Session *session)
{
  char *text = g_strdup_printf (SESSION_VERSION "%" G_GINT64_FORMAT " %s", session->total,
                                session->line->str);

  return g_bytes_new_take (text, strlen (text));
}

static void
answer_line (Session *session, GString *reply)
{
  gint64 number;

  if (session->line->len <= MAX_LINE &&
      g_ascii_string_to_signed (g_strstrip (session->line->str), 10, -G_MAXINT32, G_MAXINT32,
                                &number, NULL))
    g_string_append_printf (reply, "%" G_GINT64_FORMAT "\n", session->total += number);
  else
    g_string_append (reply, "error: not a whole number of up to 32 bits\n");
  g_string_truncate (session->line, 0);
}

/* Answers what the client has sent so far, and returns whether the connection goes on. */
static gboolean
answer (Session *session, GSocketConnection *connection)
{
  GSocket *socket = g_socket_connection_get_socket (connection);
  g_autoptr (GString) reply = g_string_new (NULL);
  g_autoptr (GError) error = NULL;
  char input[4096];
  gssize length = g_socket_receive_with_blocking (socket, input, sizeof input, FALSE, NULL, &error);

  if (length <= 0)
    return g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);

  for (gssize i = 0; i < length; i++)
    if (input[i] == '\n')
      answer_line (session, reply);
    else if (session->line->len <= MAX_LINE)
      g_string_append_c (session->line, input[i] != '\0' ? input[i] : '?');

  /* A client that does not read its answers may not keep a thread. */
  g_socket_set_timeout (socket, 10);
  return g_output_stream_write_all (g_io_stream_get_output_stream (G_IO_STREAM (connection)),
                                    reply->str, reply->len, NULL, NULL, NULL);
}

static gboolean
run (GThreadedSocketService *service, GSocketConnection *connection, GObject *source, gpointer data)
{
  GracewellServer *server = data;
  GSocket *socket = g_socket_connection_get_socket (connection);
  g_autoptr (GString) line = g_string_new (NULL);
  Session session = { 0, line };

  if (load_session (&session, gracewell_server_get_state (server, socket)) &&
      answer (&session, connection))
    {
      g_autoptr (GBytes) state = save_session (&session);

      gracewell_server_park (server, socket, state);
    }

  return TRUE;
}

int
main (int argc, char **argv)
{
  if (argc > 2 || (argc == 2 && argv[1][0] == '-'))
    {
      g_printerr ("Usage: line-server [ADDRESS]\n");
      return 2;
    }

  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GSocketService) service = g_threaded_socket_service_new (4);
  GracewellServer *server = gracewell_lifecycle_add_socket_service (lifecycle, service);
  g_autoptr (GError) error = NULL;

  gracewell_lifecycle_enable_upgrades (lifecycle);
  g_signal_connect (service, "run", G_CALLBACK (run), server);
  if (!gracewell_server_listen (server, "lines", argv[1], &error))
    gracewell_lifecycle_fail (lifecycle, error);

  return gracewell_lifecycle_run (lifecycle);
}
