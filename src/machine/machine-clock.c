/* SPDX-License-Identifier: MIT */

/* Every deadline, and what happens when it passes. Deadlines are derived from the settings each
 * time, so a setting may change at any moment. The time T of a whole stop is shared out:
 *
 *   T/2        whatever comes before draining expires: pre-stop hooks, the delay, a start or reload
 *   3T/4       connections, jobs and holds expire, which leaves the cleanup its share
 *   T - grace  cleanup hooks expire, and the teardown cancellable fires
 *   T          the hard deadline */

#include "gracewell-time-span.h"
#include "machine/machine-private.h"

#define GRACE G_TIME_SPAN_SECOND

/* How long draining waits for the loop to tell the reason handlers first. */
#define PATIENCE (100 * G_TIME_SPAN_MILLISECOND)

/* The manager takes no infinite extension, so an endless wait asks for this much at a time. */
#define MAX_EXTENSION G_TIME_SPAN_HOUR

GTimeSpan
gw_machine_get_grace (const GwMachine *self)
{
  return MIN (GRACE, self->timeouts[GRACEWELL_TIMEOUT_STOP] / 20);
}

static gint64
get_phase_end (const GwMachine *self)
{
  gboolean stopping = self->phase == GRACEWELL_PHASE_STOPPING;

  return gw_later (self->phase_began_at,
                   self->timeouts[stopping ? GRACEWELL_TIMEOUT_STOP : GRACEWELL_TIMEOUT_START]);
}

gint64
gw_machine_get_stage_end (const GwMachine *self, guint stage)
{
  GTimeSpan whole = self->timeouts[GRACEWELL_TIMEOUT_STOP];
  gint64 end = get_phase_end (self);

  if (self->phase != GRACEWELL_PHASE_STOPPING || end == GRACEWELL_FOREVER)
    return end;
  if (stage == GRACEWELL_STAGE_STOP)
    return end - gw_machine_get_grace (self);
  if (self->draining)
    return end - whole / 4;
  return end - whole / 2;
}

/* A service that never became ready has no load balancer to wait for. */
gint64
gw_machine_get_delay_end (const GwMachine *self)
{
  GTimeSpan delay =
      self->was_ready && !self->draining ? self->timeouts[GRACEWELL_TIMEOUT_STOP_DELAY] : 0;

  return MIN (gw_later (self->phase_began_at, delay),
              gw_machine_get_stage_end (self, GRACEWELL_STAGE_PRE_STOP));
}

static GTimeSpan
get_timeout (const GwMachine *self, const GwWork *work)
{
  if (work->timeout != 0)
    return work->timeout;
  return self->timeouts[work->stage == GRACEWELL_STAGE_DRAIN ? GRACEWELL_TIMEOUT_DRAIN
                                                             : GRACEWELL_TIMEOUT_HOOK];
}

gint64
gw_machine_get_work_deadline (const GwMachine *self, const GwWork *work)
{
  if (work->expired)
    return work->grace_ends_at - gw_machine_get_grace (self);

  gint64 own = gw_later (work->progressed_at, get_timeout (self, work));
  gint64 shared = gw_machine_get_stage_end (self, work->stage);

  return MIN (own, shared);
}

GError *
gw_machine_new_timeout_error (const GwMachine *self, const GwWork *work)
{
  GTimeSpan timeout = get_timeout (self, work);
  gboolean own = work->expired_at >= gw_later (work->progressed_at, timeout);
  g_autofree char *span =
      gracewell_time_span_to_string (own ? timeout : work->expired_at - work->began_at);

  return g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT,
                      own ? "Timed out after %s%s" : "Ran out of the overall time after %s%s", span,
                      work->abandoned ? ", and was abandoned" : "");
}

/* With no timed work left, a stop waits for the loop alone, and times that like a hook. */
void
gw_machine_expect_loop (GwMachine *self)
{
  self->loop_due_at = gw_later (self->now, self->timeouts[GRACEWELL_TIMEOUT_HOOK]);
  gw_machine_schedule (self, self->loop_due_at);
}

static gint64
get_loop_deadline (const GwMachine *self)
{
  if (self->draining)
    return self->loop_due_at;
  return MAX (self->loop_due_at,
              gw_later (gw_machine_get_delay_end (self), self->timeouts[GRACEWELL_TIMEOUT_HOOK]));
}

/* Names what a start, reload or stop is waiting for, or gives NULL during the delay. */
const char *
gw_machine_get_wait (const GwMachine *self)
{
  if (self->on_loop != NULL)
    return self->on_loop->name;

  for (const GList *link = self->running.tail; link != NULL && self->n_timed > 0; link = link->prev)
    if (((const GwWork *) link->data)->timed)
      return ((const GwWork *) link->data)->name;

  if (self->phase == GRACEWELL_PHASE_STOPPING && self->now < gw_machine_get_delay_end (self))
    return NULL;
  if (self->n_cancelling > 0)
    return "cancellation handler";
  return self->started ? "main loop" : "main function";
}

/* How long from now the machine is sure to have moved on, with a margin. */
GTimeSpan
gw_machine_get_extension (const GwMachine *self)
{
  GTimeSpan grace = gw_machine_get_grace (self);
  gboolean stopping = self->phase == GRACEWELL_PHASE_STOPPING;
  gint64 end = self->now;

  if (self->n_timed == 0)
    end = stopping ? get_loop_deadline (self) : get_phase_end (self);

  for (const GList *link = self->running.head; link != NULL && self->n_timed > 0; link = link->next)
    if (((const GwWork *) link->data)->timed)
      end = MAX (end, gw_machine_get_work_deadline (self, link->data));

  end = gw_later (end, grace);
  if (stopping)
    end = MIN (end, get_phase_end (self));
  return CLAMP (end - self->now, 0, MAX_EXTENSION) + GW_MARGIN;
}

/* Returns whether @time has come, and otherwise asks for a tick then. */
static gboolean
reached (GwMachine *self, gint64 time)
{
  if (self->now < time)
    gw_machine_schedule (self, time);
  return self->now >= time;
}

static GError *
new_span_error (const char *problem, GTimeSpan span)
{
  g_autofree char *text = gracewell_time_span_to_string (span);

  return g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT, "%s %s", problem, text);
}

static gboolean
blocks_loop (const GwMachine *self, const GwWork *work)
{
  if (self->on_loop != NULL)
    return work == self->on_loop;
  return work->stage == GW_STAGE_HOLD && !work->threaded && self->loop_seen_at < work->expired_at;
}

/* A blocked loop brings on the hard deadline, but the teardown cancellable is owed a grace before
 * that. Returns whether it has now been given one, which ends at *@deadline. */
static gboolean
grant_teardown_grace (GwMachine *self, gint64 *deadline)
{
  if (self->phase != GRACEWELL_PHASE_STOPPING || self->teardown_token.fired ||
      self->teardown_token.cancellable == NULL)
    return FALSE;

  gw_machine_fire (self, &self->teardown_token);
  *deadline = self->now + gw_machine_get_grace (self);
  gw_machine_schedule (self, *deadline);
  return TRUE;
}

static void
check_work (GwMachine *self, GwWork *work)
{
  if (!work->expired && reached (self, gw_machine_get_work_deadline (self, work)))
    gw_machine_expire_work (self, work);

  if (!work->expired || !reached (self, work->grace_ends_at))
    return;

  /* At the hard deadline it stays, to be named as the culprit. */
  if (self->phase == GRACEWELL_PHASE_STOPPING && self->now >= get_phase_end (self))
    return;

  if (self->embedded || !blocks_loop (self, work))
    {
      gw_machine_abandon_work (self, work);
      return;
    }

  if (grant_teardown_grace (self, &work->grace_ends_at))
    return;

  g_autoptr (GError) error = gw_machine_new_timeout_error (self, work);
  g_autoptr (GError) stuck = g_error_new (error->domain, error->code,
                                          "%s, and still blocks the main loop", error->message);

  self->result.n_timed_out++;
  gw_machine_emit (self, (GwEvent){ GW_EVENT_WORK_ENDED, work, GW_OUTCOME_TIMEOUT, stuck });
  gw_machine_give_up (self, GW_OUTCOME_TIMEOUT, work->name, stuck);
}

static void
check_start (GwMachine *self)
{
  if (!reached (self, get_phase_end (self)))
    return;

  g_autoptr (GError) error =
      new_span_error ("Start-up did not end within", self->timeouts[GRACEWELL_TIMEOUT_START]);

  gw_machine_blame (self, GW_OUTCOME_TIMEOUT, gw_machine_get_wait (self), error);
}

static void
check_idle (GwMachine *self)
{
  GTimeSpan timeout = self->timeouts[GRACEWELL_TIMEOUT_IDLE];

  if (self->n_busy > 0 || !reached (self, gw_later (self->idle_since, timeout)))
    return;

  g_autoptr (GError) words = new_span_error ("Nothing to do for", timeout);
  GracewellCause cause = gw_cause (GRACEWELL_REASON_IDLE, words->message);

  gw_machine_stop (self, &cause);
}

void
gw_machine_unbusy (GwMachine *self)
{
  self->idle_since = self->now;
  if (--self->n_busy == 0)
    gw_machine_schedule (self, gw_later (self->now, self->timeouts[GRACEWELL_TIMEOUT_IDLE]));
}

/* Draining begins without the loop if no hook has to come first, or if only draining can free the
 * loop: a job is occupying it. */
static void
check_draining (GwMachine *self)
{
  gboolean job_on_loop = self->on_loop != NULL && self->on_loop->stage == GRACEWELL_STAGE_JOB;
  gboolean hooks_first = self->queues[GRACEWELL_STAGE_PRE_STOP].n_waiting > 0 ||
                         (self->band.size > 0 && self->band.stage == GRACEWELL_STAGE_PRE_STOP);
  gint64 delay_end = gw_machine_get_delay_end (self);

  if (reached (self, delay_end) && self->band.size == 0)
    self->has_actions = TRUE;

  if (hooks_first && !job_on_loop)
    {
      if (reached (self, gw_later (gw_machine_get_stage_end (self, GRACEWELL_STAGE_PRE_STOP),
                                   gw_machine_get_grace (self))))
        {
          gw_machine_skip_hooks (self, GRACEWELL_STAGE_PRE_STOP);
          gw_machine_begin_draining (self);
        }
    }
  else if (reached (self, gw_later (delay_end, MIN (PATIENCE, gw_machine_get_grace (self)))))
    gw_machine_begin_draining (self);
}

static void
check_loop (GwMachine *self)
{
  if (self->n_timed > 0 || !reached (self, get_loop_deadline (self)))
    return;

  /* The loop may be in a call that the running cancellable will end. */
  if (!self->draining)
    {
      gw_machine_begin_draining (self);
      self->loop_due_at = self->now + gw_machine_get_grace (self);
      gw_machine_schedule (self, self->loop_due_at);
    }
  else if (!self->embedded && !grant_teardown_grace (self, &self->loop_due_at))
    {
      g_autoptr (GError) error = new_span_error ("It has not come back to the stop within",
                                                 self->timeouts[GRACEWELL_TIMEOUT_HOOK]);

      gw_machine_give_up (self, GW_OUTCOME_TIMEOUT, gw_machine_get_wait (self), error);
    }
}

static void
check_stop (GwMachine *self)
{
  if (!self->draining)
    check_draining (self);
  if (reached (self, gw_machine_get_stage_end (self, GRACEWELL_STAGE_STOP)) &&
      !self->teardown_token.fired)
    gw_machine_fire (self, &self->teardown_token);

  if (self->aborted && !self->embedded && reached (self, self->abort_due_at))
    gw_machine_finish (self);
  else if (!reached (self, get_phase_end (self)))
    check_loop (self);
  else if (!(self->embedded && self->aborted))
    {
      g_autoptr (GError) error =
          new_span_error ("The stop did not end within", self->timeouts[GRACEWELL_TIMEOUT_STOP]);

      gw_machine_give_up (self, GW_OUTCOME_TIMEOUT, gw_machine_get_wait (self), error);
    }
}

static void
check_beat (GwMachine *self)
{
  if (!reached (self, self->beat_at))
    return;

  /* A beat looks at all running work, and must be over long before the next. */
  GTimeSpan interval = MAX (self->beat, MIN (self->running.length / 2, GW_MARGIN / 2));

  self->beat_at =
      self->phase == GRACEWELL_PHASE_RUNNING ? GRACEWELL_FOREVER : gw_later (self->now, interval);
  gw_machine_schedule (self, self->beat_at);
  gw_machine_emit (self, (GwEvent){ GW_EVENT_BEAT });
}

static void
check_all (GwMachine *self)
{
  GList *link = self->n_timed > 0 ? self->running.head : NULL;

  while (link != NULL && self->phase != GRACEWELL_PHASE_STOPPED)
    {
      GwWork *work = link->data;

      link = link->next;
      if (work->timed)
        check_work (self, work);
    }

  if (self->phase == GRACEWELL_PHASE_STARTING)
    check_start (self);
  if (self->phase == GRACEWELL_PHASE_RUNNING)
    check_idle (self);
  if (self->phase == GRACEWELL_PHASE_STOPPING)
    check_stop (self);
  if (self->phase != GRACEWELL_PHASE_STOPPED)
    check_beat (self);
}

/* Acts on every deadline that has passed. Afterwards, `due` is in the future. */
void
gw_machine_tick (GwMachine *self)
{
  do
    {
      self->due = GRACEWELL_FOREVER;
      check_all (self);
    }
  while (self->due <= self->now);
}

void
gw_machine_set_timeout (GwMachine *self, GracewellTimeout which, GTimeSpan timeout)
{
  self->timeouts[which] =
      which == GRACEWELL_TIMEOUT_STOP_DELAY ? timeout : gw_timeout_or_forever (timeout);
  if (which == GRACEWELL_TIMEOUT_IDLE)
    self->idle_since = self->now;
  if (which == GRACEWELL_TIMEOUT_HOOK)
    gw_machine_expect_loop (self);
  self->due = self->now;
}

/* However often the status changes, it goes out once a beat. */
void
gw_machine_touch_status (GwMachine *self)
{
  self->beat_at = MIN (self->beat_at, gw_later (self->now, self->beat));
  gw_machine_schedule (self, self->beat_at);
}

/* Takes over @text. */
void
gw_machine_set_status (GwMachine *self, char *text)
{
  g_free (self->status);
  self->status = text;
  self->progressing = NULL;
  gw_machine_touch_status (self);
}
