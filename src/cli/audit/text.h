/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

void gw_printable_append (GString *string, const char *text, gsize length, gsize max_bytes);
char *gw_printable_vprintf (const char *format, va_list arguments) G_GNUC_PRINTF (1, 0);
void gw_complain (const char *format, ...) G_GNUC_PRINTF (1, 2);
