/* SPDX-License-Identifier: MIT */

/* Ties a D-Bus connection to a lifecycle with two hooks. The first of the cleanup waits for the
 * last calls and has further ones refused, since their handlers would find things cleaned up. The
 * last of the cleanup flushes the connection. */

#include "app/bus-connection.h"

#include "app/bus-message.h"
#include "app/priorities.h"
#include "gracewell-bus.h"
#include "lifecycle/lifecycle-internal.h"

/* The data of the flush hook. Only touched on the lifecycle's context. */
typedef struct
{
  GracewellLifecycle *lifecycle; /* (nullable), a weak pointer */
  GDBusConnection *connection;   /* (owned) */
  GwBusCalls *calls;             /* (owned) */
  char *data_key;                /* (owned), under which @connection has @calls */
  GracewellHook *finish_hook;    /* (owned) */
  GracewellHook *flush_hook;     /* owns this */
} Served;

static void
served_free (gpointer data)
{
  Served *self = data;

  if (!g_dbus_connection_is_closed (self->connection))
    gw_bus_calls_forget_all (self->calls);
  gw_bus_calls_remove_filter (self->calls, self->connection);
  g_signal_handlers_disconnect_by_data (self->connection, self);
  g_object_set_data (G_OBJECT (self->connection), self->data_key, NULL);

  g_clear_weak_pointer (&self->lifecycle);
  g_object_unref (self->connection);
  gw_bus_calls_unref (self->calls);
  g_free (self->data_key);
  gracewell_hook_unref (self->finish_hook);
  g_free (self);
}

/* At a logout the bus goes down beside its clients, which is no failure of a stop under way. */
static void
served_lose_bus (Served *self)
{
  g_autoptr (GError) error =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CLOSED, "The connection to the bus was lost");

  if (gracewell_lifecycle_get_phase (self->lifecycle) < GRACEWELL_PHASE_STOPPING)
    gracewell_lifecycle_fail (self->lifecycle, error);
  gw_bus_calls_forget_all (self->calls);
}

/* This frees @self. */
static void
served_lose_peer (Served *self)
{
  gw_bus_calls_expire_all (self->calls);
  gracewell_lifecycle_remove_hook (self->lifecycle, self->finish_hook);
  gracewell_lifecycle_remove_hook (self->lifecycle, self->flush_hook);
}

static void
on_closed (Served *self)
{
  if (self->lifecycle == NULL)
    return;

  if (g_dbus_connection_get_unique_name (self->connection) != NULL)
    served_lose_bus (self);
  else
    served_lose_peer (self);
}

static gboolean
finish_calls (GracewellWork *work, gpointer calls, GError **error)
{
  gw_bus_calls_refuse_more (calls, gracewell_work_defer (work));
  return TRUE;
}

static void
on_flushed (GObject *connection, GAsyncResult *result, gpointer data)
{
  g_autoptr (GracewellWork) work = data;
  g_autoptr (GError) error = NULL;

  g_dbus_connection_flush_finish (G_DBUS_CONNECTION (connection), result, &error);
  gw_bus_finish_stop_work (work, G_DBUS_CONNECTION (connection), error);
}

static gboolean
flush_connection (GracewellWork *work, gpointer data, GError **error)
{
  const Served *self = data;

  g_dbus_connection_flush (self->connection, NULL, on_flushed, gracewell_work_defer (work));
  return TRUE;
}

/* Both hooks wait for the other side, which the drain timeout is there to limit. */
static void
served_make_hooks (Served *self)
{
  GTimeSpan timeout = gracewell_lifecycle_get_timeout (self->lifecycle, GRACEWELL_TIMEOUT_DRAIN);

  self->finish_hook =
      gracewell_hook_new (GRACEWELL_STAGE_STOP, "finish D-Bus calls", finish_calls,
                          gw_bus_calls_ref (self->calls), (GDestroyNotify) gw_bus_calls_unref);
  gracewell_hook_set_flags (self->finish_hook, GRACEWELL_HOOK_FLAGS_CONCURRENT);
  gracewell_hook_set_priority (self->finish_hook, GW_PRIORITY_FINISH_CALLS);
  gracewell_hook_set_timeout (self->finish_hook, timeout);

  self->flush_hook =
      gracewell_hook_new (GRACEWELL_STAGE_STOP, "flush D-Bus", flush_connection, self, served_free);
  gw_hook_set_essential (self->flush_hook);
  gracewell_hook_set_flags (self->flush_hook, GRACEWELL_HOOK_FLAGS_CONCURRENT);
  gracewell_hook_set_priority (self->flush_hook, GW_PRIORITY_FLUSH_BUS);
  gracewell_hook_set_timeout (self->flush_hook, timeout);
}

/* Returns a reference to the calls of @connection, which may have been added before. */
GwBusCalls *
gw_bus_connection_add (GracewellLifecycle *lifecycle, GDBusConnection *connection)
{
  g_autofree char *data_key = g_strdup_printf ("gracewell-calls-%p", lifecycle);
  GwBusCalls *calls = g_object_get_data (G_OBJECT (connection), data_key);

  if (calls != NULL)
    return gw_bus_calls_ref (calls);

  Served *self = g_new (Served, 1);

  calls = gw_bus_calls_new (lifecycle, connection);
  *self = (Served){ lifecycle, g_object_ref (connection), gw_bus_calls_ref (calls),
                    g_steal_pointer (&data_key) };
  g_object_add_weak_pointer (G_OBJECT (lifecycle), (gpointer *) &self->lifecycle);
  g_object_set_data (G_OBJECT (connection), self->data_key, calls);
  served_make_hooks (self);

  g_autoptr (GracewellHook) flush_hook = self->flush_hook;

  gracewell_lifecycle_add_hook (lifecycle, self->finish_hook, NULL);
  gracewell_lifecycle_add_hook (lifecycle, flush_hook, NULL);

  /* Left to itself, GDBus raises SIGTERM when the bus is lost, which looks like a clean stop. */
  g_dbus_connection_set_exit_on_close (connection, FALSE);
  g_signal_connect_swapped (connection, "closed", G_CALLBACK (on_closed), self);
  if (g_dbus_connection_is_closed (connection))
    on_closed (self);
  return calls;
}

/**
 * gracewell_lifecycle_add_dbus_connection:
 * @self: a lifecycle
 * @connection: a connection to a peer or to a message bus
 *
 * Makes a stop wait for the method calls on a connection that has no bus name, such as one from
 * [signal@Gio.DBusServer::new-connection]. Call it on the thread of the lifecycle's context.
 *
 * Every call is then a hold until it is answered. Calls that arrive during the cleanup are refused,
 * and @connection is flushed after it. The lifecycle keeps a reference to a peer's connection until
 * it closes. Losing a message bus is an error.
 *
 * Since: 1.1
 */
void
gracewell_lifecycle_add_dbus_connection (GracewellLifecycle *self, GDBusConnection *connection)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (G_IS_DBUS_CONNECTION (connection));

  gw_bus_calls_unref (gw_bus_connection_add (self, connection));
}
