/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/files.h"

/* The most of any value that a reader need pass on. */
constexpr int GW_COLLECTOR_MAX_VALUE = 4096;

/* Takes the fields of an export's entries, in either format, and keeps what the audit needs. */
typedef struct GwCollector GwCollector;

GwCollector *gw_collector_new (GwFile *file, gboolean with_log_lines, GPtrArray *segments);
void gw_collector_free (GwCollector *self);
gboolean gw_collector_wants_field (const GwCollector *self, const char *name, gsize name_length);
void gw_collector_add_field (
    GwCollector *self, const char *name, gsize name_length, const char *value, gsize value_length);
gboolean gw_collector_is_inside_entry (const GwCollector *self);
gboolean gw_collector_end_entry (GwCollector *self, GError **error);
guint64 gw_collector_count_entries (const GwCollector *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwCollector, gw_collector_free)
