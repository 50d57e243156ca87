/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

gboolean gw_bus_request_name_at_start (GracewellLifecycle *lifecycle,
                                       GDBusConnection *connection,
                                       const char *name,
                                       GBusNameOwnerFlags flags,
                                       int priority);
void gw_bus_stop_for_lost_name (GracewellLifecycle *lifecycle, const char *name);
