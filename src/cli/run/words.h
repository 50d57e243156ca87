/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* What one sd_notify() message says, of the things that are passed on. */
typedef struct
{
  gboolean is_ready;
  char *status;        /* (owned) (nullable) */
  GTimeSpan extension; /* or 0 */
} GwNotice;

int gw_parse_signal (const char *text);
char *gw_name_signal (int number);
GwNotice gw_parse_notice (const char *text);
void gw_warn (const char *format, ...) G_GNUC_PRINTF (1, 2);
