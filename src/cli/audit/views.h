/* SPDX-License-Identifier: MIT */

#pragma once

#include "page.h"
#include "summary.h"

/* A count in the exit record. Lists of them end with a NULL key. */
typedef struct
{
  const char *key;
  GwField field;
} GwCount;

extern const GwCount gw_hook_counts[];
extern const GwCount gw_connection_counts[];

void gw_view_list (GwPage *page, GPtrArray *runs);
void gw_view_shutdown (GwPage *page, GPtrArray *runs);
void gw_view_detail (GwPage *page, const GwRun *run);
void gw_view_summary (GwPage *page, GPtrArray *summaries);

/* These append one line of JSON. */
void gw_view_run_json (GString *text, const GwRun *run);
void gw_view_summary_json (GString *text, const GwSummary *summary);
