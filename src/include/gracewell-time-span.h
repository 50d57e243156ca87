/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-types.h"

G_BEGIN_DECLS

GRACEWELL_API gboolean gracewell_time_span_parse (const char *text,
                                                  GTimeSpan *span,
                                                  GError **error);
GRACEWELL_API char *gracewell_time_span_to_string (GTimeSpan span);

G_END_DECLS
