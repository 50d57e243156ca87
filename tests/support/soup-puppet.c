/* SPDX-License-Identifier: MIT */

/* A SoupServer that uses the rarer calls of its lifecycle and server. It prints each port that it
 * listens on.
 *
 *   soup-puppet IDLE-TIMEOUT
 *
 * A request for /move removes its listener, and has libsoup make another.
 */

#include "drive.h"

#include <gracewell-soup.h>

static GSocket *listener;

static void
print_port (GSocket *socket)
{
  g_autoptr (GSocketAddress) address = g_socket_get_local_address (socket, NULL);

  g_print ("listening %u\n", g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (address)));
}

static void
handle (SoupServer *soup, SoupServerMessage *msg, const char *path, GHashTable *query, void *server)
{
  soup_server_message_set_status (msg, SOUP_STATUS_OK, NULL);
  if (!g_str_equal (path, "/move"))
    return;

  g_autoptr (GSocketAddress) address = g_inet_socket_address_new_from_string ("127.0.0.1", 0);

  gracewell_server_remove_listener (server, listener);
  g_assert_true (soup_server_listen (soup, address, 0, NULL));

  g_autoptr (GSList) listeners = soup_server_get_listeners (soup);

  print_port (g_slist_last (listeners)->data);
}

int
main (int argc, char **argv)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (SoupServer) soup = soup_server_new (NULL, NULL);
  GracewellServer *server = gracewell_soup_attach (lifecycle, soup);
  GTimeSpan idle_timeout = 0;

  g_assert_true (argc == 2 && gracewell_time_span_parse (argv[1], &idle_timeout, NULL));
  gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_IDLE, idle_timeout);
  soup_server_add_handler (soup, NULL, handle, server, NULL);
  listener = gracewell_server_listen (server, "http", "127.0.0.1:0", NULL);
  print_port (listener);
  return drive_lifecycle (lifecycle);
}
