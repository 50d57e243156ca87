/* SPDX-License-Identifier: MIT */

/* A filter sees each method call on its way in and each reply on its way out, and keeps a hold from
 * the one to the other. So the program is not idle, and does not clean up, while it owes an answer,
 * and its handlers need do nothing for that. A call also ends when its message is freed, since the
 * program has then dropped the invocation and can no longer answer.
 *
 * GDBus sends no reply to a call that asks for none, which would hide its end. So the program gets
 * a copy that does ask for one, and the filter keeps the reply from the bus. A handler is also free
 * to ignore such a call, so it is forgotten after the drain timeout.
 *
 * A call that arrives while the lifecycle drains can have no hold. It may be finishing the very
 * work that the drain waits for, so it is served too. gw_bus_calls_refuse_more() waits for it. */

#include "app/bus-calls.h"

#include "app/bus-message.h"

#include <pthread.h>

/* An atomic GRcBox: the filter runs on GDBus's thread, and may outlast its removal. */
struct _GwBusCalls
{
  pthread_mutex_t lock;          /* guards the rest; taken before the lifecycle's */
  GracewellLifecycle *lifecycle; /* (nullable), until calls are refused */
  guint filter_id;
  GHashTable *in_flight; /* (owned), a call's key to its Call */
  GHashTable *one_way;   /* (owned), the key of a call that wants no reply to its GSource timer */
  gint64 last_arrival;
  GracewellWork *waiter; /* (owned) (nullable), ends when @in_flight is empty */
};

typedef struct
{
  GracewellWork *hold; /* (owned) (nullable) */
  gint64 arrived_at;
} Call;

/* Names a call to a callback that may come after its end. */
typedef struct
{
  GwBusCalls *calls; /* (owned) */
  char *key;         /* (owned) */
} CallHandle;

static void
call_free (gpointer data)
{
  Call *call = data;

  g_clear_pointer (&call->hold, gracewell_work_unref);
  g_free (call);
}

static void
timer_free (gpointer timer)
{
  g_source_destroy (timer);
  g_source_unref (timer);
}

static char *
format_call_key (const char *caller, guint32 serial)
{
  /* There are no names on a peer-to-peer connection. */
  if (caller == NULL)
    caller = "";
  return g_strdup_printf ("%s %u", caller, serial);
}

static void
calls_clear (gpointer data)
{
  GwBusCalls *self = data;

  pthread_mutex_lock (&self->lock);
  g_clear_pointer (&self->waiter, gracewell_work_unref);
  g_hash_table_unref (self->in_flight);
  g_hash_table_unref (self->one_way);
  pthread_mutex_unlock (&self->lock);
  pthread_mutex_destroy (&self->lock);
}

GwBusCalls *
gw_bus_calls_ref (GwBusCalls *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
gw_bus_calls_unref (GwBusCalls *self)
{
  g_atomic_rc_box_release_full (self, calls_clear);
}

/* Unlocks, and ends the waiter if the last call has ended. */
static void
calls_unlock (GwBusCalls *self)
{
  g_autoptr (GracewellWork) waiter = NULL;

  if (g_hash_table_size (self->in_flight) == 0)
    waiter = g_steal_pointer (&self->waiter);
  pthread_mutex_unlock (&self->lock);
  if (waiter != NULL)
    gracewell_work_finish (waiter, NULL);
}

static CallHandle *
call_handle_new (GwBusCalls *calls, const char *key)
{
  CallHandle *handle = g_new (CallHandle, 1);

  *handle = (CallHandle){ gw_bus_calls_ref (calls), g_strdup (key) };
  return handle;
}

static void
call_handle_free (gpointer data)
{
  CallHandle *handle = data;

  gw_bus_calls_unref (handle->calls);
  g_free (handle->key);
  g_free (handle);
}

/* Returns whether the caller wanted no reply. */
static gboolean
calls_end_call (GwBusCalls *self, const char *key)
{
  pthread_mutex_lock (&self->lock);
  g_hash_table_remove (self->in_flight, key);
  gboolean was_one_way = g_hash_table_remove (self->one_way, key);
  calls_unlock (self);
  return was_one_way;
}

static gboolean
on_one_way_call_expired (gpointer data)
{
  const CallHandle *handle = data;

  calls_end_call (handle->calls, handle->key);
  return G_SOURCE_REMOVE;
}

/* A reply may still be on its way to the filter, so the call stays in @one_way. */
static void
on_message_freed (gpointer data, GObject *message)
{
  CallHandle *handle = data;

  pthread_mutex_lock (&handle->calls->lock);
  g_hash_table_remove (handle->calls->in_flight, handle->key);
  calls_unlock (handle->calls);
  call_handle_free (handle);
}

/* With the lock held. */
static void
calls_note_one_way (GwBusCalls *self, const char *key)
{
  GTimeSpan timeout = gracewell_lifecycle_get_timeout (self->lifecycle, GRACEWELL_TIMEOUT_DRAIN);
  GSource *timer = g_timeout_source_new (MIN (timeout / G_TIME_SPAN_MILLISECOND, G_MAXINT));

  g_source_set_static_name (timer, "[gracewell] D-Bus call with no reply");
  g_source_set_callback (timer, on_one_way_call_expired, call_handle_new (self, key),
                         call_handle_free);
  g_source_attach (timer, gracewell_lifecycle_get_context (self->lifecycle));
  g_hash_table_insert (self->one_way, g_strdup (key), timer);
}

/* Takes over @message, and returns one like it that asks for a reply. Copying fails only if there
 * are no descriptors left for those in the message, and then the call keeps its flags. */
static GDBusMessage *
ask_for_reply (GDBusMessage *message)
{
  GDBusMessage *copy = g_dbus_message_copy (message, NULL);

  if (copy == NULL)
    return message;

  g_dbus_message_set_flags (copy, g_dbus_message_get_flags (message) &
                                      ~G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED);
  g_object_unref (message);
  return copy;
}

/* GApplication answers a command line only when the application lets go of it, which can be as late
 * as the closing of a window. Like a window, that must not delay a stop. */
static gboolean
is_command_line (GDBusMessage *message)
{
  return g_strcmp0 (g_dbus_message_get_interface (message), "org.gtk.Application") == 0 &&
         g_strcmp0 (g_dbus_message_get_member (message), "CommandLine") == 0;
}

/* With the lock held. */
static Call *
calls_new_call (GwBusCalls *self, GDBusMessage *message)
{
  g_autofree char *name = g_strconcat ("D-Bus call ", g_dbus_message_get_member (message), NULL);
  Call *call = g_new (Call, 1);

  call->arrived_at = g_get_monotonic_time ();
  call->hold = gracewell_lifecycle_hold (self->lifecycle, name, NULL);
  if (call->hold != NULL)
    gracewell_work_set_timeout (
        call->hold, gracewell_lifecycle_get_timeout (self->lifecycle, GRACEWELL_TIMEOUT_DRAIN));
  return call;
}

/* With the lock held. Takes over @message, and returns the one for GDBus to dispatch. */
static GDBusMessage *
calls_begin_call (GwBusCalls *self, GDBusMessage *message)
{
  char *key =
      format_call_key (g_dbus_message_get_sender (message), g_dbus_message_get_serial (message));
  Call *call = calls_new_call (self, message);

  if (!gw_bus_message_wants_reply (message))
    {
      message = ask_for_reply (message);
      calls_note_one_way (self, key);
    }

  self->last_arrival = call->arrived_at;
  g_object_weak_ref (G_OBJECT (message), on_message_freed, call_handle_new (self, key));
  g_hash_table_replace (self->in_flight, key, call);

  /* Its brief hold has still restarted the idle timeout. */
  if (is_command_line (message))
    g_hash_table_remove (self->in_flight, key);
  return message;
}

static GDBusMessage *
calls_filter_call (GwBusCalls *self, GDBusConnection *connection, GDBusMessage *message)
{
  pthread_mutex_lock (&self->lock);
  gboolean is_refused = self->lifecycle == NULL;

  if (!is_refused)
    message = calls_begin_call (self, message);
  calls_unlock (self);

  if (is_refused)
    {
      gw_bus_refuse_call (connection, message);
      g_clear_object (&message);
    }
  return message;
}

/* A bus logs a reply that nobody asked for as a breach of its policy. But a flush counts the
 * messages that are queued, and would wait for ever if one were dropped. So the bus gets a ping. */
static GDBusMessage *
replace_by_ping (GDBusMessage *reply)
{
  GDBusMessage *ping =
      g_dbus_message_new_method_call (GW_BUS_NAME, GW_BUS_PATH, GW_BUS_PEER_INTERFACE, "Ping");

  g_dbus_message_set_flags (ping, G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED);
  g_dbus_message_set_serial (ping, g_dbus_message_get_serial (reply));
  g_object_unref (reply);
  return ping;
}

static GDBusMessage *
calls_filter_reply (GwBusCalls *self, GDBusMessage *reply)
{
  const char *caller = g_dbus_message_get_destination (reply);
  g_autofree char *key = format_call_key (caller, g_dbus_message_get_reply_serial (reply));
  gboolean was_one_way = calls_end_call (self, key);

  if (was_one_way && caller != NULL)
    return replace_by_ping (reply);
  return reply;
}

static GDBusMessage *
calls_filter (GDBusConnection *connection, GDBusMessage *message, gboolean incoming, gpointer self)
{
  if (incoming && gw_bus_message_is_call (message))
    return calls_filter_call (self, connection, message);
  if (!incoming && gw_bus_message_is_reply (message))
    return calls_filter_reply (self, message);
  return message;
}

/* @lifecycle must live until gw_bus_calls_refuse_more() or gw_bus_calls_remove_filter(). */
GwBusCalls *
gw_bus_calls_new (GracewellLifecycle *lifecycle, GDBusConnection *connection)
{
  GwBusCalls *self = g_atomic_rc_box_new0 (GwBusCalls);

  pthread_mutex_init (&self->lock, NULL);
  pthread_mutex_lock (&self->lock);
  self->lifecycle = lifecycle;
  self->in_flight = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, call_free);
  self->one_way = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, timer_free);
  self->filter_id = g_dbus_connection_add_filter (connection, calls_filter, gw_bus_calls_ref (self),
                                                  (GDestroyNotify) gw_bus_calls_unref);
  calls_unlock (self);
  return self;
}

static gboolean
call_is_older (gpointer key, gpointer call, gpointer time)
{
  return ((const Call *) call)->arrived_at <= *(const gint64 *) time;
}

/* Whether a call that had arrived by @time is still in flight. */
gboolean
gw_bus_calls_has_older (GwBusCalls *self, gint64 time)
{
  pthread_mutex_lock (&self->lock);
  gboolean found = g_hash_table_find (self->in_flight, call_is_older, &time) != NULL;
  calls_unlock (self);
  return found;
}

/* Returns the monotonic time of the latest call, or 0. */
gint64
gw_bus_calls_get_last_arrival (GwBusCalls *self)
{
  pthread_mutex_lock (&self->lock);
  gint64 time = self->last_arrival;
  calls_unlock (self);
  return time;
}

static gboolean
call_has_hold (gpointer key, gpointer call, gpointer data)
{
  return ((const Call *) call)->hold != NULL;
}

/* Call it once draining is over. Refuses every further call, and finishes @waiter, which it takes
 * over, when those in flight have ended. The drain has given up on any that still has a hold. */
void
gw_bus_calls_refuse_more (GwBusCalls *self, GracewellWork *waiter)
{
  pthread_mutex_lock (&self->lock);
  self->lifecycle = NULL;
  self->waiter = waiter;
  g_hash_table_foreach_remove (self->in_flight, call_has_hold, NULL);
  calls_unlock (self);
}

/* For a peer that has gone. The work of its calls goes on, but no reply will mark its end. */
void
gw_bus_calls_expire_all (GwBusCalls *self)
{
  GHashTableIter iter;
  gpointer key;

  pthread_mutex_lock (&self->lock);
  g_hash_table_iter_init (&iter, self->in_flight);
  while (self->lifecycle != NULL && g_hash_table_iter_next (&iter, &key, NULL))
    calls_note_one_way (self, key);
  calls_unlock (self);
}

void
gw_bus_calls_forget_all (GwBusCalls *self)
{
  pthread_mutex_lock (&self->lock);
  g_hash_table_remove_all (self->in_flight);
  g_hash_table_remove_all (self->one_way);
  calls_unlock (self);
}

void
gw_bus_calls_remove_filter (GwBusCalls *self, GDBusConnection *connection)
{
  pthread_mutex_lock (&self->lock);
  self->lifecycle = NULL;
  g_dbus_connection_remove_filter (connection, self->filter_id);
  calls_unlock (self);
}
