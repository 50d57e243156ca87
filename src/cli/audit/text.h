/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

void gw_complain (const char *format, ...) G_GNUC_PRINTF (1, 2);
