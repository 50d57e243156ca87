/* SPDX-License-Identifier: MIT */

/* An epoll set, which the main loop sees as one descriptor however many it watches.
 *
 * A descriptor stays armed after an event, so that a request that is read at once costs no system
 * call for watching again. That has one danger. If the program closes an armed descriptor while a
 * copy of it lives on, as in a child, the kernel goes on reporting it and we can no longer name it.
 * The only way out is a new set. A program that has done so once will do it again, so from then on
 * every watch is for one event.
 */

#include "server/poller.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

struct _GwPoller
{
  GSource *source; /* (owned) */
  gpointer tag;
  int epoll;
  int error;           /* why there is no set, as an errno */
  GHashTable *watches; /* (owned); descriptor to the GwWatch that was last added with it */
  guint32 last_serial;
  gboolean always_once;
};

/* Events make @source dispatch. */
GwPoller *
gw_poller_new (GSource *source)
{
  GwPoller *self = g_new0 (GwPoller, 1);

  self->source = g_source_ref (source);
  self->watches = g_hash_table_new (NULL, NULL);
  self->epoll = epoll_create1 (EPOLL_CLOEXEC);
  if (self->epoll >= 0)
    self->tag = g_source_add_unix_fd (source, self->epoll, G_IO_IN);
  else
    self->error = errno;
  return self;
}

/* The source must have been destroyed. */
void
gw_poller_free (GwPoller *self)
{
  if (self->epoll >= 0)
    close (self->epoll);
  g_hash_table_unref (self->watches);
  g_source_unref (self->source);
  g_free (self);
}

int
gw_poller_get_error (GwPoller *self)
{
  return self->error;
}

static gboolean
poller_has_watch (GwPoller *self, const GwWatch *watch)
{
  return watch->serial != 0 &&
         g_hash_table_lookup (self->watches, GINT_TO_POINTER (watch->fd)) == watch;
}

static gboolean
poller_control (GwPoller *self, int operation, GwWatch *watch)
{
  struct epoll_event event = { .data.u64 = (guint64) watch->serial << 32 | (guint32) watch->fd };

  watch->once |= self->always_once;
  if (watch->armed)
    event.events |= EPOLLIN;
  /* A hang-up is reported even where nothing was asked for. */
  if (watch->once || !watch->armed)
    event.events |= EPOLLONESHOT;
  return epoll_ctl (self->epoll, operation, watch->fd, &event) == 0;
}

static void
poller_replace_set (GwPoller *self)
{
  int replacement = self->always_once ? -1 : epoll_create1 (EPOLL_CLOEXEC);
  GHashTableIter iter;
  gpointer watch;

  if (replacement < 0)
    return;

  g_source_remove_unix_fd (self->source, self->tag);
  close (self->epoll);
  self->epoll = replacement;
  self->tag = g_source_add_unix_fd (self->source, self->epoll, G_IO_IN);
  self->always_once = TRUE;

  g_hash_table_iter_init (&iter, self->watches);
  while (g_hash_table_iter_next (&iter, NULL, &watch))
    poller_control (self, EPOLL_CTL_ADD, watch);
}

/* Returns the owner of a watch whose descriptor had this number and so has been closed, or NULL. */
gpointer
gw_poller_arm (GwPoller *self, GwWatch *watch)
{
  if (watch->armed)
    return NULL;

  GwWatch *previous = g_hash_table_lookup (self->watches, GINT_TO_POINTER (watch->fd));

  watch->armed = TRUE;
  if (previous == watch && poller_control (self, EPOLL_CTL_MOD, watch))
    return NULL;

  self->last_serial = self->last_serial % G_MAXUINT32 + 1;
  watch->serial = self->last_serial;
  g_hash_table_insert (self->watches, GINT_TO_POINTER (watch->fd), watch);
  if (!poller_control (self, EPOLL_CTL_ADD, watch) && !poller_control (self, EPOLL_CTL_MOD, watch))
    g_debug ("Cannot watch a socket: %s", g_strerror (errno));
  return previous != NULL && previous != watch ? previous->owner : NULL;
}

void
gw_poller_disarm (GwPoller *self, GwWatch *watch)
{
  if (!watch->armed)
    return;

  watch->armed = FALSE;
  if (poller_has_watch (self, watch) && !poller_control (self, EPOLL_CTL_MOD, watch))
    gw_poller_remove (self, watch, FALSE);
}

/* Unless @is_open, the descriptor's number may already be another's. */
void
gw_poller_remove (GwPoller *self, GwWatch *watch, gboolean is_open)
{
  if (poller_has_watch (self, watch))
    {
      if (is_open)
        epoll_ctl (self->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
      g_hash_table_remove (self->watches, GINT_TO_POINTER (watch->fd));
    }

  watch->serial = 0;
  watch->armed = FALSE;
}

/* While the source is dispatched: gives the owners of the watches that have input. */
guint
gw_poller_collect (GwPoller *self, gpointer owners[GW_POLLER_BATCH])
{
  struct epoll_event events[GW_POLLER_BATCH];
  gboolean has_stray_event = FALSE;
  guint n_owners = 0;

  if (self->tag == NULL || g_source_query_unix_fd (self->source, self->tag) == 0)
    return 0;

  int n_events = epoll_wait (self->epoll, events, GW_POLLER_BATCH, 0);

  for (int i = 0; i < n_events; i++)
    {
      guint64 key = events[i].data.u64;
      GwWatch *watch = g_hash_table_lookup (self->watches, GINT_TO_POINTER ((guint32) key));

      if (watch == NULL || watch->serial != key >> 32)
        has_stray_event = TRUE;
      else if (watch->armed)
        {
          watch->armed = !watch->once;
          owners[n_owners++] = watch->owner;
        }
    }

  if (has_stray_event)
    poller_replace_set (self);
  return n_owners;
}
