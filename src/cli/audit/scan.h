/* SPDX-License-Identifier: MIT */

#pragma once

#include "journal.h"

/* Which records to read. It may bring others too. */
typedef struct
{
  gboolean user;
  GPtrArray *patterns;    /* (nullable) (element-type utf8) Globs; NULL for every run. */
  gboolean by_invocation; /* Whether they are of invocation IDs, or of unit names. */
  gint64 since;           /* The scan raises it to where @limit made it stop. */
  gint64 until;
  gint64 limit; /* About how many records to read, newest first; or GW_NONE. */
} GwScan;

void gw_scan_runs (GwScan *scan, GPtrArray *segments, GPtrArray *records);
void gw_scan_boots (gint64 since, GPtrArray *segments, GPtrArray *records);
gboolean gw_patterns_match (GPtrArray *patterns, const char *text);
