/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

/**
 * GRACEWELL_PRIORITY_RELEASE_NAME:
 *
 * The priority of the pre-stop hook that releases a bus name. A pre-stop hook with a higher one,
 * such as the default of 0, runs while the program still owns the name.
 */
#define GRACEWELL_PRIORITY_RELEASE_NAME (-100)

GRACEWELL_API void gracewell_lifecycle_own_bus_name (GracewellLifecycle *self,
                                                     GDBusConnection *connection,
                                                     const char *name,
                                                     GBusNameOwnerFlags flags);
GRACEWELL_API void gracewell_lifecycle_own_bus_name_first (GracewellLifecycle *self,
                                                           GDBusConnection *connection,
                                                           const char *name,
                                                           GBusNameOwnerFlags flags);
GRACEWELL_API void gracewell_lifecycle_add_dbus_connection (GracewellLifecycle *self,
                                                            GDBusConnection *connection);

G_END_DECLS
