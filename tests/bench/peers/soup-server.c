/* SPDX-License-Identifier: MIT */

/* A bare SoupServer on a socket unit's listener, which quits at SIGTERM. Its /work does what the
 * example's does when there is no query. */

#include <glib-unix.h>
#include <libsoup/soup.h>
#include <locale.h>
#include <systemd/sd-daemon.h>

static void
work (SoupServer *soup, SoupServerMessage *msg, const char *path, GHashTable *query, gpointer data)
{
  soup_server_message_set_status (msg, SOUP_STATUS_OK, NULL);
}

static gboolean
quit (gpointer loop)
{
  g_main_loop_quit (loop);
  return G_SOURCE_CONTINUE;
}

int
main (void)
{
  setlocale (LC_ALL, "");

  GMainLoop *loop = g_main_loop_new (NULL, FALSE);
  SoupServer *soup = soup_server_new (NULL, NULL);

  soup_server_add_handler (soup, "/work", work, NULL, NULL);
  if (!soup_server_listen_socket (soup, g_socket_new_from_fd (SD_LISTEN_FDS_START, NULL), 0, NULL))
    return 1;

  g_unix_signal_add (SIGTERM, quit, loop);
  sd_notify (FALSE, "READY=1");
  g_main_loop_run (loop);
  return 0;
}
