/* SPDX-License-Identifier: MIT */

/* Takes in the connections of earlier instances, from READY on.
 *
 * After a restart they are all in the store's queues, which are read at once. After an upgrade each
 * predecessor writes to its queue for as long as it drains. Those are read until their end, one
 * message in a turn of the loop, so that the clients that we already serve do not wait.
 */

#include "server/inbox.h"

#include "lifecycle/lifecycle-internal.h"
#include "manager/descriptors.h"
#include "server/source.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long a message that does not fit under LimitNOFILE= waits for other connections to end. */
constexpr GTimeSpan ROOM_TIMEOUT = 5 * G_TIME_SPAN_SECOND;
constexpr int ROOM_RETRY_MSEC = 10;

/* A predecessor does not say how many connections will come. */
constexpr int MOST_EXPECTED = 65536;

typedef struct
{
  GwInbox *inbox;
  int fd;
  GSource *source;    /* (owned) (nullable) */
  gint64 stuck_since; /* 0 unless the next message does not fit */
} Queue;

struct _GwInbox
{
  GracewellLifecycle *lifecycle;
  GwHandoverFunc admit;
  GHookFunc changed;
  gpointer data;
  gboolean is_live;  /* The queues are a predecessor's. */
  GPtrArray *queues; /* (owned) (element-type Queue); those that are being read */
  gboolean has_warned;
};

static void
queue_free (gpointer data)
{
  Queue *queue = data;

  gw_source_clear (&queue->source);
  close (queue->fd);
  g_free (queue);
}

/* In a process with threads, each doubling of the descriptor table sleeps for some 15 ms. */
static void
grow_descriptor_table (int any_fd, gint64 size)
{
  int fd = fcntl (any_fd, F_DUPFD_CLOEXEC, (int) MIN (size, sysconf (_SC_OPEN_MAX)) - 1);

  if (fd >= 0)
    close (fd);
}

static GPtrArray *
list_inherited_queues (GracewellLifecycle *lifecycle)
{
  if (gracewell_lifecycle_get_embedded (lifecycle))
    return g_ptr_array_new ();

  GPtrArray *queues = gw_descriptors_list_unclaimed ();

  for (guint i = queues->len; i-- > 0;)
    if (!g_str_equal (((GwDescriptor *) queues->pdata[i])->name, GW_HANDOVER_NAME))
      g_ptr_array_remove_index (queues, i);
  return queues;
}

/* @admit is offered each connection. @changed is called after anything has happened. */
GwInbox *
gw_inbox_new (GracewellLifecycle *lifecycle, GwHandoverFunc admit, GHookFunc changed, gpointer data)
{
  GwInbox *self = g_new0 (GwInbox, 1);

  self->lifecycle = lifecycle;
  self->admit = admit;
  self->changed = changed;
  self->data = data;
  self->is_live = gracewell_lifecycle_has_predecessor (lifecycle);
  self->queues = g_ptr_array_new_with_free_func (queue_free);

  /* Before READY, when no client waits for us. */
  if (self->is_live)
    grow_descriptor_table (STDERR_FILENO, MOST_EXPECTED);
  return self;
}

void
gw_inbox_free (GwInbox *self)
{
  g_ptr_array_unref (self->queues);
  g_free (self);
}

static GwReceived
inbox_receive (GwInbox *self, int fd)
{
  guint n_closed = 0;
  GwReceived received = gw_handover_receive (fd, self->admit, self->data, &n_closed);

  if (n_closed == 0)
    return received;

  gracewell_lifecycle_count_connections (self->lifecycle, GRACEWELL_FATE_CLOSED, n_closed);
  if (!self->has_warned)
    gw_lifecycle_warn (self->lifecycle,
                       "Closing connections of the last instance: their listener is gone, their "
                       "format is unknown, or they are past LimitNOFILE=");
  self->has_warned = TRUE;
  return received;
}

static void
inbox_receive_all (GwInbox *self, int fd)
{
  int n_messages = 0; /* Each has one byte. */

  if (ioctl (fd, FIONREAD, &n_messages) == 0 && n_messages > 1)
    grow_descriptor_table (fd, (gint64) n_messages * (GW_HANDOVER_BATCH + 1));
  while (inbox_receive (self, fd) == GW_RECEIVED_MESSAGE)
    continue;
}

static gboolean queue_read (gpointer data);

static gboolean
queue_read_when_readable (int fd, GIOCondition condition, gpointer queue)
{
  return queue_read (queue);
}

/* A queue that is stuck would be readable without end, so a timer tries it again. */
static void
queue_watch (Queue *self)
{
  GMainContext *context = gracewell_lifecycle_get_context (self->inbox->lifecycle);

  gw_source_clear (&self->source);
  if (self->stuck_since != 0)
    self->source =
        gw_source_attach (g_timeout_source_new (ROOM_RETRY_MSEC), context, queue_read, self);
  else
    self->source = gw_source_attach (g_unix_fd_source_new (self->fd, G_IO_IN), context,
                                     G_SOURCE_FUNC (queue_read_when_readable), self);
}

/* Returns whether the next message should wait for free descriptors. */
static gboolean
queue_check_stuck (Queue *self)
{
  gboolean fits = gw_handover_next_fits (self->fd);
  gboolean was_stuck = self->stuck_since != 0;
  gint64 now = g_get_monotonic_time ();

  if (fits == was_stuck)
    {
      self->stuck_since = fits ? 0 : now;
      queue_watch (self);
    }

  return !fits && now - self->stuck_since < ROOM_TIMEOUT;
}

static gboolean
queue_read (gpointer data)
{
  Queue *self = data;
  GwInbox *inbox = self->inbox;

  if (!queue_check_stuck (self) && inbox_receive (inbox, self->fd) == GW_RECEIVED_END)
    g_ptr_array_remove (inbox->queues, self);

  inbox->changed (inbox->data);
  return G_SOURCE_CONTINUE;
}

void
gw_inbox_open (GwInbox *self)
{
  g_autoptr (GPtrArray) inherited = list_inherited_queues (self->lifecycle);

  for (guint i = 0; i < inherited->len; i++)
    {
      int fd = ((GwDescriptor *) inherited->pdata[i])->fd;

      if (self->is_live)
        {
          Queue *queue = g_memdup2 (&(Queue){ self, fd }, sizeof (Queue));

          g_ptr_array_add (self->queues, queue);
          queue_watch (queue);
        }
      else
        {
          inbox_receive_all (self, fd);
          close (fd);
        }
    }
}

gboolean
gw_inbox_is_from_predecessor (GwInbox *self)
{
  return self->is_live;
}

/* Tells whether more connections may come. */
gboolean
gw_inbox_is_open (GwInbox *self)
{
  return self->queues->len > 0;
}

/* Tells whether connections are waiting for descriptors, which new clients should then not get. */
gboolean
gw_inbox_needs_descriptors (GwInbox *self)
{
  for (guint i = 0; i < self->queues->len; i++)
    if (((Queue *) self->queues->pdata[i])->stuck_since != 0)
      return TRUE;

  return FALSE;
}

/* Tells the predecessors that a stop is waiting for them. */
void
gw_inbox_ask_to_hurry (GwInbox *self)
{
  for (guint i = 0; i < self->queues->len; i++)
    shutdown (((Queue *) self->queues->pdata[i])->fd, SHUT_WR);
}

/* Takes in what has been sent, and makes any later sending fail, so that nothing is left unread. */
void
gw_inbox_close (GwInbox *self)
{
  for (guint i = 0; i < self->queues->len; i++)
    {
      int fd = ((Queue *) self->queues->pdata[i])->fd;

      shutdown (fd, SHUT_RD);
      inbox_receive_all (self, fd);
    }

  g_ptr_array_set_size (self->queues, 0);
}

/* Stops reading. Our successor has inherited the queues, and goes on. */
void
gw_inbox_pass_on (GwInbox *self)
{
  g_ptr_array_set_size (self->queues, 0);
}
