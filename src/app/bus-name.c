/* SPDX-License-Identifier: MIT */

/* Takes a bus name in a start hook, and stops the lifecycle if it is taken away.
 *
 * The successor of an upgrade joins the name's queue instead, as its last start step. The bus then
 * moves the name in one step when the predecessor releases it, so it is never without an owner. A
 * successor that fails has never had the name. */

#include "app/bus-name.h"

#include "app/bus-backlog.h"
#include "app/bus-message.h"
#include "app/bus-release.h"
#include "gracewell-bus.h"

#include <stdlib.h>
#include <systemd/sd-login.h>

/* Answers to RequestName. */
constexpr int REPLY_IN_QUEUE = 2;
constexpr int REPLY_EXISTS = 3;

/* The data of the start hook. Only touched on the lifecycle's context. */
typedef struct
{
  GracewellLifecycle *lifecycle; /* outlives its hooks */
  GDBusConnection *connection;   /* (owned) */
  char *name;                    /* (owned) */
  GBusNameOwnerFlags flags;
  guint name_lost_id;  /* or 0 */
  GracewellWork *work; /* (owned) (nullable); the hook's data lives until it is finished */
} Request;

static void
request_free (gpointer data)
{
  Request *self = data;

  if (self->name_lost_id != 0)
    g_dbus_connection_signal_unsubscribe (self->connection, self->name_lost_id);
  g_object_unref (self->connection);
  g_free (self->name);
  g_free (self);
}

/* This may free @self. */
static void
request_finish (Request *self, const GError *error)
{
  g_autoptr (GracewellWork) work = g_steal_pointer (&self->work);

  gracewell_work_finish (work, error);
}

static void
request_fail_as_taken (Request *self)
{
  g_autoptr (GError) error =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_ADDRESS_IN_USE, "Another process owns the name");

  request_finish (self, error);
}

void
gw_bus_stop_for_lost_name (GracewellLifecycle *lifecycle, const char *name)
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
  const Request *self = data;

  /* Any client can address a signal to us, and older GLib does not check who sent it. */
  if (g_strcmp0 (sender, GW_BUS_NAME) == 0)
    gw_bus_stop_for_lost_name (self->lifecycle, self->name);
}

/* All instances of a service share its cgroup. A sandbox may hide that of another process. */
static gboolean
is_in_another_cgroup (pid_t pid)
{
  g_autofree char *ours = NULL;
  g_autofree char *theirs = NULL;

  return sd_pid_get_cgroup (0, &ours) >= 0 && sd_pid_get_cgroup (pid, &theirs) >= 0 &&
         !g_str_equal (ours, theirs);
}

/* Only a predecessor is going to release the name. */
static void
on_owner_found (GObject *object, GAsyncResult *result, gpointer data)
{
  Request *self = data;
  guint32 pid;

  if (gw_bus_call_finish (self->connection, result, &pid, NULL) && is_in_another_cgroup (pid))
    request_fail_as_taken (self);
  else
    request_finish (self, NULL);
}

static void
on_requested (GObject *object, GAsyncResult *result, gpointer data)
{
  Request *self = data;
  g_autoptr (GError) error = NULL;
  guint32 answer = 0;

  gw_bus_call_finish (self->connection, result, &answer, &error);
  if (answer == REPLY_IN_QUEUE)
    gw_bus_call (self->connection, "GetConnectionUnixProcessID", g_variant_new ("(s)", self->name),
                 on_owner_found, self);
  else if (answer == REPLY_EXISTS)
    request_fail_as_taken (self);
  else
    request_finish (self, error);
}

static gboolean
request_name (GracewellWork *work, gpointer data, GError **error)
{
  Request *self = data;
  GBusNameOwnerFlags flags = self->flags | G_BUS_NAME_OWNER_FLAGS_DO_NOT_QUEUE;

  if (gracewell_lifecycle_has_predecessor (self->lifecycle))
    flags &= G_BUS_NAME_OWNER_FLAGS_ALLOW_REPLACEMENT;

  self->work = gracewell_work_defer (work);
  self->name_lost_id = g_dbus_connection_signal_subscribe (
      self->connection, GW_BUS_NAME, GW_BUS_NAME, "NameLost", GW_BUS_PATH, self->name,
      G_DBUS_SIGNAL_FLAGS_NO_MATCH_RULE, on_name_lost, self, NULL);
  gw_bus_call (self->connection, "RequestName", g_variant_new ("(su)", self->name, flags),
               on_requested, self);
  return TRUE;
}

/* Adds the start hook. If start-up is over, this fails the lifecycle and returns FALSE. */
gboolean
gw_bus_request_name_at_start (GracewellLifecycle *lifecycle,
                              GDBusConnection *connection,
                              const char *name,
                              GBusNameOwnerFlags flags,
                              int priority)
{
  Request *self = g_new (Request, 1);
  g_autofree char *title = g_strconcat ("own ", name, NULL);
  g_autoptr (GracewellHook) hook =
      gracewell_hook_new (GRACEWELL_STAGE_START, title, request_name, self, request_free);
  g_autoptr (GError) error = NULL;

  *self = (Request){ lifecycle, g_object_ref (connection), g_strdup (name), flags };
  gracewell_hook_set_priority (hook, priority);
  if (gracewell_lifecycle_add_hook (lifecycle, hook, &error))
    return TRUE;

  gracewell_lifecycle_fail (lifecycle, error);
  return FALSE;
}

static gboolean
is_well_known_name (const char *name)
{
  return name != NULL && g_dbus_is_name (name) && !g_dbus_is_unique_name (name);
}

/**
 * gracewell_lifecycle_own_bus_name:
 * @self: a lifecycle that is still starting
 * @connection: a connection to a message bus
 * @name: a well-known name
 * @flags: whether to replace an owner, and to allow replacement
 *
 * Makes the program a D-Bus service, in place of [func@Gio.bus_own_name]. Call it on the thread of
 * the lifecycle's context, from `main` or a start hook, and export the objects by the end of the
 * start hooks.
 *
 * - The name is taken as the last step of start-up, which fails if another process has it. In an
 *   upgrade it passes from the predecessor once this instance is ready.
 * - Every method call on @connection is a hold until it is answered, so the program is not idle,
 *   and a stop waits for it for up to the drain timeout.
 * - A stop runs the pre-stop hooks, answers the calls in flight, and then releases the name. Calls
 *   that arrive during the cleanup are refused, and @connection is flushed after it.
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
  g_return_if_fail (is_well_known_name (name));

  if (gw_bus_request_name_at_start (self, connection, name, flags, G_MININT))
    gw_bus_release_name_at_stop (self, connection, name, GW_RELEASE_AFTER_WORK);
}

/**
 * gracewell_lifecycle_own_bus_name_first:
 * @self: a lifecycle that is still starting
 * @connection: a connection to a message bus
 * @name: a well-known name
 * @flags: whether to replace an owner, and to allow replacement
 *
 * Like [method@Gracewell.Lifecycle.own_bus_name], but takes the name before the other start hooks.
 * So a second instance fails before it has touched hardware or files. Method calls wait until the
 * program is ready, and the start hooks can still export objects.
 *
 * In an upgrade the predecessor has the name, so the start hooks run without it.
 *
 * Since: 1.1
 */
void
gracewell_lifecycle_own_bus_name_first (GracewellLifecycle *self,
                                        GDBusConnection *connection,
                                        const char *name,
                                        GBusNameOwnerFlags flags)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (G_IS_DBUS_CONNECTION (connection));
  g_return_if_fail (is_well_known_name (name));

  if (gracewell_lifecycle_has_predecessor (self))
    gracewell_lifecycle_own_bus_name (self, connection, name, flags);
  else if (gw_bus_request_name_at_start (self, connection, name, flags, G_MAXINT))
    {
      gw_bus_keep_calls_until_ready (self, connection);
      gw_bus_release_name_at_stop (self, connection, name, GW_RELEASE_AFTER_WORK);
    }
}
