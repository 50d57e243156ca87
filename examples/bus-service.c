/* SPDX-License-Identifier: MIT */

/* bus-service [IDLE]: a service on the session bus that exits when it has had no call for IDLE
 * (30 s), to be activated again by the next. Its method answers after a delay, as real work would.
 * It keeps no state, so two instances can overlap, and `gracewell upgrade` may replace it. */

#include <gracewell.h>

static const char interface_xml[] = "<node><interface name='org.example.Echo'>"
                                    "  <method name='Echo'>"
                                    "    <arg name='text' type='s' direction='in'/>"
                                    "    <arg name='delay_ms' type='u' direction='in'/>"
                                    "    <arg name='text' type='s' direction='out'/>"
                                    "  </method>"
                                    "</interface></node>";

static gboolean
answer (gpointer invocation)
{
  const char *text;

  g_variant_get_child (g_dbus_method_invocation_get_parameters (invocation), 0, "&s", &text);
  g_dbus_method_invocation_return_value (invocation, g_variant_new ("(s)", text));
  return G_SOURCE_REMOVE;
}

static void
on_call (GDBusConnection *bus,
         const char *sender,
         const char *path,
         const char *interface,
         const char *method,
         GVariant *arguments,
         GDBusMethodInvocation *invocation,
         gpointer user_data)
{
  guint32 delay_ms;

  g_variant_get_child (arguments, 1, "u", &delay_ms);
  g_timeout_add (delay_ms, answer, invocation);
}

static gboolean
serve (GracewellWork *work, gpointer lifecycle, GError **error)
{
  static const GDBusInterfaceVTable vtable = { on_call };
  g_autoptr (GDBusNodeInfo) node = g_dbus_node_info_new_for_xml (interface_xml, NULL);
  g_autoptr (GDBusConnection) bus =
      g_bus_get_sync (G_BUS_TYPE_SESSION, gracewell_work_get_cancellable (work), error);

  if (bus == NULL || !g_dbus_connection_register_object (
                         bus, "/org/example/Echo", node->interfaces[0], &vtable, NULL, NULL, error))
    return FALSE;

  gracewell_lifecycle_own_bus_name (lifecycle, bus, "org.example.Echo",
                                    G_BUS_NAME_OWNER_FLAGS_ALLOW_REPLACEMENT |
                                        G_BUS_NAME_OWNER_FLAGS_REPLACE);
  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GError) error = NULL;
  GTimeSpan idle;

  gracewell_lifecycle_enable_upgrades (lifecycle);
  if (gracewell_time_span_parse (argc > 1 ? argv[1] : "30s", &idle, &error))
    gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_IDLE, idle);
  else
    gracewell_lifecycle_fail (lifecycle, error);

  gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, "export", serve, lifecycle, NULL);
  return gracewell_lifecycle_run (lifecycle);
}
