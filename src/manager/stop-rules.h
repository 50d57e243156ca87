/* SPDX-License-Identifier: MIT */

#pragma once

#include "manager/unit-rules.h"

/* Adds to @findings. A part of gw_unit_rules_check(). */
void gw_stop_rules_check (const GwUnitSettings *unit, GwTrait traits, GPtrArray *findings);
