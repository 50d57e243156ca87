/* SPDX-License-Identifier: MIT */

/* Adding and removing hooks, and taking holds. */

#include "core/work.h"
#include "lifecycle/lifecycle-private.h"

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

  GwCore *core = gw_lifecycle_get_core (self);
  gboolean added = gw_steps_add_hook (&gw_core_lock (core)->steps, hook, error);

  gw_core_unlock (core);
  if (added && hook->stage == GRACEWELL_STAGE_RELOAD && !core->is_embedded)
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

  GwCore *core = gw_lifecycle_get_core (self);
  g_autoptr (GracewellHook) kept = gracewell_hook_ref (hook);
  gboolean is_removed = gw_steps_remove_hook (&gw_core_lock (core)->steps, kept);

  /* Its data is released outside the lock. */
  gw_core_unlock (core);
  if (is_removed)
    gw_hook_retire (kept);
  return is_removed;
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
 * `GRACEWELL_ERROR_TOO_LATE`: do not begin the work. But the handler of a request that a
 * [class@Gracewell.Server] is still serving gets its hold.
 *
 * Returns: (transfer full): the hold, or `NULL` if it was refused
 */
GracewellWork *
gracewell_lifecycle_hold (GracewellLifecycle *self, const char *name, GError **error)
{
  g_return_val_if_fail (self != NULL && name != NULL, NULL);

  return gw_work_new (gw_lifecycle_get_core (self), GW_STAGE_HOLD, name, error);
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

  GwCore *core = gw_lifecycle_get_core (self);

  gw_roster_inhibit_idle (&gw_core_lock (core)->roster);
  gw_core_unlock (core);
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

  GwCore *core = gw_lifecycle_get_core (self);
  GwMachine *machine = gw_core_lock (core);
  gboolean was_inhibited = gw_roster_uninhibit_idle (&machine->roster);

  gw_agenda_schedule_now (&machine->agenda);
  gw_core_unlock (core);
  g_return_if_fail (was_inhibited);
}
