/* SPDX-License-Identifier: MIT */

/* A bus name, from the last start hook to an early pre-stop hook.
 *
 * The bus delivers in order, so every call that it routed to us by name arrives before its answer
 * to ReleaseName, and every later one activates the next instance. Draining waits for that answer,
 * which is why a stop loses no call. STOPPING has gone out by then, so the manager queues that
 * activation rather than finding the unit already active. */

#include "app/bus.h"

#define BUS_NAME "org.freedesktop.DBus"
#define BUS_PATH "/org/freedesktop/DBus"

/* The answer to RequestName when another connection has the name. */
#define REPLY_EXISTS 3

/* The stop delay of a service that has none. */
#define LINGER (50 * G_TIME_SPAN_MILLISECOND)

/* The data of one hook. Only touched on the lifecycle's context. */
typedef struct
{
  GracewellLifecycle *lifecycle; /* outlives its hooks */
  GDBusConnection *connection;   /* (owned) */
  char *name;                    /* (owned) */
  GBusNameOwnerFlags flags;
  guint subscription; /* or 0 */
} Name;

static Name *
new_name (GracewellLifecycle *lifecycle, GDBusConnection *connection, const char *name)
{
  Name *self = g_new (Name, 1);

  *self = (Name){ lifecycle, g_object_ref (connection), g_strdup (name) };
  return self;
}

static void
free_name (gpointer data)
{
  Name *self = data;

  if (self->subscription != 0)
    g_dbus_connection_signal_unsubscribe (self->connection, self->subscription);
  g_object_unref (self->connection);
  g_free (self->name);
  g_free (self);
}

/* The call is not cancellable: the bus would act on it all the same. */
static void
call_bus (const Name *self,
          const char *method,
          GVariant *arguments,
          GAsyncReadyCallback callback,
          GracewellWork *work)
{
  g_dbus_connection_call (self->connection, BUS_NAME, BUS_PATH, BUS_NAME, method, arguments,
                          G_VARIANT_TYPE ("(u)"), G_DBUS_CALL_FLAGS_NONE, -1, NULL, callback,
                          gracewell_work_defer (work));
}

static void
on_released (GObject *object, GAsyncResult *result, gpointer data)
{
  GDBusConnection *connection = G_DBUS_CONNECTION (object);
  g_autoptr (GracewellWork) work = data;
  g_autoptr (GError) error = NULL;
  G_GNUC_UNUSED g_autoptr (GVariant) reply =
      g_dbus_connection_call_finish (connection, result, &error);

  gw_bus_finish_work (work, connection, error);
}

static gboolean
release (GracewellWork *work, gpointer data, GError **error)
{
  const Name *self = data;

  call_bus (self, "ReleaseName", g_variant_new ("(s)", self->name), on_released, work);
  return TRUE;
}

/* Releasing a name that was never had, or was taken away, is harmless. */
void
gw_bus_release_at_stop (GracewellLifecycle *lifecycle,
                        GDBusConnection *connection,
                        const char *name)
{
  g_autofree char *title = g_strconcat ("release ", name, NULL);
  g_autoptr (GracewellHook) hook = gracewell_hook_new (
      GRACEWELL_STAGE_PRE_STOP, title, release, new_name (lifecycle, connection, name), free_name);

  gracewell_hook_set_priority (hook, GRACEWELL_PRIORITY_RELEASE_NAME);
  gracewell_lifecycle_add_hook (lifecycle, hook, NULL);
}

/* A GDBusProxy calls the unique name, and goes on doing so until its main loop has heard that the
 * owner has changed. The stop delay keeps serving after the release, which gives it that time. */
void
gw_bus_wait_for_proxies (GracewellLifecycle *lifecycle)
{
  if (gracewell_lifecycle_get_timeout (lifecycle, GRACEWELL_TIMEOUT_STOP_DELAY) == 0)
    gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_STOP_DELAY, LINGER);
}

void
gw_bus_stop_replaced (GracewellLifecycle *lifecycle, const char *name)
{
  g_autofree char *detail = g_strconcat ("Replaced as the owner of ", name, NULL);

  gracewell_lifecycle_stop (lifecycle, detail);
}

static void
on_name_lost (GDBusConnection *connection,
              const char *sender,
              const char *path,
              const char *interface,
              const char *signal,
              GVariant *arguments,
              gpointer data)
{
  const Name *self = data;

  /* Any client can address a signal to us, and older GLib does not check who sent it. */
  if (g_strcmp0 (sender, BUS_NAME) == 0)
    gw_bus_stop_replaced (self->lifecycle, self->name);
}

static void
on_requested (GObject *connection, GAsyncResult *result, gpointer data)
{
  g_autoptr (GracewellWork) work = data;
  g_autoptr (GError) error = NULL;
  g_autoptr (GVariant) reply =
      g_dbus_connection_call_finish (G_DBUS_CONNECTION (connection), result, &error);
  guint32 answer = 0;

  if (reply != NULL)
    g_variant_get (reply, "(u)", &answer);
  else
    g_dbus_error_strip_remote_error (error);

  if (answer == REPLY_EXISTS)
    g_set_error_literal (&error, G_IO_ERROR, G_IO_ERROR_ADDRESS_IN_USE,
                         "Another process owns the name");
  gracewell_work_finish (work, error);
}

static gboolean
request (GracewellWork *work, gpointer data, GError **error)
{
  Name *self = data;

  self->subscription = g_dbus_connection_signal_subscribe (
      self->connection, BUS_NAME, BUS_NAME, "NameLost", BUS_PATH, self->name,
      G_DBUS_SIGNAL_FLAGS_NO_MATCH_RULE, on_name_lost, self, NULL);
  call_bus (self, "RequestName", g_variant_new ("(su)", self->name, self->flags), on_requested,
            work);
  return TRUE;
}

/**
 * gracewell_lifecycle_own_bus_name:
 * @self: a lifecycle that is still starting
 * @connection: a connection to a message bus
 * @name: a well-known name
 * @flags: whether to replace an owner, and to allow replacement; the request is never queued
 *
 * Makes the program a D-Bus service, in place of [func@Gio.bus_own_name]. Call it on the thread of
 * the lifecycle's context, from `main` or a start hook, and export the objects by the end of the
 * start hooks.
 *
 * - The name is taken as the last step of start-up, which fails if another process has it.
 * - Every method call on @connection is a hold until it is answered, so the program is not idle,
 *   and a stop waits for it for up to the drain timeout.
 * - A stop releases the name, serves calls until the bus has answered, drains them, and flushes
 *   @connection after the cleanup. Calls that arrive during the cleanup are refused.
 * - A stop delay of 0 becomes 50 ms, in which proxies learn that the name has been released.
 * - Being replaced is a clean stop, and losing the bus is an error.
 */
void
gracewell_lifecycle_own_bus_name (GracewellLifecycle *self,
                                  GDBusConnection *connection,
                                  const char *name,
                                  GBusNameOwnerFlags flags)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (G_IS_DBUS_CONNECTION (connection));
  g_return_if_fail (name != NULL && g_dbus_is_name (name) && !g_dbus_is_unique_name (name));

  Name *request_data = new_name (self, connection, name);
  g_autofree char *title = g_strconcat ("own ", name, NULL);
  g_autoptr (GracewellHook) hook =
      gracewell_hook_new (GRACEWELL_STAGE_START, title, request, request_data, free_name);
  g_autoptr (GError) error = NULL;

  request_data->flags = flags | G_BUS_NAME_OWNER_FLAGS_DO_NOT_QUEUE;
  gracewell_hook_set_priority (hook, G_MININT);
  if (!gracewell_lifecycle_add_hook (self, hook, &error))
    {
      gracewell_lifecycle_fail (self, error);
      return;
    }

  gw_bus_serve (self, connection);
  gw_bus_release_at_stop (self, connection, name);
  gw_bus_wait_for_proxies (self);
}
