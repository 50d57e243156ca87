/* SPDX-License-Identifier: MIT */

#pragma once

#include "journal.h"
#include "run.h"

/* journald's default RateLimitIntervalSec=. It owns up to dropping messages once that is over. */
#define GW_RATE_LIMIT_INTERVAL (30 * G_TIME_SPAN_SECOND)

typedef enum
{
  GW_PRESENCE_UNKNOWN, /* Another machine's run, or its manager cannot be asked. */
  GW_PRESENCE_ALIVE,
  GW_PRESENCE_GONE,
} GwPresence;

GwPresence gw_run_presence (const GwRun *run);
void gw_runs_judge (GPtrArray *runs, GPtrArray *records, GPtrArray *segments, gboolean damaged);
