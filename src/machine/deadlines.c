/* SPDX-License-Identifier: MIT */

/* What happens when a deadline passes.
 *
 * A timeout that someone chose ends what it times. A default of ours also abandons work, so that
 * later hooks can run, but it ends neither the start nor the process while the supervisor would
 * still have waited. If there is no telling how long that is, we name the culprit and do no more. */

#include "machine/deadlines.h"

#include "gracewell-time-span.h"

/* How long draining waits for the loop to tell the program of the stop first. */
constexpr GTimeSpan LOOP_PATIENCE = 100 * G_TIME_SPAN_MILLISECOND;

void
gw_deadlines_init (GwDeadlines *self, GwSteps *steps)
{
  *self = (GwDeadlines){ steps, steps->works, steps->phases, steps->works->timeline };
}

static gboolean
has_reached (GwDeadlines *self, gint64 time)
{
  return gw_agenda_has_reached (self->phases->agenda, time);
}

static GError *
new_timeout_error (const GwDeadlines *self, const char *problem, GracewellTimeout which)
{
  g_autofree char *span = gracewell_time_span_to_string (self->timeline->limits->timeouts[which]);

  return g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT, "%s %s", problem, span);
}

static void
name_culprit (GwDeadlines *self, const char *name, const GError *error)
{
  if (self->has_named_culprit)
    return;

  self->has_named_culprit = TRUE;
  gw_agenda_emit (self->phases->agenda, (GwEvent){ GW_EVENT_STUCK, .name = name, .error = error });
}

/* A timeout has passed for @name. Returns whether it may end the start or the process. */
static gboolean
may_end (GwDeadlines *self, gboolean is_default, const char *name, const GError *error)
{
  gint64 grant_end = gw_timeline_get_grant_end (self->timeline);

  if (!is_default || has_reached (self, grant_end))
    return TRUE;

  if (grant_end == GRACEWELL_FOREVER)
    name_culprit (self, name, error);
  return FALSE;
}

/* Before a blocked loop ends the process, the teardown cancellable gets a grace in which to free
 * it. Returns whether it has just been fired for that. */
static gboolean
fire_teardown_early (GwDeadlines *self)
{
  GwToken *token = gw_phases_get_token (self->phases, GRACEWELL_PHASE_STOPPING);

  if (self->phases->phase != GRACEWELL_PHASE_STOPPING || token->fired || token->cancellable == NULL)
    return FALSE;

  gw_agenda_fire (self->phases->agenda, token);
  return TRUE;
}

static gboolean
work_blocks_loop (const GwDeadlines *self, const GwWork *work)
{
  if (self->phases->roster->on_loop != NULL)
    return work == self->phases->roster->on_loop;

  return work->stage == GW_STAGE_HOLD && !work->is_threaded &&
         self->steps->loop_seen_at < work->expired_at;
}

static void
expire_work (GwDeadlines *self, GwWork *work)
{
  g_autoptr (GError) error = gw_timeline_new_timeout_error (self->timeline, work);
  gboolean fails_start = self->phases->phase == GRACEWELL_PHASE_STARTING &&
                         gw_works_counts_against_exit (self->works, work);

  if (!fails_start || may_end (self, gw_timeline_is_work_deadline_default (self->timeline, work),
                               work->name, error))
    gw_works_expire (self->works, work);
}

static void
give_up_on_blocking_work (GwDeadlines *self, GwWork *work)
{
  g_autoptr (GError) timeout = gw_timeline_new_timeout_error (self->timeline, work);
  g_autoptr (GError) error = g_error_new (timeout->domain, timeout->code,
                                          "%s, and still blocks the main loop", timeout->message);

  if (!may_end (self, work->expired_by_default, work->name, error))
    return;

  if (fire_teardown_early (self))
    {
      gw_roster_give_grace (self->phases->roster, work, self->timeline->limits->grace);
      return;
    }

  gw_roster_remove (self->phases->roster, work);
  gw_result_count_work (self->phases->result, GW_OUTCOME_TIMEOUT, 1);
  gw_agenda_emit (self->phases->agenda,
                  (GwEvent){ GW_EVENT_WORK_ENDED, work, GW_OUTCOME_TIMEOUT, error });
  gw_phases_give_up (self->phases, GW_OUTCOME_TIMEOUT, work->name, error);
}

static gboolean
is_at_hard_deadline (GwDeadlines *self)
{
  gint64 end = gw_timeline_get_phase_end (self->timeline);

  return self->phases->phase == GRACEWELL_PHASE_STOPPING && self->phases->agenda->now >= end &&
         (!gw_timeline_is_phase_end_default (self->timeline) ||
          gw_timeline_get_grant_end (self->timeline) <= end);
}

static void
check_work (GwDeadlines *self, GwWork *work)
{
  if (!work->is_expired && has_reached (self, gw_timeline_get_work_deadline (self->timeline, work)))
    expire_work (self, work);

  /* At the hard deadline it stays, to be named as the culprit. */
  if (!work->is_expired || !has_reached (self, work->grace_ends_at) || is_at_hard_deadline (self))
    return;

  if (!self->phases->is_embedded && work_blocks_loop (self, work))
    give_up_on_blocking_work (self, work);
  else
    gw_works_abandon (self->works, work);
}

static void
check_start (GwDeadlines *self)
{
  if (self->phases->is_switching || !has_reached (self, gw_timeline_get_phase_end (self->timeline)))
    return;

  const char *name = gw_timeline_name_wait (self->timeline);
  g_autoptr (GError) error =
      new_timeout_error (self, "Start-up did not end within", GRACEWELL_TIMEOUT_START);

  if (may_end (self, gw_timeline_is_phase_end_default (self->timeline), name, error))
    gw_phases_blame (self->phases, GW_OUTCOME_TIMEOUT, name, error);
}

static void
check_idle (GwDeadlines *self)
{
  const GwRoster *roster = self->phases->roster;
  GTimeSpan timeout = self->timeline->limits->timeouts[GRACEWELL_TIMEOUT_IDLE];

  if (!gw_roster_is_idle (roster) || !has_reached (self, gw_later (roster->idle_since, timeout)))
    return;

  g_autoptr (GError) words = new_timeout_error (self, "Nothing to do for", GRACEWELL_TIMEOUT_IDLE);
  GracewellCause cause = gw_cause (GRACEWELL_REASON_IDLE, words->message);

  gw_phases_stop (self->phases, &cause);
}

/* Draining begins without the loop if no hook has to come first, or if only draining can free the
 * loop: a job is occupying it. */
static void
check_draining (GwDeadlines *self)
{
  const GwRoster *roster = self->phases->roster;
  GTimeSpan grace = self->timeline->limits->grace;
  gboolean is_job_on_loop =
      roster->on_loop != NULL && roster->on_loop->stage == GRACEWELL_STAGE_JOB;
  gboolean has_hooks_first =
      self->phases->queues[GRACEWELL_STAGE_PRE_STOP].n_waiting > 0 ||
      (roster->batch.size > 0 && roster->batch.stage == GRACEWELL_STAGE_PRE_STOP);
  gint64 delay_end = gw_timeline_get_delay_end (self->timeline);
  gint64 stage_end = gw_timeline_get_stage_end (self->timeline, GRACEWELL_STAGE_PRE_STOP);

  if (has_reached (self, delay_end) && roster->batch.size == 0)
    gw_agenda_set_has_actions (self->phases->agenda, TRUE);

  if (!has_hooks_first || is_job_on_loop)
    {
      if (has_reached (self, gw_later (delay_end, MIN (LOOP_PATIENCE, grace))))
        gw_works_begin_draining (self->works);
    }
  else if (has_reached (self, gw_later (stage_end, grace)))
    {
      gw_steps_skip_late_hooks (self->steps, GRACEWELL_STAGE_PRE_STOP);
      gw_works_begin_draining (self->works);
    }
}

static void
give_loop_grace (GwDeadlines *self)
{
  self->loop_grace_ends_at = self->phases->agenda->now + self->timeline->limits->grace;
  gw_agenda_schedule (self->phases->agenda, self->loop_grace_ends_at);
}

static void
check_loop (GwDeadlines *self)
{
  gint64 deadline = gw_timeline_get_loop_deadline (self->timeline);

  if (self->phases->roster->n_timed > 0 ||
      !has_reached (self, MAX (deadline, self->loop_grace_ends_at)))
    return;

  /* The loop may be in a call that the running cancellable will end. */
  if (!self->phases->is_draining)
    {
      gw_works_begin_draining (self->works);
      give_loop_grace (self);
      return;
    }

  const char *name = gw_timeline_name_wait (self->timeline);
  gboolean is_default = gw_limits_is_default (self->timeline->limits, GRACEWELL_TIMEOUT_HOOK);
  g_autoptr (GError) error =
      new_timeout_error (self, "It kept the stop waiting for over", GRACEWELL_TIMEOUT_HOOK);

  if (self->phases->is_embedded || !may_end (self, is_default, name, error))
    return;

  if (fire_teardown_early (self))
    give_loop_grace (self);
  else
    gw_phases_give_up (self->phases, GW_OUTCOME_TIMEOUT, name, error);
}

/* Returns whether the stop is only waiting for abandoned work. */
static gboolean
check_abandoned (GwDeadlines *self)
{
  if (!self->phases->awaits_abandoned)
    return FALSE;

  const GwWork *work = gw_works_find_awaited (self->works);

  if (work == NULL)
    {
      gw_agenda_set_has_actions (self->phases->agenda, TRUE);
      return FALSE;
    }

  g_autoptr (GError) error = gw_timeline_new_timeout_error (self->timeline, work);

  return !may_end (self, TRUE, work->name, error);
}

static void
check_hard_deadline (GwDeadlines *self)
{
  if (!has_reached (self, gw_timeline_get_phase_end (self->timeline)) ||
      (self->phases->is_embedded && self->phases->is_aborted))
    return;

  const char *name = gw_timeline_name_wait (self->timeline);
  g_autoptr (GError) error =
      new_timeout_error (self, "The stop did not end within", GRACEWELL_TIMEOUT_STOP);

  if (may_end (self, gw_timeline_is_phase_end_default (self->timeline), name, error))
    gw_phases_give_up (self->phases, GW_OUTCOME_TIMEOUT, name, error);
}

static void
check_stop (GwDeadlines *self)
{
  GwPhases *phases = self->phases;
  GwToken *teardown = gw_phases_get_token (phases, GRACEWELL_PHASE_STOPPING);
  gint64 abort_deadline = phases->aborted_at + self->timeline->limits->grace;

  if (!phases->is_draining)
    check_draining (self);
  if (!teardown->fired &&
      has_reached (self, gw_timeline_get_stage_end (self->timeline, GRACEWELL_STAGE_STOP)))
    gw_agenda_fire (phases->agenda, teardown);

  /* After a fatal failure, the program's handlers get one grace in which to hear of it. */
  if (phases->is_aborted && !phases->is_embedded && has_reached (self, abort_deadline))
    {
      gw_steps_finish (self->steps);
      return;
    }

  gboolean awaits_abandoned = check_abandoned (self);

  check_hard_deadline (self);
  if (phases->phase == GRACEWELL_PHASE_STOPPING && !awaits_abandoned)
    check_loop (self);
}

static void
check_all (GwDeadlines *self)
{
  const GwPhases *phases = self->phases;
  GList *link = phases->roster->n_timed > 0 ? phases->roster->running.head : NULL;

  while (link != NULL && phases->phase != GRACEWELL_PHASE_STOPPED)
    {
      GwWork *work = link->data;

      link = link->next;
      if (work->is_timed)
        check_work (self, work);
    }

  if (phases->phase == GRACEWELL_PHASE_STARTING)
    check_start (self);
  if (phases->phase == GRACEWELL_PHASE_RUNNING)
    {
      self->has_named_culprit = FALSE;
      check_idle (self);
    }
  if (phases->phase == GRACEWELL_PHASE_STOPPING)
    check_stop (self);
}

/* Acts on every deadline that has passed. Afterwards, the next tick is due in the future. */
void
gw_deadlines_tick (GwDeadlines *self)
{
  GwAgenda *agenda = self->phases->agenda;

  do
    {
      gw_agenda_clear_schedule (agenda);
      check_all (self);
    }
  while (agenda->due <= agenda->now);
}
