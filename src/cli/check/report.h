/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/views/page.h"
#include "check/services.h"

guint gw_service_count_faults (const GwService *service);

/* Each appends a report on @services, an array of GwService that have been checked. */
void gw_report_named (GwPage *page, GPtrArray *services);
void gw_report_overview (GwPage *page, GPtrArray *services);
void gw_report_json (GString *text, GPtrArray *services);
