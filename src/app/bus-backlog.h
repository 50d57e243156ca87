/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

void gw_bus_keep_calls_until_ready (GracewellLifecycle *lifecycle, GDBusConnection *connection);
