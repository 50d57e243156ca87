/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

GRACEWELL_API char **gracewell_get_child_environ (void);
GRACEWELL_API GSubprocess *gracewell_lifecycle_spawn (GracewellLifecycle *self,
                                                      GSubprocessLauncher *launcher,
                                                      const char *const *argv,
                                                      GError **error);

G_END_DECLS
