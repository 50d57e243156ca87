/* SPDX-License-Identifier: MIT */

/* An export may hold millions of entries, and can be read only once. What is kept of it grows with
 * its runs alone: their records, and if asked, the last few log lines before each start and end. */

#include "audit/export/collector.h"

#include "audit/export/input.h"
#include "audit/journal/entry.h"

#include <string.h>

/* Years of a large fleet's boots. */
constexpr int MAX_BOOTS = 100000;

struct GwCollector
{
  GwFile *file;
  GPtrArray *segments;          /* (element-type GwSegment), the journal's */
  GHashTable *segments_by_boot; /* Those of them that are of this file. */
  GHashTable *recent_lines;     /* (element-type GwRunKey RecentLines), by unit */
  guint64 n_entries;

  /* The entry that is being read. */
  GwEntry *entry;
  gboolean is_inside_entry;
  gint64 realtime;
  gint64 monotonic;
  char boot[SD_ID128_STRING_MAX];
  char machine[SD_ID128_STRING_MAX];
};

/* A unit's last log lines. */
typedef struct
{
  GwRunKey key; /* With no invocation. It owns its unit's name. */
  GwSegment *segment;
  GQueue lines; /* (element-type GwRecord) */
} RecentLines;

static void
recent_lines_keep (RecentLines *self)
{
  while (!g_queue_is_empty (&self->lines))
    g_ptr_array_add (self->segment->log_lines, g_queue_pop_head (&self->lines));
}

static void
recent_lines_free (gpointer data)
{
  RecentLines *self = data;

  recent_lines_keep (self);
  g_free ((char *) self->key.unit);
  g_free (self);
}

static void
collector_begin_entry (GwCollector *self)
{
  self->is_inside_entry = FALSE;
  self->realtime = self->monotonic = GW_NONE;
  *self->boot = *self->machine = '\0';
}

/* It adds a GwSegment for each boot to @segments. They are complete once it has been freed. */
GwCollector *
gw_collector_new (GwFile *file, gboolean with_log_lines, GPtrArray *segments)
{
  GwCollector *self = g_new0 (GwCollector, 1);

  self->file = file;
  self->segments = segments;
  self->segments_by_boot = g_hash_table_new (g_int64_hash, gw_id_equal);
  self->recent_lines =
      g_hash_table_new_full (gw_run_key_hash, gw_run_key_equal, NULL, recent_lines_free);
  self->entry = gw_entry_new (with_log_lines);
  collector_begin_entry (self);
  return self;
}

void
gw_collector_free (GwCollector *self)
{
  gw_entry_free (self->entry);
  g_hash_table_unref (self->recent_lines);
  g_hash_table_unref (self->segments_by_boot);
  g_free (self);
}

static inline gboolean
name_is (const char *name, gsize length, const char *expected)
{
  return length == strlen (expected) && memcmp (name, expected, length) == 0;
}

/* Whether a value is worth decoding. The timestamps and the boot ID never need that. */
gboolean
gw_collector_wants_field (const GwCollector *self, const char *name, gsize name_length)
{
  return gw_entry_wants_field (self->entry, name, name_length);
}

static void
copy_id (char id[SD_ID128_STRING_MAX], const char *value, gsize length)
{
  if (length != SD_ID128_STRING_MAX - 1)
    return;

  memcpy (id, value, length);
  id[length] = '\0';
}

void
gw_collector_add_field (
    GwCollector *self, const char *name, gsize name_length, const char *value, gsize value_length)
{
  if (name_is (name, name_length, "__REALTIME_TIMESTAMP"))
    self->realtime = gw_number_parse (value, value_length);
  else if (name_is (name, name_length, "__MONOTONIC_TIMESTAMP"))
    self->monotonic = gw_number_parse (value, value_length);
  else if (name_is (name, name_length, "_BOOT_ID"))
    copy_id (self->boot, value, value_length);
  else if (name_is (name, name_length, "_MACHINE_ID"))
    copy_id (self->machine, value, value_length);

  self->is_inside_entry = TRUE;
  gw_entry_add_field (self->entry, name, name_length, value, value_length);
}

gboolean
gw_collector_is_inside_entry (const GwCollector *self)
{
  return self->is_inside_entry;
}

guint64
gw_collector_count_entries (const GwCollector *self)
{
  return self->n_entries;
}

/* Returns the segment of @boot, stretched to take in the entry; or NULL if there are too many. */
static GwSegment *
collector_update_segment (GwCollector *self, sd_id128_t boot)
{
  GwSegment *segment = g_hash_table_lookup (self->segments_by_boot, &boot);

  if (segment == NULL && g_hash_table_size (self->segments_by_boot) == MAX_BOOTS)
    return NULL;
  if (segment == NULL)
    {
      segment = g_new (GwSegment, 1);
      *segment = (GwSegment){ .file = self->file,
                              .boot = boot,
                              .first_realtime = self->realtime,
                              .records = gw_records_new (),
                              .log_lines = gw_records_new () };
      g_hash_table_insert (self->segments_by_boot, &segment->boot, segment);
      g_ptr_array_add (self->segments, segment);
    }

  segment->first_realtime = MIN (segment->first_realtime, self->realtime);
  segment->last_realtime = MAX (segment->last_realtime, self->realtime);
  if (self->monotonic >= segment->last_usec)
    {
      segment->last_usec = self->monotonic;
      sd_id128_from_string (self->machine, &segment->machine);
    }
  return segment;
}

static RecentLines *
collector_find_recent_lines (GwCollector *self, const GwRecord *record)
{
  GwRunKey key = { .boot = record->key.boot, .owner = record->key.owner, .unit = record->key.unit };

  return g_hash_table_lookup (self->recent_lines, &key);
}

static void
collector_add_log_line (GwCollector *self, GwSegment *segment, GwRecord *line)
{
  RecentLines *recent = collector_find_recent_lines (self, line);

  if (recent == NULL)
    {
      recent = g_new0 (RecentLines, 1);
      recent->key = (GwRunKey){ .boot = line->key.boot,
                                .owner = line->key.owner,
                                .unit = g_strdup (line->key.unit) };
      recent->segment = segment;
      g_hash_table_insert (self->recent_lines, &recent->key, recent);
    }

  g_queue_push_tail (&recent->lines, line);
  if (recent->lines.length > GW_N_LOG_LINES)
    g_rc_box_release (g_queue_pop_head (&recent->lines));
}

static gboolean
record_may_divide_runs (const GwRecord *record)
{
  return record->kind == GW_KIND_STARTING || record->kind == GW_KIND_STARTED ||
         record->kind == GW_KIND_RESULT || record->kind == GW_KIND_STOPPED ||
         record->kind == GW_KIND_EXIT;
}

static void
collector_add_record (GwCollector *self, GwSegment *segment, GwRecord *record)
{
  RecentLines *recent = NULL;

  if (record_may_divide_runs (record))
    recent = collector_find_recent_lines (self, record);
  if (recent != NULL)
    recent_lines_keep (recent);
  g_ptr_array_add (segment->records, record);
}

gboolean
gw_collector_end_entry (GwCollector *self, GError **error)
{
  sd_id128_t boot;

  if (self->realtime == GW_NONE)
    return gw_input_refuse (error, "it has no valid __REALTIME_TIMESTAMP");
  if (self->monotonic == GW_NONE)
    return gw_input_refuse (error, "it has no valid __MONOTONIC_TIMESTAMP");
  if (sd_id128_from_string (self->boot, &boot) < 0)
    return gw_input_refuse (error, "it has no valid _BOOT_ID");

  GwSegment *segment = collector_update_segment (self, boot);

  if (segment == NULL)
    return gw_input_refuse (error, "the input is over the limit of %d boots", MAX_BOOTS);

  GwRecord *record = gw_entry_finish (self->entry, boot, self->realtime, self->monotonic);

  if (record != NULL && record->kind == GW_KIND_LOG_LINE)
    collector_add_log_line (self, segment, record);
  else if (record != NULL)
    collector_add_record (self, segment, record);
  self->n_entries++;
  collector_begin_entry (self);
  return TRUE;
}
