/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

char *gw_signal_to_string (int signal_number);
int gw_signal_from_string (const char *text);
