/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

constexpr GTimeSpan GW_SIGNALS_ARRIVAL_PATIENCE = 200 * G_TIME_SPAN_MILLISECOND;

void gw_signals_wait_for_arrival (int signal_number, int other_signal_number);
