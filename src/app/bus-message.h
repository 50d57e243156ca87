/* SPDX-License-Identifier: MIT */

/* What the filters and hooks on a D-Bus connection have in common. */

#pragma once

#include "gracewell-work.h"

/* The message bus itself. This is its interface too. */
#define GW_BUS_NAME "org.freedesktop.DBus"
#define GW_BUS_PATH "/org/freedesktop/DBus"

#define GW_BUS_PEER_INTERFACE "org.freedesktop.DBus.Peer"

/* The message of the error that gw_bus_refuse_call() sends. */
#define GW_BUS_REFUSAL "The service is stopping"

gboolean gw_bus_message_is_call (GDBusMessage *message);
gboolean gw_bus_message_is_reply (GDBusMessage *message);
gboolean gw_bus_message_wants_reply (GDBusMessage *call);
void gw_bus_refuse_call (GDBusConnection *connection, GDBusMessage *call);
void gw_bus_call (GDBusConnection *connection,
                  const char *method,
                  GVariant *arguments,
                  GAsyncReadyCallback callback,
                  gpointer user_data);
gboolean gw_bus_call_finish (GDBusConnection *connection,
                             GAsyncResult *result,
                             guint32 *answer,
                             GError **error);
void
gw_bus_finish_stop_work (GracewellWork *work, GDBusConnection *connection, const GError *error);
