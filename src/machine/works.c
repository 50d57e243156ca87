/* SPDX-License-Identifier: MIT */

/* What the beginning and the end of work mean. Hooks are timed from their beginning; jobs and holds
 * from that of draining. Timed work expires, which fires its cancellable, and one grace later it is
 * abandoned: the machine goes on as if it had ended. */

#include "machine/works.h"

#include "base/text.h"

/* A server's word that it is serving lasts only this long. Code that blocks the loop until a hold is
 * refused keeps the server from renewing it, and so gets its refusal. */
constexpr GTimeSpan SERVING_LEASE = G_TIME_SPAN_SECOND;

void
gw_failure_free (GwFailure *failure)
{
  g_free (failure->name);
  g_error_free (failure->error);
  g_free (failure);
}

void
gw_works_init (GwWorks *self, GwPhases *phases, const GwTimeline *timeline, GwQueue *queues)
{
  *self = (GwWorks){ phases, timeline, queues };
}

void
gw_works_clear (GwWorks *self)
{
  g_queue_clear_full (&self->failures, (GDestroyNotify) gw_failure_free);
}

static void
begin_timing (GwWorks *self, GwWork *work)
{
  gw_roster_begin_timing (self->phases->roster, work);
  gw_agenda_schedule (self->phases->agenda, gw_timeline_get_work_deadline (self->timeline, work));
}

static void
announce_beginning (GwWorks *self, GwWork *work)
{
  gw_agenda_emit (self->phases->agenda, (GwEvent){ GW_EVENT_WORK_BEGAN, work });
}

/* Follows GW_ACTION_RUN with no other call between. Fills in @work, which is zeroed, and returns
 * the function to call. */
const GwCallback *
gw_works_begin_hook (GwWorks *self, GracewellHook *hook, GwWork *work)
{
  int priority;

  gw_work_init_for_hook (work, hook);
  gw_queue_peek (&self->queues[work->stage], &priority);
  gw_queue_pop (&self->queues[work->stage]);
  gw_roster_add (self->phases->roster, work, priority);
  announce_beginning (self, work);

  if (work->stage == GRACEWELL_STAGE_JOB)
    gw_queue_remove (&self->queues[work->stage], hook);
  else
    begin_timing (self, work);

  return hook->is_undo ? hook->undo : &hook->body;
}

/* A draining server goes on answering requests, and their handlers may need holds. They run on its
 * threads, or on the loop outside any hook. A worker of the program's own has to be refused, or it
 * would begin new work while clients wait for the next instance. */
static gboolean
may_be_for_request (const GwWorks *self, const GwWork *work)
{
  const GwPhases *phases = self->phases;

  if (work->stage != GW_STAGE_HOLD || phases->phase != GRACEWELL_PHASE_STOPPING ||
      phases->is_aborted || self->has_drained || phases->agenda->now >= self->serving_until)
    return FALSE;
  return work->is_on_handler_thread || (!work->is_threaded && phases->roster->on_loop == NULL);
}

/* Takes a hold, or a job that the program has begun itself. */
gboolean
gw_works_admit (GwWorks *self, GwWork *work, GError **error)
{
  if (self->phases->is_draining && !may_be_for_request (self, work))
    {
      g_autofree char *name = gw_text_clean (work->name, GW_NAME_MAX);

      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TOO_LATE,
                   "Cannot begin '%s', because the program is stopping", name);
      return FALSE;
    }

  gw_roster_add (self->phases->roster, work, 0);
  if (work->stage != GW_STAGE_HOLD)
    announce_beginning (self, work);
  else if (self->phases->is_draining)
    begin_timing (self, work);
  return TRUE;
}

void
gw_works_begin_draining (GwWorks *self)
{
  GwRoster *roster = self->phases->roster;

  if (self->phases->is_draining)
    return;

  gw_phases_mark_draining (self->phases);
  gw_roster_fire_stage (roster, GRACEWELL_STAGE_JOB);

  for (GList *link = roster->running.head; link != NULL; link = link->next)
    {
      GwWork *work = link->data;

      if (!work->is_timed)
        begin_timing (self, work);
      if (work->stage == GW_STAGE_HOLD)
        announce_beginning (self, work);
    }
}

/* Says that a draining server has a request in hand. */
void
gw_works_note_serving (GwWorks *self)
{
  self->serving_until = self->phases->agenda->now + SERVING_LEASE;
}

void
gw_works_end_draining (GwWorks *self)
{
  self->has_drained = TRUE;
}

/* A service outlives a failed reload, and a hold that fails while it is running. */
gboolean
gw_works_counts_against_exit (const GwWorks *self, const GwWork *work)
{
  if (work->flags & GRACEWELL_HOOK_FLAGS_FATAL)
    return TRUE;
  if (work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL)
    return FALSE;
  if (work->stage == GW_STAGE_HOLD)
    return self->phases->phase == GRACEWELL_PHASE_STOPPING;
  if (work->stage == GRACEWELL_STAGE_RELOAD)
    return self->phases->phase == GRACEWELL_PHASE_STOPPING && work->is_expired;
  return TRUE;
}

static void
report_failure (GwWorks *self, const GwWork *work, GwOutcome outcome, const GError *error)
{
  GwFailure *failure = g_new (GwFailure, 1);

  failure->name = gw_text_clean (work->name, GW_NAME_MAX);
  failure->error = g_error_copy (error);
  g_queue_push_tail (&self->failures, failure);
  gw_agenda_set_has_actions (self->phases->agenda, TRUE);

  if (work->stage == GRACEWELL_STAGE_RELOAD && !(work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
    gw_phases_worsen_reload (self->phases, outcome);
  if (gw_works_counts_against_exit (self, work) && !work->is_blamed)
    gw_phases_blame (self->phases, outcome, work->name, error);
  if (work->flags & GRACEWELL_HOOK_FLAGS_FATAL)
    gw_phases_abort (self->phases);
}

/* Work has just left the roster, so the next step, or idleness, may be near. */
static void
schedule_what_follows (GwWorks *self)
{
  const GwPhases *phases = self->phases;
  const GTimeSpan *timeouts = self->timeline->limits->timeouts;
  GracewellTimeout next = GRACEWELL_TIMEOUT_IDLE;

  if (phases->phase != GRACEWELL_PHASE_RUNNING)
    gw_agenda_set_has_actions (phases->agenda, TRUE);
  if (phases->phase == GRACEWELL_PHASE_STOPPING)
    next = GRACEWELL_TIMEOUT_HOOK;
  gw_agenda_schedule (phases->agenda, gw_later (phases->agenda->now, timeouts[next]));
}

static void
report_outcome (GwWorks *self, GwWork *work, GwOutcome outcome, const GError *error)
{
  gboolean is_main_job = work->stage == GRACEWELL_STAGE_JOB && work->hook != NULL &&
                         !(work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL);

  schedule_what_follows (self);

  /* Nobody has heard of a hold that no stop has waited for. */
  if (work->stage == GW_STAGE_HOLD && !work->is_timed && outcome < GW_OUTCOME_FAILED)
    return;

  if (self->phases->phase == GRACEWELL_PHASE_STOPPING)
    {
      gw_result_count_work (self->phases->result, outcome, 1);
      self->job_was_stopped |= is_main_job;
    }

  gw_agenda_emit (self->phases->agenda, (GwEvent){ GW_EVENT_WORK_ENDED, work, outcome, error });
  if (outcome >= GW_OUTCOME_FAILED)
    report_failure (self, work, outcome, error);
}

static void
report_timeout (GwWorks *self, GwWork *work)
{
  g_autoptr (GError) error = gw_timeline_new_timeout_error (self->timeline, work);

  report_outcome (self, work, GW_OUTCOME_TIMEOUT, error);
}

static gboolean
has_timed_out (const GwWorks *self, const GwWork *work, const GError *error)
{
  if (!work->is_expired || error != NULL)
    return work->is_expired;

  /* A drain hook is meant to last until its deadline; what it cuts then is counted apart. */
  if (work->stage == GRACEWELL_STAGE_DRAIN)
    return FALSE;

  /* Work that never looked at its cancellable has done all of its job, in time that was granted. */
  return !work->expired_by_default || work->token.cancellable != NULL ||
         self->phases->agenda->now >= gw_timeline_get_grant_end (self->timeline);
}

static GwOutcome
judge_error (const GwWorks *self, const GwWork *work, const GError *error)
{
  gboolean is_part_of_stop =
      work->stage >= GRACEWELL_STAGE_PRE_STOP && work->stage != GW_STAGE_HOLD;

  if (error == NULL)
    return GW_OUTCOME_CLEAN;

  /* The error only says that the work did as the stop told it. */
  if (self->phases->phase == GRACEWELL_PHASE_STOPPING && !is_part_of_stop &&
      g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return GW_OUTCOME_CANCELLED;
  return GW_OUTCOME_FAILED;
}

static void
follow_success (GwWorks *self, GwWork *work)
{
  if (work->stage == GRACEWELL_STAGE_START && work->hook->undo != NULL)
    gw_queue_move_undo (&self->queues[GRACEWELL_STAGE_START], &self->queues[GRACEWELL_STAGE_STOP],
                        work->hook);
  else if (work->stage == GRACEWELL_STAGE_JOB && !(work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
    {
      GracewellCause cause = gw_cause (GRACEWELL_REASON_FINISHED, work->name);

      gw_phases_stop (self->phases, &cause);
    }
}

void
gw_works_end (GwWorks *self, GwWork *work, const GError *error)
{
  GwPhases *phases = self->phases;

  gw_roster_remove (phases->roster, work);
  if (phases->phase == GRACEWELL_PHASE_STOPPED)
    return;

  if (work->is_abandoned)
    {
      gw_agenda_set_has_actions (phases->agenda, TRUE);
      return;
    }

  if (error != NULL)
    gw_phases_stop_if_requested (phases);

  if (has_timed_out (self, work, error))
    report_timeout (self, work);
  else
    report_outcome (self, work, judge_error (self, work, error), error);

  if (error == NULL && phases->phase != GRACEWELL_PHASE_STOPPED)
    follow_success (self, work);
}

void
gw_works_expire (GwWorks *self, GwWork *work)
{
  GwPhases *phases = self->phases;

  gw_roster_expire (phases->roster, work,
                    gw_timeline_is_work_deadline_default (self->timeline, work));
  gw_roster_give_grace (phases->roster, work, self->timeline->limits->grace);

  /* The start is lost already, and the hook may be waiting on the starting cancellable. */
  if (work->stage == GRACEWELL_STAGE_START && phases->phase == GRACEWELL_PHASE_STARTING &&
      gw_works_counts_against_exit (self, work))
    {
      g_autoptr (GError) error = gw_timeline_new_timeout_error (self->timeline, work);

      work->is_blamed = TRUE;
      gw_phases_blame (phases, GW_OUTCOME_TIMEOUT, work->name, error);
    }
}

void
gw_works_abandon (GwWorks *self, GwWork *work)
{
  gboolean was_expired = work->is_expired;

  if (!was_expired)
    gw_roster_expire (self->phases->roster, work, FALSE);
  gw_roster_abandon (self->phases->roster, work);

  if (was_expired)
    report_timeout (self, work);
  else
    report_outcome (self, work, GW_OUTCOME_CANCELLED, NULL);
}

/* Work that a default of ours abandoned, so that later hooks could run, may still finish. The
 * process waits for it for as long as the supervisor allows. Returns such work, or NULL. */
const GwWork *
gw_works_find_awaited (const GwWorks *self)
{
  const GwPhases *phases = self->phases;
  gint64 grant_end = gw_timeline_get_grant_end (self->timeline);
  gint64 cleanup_end = gw_timeline_get_stage_end (self->timeline, GRACEWELL_STAGE_STOP);

  for (const GList *link = phases->roster->abandoned.head; link != NULL; link = link->next)
    {
      const GwWork *work = link->data;

      if (work->expired_by_default && !(work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL) &&
          !gw_agenda_has_reached (phases->agenda, MIN (grant_end, cleanup_end)))
        return work;
    }

  return NULL;
}

GwFailure *
gw_works_take_failure (GwWorks *self)
{
  return g_queue_pop_head (&self->failures);
}
