/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

void gw_invocation_add_runs (const GwRunKey *key, GPtrArray *records, GPtrArray *runs);
