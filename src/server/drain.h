/* SPDX-License-Identifier: MIT */

#pragma once

#include "server/group.h"

/* The end of one server. Used on the lifecycle's context. */
typedef struct _GwDrain GwDrain;

GwDrain *gw_drain_new (GracewellLifecycle *lifecycle,
                       GracewellWork *work,
                       GwGroup *group,
                       const GwMember *server);
void gw_drain_free (GwDrain *self);

gboolean gw_drain_try_to_begin (GwDrain *self, gboolean was_accepting);
void gw_drain_retire_listener (GwDrain *self, GwListener *listener);
gboolean gw_drain_is_patient (GwDrain *self);
gboolean gw_drain_step (GwDrain *self);
void gw_drain_finish (GwDrain *self);
