/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

void gw_run_read_reloads (GwRun *run, GPtrArray *records);
