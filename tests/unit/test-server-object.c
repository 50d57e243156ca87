/* SPDX-License-Identifier: MIT */

/* A server with no clients: its properties, which bindings make it from, and its listeners. */

#include <fcntl.h>
#include <gracewell.h>

static void
test_properties (void)
{
  GracewellLifecycle *lifecycle = gracewell_lifecycle_new_embedded ();
  g_autoptr (GracewellServer) server =
      g_object_new (GRACEWELL_TYPE_SERVER, "lifecycle", lifecycle, "name", "IMAP", NULL);
  g_autofree char *name = NULL;
  GracewellLifecycle *got;

  g_object_get (server, "lifecycle", &got, "name", &name, NULL);
  g_assert_true (got == lifecycle);
  g_assert_cmpstr (name, ==, "IMAP");
  g_assert_nonnull (gracewell_server_listen (server, "imap", "127.0.0.1:0", NULL));
  g_object_unref (got);

  g_autoptr (GError) error = NULL;

  gracewell_lifecycle_dismiss (lifecycle);
  g_object_unref (lifecycle);
  g_assert_null (gracewell_server_get_lifecycle (server));
  g_assert_null (gracewell_server_listen (server, "imap", "127.0.0.1:0", &error));
  g_assert_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TOO_LATE);
}

static void
test_no_lifecycle (void)
{
  g_autoptr (GracewellServer) server = g_object_new (GRACEWELL_TYPE_SERVER, NULL);
  g_autoptr (GError) error = NULL;

  g_assert_null (gracewell_server_listen (server, "imap", "127.0.0.1:0", &error));
  g_assert_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID);
  g_assert_nonnull (strstr (error->message, "\"lifecycle\""));
}

static GSocket *
listen_at (GSocketAddress *address)
{
  g_autoptr (GSocket) socket = g_socket_new (G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);

  if (!g_socket_bind (socket, address, FALSE, NULL) || !g_socket_listen (socket, NULL))
    return NULL;
  return g_steal_pointer (&socket);
}

/* The kept descriptor and the server's are two copies, and either can be closed first. */
static void
test_kept_listener (void)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GracewellServer) server = gracewell_server_new (lifecycle, "IMAP");
  g_autoptr (GSocketAddress) any_port = g_inet_socket_address_new_from_string ("127.0.0.1", 0);

  for (gboolean forgets_first = FALSE; forgets_first <= TRUE; forgets_first++)
    {
      g_autoptr (GSocket) listener = listen_at (any_port);
      g_autoptr (GSocketAddress) address = g_socket_get_local_address (listener, NULL);
      int fd = g_socket_get_fd (listener);

      g_assert_true (gracewell_lifecycle_keep_fd (lifecycle, "imap", fd, NULL));
      g_assert_true (gracewell_server_add_listener (server, listener, NULL));
      if (forgets_first)
        gracewell_lifecycle_forget_fd (lifecycle, "imap");
      g_assert_cmpint (fcntl (fd, F_GETFD), >=, 0);
      gracewell_server_remove_listener (server, listener);
      gracewell_lifecycle_forget_fd (lifecycle, "imap");

      g_autoptr (GSocket) next = listen_at (address);

      g_assert_nonnull (next);
    }

  gracewell_lifecycle_dismiss (lifecycle);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/server/properties", test_properties);
  g_test_add_func ("/server/no-lifecycle", test_no_lifecycle);
  g_test_add_func ("/server/kept-listener", test_kept_listener);
  return g_test_run ();
}
