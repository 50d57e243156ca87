/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

GPtrArray *gw_runs_join (GPtrArray *records);
