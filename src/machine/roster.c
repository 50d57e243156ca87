/* SPDX-License-Identifier: MIT */

#include "machine/roster.h"

#include "machine/limits.h"

/* Whether work of @stage waits its turn, rather than all running at once. */
gboolean
gw_stage_takes_turns (guint stage)
{
  return stage != GRACEWELL_STAGE_JOB && stage != GRACEWELL_STAGE_DRAIN && stage != GW_STAGE_HOLD;
}

/* For a hold, or a job that the program has begun itself. @work is zeroed, and @name outlives it. */
void
gw_work_init (GwWork *work, guint stage, const char *name, gboolean is_threaded)
{
  work->stage = stage;
  work->name = name;
  work->is_threaded = is_threaded;
}

void
gw_work_init_for_hook (GwWork *work, GracewellHook *hook)
{
  gw_work_init (work, hook->stage, hook->name, (hook->flags & GRACEWELL_HOOK_FLAGS_THREAD) != 0);
  work->hook = gracewell_hook_ref (hook);
  work->flags = hook->flags;
  work->timeout = hook->timeout;

  if (hook->is_undo)
    {
      work->stage = GRACEWELL_STAGE_STOP;
      work->flags &= ~GRACEWELL_HOOK_FLAGS_CONCURRENT;
    }
}

/* This can run user code: the destructors of the cancellable's handlers. */
void
gw_work_clear (GwWork *work)
{
  g_clear_object (&work->token.cancellable);
  g_clear_pointer (&work->hook, gracewell_hook_unref);
  g_clear_pointer (&work->progress, g_free);
}

void
gw_roster_init (GwRoster *self, GwAgenda *agenda)
{
  *self = (GwRoster){ agenda };
}

void
gw_roster_add (GwRoster *self, GwWork *work, int priority)
{
  work->link = (GList){ .data = work };
  work->id = ++self->last_id;
  work->began_at = self->agenda->now;
  g_queue_push_tail_link (&self->running, &work->link);
  self->n_holds += work->stage == GW_STAGE_HOLD;

  if (!gw_stage_takes_turns (work->stage))
    return;

  self->batch.size++;
  self->batch.stage = work->stage;
  self->batch.priority = priority;
  if (!(work->flags & GRACEWELL_HOOK_FLAGS_CONCURRENT))
    self->batch.blocker = work;
}

void
gw_roster_remove (GwRoster *self, GwWork *work)
{
  if (work->is_abandoned)
    {
      g_queue_unlink (&self->abandoned, &work->link);
      return;
    }

  g_queue_unlink (&self->running, &work->link);
  self->n_timed -= work->is_timed;

  /* A loop that is blocked by one hold after another is blocked all the same. */
  if (work->stage != GW_STAGE_HOLD || work->is_timed)
    self->last_ended_at = self->agenda->now;

  if (gw_stage_takes_turns (work->stage))
    self->batch.size--;
  if (self->batch.blocker == work)
    self->batch.blocker = NULL;
  if (self->progressing == work)
    gw_roster_forget_progress (self);
  if (work->stage == GW_STAGE_HOLD)
    {
      self->n_holds--;
      gw_roster_restart_idle (self);
    }
}

void
gw_roster_set_on_loop (GwRoster *self, GwWork *work)
{
  self->on_loop = work;
}

void
gw_roster_set_threaded (GwRoster *self, GwWork *work)
{
  work->is_threaded = TRUE;
}

/* Tells all running work of @stage to give up. */
void
gw_roster_fire_stage (GwRoster *self, guint stage)
{
  for (GList *link = self->running.head; link != NULL; link = link->next)
    {
      GwWork *work = link->data;

      if (work->stage == stage)
        gw_agenda_fire (self->agenda, &work->token);
    }
}

/* A hold's time is counted from here, since nobody waited for it before. */
void
gw_roster_begin_timing (GwRoster *self, GwWork *work)
{
  work->is_timed = TRUE;
  work->progressed_at = self->agenda->now;
  if (work->stage == GW_STAGE_HOLD)
    work->began_at = self->agenda->now;
  self->n_timed++;
}

void
gw_roster_set_timeout (GwRoster *self, GwWork *work, GTimeSpan timeout)
{
  if (work->is_expired)
    return;

  work->timeout = gw_timeout_or_forever (timeout);
  work->progressed_at = self->agenda->now;
  if (work->is_timed)
    gw_agenda_schedule (self->agenda, gw_later (work->progressed_at, work->timeout));
}

/* Takes over @text. Progress earns a drain hook no time, since other clients wait for the drain. */
void
gw_roster_report_progress (GwRoster *self, GwWork *work, char *text)
{
  g_free (work->progress);
  work->progress = text;
  if (work->is_abandoned)
    return;

  if (work->stage != GRACEWELL_STAGE_DRAIN && !work->is_expired)
    work->progressed_at = self->agenda->now;
  self->progressing = work;
  gw_agenda_emit (self->agenda, (GwEvent){ GW_EVENT_PROGRESS });
}

void
gw_roster_forget_progress (GwRoster *self)
{
  self->progressing = NULL;
  gw_agenda_emit (self->agenda, (GwEvent){ GW_EVENT_PROGRESS });
}

void
gw_roster_expire (GwRoster *self, GwWork *work, gboolean by_default)
{
  work->is_expired = TRUE;
  work->expired_by_default = by_default;
  work->expired_at = self->agenda->now;
  gw_agenda_fire (self->agenda, &work->token);
}

void
gw_roster_give_grace (GwRoster *self, GwWork *work, GTimeSpan grace)
{
  work->grace_ends_at = self->agenda->now + grace;
  gw_agenda_schedule (self->agenda, work->grace_ends_at);
}

void
gw_roster_abandon (GwRoster *self, GwWork *work)
{
  gw_roster_remove (self, work);
  work->is_abandoned = TRUE;
  g_queue_push_tail_link (&self->abandoned, &work->link);
}

void
gw_roster_inhibit_idle (GwRoster *self)
{
  self->n_inhibitions++;
}

/* Returns FALSE if there was nothing to take back. */
gboolean
gw_roster_uninhibit_idle (GwRoster *self)
{
  if (self->n_inhibitions == 0)
    return FALSE;

  self->n_inhibitions--;
  gw_roster_restart_idle (self);
  return TRUE;
}

void
gw_roster_restart_idle (GwRoster *self)
{
  self->idle_since = self->agenda->now;
}

gboolean
gw_roster_is_idle (const GwRoster *self)
{
  return self->n_holds == 0 && self->n_inhibitions == 0;
}
