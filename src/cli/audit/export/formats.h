/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/export/collector.h"
#include "audit/export/input.h"

/* These read entries until the input ends, or until one is wrong. */
void gw_export_read_lines (GwInput *input, GwCollector *collector, GError **error);
void gw_export_read_json (GwInput *input, GwCollector *collector, GError **error);
