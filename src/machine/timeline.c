/* SPDX-License-Identifier: MIT */

/* When each deadline falls. Deadlines are derived afresh each time, so a timeout may change at any
 * moment. The time T of a whole stop is shared out:
 *
 *   T/2        whatever comes before draining expires: pre-stop hooks, the delay, a start or reload
 *   3T/4       connections, jobs and holds expire, so that the cleanup keeps its share
 *   T - grace  cleanup hooks expire, and the teardown cancellable fires
 *   T          the hard deadline
 *
 * The time that is allowed for the stops of predecessors comes before all of these. */

#include "machine/timeline.h"

#include "gracewell-time-span.h"

static gboolean
is_stopping (const GwTimeline *self)
{
  return self->phases->phase >= GRACEWELL_PHASE_STOPPING;
}

static GracewellTimeout
get_phase_timeout (const GwTimeline *self)
{
  return is_stopping (self) ? GRACEWELL_TIMEOUT_STOP : GRACEWELL_TIMEOUT_START;
}

/* After the last hook, the stop's deadlines go on holding for the process. */
static gint64
get_phase_beginning (const GwTimeline *self)
{
  return is_stopping (self) ? self->phases->stop_began_at : self->phases->began_at;
}

gint64
gw_timeline_get_phase_end (const GwTimeline *self)
{
  return gw_later (get_phase_beginning (self), self->limits->timeouts[get_phase_timeout (self)]);
}

gboolean
gw_timeline_is_phase_end_default (const GwTimeline *self)
{
  return gw_limits_is_default (self->limits, get_phase_timeout (self));
}

/* The time until which the supervisor would let the process live, and so before which no default
 * of ours may end it. Where its grant is unknown, that time never comes. */
gint64
gw_timeline_get_grant_end (const GwTimeline *self)
{
  const GwGrant *grant = &self->limits->grant;
  GTimeSpan granted = is_stopping (self) ? grant->stop : grant->start;

  /* A predecessor has no supervisor, and would have had one of unknown patience in a restart. */
  if (grant->is_overlap && self->phases->was_ready && granted == 0)
    return gw_timeline_get_phase_end (self);
  if (!grant->is_supervised)
    return 0;

  /* A supervisor fails a slow reload, and does not kill the service for it. */
  if (granted == 0 || self->phases->phase == GRACEWELL_PHASE_RELOADING)
    return GRACEWELL_FOREVER;
  return MIN (gw_later (get_phase_beginning (self), granted), gw_timeline_get_phase_end (self));
}

static gint64
get_share_end (const GwTimeline *self, int n_quarters)
{
  GTimeSpan whole = self->limits->timeouts[GRACEWELL_TIMEOUT_STOP];

  if (whole == GRACEWELL_FOREVER)
    return GRACEWELL_FOREVER;
  return gw_later (self->phases->stop_began_at,
                   whole - self->limits->own_stop / 4 * (4 - n_quarters));
}

gint64
gw_timeline_get_stage_end (const GwTimeline *self, guint stage)
{
  gint64 end = gw_timeline_get_phase_end (self);

  if (!is_stopping (self) || end == GRACEWELL_FOREVER)
    return end;
  if (stage != GRACEWELL_STAGE_STOP)
    return get_share_end (self, self->phases->is_draining ? 3 : 2);

  /* Nothing comes after the cleanup, so cancelling it is of no use where we may not end it. */
  if (gw_timeline_is_phase_end_default (self) &&
      gw_timeline_get_grant_end (self) == GRACEWELL_FOREVER)
    return GRACEWELL_FOREVER;
  return end - self->limits->grace;
}

/* No load balancer has to be waited for if the service never was ready, or has a successor. */
gint64
gw_timeline_get_delay_end (const GwTimeline *self)
{
  const GwPhases *phases = self->phases;
  GTimeSpan delay = self->limits->timeouts[GRACEWELL_TIMEOUT_STOP_DELAY];

  if (!phases->was_ready || phases->cause.reason == GRACEWELL_REASON_UPGRADED)
    return phases->stop_began_at;
  return MIN (gw_later (phases->stop_began_at, delay), get_share_end (self, 2));
}

/* With no timed work left, a stop waits for the main loop alone, and times that like a hook. */
gint64
gw_timeline_get_loop_deadline (const GwTimeline *self)
{
  gint64 since = MAX (self->phases->roster->last_ended_at, gw_timeline_get_delay_end (self));

  return gw_later (since, self->limits->timeouts[GRACEWELL_TIMEOUT_HOOK]);
}

static GTimeSpan
get_work_timeout (const GwTimeline *self, const GwWork *work)
{
  if (work->timeout != 0)
    return work->timeout;
  if (work->stage == GRACEWELL_STAGE_DRAIN)
    return self->limits->timeouts[GRACEWELL_TIMEOUT_DRAIN];
  if (work->stage == GRACEWELL_STAGE_START || work->stage == GRACEWELL_STAGE_RELOAD)
    return self->limits->start_hook_timeout;
  return self->limits->timeouts[GRACEWELL_TIMEOUT_HOOK];
}

static gint64
get_own_deadline (const GwTimeline *self, const GwWork *work)
{
  return gw_later (work->progressed_at, get_work_timeout (self, work));
}

gint64
gw_timeline_get_work_deadline (const GwTimeline *self, const GwWork *work)
{
  if (work->is_expired)
    return work->grace_ends_at - self->limits->grace;

  gint64 own = get_own_deadline (self, work);
  gint64 shared = gw_timeline_get_stage_end (self, work->stage);

  return MIN (own, shared);
}

/* The drain's default counts as chosen: it is short on purpose, since other clients wait. */
gboolean
gw_timeline_is_work_deadline_default (const GwTimeline *self, const GwWork *work)
{
  if (get_own_deadline (self, work) > gw_timeline_get_stage_end (self, work->stage))
    return gw_timeline_is_phase_end_default (self);

  return work->timeout == 0 && work->stage != GRACEWELL_STAGE_DRAIN &&
         gw_limits_is_default (self->limits, GRACEWELL_TIMEOUT_HOOK);
}

GError *
gw_timeline_new_timeout_error (const GwTimeline *self, const GwWork *work)
{
  gint64 expired_at = work->is_expired ? work->expired_at : self->phases->agenda->now;
  const char *problem = "Timed out after";
  GTimeSpan span = get_work_timeout (self, work);

  if (expired_at < get_own_deadline (self, work))
    {
      problem = "Ran out of the overall time after";
      span = expired_at - work->began_at;
    }

  g_autofree char *text = gracewell_time_span_to_string (span);

  return g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT, "%s %s%s", problem, text,
                      work->is_abandoned ? ", and was abandoned" : "");
}

/* The time by which a start, reload or stop will have moved on, unless it is stuck. */
gint64
gw_timeline_get_horizon (const GwTimeline *self)
{
  const GwRoster *roster = self->phases->roster;
  gint64 phase_end = gw_timeline_get_phase_end (self);
  gint64 horizon = 0;

  if (self->phases->awaits_abandoned)
    return 0;
  if (roster->n_timed == 0)
    horizon = is_stopping (self) ? gw_timeline_get_loop_deadline (self) : phase_end;

  for (const GList *link = roster->running.head; link != NULL && roster->n_timed > 0;
       link = link->next)
    {
      const GwWork *work = link->data;

      if (work->is_timed)
        horizon = MAX (horizon, gw_timeline_get_work_deadline (self, work));
    }

  horizon = gw_later (horizon, self->limits->grace);
  return is_stopping (self) ? MIN (horizon, phase_end) : horizon;
}

/* Names what a start, reload or stop is waiting for, or returns NULL during the stop delay. */
const char *
gw_timeline_name_wait (const GwTimeline *self)
{
  const GwPhases *phases = self->phases;
  const GwRoster *roster = phases->roster;

  if (roster->on_loop != NULL)
    return roster->on_loop->name;

  for (const GList *link = roster->running.tail; link != NULL && roster->n_timed > 0;
       link = link->prev)
    if (((const GwWork *) link->data)->is_timed)
      return ((const GwWork *) link->data)->name;

  if (is_stopping (self) && phases->agenda->now < gw_timeline_get_delay_end (self))
    return NULL;
  if (phases->is_upgrading)
    return "upgrade";
  if (phases->agenda->n_cancellers > 0)
    return "cancellation handler";
  return phases->is_started ? "main loop" : "main function";
}
