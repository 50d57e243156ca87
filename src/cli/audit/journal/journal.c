/* SPDX-License-Identifier: MIT */

/* The journal as a whole: which boots of which machines it holds, and what is wrong with it. */

#include "audit/journal/journal.h"

#include "audit/export/export.h"
#include "audit/text.h"
#include "base/journald.h"
#include "base/system.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

constexpr GTimeSpan JOURNALD_PATIENCE = 2 * G_TIME_SPAN_SECOND;

static void
segment_free (gpointer data)
{
  GwSegment *self = data;

  g_clear_pointer (&self->records, g_ptr_array_unref);
  g_clear_pointer (&self->log_lines, g_ptr_array_unref);
  g_free (self);
}

static gint64
read_realtime (GwFile *file, sd_journal *journal)
{
  uint64_t usec = 0;

  gw_file_check (file, sd_journal_get_realtime_usec (journal, &usec));
  return MIN (usec, GW_MAX_NUMBER);
}

static void
segment_read_last_entry (GwSegment *self, sd_journal *journal)
{
  uint64_t monotonic = 0;
  const void *data;
  size_t size;

  self->last_realtime = MAX (read_realtime (self->file, journal), self->first_realtime);
  gw_file_check (self->file, sd_journal_get_monotonic_usec (journal, &monotonic, &self->boot));
  self->last_usec = MIN (monotonic, GW_MAX_NUMBER);
  if (sd_journal_get_data (journal, "_MACHINE_ID", &data, &size) >= 0)
    {
      g_autofree char *field = g_strndup (data, size);

      sd_id128_from_string (field + strlen ("_MACHINE_ID="), &self->machine);
    }
}

/* Adds the entries that @journal matches, of which there must be some. Returns the time of the
 * last. */
static gint64
journal_add_segment (GwJournal *self, GwFile *file, sd_journal *journal)
{
  GwSegment segment = { .file = file };

  if (sd_journal_seek_head (journal) < 0 || sd_journal_next (journal) <= 0)
    {
      gw_file_check (file, -EBADMSG);
      return 0;
    }

  segment.first_realtime = read_realtime (file, journal);
  segment_read_last_entry (&segment, journal);
  if (sd_journal_seek_tail (journal) >= 0 && sd_journal_previous (journal) > 0)
    segment_read_last_entry (&segment, journal);
  else
    gw_file_check (file, -EBADMSG);
  g_ptr_array_add (self->segments, g_memdup2 (&segment, sizeof segment));
  return segment.last_realtime;
}

static void
journal_add_segments (GwJournal *self, GwFile *file)
{
  g_autoptr (sd_journal) journal = gw_file_open (file);
  uint64_t from, to, reached = 0;

  if (journal == NULL ||
      !gw_file_check (file, sd_journal_get_cutoff_realtime_usec (journal, &from, &to)))
    return;

  g_autoptr (GPtrArray) boots = gw_file_list_values (file, journal, "_BOOT_ID");

  file->several_boots = boots->len > 1;
  for (guint i = 0; i < boots->len; i++)
    {
      sd_journal_flush_matches (journal);
      gw_journal_match (journal, "_BOOT_ID", boots->pdata[i]);

      guint64 last = journal_add_segment (self, file, journal);

      reached = MAX (reached, last);
    }

  /* sd-journal skips a tail that never reached the disk, but the header remembers it. */
  if (reached < to)
    gw_file_check (file, -EBADMSG);
}

static int
segments_compare_newest_first (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(GwSegment *const *) b)->last_realtime,
                     (*(GwSegment *const *) a)->last_realtime);
}

/* Returns the boots, the newest first. A clock that was wrong cannot put another boot after the
 * present one. */
static GPtrArray *
journal_find_boots (GwJournal *self)
{
  GPtrArray *boots = g_ptr_array_new ();
  sd_id128_t present = SD_ID128_NULL;

  sd_id128_get_boot (&present);
  for (guint i = 0; i < self->segments->len; i++)
    {
      const GwSegment *segment = self->segments->pdata[i];
      GwBoot *boot = g_hash_table_lookup (self->boots, &segment->boot);

      segment->file->has_entries = TRUE;
      if (boot == NULL)
        {
          boot = g_new (GwBoot, 1);
          *boot =
              (GwBoot){ .id = segment->boot, .last_usec = GW_NONE, .next_began_realtime = GW_NONE };
          g_hash_table_insert (self->boots, &boot->id, boot);
          g_ptr_array_insert (boots, sd_id128_equal (boot->id, present) ? 0 : -1, boot);
        }
      if (segment->last_usec > boot->last_usec)
        {
          boot->machine = segment->machine;
          boot->last_usec = segment->last_usec;
          boot->last_realtime = segment->last_realtime;
        }
    }
  return boots;
}

static void
journal_number_boots (GwJournal *self)
{
  g_autoptr (GPtrArray) boots = journal_find_boots (self);
  g_autoptr (GHashTable) oldest_by_machine = g_hash_table_new (g_int64_hash, gw_id_equal);

  for (guint i = 0; i < boots->len; i++)
    {
      GwBoot *boot = boots->pdata[i];
      const GwBoot *next = g_hash_table_lookup (oldest_by_machine, &boot->machine);

      if (next != NULL)
        {
          boot->age = next->age + 1;
          boot->next_began_realtime = next->last_realtime - next->last_usec;
        }
      g_hash_table_insert (oldest_by_machine, &boot->machine, boot);
    }

  for (guint i = 0; i < boots->len; i++)
    {
      GwBoot *boot = boots->pdata[i];
      const GwBoot *oldest = g_hash_table_lookup (oldest_by_machine, &boot->machine);

      boot->n_boots = oldest->age + 1;
    }
}

/* In `systemctl stop web && gracewell audit --check web`, the records of the stop may still be in
 * journald's queue. This waits for them. */
void
gw_journal_catch_up (const GwJournal *self)
{
  if (!self->is_own)
    return;

  int fd = gw_datagram_connect (GW_JOURNALD_SOCKET);

  if (fd < 0)
    return;

  gw_journald_wait (fd, g_get_monotonic_time () + JOURNALD_PATIENCE);
  close (fd);
}

/* @with_log_lines says whether gw_scan_log_lines() will be called, which an export must know. */
GwJournal *
gw_journal_open (const GwSource *source, gboolean with_log_lines)
{
  GwJournal *self = g_new (GwJournal, 1);

  self->is_own = gw_source_is_own_journal (source);
  gw_journal_catch_up (self);
  self->files = gw_files_find (source);
  self->segments = g_ptr_array_new_with_free_func (segment_free);
  self->boots = g_hash_table_new_full (g_int64_hash, gw_id_equal, NULL, g_free);
  for (guint i = 0; i < self->files->len; i++)
    {
      GwFile *file = self->files->pdata[i];

      if (file->is_export)
        gw_export_read (file, with_log_lines, self->segments);
      else if (file->error == 0)
        journal_add_segments (self, file);
    }

  g_ptr_array_sort (self->segments, segments_compare_newest_first);
  journal_number_boots (self);
  return self;
}

void
gw_journal_free (GwJournal *self)
{
  g_hash_table_unref (self->boots);
  g_ptr_array_unref (self->segments);
  g_ptr_array_unref (self->files);
  g_free (self);
}

/* Whether journalctl would take @boot for @id and @offset on its machine. */
static gboolean
journal_is_boot_meant (const GwJournal *self, const GwBoot *boot, sd_id128_t id, gint64 offset)
{
  const GwBoot *base = g_hash_table_lookup (self->boots, &id);

  if (!sd_id128_is_null (id))
    return base != NULL && sd_id128_equal (base->machine, boot->machine) &&
           boot->age == base->age - offset;
  if (offset > 0)
    return boot->age == boot->n_boots - offset;
  return boot->age == -offset;
}

/* Keeps one boot of each machine. Returns whether any has such a boot. */
gboolean
gw_journal_select_boot (GwJournal *self, sd_id128_t id, int offset)
{
  for (guint i = self->segments->len; i-- > 0;)
    {
      const GwSegment *segment = self->segments->pdata[i];

      if (!journal_is_boot_meant (self, g_hash_table_lookup (self->boots, &segment->boot), id,
                                  offset))
        g_ptr_array_remove_index (self->segments, i);
    }
  return self->segments->len > 0;
}

GPtrArray *
gw_journal_list_segments_of_boot (const GwJournal *self, sd_id128_t boot)
{
  GPtrArray *segments = g_ptr_array_new ();

  for (guint i = 0; i < self->segments->len; i++)
    if (sd_id128_equal (((GwSegment *) self->segments->pdata[i])->boot, boot))
      g_ptr_array_add (segments, self->segments->pdata[i]);
  return segments;
}

static void
file_add_units (GwFile *file, GHashTable *units)
{
  g_autoptr (sd_journal) journal = gw_file_open (file);

  if (journal == NULL)
    return;

  g_autoptr (GPtrArray) names = gw_file_list_values (file, journal, "_SYSTEMD_UNIT");

  for (guint i = 0; i < names->len; i++)
    g_hash_table_add (units, g_strdup (names->pdata[i]));
}

/* Returns the set of the units that have logged to a namespace other than the default. */
GHashTable *
gw_journal_list_namespace_units (GwJournal *self)
{
  GHashTable *units = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  for (guint i = 0; i < self->files->len; i++)
    if (((GwFile *) self->files->pdata[i])->in_namespace)
      file_add_units (self->files->pdata[i], units);
  return units;
}

static gboolean
file_has_bad_export (const GwFile *file)
{
  return file->export_error != NULL &&
         !g_error_matches (file->export_error, GW_EXPORT_ERROR, GW_EXPORT_ERROR_UNCLOSED);
}

/* Whether an export was refused, or was read only in part. */
gboolean
gw_journal_has_bad_export (const GwJournal *self)
{
  for (guint i = 0; i < self->files->len; i++)
    if (file_has_bad_export (self->files->pdata[i]))
      return TRUE;
  return FALSE;
}

static gboolean
file_is_damaged (const GwFile *file)
{
  return (file->error != 0 && file->error != EACCES) || file_has_bad_export (file);
}

/* Whether records may be missing from anywhere in it. */
gboolean
gw_journal_is_damaged (const GwJournal *self)
{
  for (guint i = 0; i < self->files->len; i++)
    if (file_is_damaged (self->files->pdata[i]))
      return TRUE;
  return FALSE;
}

/* A file that cannot be read at all may be of any boot. */
gboolean
gw_journal_is_boot_damaged (const GwJournal *self, sd_id128_t boot)
{
  for (guint i = 0; i < self->files->len; i++)
    if (file_is_damaged (self->files->pdata[i]) && !((GwFile *) self->files->pdata[i])->has_entries)
      return TRUE;

  for (guint i = 0; i < self->segments->len; i++)
    {
      const GwSegment *segment = self->segments->pdata[i];

      if (file_is_damaged (segment->file) && sd_id128_equal (segment->boot, boot))
        return TRUE;
    }
  return FALSE;
}

/* Returns a file that we need and may not read, or NULL. @uid is the one user whose units are
 * wanted, or GW_NONE. Where journald gives that user files of their own, those are enough. */
const char *
gw_journal_find_forbidden_file (const GwJournal *self, gint64 uid)
{
  g_autofree char *own_name = g_strdup_printf ("/user-%" G_GINT64_FORMAT ".journal", uid);
  const char *forbidden = NULL;

  for (guint i = 0; i < self->files->len; i++)
    {
      const GwFile *file = self->files->pdata[i];

      if (file->error == 0 && g_str_has_suffix (file->path, own_name))
        return NULL;
      if (file->error == EACCES && forbidden == NULL)
        forbidden = file->path;
    }
  return forbidden;
}

static const char *
describe_file_error (int error)
{
  if (error == EBADMSG || error == EADDRNOTAVAIL || error == EIO)
    return "it is damaged, or is not a journal file ('journalctl --verify' says more)";
  if (error == ENODATA)
    return "it is cut short, or is not a journal file";
  if (error == EPROTONOSUPPORT)
    return "it needs a newer libsystemd";
  return g_strerror (error);
}

/* Says what is wrong with @file, unless that is its permissions. Returns whether it said
 * anything. */
static gboolean
file_report_problem (const GwFile *file)
{
  if (file->export_error != NULL)
    gw_complain ("%s: %s", file->path, file->export_error->message);
  else if (file->error == 0 || file->error == EACCES)
    return FALSE;
  else if (file->fd >= 0 && file->error != EISDIR)
    gw_complain ("cannot read all of %s: %s", file->path, describe_file_error (file->error));
  else
    gw_complain ("cannot read %s: %s", file->path, describe_file_error (file->error));
  return TRUE;
}

/* Says what could not be read. Returns whether that is nothing. */
gboolean
gw_journal_report_problems (const GwJournal *self, gint64 uid)
{
  const char *forbidden = gw_journal_find_forbidden_file (self, uid);
  gboolean is_whole = forbidden == NULL;

  for (guint i = 0; i < self->files->len; i++)
    if (file_report_problem (self->files->pdata[i]))
      is_whole = FALSE;

  if (forbidden != NULL)
    gw_complain ("no permission to read %s; run this as root, or join the group systemd-journal",
                 forbidden);
  return is_whole;
}
