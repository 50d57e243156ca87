/* SPDX-License-Identifier: MIT */

/* Which hooks are taken, and what the main context should do next. Steps are only taken here, when
 * the context asks, so handlers hear of each before the hooks that follow it. The exceptions are
 * the beginning of a stop and of draining, which must not wait for a blocked loop. */

#include "machine/steps.h"

#include "base/text.h"

#include <signal.h>

#define NO_ACTION ((GwAction){ GW_ACTION_NONE })

void
gw_steps_init (GwSteps *self, GwWorks *works)
{
  *self = (GwSteps){ works, works->phases, works->queues };
}

/* A stop that interrupts the set-up is no reason to refuse the rest of it: main and the start
 * hooks cannot know. What they add for a start that will not go on is never run. */
static gboolean
is_setting_up (const GwPhases *phases)
{
  return !phases->is_started ||
         (phases->roster->batch.size > 0 && phases->roster->batch.stage == GRACEWELL_STAGE_START);
}

static gboolean
stage_takes_hooks (const GwSteps *self, GracewellStage stage)
{
  const GwPhases *phases = self->phases;

  if (self->step >= GW_STEP_TEARDOWN || phases->phase == GRACEWELL_PHASE_STOPPED)
    return FALSE;

  switch (stage)
    {
    case GRACEWELL_STAGE_START:
      return (phases->phase == GRACEWELL_PHASE_STARTING && !phases->is_switching) ||
             is_setting_up (phases);
    case GRACEWELL_STAGE_PRE_STOP:
      return self->step <= GW_STEP_PRE_STOP;
    case GRACEWELL_STAGE_DRAIN:
      return self->step <= GW_STEP_DRAIN;
    case GRACEWELL_STAGE_STOP:
      return TRUE;
    default:
      return phases->phase < GRACEWELL_PHASE_STOPPING || is_setting_up (phases);
    }
}

static gboolean
refuse_hook (const GracewellHook *hook, GracewellError code, const char *problem, GError **error)
{
  g_autofree char *name = gw_text_clean (hook->name, GW_NAME_MAX);

  g_set_error (error, GRACEWELL_ERROR, code, "The hook '%s' %s", name, problem);
  return FALSE;
}

gboolean
gw_steps_add_hook (GwSteps *self, GracewellHook *hook, GError **error)
{
  if (hook->owner == NULL && !stage_takes_hooks (self, hook->stage))
    return refuse_hook (hook, GRACEWELL_ERROR_TOO_LATE, "will not run, because its stage is over",
                        error);
  if (!gw_hook_claim (hook, self))
    return refuse_hook (hook, GRACEWELL_ERROR_INVALID, "has been added before", error);

  gw_queue_add (&self->queues[hook->stage], hook);
  if (self->phases->phase != GRACEWELL_PHASE_RUNNING || hook->stage == GRACEWELL_STAGE_JOB)
    gw_agenda_set_has_actions (self->phases->agenda, TRUE);
  return TRUE;
}

/* Returns whether that kept the hook from running. */
gboolean
gw_steps_remove_hook (GwSteps *self, GracewellHook *hook)
{
  if (hook->owner != self || !hook->is_waiting || self->phases->phase == GRACEWELL_PHASE_STOPPED)
    return FALSE;

  gw_queue_remove (&self->queues[hook->is_undo ? GRACEWELL_STAGE_STOP : hook->stage], hook);
  if (self->phases->phase != GRACEWELL_PHASE_RUNNING)
    gw_agenda_set_has_actions (self->phases->agenda, TRUE);
  return TRUE;
}

/* Passes over the hooks that are left in a stage whose time is up. */
void
gw_steps_skip_late_hooks (GwSteps *self, GracewellStage stage)
{
  GError error = { GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT,
                   (char *) "No time was left to run it" };
  GracewellHook *hook;
  int priority;

  while ((hook = gw_queue_peek (&self->queues[stage], &priority)) != NULL)
    {
      gw_queue_pop (&self->queues[stage]);
      if (stage == GRACEWELL_STAGE_RELOAD)
        {
          gw_phases_worsen_reload (self->phases, GW_OUTCOME_TIMEOUT);
          continue;
        }

      gw_result_count_skipped (self->phases->result, 1);
      if (!(hook->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
        gw_phases_blame (self->phases, GW_OUTCOME_TIMEOUT, hook->name, &error);
    }
}

/* For a lifecycle that is dropped without being run. It is declared first in main, so it is the
 * last to go: data that a hook only borrows is usually gone by then. */
void
gw_steps_skip_borrowing_hooks (GwSteps *self)
{
  GError error = { GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                   (char *) "Not run, because the lifecycle was dropped without being run and the "
                            "hook only borrows its data" };

  for (guint stage = GRACEWELL_STAGE_PRE_STOP; stage < GW_N_STAGES; stage++)
    for (GList *link = self->queues[stage].hooks.head, *next; link != NULL; link = next)
      {
        g_autoptr (GracewellHook) hook = gracewell_hook_ref (link->data);

        next = link->next;
        if (gw_hook_borrows_data (hook) && gw_steps_remove_hook (self, hook))
          {
            gw_result_count_skipped (self->phases->result, 1);
            gw_phases_blame (self->phases, GW_OUTCOME_FAILED, hook->name, &error);
          }
      }
}

/* Requests that arrive during the start or a reload add up to one after it. */
void
gw_steps_request_reload (GwSteps *self)
{
  self->wants_reload = TRUE;
  gw_agenda_set_has_actions (self->phases->agenda, TRUE);
}

void
gw_steps_request_upgrade (GwSteps *self)
{
  self->wants_upgrade = TRUE;
  gw_agenda_set_has_actions (self->phases->agenda, TRUE);
}

/* A successor that never took over has nothing to save, and must not undo what its predecessor
 * still relies on. So it only undoes its own start hooks. */
static gboolean
is_unwanted (const GwSteps *self, const GracewellHook *hook)
{
  return self->phases->is_successor && !self->phases->was_ready && !hook->is_essential &&
         (hook->stage == GRACEWELL_STAGE_PRE_STOP || hook->stage == GRACEWELL_STAGE_STOP);
}

/* Offers the next hook of @stage, unless there is none or it has to wait for others. */
static GwAction
offer_hook (GwSteps *self, GracewellStage stage)
{
  const GwRoster *roster = self->phases->roster;
  gboolean joins_batch = gw_stage_takes_turns (stage) && roster->batch.size > 0;
  gboolean can_be_skipped = stage == GRACEWELL_STAGE_RELOAD || stage == GRACEWELL_STAGE_PRE_STOP;
  GracewellHook *hook;
  int priority;

  if (joins_batch && (roster->batch.blocker != NULL || roster->batch.stage != stage))
    return NO_ACTION;
  if (can_be_skipped &&
      roster->agenda->now >= gw_timeline_get_stage_end (self->works->timeline, stage))
    gw_steps_skip_late_hooks (self, stage);

  while ((hook = gw_queue_peek (&self->queues[stage], &priority)) != NULL &&
         is_unwanted (self, hook))
    gw_queue_pop (&self->queues[stage]);

  if (hook == NULL || (joins_batch && roster->batch.priority != priority))
    return NO_ACTION;
  return (GwAction){ GW_ACTION_RUN, .hook = hook };
}

/* Offers the next hook of @stage. Returns whether the stage has ended. */
static gboolean
run_stage (GwSteps *self, GracewellStage stage, GwAction *action)
{
  *action = offer_hook (self, stage);
  return action->kind == GW_ACTION_NONE && self->phases->roster->batch.size == 0;
}

/* Each step_ function either finds an action, or takes a step and returns TRUE to be asked again. */

static gboolean
step_starting (GwSteps *self, GwAction *action)
{
  if (self->phases->is_switching || !run_stage (self, GRACEWELL_STAGE_START, action))
    return FALSE;

  if (self->phases->is_successor)
    {
      gw_phases_begin_switch (self->phases);
      action->kind = GW_ACTION_TAKE_OVER;
      return FALSE;
    }

  gw_phases_become_ready (self->phases);
  return TRUE;
}

static gboolean
step_running (GwSteps *self, GwAction *action)
{
  *action = offer_hook (self, GRACEWELL_STAGE_JOB);
  if (action->kind != GW_ACTION_NONE)
    return FALSE;

  if (self->wants_reload)
    {
      self->wants_reload = FALSE;
      gw_queue_rewind (&self->queues[GRACEWELL_STAGE_RELOAD]);
      gw_phases_begin_reload (self->phases, FALSE);
      return TRUE;
    }

  if (self->wants_upgrade)
    {
      self->wants_upgrade = FALSE;
      gw_phases_begin_reload (self->phases, TRUE);
      action->kind = GW_ACTION_UPGRADE;
    }

  return FALSE;
}

static gboolean
step_reloading (GwSteps *self, GwAction *action)
{
  if (self->phases->is_upgrading || !run_stage (self, GRACEWELL_STAGE_RELOAD, action))
    return FALSE;

  gw_phases_end_reload (self->phases);
  return TRUE;
}

static gboolean
step_pre_stop (GwSteps *self, GwAction *action)
{
  const GwPhases *phases = self->phases;

  if (!run_stage (self, GRACEWELL_STAGE_PRE_STOP, action))
    return FALSE;
  if (!phases->is_draining &&
      phases->agenda->now < gw_timeline_get_delay_end (self->works->timeline))
    return FALSE;

  self->step = GW_STEP_DRAIN;
  gw_works_begin_draining (self->works);
  return TRUE;
}

/* The drain and the cleanup each end when nothing at all is running. */
static gboolean
step_past_stage (GwSteps *self, GracewellStage stage, GwAction *action)
{
  const GwPhases *phases = self->phases;

  if (!run_stage (self, stage, action) || phases->roster->running.length > 0 ||
      phases->agenda->n_cancellers > 0)
    return FALSE;

  gw_works_end_draining (self->works);
  self->step++;
  return TRUE;
}

static gboolean
step_teardown (GwSteps *self, GwAction *action)
{
  GwPhases *phases = self->phases;

  gw_phases_set_awaits_abandoned (phases, !phases->is_aborted &&
                                              gw_works_find_awaited (self->works) != NULL);
  if (phases->awaits_abandoned || (phases->agenda->n_cancellers > 0 && !phases->is_aborted))
    return FALSE;

  if (phases->teardown_token.fired && phases->is_draining && phases->roster->running.length == 0)
    {
      self->step = GW_STEP_DONE;
      action->kind = GW_ACTION_FINISH;
      return FALSE;
    }

  /* Only a stop that was aborted has work left. */
  while (phases->roster->running.head != NULL)
    gw_works_abandon (self->works, phases->roster->running.head->data);
  gw_works_begin_draining (self->works);
  gw_agenda_fire (phases->agenda, gw_phases_get_token (phases, GRACEWELL_PHASE_STOPPING));
  return TRUE;
}

static gboolean
step_stopping (GwSteps *self, GwAction *action)
{
  if (self->phases->is_aborted)
    self->step = MAX (self->step, GW_STEP_TEARDOWN);

  switch (self->step)
    {
    case GW_STEP_PRE_STOP:
      return step_pre_stop (self, action);
    case GW_STEP_DRAIN:
      return step_past_stage (self, GRACEWELL_STAGE_DRAIN, action);
    case GW_STEP_CLEANUP:
      return step_past_stage (self, GRACEWELL_STAGE_STOP, action);
    case GW_STEP_TEARDOWN:
      return step_teardown (self, action);
    default:
      return FALSE;
    }
}

static gboolean
step_current_phase (GwSteps *self, GwAction *action)
{
  switch (self->phases->phase)
    {
    case GRACEWELL_PHASE_STARTING:
      return step_starting (self, action);
    case GRACEWELL_PHASE_RUNNING:
      return step_running (self, action);
    case GRACEWELL_PHASE_RELOADING:
      return step_reloading (self, action);
    default:
      return step_stopping (self, action);
    }
}

/* What the program has to hear before anything else happens. */
static GwAction
take_news (GwSteps *self)
{
  GracewellPhase phase = self->phases->phase;

  if (self->phases->agenda->cancels.length > 0)
    return (GwAction){ GW_ACTION_CANCEL,
                       .cancellable = gw_agenda_take_cancel (self->phases->agenda) };

  if (self->notified_phase != phase)
    {
      self->notified_phase = phase;
      return (GwAction){ GW_ACTION_NOTIFY };
    }

  if (phase == GRACEWELL_PHASE_STOPPING && self->step == GW_STEP_NONE)
    {
      self->step = GW_STEP_PRE_STOP;
      return (GwAction){ GW_ACTION_ANNOUNCE };
    }

  if (self->works->failures.length > 0)
    return (GwAction){ GW_ACTION_REPORT, .failure = gw_works_take_failure (self->works) };

  return NO_ACTION;
}

/* The main context calls this until it gives GW_ACTION_NONE, and again when the agenda has actions.
 * Nothing is offered before the lifecycle is started, while the program may still be adding hooks. */
GwAction
gw_steps_next (GwSteps *self)
{
  const GwPhases *phases = self->phases;
  GwAction action = NO_ACTION;

  self->loop_seen_at = phases->agenda->now;
  while (phases->is_started && phases->phase != GRACEWELL_PHASE_STOPPED)
    {
      action = take_news (self);
      if (action.kind != GW_ACTION_NONE || !step_current_phase (self, &action))
        break;
    }

  if (action.kind == GW_ACTION_NONE)
    gw_agenda_set_has_actions (phases->agenda, FALSE);
  return action;
}

/* A hold may have been passed to a thread, and so may an asynchronous hook's data. Data that the
 * hook owns is kept for it, but what it borrows is main's to free. */
static gboolean
may_use_mains_data (const GwWork *work)
{
  return work->is_threaded || work->stage == GW_STAGE_HOLD ||
         (work->hook != NULL && gw_hook_borrows_data (work->hook));
}

/* Whether returning into the program would be unsafe, or against its wish. */
gboolean
gw_steps_would_exit (const GwSteps *self)
{
  const GwPhases *phases = self->phases;

  for (const GList *link = phases->roster->abandoned.head; link != NULL; link = link->next)
    if (!phases->is_embedded && may_use_mains_data (link->data))
      return TRUE;

  return phases->wants_exit;
}

static void
blame_cut_connections (GwSteps *self)
{
  guint64 n_cut = self->phases->result->n_connections[GRACEWELL_FATE_CUT];

  if (n_cut == 0)
    return;

  g_autoptr (GError) error =
      g_error_new (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT,
                   "Connections cut with work in flight: %" G_GUINT64_FORMAT, n_cut);

  gw_phases_blame (self->phases, GW_OUTCOME_TIMEOUT, NULL, error);
}

/* The exit will cut such a thread short. An embedded lifecycle's caller is told even of an optional
 * one, since nothing will. */
static void
blame_running_threads (GwSteps *self)
{
  GError error = { GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT,
                   (char *) "Its thread is still running" };

  for (const GList *link = self->phases->roster->abandoned.head; link != NULL; link = link->next)
    {
      const GwWork *work = link->data;
      gboolean would_look_clean = self->phases->result->outcome == GW_OUTCOME_CLEAN &&
                                  !(work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL);

      if (work->is_threaded && (self->phases->is_embedded || would_look_clean))
        gw_phases_blame (self->phases, GW_OUTCOME_TIMEOUT, work->name, &error);
    }
}

static gboolean
has_unfinished_job (const GwSteps *self)
{
  for (const GList *link = self->queues[GRACEWELL_STAGE_JOB].hooks.head; link != NULL;
       link = link->next)
    if (!(((const GracewellHook *) link->data)->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
      return TRUE;

  return self->works->job_was_stopped;
}

void
gw_steps_finish (GwSteps *self)
{
  GwPhases *phases = self->phases;

  if (phases->phase == GRACEWELL_PHASE_STOPPED)
    return;

  blame_cut_connections (self);
  blame_running_threads (self);

  /* A shell goes on with its script unless the command that Ctrl-C interrupted dies of it. */
  if (phases->cause.signal_number == SIGINT && phases->result->exit_signal == 0 &&
      has_unfinished_job (self))
    gw_result_set_exit_signal (phases->result, SIGINT);

  gw_phases_conclude (phases, gw_steps_would_exit (self));
}
