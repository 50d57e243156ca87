/* SPDX-License-Identifier: MIT */

/* How the files of the lifecycle's methods reach its parts. */

#pragma once

#include "core/keeper.h"
#include "core/runner.h"
#include "gracewell-lifecycle.h"
#include "upgrade/upgrade.h"

/* Constant after construction. */
typedef struct
{
  GMainContext *context;
  GwCore *core;
  GwKeeper *keeper;
  GwRunner *runner;
  GwUnit *unit;       /* NULL if the lifecycle is embedded */
  GwUpgrade *upgrade; /* likewise */
} GwLifecycleParts;

const GwLifecycleParts *gw_lifecycle_get_parts (GracewellLifecycle *self);
GwCore *gw_lifecycle_get_core (GracewellLifecycle *self);
void gw_lifecycle_follow_signals (GracewellLifecycle *self);
void gw_lifecycle_wind_up (GracewellLifecycle *self);
