/* SPDX-License-Identifier: MIT */

/* Takes clients from a server's listeners, one at a time.
 *
 * A client that the program has no room for stays in the kernel's backlog. There it costs us no
 * descriptor, and it is still there for the next instance.
 */

#include "server/acceptor.h"

#include "server/poller.h"
#include "server/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Descriptors that new clients may not use up. The program's handlers need some, and so does the
 * next instance while it takes over as many connections as we had. */
constexpr int HEADROOM = 16;

constexpr int RETRY_MSEC = 100;

typedef struct
{
  GwListener *listener; /* (owned) */
  GwWatch watch;
  gboolean has_clients;
  gboolean is_retired;
} Slot;

struct _GwAcceptor
{
  GSource *pump; /* Kept by the poller */
  GwConnections *connections;
  GwDatagramFunc datagram_func;
  gpointer datagram_data;

  GwPoller *poller; /* (owned) */
  GPtrArray *slots; /* (owned) (element-type Slot) */
  guint next_slot;
  int fd_ceiling;          /* The first descriptor of the headroom, as last read */
  gboolean was_near_limit; /* From then on, we look for room before each accept. */
  gboolean is_out_of_room; /* It has been logged, and the backlog has not emptied since. */
  GSource *retry;          /* (owned) (nullable); nothing is accepted until it has fired */
};

static void
slot_free (gpointer data)
{
  gw_listener_unref (((Slot *) data)->listener);
  g_free (data);
}

/* Clients wake @pump, and are entered in @connections. */
GwAcceptor *
gw_acceptor_new (GSource *pump, GwConnections *connections, GwDatagramFunc func, gpointer data)
{
  GwAcceptor *self = g_new0 (GwAcceptor, 1);

  self->pump = pump;
  self->connections = connections;
  self->datagram_func = func;
  self->datagram_data = data;
  self->poller = gw_poller_new (pump);
  self->slots = g_ptr_array_new_with_free_func (slot_free);
  self->fd_ceiling = sysconf (_SC_OPEN_MAX) - HEADROOM;
  return self;
}

/* Closes the listeners. */
void
gw_acceptor_free (GwAcceptor *self)
{
  for (guint i = 0; i < self->slots->len; i++)
    gw_listener_close (((Slot *) self->slots->pdata[i])->listener);

  gw_source_clear (&self->retry);
  g_ptr_array_unref (self->slots);
  gw_poller_free (self->poller);
  g_free (self);
}

/* Returns why nothing can be accepted, as an errno, or 0. */
int
gw_acceptor_get_error (GwAcceptor *self)
{
  return gw_poller_get_error (self->poller);
}

/* The listener is watched from the next gw_acceptor_watch(). */
void
gw_acceptor_add (GwAcceptor *self, GwListener *listener)
{
  Slot *slot = g_new0 (Slot, 1);

  slot->listener = gw_listener_ref (listener);
  slot->watch = (GwWatch){ .fd = g_socket_get_fd (listener->socket), .owner = slot };
  g_ptr_array_add (self->slots, slot);
}

/* Returns the listeners, each with a reference. */
GPtrArray *
gw_acceptor_list (GwAcceptor *self)
{
  GPtrArray *listeners = g_ptr_array_new_with_free_func ((GDestroyNotify) gw_listener_unref);

  for (guint i = 0; i < self->slots->len; i++)
    g_ptr_array_add (listeners, gw_listener_ref (((Slot *) self->slots->pdata[i])->listener));
  return listeners;
}

/* Returns the stream listener that has or had @name and @address, or NULL. */
GwListener *
gw_acceptor_find (GwAcceptor *self, const char *name, const char *address)
{
  for (guint i = 0; i < self->slots->len; i++)
    {
      GwListener *listener = ((Slot *) self->slots->pdata[i])->listener;

      if (g_str_equal (listener->name, name) && g_str_equal (listener->address, address) &&
          !gw_listener_is_datagram (listener))
        return listener;
    }

  return NULL;
}

static gboolean
listener_has_input (const GwListener *listener)
{
  return !g_socket_is_closed (listener->socket) &&
         g_socket_condition_check (listener->socket, G_IO_IN) == G_IO_IN;
}

/* Tells whether any client is waiting in the kernel at this moment. */
gboolean
gw_acceptor_has_backlog (GwAcceptor *self)
{
  for (guint i = 0; i < self->slots->len; i++)
    if (listener_has_input (((Slot *) self->slots->pdata[i])->listener))
      return TRUE;

  return FALSE;
}

static gboolean
acceptor_has_headroom (GwAcceptor *self, int any_fd)
{
  if (!self->was_near_limit || gw_connections_count (self->connections).total <= HEADROOM)
    return TRUE;

  int lowest_free = fcntl (any_fd, F_DUPFD_CLOEXEC, 0);

  if (lowest_free < 0)
    return FALSE;

  close (lowest_free);
  self->fd_ceiling = sysconf (_SC_OPEN_MAX) - HEADROOM;
  return lowest_free < self->fd_ceiling;
}

/* Leaves the clients in the backlog until there may be room again, rather than spin or give up. */
static void
acceptor_back_off (GwAcceptor *self, int code)
{
  if (!self->is_out_of_room)
    g_message ("Cannot accept connections for now: %s", g_strerror (code));

  self->is_out_of_room = TRUE;
  self->was_near_limit |= code == EMFILE;
  gw_source_clear (&self->retry);
  self->retry = gw_source_wake_in (self->pump, RETRY_MSEC);
}

static gboolean
acceptor_is_backing_off (GwAcceptor *self)
{
  if (self->retry != NULL && g_source_is_destroyed (self->retry))
    gw_source_clear (&self->retry);
  return self->retry != NULL;
}

static GSocket *
acceptor_accept_from (GwAcceptor *self, Slot *slot)
{
  int fd = -1;

  while (fd < 0 && !g_socket_is_closed (slot->listener->socket))
    {
      fd = accept4 (slot->watch.fd, NULL, NULL, SOCK_CLOEXEC);
      if (fd >= 0 || errno == ECONNABORTED)
        continue;

      if (errno != EAGAIN)
        acceptor_back_off (self, errno);
      else
        self->is_out_of_room = slot->has_clients = FALSE;
      return NULL;
    }

  slot->has_clients = fd >= 0;
  self->was_near_limit |= fd + 1 >= self->fd_ceiling;
  return fd >= 0 ? g_socket_new_from_fd (fd, NULL) : NULL;
}

/* Returns a new connection, which is busy, or NULL. The listeners take turns. */
GSocket *
gw_acceptor_accept (GwAcceptor *self)
{
  for (guint i = 0; i < self->slots->len && !acceptor_is_backing_off (self); i++)
    {
      Slot *slot = self->slots->pdata[self->next_slot++ % self->slots->len];
      GSocket *socket = NULL;

      if (!slot->has_clients)
        continue;

      if (g_socket_is_closed (slot->listener->socket) ||
          acceptor_has_headroom (self, slot->watch.fd))
        socket = acceptor_accept_from (self, slot);
      else
        acceptor_back_off (self, EMFILE);

      if (socket != NULL)
        {
          gw_connections_track (self->connections, socket, slot->listener);
          return socket;
        }
    }

  return NULL;
}

static Slot *
acceptor_find_slot (GwAcceptor *self, const GwListener *listener)
{
  for (guint i = 0; i < self->slots->len; i++)
    if (((Slot *) self->slots->pdata[i])->listener == listener)
      return self->slots->pdata[i];

  return NULL;
}

static void
acceptor_stop_watching (GwAcceptor *self, Slot *slot)
{
  slot->is_retired = TRUE;
  slot->has_clients = FALSE;
  gw_poller_remove (self->poller, &slot->watch, !g_socket_is_closed (slot->listener->socket));
}

static void
acceptor_take_backlog (GwAcceptor *self, Slot *slot)
{
  for (guint i = 0; i < GW_BACKLOG_MAX; i++)
    {
      g_autoptr (GSocket) socket = acceptor_accept_from (self, slot);

      if (socket == NULL)
        return;

      gw_connections_admit (self->connections, socket, slot->listener, NULL);
    }
}

static void
acceptor_take_datagrams (GwAcceptor *self, const GwListener *listener)
{
  for (guint i = 0; i < GW_BACKLOG_MAX && listener_has_input (listener); i++)
    if (!self->datagram_func (self->datagram_data, listener->socket))
      return;
}

/* Takes no more clients from @listener, and leaves it open. With @take_backlog, those that are
 * there already are served, since nobody else would. */
void
gw_acceptor_retire (GwAcceptor *self, GwListener *listener, gboolean take_backlog)
{
  Slot *slot = acceptor_find_slot (self, listener);

  if (slot == NULL)
    return;

  if (take_backlog && !gw_listener_is_datagram (listener))
    acceptor_take_backlog (self, slot);
  acceptor_stop_watching (self, slot);
  if (take_backlog && gw_listener_is_datagram (listener))
    acceptor_take_datagrams (self, listener);
}

/* Forgets a listener that has been retired. */
void
gw_acceptor_remove (GwAcceptor *self, GwListener *listener)
{
  g_ptr_array_remove (self->slots, acceptor_find_slot (self, listener));
}

/* Notes which listeners have clients, and has the program read its datagrams. */
void
gw_acceptor_collect (GwAcceptor *self)
{
  gpointer readable[GW_POLLER_BATCH];
  guint n_readable = gw_poller_collect (self->poller, readable);

  /* A handler may remove any listener, so each slot is checked before it is used. */
  for (guint i = 0; i < n_readable; i++)
    {
      Slot *slot = readable[i];

      if (!g_ptr_array_find (self->slots, slot, NULL) || slot->is_retired)
        continue;

      g_autoptr (GwListener) listener = gw_listener_ref (slot->listener);
      gboolean is_closed = g_socket_is_closed (listener->socket);

      /* With no handler for datagrams, the program reads the socket in a way of its own. */
      if (!is_closed && !gw_listener_is_datagram (listener))
        slot->has_clients = TRUE;
      else if (is_closed || !self->datagram_func (self->datagram_data, listener->socket))
        acceptor_stop_watching (self, slot);
    }
}

/* Says what is to wake the pump. A listener whose clients have to wait would do so without end. */
void
gw_acceptor_watch (GwAcceptor *self, gboolean is_accepting, gboolean has_room)
{
  gboolean can_accept = has_room && !acceptor_is_backing_off (self);

  for (guint i = 0; i < self->slots->len; i++)
    {
      Slot *slot = self->slots->pdata[i];

      if (g_socket_is_closed (slot->listener->socket))
        acceptor_stop_watching (self, slot);
      else if (is_accepting && !slot->is_retired && (can_accept || !slot->has_clients))
        gw_poller_arm (self->poller, &slot->watch);
      else
        gw_poller_disarm (self->poller, &slot->watch);
    }
}
