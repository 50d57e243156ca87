/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/shutdown.h"
#include "audit/runs/summary.h"
#include "audit/views/page.h"

/* A count in the exit record. Lists of them end with a NULL key. */
typedef struct
{
  const char *key;
  GwField field;
} GwCount;

extern const GwCount gw_hook_counts[];
extern const GwCount gw_connection_counts[];

void gw_view_list (GwPage *page, GPtrArray *runs);
void gw_view_longest_shutdown_stops (GwPage *page, GPtrArray *runs);
void gw_view_shutdown (GwPage *page, const GwShutdown *shutdown);
void gw_view_timelines (GwPage *page, const GwRun *run);
void gw_view_detail (GwPage *page, const GwRun *run);
void gw_view_summary (GwPage *page, GPtrArray *summaries);
void gw_view_prometheus (GString *text, GPtrArray *summaries, gboolean is_whole);
char *gw_run_describe_culprit (const GwRun *run);

/* These append one line of JSON. */
void gw_view_run_json (GString *text, const GwRun *run);
void gw_view_summary_json (GString *text, const GwSummary *summary);
void gw_view_shutdown_json (GString *text, const GwShutdown *shutdown);
