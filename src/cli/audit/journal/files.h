/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/record.h"

#include <systemd/sd-journal.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC (sd_journal, sd_journal_close)

/* Which journal to read. With no @directory and no @files, it is this machine's own. */
typedef struct
{
  const char *directory;
  GStrv files;           /* (nullable) Globs, or "-" for standard input. */
  const char *namespace; /* (nullable) The only one to read besides the default. */
} GwSource;

typedef struct
{
  char *path;
  int fd;             /* Held, so that a rotation takes nothing away. */
  gboolean is_export; /* It is not in the journal's own format, so it is read as text. */
  gboolean in_namespace;
  gboolean has_entries;
  gboolean several_boots;
  int error;            /* (atomic) An errno, once the file has been found unreadable or damaged. */
  GError *export_error; /* (owned) (nullable) Why an export could not be read to its end. */
} GwFile;

/* One boot's entries in one file. These are in order of time, as those of a file need not be. */
typedef struct
{
  GwFile *file;
  sd_id128_t boot;
  sd_id128_t machine; /* Of its last entry, since a boot can begin under a temporary ID. */
  gint64 first_realtime;
  gint64 last_realtime;
  gint64 last_usec; /* On the boot's monotonic clock. */

  /* (owned) (nullable) (element-type GwRecord) An export can be read only once, so these are
   * kept. */
  GPtrArray *records;
  GPtrArray *log_lines;
} GwSegment;

static inline gboolean
gw_source_is_own_journal (const GwSource *self)
{
  return self->directory == NULL && self->files == NULL;
}

GPtrArray *gw_files_find (const GwSource *source);
sd_journal *gw_file_open (GwFile *self);
gboolean gw_file_check (GwFile *self, int result);
void gw_file_check_still_open (GwFile *self, sd_journal *journal);
GPtrArray *gw_file_list_values (GwFile *self, sd_journal *journal, const char *field);
void gw_journal_match (sd_journal *journal, const char *field, const char *value);
