/* SPDX-License-Identifier: MIT */

#pragma once

#include "check/services.h"
#include "manager/unit-rules.h"

GwFinding *gw_stop_timeout_check (const GwService *service, GwTrait traits, GArray *runs);
guint gw_stop_timeout_count_stops (GArray *runs);
