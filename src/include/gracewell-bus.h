/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

/**
 * GRACEWELL_PRIORITY_RELEASE_NAME:
 *
 * The priority of the pre-stop hook that releases a bus name. A pre-stop hook with a higher one
 * ends before another instance can take the name.
 */
#define GRACEWELL_PRIORITY_RELEASE_NAME 100

GRACEWELL_API void gracewell_lifecycle_own_bus_name (GracewellLifecycle *self,
                                                     GDBusConnection *connection,
                                                     const char *name,
                                                     GBusNameOwnerFlags flags);

G_END_DECLS
