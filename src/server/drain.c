/* SPDX-License-Identifier: MIT */

/* The end of a server: its hook of the DRAIN stage.
 *
 * First we find out where connections can go, and serve nothing new in the meantime. Then the
 * listeners close, and each connection is handed over, or served until it can be closed in order.
 *
 * A successor gets each connection as soon as it is idle, one batch in a turn of the loop. Nobody
 * waits for us then, so those that cannot move are kept for nearly all of the drain timeout.
 *
 * The store's queue holds only some hundreds of messages, and nobody reads it until we are gone. It
 * gets the connections that are idle at the beginning, unless they are so many as to hinder other
 * programs, and all the rest at the end.
 */

#include "server/drain.h"

#include "server/source.h"

constexpr int MOST_TO_STORE_EARLY = 512;

/* How often to ask again where connections can go. */
constexpr int DECISION_MSEC = 1;

/* How often to look for graces that have ended, and for sockets that were closed without a word.
 * Each look goes through all connections, so the period grows with their number. */
constexpr int SWEEP_MSEC = 10;
constexpr int CONNECTIONS_FOR_MSEC = 100;

struct _GwDrain
{
  GracewellLifecycle *lifecycle;
  GracewellWork *work; /* (owned) */
  GwMember server;
  GwInbox *inbox;
  GwOutbox *outbox;

  GwDestination destination;
  gboolean was_accepting;
  gboolean hands_over;
  gboolean may_store_early;
  gboolean is_stepping;
  gboolean is_patient; /* Nobody is waiting, so no connection is closed for being idle. */
  gint64 patient_until;
  GSource *timer; /* (owned) (nullable) */
  GSource *room;  /* (owned) (nullable); waits for the successor to read */
  guint n_reported;
};

/* Defers @work. The drain wakes the server's pump whenever it has a step to take. */
GwDrain *
gw_drain_new (GracewellLifecycle *lifecycle,
              GracewellWork *work,
              GwGroup *group,
              const GwMember *server)
{
  GwDrain *self = g_new0 (GwDrain, 1);

  self->lifecycle = lifecycle;
  self->work = gracewell_work_defer (work);
  self->server = *server;
  self->inbox = gw_group_get_inbox (group);
  self->outbox = gw_group_get_outbox (group);
  if (gracewell_lifecycle_has_successor (lifecycle))
    gw_inbox_pass_on (self->inbox);
  else
    gw_inbox_ask_to_hurry (self->inbox);
  return self;
}

void
gw_drain_free (GwDrain *self)
{
  gw_source_clear (&self->timer);
  gw_source_clear (&self->room);
  gracewell_work_unref (self->work);
  g_free (self);
}

static gboolean
drain_is_out_of_time (GwDrain *self)
{
  return g_cancellable_is_cancelled (gracewell_work_get_cancellable (self->work));
}

static void
drain_set_timer (GwDrain *self, guint msec)
{
  gw_source_clear (&self->timer);
  self->timer = gw_source_wake_in (self->server.pump, msec);
}

/* Stops listening. Clients that nobody else would accept are taken in. A datagram socket stays
 * open, for the replies that are still to be sent. */
void
gw_drain_retire_listener (GwDrain *self, GwListener *listener)
{
  gboolean outlives_us =
      listener->origin == GW_ORIGIN_UNIT ||
      (listener->origin != GW_ORIGIN_PROGRAM && self->destination != GW_DESTINATION_NONE);

  gw_acceptor_retire (self->server.acceptor, listener, self->was_accepting && !outlives_us);
  if (!gw_listener_is_datagram (listener))
    gw_listener_close (listener);
}

static gboolean
drain_has_clients (GwDrain *self)
{
  return gw_connections_count (self->server.connections).total > 0 ||
         gw_inbox_is_open (self->inbox) || gw_acceptor_has_backlog (self->server.acceptor);
}

/* The last part of the timeout is for the graces, so that no request is cut at the end. */
static gint64
drain_get_end_of_patience (GwDrain *self)
{
  GTimeSpan timeout = gracewell_lifecycle_get_timeout (self->lifecycle, GRACEWELL_TIMEOUT_DRAIN);

  if (timeout == 0 || timeout == GRACEWELL_FOREVER)
    timeout = 30 * G_TIME_SPAN_SECOND;
  return g_get_monotonic_time () + timeout - MIN (timeout / 5, 2 * G_TIME_SPAN_SECOND);
}

/* Closes the listeners, or returns FALSE if it is not yet known where connections can go. */
gboolean
gw_drain_try_to_begin (GwDrain *self, gboolean was_accepting)
{
  /* With no client, the manager is not asked, and the destination stays undecided. */
  if (drain_has_clients (self) || gracewell_lifecycle_has_successor (self->lifecycle))
    {
      self->destination = gw_outbox_decide (self->outbox, drain_is_out_of_time (self));
      if (self->destination == GW_DESTINATION_UNDECIDED)
        {
          drain_set_timer (self, DECISION_MSEC);
          return FALSE;
        }
    }

  g_autoptr (GPtrArray) listeners = gw_acceptor_list (self->server.acceptor);

  self->was_accepting = was_accepting;
  for (guint i = 0; i < listeners->len; i++)
    gw_drain_retire_listener (self, listeners->pdata[i]);

  self->hands_over =
      self->destination == GW_DESTINATION_STORE || self->destination == GW_DESTINATION_SUCCESSOR;
  self->may_store_early = TRUE;
  self->is_patient = self->destination == GW_DESTINATION_SUCCESSOR;
  self->patient_until = drain_get_end_of_patience (self);
  gw_connections_begin_drain (self->server.connections, self->hands_over);
  drain_set_timer (self, SWEEP_MSEC);
  return TRUE;
}

static guint
census_count_in_flight (const GwCensus *census)
{
  return census->in_place[GW_PLACE_WAITING] + census->in_place[GW_PLACE_ARRIVED] +
         census->in_place[GW_PLACE_BUSY];
}

static gboolean
drain_has_outgoing (GwDrain *self)
{
  return gw_connections_count (self->server.connections).in_place[GW_PLACE_OUTGOING] > 0;
}

static GwSent
drain_send_batch (GwDrain *self)
{
  GwSent sent = gw_outbox_send (self->outbox, self->server.connections);

  if (sent == GW_SENT_FAILURE)
    {
      self->hands_over = FALSE;
      gw_connections_stop_handing_over (self->server.connections);
    }

  return sent;
}

static void
drain_send_all (GwDrain *self)
{
  while (drain_has_outgoing (self) && drain_send_batch (self) == GW_SENT_BATCH)
    continue;
}

static gboolean
drain_wake_for_room (int fd, GIOCondition condition, gpointer data)
{
  GwDrain *self = data;

  gw_source_clear (&self->room);
  gw_source_wake (self->server.pump);
  return G_SOURCE_REMOVE;
}

static void
drain_send_to_successor (GwDrain *self)
{
  if (self->room != NULL || !drain_has_outgoing (self))
    return;

  if (drain_send_batch (self) == GW_SENT_NOTHING_YET)
    self->room = gw_source_attach (gw_outbox_create_room_source (self->outbox),
                                   g_source_get_context (self->server.pump),
                                   G_SOURCE_FUNC (drain_wake_for_room), self);
}

static void
drain_send_to_store (GwDrain *self)
{
  GwCensus census = gw_connections_count (self->server.connections);
  gboolean is_last = census_count_in_flight (&census) == 0 && !gw_inbox_is_open (self->inbox);

  if (is_last || gw_inbox_needs_descriptors (self->inbox) ||
      (self->may_store_early && census.in_place[GW_PLACE_OUTGOING] <= MOST_TO_STORE_EARLY))
    drain_send_all (self);
  self->may_store_early = FALSE;
}

static void
drain_close_when_graces_end (GwDrain *self, GwPlace place, gboolean may_close)
{
  GwConnections *connections = self->server.connections;
  g_autoptr (GPtrArray) sockets = gw_connections_list (connections, place, G_MAXUINT);
  gint64 now = g_get_monotonic_time ();

  for (guint i = 0; i < sockets->len; i++)
    {
      GSocket *socket = sockets->pdata[i];

      if (!gw_connections_grace_has_ended (connections, socket, now) || !may_close)
        continue;

      /* A request that has just come is served first. */
      if (place == GW_PLACE_LINGERING)
        gw_connections_end (connections, socket, GRACEWELL_FATE_DRAINED);
      else if (g_socket_is_closed (socket) || g_socket_get_available_bytes (socket) <= 0)
        gw_connections_end (connections, socket, GRACEWELL_FATE_CLOSED);
    }
}

/* Once the drain has begun, this only ever changes to FALSE. */
gboolean
gw_drain_is_patient (GwDrain *self)
{
  return self->is_patient;
}

static void
drain_update_patience (GwDrain *self)
{
  self->is_patient = self->is_patient && g_get_monotonic_time () < self->patient_until &&
                     !gw_outbox_successor_is_stopping (self->outbox);
}

static void
drain_report_progress (GwDrain *self, const GwCensus *census)
{
  guint count = census_count_in_flight (census) ?: census->total;

  if (count == self->n_reported)
    return;

  g_autofree char *text = g_strdup_printf ("%u connection%s", count, count == 1 ? "" : "s");

  self->n_reported = count;
  gracewell_work_progress (self->work, text);
}

static void
drain_sweep (GwDrain *self)
{
  GwConnections *connections = self->server.connections;

  gw_connections_end_closed (connections, GW_PLACE_BUSY);
  gw_connections_end_closed (connections, GW_PLACE_PARKED);

  GwCensus census = gw_connections_count (connections);

  drain_update_patience (self);
  /* While we wait for a slow request anyway, closing the others would only lose their next one. */
  if (!self->is_patient)
    drain_close_when_graces_end (self, GW_PLACE_PARKED, census.busy_since_before_drain == 0);
  drain_close_when_graces_end (self, GW_PLACE_LINGERING, TRUE);
  drain_report_progress (self, &census);
  drain_set_timer (self, SWEEP_MSEC + census.total / CONNECTIONS_FOR_MSEC);
}

static void
drain_cut (GwDrain *self)
{
  gw_inbox_close (self->inbox);
  drain_send_all (self);
  gw_connections_end_all (self->server.connections);
  drain_set_timer (self, SWEEP_MSEC);
}

static void
drain_report_fates (GwDrain *self)
{
  for (GracewellFate fate = GRACEWELL_FATE_DRAINED; fate <= GRACEWELL_FATE_CUT; fate++)
    {
      guint count = gw_connections_take_fate_count (self->server.connections, fate);

      if (count > 0)
        gracewell_lifecycle_count_connections (self->lifecycle, fate, count);
    }
}

/* Does what is due, and returns whether no connection is left. */
gboolean
gw_drain_step (GwDrain *self)
{
  /* The program may run a nested loop when it is told that a connection is closing. */
  if (self->is_stepping)
    return FALSE;

  self->is_stepping = TRUE;
  if (drain_is_out_of_time (self))
    drain_cut (self);
  else if (g_source_is_destroyed (self->timer))
    drain_sweep (self);

  if (self->hands_over && self->destination == GW_DESTINATION_SUCCESSOR)
    drain_send_to_successor (self);
  else if (self->hands_over)
    drain_send_to_store (self);
  self->is_stepping = FALSE;

  gboolean is_empty = gw_connections_count (self->server.connections).total == 0;

  drain_report_fates (self);
  return is_empty && !gw_inbox_is_open (self->inbox);
}

void
gw_drain_finish (GwDrain *self)
{
  gw_source_clear (&self->timer);
  gw_source_clear (&self->room);
  gracewell_work_finish (self->work, NULL);
}
