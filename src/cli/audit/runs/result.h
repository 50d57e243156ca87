/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

const char *gw_run_get_result (const GwRun *self);
const char *gw_run_get_limit (const GwRun *self);
const char *gw_run_get_refusal (const GwRun *self);
const GwRecord *gw_run_find_report (const GwRun *self);
const char *gw_run_get_error (const GwRun *self);
gboolean gw_run_has_result (const GwRun *self, const char *result);
gboolean gw_run_has_outcome (const GwRun *self, const char *outcome);
gboolean gw_run_died_of_signal (const GwRun *self);
int gw_run_get_failure_signal (const GwRun *self);
