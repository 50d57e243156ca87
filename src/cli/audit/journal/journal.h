/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/files.h"

typedef struct
{
  sd_id128_t id;
  sd_id128_t machine;
  gint64 last_realtime; /* Of its last entry. */
  gint64 last_usec;
  guint age;                  /* How many later boots its machine has. */
  guint n_boots;              /* How many its machine has in all. */
  gint64 next_began_realtime; /* When the next boot's kernel started, or GW_NONE. */
} GwBoot;

typedef struct
{
  gboolean is_own;     /* It is this machine's journal, which journald may be writing. */
  GPtrArray *files;    /* (element-type GwFile) */
  GPtrArray *segments; /* (element-type GwSegment), the newest first */
  GHashTable *boots;   /* (element-type sd_id128_t GwBoot) */
} GwJournal;

GwJournal *gw_journal_open (const GwSource *source, gboolean with_log_lines);
void gw_journal_free (GwJournal *self);
void gw_journal_catch_up (const GwJournal *self);
gboolean gw_journal_select_boot (GwJournal *self, sd_id128_t id, int offset);
GPtrArray *gw_journal_list_segments_of_boot (const GwJournal *self, sd_id128_t boot);
GHashTable *gw_journal_list_namespace_units (GwJournal *self);
gboolean gw_journal_is_damaged (const GwJournal *self);
gboolean gw_journal_is_boot_damaged (const GwJournal *self, sd_id128_t boot);
gboolean gw_journal_has_bad_export (const GwJournal *self);
const char *gw_journal_find_forbidden_file (const GwJournal *self, gint64 uid);
gboolean gw_journal_report_problems (const GwJournal *self, gint64 uid);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwJournal, gw_journal_free)
