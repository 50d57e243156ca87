/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/export/collector.h"
#include "audit/export/input.h"

/* Between entries may come a remark of journalctl's, such as "-- cursor: ...", or the fence of a
 * Markdown block. It lasts to the end of the line. */
static inline gboolean
gw_export_begins_remark (char character)
{
  return character == '-' || character == '`';
}

/* These read entries until the input ends, or until one is wrong. */
void gw_export_read_lines (GwInput *input, GwCollector *collector, GError **error);
void gw_export_read_json (GwInput *input, GwCollector *collector, GError **error);
