/* SPDX-License-Identifier: MIT */

#include "app/bus-message.h"

gboolean
gw_bus_message_is_call (GDBusMessage *message)
{
  return g_dbus_message_get_message_type (message) == G_DBUS_MESSAGE_TYPE_METHOD_CALL;
}

gboolean
gw_bus_message_is_reply (GDBusMessage *message)
{
  GDBusMessageType type = g_dbus_message_get_message_type (message);

  return type == G_DBUS_MESSAGE_TYPE_METHOD_RETURN || type == G_DBUS_MESSAGE_TYPE_ERROR;
}

gboolean
gw_bus_message_wants_reply (GDBusMessage *call)
{
  return !(g_dbus_message_get_flags (call) & G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED);
}

/* Gives the caller the error that it would get if this process had already gone. */
void
gw_bus_refuse_call (GDBusConnection *connection, GDBusMessage *call)
{
  g_autoptr (GDBusMessage) reply = g_dbus_message_new_method_error_literal (
      call, "org.freedesktop.DBus.Error.ServiceUnknown", GW_BUS_REFUSAL);

  if (gw_bus_message_wants_reply (call))
    g_dbus_connection_send_message (connection, reply, G_DBUS_SEND_MESSAGE_FLAGS_NONE, NULL, NULL);
}

/* Calls a method of the bus that answers with one number. The call cannot be cancelled, since the
 * bus would act on it all the same. */
void
gw_bus_call (GDBusConnection *connection,
             const char *method,
             GVariant *arguments,
             GAsyncReadyCallback callback,
             gpointer user_data)
{
  g_dbus_connection_call (connection, GW_BUS_NAME, GW_BUS_PATH, GW_BUS_NAME, method, arguments,
                          G_VARIANT_TYPE ("(u)"), G_DBUS_CALL_FLAGS_NONE, -1, NULL, callback,
                          user_data);
}

/* @answer and @error may be NULL. */
gboolean
gw_bus_call_finish (GDBusConnection *connection,
                    GAsyncResult *result,
                    guint32 *answer,
                    GError **error)
{
  g_autoptr (GVariant) reply = g_dbus_connection_call_finish (connection, result, error);

  if (reply != NULL)
    g_variant_get (reply, "(u)", answer);
  else if (error != NULL)
    g_dbus_error_strip_remote_error (*error);
  return reply != NULL;
}

/* Ends a hook of the stop that spoke to the bus. If the bus has gone, the hook had nothing left to
 * do, so @error does not count. */
void
gw_bus_finish_stop_work (GracewellWork *work, GDBusConnection *connection, const GError *error)
{
  if (g_dbus_connection_is_closed (connection) ||
      g_error_matches (error, G_IO_ERROR, G_IO_ERROR_BROKEN_PIPE))
    gracewell_work_finish (work, NULL);
  else
    gracewell_work_finish (work, error);
}
