/* SPDX-License-Identifier: MIT */

/* Work in flight, from its beginning to what its end means. Hooks are timed from their beginning;
 * jobs and holds from that of draining. Timed work expires, which fires its cancellable, and one
 * grace later it is abandoned: the machine goes on as if it had ended. */

#include "base/text.h"
#include "machine/machine-private.h"

/* A new cancellable has no handlers, so cancelling it here runs no user code. */
GCancellable *
gw_token_get_cancellable (GwToken *token)
{
  if (token->cancellable == NULL)
    {
      token->cancellable = g_cancellable_new ();
      if (token->fired)
        g_cancellable_cancel (token->cancellable);
    }

  return token->cancellable;
}

/* This can run user code: the destructors of the cancellable's handlers. */
void
gw_work_clear (GwWork *work)
{
  g_clear_object (&work->token.cancellable);
  g_clear_pointer (&work->hook, gracewell_hook_unref);
  if (work->progress != NULL)
    g_clear_pointer (&work->progress, g_free);
}

static void
enlist (GwMachine *self, GwWork *work)
{
  work->link = (GList){ .data = work };
  work->id = ++self->last_id;
  work->began_at = self->now;
  g_queue_push_tail_link (&self->running, &work->link);

  if (work->stage == GW_STAGE_HOLD)
    self->n_busy++;
  else
    gw_machine_emit (self, (GwEvent){ GW_EVENT_WORK_BEGAN, work });
}

void
gw_machine_time_work (GwMachine *self, GwWork *work)
{
  work->timed = TRUE;
  work->progressed_at = self->now;
  self->n_timed++;
  gw_machine_schedule (self, gw_machine_get_work_deadline (self, work));

  if (work->stage == GW_STAGE_HOLD)
    {
      work->began_at = self->now;
      gw_machine_emit (self, (GwEvent){ GW_EVENT_WORK_BEGAN, work });
    }
}

/* Follows GW_ACTION_RUN with no other call between. Fills in @work, which is zeroed, and returns
 * the function to call. */
const GwCallback *
gw_machine_begin_hook (GwMachine *self, GracewellHook *hook, GwWork *work)
{
  work->hook = gracewell_hook_ref (hook);
  work->name = hook->name;
  work->stage = self->next_queue->stage;
  work->flags = hook->undoable ? hook->flags & ~GRACEWELL_HOOK_FLAGS_CONCURRENT : hook->flags;
  work->timeout = hook->timeout;
  work->threaded = (hook->flags & GRACEWELL_HOOK_FLAGS_THREAD) != 0;
  gw_queue_pop (self->next_queue);

  if (gw_stage_is_ordered (work->stage))
    {
      self->band.size++;
      self->band.stage = work->stage;
      self->band.priority = self->next_priority;
      if (!(work->flags & GRACEWELL_HOOK_FLAGS_CONCURRENT))
        self->band.blocker = work;
    }

  enlist (self, work);
  if (work->stage == GRACEWELL_STAGE_JOB)
    gw_queue_remove (self->next_queue, hook);
  else
    gw_machine_time_work (self, work);

  return hook->undoable ? hook->undo : &hook->body;
}

/* Takes a hold, or a job that the program has begun itself. */
gboolean
gw_machine_admit (GwMachine *self, GwWork *work, GError **error)
{
  if (self->draining)
    {
      g_autofree char *name = gw_text_clean (work->name, GW_NAME_MAX);

      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TOO_LATE,
                   "Cannot begin '%s', because the program is stopping", name);
      return FALSE;
    }

  enlist (self, work);
  return TRUE;
}

/* Takes over @text. */
void
gw_machine_progress (GwMachine *self, GwWork *work, char *text)
{
  g_free (work->progress);
  work->progress = text;
  if (work->abandoned)
    return;

  if (work->stage != GRACEWELL_STAGE_DRAIN && !work->expired)
    work->progressed_at = self->now;
  self->progressing = work;
  gw_machine_touch_status (self);
}

void
gw_machine_set_work_timeout (GwMachine *self, GwWork *work, GTimeSpan timeout)
{
  if (work->expired)
    return;

  work->timeout = gw_timeout_or_forever (timeout);
  work->progressed_at = self->now;
  if (work->timed)
    gw_machine_schedule (self, gw_machine_get_work_deadline (self, work));
}

static void
delist (GwMachine *self, GwWork *work)
{
  g_queue_unlink (&self->running, &work->link);
  self->n_timed -= work->timed;
  self->has_actions |= self->phase != GRACEWELL_PHASE_RUNNING;

  if (gw_stage_is_ordered (work->stage))
    self->band.size--;
  if (self->band.blocker == work)
    self->band.blocker = NULL;
  if (self->progressing == work)
    {
      self->progressing = NULL;
      gw_machine_touch_status (self);
    }
  if (work->stage == GW_STAGE_HOLD)
    gw_machine_unbusy (self);
  if (self->phase == GRACEWELL_PHASE_STOPPING)
    gw_machine_expect_loop (self);
}

/* A service outlives a failed reload, and a hold that fails while it is running. */
static gboolean
counts_against_exit (const GwMachine *self, const GwWork *work)
{
  if (work->flags & (GRACEWELL_HOOK_FLAGS_FATAL | GRACEWELL_HOOK_FLAGS_OPTIONAL))
    return work->flags & GRACEWELL_HOOK_FLAGS_FATAL;
  if (work->stage == GW_STAGE_HOLD)
    return self->phase == GRACEWELL_PHASE_STOPPING;
  return work->stage != GRACEWELL_STAGE_RELOAD;
}

static void
report (GwMachine *self, const GwWork *work, GwOutcome outcome, const GError *error)
{
  GwFailure *failure = g_new (GwFailure, 1);

  failure->name = gw_text_clean (work->name, GW_NAME_MAX);
  failure->error = g_error_copy (error);
  g_queue_push_tail (&self->failures, failure);
  self->has_actions = TRUE;

  if (work->stage == GRACEWELL_STAGE_RELOAD && !(work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
    self->reload_outcome = MAX (self->reload_outcome, outcome);
  if (counts_against_exit (self, work) && !work->blamed)
    gw_machine_blame (self, outcome, work->name, error);
  if (work->flags & GRACEWELL_HOOK_FLAGS_FATAL && !self->aborted)
    {
      self->aborted = TRUE;
      self->abort_due_at = self->now + gw_machine_get_grace (self);
      gw_machine_schedule (self, self->abort_due_at);
    }
}

static void
settle (GwMachine *self, GwWork *work, GwOutcome outcome, const GError *error)
{
  delist (self, work);
  if (work->stage == GW_STAGE_HOLD && !work->timed && outcome < GW_OUTCOME_FAILED)
    return;

  if (self->phase == GRACEWELL_PHASE_STOPPING)
    {
      self->result.n_run++;
      self->result.n_failed += outcome == GW_OUTCOME_FAILED;
      self->result.n_timed_out += outcome == GW_OUTCOME_TIMEOUT;
    }

  gw_machine_emit (self, (GwEvent){ GW_EVENT_WORK_ENDED, work, outcome, error });
  if (outcome >= GW_OUTCOME_FAILED)
    report (self, work, outcome, error);
}

static void
settle_timeout (GwMachine *self, GwWork *work)
{
  g_autoptr (GError) error = gw_machine_new_timeout_error (self, work);

  settle (self, work, GW_OUTCOME_TIMEOUT, error);
}

/* Whether @error only says that the work did as a stop told it. */
static gboolean
was_interrupted (const GwMachine *self, const GwWork *work, const GError *error)
{
  gboolean part_of_stop = work->stage >= GRACEWELL_STAGE_PRE_STOP && work->stage != GW_STAGE_HOLD;

  return self->phase == GRACEWELL_PHASE_STOPPING && !part_of_stop &&
         g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
follow_success (GwMachine *self, GwWork *work)
{
  if (work->stage == GRACEWELL_STAGE_START && work->hook->undo != NULL)
    {
      work->hook->undoable = TRUE;
      gw_queue_add (&self->queues[GRACEWELL_STAGE_STOP], work->hook);
    }
  else if (work->stage == GRACEWELL_STAGE_JOB && !(work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
    {
      GracewellCause cause = gw_cause (GRACEWELL_REASON_FINISHED, work->name);

      gw_machine_stop (self, &cause);
    }
}

void
gw_machine_end_work (GwMachine *self, GwWork *work, const GError *error)
{
  /* A drain hook is meant to last until its deadline; what it cuts then is counted apart. */
  gboolean late = work->expired && (work->stage != GRACEWELL_STAGE_DRAIN || error != NULL);

  if (work->abandoned)
    {
      g_queue_unlink (&self->abandoned, &work->link);
      return;
    }

  if (self->phase == GRACEWELL_PHASE_STOPPED)
    {
      delist (self, work);
      return;
    }

  if (error != NULL && self->phase == GRACEWELL_PHASE_STARTING &&
      gw_machine_is_asked_to_stop (self))
    gw_machine_begin_stop (self, self->put_off);

  if (late)
    settle_timeout (self, work);
  else if (error == NULL)
    settle (self, work, GW_OUTCOME_CLEAN, NULL);
  else
    settle (self, work,
            was_interrupted (self, work, error) ? GW_OUTCOME_CANCELLED : GW_OUTCOME_FAILED, error);

  if (error == NULL)
    follow_success (self, work);
}

void
gw_machine_expire_work (GwMachine *self, GwWork *work)
{
  work->expired = TRUE;
  work->expired_at = self->now;
  work->grace_ends_at = self->now + gw_machine_get_grace (self);
  gw_machine_fire (self, &work->token);

  /* The start is lost already, and the step may be waiting on the starting cancellable. */
  if (work->stage == GRACEWELL_STAGE_START && self->phase == GRACEWELL_PHASE_STARTING &&
      counts_against_exit (self, work))
    {
      g_autoptr (GError) error = gw_machine_new_timeout_error (self, work);

      work->blamed = TRUE;
      gw_machine_blame (self, GW_OUTCOME_TIMEOUT, work->name, error);
    }
}

void
gw_machine_abandon_work (GwMachine *self, GwWork *work)
{
  gboolean was_expired = work->expired;

  if (!was_expired)
    gw_machine_expire_work (self, work);
  work->abandoned = TRUE;

  if (was_expired)
    settle_timeout (self, work);
  else
    settle (self, work, GW_OUTCOME_CANCELLED, NULL);
  g_queue_push_tail_link (&self->abandoned, &work->link);
}
