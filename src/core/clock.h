/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* The machine's clock, and an alarm on it. The core's lock guards it. */
typedef struct
{
  int fd;          /* constant; readable once the alarm has rung, or -1 */
  gint64 alarm_at; /* G_MAXINT64 if it is not set */
  gint64 read_at;
  GTimeSpan frozen; /* how far it has fallen behind the monotonic clock */
} GwClock;

void gw_clock_init (GwClock *self);
void gw_clock_clear (GwClock *self);
gint64 gw_clock_read (GwClock *self);
void gw_clock_set_alarm (GwClock *self, gint64 time);
void gw_clock_acknowledge_alarm (GwClock *self);
