/* SPDX-License-Identifier: MIT */

/* The end of a server: the DRAIN hook.
 *
 * The listeners go first. Idle connections are handed over at once, and those that become idle
 * later in one more batch at the end, because the queue holds only some hundreds of messages.
 *
 * An idle connection that cannot be handed over gets a grace. A client that was about to send is
 * then served and told to reconnect, where a close would have crossed its request.
 */

#include "lifecycle/work-private.h"
#include "server/server-private.h"

#define IDLE_GRACE (250 * G_TIME_SPAN_MILLISECOND)

/* How long a client may take none of the bytes that it has yet to get. */
#define STALL_LIMIT G_TIME_SPAN_SECOND

/* A TLS handshake or a request earns another grace, but a talkative client must end too. */
#define MAX_GRACES 4

/* How often to look for graces that ended, and for sockets that were closed without a word. */
#define TICK_MS 10

static void
end_all (GracewellServer *self, GwPlace place, GracewellFate fate)
{
  g_autoptr (GPtrArray) sockets = gw_server_list_sockets (self, place);

  for (guint i = 0; i < sockets->len; i++)
    gw_connection_end (self, sockets->pdata[i], fate);
}

static GPtrArray *
list_movable (GracewellServer *self, GwPlace place)
{
  GPtrArray *sockets = gw_server_list_sockets (self, place);

  for (guint i = sockets->len; i-- > 0;)
    if (!gracewell_server_will_hand_over (self, sockets->pdata[i]) ||
        g_socket_is_closed (sockets->pdata[i]))
      g_ptr_array_remove_index_fast (sockets, i);
  return sockets;
}

static gboolean
send_batch (GracewellServer *self, GSocket **sockets, guint n_sockets)
{
  GwHandoverItem items[GW_HANDOVER_BATCH];

  for (guint i = 0; i < n_sockets; i++)
    {
      const GwConnection *connection = gw_connection_lookup (self, sockets[i]);

      items[i] = (GwHandoverItem){ connection->fd, connection->listener->name,
                                   connection->listener->address, connection->state };
    }

  if (!gw_handover_send (gw_inheritance_open_queue (self->inheritance), items, n_sockets))
    return FALSE;

  for (guint i = 0; i < n_sockets; i++)
    gw_connection_end (self, sockets[i], GRACEWELL_FATE_HANDED_OVER);
  return TRUE;
}

/* Gives the program back what it had parked for the next instance: the state may hold requests. */
static void
give_up_handing_over (GracewellServer *self)
{
  g_autoptr (GPtrArray) sockets = list_movable (self, GW_PARKED);

  g_message ("%u idle connections do not fit in the hand-over and will be closed; see LimitNOFILE=",
             sockets->len);

  pthread_mutex_lock (&self->lock);
  self->handing_over = FALSE;
  for (guint i = 0; i < sockets->len; i++)
    gw_connection_move (gw_connection_lookup (self, sockets->pdata[i]), GW_WAITING);
  pthread_mutex_unlock (&self->lock);
}

static void
hand_over (GracewellServer *self)
{
  g_autoptr (GPtrArray) sockets = list_movable (self, GW_PARKED);

  for (guint i = 0; i < sockets->len; i += GW_HANDOVER_BATCH)
    if (!send_batch (self, (GSocket **) sockets->pdata + i,
                     MIN (sockets->len - i, GW_HANDOVER_BATCH)))
      {
        give_up_handing_over (self);
        return;
      }
}

/* A client that is still getting our last bytes keeps its connection: in a container, the kernel's
 * buffers do not outlive us. Called with the lock held. */
static void
update_grace (GwConnection *connection, gint64 now)
{
  gboolean first = connection->grace_end == 0;

  if (!first && connection->undelivered == 0)
    return;

  gboolean parked = connection->place == GW_PARKED;
  gboolean spent = parked && first && connection->n_graces++ >= MAX_GRACES;
  int undelivered = spent ? 0 : gw_connection_count_undelivered (connection);

  if (spent || (!parked && undelivered == 0))
    connection->grace_end = now;
  else if (first || undelivered != connection->undelivered)
    connection->grace_end = now + (undelivered > 0 ? STALL_LIMIT : IDLE_GRACE);
  connection->undelivered = undelivered;
}

static gboolean
grace_has_ended (GracewellServer *self, GSocket *socket, gint64 now)
{
  GwConnection *connection = gw_connection_lookup (self, socket);

  pthread_mutex_lock (&self->lock);
  update_grace (connection, now);

  gboolean ended = now >= connection->grace_end;

  pthread_mutex_unlock (&self->lock);
  return ended;
}

static void
close_idle (GracewellServer *self, GSocket *socket, gint64 now)
{
  gboolean open = !g_socket_is_closed (socket);

  if (open &&
      (gracewell_server_will_hand_over (self, socket) || !grace_has_ended (self, socket, now)))
    return;

  /* A request may have come that the program has had no room for. */
  if (open && g_socket_get_available_bytes (socket) > 0)
    gw_connection_wake (self, g_socket_get_fd (socket));
  else
    gw_connection_end (self, socket, GRACEWELL_FATE_CLOSED);
}

static void
end_what_is_due (GracewellServer *self)
{
  g_autoptr (GPtrArray) busy = gw_server_list_sockets (self, GW_BUSY);
  g_autoptr (GPtrArray) parked = gw_server_list_sockets (self, GW_PARKED);
  g_autoptr (GPtrArray) lingering = gw_server_list_sockets (self, GW_LINGERING);
  gint64 now = g_get_monotonic_time ();

  for (guint i = 0; i < busy->len; i++)
    if (g_socket_is_closed (busy->pdata[i]))
      gw_connection_end (self, busy->pdata[i], GRACEWELL_FATE_DRAINED);

  for (guint i = 0; i < parked->len; i++)
    close_idle (self, parked->pdata[i], now);

  for (guint i = 0; i < lingering->len; i++)
    if (grace_has_ended (self, lingering->pdata[i], now))
      gw_connection_end (self, lingering->pdata[i], GRACEWELL_FATE_DRAINED);
}

/* Ends every connection at once: at the drain timeout, or when the lifecycle is gone. */
void
gw_drain_cut (GracewellServer *self)
{
  hand_over (self);
  end_all (self, GW_PARKED, GRACEWELL_FATE_CLOSED);
  end_all (self, GW_LINGERING, GRACEWELL_FATE_DRAINED);
  end_all (self, GW_WAITING, GRACEWELL_FATE_CUT);
  end_all (self, GW_BUSY, GRACEWELL_FATE_CUT);
}

typedef struct
{
  guint in_flight;
  guint idle;
  guint handlers;
} Remaining;

static Remaining
take_stock (GracewellServer *self)
{
  pthread_mutex_lock (&self->lock);

  Remaining left = { self->busy.length + self->waiting.length, g_hash_table_size (self->parked),
                     self->n_handlers };
  guint n_drained = self->n_drained;

  self->n_drained = 0;
  pthread_mutex_unlock (&self->lock);

  if (n_drained > 0)
    gracewell_lifecycle_count_connections (self->lifecycle, GRACEWELL_FATE_DRAINED, n_drained);
  return left;
}

static void
report_progress (GracewellServer *self)
{
  Remaining left = take_stock (self);
  guint count = left.in_flight > 0 ? left.in_flight : left.idle;

  if (count == self->n_reported)
    return;

  g_autofree char *text = g_strdup_printf ("%u connection%s", count, count == 1 ? "" : "s");

  self->n_reported = count;
  gracewell_work_progress (self->drain, text);
}

static gboolean
tick (gpointer data)
{
  GracewellServer *self = data;

  if (g_cancellable_is_cancelled (gracewell_work_get_cancellable (self->drain)))
    gw_drain_cut (self);
  else
    end_what_is_due (self);

  report_progress (self);
  gw_drain_step (self);
  return G_SOURCE_CONTINUE;
}

/* Finishes the drain if nothing is left. */
void
gw_drain_step (GracewellServer *self)
{
  if (take_stock (self).in_flight > 0)
    return;

  if (self->handing_over)
    hand_over (self);

  Remaining left = take_stock (self);

  if (left.in_flight + left.idle + left.handlers > 0)
    return;

  g_autoptr (GracewellWork) work = g_steal_pointer (&self->drain);

  gw_pump_stop (self);
  if (self->adapter.drained != NULL)
    self->adapter.drained (self->adapter.data);
  gracewell_work_finish (work, NULL);
}

gboolean
gw_drain_begin (GracewellWork *work, gpointer server, GError **error)
{
  GracewellServer *self = server;

  self->drain = gracewell_work_defer (work);
  if (self->adapter.threaded)
    gw_work_set_threaded (work);

  for (guint i = 0; i < self->listeners->len; i++)
    gw_pump_retire (self, self->listeners->pdata[i]);
  gw_pump_collect (self);

  Remaining left = take_stock (self);
  gboolean handing_over =
      left.in_flight + left.idle > 0 && gw_inheritance_open_queue (self->inheritance) >= 0;

  pthread_mutex_lock (&self->lock);
  self->draining = TRUE;
  self->handing_over = handing_over;
  pthread_mutex_unlock (&self->lock);

  /* A handler that runs a nested loop may see the whole drain through. */
  self->tick = gw_pump_add_timer (self, TICK_MS, tick);
  gw_server_emit_draining (self);
  if (self->drain != NULL)
    {
      hand_over (self);
      gw_pump_wake (self);
    }
  return TRUE;
}
