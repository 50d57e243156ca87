/* SPDX-License-Identifier: MIT */

/* Reads records through the journal's indexes.
 *
 * sd-journal looks up every alternative of a match again at every step, so a dozen alternatives
 * make each record cost a dozen searches. One pass for each alternative costs one, and runs are
 * joined in any order anyway. For the same reason segments can be read by several threads, which
 * share nothing but a counter. A scan with a limit stays on one, as each pass tells the next where
 * to stop.
 *
 * An export has no indexes. Its records were kept as it was read, and a scan takes them all. */

#include "audit/journal/scan.h"

#include "audit/journal/entry.h"
#include "audit/journal/trust.h"

#include <fnmatch.h>
#include <pthread.h>
#include <string.h>
#include <systemd/sd-messages.h>

constexpr int MAX_THREADS = 8;
/* How far a run's log lines can stray past its first and last records. */
constexpr GTimeSpan LOG_MARGIN = G_TIME_SPAN_SECOND;

const char *const gw_refusal_results[] = { "dependency", "assert", "timeout", NULL };

/* One thread's reading of one segment. */
typedef struct
{
  GwScan *scan;
  const GwSegment *segment;
  sd_journal *journal;
  GwEntry *entry;
  GPtrArray *records;
} Reader;

/* Returns the record for the entry that the journal is at, or NULL if that is of no use. */
static GwRecord *
reader_read_entry (Reader *self)
{
  GwFile *file = self->segment->file;
  sd_id128_t boot = SD_ID128_NULL;
  uint64_t realtime = 0, monotonic = 0;
  const char *data;
  size_t size;

  gw_file_check (file, sd_journal_get_realtime_usec (self->journal, &realtime));
  gw_file_check (file, sd_journal_get_monotonic_usec (self->journal, &monotonic, &boot));
  while (
      gw_file_check (file, sd_journal_enumerate_data (self->journal, (const void **) &data, &size)))
    {
      const char *equals = memchr (data, '=', size);

      if (equals == NULL)
        gw_file_check (file, -EBADMSG);
      else
        gw_entry_add_field (self->entry, data, equals - data, equals + 1, data + size - equals - 1);
    }
  return gw_entry_finish (self->entry, boot, realtime, monotonic);
}

static void
reader_match_boot (Reader *self)
{
  if (!self->segment->file->several_boots)
    return;

  sd_journal_add_conjunction (self->journal);
  gw_journal_match (self->journal, "_BOOT_ID", SD_ID128_TO_STRING (self->segment->boot));
}

/* Reads the entries that the matches so far select, newest first, and clears the matches. */
static void
reader_read_matches (Reader *self)
{
  GwFile *file = self->segment->file;
  GwScan *scan = self->scan;
  uint64_t realtime = 0;

  reader_match_boot (self);

  /* Seeking by time bisects, which goes astray where boots of several hosts share a file. */
  if (scan->until < self->segment->last_realtime && !file->several_boots)
    sd_journal_seek_realtime_usec (self->journal, scan->until + 1);
  else
    sd_journal_seek_tail (self->journal);

  for (gint64 count = 0; gw_file_check (file, sd_journal_previous (self->journal));)
    {
      gw_file_check (file, sd_journal_get_realtime_usec (self->journal, &realtime));
      if (realtime < (guint64) scan->since)
        break;
      if (realtime > (guint64) scan->until)
        continue;

      GwRecord *record = reader_read_entry (self);

      if (record != NULL)
        g_ptr_array_add (self->records, record);
      if (++count == scan->limit)
        scan->since = realtime;
    }
  sd_journal_flush_matches (self->journal);
}

static void
reader_read_field (Reader *self, const char *field, const char *value)
{
  gw_journal_match (self->journal, field, value);
  reader_read_matches (self);
}

/* The fields that name a unit or an invocation. */
typedef struct
{
  const char *from_manager;
  const char *from_library;
  const char *from_journald;
} NamingFields;

static NamingFields
scan_get_naming_fields (const GwScan *scan)
{
  gboolean user = scan->managers == GW_MANAGERS_USERS;

  if (scan->by_invocation && user)
    return (NamingFields){ "USER_INVOCATION_ID", "GRACEWELL_INVOCATION_ID",
                           "_SYSTEMD_INVOCATION_ID" };
  if (scan->by_invocation)
    return (NamingFields){ "INVOCATION_ID", "GRACEWELL_INVOCATION_ID", "_SYSTEMD_INVOCATION_ID" };
  if (user)
    return (NamingFields){ "USER_UNIT", "GRACEWELL_UNIT", "_SYSTEMD_USER_UNIT" };
  return (NamingFields){ "UNIT", "GRACEWELL_UNIT", "_SYSTEMD_UNIT" };
}

static void
reader_read_name (Reader *self, const NamingFields *fields, const char *name)
{
  reader_read_field (self, fields->from_manager, name);

  gw_journal_match (self->journal, fields->from_library, name);
  sd_journal_add_disjunction (self->journal);
  gw_journal_match (self->journal, fields->from_journald, name);
  gw_journal_match (self->journal, "GRACEWELL_FORMAT", "1");
  reader_read_matches (self);
}

gboolean
gw_pattern_matches (const char *pattern, const char *text)
{
  return fnmatch (pattern, text, FNM_NOESCAPE | FNM_EXTMATCH) == 0;
}

gboolean
gw_patterns_match (GPtrArray *patterns, const char *text)
{
  for (guint i = 0; i < patterns->len; i++)
    if (gw_pattern_matches (patterns->pdata[i], text))
      return TRUE;
  return FALSE;
}

/* Adds to @names the values of @field that one of the scan's patterns matches. */
static void
reader_expand_patterns (Reader *self, const char *field, GHashTable *names)
{
  g_autoptr (GPtrArray) values = gw_file_list_values (self->segment->file, self->journal, field);

  for (guint i = 0; i < values->len; i++)
    if (gw_patterns_match (self->scan->patterns, values->pdata[i]))
      g_hash_table_add (names, g_steal_pointer (&values->pdata[i]));
}

static void
reader_read_patterns (Reader *self)
{
  NamingFields fields = scan_get_naming_fields (self->scan);
  g_autoptr (GHashTable) names = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  GPtrArray *patterns = self->scan->patterns;
  gboolean has_globs = FALSE;
  GHashTableIter iter;
  gpointer name;

  for (guint i = 0; i < patterns->len; i++)
    if (strpbrk (patterns->pdata[i], "*?[(") != NULL)
      has_globs = TRUE;
    else
      g_hash_table_add (names, g_strdup (patterns->pdata[i]));

  if (has_globs)
    {
      reader_expand_patterns (self, fields.from_manager, names);
      reader_expand_patterns (self, fields.from_library, names);
      reader_expand_patterns (self, fields.from_journald, names);
    }

  for (g_hash_table_iter_init (&iter, names); g_hash_table_iter_next (&iter, &name, NULL);)
    reader_read_name (self, &fields, name);
}

/* Takes an export's notices, or else all its other records. */
static void
reader_take_from_export (Reader *self, gboolean notices)
{
  for (guint i = 0; i < self->segment->records->len; i++)
    {
      GwRecord *record = self->segment->records->pdata[i];

      if (GW_KIND_IS_NOTICE (record->kind) == notices && record->realtime >= self->scan->since &&
          record->realtime <= self->scan->until)
        g_ptr_array_add (self->records, g_rc_box_acquire (record));
    }
}

static void
reader_read_runs (Reader *self)
{
  if (self->journal == NULL)
    reader_take_from_export (self, FALSE);
  else if (self->scan->patterns != NULL)
    reader_read_patterns (self);
  else
    {
      if (self->scan->managers & GW_MANAGERS_SYSTEM)
        reader_read_field (self, "_PID", "1");
      if (self->scan->managers & GW_MANAGERS_USERS)
        reader_read_field (self, "_SYSTEMD_USER_UNIT", "init.scope");
      reader_read_field (self, "GRACEWELL_FORMAT", "1");
    }
}

static void
reader_read_notices (Reader *self)
{
  if (self->journal == NULL)
    {
      reader_take_from_export (self, TRUE);
      return;
    }

  reader_read_field (self, "MESSAGE_ID", SD_MESSAGE_JOURNAL_DROPPED_STR);
  reader_read_field (self, "MESSAGE_ID", SD_MESSAGE_SHUTDOWN_STR);
  reader_read_field (self, "USER_UNIT", "shutdown.target");
  for (const char *const *target = gw_shutdown_targets; *target != NULL; target++)
    reader_read_field (self, "UNIT", *target);
}

static void
reader_read_refusals (Reader *self)
{
  if (self->journal == NULL)
    reader_take_from_export (self, FALSE);
  else
    for (const char *const *result = gw_refusal_results; *result != NULL; result++)
      reader_read_field (self, "JOB_RESULT", *result);
}

static int
records_compare_newest_first (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(GwRecord *const *) b)->realtime, (*(GwRecord *const *) a)->realtime);
}

/* Holds the scan as a whole to its limit, which no one pass may reach where segments are small. */
static void
scan_keep_newest (GwScan *scan, GPtrArray *records)
{
  if (scan->limit == GW_NONE || records->len < scan->limit)
    return;

  g_ptr_array_sort (records, records_compare_newest_first);
  scan->since = MAX (scan->since, ((GwRecord *) records->pdata[scan->limit - 1])->realtime);
  while (records->len > 0 &&
         ((GwRecord *) records->pdata[records->len - 1])->realtime < scan->since)
    g_ptr_array_remove_index (records, records->len - 1);
}

static gboolean
scan_covers_segment (const GwScan *scan, const GwSegment *segment)
{
  return segment->last_realtime >= scan->since && segment->first_realtime <= scan->until;
}

typedef struct
{
  GwScan *scan; /* Written only when there is one thread. */
  GPtrArray *segments;
  void (*read) (Reader *reader);
  int next; /* (atomic) The first segment that no thread has taken. */
} SharedScan;

/* Reads segments until none is left. Returns the records that this thread has read. */
static void *
shared_scan_read_segments (void *data)
{
  SharedScan *shared = data;
  g_autoptr (GwEntry) entry = gw_entry_new (FALSE);
  GPtrArray *records = gw_records_new ();

  for (guint i; (i = g_atomic_int_add (&shared->next, 1)) < shared->segments->len;)
    {
      const GwSegment *segment = shared->segments->pdata[i];

      if (!scan_covers_segment (shared->scan, segment))
        continue;

      g_autoptr (sd_journal) journal = gw_file_open (segment->file);

      if (journal != NULL || segment->file->is_export)
        shared->read (&(Reader){ shared->scan, segment, journal, entry, records });
      if (journal != NULL)
        gw_file_check_still_open (segment->file, journal);
      scan_keep_newest (shared->scan, records);
    }
  return records;
}

static void
shared_scan_run (SharedScan *shared, guint max_threads)
{
  guint n_wanted = MIN (MIN (max_threads, shared->segments->len), g_get_num_processors ());
  pthread_t threads[MAX_THREADS];
  guint n_started = 0;
  void *found;

  while (n_started + 1 < n_wanted &&
         pthread_create (&threads[n_started], NULL, shared_scan_read_segments, shared) == 0)
    n_started++;

  g_ptr_array_extend_and_steal (shared->scan->records, shared_scan_read_segments (shared));
  for (; n_started > 0 && pthread_join (threads[n_started - 1], &found) == 0; n_started--)
    g_ptr_array_extend_and_steal (shared->scan->records, found);
}

/* Reads the records that are about runs. */
void
gw_scan_runs (GwScan *scan, GPtrArray *segments)
{
  shared_scan_run (&(SharedScan){ scan, segments, reader_read_runs },
                   scan->limit == GW_NONE ? MAX_THREADS : 1);
}

/* Does the same for many scans of journal files, but opens each file only once. */
void
gw_scan_runs_of_each (GPtrArray *scans, GPtrArray *segments)
{
  g_autoptr (GwEntry) entry = gw_entry_new (FALSE);

  for (guint i = 0; i < segments->len; i++)
    {
      const GwSegment *segment = segments->pdata[i];
      g_autoptr (sd_journal) journal = gw_file_open (segment->file);

      for (guint j = 0; journal != NULL && j < scans->len; j++)
        {
          GwScan *scan = scans->pdata[j];

          if (!scan_covers_segment (scan, segment))
            continue;
          reader_read_runs (&(Reader){ scan, segment, journal, entry, scan->records });
          scan_keep_newest (scan, scan->records);
        }
    }
}

/* Adds to @records the shutdowns, and journald's notices of messages that it suppressed. */
void
gw_scan_notices (gint64 since, GPtrArray *segments, GPtrArray *records)
{
  GwScan scan = { .since = since, .until = G_MAXINT64, .limit = GW_NONE, .records = records };

  shared_scan_run (&(SharedScan){ &scan, segments, reader_read_notices }, 1);
}

/* Returns the records of the jobs that have one of gw_refusal_results, and maybe others. */
GPtrArray *
gw_scan_refusals (gint64 since, GPtrArray *segments)
{
  GwScan scan = {
    .since = since, .until = G_MAXINT64, .limit = GW_NONE, .records = gw_records_new ()
  };

  shared_scan_run (&(SharedScan){ &scan, segments, reader_read_refusals }, 1);
  return scan.records;
}

/* journald can name the wrong invocation, so a line from within the run counts whatever it says. */
static gboolean
log_range_has_line (const GwLogRange *range, const GwRecord *line)
{
  gint64 margin = 0;

  if (line->kind != GW_KIND_LOG_LINE || line->key.owner != range->key.owner ||
      !g_str_equal (line->key.unit, range->key.unit))
    return FALSE;
  if (sd_id128_equal (line->key.invocation, range->key.invocation))
    margin = LOG_MARGIN;
  return line->usec >= range->began - margin && line->usec <= range->ended + margin;
}

/* Adds the segment's last lines in @range, newest first. */
static void
reader_read_log_lines (Reader *self, const GwLogRange *range)
{
  GwFile *file = self->segment->file;
  uint64_t monotonic = G_MAXINT64;
  guint n_found = 0;
  sd_id128_t boot;

  if (range->key.owner == GW_NONE)
    gw_journal_match (self->journal, "_SYSTEMD_UNIT", range->key.unit);
  else
    gw_journal_match (self->journal, "_SYSTEMD_USER_UNIT", range->key.unit);
  reader_match_boot (self);
  if (range->ended + LOG_MARGIN < self->segment->last_usec)
    sd_journal_seek_monotonic_usec (self->journal, self->segment->boot, range->ended + LOG_MARGIN);
  else
    sd_journal_seek_tail (self->journal);

  while (n_found < GW_N_LOG_LINES && monotonic + LOG_MARGIN >= (guint64) range->began &&
         gw_file_check (file, sd_journal_previous (self->journal)))
    {
      GwRecord *line = reader_read_entry (self);

      sd_journal_get_monotonic_usec (self->journal, &monotonic, &boot);
      if (line != NULL && log_range_has_line (range, line))
        {
          g_ptr_array_add (self->records, g_rc_box_acquire (line));
          n_found++;
        }
      g_clear_pointer (&line, g_rc_box_release);
    }
}

static void
segment_add_log_lines (const GwSegment *segment, const GwLogRange *range, GPtrArray *lines)
{
  g_autoptr (GwEntry) entry = gw_entry_new (TRUE);
  g_autoptr (sd_journal) journal = gw_file_open (segment->file);

  if (journal != NULL)
    reader_read_log_lines (&(Reader){ NULL, segment, journal, entry, lines }, range);
  else if (segment->log_lines != NULL)
    for (guint i = segment->log_lines->len; i-- > 0;)
      if (log_range_has_line (range, segment->log_lines->pdata[i]))
        g_ptr_array_add (lines, g_rc_box_acquire (segment->log_lines->pdata[i]));
}

/* Returns the last lines that a unit logged in @range, oldest first. @segments are of its boot. */
GPtrArray *
gw_scan_log_lines (const GwLogRange *range, GPtrArray *segments)
{
  g_autoptr (GPtrArray) newest_first = gw_records_new ();
  GPtrArray *lines = gw_records_new ();

  for (guint i = 0; i < segments->len; i++)
    segment_add_log_lines (segments->pdata[i], range, newest_first);

  /* The sort is stable, so lines of the same microsecond stay in the journal's order. */
  while (newest_first->len > 0)
    g_ptr_array_add (lines, g_ptr_array_steal_index (newest_first, newest_first->len - 1));
  g_ptr_array_sort (lines, gw_records_compare_by_time);
  if (lines->len > GW_N_LOG_LINES)
    g_ptr_array_remove_range (lines, 0, lines->len - GW_N_LOG_LINES);
  return lines;
}
