/* SPDX-License-Identifier: MIT */

/* Finds the journal's files, and opens each by itself.
 *
 * sd_journal_open() would find them, but it passes in silence over a file that it may not read or
 * that turns out to be damaged, and an audit has to say so. Merging files also costs time for every
 * file at every step, and skips entries when the clocks of two hosts disagree. */

#include "audit/journal/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void
file_free (gpointer data)
{
  GwFile *self = data;

  if (self->fd >= 0)
    close (self->fd);
  g_clear_error (&self->export_error);
  g_free (self->path);
  g_free (self);
}

static GwFile *
add_unopened_file (GPtrArray *files, const char *path, int error)
{
  GwFile *file = g_new (GwFile, 1);

  *file = (GwFile){ .path = g_strdup (path), .fd = -1, .error = error };
  g_ptr_array_add (files, file);
  return file;
}

static GwFile *
add_file (GPtrArray *files, const char *path)
{
  int fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  GwFile *file = add_unopened_file (files, path, fd < 0 ? errno : 0);

  file->fd = fd;
  return file;
}

/* Looks at the start of a file that is not known to be a journal file. A pipe cannot be one. */
static void
file_detect_export (GwFile *self)
{
  static const char signature[] = "LPKSHHRH";
  char start[sizeof signature] = "";

  if (self->fd < 0)
    return;
  if (pread (self->fd, start, strlen (signature), 0) < 0 && errno != ESPIPE)
    gw_file_check (self, -errno);
  else
    self->is_export = !g_str_equal (start, signature);
}

static gboolean
is_journal_name (const char *path)
{
  return g_str_has_suffix (path, ".journal") || g_str_has_suffix (path, ".journal~");
}

/* Whether @path is such as "system.journal.zst", and has not been unpacked. */
static gboolean
is_packed_journal (const char *path)
{
  const char *suffix = strrchr (path, '.');

  if (suffix == NULL ||
      !g_strv_contains ((const char *const[]){ ".gz", ".xz", ".zst", ".bz2", ".lz4", NULL },
                        suffix))
    return FALSE;

  g_autofree char *unpacked = g_strndup (path, suffix - path);

  return is_journal_name (unpacked) && !g_file_test (unpacked, G_FILE_TEST_EXISTS);
}

/* Folders are named MACHINE-ID or MACHINE-ID.NAMESPACE. The default namespace is always read, as
 * the manager's records are there. @machine and @namespace are NULL for any. */
static gboolean
is_wanted_folder (const char *name, const char *machine, const char *namespace)
{
  if (strspn (name, "0123456789abcdef") != 32)
    return machine == NULL && g_str_equal (name, "remote");
  if (machine != NULL && !g_str_has_prefix (name, machine))
    return FALSE;
  return name[32] == '\0' ||
         (name[32] == '.' && (namespace == NULL || g_str_equal (name + 33, namespace)));
}

static void
add_folder (
    GPtrArray *files, const char *path, const char *machine, const char *namespace, int depth)
{
  DIR *folder = opendir (path);
  const struct dirent *entry;

  if (folder == NULL)
    {
      if (errno != ENOENT || machine == NULL)
        add_unopened_file (files, path, errno);
      return;
    }

  while ((entry = readdir (folder)) != NULL)
    {
      g_autofree char *child = g_build_filename (path, entry->d_name, NULL);

      if (is_journal_name (child))
        add_file (files, child)->in_namespace = depth > 0 && strchr (strrchr (path, '/'), '.');
      else if (machine == NULL && is_packed_journal (child))
        file_detect_export (add_file (files, child));
      else if (depth == 0 && is_wanted_folder (entry->d_name, machine, namespace))
        add_folder (files, child, machine, namespace, 1);
    }
  closedir (folder);
}

static void
add_glob (GPtrArray *files, const char *pattern)
{
  glob_t found = {};

  if (glob (pattern, GLOB_NOCHECK | GLOB_BRACE, NULL, &found) != 0)
    file_detect_export (add_file (files, pattern));
  for (gsize i = 0; i < found.gl_pathc; i++)
    file_detect_export (add_file (files, found.gl_pathv[i]));
  globfree (&found);
}

static void
add_standard_input (GPtrArray *files)
{
  GwFile *file = add_unopened_file (files, "standard input", 0);

  file->fd = fcntl (STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  if (file->fd < 0)
    file->error = errno;
  file_detect_export (file);
}

static void
add_own_journal (GPtrArray *files, const char *namespace)
{
  char id[SD_ID128_STRING_MAX] = "";
  sd_id128_t machine;

  if (sd_id128_get_machine (&machine) >= 0)
    sd_id128_to_string (machine, id);
  add_folder (files, "/run/log/journal", "", namespace, 0);
  add_folder (files, "/var/log/journal", id, namespace, 0);
}

/* Returns a GwFile for each file, and for each folder that could not be listed. */
GPtrArray *
gw_files_find (const GwSource *source)
{
  GPtrArray *files = g_ptr_array_new_with_free_func (file_free);
  struct rlimit limit;

  if (getrlimit (RLIMIT_NOFILE, &limit) == 0)
    setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });

  if (gw_source_is_own_journal (source))
    add_own_journal (files, source->namespace);
  if (source->directory != NULL)
    add_folder (files, source->directory, NULL, source->namespace, 0);
  for (char **pattern = source->files; pattern != NULL && *pattern != NULL; pattern++)
    if (g_str_equal (*pattern, "-"))
      add_standard_input (files);
    else
      add_glob (files, *pattern);
  return files;
}

/* Notes the @result of an sd-journal call against the file. Returns whether it is above zero. */
gboolean
gw_file_check (GwFile *self, int result)
{
  if (result < 0)
    g_atomic_int_set (&self->error, -result);
  return result > 0;
}

/* Returns a reader for the calling thread alone, or NULL. */
sd_journal *
gw_file_open (GwFile *self)
{
  sd_journal *journal = NULL;

  if (self->fd < 0 || self->is_export)
    return NULL;

  int fd = fcntl (self->fd, F_DUPFD_CLOEXEC, 3);
  int result = fd < 0 ? -errno : sd_journal_open_files_fd (&journal, &fd, 1, 0);

  if (result < 0 && fd >= 0)
    close (fd);
  if (result >= 0)
    sd_journal_set_data_threshold (journal, 4096);
  gw_file_check (self, result);
  return journal;
}

/* sd-journal drops a file in which it meets damage, and reports that as the end of the entries. */
void
gw_file_check_still_open (GwFile *self, sd_journal *journal)
{
  uint64_t bytes = 0;

  if (sd_journal_get_usage (journal, &bytes) < 0 || bytes == 0)
    gw_file_check (self, -EBADMSG);
}

/* Returns every value that @field has in the file. */
GPtrArray *
gw_file_list_values (GwFile *self, sd_journal *journal, const char *field)
{
  GPtrArray *values = g_ptr_array_new_with_free_func (g_free);
  gsize skip = strlen (field) + 1;
  const void *data;
  size_t size;

  gw_file_check (self, sd_journal_query_unique (journal, field));
  while (gw_file_check (self, sd_journal_enumerate_unique (journal, &data, &size)))
    g_ptr_array_add (values, g_strndup ((const char *) data + skip, size - skip));
  return values;
}

void
gw_journal_match (sd_journal *journal, const char *field, const char *value)
{
  g_autofree char *match = g_strconcat (field, "=", value, NULL);

  if (sd_journal_add_match (journal, match, 0) < 0)
    g_error ("No memory for a journal match");
}
