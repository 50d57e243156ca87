/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

guint gw_relaunch_add_filter (GDBusConnection *connection, const char *name);
void
gw_relaunch_wait (GracewellLifecycle *lifecycle, GDBusConnection *connection, const char *name);
