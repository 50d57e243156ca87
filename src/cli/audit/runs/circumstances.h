/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/journal.h"
#include "audit/runs/presence.h"

/* journald's default RateLimitIntervalSec=. It owns up to dropping messages once that is over. */
constexpr GTimeSpan GW_RATE_LIMIT_INTERVAL = 30 * G_TIME_SPAN_SECOND;

void gw_runs_judge (GPtrArray *runs,
                    GPtrArray *notices,
                    const GwJournal *journal,
                    GwPresenceCache *presence);
