/* SPDX-License-Identifier: MIT */

#pragma once

#include "check/services.h"
#include "manager/unit-rules.h"

void gw_history_check (const GwService *service, GwTrait traits, GArray *runs, GPtrArray *findings);
