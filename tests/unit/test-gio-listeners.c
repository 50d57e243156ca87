/* SPDX-License-Identifier: MIT */

/* What src/server/gio-listeners.c relies on in GIO, and why it has to. */

#include "server/gio-listeners.h"

typedef struct
{
  GSocketService *service;
  GSocket *socket;
  GSocketAddress *address;
} Fixture;

static void
set_up (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GSocketAddress) any_port = g_inet_socket_address_new_from_string ("127.0.0.1", 0);

  fixture->service = g_socket_service_new ();
  fixture->socket = g_socket_new (G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
  g_assert_true (g_socket_bind (fixture->socket, any_port, TRUE, NULL));
  g_assert_true (g_socket_listen (fixture->socket, NULL));
  fixture->address = g_socket_get_local_address (fixture->socket, NULL);
  g_assert_true (g_socket_listener_add_socket (G_SOCKET_LISTENER (fixture->service),
                                               fixture->socket, G_OBJECT (fixture->address), NULL));
}

static void
run_until_quiet (void)
{
  while (g_main_context_iteration (NULL, FALSE))
    continue;
}

static void
tear_down (Fixture *fixture, gconstpointer data)
{
  g_socket_service_stop (fixture->service);
  run_until_quiet ();
  g_object_unref (fixture->service);
  g_object_unref (fixture->socket);
  g_object_unref (fixture->address);
}

/* Returns NULL if the client is refused. */
static GSocket *
connect_client (Fixture *fixture)
{
  g_autoptr (GSocket) client = g_socket_new (G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);

  return g_socket_connect (client, fixture->address, NULL, NULL) ? g_steal_pointer (&client) : NULL;
}

static void
note_source_object (GSocket *socket, GObject *source_object, gpointer sources)
{
  g_ptr_array_add (sources, source_object);
}

/* Any warning of GIO's fails the test. */
static void
test_a_retired_service_can_be_started (Fixture *fixture, gconstpointer data)
{
  GSocketListener *listener = G_SOCKET_LISTENER (fixture->service);
  g_autoptr (GSocket) placeholder =
      g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_DATAGRAM, 0, NULL);
  g_autoptr (GSocket) early = connect_client (fixture);
  g_autoptr (GPtrArray) sources = g_ptr_array_new ();

  g_assert_nonnull (early);
  g_socket_condition_wait (fixture->socket, G_IO_IN, NULL, NULL);
  g_socket_listener_add_socket (listener, placeholder, NULL, NULL);
  gw_gio_listeners_retire (listener, placeholder, note_source_object, sources);
  g_assert_cmpuint (sources->len, ==, 1);
  g_assert_true (sources->pdata[0] == fixture->address);

  g_socket_service_stop (fixture->service);
  run_until_quiet ();
  g_socket_service_start (fixture->service);
  run_until_quiet ();
  g_assert_null (connect_client (fixture));
}

/* When this fails, g_socket_listener_close() can take the placeholder's job. */
static void
test_a_closed_service_cannot_be_started (Fixture *fixture, gconstpointer data)
{
  g_socket_service_stop (fixture->service);
  g_socket_listener_close (G_SOCKET_LISTENER (fixture->service));
  run_until_quiet ();
  g_test_expect_message ("GLib-GIO", G_LOG_LEVEL_WARNING, "*");
  g_socket_service_start (fixture->service);
  g_main_context_iteration (NULL, FALSE);
  g_test_assert_expected_messages ();
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/gio-listeners/retire", Fixture, NULL, set_up, test_a_retired_service_can_be_started,
              tear_down);
  g_test_add ("/gio-listeners/close", Fixture, NULL, set_up,
              test_a_closed_service_cannot_be_started, tear_down);
  return g_test_run ();
}
