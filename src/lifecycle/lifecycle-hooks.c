/* SPDX-License-Identifier: MIT */

/* Adding and removing hooks, and taking holds. */

#include "base/text.h"
#include "lifecycle/lifecycle-private.h"
#include "lifecycle/signals.h"
#include "lifecycle/work-private.h"

/**
 * gracewell_lifecycle_add_hook:
 * @self: a lifecycle
 * @hook: a hook that has not been added before
 * @error: return location for an error
 *
 * Adds a hook, which may begin at once. One that is added during a stop still runs, unless its
 * stage is over; then it is refused with `GRACEWELL_ERROR_TOO_LATE`.
 *
 * Returns: whether the hook was taken
 */
gboolean
gracewell_lifecycle_add_hook (GracewellLifecycle *self, GracewellHook *hook, GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);
  g_return_val_if_fail (hook != NULL, FALSE);

  gboolean added = gw_machine_add_hook (gw_core_lock (self->core), hook, error);

  gw_core_unlock (self->core);
  if (added && hook->stage == GRACEWELL_STAGE_RELOAD && !self->embedded)
    gw_signals_expect_reload ();
  return added;
}

/**
 * gracewell_lifecycle_remove_hook:
 * @self: a lifecycle
 * @hook: a hook
 *
 * Removes a hook that has yet to run, in constant time. For a start hook that has succeeded, it
 * removes the undo.
 *
 * Returns: `FALSE` if the hook has already begun, or was not there
 */
gboolean
gracewell_lifecycle_remove_hook (GracewellLifecycle *self, GracewellHook *hook)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);
  g_return_val_if_fail (hook != NULL, FALSE);

  return gw_core_remove_hook (self->core, hook);
}

/**
 * gracewell_lifecycle_on:
 * @self: a lifecycle
 * @stage: when the hook runs
 * @name: its name in the status and the journal
 * @func: (scope notified) (closure user_data) (destroy destroy): its body
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data
 *
 * Makes a hook and adds it, with a warning if it is refused. Only the thread of the lifecycle's
 * context may use the result, to change the hook's settings; elsewhere it may already be running,
 * so use [method@Gracewell.Lifecycle.add_hook].
 *
 * Returns: (transfer none) (nullable): the hook, or `NULL` if it was refused. The lifecycle keeps
 *   it until it is removed or, for a job, until it begins.
 */
GracewellHook *
gracewell_lifecycle_on (GracewellLifecycle *self,
                        GracewellStage stage,
                        const char *name,
                        GracewellHookFunc func,
                        gpointer user_data,
                        GDestroyNotify destroy)
{
  g_autoptr (GracewellHook) hook = gracewell_hook_new (stage, name, func, user_data, destroy);
  g_autoptr (GError) error = NULL;

  if (gracewell_lifecycle_add_hook (self, hook, &error))
    return hook;

  if (error != NULL)
    g_warning ("%s", error->message);
  return NULL;
}

/**
 * gracewell_lifecycle_on_stop:
 * @self: a lifecycle
 * @name: the hook's name in the status and the journal
 * @func: (scope notified) (closure user_data) (destroy destroy): its body
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data
 *
 * Adds a cleanup hook: [method@Gracewell.Lifecycle.on] with `GRACEWELL_STAGE_STOP`.
 *
 * Returns: (transfer none) (nullable): the hook, or `NULL` if it was refused
 */
GracewellHook *
gracewell_lifecycle_on_stop (GracewellLifecycle *self,
                             const char *name,
                             GracewellHookFunc func,
                             gpointer user_data,
                             GDestroyNotify destroy)
{
  return gracewell_lifecycle_on (self, GRACEWELL_STAGE_STOP, name, func, user_data, destroy);
}

/**
 * gracewell_lifecycle_hold:
 * @self: a lifecycle
 * @name: what is being done, for the status and the journal
 * @error: return location for an error
 *
 * Marks work in flight, such as a transaction. The cleanup hooks wait for it, and the lifecycle is
 * not idle. It lasts until [method@Gracewell.Work.finish], or until its last reference is dropped.
 *
 * Once draining has begun, holds are timed like hooks, and new ones are refused with
 * `GRACEWELL_ERROR_TOO_LATE`: do not begin the work.
 *
 * Returns: (transfer full): the hold, or `NULL` if it was refused
 */
GracewellWork *
gracewell_lifecycle_hold (GracewellLifecycle *self, const char *name, GError **error)
{
  g_return_val_if_fail (self != NULL && name != NULL, NULL);

  return gw_work_new (self->core, GW_STAGE_HOLD, name, error);
}

/**
 * gracewell_lifecycle_inhibit_idle:
 * @self: a lifecycle
 *
 * Keeps the lifecycle from being idle, as a connected client should, until a matching call to
 * [method@Gracewell.Lifecycle.uninhibit_idle]. Unlike a hold, this never delays a stop.
 */
void
gracewell_lifecycle_inhibit_idle (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  gw_core_lock (self->core)->n_busy++;
  self->n_inhibitions++;
  gw_core_unlock (self->core);
}

/**
 * gracewell_lifecycle_uninhibit_idle:
 * @self: a lifecycle
 *
 * Takes back one call to [method@Gracewell.Lifecycle.inhibit_idle].
 */
void
gracewell_lifecycle_uninhibit_idle (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  GwMachine *machine = gw_core_lock (self->core);
  gboolean was_inhibited = self->n_inhibitions > 0;

  if (was_inhibited)
    {
      self->n_inhibitions--;
      gw_machine_unbusy (machine);
    }
  gw_core_unlock (self->core);
  g_return_if_fail (was_inhibited);
}

/* Releases the data of every hook, which also breaks cycles through a binding's closures. Once
 * the machine has stopped, its queues no longer change. */
void
gw_lifecycle_retire_hooks (GracewellLifecycle *self)
{
  for (guint stage = 0; stage < GW_N_STAGES; stage++)
    {
      const GwQueue *queue = &self->core->machine.queues[stage];

      for (guint i = queue->owns_data ? queue->hooks->len : 0; i > 0; i--)
        gw_hook_retire (queue->hooks->pdata[i - 1]);
    }
}

/* A lifecycle is declared first in main, so it is the last to be dropped: data that a hook only
 * borrows is usually gone by then. */
void
gw_lifecycle_skip_borrowing_hooks (GracewellLifecycle *self)
{
  g_autoptr (GPtrArray) borrowers =
      g_ptr_array_new_with_free_func ((GDestroyNotify) gracewell_hook_unref);
  g_autoptr (GError) error =
      g_error_new_literal (GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                           "Not run, because the lifecycle was dropped without being run and the "
                           "hook only borrows its data");
  GwMachine *machine = gw_core_lock (self->core);

  for (guint stage = GRACEWELL_STAGE_PRE_STOP; stage < GW_N_STAGES; stage++)
    for (guint i = 0; machine->queues[stage].hooks != NULL && i < machine->queues[stage].hooks->len;
         i++)
      {
        GracewellHook *hook = machine->queues[stage].hooks->pdata[i];

        if (hook->waiting && hook->body.data != NULL && hook->body.destroy == NULL)
          g_ptr_array_add (borrowers, gracewell_hook_ref (hook));
      }

  for (guint i = 0; i < borrowers->len; i++)
    {
      GracewellHook *hook = borrowers->pdata[i];

      machine->result.n_skipped += gw_machine_remove_hook (machine, hook);
      gw_machine_fail (machine, hook->name, error);
    }
  gw_core_unlock (self->core);
}
