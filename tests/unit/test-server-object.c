/* SPDX-License-Identifier: MIT */

/* A server that is made from its properties, as bindings do. */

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

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/server/properties", test_properties);
  g_test_add_func ("/server/no-lifecycle", test_no_lifecycle);
  return g_test_run ();
}
