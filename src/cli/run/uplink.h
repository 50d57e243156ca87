/* SPDX-License-Identifier: MIT */

/* The one way from `gracewell run` to the manager. */

#pragma once

#include "run/inbox.h"
#include "run/own-unit.h"

typedef struct _GwUplink GwUplink;

GwUplink *gw_uplink_new (const GwRunOptions *options, GwOwnUnit *unit, GError **error);
void gw_uplink_free (GwUplink *self);

int gw_uplink_get_fd (const GwUplink *self);
gboolean gw_uplink_is_ready_awaited (const GwUplink *self);
void gw_uplink_pass_on (GwUplink *self, GwDelivery *from_program);
void gw_uplink_take_programs_end (GwUplink *self);
void gw_uplink_take_managers_stop (GwUplink *self);
void gw_uplink_flush (GwUplink *self);
gboolean gw_uplink_wait_for_manager (GwUplink *self, GTimeSpan timeout);

void gw_uplink_limit_extensions (GwUplink *self, gint64 until);
gboolean gw_uplink_is_extending (const GwUplink *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwUplink, gw_uplink_free)
