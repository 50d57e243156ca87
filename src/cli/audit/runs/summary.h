/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

/* Times are in microseconds, or GW_NONE if there is nothing to go by. */
typedef struct
{
  gint64 median;
  gint64 p95;
  gint64 longest;
} GwSpread;

typedef struct
{
  const char *unit;
  const char *name;
  GArray *times; /* (element-type gint64) What it took of each stop. */
  GwSpread spread;
} GwHookSummary;

typedef struct
{
  const char *unit; /* The name that all its runs have, or else @family. */
  char *family;     /* (owned) The same, but a glob for a scope with a number in its name. */
  gint64 owner;
  guint runs;
  guint verdicts[GW_N_VERDICTS];
  guint n_killed; /* Processes. */
  guint n_left;
  guint n_failed_reloads;
  const GwRun *last_ended; /* (nullable) */
  gint64 stopping_usec;    /* Of the longest stop that is under way. */
  GArray *times;           /* (element-type gint64) Of its stops. */
  GwSpread spread;
  gint64 earlier_median; /* Of the first half of its stops, and of the second. */
  gint64 later_median;
  GPtrArray *hooks; /* (element-type GwHookSummary), the slowest first */
} GwSummary;

GPtrArray *gw_summarize (GPtrArray *runs);
int gw_hook_summary_compare (gconstpointer a, gconstpointer b);
