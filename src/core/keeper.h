/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/unit.h"

typedef struct _GwKeeper GwKeeper;

GwKeeper *gw_keeper_new (GwCore *core, GwUnit *unit);
void gw_keeper_unref (GwKeeper *self);
gboolean gw_keeper_start (GwKeeper *self);
GSource *gw_keeper_new_privilege_watch (GwKeeper *self);
void gw_keeper_follow_signals (GwKeeper *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwKeeper, gw_keeper_unref)
