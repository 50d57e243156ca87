/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

/* The method calls that are in flight on one connection. Any thread may use it. */
typedef struct _GwBusCalls GwBusCalls;

GwBusCalls *gw_bus_calls_new (GracewellLifecycle *lifecycle, GDBusConnection *connection);
GwBusCalls *gw_bus_calls_ref (GwBusCalls *self);
void gw_bus_calls_unref (GwBusCalls *self);

gboolean gw_bus_calls_has_older (GwBusCalls *self, gint64 time);
gint64 gw_bus_calls_get_last_arrival (GwBusCalls *self);
void gw_bus_calls_refuse_more (GwBusCalls *self, GracewellWork *waiter);
void gw_bus_calls_expire_all (GwBusCalls *self);
void gw_bus_calls_forget_all (GwBusCalls *self);
void gw_bus_calls_remove_filter (GwBusCalls *self, GDBusConnection *connection);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwBusCalls, gw_bus_calls_unref)
