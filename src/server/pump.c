/* SPDX-License-Identifier: MIT */

/* The one source through which a server does everything, on the lifecycle's context.
 *
 * It polls an epoll set of the listeners and the idle connections. Whatever is accepted or wakes up
 * waits in a queue, and goes to the program as fast as the program has room.
 */

#include "server/server-private.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* Accepts from one listener before others get a turn. */
#define ACCEPT_BATCH 32

#define RETRY_MS 100

GSource *
gw_pump_add_timer (GracewellServer *self, guint ms, GSourceFunc func)
{
  GSource *timer = g_timeout_source_new (ms);

  g_source_set_callback (timer, func, self, NULL);
  g_source_attach (timer, self->context);
  return timer;
}

void
gw_pump_clear_timer (GSource **timer)
{
  if (*timer != NULL)
    g_source_destroy (*timer);
  g_clear_pointer (timer, g_source_unref);
}

/* For one event only: if the program closes a listener that the manager holds too, it can no longer
 * be taken out of the set. */
static void
watch_listener (GracewellServer *self, const GwListener *listener)
{
  struct epoll_event event = { EPOLLIN | EPOLLONESHOT,
                               { .fd = g_socket_get_fd (listener->socket) } };

  if (epoll_ctl (self->epoll, EPOLL_CTL_MOD, event.data.fd, &event) < 0)
    epoll_ctl (self->epoll, EPOLL_CTL_ADD, event.data.fd, &event);
}

/* Accepts from every listener, if it is time to. */
void
gw_pump_watch_listeners (GracewellServer *self)
{
  for (guint i = 0; self->accepting && i < self->listeners->len; i++)
    watch_listener (self, self->listeners->pdata[i]);
}

static gboolean
retry_accepting (gpointer data)
{
  GracewellServer *self = data;

  gw_pump_clear_timer (&self->retry);
  gw_pump_watch_listeners (self);
  return G_SOURCE_REMOVE;
}

/* Leaves the clients in the backlog until there may be room again, rather than spin or give up. */
static void
back_off (GracewellServer *self, int number)
{
  if (!self->starved)
    g_message ("Cannot accept connections for now: %s", g_strerror (number));

  self->starved = TRUE;
  if (self->retry == NULL)
    self->retry = gw_pump_add_timer (self, RETRY_MS, retry_accepting);
}

/* Returns FALSE if accepting has to wait. */
static gboolean
accept_from (GracewellServer *self, const GwListener *listener, guint limit)
{
  for (guint i = 0; i < limit; i++)
    {
      int fd = accept4 (g_socket_get_fd (listener->socket), NULL, NULL, SOCK_CLOEXEC);

      if (fd < 0 && errno == EAGAIN)
        {
          self->starved = FALSE;
          break;
        }

      if (fd < 0 && errno != ECONNABORTED)
        {
          back_off (self, errno);
          return FALSE;
        }

      g_autoptr (GSocket) socket = fd >= 0 ? g_socket_new_from_fd (fd, NULL) : NULL;

      if (socket != NULL)
        gw_connection_admit (self, socket, listener, NULL);
    }

  return TRUE;
}

/* Stops listening. Clients that have connected and that nobody else would accept are taken in. */
void
gw_pump_retire (GracewellServer *self, GwListener *listener)
{
  if (self->accepting && !listener->outlives && !g_socket_is_closed (listener->socket))
    accept_from (self, listener, GW_BACKLOG_MAX);

  epoll_ctl (self->epoll, EPOLL_CTL_DEL, g_socket_get_fd (listener->socket), NULL);
  gw_listener_close (listener);
}

static void
handle_input (GracewellServer *self, int fd)
{
  for (guint i = 0; i < self->listeners->len; i++)
    {
      const GwListener *listener = self->listeners->pdata[i];

      if (g_socket_get_fd (listener->socket) == fd)
        {
          if (accept_from (self, listener, ACCEPT_BATCH))
            watch_listener (self, listener);
          return;
        }
    }

  gw_connection_wake (self, fd);
}

/* Queues the connections that have something for us. */
void
gw_pump_collect (GracewellServer *self)
{
  struct epoll_event events[256];
  int n_events = epoll_wait (self->epoll, events, G_N_ELEMENTS (events), 0);

  for (int i = 0; i < n_events; i++)
    handle_input (self, events[i].data.fd);
}

static gboolean
is_full (GracewellServer *self)
{
  return self->adapter.is_full != NULL && self->adapter.is_full (self->adapter.data);
}

static gboolean
deliver_next (GracewellServer *self)
{
  pthread_mutex_lock (&self->lock);

  GwConnection *connection = g_queue_peek_head (&self->waiting);
  g_autoptr (GSocket) socket = connection != NULL ? connection->socket : NULL;

  if (connection != NULL)
    gw_connection_move (connection, GW_BUSY);
  pthread_mutex_unlock (&self->lock);

  if (socket == NULL)
    return FALSE;

  if (g_socket_is_closed (socket))
    gw_connection_end (self, socket, GRACEWELL_FATE_CLOSED);
  else
    gw_server_emit_incoming (self, socket);
  return TRUE;
}

/* While the program is full, new clients are best left in the kernel's backlog. */
static void
poll_unless_full (GracewellServer *self)
{
  gboolean polls = self->epoll >= 0 && !is_full (self);

  if (polls && self->epoll_tag == NULL)
    self->epoll_tag = g_source_add_unix_fd (self->pump, self->epoll, G_IO_IN);
  else if (!polls && self->epoll_tag != NULL)
    g_source_remove_unix_fd (self->pump, g_steal_pointer (&self->epoll_tag));
}

static gboolean
pump (gpointer data)
{
  g_autoptr (GracewellServer) self = g_object_ref (data);

  g_source_set_ready_time (self->pump, -1);
  if (!is_full (self))
    gw_pump_collect (self);
  while (!is_full (self) && deliver_next (self))
    ;

  if (self->drain != NULL)
    gw_drain_step (self);
  if (!g_source_is_destroyed (self->pump))
    poll_unless_full (self);
  return G_SOURCE_CONTINUE;
}

static gboolean
dispatch (GSource *source, GSourceFunc func, gpointer data)
{
  return func (data);
}

void
gw_pump_init (GracewellServer *self)
{
  static GSourceFuncs funcs = { .dispatch = dispatch };

  self->epoll = epoll_create1 (EPOLL_CLOEXEC);
  self->epoll_errno = errno;
  self->pump = g_source_new (&funcs, sizeof (GSource));
  g_source_set_static_name (self->pump, "GracewellServer");
  /* A handler may run a nested loop. This also spares two system calls at each turn. */
  g_source_set_can_recurse (self->pump, TRUE);
  g_source_set_callback (self->pump, pump, self, NULL);
  poll_unless_full (self);
  g_source_attach (self->pump, self->context);
}

void
gw_pump_stop (GracewellServer *self)
{
  gw_pump_clear_timer (&self->retry);
  gw_pump_clear_timer (&self->tick);

  pthread_mutex_lock (&self->lock);
  self->draining = FALSE;
  self->handing_over = FALSE;
  pthread_mutex_unlock (&self->lock);
  g_source_destroy (self->pump);
}

/* Has the pump take another turn. Another thread may call this with the lock held. */
void
gw_pump_wake (GracewellServer *self)
{
  g_source_set_ready_time (self->pump, 0);
}
