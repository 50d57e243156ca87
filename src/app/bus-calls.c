/* SPDX-License-Identifier: MIT */

/* Ties a bus connection to a lifecycle. A filter sees each method call on its way in and each reply
 * on its way out, and keeps a hold from the one to the other. So the program is not idle, and does
 * not clean up, while it owes an answer, and its handlers need do nothing for that.
 *
 * Once the name is released, only a client that uses the unique name can still call. It may be
 * finishing the very work that the drain waits for, so it is served, although it can have no hold.
 * The first cleanup hook waits for these late calls and has all further ones refused; the last
 * flushes the connection. */

#include "app/bus.h"

#include <pthread.h>

/* Reference counted: the filter runs on GDBus's thread, and may outlast its removal. */
typedef struct
{
  int ref_count; /* atomic */

  /* Constant. */
  GDBusConnection *connection; /* kept by the flush hook's reference, until it removes the filter */
  guint filter;

  pthread_mutex_t lock;          /* guards the rest; taken before the lifecycle's */
  GHashTable *held;              /* (owned), "SENDER SERIAL" to its GracewellWork */
  GHashTable *late;              /* (owned), the set of "SENDER SERIAL" that came while draining */
  GracewellWork *waiter;         /* (owned) (nullable), ends when @late is empty */
  GracewellLifecycle *lifecycle; /* (nullable), until the cleanup begins and calls are refused */
} Calls;

static Calls *
acquire_calls (Calls *self)
{
  g_atomic_int_inc (&self->ref_count);
  return self;
}

static void
release_calls (gpointer data)
{
  Calls *self = data;

  if (!g_atomic_int_dec_and_test (&self->ref_count))
    return;

  pthread_mutex_lock (&self->lock);
  g_clear_pointer (&self->waiter, gracewell_work_unref);
  g_hash_table_unref (self->held);
  g_hash_table_unref (self->late);
  pthread_mutex_unlock (&self->lock);
  pthread_mutex_destroy (&self->lock);
  g_free (self);
}

static void
unlock (Calls *self)
{
  g_autoptr (GracewellWork) waiter =
      g_hash_table_size (self->late) == 0 ? g_steal_pointer (&self->waiter) : NULL;

  pthread_mutex_unlock (&self->lock);
  if (waiter != NULL)
    gracewell_work_finish (waiter, NULL);
}

static char *
make_key (const char *peer, guint32 serial)
{
  return g_strdup_printf ("%s %u", peer != NULL ? peer : "", serial);
}

/* GApplication answers a command line only when the application lets go of it, which can be as late
 * as the closing of a window. */
static gboolean
is_owed_a_reply (GDBusMessage *call)
{
  return !(g_dbus_message_get_flags (call) & G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED) &&
         !(g_strcmp0 (g_dbus_message_get_interface (call), "org.gtk.Application") == 0 &&
           g_strcmp0 (g_dbus_message_get_member (call), "CommandLine") == 0);
}

static GracewellWork *
hold_for (GracewellLifecycle *lifecycle, GDBusMessage *call)
{
  g_autofree char *name = g_strconcat ("D-Bus call ", g_dbus_message_get_member (call), NULL);
  GracewellWork *hold = gracewell_lifecycle_hold (lifecycle, name, NULL);

  if (hold != NULL)
    gracewell_work_set_timeout (
        hold, gracewell_lifecycle_get_timeout (lifecycle, GRACEWELL_TIMEOUT_DRAIN));
  return hold;
}

/* Returns FALSE if the call comes too late. One that needs no reply still ends idleness. */
static gboolean
admit (Calls *self, GDBusMessage *call)
{
  g_autofree char *key =
      make_key (g_dbus_message_get_sender (call), g_dbus_message_get_serial (call));

  pthread_mutex_lock (&self->lock);
  gboolean admitted = self->lifecycle != NULL;
  g_autoptr (GracewellWork) hold = admitted ? hold_for (self->lifecycle, call) : NULL;

  if (admitted && is_owed_a_reply (call))
    {
      if (hold != NULL)
        g_hash_table_insert (self->held, g_steal_pointer (&key), g_steal_pointer (&hold));
      else
        g_hash_table_add (self->late, g_steal_pointer (&key));
    }
  unlock (self);
  return admitted;
}

static void
refuse (GDBusConnection *connection, GDBusMessage *call)
{
  g_autoptr (GDBusMessage) reply = g_dbus_message_new_method_error_literal (
      call, "org.freedesktop.DBus.Error.ServiceUnknown", "The service is stopping");

  if (!(g_dbus_message_get_flags (call) & G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED))
    g_dbus_connection_send_message (connection, reply, G_DBUS_SEND_MESSAGE_FLAGS_NONE, NULL, NULL);
}

static void
settle (Calls *self, GDBusMessage *reply)
{
  g_autofree char *key =
      make_key (g_dbus_message_get_destination (reply), g_dbus_message_get_reply_serial (reply));

  pthread_mutex_lock (&self->lock);
  if (!g_hash_table_remove (self->held, key))
    g_hash_table_remove (self->late, key);
  unlock (self);
}

static GDBusMessage *
filter (GDBusConnection *connection, GDBusMessage *message, gboolean incoming, gpointer self)
{
  GDBusMessageType type = g_dbus_message_get_message_type (message);

  if (!incoming && (type == G_DBUS_MESSAGE_TYPE_METHOD_RETURN || type == G_DBUS_MESSAGE_TYPE_ERROR))
    settle (self, message);
  else if (incoming && type == G_DBUS_MESSAGE_TYPE_METHOD_CALL && !admit (self, message))
    {
      refuse (connection, message);
      g_clear_object (&message);
    }

  return message;
}

/* At a logout the bus goes down beside its clients, which is no failure of a stop under way. */
static void
on_closed (GDBusConnection *connection, gboolean vanished, GError *cause, gpointer data)
{
  Calls *self = data;
  g_autoptr (GError) error =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CLOSED, "The connection to the bus was lost");

  pthread_mutex_lock (&self->lock);
  if (self->lifecycle != NULL &&
      gracewell_lifecycle_get_phase (self->lifecycle) < GRACEWELL_PHASE_STOPPING)
    gracewell_lifecycle_fail (self->lifecycle, error);
  g_hash_table_remove_all (self->held);
  g_hash_table_remove_all (self->late);
  unlock (self);
}

static gboolean
close_to_calls (GracewellWork *work, gpointer data, GError **error)
{
  Calls *self = data;
  GracewellWork *waiter = gracewell_work_defer (work);

  pthread_mutex_lock (&self->lock);
  self->lifecycle = NULL;
  self->waiter = waiter;
  unlock (self);
  return TRUE;
}

/* Ends a hook of the stop that spoke to the bus. With the bus gone there was nothing left to do. */
void
gw_bus_finish_work (GracewellWork *work, GDBusConnection *connection, GError *error)
{
  gboolean is_gone = g_dbus_connection_is_closed (connection) ||
                     g_error_matches (error, G_IO_ERROR, G_IO_ERROR_BROKEN_PIPE);

  if (error != NULL)
    g_dbus_error_strip_remote_error (error);
  gracewell_work_finish (work, is_gone ? NULL : error);
}

static void
on_flushed (GObject *connection, GAsyncResult *result, gpointer data)
{
  g_autoptr (GracewellWork) work = data;
  g_autoptr (GError) error = NULL;

  g_dbus_connection_flush_finish (G_DBUS_CONNECTION (connection), result, &error);
  gw_bus_finish_work (work, G_DBUS_CONNECTION (connection), error);
}

static gboolean
flush (GracewellWork *work, gpointer data, GError **error)
{
  const Calls *self = data;

  g_dbus_connection_flush (self->connection, NULL, on_flushed, gracewell_work_defer (work));
  return TRUE;
}

static void
detach (gpointer data)
{
  Calls *self = data;

  /* A lifecycle that was dismissed has run no hook. */
  pthread_mutex_lock (&self->lock);
  self->lifecycle = NULL;
  unlock (self);

  g_signal_handlers_disconnect_by_data (self->connection, self);
  g_dbus_connection_remove_filter (self->connection, self->filter);
  g_object_unref (self->connection);
  release_calls (self);
}

static Calls *
new_calls (GracewellLifecycle *lifecycle, GDBusConnection *connection)
{
  Calls *self = g_new (Calls, 1);

  *self = (Calls){ .ref_count = 1, .lock = PTHREAD_MUTEX_INITIALIZER };
  pthread_mutex_lock (&self->lock);
  self->lifecycle = lifecycle;
  self->connection = g_object_ref (connection);
  self->held = g_hash_table_new_full (g_str_hash, g_str_equal, g_free,
                                      (GDestroyNotify) gracewell_work_unref);
  self->late = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  unlock (self);
  return self;
}

/* Has the stop drain and flush @connection, and makes its loss an error. Left to itself, GDBus
 * would raise SIGTERM, which looks like a clean stop. */
void
gw_bus_serve (GracewellLifecycle *lifecycle, GDBusConnection *connection)
{
  Calls *self = new_calls (lifecycle, connection);
  g_autoptr (GracewellHook) first =
      gracewell_hook_new (GRACEWELL_STAGE_STOP, "finish D-Bus calls", close_to_calls,
                          acquire_calls (self), release_calls);
  g_autoptr (GracewellHook) last =
      gracewell_hook_new (GRACEWELL_STAGE_STOP, "flush D-Bus", flush, self, detach);

  g_dbus_connection_set_exit_on_close (connection, FALSE);
  g_signal_connect (connection, "closed", G_CALLBACK (on_closed), self);
  self->filter =
      g_dbus_connection_add_filter (connection, filter, acquire_calls (self), release_calls);
  if (g_dbus_connection_is_closed (connection))
    on_closed (connection, TRUE, NULL, self);

  gracewell_hook_set_priority (first, G_MAXINT);
  gracewell_hook_set_timeout (first,
                              gracewell_lifecycle_get_timeout (lifecycle, GRACEWELL_TIMEOUT_DRAIN));
  gracewell_hook_set_priority (last, G_MININT + 1);
  gracewell_lifecycle_add_hook (lifecycle, first, NULL);
  gracewell_lifecycle_add_hook (lifecycle, last, NULL);
}
