/* SPDX-License-Identifier: MIT */

/* An application keeps its bus name while its pre-stop hooks save. A launch in that time would be
 * passed to it, and be lost with it. So a launch first pings the name. An instance that is stopping
 * refuses the ping, and the launch waits until the name is free. */

#include "app/relaunch.h"

#include "app/bus-message.h"

constexpr GTimeSpan RETRY_INTERVAL = 20 * G_TIME_SPAN_MILLISECOND;

static GDBusMessage *
refuse_ping (GDBusConnection *connection, GDBusMessage *message, gboolean incoming, gpointer name)
{
  if (incoming && gw_bus_message_is_call (message) &&
      g_strcmp0 (g_dbus_message_get_destination (message), name) == 0 &&
      g_strcmp0 (g_dbus_message_get_interface (message), GW_BUS_PEER_INTERFACE) == 0)
    {
      gw_bus_refuse_call (connection, message);
      g_clear_object (&message);
    }

  return message;
}

/* For the owner of @name, when its stop begins. Returns the ID of the filter. */
guint
gw_relaunch_add_filter (GDBusConnection *connection, const char *name)
{
  return g_dbus_connection_add_filter (connection, refuse_ping, g_strdup (name), g_free);
}

static gboolean
owner_is_stopping (GDBusConnection *connection, const char *name, GCancellable *cancellable)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GVariant) reply =
      g_dbus_connection_call_sync (connection, name, "/", GW_BUS_PEER_INTERFACE, "Ping", NULL, NULL,
                                   G_DBUS_CALL_FLAGS_NO_AUTO_START, -1, cancellable, &error);

  return reply == NULL && g_str_has_suffix (error->message, GW_BUS_REFUSAL);
}

/* For a launch, before it registers. A stop of either instance ends the wait. */
void
gw_relaunch_wait (GracewellLifecycle *lifecycle, GDBusConnection *connection, const char *name)
{
  GCancellable *starting =
      gracewell_lifecycle_get_cancellable (lifecycle, GRACEWELL_PHASE_STARTING);

  while (owner_is_stopping (connection, name, starting))
    g_usleep (RETRY_INTERVAL);
}
