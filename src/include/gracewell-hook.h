/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-work.h"

G_BEGIN_DECLS

/**
 * GracewellStage:
 * @GRACEWELL_STAGE_START: Before READY, in the order added. The first failure ends the start.
 * @GRACEWELL_STAGE_JOB: The program's own work, whose end stops the lifecycle. It begins at READY,
 *   or at once if it is added later. Its cancellable fires when draining begins, and it is timed
 *   from then.
 * @GRACEWELL_STAGE_RELOAD: On every reload, in the order added.
 * @GRACEWELL_STAGE_PRE_STOP: First in a stop, while everything still serves; last added first.
 * @GRACEWELL_STAGE_DRAIN: All together when draining begins, to finish a server's connections. The
 *   cancellable fires at the drain timeout, to have the rest cut. Progress earns no more time.
 * @GRACEWELL_STAGE_STOP: The cleanup, once connections, jobs and holds have ended; last added
 *   first.
 *
 * When a hook runs. Within a stage, a higher priority always goes first.
 */
typedef enum
{
  GRACEWELL_STAGE_START,
  GRACEWELL_STAGE_JOB,
  GRACEWELL_STAGE_RELOAD,
  GRACEWELL_STAGE_PRE_STOP,
  GRACEWELL_STAGE_DRAIN,
  GRACEWELL_STAGE_STOP,
} GracewellStage;

/**
 * GracewellHookFlags:
 * @GRACEWELL_HOOK_FLAGS_NONE: Run on the lifecycle's context, one hook at a time.
 * @GRACEWELL_HOOK_FLAGS_THREAD: Run on a thread of its own, so that it may block.
 * @GRACEWELL_HOOK_FLAGS_CONCURRENT: The next hook of the same priority does not wait for this one.
 * @GRACEWELL_HOOK_FLAGS_OPTIONAL: A failure or timeout is reported, and changes nothing else. The
 *   end of an optional job does not stop the lifecycle.
 * @GRACEWELL_HOOK_FLAGS_FATAL: A failure or timeout ends the process there; no later hook runs.
 *
 * How a hook runs, and what its failure means.
 */
typedef enum
{
  GRACEWELL_HOOK_FLAGS_NONE = 0,
  GRACEWELL_HOOK_FLAGS_THREAD = 1 << 0,
  GRACEWELL_HOOK_FLAGS_CONCURRENT = 1 << 1,
  GRACEWELL_HOOK_FLAGS_OPTIONAL = 1 << 2,
  GRACEWELL_HOOK_FLAGS_FATAL = 1 << 3,
} GracewellHookFlags;

/**
 * GracewellHookFunc:
 * @work: this run of the hook, which has its cancellable and takes its progress
 * @user_data: (closure): the data given with the function
 * @error: return location for the cause of a failure
 *
 * The body of a hook. To go on asynchronously, call [method@Gracewell.Work.defer] and return
 * `TRUE`.
 *
 * Bindings see the result as a number. As a truth value, the promise or coroutine of an `async`
 * function would pass for success before its work was done.
 *
 * Returns: (type gint): `TRUE` on success. `FALSE` is a failure, with or without an error.
 */
typedef gboolean (*GracewellHookFunc) (GracewellWork *work, gpointer user_data, GError **error);

#define GRACEWELL_TYPE_HOOK (gracewell_hook_get_type ())

typedef struct _GracewellHook GracewellHook;

GRACEWELL_API GType gracewell_hook_get_type (void);
GRACEWELL_API GracewellHook *gracewell_hook_new (GracewellStage stage,
                                                 const char *name,
                                                 GracewellHookFunc func,
                                                 gpointer user_data,
                                                 GDestroyNotify destroy);
GRACEWELL_API GracewellHook *gracewell_hook_ref (GracewellHook *self);
GRACEWELL_API void gracewell_hook_unref (GracewellHook *self);

GRACEWELL_API void gracewell_hook_set_flags (GracewellHook *self, GracewellHookFlags flags);
GRACEWELL_API void gracewell_hook_set_priority (GracewellHook *self, int priority);
GRACEWELL_API void gracewell_hook_set_timeout (GracewellHook *self, GTimeSpan timeout);
GRACEWELL_API void gracewell_hook_set_undo (GracewellHook *self,
                                            GracewellHookFunc func,
                                            gpointer user_data,
                                            GDestroyNotify destroy);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GracewellHook, gracewell_hook_unref)

G_END_DECLS
