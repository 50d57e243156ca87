/* SPDX-License-Identifier: MIT */

/* What the puppet can do about upgrades. A successor has the same arguments as its predecessor, so a
 * test steers each instance through a socket. */

#include "puppet.h"

#include <gio/gunixsocketaddress.h>
#include <unistd.h>

/* Tells the test at $PUPPET_DIRECTOR that it has reached the point in the value, and carries out the
 * actions that it is answered with. */
static void
ask_director (Script *script)
{
  g_autoptr (GSocket) socket =
      g_socket_new (G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_SEQPACKET, 0, NULL);
  g_autoptr (GSocketAddress) address = g_unix_socket_address_new (g_getenv ("PUPPET_DIRECTOR"));
  g_autofree char *report =
      g_strdup_printf ("%s %d %d", script->value, gracewell_lifecycle_has_predecessor (lifecycle),
                       gracewell_lifecycle_has_successor (lifecycle));
  g_auto (GStrv) actions = NULL;
  char answer[256] = "";

  if (g_socket_connect (socket, address, NULL, NULL) &&
      g_socket_send (socket, report, strlen (report), NULL, NULL) > 0 &&
      g_socket_receive (socket, answer, sizeof answer - 1, NULL, NULL) > 0 &&
      g_shell_parse_argv (answer, NULL, &actions, NULL))
    script->failed = !act (actions, script->work, &script->error);
}

static void
on_predecessor_gone (GracewellLifecycle *object, gpointer data)
{
  ask_director (&(Script){ "predecessor-gone" });
}

static void
on_upgrade_failed (GracewellLifecycle *object, const GError *error, gpointer data)
{
  g_print ("upgrade failed: %s\n", error->message);
}

static void
follow_upgrades (Script *script)
{
  g_signal_connect (lifecycle, "predecessor-gone", G_CALLBACK (on_predecessor_gone), NULL);
  g_signal_connect (lifecycle, "upgrade-failed", G_CALLBACK (on_upgrade_failed), NULL);
}

static void
enable_upgrades (Script *script)
{
  gracewell_lifecycle_enable_upgrades (lifecycle);
  follow_upgrades (script);
}

static void
upgrade (Script *script)
{
  gracewell_lifecycle_upgrade (lifecycle);
}

static void
answer_with_pid (GracewellServer *server, GSocket *socket)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *line = g_strdup_printf ("%d\n", getpid ());
  char byte;
  gssize length = g_socket_receive_with_blocking (socket, &byte, 1, FALSE, NULL, &error);

  if (length > 0)
    length = g_socket_send_with_blocking (socket, line, strlen (line), FALSE, NULL, NULL);
  if (length > 0 || g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK))
    gracewell_server_park (server, socket, NULL);
}

/* Answers each byte, at the address in the value, with the PID of the instance that read it. */
static void
serve (Script *script)
{
  g_autoptr (GracewellServer) server = gracewell_server_new (lifecycle, "clients");

  g_signal_connect (server, "incoming", G_CALLBACK (answer_with_pid), NULL);
  g_assert_nonnull (gracewell_server_listen (server, "clients", script->value, NULL));
}

const Action upgrade_actions[] = {
  { "ask", ask_director },
  { "follow-upgrades", follow_upgrades },
  { "enable-upgrades", enable_upgrades },
  { "upgrade", upgrade },
  { "serve", serve },
  { NULL },
};
