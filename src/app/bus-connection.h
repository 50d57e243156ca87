/* SPDX-License-Identifier: MIT */

#pragma once

#include "app/bus-calls.h"

GwBusCalls *gw_bus_connection_add (GracewellLifecycle *lifecycle, GDBusConnection *connection);
