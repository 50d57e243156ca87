/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

char *gw_printable_vprintf (const char *format, va_list arguments) G_GNUC_PRINTF (1, 0);
void gw_complain (const char *format, ...) G_GNUC_PRINTF (1, 2);
