/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

const char *gw_run_find_culprit_hook (const GwRun *self);
const char *gw_run_describe_blocked_start (const GwRun *self);
char *gw_run_find_culprit (const GwRun *self);
