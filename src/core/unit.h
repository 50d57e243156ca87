/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/core.h"
#include "manager/unit-rules.h"

/* What the lifecycle knows of the unit that it runs in. The core's lock guards it. */
typedef struct _GwUnit GwUnit;

/* With the core unlocked. */
GwUnit *gw_unit_new (GwCore *core);
GwUnit *gw_unit_ref (GwUnit *self);
void gw_unit_unref (GwUnit *self);

/* With the core locked. */
void gw_unit_update_limits (GwUnit *self);
void gw_unit_follow_stop (GwUnit *self);
void gw_unit_declare (GwUnit *self, GwTrait traits);
void gw_unit_check_store_size (GwUnit *self);
GwTrait gw_unit_get_traits (GwUnit *self);
GwUnitSettings *gw_unit_dup_settings (GwUnit *self);
char *gw_unit_dup_start_directory (GwUnit *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwUnit, gw_unit_unref)
