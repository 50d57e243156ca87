/* SPDX-License-Identifier: MIT */

/* Which hooks are taken, and what the main context should do next. Steps are only taken here, when
 * the context asks, so handlers hear of each before the hooks that follow it. The exceptions are
 * the beginning of a stop and of draining, which must not wait for a blocked loop. */

#include "base/text.h"
#include "machine/machine-private.h"

#define NO_ACTION ((GwAction){ GW_ACTION_NONE })

void
gw_failure_free (GwFailure *failure)
{
  g_free (failure->name);
  g_error_free (failure->error);
  g_free (failure);
}

/* A stop that interrupts the set-up is no reason to refuse the rest of it: main and the start
 * hooks cannot know. What they add for a start that will not go on is never run. */
static gboolean
is_setting_up (const GwMachine *self)
{
  return !self->started || (self->band.size > 0 && self->band.stage == GRACEWELL_STAGE_START);
}

static gboolean
is_open (const GwMachine *self, GracewellStage stage)
{
  if (self->step >= GW_STEP_FINISH || self->phase == GRACEWELL_PHASE_STOPPED)
    return FALSE;

  switch (stage)
    {
    case GRACEWELL_STAGE_START:
      return self->phase == GRACEWELL_PHASE_STARTING || is_setting_up (self);
    case GRACEWELL_STAGE_PRE_STOP:
      return self->step <= GW_STEP_PRE_STOP;
    case GRACEWELL_STAGE_DRAIN:
      return self->step <= GW_STEP_DRAIN;
    case GRACEWELL_STAGE_STOP:
      return TRUE;
    default:
      return self->phase < GRACEWELL_PHASE_STOPPING || is_setting_up (self);
    }
}

gboolean
gw_machine_add_hook (GwMachine *self, GracewellHook *hook, GError **error)
{
  if (hook->owner != NULL || !is_open (self, hook->stage))
    {
      g_autofree char *name = gw_text_clean (hook->name, GW_NAME_MAX);

      if (hook->owner != NULL)
        g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                     "The hook '%s' has been added before", name);
      else
        g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TOO_LATE,
                     "The hook '%s' will not run, because its stage is over", name);
      return FALSE;
    }

  hook->owner = self;
  gw_queue_add (&self->queues[hook->stage], hook);
  self->has_actions |= self->phase != GRACEWELL_PHASE_RUNNING || hook->stage == GRACEWELL_STAGE_JOB;
  return TRUE;
}

/* Returns whether that kept the hook from running. */
gboolean
gw_machine_remove_hook (GwMachine *self, GracewellHook *hook)
{
  if (hook->owner != self || !hook->waiting || self->phase == GRACEWELL_PHASE_STOPPED)
    return FALSE;

  gw_queue_remove (&self->queues[hook->undoable ? GRACEWELL_STAGE_STOP : hook->stage], hook);
  self->has_actions |= self->phase != GRACEWELL_PHASE_RUNNING;
  return TRUE;
}

/* Passes over the hooks that are left in a stage whose time is up. */
void
gw_machine_skip_hooks (GwMachine *self, GracewellStage stage)
{
  GwQueue *queue = &self->queues[stage];
  GracewellHook *hook;
  int priority;

  while ((hook = gw_queue_peek (queue, &priority)) != NULL)
    {
      g_autoptr (GError) error = g_error_new_literal (GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT,
                                                      "No time was left to run it");

      gw_queue_pop (queue);
      if (stage == GRACEWELL_STAGE_RELOAD)
        {
          self->reload_outcome = GW_OUTCOME_TIMEOUT;
          continue;
        }

      self->result.n_skipped++;
      if (!(hook->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
        gw_machine_blame (self, GW_OUTCOME_TIMEOUT, hook->name, error);
    }
}

void
gw_machine_begin_draining (GwMachine *self)
{
  if (self->draining)
    return;

  self->draining = TRUE;
  gw_machine_fire (self, &self->running_token);

  for (GList *link = self->running.head; link != NULL; link = link->next)
    {
      GwWork *work = link->data;

      if (work->stage == GRACEWELL_STAGE_JOB)
        gw_machine_fire (self, &work->token);
      if (!work->timed)
        gw_machine_time_work (self, work);
    }
}

/* Offers the next hook of @stage, unless there is none or it has to wait for others. */
static GwAction
offer (GwMachine *self, GracewellStage stage)
{
  gboolean ordered = gw_stage_is_ordered (stage);
  gboolean bounded = stage == GRACEWELL_STAGE_RELOAD || stage == GRACEWELL_STAGE_PRE_STOP;

  if (ordered && self->band.size > 0 && (self->band.blocker != NULL || self->band.stage != stage))
    return NO_ACTION;
  if (bounded && self->now >= gw_machine_get_stage_end (self, stage))
    gw_machine_skip_hooks (self, stage);

  GracewellHook *hook = gw_queue_peek (&self->queues[stage], &self->next_priority);

  if (hook == NULL ||
      (ordered && self->band.size > 0 && self->band.priority != self->next_priority))
    return NO_ACTION;

  self->next_queue = &self->queues[stage];
  return (GwAction){ GW_ACTION_RUN, .hook = hook };
}

/* Each of these either finds an action, or takes a step and returns TRUE to be asked again. */

static gboolean
step_towards_running (GwMachine *self, GwAction *action)
{
  gboolean starting = self->phase == GRACEWELL_PHASE_STARTING;

  *action = offer (self, starting ? GRACEWELL_STAGE_START : GRACEWELL_STAGE_RELOAD);
  if (action->kind != GW_ACTION_NONE || self->band.size > 0)
    return FALSE;

  (starting ? gw_machine_become_ready : gw_machine_end_reload) (self);
  return TRUE;
}

static gboolean
step_while_running (GwMachine *self, GwAction *action)
{
  *action = offer (self, GRACEWELL_STAGE_JOB);
  if (action->kind != GW_ACTION_NONE || !self->reload_wanted)
    return FALSE;

  gw_machine_begin_reload (self);
  return TRUE;
}

static gboolean
step_pre_stop (GwMachine *self, GwAction *action)
{
  *action = offer (self, GRACEWELL_STAGE_PRE_STOP);
  if (action->kind != GW_ACTION_NONE || self->band.size > 0 ||
      self->now < gw_machine_get_delay_end (self))
    return FALSE;

  self->step = GW_STEP_DRAIN;
  gw_machine_begin_draining (self);
  return TRUE;
}

static gboolean
step_past (GwMachine *self, GracewellStage stage, GwAction *action)
{
  *action = offer (self, stage);
  if (action->kind != GW_ACTION_NONE || self->running.length > 0 || self->n_cancelling > 0)
    return FALSE;

  self->step++;
  return TRUE;
}

static gboolean
step_finish (GwMachine *self, GwAction *action)
{
  if (self->n_cancelling > 0 && !self->aborted)
    return FALSE;

  if (self->teardown_token.fired && self->draining && self->running.length == 0)
    {
      self->step = GW_STEP_FINISHING;
      action->kind = GW_ACTION_FINISH;
      return FALSE;
    }

  /* Only a stop that was aborted has work left. */
  while (self->running.head != NULL)
    gw_machine_abandon_work (self, self->running.head->data);
  gw_machine_begin_draining (self);
  gw_machine_fire (self, &self->teardown_token);
  return TRUE;
}

static gboolean
step (GwMachine *self, GwAction *action)
{
  if (self->aborted)
    self->step = MAX (self->step, GW_STEP_FINISH);

  switch (self->step)
    {
    case GW_STEP_NONE:
      return (self->phase == GRACEWELL_PHASE_RUNNING ? step_while_running
                                                     : step_towards_running) (self, action);
    case GW_STEP_PRE_STOP:
      return step_pre_stop (self, action);
    case GW_STEP_DRAIN:
      return step_past (self, GRACEWELL_STAGE_DRAIN, action);
    case GW_STEP_CLEANUP:
      return step_past (self, GRACEWELL_STAGE_STOP, action);
    case GW_STEP_FINISH:
      return step_finish (self, action);
    default:
      return FALSE;
    }
}

static GwAction
take_news (GwMachine *self)
{
  if (self->cancels.head != NULL)
    return (GwAction){ GW_ACTION_CANCEL, .cancellable = g_queue_pop_head (&self->cancels) };

  if (self->notified_phase != (GracewellPhase) self->phase)
    {
      self->notified_phase = self->phase;
      return (GwAction){ GW_ACTION_NOTIFY };
    }

  if (self->step == GW_STEP_ANNOUNCE)
    {
      self->step = GW_STEP_PRE_STOP;
      return (GwAction){ GW_ACTION_ANNOUNCE };
    }

  if (self->failures.head != NULL)
    return (GwAction){ GW_ACTION_REPORT, .failure = g_queue_pop_head (&self->failures) };

  return NO_ACTION;
}

/* The main context calls this until it gives GW_ACTION_NONE, and again when `has_actions` is set.
 * Nothing is offered before gw_machine_start(), while the program may still be adding hooks. */
GwAction
gw_machine_next (GwMachine *self)
{
  GwAction action = NO_ACTION;

  self->loop_seen_at = self->now;
  while (self->started && self->phase != GRACEWELL_PHASE_STOPPED)
    {
      action = take_news (self);
      if (action.kind != GW_ACTION_NONE || !step (self, &action))
        break;
    }

  if (action.kind == GW_ACTION_NONE)
    self->has_actions = FALSE;
  return action;
}
