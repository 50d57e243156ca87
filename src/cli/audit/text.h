/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

void gw_printable_append (GString *string, const char *text, gsize length, gsize max_bytes);
char *gw_printable (const char *text);
void gw_complain (const char *format, ...) G_GNUC_PRINTF (1, 2);
