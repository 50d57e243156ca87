/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/files.h"

typedef enum
{
  GW_MANAGERS_SYSTEM = 1,
  GW_MANAGERS_USERS = 2,
} GwManagers;

/* Which records to read, and where to put them. It may bring others too. */
typedef struct
{
  GwManagers managers;    /* Whose units. With @patterns, only one of the two. */
  GPtrArray *patterns;    /* (nullable) (element-type utf8) Globs; NULL for every run. */
  gboolean by_invocation; /* Whether they are of invocation IDs, or of unit names. */
  gint64 since;           /* The scan raises it to where @limit made it stop. */
  gint64 until;
  gint64 limit;       /* About how many records to read, newest first; or GW_NONE. */
  GPtrArray *records; /* From gw_records_new(). */
} GwScan;

/* The JOB_RESULT of each kind of start job that fails before it runs anything. */
extern const char *const gw_refusal_results[];

void gw_scan_runs (GwScan *scan, GPtrArray *segments);
void gw_scan_runs_of_each (GPtrArray *scans, GPtrArray *segments);
void gw_scan_notices (gint64 since, GPtrArray *segments, GPtrArray *records);
GPtrArray *gw_scan_refusals (gint64 since, GPtrArray *segments);
gboolean gw_pattern_matches (const char *pattern, const char *text);
gboolean gw_patterns_match (GPtrArray *patterns, const char *text);

/* Where a run's log lines are. Times are on the boot's monotonic clock. */
typedef struct
{
  GwRunKey key;
  gint64 began;
  gint64 ended;
} GwLogRange;

GPtrArray *gw_scan_log_lines (const GwLogRange *range, GPtrArray *segments);
