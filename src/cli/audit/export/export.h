/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/files.h"

#define GW_EXPORT_ERROR (g_quark_from_static_string ("gw-export-error"))

typedef enum
{
  GW_EXPORT_ERROR_INVALID,
  GW_EXPORT_ERROR_UNCLOSED, /* All of it was used, but it may be cut off between two lines. */
} GwExportError;

void gw_export_read (GwFile *file, gboolean with_log_lines, GPtrArray *segments);
