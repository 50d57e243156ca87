/* SPDX-License-Identifier: MIT */

#pragma once

#include "manager/unit-rules.h"

void
gw_history_check (const GwUnitSettings *unit, GwTrait traits, GArray *runs, GPtrArray *findings);
guint gw_history_count_stops (GArray *runs);
