/* SPDX-License-Identifier: MIT */

#pragma once

#include "manager/unit-rules.h"

GwTrait gw_traits_find (const GwUnitSettings *unit, GArray *recent_runs, GHashTable *tcp_listeners);
