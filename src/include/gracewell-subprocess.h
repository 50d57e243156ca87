/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

/**
 * GracewellChildFlags:
 * @GRACEWELL_CHILD_FLAGS_NONE: The child's end stops the program. The child is stopped once
 *   connections, jobs and holds have ended, before the cleanup hooks.
 * @GRACEWELL_CHILD_FLAGS_OPTIONAL: Its end stops nothing, and its exit status is for the program to
 *   judge.
 * @GRACEWELL_CHILD_FLAGS_STOP_EARLY: It is signalled as soon as draining begins, like a job. This
 *   is for a child that takes in work by itself.
 * @GRACEWELL_CHILD_FLAGS_STOP_LATE: It is stopped after the cleanup hooks, which can so use it.
 *   This cannot be combined with `STOP_EARLY`.
 *
 * What the end of a child process means, and when a stop ends it.
 *
 * Since: 1.1
 */
typedef enum
{
  GRACEWELL_CHILD_FLAGS_NONE = 0,
  GRACEWELL_CHILD_FLAGS_OPTIONAL = 1 << 0,
  GRACEWELL_CHILD_FLAGS_STOP_EARLY = 1 << 1,
  GRACEWELL_CHILD_FLAGS_STOP_LATE = 1 << 2,
} GracewellChildFlags;

GRACEWELL_API char **gracewell_get_child_environ (void);
GRACEWELL_API GSubprocess *gracewell_lifecycle_spawn (GracewellLifecycle *self,
                                                      GSubprocessLauncher *launcher,
                                                      const char *const *argv,
                                                      GError **error);
GRACEWELL_API GSubprocess *gracewell_lifecycle_spawn_helper (GracewellLifecycle *self,
                                                             GSubprocessLauncher *launcher,
                                                             const char *const *argv,
                                                             GError **error);
GRACEWELL_API GSubprocess *gracewell_lifecycle_spawn_full (GracewellLifecycle *self,
                                                           GSubprocessLauncher *launcher,
                                                           const char *const *argv,
                                                           GracewellChildFlags flags,
                                                           int stop_signal,
                                                           GError **error);

G_END_DECLS
