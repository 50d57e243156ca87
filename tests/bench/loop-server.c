/* SPDX-License-Identifier: MIT */

/* loop-server ADDRESS N: an HTTP server on the loop that GRACEWELL_TEST_LOOP chooses. Its context
 * also watches N quiet descriptors, as it would with that many WebSockets open. */

#include "../support/drive.h"

#include <glib-unix.h>
#include <gracewell-soup.h>
#include <sys/eventfd.h>

static void
answer (SoupServer *http,
        SoupServerMessage *message,
        const char *path,
        GHashTable *query,
        gpointer user_data)
{
  soup_server_message_set_status (message, SOUP_STATUS_OK, NULL);
  soup_server_message_set_response (message, "text/plain", SOUP_MEMORY_STATIC, "done\n", 5);
}

static gboolean
on_input (int fd, GIOCondition condition, gpointer user_data)
{
  g_assert_not_reached ();
}

int
main (int argc, char **argv)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (SoupServer) http = soup_server_new (NULL, NULL);
  GracewellServer *server = gracewell_soup_attach (lifecycle, http);
  g_autoptr (GError) error = NULL;

  for (gint64 i = g_ascii_strtoll (argv[2], NULL, 10); i > 0; i--)
    g_unix_fd_add (eventfd (0, EFD_CLOEXEC), G_IO_IN, on_input, NULL);

  soup_server_add_handler (http, NULL, answer, NULL, NULL);
  if (!gracewell_server_listen (server, "http", argv[1], &error))
    gracewell_lifecycle_fail (lifecycle, error);
  return drive_lifecycle (lifecycle);
}
