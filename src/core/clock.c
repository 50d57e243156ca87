/* SPDX-License-Identifier: MIT */

/* Time in which the process could not run does not count against its hooks. Nothing tells a process
 * that it was suspended, frozen or swapped out, but an alarm that nobody answered does. The core
 * keeps one close ahead for as long as anything is being timed. */

#include "core/clock.h"

#include "base/system.h"

#include <sys/timerfd.h>
#include <unistd.h>

/* An alarm that is answered later than this was not just waiting for the scheduler. */
constexpr GTimeSpan LATE = 200 * G_TIME_SPAN_MILLISECOND;

void
gw_clock_init (GwClock *self)
{
  *self = (GwClock){
    .fd = gw_fd_above_stdio (timerfd_create (CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)),
    .alarm_at = G_MAXINT64,
  };
}

void
gw_clock_clear (GwClock *self)
{
  if (self->fd >= 0)
    close (self->fd);
}

gint64
gw_clock_read (GwClock *self)
{
  gint64 now = g_get_monotonic_time () - self->frozen;
  gint64 expected_at = MAX (self->alarm_at, self->read_at);

  if (now - LATE > expected_at)
    {
      self->frozen += now - expected_at;
      now = expected_at;
    }

  self->read_at = now;
  return now;
}

void
gw_clock_set_alarm (GwClock *self, gint64 time)
{
  struct itimerspec setting = {};

  if (time < G_MAXINT64 - self->frozen)
    setting.it_value = gw_timespec (time + self->frozen);
  timerfd_settime (self->fd, TFD_TIMER_ABSTIME, &setting, NULL);
  self->alarm_at = time;
}

void
gw_clock_acknowledge_alarm (GwClock *self)
{
  guint64 n_expiries;

  if (read (self->fd, &n_expiries, sizeof n_expiries) > 0)
    self->alarm_at = G_MAXINT64;
}
