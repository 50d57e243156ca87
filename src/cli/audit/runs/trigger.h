/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

const char *gw_run_find_trigger (const GwRun *self, gboolean in_shutdown);
