/* SPDX-License-Identifier: MIT */

/* The manager never answers a request to store a descriptor. If the unit has no store, or a full
 * one, it closes what it was sent, and that is the answer that we go by.
 *
 * A server stores the reading end of an empty queue as soon as it is ready, after everything else.
 * If the writing end has not hung up by the time of the stop, the manager has the queue, and so it
 * had room for all that came before. The stop then needs no word with the manager and no new
 * descriptor.
 *
 * Only a stop that comes straight after the start has to wait. A barrier tells when the manager has
 * read our message. But from systemd 254 on it closes what it refuses in another process, some time
 * later. So unless the size of the store shows that there was room, we also wait for that.
 */

#include "manager/store.h"

#include "manager/descriptors.h"
#include "manager/notify.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long the manager may take to close a descriptor that it has refused. */
constexpr GTimeSpan REFUSAL_TIME = 500 * G_TIME_SPAN_MILLISECOND;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static int queue_writer = -1;
static int barrier_reader = -1;
static gint64 unread_at;     /* when the manager was last known not to have read our message */
static gboolean is_only_one; /* The store has no other queue, so ours can be removed by name. */

static void
close_and_clear (int *fd)
{
  if (*fd >= 0)
    close (g_steal_fd (fd));
}

static gboolean
has_hung_up (int fd)
{
  struct pollfd hangup = { .fd = fd };

  return fd < 0 || poll (&hangup, 1, 0) > 0;
}

static void
send_descriptor (const char *name, int fd)
{
  /* The manager would otherwise drop a queue of connections once its writer had exited. */
  g_autofree char *message = g_strdup_printf ("FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);

  gw_manager_send (message, fd);
}

static void
send_barrier (void)
{
  int ends[2];

  close_and_clear (&barrier_reader);
  if (pipe2 (ends, O_CLOEXEC) < 0)
    return;

  barrier_reader = ends[0];
  gw_manager_send ("BARRIER=1", ends[1]);
  close (ends[1]);
}

static void
send_new_queue (void)
{
  int ends[2];

  close_and_clear (&queue_writer);
  if (!gw_manager_is_present () || socketpair (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
    return;

  /* Nobody reads it until we are gone. The kernel cuts this down to net.core.wmem_max. */
  queue_writer = ends[1];
  setsockopt (queue_writer, SOL_SOCKET, SO_SNDBUF, &(int){ G_MAXINT }, sizeof (int));
  send_descriptor (GW_HANDOVER_NAME, ends[0]);
  close (ends[0]);
  send_barrier ();
  unread_at = g_get_monotonic_time ();
}

/* Has the manager close all that it keeps under @name. */
void
gw_store_remove (const char *name)
{
  g_autofree char *message = g_strdup_printf ("FDSTOREREMOVE=1\nFDNAME=%s", name);

  gw_manager_send (message, -1);
}

/* Gives the manager a copy of @fd for the next instance. Our empty queue moves behind it, so that
 * the queue's fate still speaks for both. */
void
gw_store_put (const char *name, int fd)
{
  pthread_mutex_lock (&lock);
  if (is_only_one)
    gw_store_remove (GW_HANDOVER_NAME);
  send_descriptor (name, fd);
  if (is_only_one)
    send_new_queue ();
  pthread_mutex_unlock (&lock);
}

/* Stores our own queue in the place of those of earlier instances. */
void
gw_store_replace_queues (void)
{
  pthread_mutex_lock (&lock);
  gw_store_remove (GW_HANDOVER_NAME);
  send_new_queue ();
  is_only_one = TRUE;
  pthread_mutex_unlock (&lock);
}

/* Stores a queue beside any others, if we have not tried yet or were refused. */
void
gw_store_ensure_queue (void)
{
  pthread_mutex_lock (&lock);
  if (has_hung_up (queue_writer))
    send_new_queue ();
  pthread_mutex_unlock (&lock);
}

/* Returns FileDescriptorStoreMax=, or 0 if that is not known. @settings may be NULL. */
guint
gw_store_get_capacity (const GwUnitSettings *settings)
{
  guint64 capacity = 0;

  if (settings != NULL)
    return settings->store_max;

  g_ascii_string_to_unsigned (g_getenv ("FDSTORE") ?: "", 10, 0, G_MAXUINT, &capacity, NULL);
  return capacity;
}

static GwAnswer
judge_queue (const GwUnitSettings *settings)
{
  gboolean is_read = has_hung_up (barrier_reader);
  gint64 now = g_get_monotonic_time ();

  if (!is_read)
    unread_at = now;
  if (has_hung_up (queue_writer) || (settings != NULL && settings->store_max == 0))
    return GW_ANSWER_NO;

  /* This counts a socket unit's sockets too, since the program's own look the same. */
  guint n_before = gw_descriptors_count ("");

  if (is_only_one)
    n_before -= gw_descriptors_count (GW_HANDOVER_NAME);

  gboolean had_room = n_before < gw_store_get_capacity (settings);

  if (is_read && (had_room || now - unread_at >= REFUSAL_TIME))
    return GW_ANSWER_YES;
  return GW_ANSWER_PENDING;
}

/* Tells whether the manager has our queue. @settings may be NULL. */
GwAnswer
gw_store_has_queue (const GwUnitSettings *settings)
{
  pthread_mutex_lock (&lock);
  GwAnswer answer = judge_queue (settings);
  pthread_mutex_unlock (&lock);

  return answer;
}

/* Returns the writing end of our queue, which the caller closes, or -1. This also frees one
 * descriptor, which a process at its limit needs in order to write the first message. */
int
gw_store_take_queue (void)
{
  pthread_mutex_lock (&lock);
  int writer = g_steal_fd (&queue_writer);

  is_only_one = FALSE;
  close_and_clear (&barrier_reader);
  pthread_mutex_unlock (&lock);
  return writer;
}
