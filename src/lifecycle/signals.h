/* SPDX-License-Identifier: MIT */

#pragma once

#include "lifecycle/core.h"

gboolean gw_signals_claim (GwCore *core);
void gw_signals_release (GwCore *core);
gboolean gw_signals_set (int signal_number, GracewellSignalAction action, GError **error);
void gw_signals_expect_reload (void);

int gw_signals_get_fd (void);
int gw_signals_get_overdue_fd (void);
void gw_signals_take (GwCore *core, GwCaller caller);

char *gw_read_process_name (int pid);
