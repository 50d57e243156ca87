/* SPDX-License-Identifier: MIT */

/* A server for tests, whose sessions are parked between requests. It prints "ready", "draining" and
 * "listening PORT", and answers a datagram with its PID.
 *
 * A request is a line that arrives whole. The answer is "PID COUNT", where COUNT is the number of
 * requests in the session. Some lines do more: see obey(). A pinned session that is answered during
 * the drain gets "PID COUNT reconnect", and is closed.
 */

#include "drive.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

static char *kind;
static char **addresses;
static char *datagram_address;
static gboolean clears_environment;
static gboolean nests;
static gboolean upgrades;
static int idle_msec;

static const GOptionEntry options[] = {
  { "kind", 0, 0, G_OPTION_ARG_STRING, &kind, "plugged, service or threaded" },
  { "listen", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &addresses, "An address, or -" },
  { "datagram", 0, 0, G_OPTION_ARG_FILENAME, &datagram_address, "The same for datagrams" },
  { "listen-fds", 0, 0, G_OPTION_ARG_NONE, &clears_environment, "Call sd_listen_fds (1) first" },
  { "nest", 0, 0, G_OPTION_ARG_NONE, &nests, "Run a nested loop when draining begins" },
  { "idle", 0, 0, G_OPTION_ARG_INT, &idle_msec, "An idle timeout, in milliseconds" },
  { "upgrades", 0, 0, G_OPTION_ARG_NONE, &upgrades, "Enable upgrades" },
  G_OPTION_ENTRY_NULL,
};

static GracewellLifecycle *lifecycle;
static GracewellServer *server;
static GSocket *last_listener;
static int is_draining; /* atomic */

static void
say (const char *text)
{
  printf ("%s\n", text);
  fflush (stdout);
}

static void
listen_at (const char *address, GSocketType type)
{
  g_autoptr (GError) error = NULL;
  const char *given = g_str_equal (address, "-") ? NULL : address;

  if (type == G_SOCKET_TYPE_DATAGRAM)
    last_listener = gracewell_server_listen_datagram (server, "sessions", given, &error);
  else
    last_listener = gracewell_server_listen (server, "sessions", given, &error);

  if (last_listener == NULL)
    {
      gracewell_lifecycle_fail (lifecycle, error);
      return;
    }

  g_autoptr (GSocketAddress) bound = g_socket_get_local_address (last_listener, NULL);
  g_autofree char *text = g_strdup_printf (
      "listening %u", G_IS_INET_SOCKET_ADDRESS (bound)
                          ? g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (bound))
                          : 0);

  say (text);
}

static void
move_listener (const char *address)
{
  GSocket *old_listener = last_listener;

  listen_at (address, G_SOCKET_TYPE_STREAM);
  gracewell_server_remove_listener (server, old_listener);
}

/* Blocks until the client sends more. */
static void
wait_for_client (GSocket *socket)
{
  char line[64];

  say ("waiting");
  g_socket_receive (socket, line, sizeof line, NULL, NULL);
}

static void
keep_one (const char *name)
{
  g_autoptr (GError) error = NULL;
  int fd = open ("/dev/null", O_RDONLY | O_CLOEXEC);

  say (gracewell_lifecycle_keep_fd (lifecycle, name, fd, &error) ? "kept" : error->message);
  close (fd);
}

static void
look_for_one (const char *name)
{
  int fd = gracewell_lifecycle_dup_kept_fd (lifecycle, name);

  say (fd >= 0 ? "found yes" : "found no");
  if (fd >= 0)
    close (fd);
}

static void
hold_briefly (void)
{
  g_autoptr (GracewellWork) hold = gracewell_lifecycle_hold (lifecycle, "transaction", NULL);

  say (hold != NULL ? "hold admitted" : "hold refused");
}

/* Returns the size for the session's state, or 0 to close the connection. */
static gsize
obey (GSocket *socket, const char *command, const char *argument)
{
  if (g_str_equal (command, "pin"))
    {
      gracewell_server_pin (server, socket);
      g_object_set_data (G_OBJECT (socket), "pinned", socket);
    }
  else if (g_str_equal (command, "wait"))
    wait_for_client (socket);
  else if (g_str_equal (command, "listen"))
    listen_at (argument, G_SOCKET_TYPE_STREAM);
  else if (g_str_equal (command, "remove"))
    gracewell_server_remove_listener (server, last_listener);
  else if (g_str_equal (command, "move"))
    move_listener (argument);
  else if (g_str_equal (command, "keep"))
    keep_one (argument);
  else if (g_str_equal (command, "find"))
    look_for_one (argument);
  else if (g_str_equal (command, "forget"))
    gracewell_lifecycle_forget_fd (lifecycle, argument);
  else if (g_str_equal (command, "hold"))
    hold_briefly ();
  else if (g_str_equal (command, "hog"))
    while (dup (STDOUT_FILENO) >= 0)
      continue;
  else if (g_str_equal (command, "grow"))
    return g_ascii_strtoull (argument, NULL, 10);
  else if (g_str_equal (command, "share")) /* as a server does that gives it to a child */
    return dup (g_socket_get_fd (socket)) < 0;

  return sizeof (guint);
}

static void
serve (GSocket *socket)
{
  g_autoptr (GError) error = NULL;
  GBytes *old_state = gracewell_server_get_state (server, socket);
  char line[512] = "";

  if (g_socket_receive_with_blocking (socket, line, sizeof line - 1, FALSE, NULL, &error) <= 0)
    {
      if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK))
        gracewell_server_park (server, socket, old_state);
      return;
    }

  gboolean is_known = old_state != NULL && g_bytes_get_size (old_state) > 0;
  guint count = 1 + (is_known ? *(const guint *) g_bytes_get_data (old_state, NULL) : 0);
  g_auto (GStrv) words = g_strsplit (g_strchomp (line), " ", 2);
  gsize size = obey (socket, words[0], words[1]);
  gboolean is_last =
      g_atomic_int_get (&is_draining) && g_object_get_data (G_OBJECT (socket), "pinned");
  g_autofree char *answer =
      g_strdup_printf ("%d %u%s\n", getpid (), count, is_last ? " reconnect" : "");

  g_socket_send (socket, answer, strlen (answer), NULL, NULL);
  if (size == 0 || is_last)
    return;

  g_autoptr (GBytes) state =
      g_bytes_new_take (memcpy (g_malloc0 (size), &count, sizeof count), size);

  gracewell_server_park (server, socket, state);
}

static gboolean
serve_connection (GSocketService *service, GSocketConnection *connection)
{
  serve (g_socket_connection_get_socket (connection));
  return TRUE;
}

static void
serve_socket (GracewellServer *sender, GSocket *socket)
{
  serve (socket);
}

static void
answer_datagram (GracewellServer *sender, GSocket *socket)
{
  g_autoptr (GSocketAddress) client = NULL;
  g_autofree char *answer = g_strdup_printf ("%d", getpid ());
  char ignored[64];

  g_socket_set_blocking (socket, FALSE);
  if (g_socket_receive_from (socket, &client, ignored, sizeof ignored, NULL, NULL) >= 0)
    g_socket_send_to (socket, client, answer, strlen (answer), NULL, NULL);
}

static gboolean
quit_loop (gpointer loop)
{
  g_main_loop_quit (loop);
  return G_SOURCE_REMOVE;
}

static void
begin_draining (void)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);

  g_atomic_int_set (&is_draining, TRUE);
  say ("draining");
  if (!nests)
    return;

  /* Long enough for an idle connection's grace to end. */
  g_timeout_add (400, quit_loop, loop);
  g_main_loop_run (loop);
}

static GracewellServer *
make_server (void)
{
  if (kind == NULL || g_str_equal (kind, "plugged"))
    {
      g_autoptr (GracewellServer) plugged =
          g_object_new (GRACEWELL_TYPE_SERVER, "lifecycle", lifecycle, NULL);

      g_signal_connect (plugged, "incoming", G_CALLBACK (serve_socket), NULL);
      return plugged;
    }

  gboolean is_threaded = g_str_equal (kind, "threaded");
  g_autoptr (GSocketService) service =
      is_threaded ? g_threaded_socket_service_new (2) : g_socket_service_new ();

  g_signal_connect (service, is_threaded ? "run" : "incoming", G_CALLBACK (serve_connection), NULL);
  return gracewell_lifecycle_add_socket_service (lifecycle, service);
}

int
main (int argc, char **argv)
{
  g_autoptr (GOptionContext) parser = g_option_context_new (NULL);

  g_option_context_add_main_entries (parser, options, NULL);
  g_assert_true (g_option_context_parse (parser, &argc, &argv, NULL));
  if (clears_environment)
    sd_listen_fds (TRUE);

  g_autoptr (GracewellLifecycle) owned = gracewell_lifecycle_new ();

  lifecycle = owned;
  server = make_server ();
  g_signal_connect_swapped (server, "ready", G_CALLBACK (say), (gpointer) "ready");
  g_signal_connect (server, "draining", begin_draining, NULL);
  gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_IDLE,
                                   idle_msec * G_TIME_SPAN_MILLISECOND);
  if (upgrades)
    gracewell_lifecycle_enable_upgrades (lifecycle);
  for (char **address = addresses; address != NULL && *address != NULL; address++)
    listen_at (*address, G_SOCKET_TYPE_STREAM);
  if (datagram_address != NULL)
    {
      g_signal_connect (server, "datagram", G_CALLBACK (answer_datagram), NULL);
      listen_at (datagram_address, G_SOCKET_TYPE_DATAGRAM);
    }

  return drive_lifecycle (lifecycle);
}
