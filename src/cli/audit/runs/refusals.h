/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/record.h"
#include "audit/journal/scan.h"

const char *gw_record_get_refusal (const GwRecord *record);
GHashTable *gw_refusals_map_strays (GPtrArray *records);
gboolean gw_refusals_scan_strays (const GwScan *scan, GHashTable *units, GPtrArray *segments);
