/* SPDX-License-Identifier: MIT */

/* Sends connections to the next instance, through a successor's queue or the store's.
 *
 * A connection counts as handed over once it is in a queue. So the store's is used only if the
 * manager has taken it, and will keep it for a start that is to follow.
 *
 * The kernel counts queued descriptors against the user, not the process. While there are more than
 * another program of that user has for its LimitNOFILE=, that program cannot pass any. A
 * successor's queue is therefore kept short. The store's cannot be.
 */

#include "server/outbox.h"

#include "lifecycle/lifecycle-internal.h"
#include "manager/notify.h"
#include "manager/store.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* If the manager takes longer, a close in order is better than a hand-over to nobody. */
constexpr GTimeSpan ANSWER_TIMEOUT = 2 * G_TIME_SPAN_SECOND;

/* The soft limit on descriptors that programs have by default. */
constexpr int USUAL_FD_LIMIT = 1024;

/* The users that DynamicUser= makes, none of which runs a second service. */
constexpr int FIRST_DYNAMIC_UID = 61184;
constexpr int LAST_DYNAMIC_UID = 65519;

struct _GwOutbox
{
  GracewellLifecycle *lifecycle;
  GwDestination destination;
  gint64 asked_at;
  GwStoreOutlook *outlook; /* (owned) (nullable) */
  int queue;               /* The writing end, or -1. A successor's is borrowed. */
  guint batch_size;
  guint n_sent;
};

GwOutbox *
gw_outbox_new (GracewellLifecycle *lifecycle)
{
  GwOutbox *self = g_new0 (GwOutbox, 1);

  self->lifecycle = lifecycle;
  self->queue = -1;
  if (gracewell_lifecycle_get_embedded (lifecycle))
    self->destination = GW_DESTINATION_NONE;
  return self;
}

void
gw_outbox_free (GwOutbox *self)
{
  if (self->destination == GW_DESTINATION_STORE)
    close (self->queue);
  g_clear_pointer (&self->outlook, gw_store_outlook_unref);
  g_free (self);
}

static GwExitKind
reason_to_exit_kind (GracewellReason reason)
{
  if (reason == GRACEWELL_REASON_START_TIMEOUT)
    return GW_EXIT_KIND_TIMEOUT;
  if (reason == GRACEWELL_REASON_ERROR || reason == GRACEWELL_REASON_START_FAILED)
    return GW_EXIT_KIND_FAILURE;
  return GW_EXIT_KIND_SUCCESS;
}

static GwAnswer
outbox_ask_outlook (GwOutbox *self, GwUnitSettings *settings)
{
  GracewellReason reason = gracewell_lifecycle_get_cause (self->lifecycle)->reason;
  /* A restart is what clients must not notice. But an idle service means to stay stopped. */
  GwAnswer guess = reason == GRACEWELL_REASON_IDLE ? GW_ANSWER_NO : GW_ANSWER_YES;

  if (self->outlook == NULL)
    self->outlook = gw_store_outlook_ask (settings, reason_to_exit_kind (reason), guess);
  return gw_store_outlook_get_answer (self->outlook);
}

static GwAnswer
outbox_ask_store (GwOutbox *self, gboolean is_out_of_time)
{
  g_autoptr (GwUnitSettings) settings = gw_lifecycle_dup_unit_settings (self->lifecycle);
  gint64 now = g_get_monotonic_time ();

  if (settings != NULL && settings->store_max == 0)
    return GW_ANSWER_NO;

  if (self->asked_at == 0)
    {
      self->asked_at = now;
      gw_store_ensure_queue ();
    }

  GwAnswer has_queue = gw_store_has_queue (settings);

  if (has_queue == GW_ANSWER_NO && gw_store_get_capacity (settings) > 0)
    gw_lifecycle_declare (self->lifecycle, GW_TRAIT_STORE_FULL);
  if (has_queue == GW_ANSWER_NO || outbox_ask_outlook (self, settings) == GW_ANSWER_NO)
    return GW_ANSWER_NO;

  if (is_out_of_time || now - self->asked_at > ANSWER_TIMEOUT)
    return has_queue == GW_ANSWER_YES ? GW_ANSWER_YES : GW_ANSWER_NO;
  return has_queue == GW_ANSWER_YES ? outbox_ask_outlook (self, settings) : GW_ANSWER_PENDING;
}

static void
outbox_use_successor (GwOutbox *self, int queue)
{
  int unused = gw_store_take_queue ();

  if (unused >= 0)
    close (unused);

  self->destination = GW_DESTINATION_SUCCESSOR;
  self->queue = queue;
  /* With the smallest buffer, the queue polls as writable only while it has at most one message. */
  setsockopt (queue, SOL_SOCKET, SO_SNDBUF, &(int){ 0 }, sizeof (int));
  /* A successor that is short of descriptors takes a message only if all of it fits. */
  self->batch_size = CLAMP (sysconf (_SC_OPEN_MAX) / 8, 1, GW_HANDOVER_BATCH);
}

/* Call this again for as long as it returns GW_DESTINATION_UNDECIDED. */
GwDestination
gw_outbox_decide (GwOutbox *self, gboolean is_out_of_time)
{
  if (self->destination != GW_DESTINATION_UNDECIDED)
    return self->destination;

  int successor_queue = gw_lifecycle_get_successor_queue (self->lifecycle);
  GwAnswer answer = GW_ANSWER_PENDING;

  if (successor_queue >= 0)
    outbox_use_successor (self, successor_queue);
  else if (gw_manager_get_role () != GW_ROLE_MAIN)
    answer = GW_ANSWER_NO;
  else
    answer = outbox_ask_store (self, is_out_of_time);

  if (answer == GW_ANSWER_NO)
    self->destination = GW_DESTINATION_NONE;
  else if (answer == GW_ANSWER_YES)
    {
      self->destination = GW_DESTINATION_STORE;
      self->queue = gw_store_take_queue ();
      self->batch_size = GW_HANDOVER_BATCH;
    }

  return self->destination;
}

static gboolean
outbox_has_event (GwOutbox *self, short event)
{
  struct pollfd request = { self->queue, event, 0 };

  return poll (&request, 1, 0) > 0;
}

static void
outbox_count_sent (GwOutbox *self, guint count)
{
  gboolean was_harmless = self->n_sent < USUAL_FD_LIMIT;

  self->n_sent += count;
  if (self->destination == GW_DESTINATION_STORE && was_harmless && self->n_sent >= USUAL_FD_LIMIT &&
      (getuid () < FIRST_DYNAMIC_UID || getuid () > LAST_DYNAMIC_UID))
    gw_lifecycle_warn (self->lifecycle,
                       "Over %d connections wait in the descriptor store. Until the next instance "
                       "is ready, the other programs of user %u may fail to pass descriptors "
                       "(ETOOMANYREFS). Upgrade instead of restarting, or give the service a User= "
                       "of its own",
                       USUAL_FD_LIMIT, getuid ());
}

static void
outbox_warn_of_failure (GwOutbox *self, int code)
{
  const char *why = g_strerror (code);

  if (code == ETOOMANYREFS)
    why = "this user has more descriptors in flight than LimitNOFILE=";
  else if (code == EPIPE || code == ECONNRESET)
    why = "nobody is left to take them";
  gw_lifecycle_warn (self->lifecycle, "Idle connections cannot be handed over, and are closed: %s",
                     why);
}

/* Hands over the first of the outgoing connections. */
GwSent
gw_outbox_send (GwOutbox *self, GwConnections *connections)
{
  if (self->destination == GW_DESTINATION_SUCCESSOR && !outbox_has_event (self, POLLOUT))
    return GW_SENT_NOTHING_YET;

  g_autoptr (GPtrArray) sockets =
      gw_connections_list (connections, GW_PLACE_OUTGOING, self->batch_size);
  GwHandoverItem items[GW_HANDOVER_BATCH];
  guint count = sockets->len;
  int code;

  for (guint i = 0; i < count; i++)
    if ((items[i] = gw_connections_describe (connections, sockets->pdata[i])).fd < 0)
      {
        gw_connections_end_closed (connections, GW_PLACE_OUTGOING);
        return GW_SENT_BATCH;
      }

  while ((code = gw_handover_send (self->queue, items, count)) == EFBIG && count > 1)
    count /= 2;

  if (code == EFBIG)
    gw_connections_pin (connections, sockets->pdata[0]);
  else if (code != 0)
    {
      outbox_warn_of_failure (self, code);
      return GW_SENT_FAILURE;
    }

  for (guint i = 0; code == 0 && i < count; i++)
    gw_connections_end (connections, sockets->pdata[i], GRACEWELL_FATE_HANDED_OVER);
  if (code == 0)
    outbox_count_sent (self, count);
  return GW_SENT_BATCH;
}

/* Returns a source of g_unix_fd_source_new() that fires when a batch can be sent. */
GSource *
gw_outbox_create_room_source (GwOutbox *self)
{
  return g_unix_fd_source_new (self->queue, G_IO_OUT);
}

/* Tells whether the successor, or one of its own, is stopping or gone. */
gboolean
gw_outbox_successor_is_stopping (GwOutbox *self)
{
  return outbox_has_event (self, POLLRDHUP);
}
