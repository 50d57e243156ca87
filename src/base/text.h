/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* The most bytes that are kept of a name, and of any other text. With these, a notification stays
 * under the 4096 bytes at which systemd drops it. */
constexpr int GW_NAME_MAX = 255;
constexpr int GW_TEXT_MAX = 2000;

void gw_text_append_len (GString *string, const char *text, gsize length, gsize max_bytes);
void gw_text_append (GString *string, const char *text, gsize max_bytes);
char *gw_text_clean (const char *text, gsize max_bytes);
