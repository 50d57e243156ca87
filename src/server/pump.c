/* SPDX-License-Identifier: MIT */

/* The one source through which a server does everything, on the lifecycle's context.
 *
 * Each turn gives the program the connections that are new or have input, as far as it has room,
 * and then takes a step of the drain if there is one. A turn is short, so that the loop's other
 * sources never wait long. Any handler may run a nested loop, and so further turns.
 */

#include "server/pump.h"

#include "lifecycle/lifecycle-internal.h"
#include "server/activity.h"
#include "server/drain.h"
#include "server/inheritance.h"
#include "server/source.h"

/* How many connections the program gets in a turn, and how many of them may be new. */
constexpr int TURN_LENGTH = 256;
constexpr int NEW_IN_TURN = 32;

typedef enum
{
  STATE_SERVING,
  STATE_DECIDING, /* The drain is finding out where connections can go. */
  STATE_DRAINING,
  STATE_STOPPED,
} State;

struct _GwPump
{
  GracewellLifecycle *lifecycle; /* NULL once it is gone, as is the group */
  GwGroup *group;
  const GwPumpFuncs *funcs;
  gpointer data;

  GMainContext *context;      /* (owned) */
  GSource *source;            /* (owned) */
  GwConnections *connections; /* (owned) */
  GwAcceptor *acceptor;       /* (owned) (nullable) */
  GwDrain *drain;             /* (owned) (nullable) */
  GwActivity activity;

  State state;
  gboolean accepts_early;
  gboolean has_said_hurry;
  gboolean has_new_listener;
  /* New clients and known ones alternate when the program is short of room. */
  gboolean is_turn_of_new;
};

static gboolean
pump_was_opened (GwPump *self)
{
  return self->accepts_early || gw_group_is_open (self->group);
}

static gboolean
pump_has_room (GwPump *self)
{
  return (self->state == STATE_SERVING || self->state == STATE_DRAINING) &&
         !self->funcs->is_full (self->data);
}

static gboolean
pump_is_accepting (GwPump *self)
{
  return self->state == STATE_SERVING && pump_was_opened (self);
}

static gboolean
pump_has_descriptors (GwPump *self)
{
  return !gw_inbox_needs_descriptors (gw_group_get_inbox (self->group));
}

/* Returns the next connection for the program, or NULL. */
static GSocket *
pump_take_next (GwPump *self, guint *n_accepted)
{
  gboolean may_accept =
      *n_accepted < NEW_IN_TURN && pump_is_accepting (self) && pump_has_descriptors (self);
  GSocket *socket = NULL;

  self->is_turn_of_new = !self->is_turn_of_new;
  if (!self->is_turn_of_new || !may_accept)
    socket = gw_connections_take_next (self->connections, GW_PLACE_WAITING);
  if (socket == NULL && may_accept && (socket = gw_acceptor_accept (self->acceptor)) != NULL)
    ++*n_accepted;
  if (socket == NULL)
    socket = gw_connections_take_next (self->connections, GW_PLACE_WAITING);
  if (socket == NULL)
    socket = gw_connections_take_next (self->connections, GW_PLACE_ARRIVED);
  return socket;
}

static void
pump_note_serving (GwPump *self)
{
  if (self->state != STATE_SERVING &&
      gw_connections_count (self->connections).in_place[GW_PLACE_BUSY] > 0)
    gw_lifecycle_note_serving (self->lifecycle);
}

static void
pump_deliver (GwPump *self)
{
  guint n_accepted = 0;

  for (guint i = 0; i < TURN_LENGTH; i++)
    {
      g_autoptr (GSocket) socket = pump_has_room (self) ? pump_take_next (self, &n_accepted) : NULL;

      if (socket == NULL)
        return;

      gw_activity_note (&self->activity);
      pump_note_serving (self);
      if (g_socket_is_closed (socket))
        gw_connections_end (self->connections, socket, GRACEWELL_FATE_CLOSED);
      else
        self->funcs->incoming (self->data, socket);
    }

  gw_source_wake (self->source);
}

static void
pump_stop (GwPump *self)
{
  self->state = STATE_STOPPED;
  gw_activity_clear (&self->activity);
  gw_connections_end_drain (self->connections);
  g_source_destroy (self->source);
}

static void
pump_advance_drain (GwPump *self)
{
  pump_note_serving (self);
  if (self->state == STATE_DECIDING && gw_drain_try_to_begin (self->drain, pump_was_opened (self)))
    {
      self->state = STATE_DRAINING;
      gw_source_wake (self->source);
      self->funcs->draining (self->data);
    }

  if (self->state == STATE_DRAINING && gw_drain_step (self->drain) &&
      self->funcs->try_to_finish (self->data))
    {
      pump_stop (self);
      gw_drain_finish (self->drain);
    }

  if (self->state == STATE_DRAINING && !self->has_said_hurry && !gw_drain_is_patient (self->drain))
    {
      self->has_said_hurry = TRUE;
      self->funcs->hurry (self->data);
    }
}

/* This waits for a turn, since a program that changes its address has both listeners for a moment. */
static void
pump_check_store_size (GwPump *self)
{
  if (self->has_new_listener)
    gw_lifecycle_check_store_size (self->lifecycle);
  self->has_new_listener = FALSE;
}

static gboolean
pump_take_turn (gpointer data)
{
  GwPump *self = data;
  /* A handler may drop the last reference to the lifecycle, and so to all of this. */
  [[maybe_unused]] g_autoptr (GracewellLifecycle) lifecycle = g_object_ref (self->lifecycle);

  g_source_set_ready_time (self->source, -1);
  pump_check_store_size (self);
  gw_connections_collect (self->connections);
  if (pump_is_accepting (self))
    gw_acceptor_collect (self->acceptor);
  pump_deliver (self);
  pump_advance_drain (self);
  if (self->state != STATE_STOPPED)
    gw_acceptor_watch (self->acceptor, pump_is_accepting (self),
                       pump_has_room (self) && pump_has_descriptors (self));
  return G_SOURCE_CONTINUE;
}

static gboolean
dispatch (GSource *source, GSourceFunc func, gpointer data)
{
  return func (data);
}

static gboolean
pump_deliver_datagram (gpointer data, GSocket *socket)
{
  GwPump *self = data;

  gw_activity_note (&self->activity);
  return self->funcs->datagram (self->data, socket);
}

static void
pump_announce_ready (gpointer data)
{
  GwPump *self = data;

  self->funcs->ready (self->data);
}

static void
pump_forget_lifecycle (gpointer data)
{
  GwPump *self = data;

  pump_stop (self);
  g_clear_pointer (&self->drain, gw_drain_free);
  gw_connections_end_all (self->connections);
  g_clear_pointer (&self->acceptor, gw_acceptor_free);
  self->lifecycle = NULL;
  self->group = NULL;
  self->funcs->lifecycle_gone (self->data);
}

static GwMember
pump_describe (GwPump *self)
{
  return (GwMember){ self->source,        self->acceptor,        self->connections,
                     pump_announce_ready, pump_forget_lifecycle, self };
}

/* The pump may be freed only after it has said that the lifecycle is gone. */
GwPump *
gw_pump_new (GracewellLifecycle *lifecycle, const GwPumpFuncs *funcs, gpointer data)
{
  static GSourceFuncs source_funcs = { .dispatch = dispatch };
  GwPump *self = g_new0 (GwPump, 1);

  self->lifecycle = lifecycle;
  self->funcs = funcs;
  self->data = data;
  self->context = g_main_context_ref (gracewell_lifecycle_get_context (lifecycle));
  self->source = g_source_new (&source_funcs, sizeof (GSource));
  self->connections = gw_connections_new (self->source, funcs->closing, data);
  self->acceptor = gw_acceptor_new (self->source, self->connections, pump_deliver_datagram, self);
  self->activity = (GwActivity){ lifecycle, self->connections };

  GwMember member = pump_describe (self);

  self->group = gw_group_join (lifecycle, &member);
  g_source_set_static_name (self->source, "GracewellServer");
  /* Otherwise GLib would also take our descriptors out of the context, and back, at each turn. */
  g_source_set_can_recurse (self->source, TRUE);
  gw_source_attach (self->source, self->context, pump_take_turn, self);
  return self;
}

void
gw_pump_free (GwPump *self)
{
  gw_connections_unref (self->connections);
  g_source_unref (self->source);
  g_main_context_unref (self->context);
  g_free (self);
}

/* Has the pump take another turn, since the program may have room or may have finished. */
void
gw_pump_wake (GwPump *self)
{
  gw_source_wake (self->source);
}

GwConnections *
gw_pump_get_connections (GwPump *self)
{
  return self->connections;
}

gboolean
gw_pump_check_usable (GwPump *self, GError **error)
{
  if (self->state == STATE_STOPPED)
    {
      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TOO_LATE,
                   "Cannot listen: the server has stopped");
      return FALSE;
    }

  int code = gw_connections_get_error (self->connections) ?: gw_acceptor_get_error (self->acceptor);

  if (code != 0)
    g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code), "Cannot listen: %s",
                 g_strerror (code));
  return code == 0;
}

void
gw_pump_add_listener (GwPump *self, GwListener *listener)
{
  gw_acceptor_add (self->acceptor, listener);
  self->has_new_listener = TRUE;
  if (self->state == STATE_DRAINING)
    gw_drain_retire_listener (self->drain, listener);
  gw_source_wake (self->source);
}

static void
pump_withdraw_listener (GwPump *self, GwListener *listener)
{
  gw_acceptor_retire (self->acceptor, listener,
                      pump_is_accepting (self) && listener->origin != GW_ORIGIN_UNIT);
  gw_acceptor_remove (self->acceptor, listener);
  gw_connections_pin_listener (self->connections, listener);
  gw_inheritance_withdraw (listener);
}

static gboolean
listener_has_socket (gconstpointer listener, gconstpointer socket)
{
  return ((const GwListener *) listener)->socket == socket;
}

/* Whether one request to a socket unit gave both. */
static gboolean
listeners_came_together (const GwListener *one, const GwListener *other)
{
  return one->origin == GW_ORIGIN_UNIT && other->origin == GW_ORIGIN_UNIT && *one->name != '\0' &&
         g_str_equal (one->name, other->name) &&
         gw_listener_is_datagram (one) == gw_listener_is_datagram (other);
}

/* Returns FALSE if @socket is not one of the listeners. During the drain they are all closing. */
gboolean
gw_pump_remove_listener (GwPump *self, GSocket *socket)
{
  if (self->state != STATE_SERVING)
    return TRUE;

  g_autoptr (GPtrArray) listeners = gw_acceptor_list (self->acceptor);
  guint index;

  if (!g_ptr_array_find_with_equal_func (listeners, socket, listener_has_socket, &index))
    return FALSE;

  for (guint i = 0; i < listeners->len; i++)
    if (i == index || listeners_came_together (listeners->pdata[i], listeners->pdata[index]))
      pump_withdraw_listener (self, listeners->pdata[i]);
  gw_source_wake (self->source);
  return TRUE;
}

/* A successor that may yet fail leaves the clients to its predecessor. */
void
gw_pump_accept_early (GwPump *self)
{
  if (self->state != STATE_SERVING || gracewell_lifecycle_has_predecessor (self->lifecycle))
    return;

  self->accepts_early = TRUE;
  gw_source_wake (self->source);
}

void
gw_pump_track (GwPump *self, GSocket *socket)
{
  if (gw_connections_contain (self->connections, socket))
    return;

  gw_connections_track (self->connections, socket, NULL);
  if (self->state == STATE_SERVING)
    gw_activity_note (&self->activity);
}

/* Begins the drain, which finishes @work. */
void
gw_pump_drain (GwPump *self, GracewellWork *work)
{
  GwMember member = pump_describe (self);

  /* What the program has closed without a word ended before the drain, and is not counted. */
  gw_connections_end_closed (self->connections, GW_PLACE_BUSY);
  gw_connections_end_closed (self->connections, GW_PLACE_PARKED);

  self->state = STATE_DECIDING;
  gw_group_open_if_ready (self->group);
  self->drain = gw_drain_new (self->lifecycle, work, self->group, &member);
  gw_source_wake (self->source);
  pump_advance_drain (self);
}
