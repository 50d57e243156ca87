/* SPDX-License-Identifier: MIT */

/* Keeps method calls from the program's handlers until it is ready, as a listening socket's backlog
 * keeps connections. This is for a program that has its bus name before its start hooks have run.
 *
 * A filter takes the calls out of the stream. GDBus has no way to put a message back, but it lets a
 * filter replace one message by another. So at READY we ask the bus one harmless question for each
 * call, and replace each answer by the oldest call. The call keeps its sender and its descriptors.
 *
 * A start hook may register with another service, which calls back before it answers. Keeping that
 * call would block both. So a call to our unique name is let through if its sender has answered
 * us, or if we are waiting for an answer and cannot know yet who will send it. */

#include "app/bus-backlog.h"

#include "app/bus-message.h"
#include "lifecycle/lifecycle-internal.h"

#include <pthread.h>

typedef enum
{
  BACKLOG_KEEPING,    /* during start-up */
  BACKLOG_REFUSING,   /* during the stop that follows a failed start */
  BACKLOG_DELIVERING, /* until no call is left */
  BACKLOG_CLOSED,     /* the filter has been removed */
} BacklogState;

/* An atomic GRcBox: the filter runs on GDBus's thread, and may outlast its removal. */
typedef struct
{
  pthread_mutex_t lock;        /* guards the rest */
  GDBusConnection *connection; /* (owned) */
  guint filter_id;
  BacklogState state;
  GQueue calls;          /* (owned), of GDBusMessage, oldest first */
  GHashTable *awaited;   /* (owned), the serials of the program's calls that have no answer yet */
  GHashTable *answerers; /* (owned), the unique names that have answered the program */
  GHashTable *questions; /* (owned), the serials of our questions, one for each of @calls */
} Backlog;

static void
backlog_clear (gpointer data)
{
  Backlog *self = data;

  pthread_mutex_lock (&self->lock);
  g_clear_object (&self->connection);
  g_queue_clear_full (&self->calls, g_object_unref);
  g_hash_table_unref (self->awaited);
  g_hash_table_unref (self->answerers);
  g_hash_table_unref (self->questions);
  pthread_mutex_unlock (&self->lock);
  pthread_mutex_destroy (&self->lock);
}

static void
backlog_unref (gpointer data)
{
  g_atomic_rc_box_release_full (data, backlog_clear);
}

/* With the lock held. */
static void
backlog_close_if_empty (Backlog *self)
{
  if (self->state != BACKLOG_DELIVERING || self->calls.length > 0)
    return;

  self->state = BACKLOG_CLOSED;
  g_dbus_connection_remove_filter (self->connection, self->filter_id);
}

/* With the lock held. */
static void
backlog_refuse_calls (Backlog *self)
{
  while (self->calls.length > 0)
    {
      g_autoptr (GDBusMessage) call = g_queue_pop_head (&self->calls);

      gw_bus_refuse_call (self->connection, call);
    }
}

/* With the lock held. */
static gboolean
backlog_may_be_call_back (Backlog *self, GDBusMessage *call)
{
  const char *destination = g_dbus_message_get_destination (call);
  const char *sender = g_dbus_message_get_sender (call);

  if (destination == NULL || sender == NULL || !g_dbus_is_unique_name (destination))
    return FALSE;
  return g_hash_table_size (self->awaited) > 0 || g_hash_table_contains (self->answerers, sender);
}

/* With the lock held. */
static void
backlog_note_outgoing (Backlog *self, GDBusMessage *message)
{
  if (gw_bus_message_is_call (message) && gw_bus_message_wants_reply (message) &&
      g_strcmp0 (g_dbus_message_get_destination (message), GW_BUS_NAME) != 0)
    g_hash_table_add (self->awaited, GUINT_TO_POINTER (g_dbus_message_get_serial (message)));
}

/* With the lock held. Returns the message for GDBus to dispatch, if any. */
static GDBusMessage *
backlog_take_call (Backlog *self, GDBusMessage *call)
{
  if (self->state < BACKLOG_DELIVERING && backlog_may_be_call_back (self, call))
    return call;

  g_queue_push_tail (&self->calls, call);
  if (self->state >= BACKLOG_DELIVERING)
    return g_queue_pop_head (&self->calls);
  if (self->state == BACKLOG_REFUSING)
    backlog_refuse_calls (self);
  return NULL;
}

/* With the lock held. Returns the message for GDBus to dispatch. */
static GDBusMessage *
backlog_take_reply (Backlog *self, GDBusMessage *reply)
{
  gpointer serial = GUINT_TO_POINTER (g_dbus_message_get_reply_serial (reply));
  const char *sender = g_dbus_message_get_sender (reply);

  if (g_hash_table_remove (self->awaited, serial) && sender != NULL)
    g_hash_table_add (self->answerers, g_strdup (sender));
  if (!g_hash_table_remove (self->questions, serial))
    return reply;

  g_object_unref (reply);
  return g_queue_pop_head (&self->calls);
}

static GDBusMessage *
backlog_filter (GDBusConnection *connection,
                GDBusMessage *message,
                gboolean incoming,
                gpointer data)
{
  Backlog *self = data;

  pthread_mutex_lock (&self->lock);
  if (!incoming)
    backlog_note_outgoing (self, message);
  else if (gw_bus_message_is_call (message))
    message = backlog_take_call (self, message);
  else if (gw_bus_message_is_reply (message))
    message = backlog_take_reply (self, message);
  backlog_close_if_empty (self);
  pthread_mutex_unlock (&self->lock);
  return message;
}

/* With the lock held. */
static void
backlog_ask_questions (Backlog *self)
{
  for (guint i = 0; i < self->calls.length; i++)
    {
      g_autoptr (GDBusMessage) question =
          g_dbus_message_new_method_call (GW_BUS_NAME, GW_BUS_PATH, GW_BUS_NAME, "GetId");
      guint32 serial;

      if (g_dbus_connection_send_message (self->connection, question,
                                          G_DBUS_SEND_MESSAGE_FLAGS_NONE, &serial, NULL))
        g_hash_table_add (self->questions, GUINT_TO_POINTER (serial));
    }
}

static void
on_phase_changed (GracewellLifecycle *lifecycle, GParamSpec *pspec, gpointer data)
{
  Backlog *self = data;

  if (gracewell_lifecycle_get_phase (lifecycle) == GRACEWELL_PHASE_STARTING)
    return;

  gboolean was_ready = gw_lifecycle_was_ready (lifecycle);
  gboolean has_stopped = gracewell_lifecycle_get_phase (lifecycle) == GRACEWELL_PHASE_STOPPED;

  pthread_mutex_lock (&self->lock);
  if (was_ready)
    backlog_ask_questions (self);
  else
    backlog_refuse_calls (self);

  if (was_ready || has_stopped)
    self->state = BACKLOG_DELIVERING;
  else
    self->state = BACKLOG_REFUSING;
  backlog_close_if_empty (self);
  pthread_mutex_unlock (&self->lock);

  if (was_ready || has_stopped)
    g_signal_handlers_disconnect_by_data (lifecycle, self);
}

static void
on_handler_disconnected (gpointer data, GClosure *closure)
{
  backlog_unref (data);
}

/* Call it on the lifecycle's context, during start-up. If the start fails, calls are refused. */
void
gw_bus_keep_calls_until_ready (GracewellLifecycle *lifecycle, GDBusConnection *connection)
{
  Backlog *self = g_atomic_rc_box_new0 (Backlog);

  pthread_mutex_init (&self->lock, NULL);
  pthread_mutex_lock (&self->lock);
  self->connection = g_object_ref (connection);
  self->awaited = g_hash_table_new (NULL, NULL);
  self->answerers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->questions = g_hash_table_new (NULL, NULL);
  self->filter_id = g_dbus_connection_add_filter (connection, backlog_filter,
                                                  g_atomic_rc_box_acquire (self), backlog_unref);
  pthread_mutex_unlock (&self->lock);

  g_signal_connect_data (lifecycle, "notify::phase", G_CALLBACK (on_phase_changed), self,
                         on_handler_disconnected, G_CONNECT_DEFAULT);
}
