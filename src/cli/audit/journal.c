/* SPDX-License-Identifier: MIT */

/* The journal as a whole: which boots of which machines it holds, and what is wrong with it. */

#include "journal.h"

#include "text.h"

#include <errno.h>
#include <string.h>

static gint64
read_realtime (GwFile *file, sd_journal *journal)
{
  uint64_t usec = 0;

  gw_file_check (file, sd_journal_get_realtime_usec (journal, &usec));
  return MIN (usec, G_MAXINT64);
}

/* Adds the entries that @journal matches, of which there must be some. Returns the time of the
 * last. */
static gint64
add_segment (GwJournal *self, GwFile *file, sd_journal *journal)
{
  GwSegment segment = { .file = file };
  const void *data;
  uint64_t monotonic;
  size_t size;

  if (sd_journal_seek_head (journal) < 0 || sd_journal_next (journal) <= 0)
    {
      gw_file_check (file, -EBADMSG);
      return 0;
    }

  segment.first_realtime = read_realtime (file, journal);
  gw_file_check (file, sd_journal_get_monotonic_usec (journal, &monotonic, &segment.boot));
  if (sd_journal_get_data (journal, "_MACHINE_ID", &data, &size) >= 0)
    {
      g_autofree char *field = g_strndup (data, size);

      sd_id128_from_string (field + strlen ("_MACHINE_ID="), &segment.machine);
    }

  if (sd_journal_seek_tail (journal) < 0 || sd_journal_previous (journal) <= 0)
    gw_file_check (file, -EBADMSG);
  segment.last_realtime = MAX (read_realtime (file, journal), segment.first_realtime);
  g_ptr_array_add (self->segments, g_memdup2 (&segment, sizeof segment));
  return segment.last_realtime;
}

static void
add_segments (GwJournal *self, GwFile *file)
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

      guint64 last = add_segment (self, file, journal);

      reached = MAX (reached, last);
    }

  /* sd-journal skips a tail that never reached the disk, but the header remembers it. */
  if (reached < to)
    gw_file_check (file, -EBADMSG);
}

static int
newest_first (gconstpointer a, gconstpointer b)
{
  const GwSegment *one = *(GwSegment *const *) a, *other = *(GwSegment *const *) b;

  return (one->last_realtime < other->last_realtime) - (one->last_realtime > other->last_realtime);
}

gboolean
gw_id_equal (gconstpointer a, gconstpointer b)
{
  return memcmp (a, b, sizeof (sd_id128_t)) == 0;
}

static gboolean
is_same_boot (gconstpointer a, gconstpointer b)
{
  return gw_id_equal (&((const GwSegment *) a)->boot, &((const GwSegment *) b)->boot);
}

/* Maps each machine's ID to a segment of each of its boots, the newest first. A clock that was
 * wrong cannot put another boot after the present one. */
static GHashTable *
list_boots (const GwJournal *self)
{
  GHashTable *machines =
      g_hash_table_new_full (g_int64_hash, gw_id_equal, NULL, (GDestroyNotify) g_ptr_array_unref);
  sd_id128_t present = SD_ID128_NULL;

  sd_id128_get_boot (&present);
  for (guint i = 0; i < self->segments->len; i++)
    {
      GwSegment *segment = self->segments->pdata[i];
      GPtrArray *boots = g_hash_table_lookup (machines, &segment->machine);

      if (boots == NULL)
        g_hash_table_insert (machines, &segment->machine, boots = g_ptr_array_new ());
      if (!g_ptr_array_find_with_equal_func (boots, segment, is_same_boot, NULL))
        g_ptr_array_insert (boots, sd_id128_equal (segment->boot, present) ? 0 : -1, segment);
    }
  return machines;
}

/* Whether @segment is of the boot that journalctl would take for @id and @offset on its machine. */
static gboolean
is_in_boot (GHashTable *machines, const GwSegment *segment, sd_id128_t id, int offset)
{
  GPtrArray *boots = g_hash_table_lookup (machines, &segment->machine);
  guint base = offset > 0 ? boots->len : 0;

  if (!sd_id128_is_null (id) &&
      !g_ptr_array_find_with_equal_func (boots, &(GwSegment){ .boot = id }, is_same_boot, &base))
    return FALSE;

  gint64 index = (gint64) base - offset;

  return index >= 0 && index < boots->len && is_same_boot (boots->pdata[index], segment);
}

GwJournal *
gw_journal_open (const GwOptions *options)
{
  GwJournal *self = g_new (GwJournal, 1);

  gw_journal_catch_up (options);
  self->files = gw_files_find (options);
  self->segments = g_ptr_array_new_with_free_func (g_free);
  for (guint i = 0; i < self->files->len; i++)
    add_segments (self, self->files->pdata[i]);
  g_ptr_array_sort (self->segments, newest_first);

  g_autoptr (GHashTable) machines = list_boots (self);

  for (guint i = 0; i < self->segments->len; i++)
    {
      GwSegment *segment = self->segments->pdata[i];

      segment->last_boot = is_in_boot (machines, segment, SD_ID128_NULL, 0);
    }
  return self;
}

void
gw_journal_free (GwJournal *self)
{
  g_ptr_array_unref (self->segments);
  g_ptr_array_unref (self->files);
  g_free (self);
}

/* Keeps one boot of each machine. Returns whether any has such a boot. */
gboolean
gw_journal_select_boot (GwJournal *self, sd_id128_t id, int offset)
{
  g_autoptr (GPtrArray) all = self->segments;
  g_autoptr (GHashTable) machines = list_boots (self);

  self->segments = g_ptr_array_new_with_free_func (g_free);
  for (guint i = 0; i < all->len; i++)
    if (is_in_boot (machines, all->pdata[i], id, offset))
      g_ptr_array_add (self->segments, g_memdup2 (all->pdata[i], sizeof (GwSegment)));
  return self->segments->len > 0;
}

/* Returns the set of the units that have logged to a namespace other than the default. */
GHashTable *
gw_journal_list_namespace_units (GwJournal *self)
{
  GHashTable *units = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  for (guint i = 0; i < self->files->len; i++)
    {
      GwFile *file = self->files->pdata[i];
      g_autoptr (sd_journal) journal = file->in_namespace ? gw_file_open (file) : NULL;
      g_autoptr (GPtrArray) names =
          journal != NULL ? gw_file_list_values (file, journal, "_SYSTEMD_UNIT") : NULL;

      for (guint j = 0; names != NULL && j < names->len; j++)
        g_hash_table_add (units, g_strdup (names->pdata[j]));
    }
  return units;
}

gboolean
gw_journal_is_damaged (const GwJournal *self)
{
  for (guint i = 0; i < self->files->len; i++)
    {
      const GwFile *file = self->files->pdata[i];

      if (file->error != 0 && file->error != EACCES)
        return TRUE;
    }
  return FALSE;
}

/* Where journald gives a user files of their own, everything about their services is in those. */
static gboolean
has_all_of_user (const GwJournal *self, const GwOptions *options)
{
  g_autofree char *pattern = g_strdup_printf ("*/user-%" G_GINT64_FORMAT ".journal", options->uid);

  for (guint i = 0; options->user && i < self->files->len; i++)
    {
      const GwFile *file = self->files->pdata[i];

      if (file->error == 0 && g_pattern_match_simple (pattern, file->path))
        return TRUE;
    }
  return FALSE;
}

static const char *
describe_error (int error)
{
  if (error == EBADMSG || error == EADDRNOTAVAIL || error == EIO)
    return "it is damaged, or is not a journal file ('journalctl --verify' says more)";
  if (error == ENODATA)
    return "it is cut short, or is not a journal file";
  if (error == EPROTONOSUPPORT)
    return "it needs a newer libsystemd";
  return g_strerror (error);
}

/* Says what could not be read. Returns whether that is nothing. */
gboolean
gw_journal_report_problems (const GwJournal *self, const GwOptions *options)
{
  gboolean needs_all = !has_all_of_user (self, options);
  const char *forbidden = NULL;

  for (guint i = 0; i < self->files->len; i++)
    {
      const GwFile *file = self->files->pdata[i];

      if (file->error == EACCES && needs_all)
        forbidden = forbidden ?: file->path;
      else if (file->error != 0 && file->error != EACCES)
        gw_complain ("cannot read %s%s: %s", file->fd >= 0 ? "all of " : "", file->path,
                     describe_error (file->error));
    }

  if (forbidden != NULL)
    gw_complain ("no permission to read %s; run this as root, or join the group systemd-journal",
                 forbidden);
  return forbidden == NULL && !gw_journal_is_damaged (self);
}
