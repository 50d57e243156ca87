/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-bus.h"

/* bus-calls.c */
void gw_bus_serve (GracewellLifecycle *lifecycle, GDBusConnection *connection);
void gw_bus_finish_work (GracewellWork *work, GDBusConnection *connection, GError *error);

/* bus-name.c */
void gw_bus_release_at_stop (GracewellLifecycle *lifecycle,
                             GDBusConnection *connection,
                             const char *name);
void gw_bus_wait_for_proxies (GracewellLifecycle *lifecycle);
void gw_bus_stop_replaced (GracewellLifecycle *lifecycle, const char *name);
