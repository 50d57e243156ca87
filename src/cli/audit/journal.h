/* SPDX-License-Identifier: MIT */

#pragma once

#include "options.h"

#include <systemd/sd-journal.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC (sd_journal, sd_journal_close)

typedef struct
{
  char *path;
  int fd; /* Held, so that a rotation takes nothing away. */
  gboolean in_namespace;
  gboolean several_boots;
  int error; /* (atomic) An errno, once the file has been found unreadable or damaged. */
} GwFile;

/* One boot's entries in one file. These are in order of time, as those of a file need not be. */
typedef struct
{
  GwFile *file;
  sd_id128_t machine;
  sd_id128_t boot;
  gint64 first_realtime;
  gint64 last_realtime;
  gboolean last_boot; /* Of its machine. */
} GwSegment;

typedef struct
{
  GPtrArray *files;    /* (element-type GwFile), with the folders that could not be listed */
  GPtrArray *segments; /* (element-type GwSegment), the newest first */
} GwJournal;

/* catch-up.c */
void gw_journal_catch_up (const GwOptions *options);

/* files.c */
GPtrArray *gw_files_find (const GwOptions *options);
sd_journal *gw_file_open (GwFile *self);
gboolean gw_file_check (GwFile *self, int result);
void gw_file_check_still_open (GwFile *self, sd_journal *journal);
GPtrArray *gw_file_list_values (GwFile *self, sd_journal *journal, const char *field);
void gw_journal_match (sd_journal *journal, const char *field, const char *value);

/* journal.c */
gboolean gw_id_equal (gconstpointer a, gconstpointer b);
GwJournal *gw_journal_open (const GwOptions *options);
void gw_journal_free (GwJournal *self);
gboolean gw_journal_select_boot (GwJournal *self, sd_id128_t id, int offset);
GHashTable *gw_journal_list_namespace_units (GwJournal *self);
gboolean gw_journal_is_damaged (const GwJournal *self);
gboolean gw_journal_report_problems (const GwJournal *self, const GwOptions *options);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwJournal, gw_journal_free)
