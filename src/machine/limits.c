/* SPDX-License-Identifier: MIT */

/* The timeouts in force. One that the operator or the program has set stands. A default is never
 * shorter than what the supervisor grants, since the same program without this library would have
 * had all of that time. */

#include "machine/limits.h"

constexpr GTimeSpan DEFAULT_HOOK = 90 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan DEFAULT_DRAIN = 30 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan DEFAULT_PHASE = 25 * G_TIME_SPAN_MINUTE;

/* A second, or less where that would be much of @whole. */
static GTimeSpan
get_margin (GTimeSpan whole)
{
  return MIN (G_TIME_SPAN_SECOND, whole / 20);
}

static GTimeSpan
choose (const GwLimits *self, GracewellTimeout which, GTimeSpan fallback)
{
  return gw_limits_is_default (self, which) ? fallback : self->chosen[which];
}

/* Pre-stop hooks get half of the whole stop, so that is twice the grant by default. Where no more
 * can be had, the stop has to fit into it, unless someone has said that it has no limit. */
static GTimeSpan
derive_stop_timeout (const GwLimits *self)
{
  GTimeSpan granted = self->grant.stop;
  GTimeSpan whole =
      choose (self, GRACEWELL_TIMEOUT_STOP, MAX (DEFAULT_PHASE, gw_later (granted, granted)));

  if (self->grant.ignores_extensions && granted != 0 && whole != GRACEWELL_FOREVER)
    return MIN (whole, granted - get_margin (granted));
  return whole;
}

static void
derive_timeouts (GwLimits *self)
{
  const GwGrant *grant = &self->grant;
  GTimeSpan *timeouts = self->timeouts;

  timeouts[GRACEWELL_TIMEOUT_HOOK] =
      choose (self, GRACEWELL_TIMEOUT_HOOK, MAX (DEFAULT_HOOK, grant->stop));
  self->start_hook_timeout =
      choose (self, GRACEWELL_TIMEOUT_HOOK, MAX (DEFAULT_HOOK, grant->start));
  timeouts[GRACEWELL_TIMEOUT_DRAIN] = choose (self, GRACEWELL_TIMEOUT_DRAIN, DEFAULT_DRAIN);
  timeouts[GRACEWELL_TIMEOUT_STOP_DELAY] = choose (self, GRACEWELL_TIMEOUT_STOP_DELAY, 0);
  timeouts[GRACEWELL_TIMEOUT_IDLE] = choose (self, GRACEWELL_TIMEOUT_IDLE, GRACEWELL_FOREVER);
  timeouts[GRACEWELL_TIMEOUT_STOP] = derive_stop_timeout (self);
  timeouts[GRACEWELL_TIMEOUT_START] =
      choose (self, GRACEWELL_TIMEOUT_START, MAX (DEFAULT_PHASE, grant->start));

  if (grant->is_overlap && timeouts[GRACEWELL_TIMEOUT_STOP] == GRACEWELL_FOREVER)
    timeouts[GRACEWELL_TIMEOUT_STOP] = DEFAULT_PHASE;
  if (grant->is_overlap && timeouts[GRACEWELL_TIMEOUT_START] == GRACEWELL_FOREVER)
    timeouts[GRACEWELL_TIMEOUT_START] = DEFAULT_PHASE;

  self->grace = get_margin (timeouts[GRACEWELL_TIMEOUT_STOP]);
  self->own_stop = timeouts[GRACEWELL_TIMEOUT_STOP];
  for (guint i = 0; i < self->n_earlier_stops; i++)
    timeouts[GRACEWELL_TIMEOUT_STOP] = gw_later (timeouts[GRACEWELL_TIMEOUT_STOP], self->own_stop);
  gw_agenda_schedule_now (self->agenda);
}

void
gw_limits_init (GwLimits *self, GwAgenda *agenda)
{
  *self = (GwLimits){ agenda };
  derive_timeouts (self);
}

void
gw_limits_set (GwLimits *self, GracewellTimeout which, GTimeSpan timeout, GwSetter setter)
{
  if (setter < self->setters[which])
    return;

  self->setters[which] = setter;
  self->chosen[which] =
      which == GRACEWELL_TIMEOUT_STOP_DELAY ? timeout : gw_timeout_or_forever (timeout);
  derive_timeouts (self);
}

void
gw_limits_set_grant (GwLimits *self, const GwGrant *grant)
{
  self->grant = *grant;
  derive_timeouts (self);
}

/* Lengthens a stop that first has to wait for those of @count other instances, one after another. */
void
gw_limits_allow_for_predecessors (GwLimits *self, guint count)
{
  self->n_earlier_stops = count;
  derive_timeouts (self);
}

gboolean
gw_limits_is_default (const GwLimits *self, GracewellTimeout which)
{
  return self->setters[which] == GW_SETTER_NOBODY;
}
