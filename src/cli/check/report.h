/* SPDX-License-Identifier: MIT */

#pragma once

#include "check/services.h"

guint gw_service_count_faults (const GwService *service);

/* Each appends a report on @services, an array of GwService that have been checked, to @text. */
void gw_report_named (GString *text, GPtrArray *services, gboolean wrap);
void gw_report_overview (GString *text, GPtrArray *services, gboolean wrap);
void gw_report_json (GString *text, GPtrArray *services);
