/* SPDX-License-Identifier: MIT */

/* The manager, journald and stderr can each stop reading, and none of them may hold up a hook, a
 * deadline or one another. So messages are queued, in order, under the lifecycle's lock, and
 * written after it. A thread of the program writes them itself if a poll says that there is room:
 * that is the usual case, and it puts a record out before the hook that might crash. Otherwise,
 * and for the keeper, a writer thread does. It ends soon after the last message, so that it keeps
 * no privilege that the program gives up. */

#include "base/outlet.h"

#include "base/system.h"

#include <poll.h>
#include <unistd.h>

/* More than any one start or stop produces. Beyond it, the oldest messages give way. */
constexpr int MAX_MESSAGES = 4096;

/* How long a thread of the program waits for another's write, to keep messages ahead of hooks. */
constexpr GTimeSpan WRITE_PATIENCE = 50 * G_TIME_SPAN_MILLISECOND;

/* How long a writer thread waits for another message before it ends. */
constexpr GTimeSpan WRITER_IDLE = 20 * G_TIME_SPAN_MILLISECOND;

void
gw_message_free (GwMessage *message)
{
  if (message == NULL)
    return;

  if (message->fd >= 0)
    close (message->fd);
  g_string_free (message->text, TRUE);
  g_free (message);
}

static void
count_unsent (GwOutlet *self)
{
  g_atomic_int_set (&self->n_unsent, self->messages.length + self->writing);
}

static GwMessage *
unlink_message (GwOutlet *self, GwMessage *message)
{
  if (message == NULL)
    return NULL;

  g_queue_unlink (&self->messages, &message->link);
  if (self->latest[message->topic] == message)
    self->latest[message->topic] = NULL;
  return message;
}

/* Takes the oldest message, or returns NULL. The caller has the lock, or is the only thread. */
GwMessage *
gw_outlet_pop (GwOutlet *self)
{
  return unlink_message (self, g_queue_peek_head (&self->messages));
}

/* Returns the message that gives way to a new one on @topic, if any does. */
static GwMessage *
make_room (GwOutlet *self, GwTopic topic)
{
  const GwMessage *oldest = g_queue_peek_head (&self->messages);

  if (topic != GW_TOPIC_NONE && self->latest[topic] != NULL)
    return unlink_message (self, self->latest[topic]);
  if (self->messages.length >= MAX_MESSAGES && oldest->fd < 0)
    return gw_outlet_pop (self);
  return NULL;
}

/* Takes over @text and @fd. */
void
gw_outlet_push (GwOutlet *self, GString *text, int fd, GwTopic topic)
{
  GwMessage *message = g_new (GwMessage, 1);
  GwMessage *unwanted = message;

  *message = (GwMessage){ { message }, text, fd, topic };
  pthread_mutex_lock (&self->lock);

  GwMessage *last = g_queue_peek_tail (&self->messages);

  if (last != NULL && last->text->len + text->len <= self->merge_limit)
    g_string_append_len (last->text, text->str, text->len);
  else
    {
      unwanted = make_room (self, topic);
      g_queue_push_tail_link (&self->messages, &message->link);
      self->latest[topic] = message;
    }

  count_unsent (self);
  pthread_mutex_unlock (&self->lock);
  gw_message_free (unwanted);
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
  GwMessage *message = gw_outlet_pop (self);

  self->writing = TRUE;
  pthread_mutex_unlock (&self->lock);

  gboolean written = self->write (self->fd, message);

  if (written)
    gw_message_free (message);
  pthread_mutex_lock (&self->lock);
  self->writing = FALSE;
  if (!written)
    g_queue_push_head_link (&self->messages, &message->link);

  count_unsent (self);
  pthread_cond_broadcast (&self->sent);
  return written;
}

static gboolean
can_write_next (const GwOutlet *self)
{
  return self->messages.length > 0 && !self->writing;
}

/* Returns FALSE if @deadline passed first. */
static gboolean
wait_for (GwOutlet *self, pthread_cond_t *condition, gint64 deadline)
{
  struct timespec until = gw_timespec (deadline);

  return pthread_cond_clockwait (condition, &self->lock, CLOCK_MONOTONIC, &until) == 0;
}

static gpointer
run_writer (gpointer data)
{
  GwOutlet *self = data;

  pthread_setname_np (pthread_self (), "gracewell-out");
  pthread_mutex_lock (&self->lock);
  while (can_write_next (self) ||
         wait_for (self, &self->wanted, g_get_monotonic_time () + WRITER_IDLE) ||
         self->messages.length > 0)
    {
      pthread_mutex_unlock (&self->lock);
      has_room (self, -1);
      pthread_mutex_lock (&self->lock);
      if (can_write_next (self))
        write_next (self);
    }

  self->has_thread = FALSE;
  pthread_mutex_unlock (&self->lock);
  return NULL;
}

static void
write_on_this_thread (GwOutlet *self)
{
  while (can_write_next (self) && (self->never_blocks || has_room (self, 0)) && write_next (self))
    continue;
}

static void
flush_locked (GwOutlet *self, GwCaller caller)
{
  if (caller == GW_CALLER_PROGRAM && self->writing && has_room (self, 0))
    {
      gint64 deadline = g_get_monotonic_time () + WRITE_PATIENCE;

      while (self->writing && wait_for (self, &self->sent, deadline))
        continue;
    }

  if (caller == GW_CALLER_PROGRAM || self->never_blocks)
    write_on_this_thread (self);
  if (!can_write_next (self))
    return;

  if (!self->has_thread)
    self->has_thread = gw_thread_spawn (GW_THREAD_LIBRARY, run_writer, self);

  /* With no thread to be had, the poll is the only guard that is left, even for the keeper. */
  if (self->has_thread)
    pthread_cond_signal (&self->wanted);
  else
    write_on_this_thread (self);
}

/* Sets every queued message on its way, without waiting for a reader. */
void
gw_outlet_flush (GwOutlet *self, GwCaller caller)
{
  if (g_atomic_int_get (&self->n_unsent) == 0)
    return;

  pthread_mutex_lock (&self->lock);
  flush_locked (self, caller);
  pthread_mutex_unlock (&self->lock);
}

/* Waits until every message has been written. Returns FALSE if @deadline passed first. */
gboolean
gw_outlet_wait (GwOutlet *self, GwCaller caller, gint64 deadline)
{
  gint64 now;

  pthread_mutex_lock (&self->lock);
  flush_locked (self, caller);
  while (self->n_unsent > 0 && (now = g_get_monotonic_time ()) < deadline)
    {
      wait_for (self, &self->sent, MIN (deadline, now + WRITE_PATIENCE));
      flush_locked (self, caller);
    }

  gboolean is_empty = self->n_unsent == 0;

  pthread_mutex_unlock (&self->lock);
  return is_empty;
}

/* A forked child has none of its parent's threads, and must not send the parent's messages. */
void
gw_outlet_reset_after_fork (GwOutlet *self)
{
  GwOutlet fresh = { GW_OUTLET_INIT, .write = self->write, .never_blocks = self->never_blocks,
                     .merge_limit = self->merge_limit };

  fresh.fd = self->fd;
  *self = fresh;
}
