/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/record.h"

/* These take NULL for no record. */
int gw_process_exit_get_signal (const GwRecord *process_exit);
char *gw_process_exit_describe (const GwRecord *process_exit);
int gw_exit_record_get_signal (const GwRecord *exit);
