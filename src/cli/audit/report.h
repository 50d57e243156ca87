/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/options.h"
#include "audit/views/page.h"

constexpr int GW_EXIT_NOT_CLEAN = 1;
constexpr int GW_EXIT_NO_TELLING = 2;

void gw_report_init_page (GwPage *page, const GwOptions *options, const GwJournal *journal);
gboolean gw_report_print_runs (GwPage *page, const GwOptions *options, GPtrArray *oldest_first);

/* These return the exit status. */
int gw_report_runs (const GwOptions *options, GwJournal *journal);
int gw_report_shutdowns (const GwOptions *options, GwJournal *journal);
