/* SPDX-License-Identifier: MIT */

/* The manager, journald and stderr can each stop reading, and none of them may hold up a hook, a
 * deadline or one another. So messages are queued, in order, under the lifecycle's lock, and
 * written after it. A thread of the program writes them itself if a poll says that there is room:
 * that is the usual case, and it puts a record out before the hook that might crash. Otherwise,
 * and for the keeper, the outlet's own thread writes them. It is started when first needed. */

#include "report/outlet.h"

#include "base/system.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* More than any one start or stop produces. Beyond it, the oldest messages give way. */
#define MAX_MESSAGES 4096

/* How long a thread of the program waits for another's write, to keep messages ahead of hooks. */
#define TURN (50 * G_TIME_SPAN_MILLISECOND)

/* Connects a datagram socket, for the first time or again, to a path or an @abstract name. */
gboolean
gw_outlet_reconnect (int fd, const char *path)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  gsize length = g_strlcpy (address.sun_path, path, sizeof address.sun_path);

  if (path[0] == '@')
    address.sun_path[0] = '\0';
  return length < sizeof address.sun_path &&
         connect (fd, (struct sockaddr *) &address,
                  offsetof (struct sockaddr_un, sun_path) + length) == 0;
}

/* Returns a non-blocking datagram socket that is connected to @path, or -1. */
int
gw_outlet_connect (const char *path)
{
  int fd = gw_fd_above_stdio (socket (AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

  if (fd < 0 || gw_outlet_reconnect (fd, path))
    return fd;

  close (fd);
  return -1;
}

static void
recount (GwOutlet *self)
{
  g_atomic_int_set (&self->n_unsent, self->messages.length + self->writing);
}

/* Takes over @message. One with a @topic replaces the last in line, if that has the same. */
void
gw_outlet_push (GwOutlet *self, GString *message, int topic)
{
  GString *spare = NULL;

  pthread_mutex_lock (&self->lock);

  GString *last = g_queue_peek_tail (&self->messages);

  if (last != NULL && last->len + message->len <= self->merge_limit)
    {
      g_string_append_len (last, message->str, message->len);
      spare = message;
    }
  else
    {
      if (topic != 0 && topic == self->last_topic)
        spare = g_queue_pop_tail (&self->messages);
      else if (self->messages.length >= MAX_MESSAGES)
        spare = g_queue_pop_head (&self->messages);
      g_queue_push_tail (&self->messages, message);
    }

  self->last_topic = topic;
  recount (self);
  pthread_mutex_unlock (&self->lock);

  if (spare != NULL)
    g_string_free (spare, TRUE);
}

/* An error or a hang-up counts as room, since a write then fails at once. */
static gboolean
has_room (const GwOutlet *self, int timeout_msec)
{
  struct pollfd request = { self->fd, POLLOUT, 0 };

  return self->fd >= 0 && poll (&request, 1, timeout_msec) > 0;
}

static gboolean
write_next (GwOutlet *self)
{
  GString *message = g_queue_pop_head (&self->messages);

  self->writing = TRUE;
  pthread_mutex_unlock (&self->lock);
  gboolean written = self->write (self->fd, message);
  pthread_mutex_lock (&self->lock);
  self->writing = FALSE;

  if (written)
    g_string_free (message, TRUE);
  else
    g_queue_push_head (&self->messages, message);

  recount (self);
  pthread_cond_broadcast (&self->sent);
  return written;
}

static gboolean
has_turn (const GwOutlet *self)
{
  return self->messages.length > 0 && !self->writing;
}

static gpointer
run_writer (gpointer data)
{
  GwOutlet *self = data;

  pthread_setname_np (pthread_self (), "gracewell-out");
  pthread_mutex_lock (&self->lock);
  for (;;)
    {
      while (!has_turn (self))
        pthread_cond_wait (&self->wanted, &self->lock);

      pthread_mutex_unlock (&self->lock);
      has_room (self, -1);
      pthread_mutex_lock (&self->lock);
      if (has_turn (self))
        write_next (self);
    }

  return NULL;
}

static void
write_here (GwOutlet *self)
{
  while (has_turn (self) && (self->never_blocks || has_room (self, 0)) && write_next (self))
    continue;
}

static gboolean
wait_for_write (GwOutlet *self, gint64 deadline)
{
  struct timespec until = gw_timespec (deadline);

  return pthread_cond_clockwait (&self->sent, &self->lock, CLOCK_MONOTONIC, &until) == 0;
}

static void
flush (GwOutlet *self, GwCaller caller)
{
  if (caller == GW_CALLER_PROGRAM && self->writing && has_room (self, 0))
    {
      gint64 deadline = g_get_monotonic_time () + TURN;

      while (self->writing && wait_for_write (self, deadline))
        continue;
    }

  if (caller == GW_CALLER_PROGRAM || self->never_blocks)
    write_here (self);
  if (!has_turn (self))
    return;

  if (!self->has_thread)
    self->has_thread = gw_thread_spawn (GW_THREAD_LIBRARY, run_writer, self);

  /* With no thread to be had, the poll is the only guard that is left, even for the keeper. */
  if (self->has_thread)
    pthread_cond_signal (&self->wanted);
  else
    write_here (self);
}

/* Sets every queued message on its way, without waiting for a reader. */
void
gw_outlet_flush (GwOutlet *self, GwCaller caller)
{
  if (g_atomic_int_get (&self->n_unsent) == 0)
    return;

  pthread_mutex_lock (&self->lock);
  flush (self, caller);
  pthread_mutex_unlock (&self->lock);
}

/* Waits until every message has been written, or @deadline has passed. */
void
gw_outlet_drain (GwOutlet *self, GwCaller caller, gint64 deadline)
{
  gint64 now;

  pthread_mutex_lock (&self->lock);
  flush (self, caller);
  while (self->n_unsent > 0 && (now = g_get_monotonic_time ()) < deadline)
    {
      wait_for_write (self, MIN (deadline, now + TURN));
      flush (self, caller);
    }
  pthread_mutex_unlock (&self->lock);
}
