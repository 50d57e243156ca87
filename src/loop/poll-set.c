/* SPDX-License-Identifier: MIT */

/* Turns the arguments of a poll() into one descriptor, which is readable when that poll() would
 * have returned. It is an epoll set with a timer in it.
 *
 * epoll watches open files, where poll() watches numbers, and we are not told when a number is
 * closed. It may have been opened again as another file, so every descriptor is registered anew
 * before each sleep. And if a copy of the old file is still open somewhere, its entry stays in the
 * set and can no longer be named. So nothing is ever removed: each entry is good for one event, and
 * one that is no longer wanted costs at most one needless wake-up. */

#include "loop/poll-set.h"

#include "base/system.h"
#include "gracewell-types.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* How often to look at a descriptor that the kernel has no room to watch. */
constexpr int RETRY_MS = 10;

/* How many descriptors are registered between looks for new work. */
constexpr int BATCH = 32;

struct _GwPollSet
{
  int epoll_fd;
  int timer_fd;
  gint64 timer_at; /* what @timer_fd is set to, or GRACEWELL_FOREVER */
};

static gboolean
poll_set_open (GwPollSet *self)
{
  struct epoll_event event = { .events = EPOLLIN };

  self->epoll_fd = gw_fd_above_stdio (epoll_create1 (EPOLL_CLOEXEC));
  if (self->epoll_fd < 0)
    return FALSE;

  self->timer_fd = gw_fd_above_stdio (timerfd_create (CLOCK_MONOTONIC, TFD_CLOEXEC));
  if (self->timer_fd < 0)
    return FALSE;

  return epoll_ctl (self->epoll_fd, EPOLL_CTL_ADD, self->timer_fd, &event) == 0;
}

GwPollSet *
gw_poll_set_new (GError **error)
{
  g_autoptr (GwPollSet) self = g_new (GwPollSet, 1);

  *self = (GwPollSet){ .epoll_fd = -1, .timer_fd = -1, .timer_at = GRACEWELL_FOREVER };
  if (!poll_set_open (self))
    {
      int code = errno;

      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code),
                   "Cannot make a descriptor for the program's event loop: %s", g_strerror (code));
      return NULL;
    }

  return g_steal_pointer (&self);
}

void
gw_poll_set_free (GwPollSet *self)
{
  if (self->epoll_fd >= 0)
    close (self->epoll_fd);
  if (self->timer_fd >= 0)
    close (self->timer_fd);
  g_free (self);
}

int
gw_poll_set_get_fd (GwPollSet *self)
{
  return self->epoll_fd;
}

/* This also takes back an expiry that has already happened. */
static void
poll_set_set_timer (GwPollSet *self, gint64 time)
{
  struct itimerspec setting = {};

  if (time != GRACEWELL_FOREVER)
    setting.it_value = gw_timespec (time);
  timerfd_settime (self->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
  self->timer_at = time;
}

static void
poll_set_update_timer (GwPollSet *self, int timeout_ms)
{
  gint64 now = g_get_monotonic_time ();
  gint64 time = GRACEWELL_FOREVER;

  if (timeout_ms >= 0)
    time = now + timeout_ms * G_TIME_SPAN_MILLISECOND;

  /* GLib rounds to milliseconds, so one deadline looks a little different each time. */
  if (self->timer_at <= now || ABS (time - self->timer_at) >= G_TIME_SPAN_MILLISECOND)
    poll_set_set_timer (self, time);
}

/* Returns FALSE if the descriptor may become ready unnoticed. */
static gboolean
poll_set_register (GwPollSet *self, const GPollFD *fd)
{
  /* Linux gives the bits of poll() and of epoll the same values. */
  struct epoll_event event = { .events = fd->events | EPOLLONESHOT };

  if (fd->fd < 0 || epoll_ctl (self->epoll_fd, EPOLL_CTL_MOD, fd->fd, &event) == 0)
    return TRUE;

  /* EPERM is for a file that never changes its readiness, such as a regular one. */
  return epoll_ctl (self->epoll_fd, EPOLL_CTL_ADD, fd->fd, &event) == 0 || errno == EPERM;
}

static gboolean
poll_set_is_readable (GwPollSet *self)
{
  GPollFD own = { .fd = self->epoll_fd, .events = G_IO_IN };

  return g_poll (&own, 1, 0) > 0;
}

/* Takes the arguments of a poll() that has just found nothing ready. */
void
gw_poll_set_watch (GwPollSet *self, const GPollFD *fds, int n_fds, int timeout_ms)
{
  poll_set_update_timer (self, timeout_ms);

  for (int i = 0; i < n_fds; i++)
    {
      if (!poll_set_register (self, &fds[i]) && (timeout_ms < 0 || timeout_ms > RETRY_MS))
        poll_set_update_timer (self, RETRY_MS);

      /* New work does not wait for the rest of a long list, since there will be no sleep. */
      if ((i + 1) % BATCH == 0 && poll_set_is_readable (self))
        {
          gw_poll_set_make_readable (self);
          return;
        }
    }
}

/* The descriptor stays readable until the next gw_poll_set_watch(). */
void
gw_poll_set_make_readable (GwPollSet *self)
{
  poll_set_set_timer (self, g_get_monotonic_time ());
}

/* Silences the entries that are ready, until gw_poll_set_watch() asks for them again. */
void
gw_poll_set_discard_events (GwPollSet *self)
{
  struct epoll_event events[256];

  while (epoll_wait (self->epoll_fd, events, G_N_ELEMENTS (events), 0) == G_N_ELEMENTS (events))
    continue;
}
