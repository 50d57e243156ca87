/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/record.h"

/* Gathers the fields of one entry after another. */
typedef struct GwEntry GwEntry;

GwEntry *gw_entry_new (gboolean with_log_lines);
void gw_entry_free (GwEntry *self);
gboolean gw_entry_wants_field (const GwEntry *self, const char *name, gsize name_length);
void gw_entry_add_field (
    GwEntry *self, const char *name, gsize name_length, const char *value, gsize value_length);
GwRecord *gw_entry_finish (GwEntry *self, sd_id128_t boot, guint64 realtime, guint64 monotonic);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwEntry, gw_entry_free)
