/* SPDX-License-Identifier: MIT */

/* A server's connections, and the moves between their places.
 *
 * A busy connection belongs to the program, which may end it on any thread by dropping its last
 * reference, so the table holds it only weakly. An idle one belongs to the table, and costs nothing
 * but an entry in the poller, however many there are.
 */

#include "server/connections.h"

#include "server/grace.h"
#include "server/poller.h"
#include "server/source.h"

#include <errno.h>
#include <pthread.h>
#include <sys/socket.h>

/* The place of a connection that has ended, or has not been given a place yet. */
#define NO_PLACE GW_N_PLACES

struct _GwConnections
{
  int ref_count; /* atomic; each connection has one, since a busy one may outlive the server */

  /* Constant */
  GSource *pump; /* Kept by the poller */
  GwClosingFunc closing;
  gpointer closing_data;
  GBytes *empty_state; /* (owned) */

  /* Guarded by the lock. No socket is freed and no program is called while it is held. */
  pthread_mutex_t lock;
  GwPoller *poller; /* (owned) */
  GQueue places[GW_N_PLACES];
  guint n_busy_since_before_drain;
  guint n_by_fate[GRACEWELL_FATE_CUT + 1]; /* in the drain, since they were last taken */
  gboolean draining;
  gboolean handing_over;
  gboolean stopped;
};

/* Data on its socket, which lives as long. The table's lock guards the fields. */
typedef struct
{
  GwConnections *table; /* (owned); set once, atomically, to publish the rest */
  GSocket *socket;      /* Safe to use only where the table owns it; elsewhere use `weak` */
  GWeakRef weak;        /* The socket */
  GwListener *listener; /* (owned) (nullable); constant */
  GBytes *state;        /* (owned) (nullable); NULL until it has been parked */
  GwPlace place;
  GList node;
  GwWatch watch;
  GwGrace grace;
  gboolean pinned;
  gboolean busy_since_before_drain;
} Connection;

static G_DEFINE_QUARK (gracewell_connection, connection)

/* Input, and each change during a drain, wakes @pump. */
GwConnections *
gw_connections_new (GSource *pump, GwClosingFunc closing, gpointer data)
{
  GwConnections *self = g_new0 (GwConnections, 1);

  self->ref_count = 1;
  self->pump = pump;
  self->closing = closing;
  self->closing_data = data;
  self->empty_state = g_bytes_new (NULL, 0);
  self->poller = gw_poller_new (pump);
  pthread_mutex_init (&self->lock, NULL);
  return self;
}

void
gw_connections_unref (GwConnections *self)
{
  if (!g_atomic_int_dec_and_test (&self->ref_count))
    return;

  gw_poller_free (self->poller);
  g_bytes_unref (self->empty_state);
  pthread_mutex_destroy (&self->lock);
  g_free (self);
}

/* Returns why the table cannot work, as an errno, or 0. */
int
gw_connections_get_error (GwConnections *self)
{
  return gw_poller_get_error (self->poller);
}

static Connection *
connection_lookup (GwConnections *table, GSocket *socket)
{
  Connection *self = g_object_get_qdata (G_OBJECT (socket), connection_quark ());

  return self != NULL && g_atomic_pointer_get (&self->table) == table ? self : NULL;
}

/* Returns the connection of @socket, which must be the table's, with the lock held. */
static Connection *
connection_lock (GwConnections *table, GSocket *socket)
{
  Connection *self = connection_lookup (table, socket);

  g_assert (self != NULL);
  pthread_mutex_lock (&table->lock);
  return self;
}

gboolean
gw_connections_contain (GwConnections *self, GSocket *socket)
{
  return connection_lookup (self, socket) != NULL;
}

static gboolean
connection_can_move (const Connection *self)
{
  return self->table->handing_over && !self->pinned;
}

static void
connection_set_place (Connection *self, GwPlace place)
{
  GwConnections *table = self->table;

  if (self->place != NO_PLACE)
    g_queue_unlink (&table->places[self->place], &self->node);
  if (place != NO_PLACE)
    g_queue_push_tail_link (&table->places[place], &self->node);

  table->n_busy_since_before_drain -= self->busy_since_before_drain;
  self->busy_since_before_drain = FALSE;
  self->place = place;
  self->grace.end = 0;
  if (table->draining)
    gw_source_wake (table->pump);
}

/* With the lock held. The table's reference is the caller's to take or drop. */
static void
connection_move (Connection *self, GwPlace place)
{
  connection_set_place (self, place);
  if (place != GW_PLACE_ARRIVED && place != GW_PLACE_PARKED && place != GW_PLACE_LINGERING)
    return;

  Connection *closed = gw_poller_arm (self->table->poller, &self->watch);

  /* The program has closed a parked socket without telling us. It is ended when its turn comes. */
  if (closed != NULL && closed->place == GW_PLACE_PARKED)
    connection_set_place (closed, GW_PLACE_WAITING);
}

/* For a connection whose client is waiting, or soon will be. */
static void
connection_move_to_front (Connection *self, GwPlace place)
{
  GQueue *queue = &self->table->places[place];

  connection_move (self, place);
  g_queue_push_head_link (queue, g_queue_pop_tail_link (queue));
}

/* With the lock held. Returns whether the caller must drop the table's reference to the socket. */
static gboolean
connection_forget (Connection *self, GracewellFate fate, gboolean is_open)
{
  GwPlace was = self->place;

  if (was == NO_PLACE)
    return FALSE;

  self->table->n_by_fate[fate] += self->table->draining;
  gw_poller_remove (self->table->poller, &self->watch, is_open);
  connection_move (self, NO_PLACE);
  return was != GW_PLACE_BUSY;
}

static void
connection_free (gpointer data)
{
  Connection *self = data;

  pthread_mutex_lock (&self->table->lock);
  connection_forget (self, GRACEWELL_FATE_DRAINED, FALSE);
  pthread_mutex_unlock (&self->table->lock);

  g_weak_ref_clear (&self->weak);
  g_clear_pointer (&self->state, g_bytes_unref);
  g_clear_pointer (&self->listener, gw_listener_unref);
  gw_connections_unref (self->table);
  g_free (self);
}

/* Returns a connection that has no place yet, with the lock held. */
static Connection *
connection_new (GwConnections *table, GSocket *socket, GwListener *listener)
{
  Connection *self = g_new0 (Connection, 1);

  self->socket = socket;
  g_weak_ref_init (&self->weak, socket);
  if (listener != NULL)
    self->listener = gw_listener_ref (listener);
  self->place = NO_PLACE;
  self->node.data = self;
  self->watch = (GwWatch){ .fd = g_socket_get_fd (socket), .owner = self };
  self->pinned = listener == NULL;
  g_atomic_int_inc (&table->ref_count);
  g_atomic_pointer_set (&self->table, table);
  g_object_set_qdata_full (G_OBJECT (socket), connection_quark (), self, connection_free);
  pthread_mutex_lock (&table->lock);
  return self;
}

/* Queues a connection for the program. @state is NULL for one that is new. */
void
gw_connections_admit (GwConnections *self, GSocket *socket, GwListener *listener, GBytes *state)
{
  Connection *connection = connection_new (self, g_object_ref (socket), listener);

  if (state != NULL)
    connection->state = g_bytes_ref (state);

  if (state == NULL)
    connection_move (connection, GW_PLACE_WAITING);
  else if (connection_can_move (connection))
    connection_move (connection, GW_PLACE_OUTGOING);
  else if (g_bytes_get_size (state) > 0) /* It may hold a request. */
    connection_move_to_front (connection, GW_PLACE_ARRIVED);
  else
    connection_move (connection, GW_PLACE_ARRIVED);
  pthread_mutex_unlock (&self->lock);
}

/* Notes a connection that the program has, or is about to be given. */
void
gw_connections_track (GwConnections *self, GSocket *socket, GwListener *listener)
{
  connection_move (connection_new (self, socket, listener), GW_PLACE_BUSY);
  pthread_mutex_unlock (&self->lock);
}

/* Returns whether the client may still send. Unread input would make a close into a reset, which
 * destroys what we sent last. */
static gboolean
discard_input (GSocket *socket)
{
  char ignored[16384];
  gssize length = 1;

  for (int i = 0; i < 64 && length > 0; i++)
    /* NOLINTNEXTLINE(*.BlockInCriticalSection): the check overlooks MSG_DONTWAIT. */
    length = recv (g_socket_get_fd (socket), ignored, sizeof ignored, MSG_DONTWAIT);
  return length > 0 || (length < 0 && errno == EAGAIN);
}

/* With the lock held. */
static void
connection_handle_input (Connection *self)
{
  GwPoller *poller = self->table->poller;

  if (self->place == GW_PLACE_PARKED || self->place == GW_PLACE_ARRIVED)
    connection_move (self, GW_PLACE_WAITING);
  else if (self->place == GW_PLACE_LINGERING && discard_input (self->socket))
    gw_poller_arm (poller, &self->watch);
  else
    {
      /* The last input is still unread, as it always is if a thread does the reading. */
      self->watch.once = TRUE;
      gw_poller_disarm (poller, &self->watch);
      if (self->place == GW_PLACE_OUTGOING)
        connection_move_to_front (self, GW_PLACE_OUTGOING);
      else if (self->place == GW_PLACE_LINGERING) /* Its client has hung up: end the grace. */
        self->grace = (GwGrace){ .end = 1 };
    }
}

/* Queues the idle connections that have input. */
void
gw_connections_collect (GwConnections *self)
{
  gpointer readable[GW_POLLER_BATCH];

  pthread_mutex_lock (&self->lock);
  guint n_readable = gw_poller_collect (self->poller, readable);

  for (guint i = 0; i < n_readable; i++)
    connection_handle_input (readable[i]);
  pthread_mutex_unlock (&self->lock);
}

/* Makes the first connection in @place busy, and returns its socket with a reference, or NULL. */
GSocket *
gw_connections_take_next (GwConnections *self, GwPlace place)
{
  GSocket *socket = NULL;

  pthread_mutex_lock (&self->lock);
  Connection *connection = g_queue_peek_head (&self->places[place]);

  if (connection != NULL)
    {
      socket = connection->socket;
      connection_move (connection, GW_PLACE_BUSY);
    }
  pthread_mutex_unlock (&self->lock);
  return socket;
}

void
gw_connections_park (GwConnections *self, GSocket *socket, GBytes *state)
{
  g_autoptr (GBytes) old_state = NULL;
  Connection *connection = connection_lock (self, socket);

  if (connection->place == GW_PLACE_BUSY && !self->stopped && !g_socket_is_closed (socket))
    {
      old_state = connection->state;
      connection->state = g_bytes_ref (state != NULL ? state : self->empty_state);
      g_object_ref (socket);
      if (connection_can_move (connection))
        connection_move_to_front (connection, GW_PLACE_OUTGOING);
      else
        connection_move (connection, GW_PLACE_PARKED);
    }
  pthread_mutex_unlock (&self->lock);
}

void
gw_connections_pin (GwConnections *self, GSocket *socket)
{
  Connection *connection = connection_lock (self, socket);

  connection->pinned = TRUE;
  if (connection->place == GW_PLACE_OUTGOING)
    connection_move (connection, GW_PLACE_ARRIVED);
  pthread_mutex_unlock (&self->lock);
}

/* Pins the connections of a listener that the next instance will not have. */
void
gw_connections_pin_listener (GwConnections *self, const GwListener *listener)
{
  pthread_mutex_lock (&self->lock);
  for (GwPlace place = 0; place < GW_N_PLACES; place++)
    for (GList *node = self->places[place].head; node != NULL; node = node->next)
      {
        Connection *connection = node->data;

        connection->pinned |= connection->listener == listener;
      }
  pthread_mutex_unlock (&self->lock);
}

/* Closes a connection because the program asks. In a drain, if the client has bytes to get, this
 * only ends our side and goes on reading. */
void
gw_connections_close (GwConnections *self, GSocket *socket)
{
  g_autoptr (GSocket) kept = g_object_ref (socket);
  Connection *connection = connection_lock (self, socket);

  if (self->draining && connection->place == GW_PLACE_BUSY && discard_input (socket) &&
      gw_grace_count_undelivered (socket) > 0)
    {
      shutdown (g_socket_get_fd (g_object_ref (socket)), SHUT_WR);
      connection_move (connection, GW_PLACE_LINGERING);
      pthread_mutex_unlock (&self->lock);
      return;
    }

  if (connection_forget (connection, GRACEWELL_FATE_DRAINED, !g_socket_is_closed (socket)))
    g_object_unref (socket);
  pthread_mutex_unlock (&self->lock);
  g_socket_close (kept, NULL);
}

/* Ends a connection that the program has not asked us to close, and tells the program so. The caller
 * must have a reference to @socket. */
void
gw_connections_end (GwConnections *self, GSocket *socket, GracewellFate fate)
{
  Connection *connection = connection_lock (self, socket);
  gboolean is_open = !g_socket_is_closed (socket);
  GwPlace was = connection->place;

  if (fate == GRACEWELL_FATE_CUT && !is_open)
    fate = GRACEWELL_FATE_DRAINED;
  if (connection_forget (connection, fate, is_open && was != GW_PLACE_BUSY))
    g_object_unref (socket);
  pthread_mutex_unlock (&self->lock);

  if (was == NO_PLACE)
    return;

  /* Another thread may be using a busy socket. This wakes it, and leaves the closing to it. */
  if (fate == GRACEWELL_FATE_CUT)
    shutdown (g_socket_get_fd (socket), SHUT_RDWR);
  if (was != GW_PLACE_LINGERING)
    self->closing (self->closing_data, socket, fate);
  if (was != GW_PLACE_BUSY)
    g_socket_close (socket, NULL);
}

/* Ends the connections in @place that the program has closed without telling us. */
void
gw_connections_end_closed (GwConnections *self, GwPlace place)
{
  g_autoptr (GPtrArray) sockets = gw_connections_list (self, place, G_MAXUINT);
  GracewellFate fate = place == GW_PLACE_BUSY ? GRACEWELL_FATE_DRAINED : GRACEWELL_FATE_CLOSED;

  for (guint i = 0; i < sockets->len; i++)
    if (g_socket_is_closed (sockets->pdata[i]))
      gw_connections_end (self, sockets->pdata[i], fate);
}

void
gw_connections_end_all (GwConnections *self)
{
  static const GracewellFate fates[GW_N_PLACES] = {
    [GW_PLACE_WAITING] = GRACEWELL_FATE_CUT,     [GW_PLACE_ARRIVED] = GRACEWELL_FATE_CLOSED,
    [GW_PLACE_BUSY] = GRACEWELL_FATE_CUT,        [GW_PLACE_PARKED] = GRACEWELL_FATE_CLOSED,
    [GW_PLACE_OUTGOING] = GRACEWELL_FATE_CLOSED, [GW_PLACE_LINGERING] = GRACEWELL_FATE_DRAINED,
  };

  for (GwPlace place = 0; place < GW_N_PLACES; place++)
    {
      g_autoptr (GPtrArray) sockets = gw_connections_list (self, place, G_MAXUINT);

      for (guint i = 0; i < sockets->len; i++)
        gw_connections_end (self, sockets->pdata[i], fates[place]);
    }
}

static void
connections_mark_outgoing (GwConnections *self, GwPlace place)
{
  GList *next;

  for (GList *node = self->places[place].head; node != NULL; node = next)
    {
      Connection *connection = node->data;

      next = node->next;
      if (connection_can_move (connection) && connection->state != NULL)
        connection_move (connection, GW_PLACE_OUTGOING);
    }
}

/* With @handing_over, whatever the program is not working on is for the next instance from now. */
void
gw_connections_begin_drain (GwConnections *self, gboolean handing_over)
{
  pthread_mutex_lock (&self->lock);
  self->handing_over = handing_over;
  connections_mark_outgoing (self, GW_PLACE_WAITING);
  connections_mark_outgoing (self, GW_PLACE_ARRIVED);
  connections_mark_outgoing (self, GW_PLACE_PARKED);
  self->draining = TRUE;

  self->n_busy_since_before_drain = self->places[GW_PLACE_BUSY].length;
  for (GList *node = self->places[GW_PLACE_BUSY].head; node != NULL; node = node->next)
    ((Connection *) node->data)->busy_since_before_drain = TRUE;
  pthread_mutex_unlock (&self->lock);
}

/* Gives the program back what it had parked for the next instance: the state may hold requests. */
void
gw_connections_stop_handing_over (GwConnections *self)
{
  Connection *connection;

  pthread_mutex_lock (&self->lock);
  self->handing_over = FALSE;
  while ((connection = g_queue_peek_head (&self->places[GW_PLACE_OUTGOING])) != NULL)
    connection_move (connection, GW_PLACE_ARRIVED);
  pthread_mutex_unlock (&self->lock);
}

/* After this the pump is never woken, and nothing is parked. */
void
gw_connections_end_drain (GwConnections *self)
{
  pthread_mutex_lock (&self->lock);
  self->draining = FALSE;
  self->handing_over = FALSE;
  self->stopped = TRUE;
  pthread_mutex_unlock (&self->lock);
}

/* For an outgoing connection, which no other thread touches. */
GwHandoverItem
gw_connections_describe (GwConnections *self, GSocket *socket)
{
  const Connection *connection = connection_lookup (self, socket);

  return (GwHandoverItem){ g_socket_get_fd (socket), connection->listener->name,
                           connection->listener->address, connection->state };
}

/* For a parked or lingering connection. */
gboolean
gw_connections_grace_has_ended (GwConnections *self, GSocket *socket, gint64 now)
{
  Connection *connection = connection_lock (self, socket);
  gboolean is_parked = connection->place == GW_PLACE_PARKED;
  gboolean has_ended = gw_grace_has_ended (&connection->grace, socket, is_parked, now);

  pthread_mutex_unlock (&self->lock);
  return has_ended;
}

GBytes *
gw_connections_get_state (GwConnections *self, GSocket *socket)
{
  GBytes *state = connection_lock (self, socket)->state;

  pthread_mutex_unlock (&self->lock);
  return state;
}

/* Returns NULL for a socket that is not the table's. */
GwListener *
gw_connections_get_listener (GwConnections *self, GSocket *socket)
{
  const Connection *connection = connection_lookup (self, socket);

  return connection != NULL ? connection->listener : NULL;
}

gboolean
gw_connections_will_hand_over (GwConnections *self, GSocket *socket)
{
  gboolean will = connection_can_move (connection_lock (self, socket));

  pthread_mutex_unlock (&self->lock);
  return will;
}

/* Returns references to the first @limit sockets in @place. */
GPtrArray *
gw_connections_list (GwConnections *self, GwPlace place, guint limit)
{
  GPtrArray *sockets = g_ptr_array_new_with_free_func (g_object_unref);

  pthread_mutex_lock (&self->lock);
  for (GList *node = self->places[place].head; node != NULL && sockets->len < limit;
       node = node->next)
    {
      GSocket *socket = g_weak_ref_get (&((Connection *) node->data)->weak);

      if (socket != NULL)
        g_ptr_array_add (sockets, socket);
    }
  pthread_mutex_unlock (&self->lock);
  return sockets;
}

GwCensus
gw_connections_count (GwConnections *self)
{
  GwCensus census = {};

  pthread_mutex_lock (&self->lock);
  for (GwPlace place = 0; place < GW_N_PLACES; place++)
    {
      census.in_place[place] = self->places[place].length;
      census.total += self->places[place].length;
    }
  census.busy_since_before_drain = self->n_busy_since_before_drain;
  pthread_mutex_unlock (&self->lock);
  return census;
}

/* Returns how many connections the drain has ended with @fate since the last call. */
guint
gw_connections_take_fate_count (GwConnections *self, GracewellFate fate)
{
  pthread_mutex_lock (&self->lock);
  guint count = self->n_by_fate[fate];

  self->n_by_fate[fate] = 0;
  pthread_mutex_unlock (&self->lock);
  return count;
}
