/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/record.h"

gboolean gw_manager_line_classify (GwRecord *record);
const char *gw_manager_line_get_text (const GwRecord *record);
int gw_manager_line_get_relayed_signal (const GwRecord *record);
char *gw_manager_line_dup_process (const GwRecord *record, gint64 *pid);
const char *gw_manager_line_get_hung_command (const GwRecord *record);
