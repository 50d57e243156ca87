/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/record.h"

/* The targets that a shutdown reaches, ending with NULL. The first few are stages on the way; the
 * rest are the goals, one of which comes last. */
extern const char *const gw_shutdown_targets[];
constexpr int GW_N_SHUTDOWN_STAGES = 3;

gboolean gw_trust_attribute (GwRecord *record);
