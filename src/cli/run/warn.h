/* SPDX-License-Identifier: MIT */

/* What `gracewell run` says beside the lifecycle's records. */

#pragma once

#include "run/process.h"

void gw_warn (const char *format, ...) G_GNUC_PRINTF (1, 2);
void gw_warn_of_kill (const GwProcess *process);
