/* SPDX-License-Identifier: MIT */

/* Reads records through the journal's indexes.
 *
 * sd-journal looks up every alternative of a match again at every step, so a dozen alternatives make
 * each record cost a dozen searches. One pass for each alternative costs one, and runs are joined in
 * any order anyway. For the same reason segments can be read by several threads, which share nothing
 * but a counter. A scan with a limit stays on one, as each pass tells the next where to stop. */

#include "scan.h"

#include <fnmatch.h>
#include <pthread.h>
#include <string.h>
#include <systemd/sd-messages.h>

#define MAX_THREADS 8

/* One thread's reading of one segment. */
typedef struct
{
  GwScan *scan;
  const GwSegment *segment;
  sd_journal *journal;
  GwEntry *entry;
  GPtrArray *records;
} Reader;

static void
read_entry (Reader *self, guint64 realtime)
{
  GwFile *file = self->segment->file;
  sd_id128_t boot = SD_ID128_NULL;
  uint64_t monotonic = 0;
  const void *data;
  size_t size;

  gw_file_check (file, sd_journal_get_monotonic_usec (self->journal, &monotonic, &boot));
  while (gw_file_check (file, sd_journal_enumerate_data (self->journal, &data, &size)))
    gw_entry_add (self->entry, data, size);

  GwRecord *record = gw_entry_finish (self->entry, boot, realtime, monotonic);

  if (record != NULL)
    g_ptr_array_add (self->records, record);
}

/* Reads the entries that the matches so far select, newest first, and clears the matches. */
static void
read_matches (Reader *self)
{
  GwFile *file = self->segment->file;
  GwScan *scan = self->scan;
  uint64_t realtime = 0;

  if (file->several_boots)
    {
      sd_journal_add_conjunction (self->journal);
      gw_journal_match (self->journal, "_BOOT_ID", SD_ID128_TO_STRING (self->segment->boot));
    }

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
      read_entry (self, realtime);
      if (++count == scan->limit)
        scan->since = realtime;
    }
  sd_journal_flush_matches (self->journal);
}

static void
read_field (Reader *self, const char *field, const char *value)
{
  gw_journal_match (self->journal, field, value);
  read_matches (self);
}

/* The fields that name a unit or an invocation: the manager's, the library's and journald's. */
static const char *const naming_fields[2][2][3] = {
  { { "UNIT", "GRACEWELL_UNIT", "_SYSTEMD_UNIT" },
    { "USER_UNIT", "GRACEWELL_UNIT", "_SYSTEMD_USER_UNIT" } },
  { { "INVOCATION_ID", "GRACEWELL_INVOCATION_ID", "_SYSTEMD_INVOCATION_ID" },
    { "USER_INVOCATION_ID", "GRACEWELL_INVOCATION_ID", "_SYSTEMD_INVOCATION_ID" } },
};

static void
read_name (Reader *self, const char *const *fields, const char *name)
{
  read_field (self, fields[0], name);

  gw_journal_match (self->journal, fields[1], name);
  sd_journal_add_disjunction (self->journal);
  gw_journal_match (self->journal, fields[2], name);
  gw_journal_match (self->journal, "GRACEWELL_FORMAT", "1");
  read_matches (self);
}

gboolean
gw_patterns_match (GPtrArray *patterns, const char *text)
{
  for (guint i = 0; i < patterns->len; i++)
    if (fnmatch (patterns->pdata[i], text, FNM_NOESCAPE) == 0)
      return TRUE;
  return FALSE;
}

static void
read_patterns (Reader *self)
{
  const char *const *fields = naming_fields[self->scan->by_invocation][self->scan->user];
  g_autoptr (GHashTable) names = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  GPtrArray *patterns = self->scan->patterns;
  gboolean has_globs = FALSE;
  GHashTableIter iter;
  gpointer name;

  for (guint i = 0; i < patterns->len; i++)
    if (strpbrk (patterns->pdata[i], "*?[") != NULL)
      has_globs = TRUE;
    else
      g_hash_table_add (names, g_strdup (patterns->pdata[i]));

  for (guint i = 0; has_globs && i < 3; i++)
    {
      g_autoptr (GPtrArray) values =
          gw_file_list_values (self->segment->file, self->journal, fields[i]);

      for (guint j = 0; j < values->len; j++)
        if (gw_patterns_match (patterns, values->pdata[j]))
          g_hash_table_add (names, g_steal_pointer (&values->pdata[j]));
    }

  for (g_hash_table_iter_init (&iter, names); g_hash_table_iter_next (&iter, &name, NULL);)
    read_name (self, fields, name);
}

static void
read_runs (Reader *self)
{
  if (self->scan->patterns != NULL)
    {
      read_patterns (self);
      return;
    }

  for (const GwMessage *message = gw_manager_messages; message->id != NULL; message++)
    read_field (self, "MESSAGE_ID", message->id);
  read_field (self, "GRACEWELL_FORMAT", "1");
}

static void
read_boots (Reader *self)
{
  read_field (self, "MESSAGE_ID", SD_MESSAGE_JOURNAL_DROPPED_STR);
  read_field (self, "MESSAGE_ID", SD_MESSAGE_SHUTDOWN_STR);
  for (const char *const *target = gw_shutdown_targets; *target != NULL; target++)
    read_field (self, "UNIT", *target);
}

typedef struct
{
  GwScan *scan; /* Written only when there is one thread. */
  GPtrArray *segments;
  void (*read) (Reader *reader);
  int next; /* (atomic) The first segment that no thread has taken. */
} Work;

static int
newest_first (gconstpointer a, gconstpointer b)
{
  const GwRecord *one = *(GwRecord *const *) a, *other = *(GwRecord *const *) b;

  return (one->realtime < other->realtime) - (one->realtime > other->realtime);
}

/* Holds the scan as a whole to its limit, which no one pass may reach where segments are small. */
static void
keep_newest (GwScan *scan, GPtrArray *records)
{
  if (scan->limit == GW_NONE || records->len < scan->limit)
    return;

  g_ptr_array_sort (records, newest_first);
  scan->since = MAX (scan->since, ((GwRecord *) records->pdata[scan->limit - 1])->realtime);
  while (records->len > 0 &&
         ((GwRecord *) records->pdata[records->len - 1])->realtime < scan->since)
    g_free (g_ptr_array_steal_index (records, records->len - 1));
}

/* Returns the records that this thread has read. */
static void *
work_through (void *data)
{
  Work *work = data;
  g_autoptr (GwEntry) entry = gw_entry_new ();
  GPtrArray *records = g_ptr_array_new ();

  for (guint i; (i = g_atomic_int_add (&work->next, 1)) < work->segments->len;)
    {
      const GwSegment *segment = work->segments->pdata[i];

      if (segment->last_realtime < work->scan->since || segment->first_realtime > work->scan->until)
        continue;

      g_autoptr (sd_journal) journal = gw_file_open (segment->file);

      if (journal == NULL)
        continue;
      work->read (&(Reader){ work->scan, segment, journal, entry, records });
      gw_file_check_still_open (segment->file, journal);
      keep_newest (work->scan, records);
    }
  return records;
}

static void
share_out (Work *work, guint wanted, GPtrArray *records)
{
  pthread_t threads[MAX_THREADS];
  guint started = 0;
  void *found;

  wanted = MIN (MIN (wanted, work->segments->len), g_get_num_processors ());
  while (started + 1 < wanted && pthread_create (&threads[started], NULL, work_through, work) == 0)
    started++;

  g_ptr_array_extend_and_steal (records, work_through (work));
  while (started > 0 && pthread_join (threads[--started], &found) == 0)
    g_ptr_array_extend_and_steal (records, found);
}

/* Adds to @records those that are about runs. */
void
gw_scan_runs (GwScan *scan, GPtrArray *segments, GPtrArray *records)
{
  share_out (&(Work){ scan, segments, read_runs }, scan->limit == GW_NONE ? MAX_THREADS : 1,
             records);
}

/* Adds to @records the shutdowns, and journald's notices of messages that it suppressed. */
void
gw_scan_boots (gint64 since, GPtrArray *segments, GPtrArray *records)
{
  GwScan scan = { .since = since, .until = G_MAXINT64, .limit = GW_NONE };

  share_out (&(Work){ &scan, segments, read_boots }, 1, records);
}
