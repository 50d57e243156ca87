/* SPDX-License-Identifier: MIT */

/* A hook's memory and its user data have separate lifetimes. References keep the memory, and may
 * be dropped under the lifecycle's lock. Uses keep the data, whose destructor is user code: there
 * is one use until the hook is retired, and one for each run that has not ended. */

#include "machine/hook.h"

#include "base/text.h"
#include "machine/limits.h"

#include <string.h>

/**
 * GracewellHook: (ref-func gracewell_hook_ref) (unref-func gracewell_hook_unref)
 *
 * A named function that a lifecycle runs at one [enum@Gracewell.Stage].
 *
 * Change its settings before it is added, or from the lifecycle's context before its stage
 * begins. Its data is released when it is removed, when the lifecycle has stopped or, for a job,
 * when it ends; but never while a run of it, even an abandoned one, is unfinished.
 */
G_DEFINE_BOXED_TYPE (GracewellHook, gracewell_hook, gracewell_hook_ref, gracewell_hook_unref)

/**
 * gracewell_hook_new:
 * @stage: when it runs
 * @name: its name in the status and the journal, cut at 255 bytes
 * @func: (scope notified) (closure user_data) (destroy destroy): its body
 * @user_data: data for @func
 * @destroy: (nullable): releases @user_data
 *
 * Makes a hook for [method@Gracewell.Lifecycle.add_hook].
 *
 * Returns: (transfer full): the hook
 */
GracewellHook *
gracewell_hook_new (GracewellStage stage,
                    const char *name,
                    GracewellHookFunc func,
                    gpointer user_data,
                    GDestroyNotify destroy)
{
  g_return_val_if_fail (stage <= GRACEWELL_STAGE_STOP, NULL);
  g_return_val_if_fail (name != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  gsize length = strnlen (name, GW_NAME_MAX + 1);
  GracewellHook *self = g_malloc (sizeof *self + length + 1);

  *self = (GracewellHook){
    .ref_count = 1,
    .n_uses = 1,
    .body = { func, user_data, destroy },
    .stage = stage,
  };
  memcpy (self->name, name, length);
  self->name[length] = '\0';
  return self;
}

/**
 * gracewell_hook_ref:
 * @self: a hook
 *
 * Adds a reference.
 *
 * Returns: (transfer full): @self
 */
GracewellHook *
gracewell_hook_ref (GracewellHook *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  g_atomic_int_inc (&self->ref_count);
  return self;
}

/**
 * gracewell_hook_unref:
 * @self: (transfer full): a hook
 *
 * Drops a reference. A lifecycle keeps its own to the hooks that were added to it.
 */
void
gracewell_hook_unref (GracewellHook *self)
{
  g_return_if_fail (self != NULL);

  if (!g_atomic_int_dec_and_test (&self->ref_count))
    return;

  gw_hook_retire (self);
  g_free (self->undo);
  g_free (self);
}

/* A start hook with no destructor of its own can still be given an undo that has one. */
static gboolean
may_own_data (const GracewellHook *self)
{
  return self->body.destroy != NULL || self->stage == GRACEWELL_STAGE_START;
}

/* Whether the hook points at data that it does not keep alive, such as a variable of main's. */
gboolean
gw_hook_borrows_data (const GracewellHook *self)
{
  return self->body.data != NULL && self->body.destroy == NULL;
}

/* Returns FALSE if the hook has been added to a lifecycle before. */
gboolean
gw_hook_claim (GracewellHook *self, gconstpointer owner)
{
  if (self->owner != NULL)
    return FALSE;

  self->owner = owner;
  return TRUE;
}

void
gw_hook_set_essential (GracewellHook *self)
{
  self->is_essential = TRUE;
}

void
gw_hook_use (GracewellHook *self)
{
  if (may_own_data (self))
    g_atomic_int_inc (&self->n_uses);
}

void
gw_hook_unuse (GracewellHook *self)
{
  if (!may_own_data (self) || !g_atomic_int_dec_and_test (&self->n_uses))
    return;

  if (self->undo != NULL && self->undo->destroy != NULL)
    self->undo->destroy (self->undo->data);
  if (self->body.destroy != NULL)
    self->body.destroy (self->body.data);
}

/* Says that no new run will begin. */
void
gw_hook_retire (GracewellHook *self)
{
  if (may_own_data (self) && g_atomic_int_exchange (&self->is_retired, TRUE) == FALSE)
    gw_hook_unuse (self);
}

/**
 * gracewell_hook_set_flags:
 * @self: a hook
 * @flags: the flags, in place of any earlier ones
 *
 * Sets how the hook runs, and what its failure means.
 */
void
gracewell_hook_set_flags (GracewellHook *self, GracewellHookFlags flags)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (!(flags & GRACEWELL_HOOK_FLAGS_OPTIONAL && flags & GRACEWELL_HOOK_FLAGS_FATAL));

  self->flags = flags;
}

/**
 * gracewell_hook_set_priority:
 * @self: a hook
 * @priority: the priority; 0 by default
 *
 * Sets the hook's place in its stage. Higher runs first, and every hook of one priority ends
 * before the next priority begins.
 */
void
gracewell_hook_set_priority (GracewellHook *self, int priority)
{
  g_return_if_fail (self != NULL);

  self->priority = priority;
}

/**
 * gracewell_hook_set_timeout:
 * @self: a hook
 * @timeout: microseconds, or [const@Gracewell.FOREVER]. As in unit files, 0 is no limit too.
 *
 * Sets how long the hook may go without progress, in place of the lifecycle's hook timeout. Then
 * its cancellable fires, and after a grace of one second it is abandoned.
 */
void
gracewell_hook_set_timeout (GracewellHook *self, GTimeSpan timeout)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (timeout >= 0);

  self->timeout = gw_timeout_or_forever (timeout);
}

/**
 * gracewell_hook_set_undo:
 * @self: a start hook with no undo yet
 * @func: (scope notified) (closure user_data) (destroy destroy): what reverses the hook
 * @user_data: data for @func; it may be borrowed from the hook's own
 * @destroy: (nullable): releases @user_data
 *
 * Gives a start hook its cleanup. At the moment that the hook succeeds, @func joins the stop hooks
 * with priority 0 and the hook's name, timeout and flags, but never concurrent. So any stop undoes
 * just the steps that completed, in reverse.
 */
void
gracewell_hook_set_undo (GracewellHook *self,
                         GracewellHookFunc func,
                         gpointer user_data,
                         GDestroyNotify destroy)
{
  g_return_if_fail (self != NULL && func != NULL);
  g_return_if_fail (self->stage == GRACEWELL_STAGE_START && self->undo == NULL);

  self->undo = g_new (GwCallback, 1);
  *self->undo = (GwCallback){ func, user_data, destroy };
}
