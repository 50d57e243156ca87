/* SPDX-License-Identifier: MIT */

/* The process has one table of the descriptors that outlive it. It begins with what the manager or
 * a predecessor passed in, and gains what the library binds or keeps. A successor gets all of it.
 *
 * The table only borrows each descriptor, and the program may close one that it inherited for
 * itself. So an entry remembers its file, and counts only while its number still names that file.
 *
 * sd_listen_fds() would not do. The program may have called it first and cleared the environment,
 * and it finds nothing behind a start script that lacks "exec", where $LISTEN_PID names the script.
 */

#include "manager/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

typedef struct
{
  char *name; /* (owned) */
  int fd;
  dev_t device;
  ino_t inode;
  gboolean claimed; /* A part of the library is using it. */
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GArray *entries; /* (element-type Entry); guarded by the lock; in the order of passing */

static Entry *
get_entry (guint index)
{
  return &g_array_index (entries, Entry, index);
}

static gboolean
entry_is_file_of (const Entry *entry, int fd)
{
  struct stat status;

  return fstat (fd, &status) == 0 && status.st_dev == entry->device &&
         status.st_ino == entry->inode;
}

static gboolean
entry_is_open (const Entry *entry)
{
  return entry_is_file_of (entry, entry->fd);
}

static void
append_entry (const char *name, int fd, gboolean claimed)
{
  struct stat status;

  if (fstat (fd, &status) < 0)
    return;

  Entry entry = { g_strdup (name), fd, status.st_dev, status.st_ino, claimed };

  g_array_append_val (entries, entry);
}

/* Whether we got @fd from the process @pid. One that runs as another user cannot be looked into. */
static gboolean
is_shared_with (int fd, guint64 pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%" G_GUINT64_FORMAT "/fd/%d", pid, fd);
  struct stat theirs;

  if (stat (path, &theirs) < 0)
    return errno == EACCES && sd_is_socket (fd, AF_UNSPEC, 0, -1) > 0;

  return entry_is_file_of (&(Entry){ .device = theirs.st_dev, .inode = theirs.st_ino }, fd);
}

static guint64
get_number (GStrv environment, const char *variable)
{
  const char *text = g_environ_getenv (environment, variable);
  guint64 number = 0;

  if (text != NULL)
    g_ascii_string_to_unsigned (text, 10, 1, G_MAXINT - SD_LISTEN_FDS_START, &number, NULL);
  return number;
}

static void
append_inherited (GStrv environment)
{
  guint64 pid = get_number (environment, "LISTEN_PID");
  int count = MIN (get_number (environment, "LISTEN_FDS"), (guint64) sysconf (_SC_OPEN_MAX));
  g_auto (GStrv) names =
      g_strsplit (g_environ_getenv (environment, "LISTEN_FDNAMES") ?: "", ":", 0);
  gboolean has_names = (int) g_strv_length (names) == count;

  for (int i = 0, fd = SD_LISTEN_FDS_START; i < count; i++, fd++)
    if (pid == (guint64) getpid () || is_shared_with (fd, pid))
      append_entry (has_names ? names[i] : "unknown", fd, FALSE);
}

/* An interpreter loads us late, perhaps after its program has cleared the variables. The kernel
 * still has the environment that the process began with. */
static void
append_inherited_at_exec (void)
{
  g_autoptr (GPtrArray) variables = g_ptr_array_new_null_terminated (1, NULL, TRUE);
  g_autofree char *text = NULL;
  gsize length = 0;

  g_file_get_contents ("/proc/self/environ", &text, &length, NULL);
  for (gsize i = 0; i < length; i += strlen (text + i) + 1)
    g_ptr_array_add (variables, text + i);
  append_inherited ((GStrv) variables->pdata);
}

/* Runs when the library is loaded, before the program can close a descriptor or reuse its number. */
[[gnu::constructor]] static void
note_inherited (void)
{
  entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  if (g_getenv ("LISTEN_FDS") != NULL)
    append_inherited (environ);
  else if (g_getenv ("NOTIFY_SOCKET") != NULL)
    append_inherited_at_exec ();
}

static void
descriptor_free (gpointer data)
{
  GwDescriptor *descriptor = data;

  g_free (descriptor->name);
  g_free (descriptor);
}

static void
descriptor_close_and_free (gpointer data)
{
  close (((GwDescriptor *) data)->fd);
  descriptor_free (data);
}

static GwDescriptor *
descriptor_new (const char *name, int fd)
{
  return g_memdup2 (&(GwDescriptor){ g_strdup (name), fd }, sizeof (GwDescriptor));
}

/* A program with no server reads no queue, and would pass on one more with each upgrade. */
static gboolean
entry_is_spent_queue (const Entry *entry)
{
  struct pollfd hangup = { .fd = entry->fd };
  int n_bytes = 0;

  return g_str_equal (entry->name, GW_HANDOVER_NAME) && poll (&hangup, 1, 0) > 0 &&
         ioctl (entry->fd, FIONREAD, &n_bytes) == 0 && n_bytes == 0;
}

/* Returns copies of all that a successor inherits, as GwDescriptor, which the array closes. A copy
 * for which there was no room has -1 for its number, and the upgrade must then fail. */
GPtrArray *
gw_descriptors_list_for_successor (void)
{
  GPtrArray *list = g_ptr_array_new_with_free_func (descriptor_close_and_free);

  pthread_mutex_lock (&lock);
  for (guint i = 0; i < entries->len; i++)
    {
      const Entry *entry = get_entry (i);

      if (entry_is_open (entry) && !entry_is_spent_queue (entry))
        g_ptr_array_add (list, descriptor_new (entry->name, fcntl (entry->fd, F_DUPFD_CLOEXEC,
                                                                   SD_LISTEN_FDS_START)));
    }
  pthread_mutex_unlock (&lock);
  return list;
}

/* Returns what was inherited and is not in use, as GwDescriptor. The descriptors are borrowed. */
GPtrArray *
gw_descriptors_list_unclaimed (void)
{
  GPtrArray *list = g_ptr_array_new_with_free_func (descriptor_free);

  pthread_mutex_lock (&lock);
  for (guint i = 0; i < entries->len; i++)
    {
      const Entry *entry = get_entry (i);

      if (!entry->claimed && entry_is_open (entry))
        g_ptr_array_add (list, descriptor_new (entry->name, entry->fd));
    }
  pthread_mutex_unlock (&lock);
  return list;
}

/* Returns how many entries have a name that begins with @prefix. */
guint
gw_descriptors_count (const char *prefix)
{
  guint count = 0;

  pthread_mutex_lock (&lock);
  for (guint i = 0; i < entries->len; i++)
    count += g_str_has_prefix (get_entry (i)->name, prefix);
  pthread_mutex_unlock (&lock);
  return count;
}

/* The table has its own copy of a kept descriptor, which stays open until the program forgets it. */
static gboolean
entry_is_kept (const Entry *entry)
{
  return g_str_has_prefix (entry->name, GW_KEPT_PREFIX);
}

/* Returns how many places the library wants in the store. A stored listener that nobody has asked
 * for will be dropped. Connections take one place, if there is a listener that they can come from. */
guint
gw_descriptors_count_wanted_in_store (void)
{
  gboolean has_connections = FALSE;
  guint count = 0;

  pthread_mutex_lock (&lock);
  for (guint i = 0; i < entries->len; i++)
    {
      const Entry *entry = get_entry (i);

      count += entry_is_kept (entry) ||
               (entry->claimed && g_str_has_prefix (entry->name, GW_LISTENER_PREFIX));
      if (!has_connections && entry->claimed && !entry_is_kept (entry))
        has_connections = sd_is_socket (entry->fd, AF_UNSPEC, SOCK_STREAM, TRUE) > 0;
    }
  pthread_mutex_unlock (&lock);
  return count + has_connections;
}

static const Entry *
find_open_entry (const char *name)
{
  for (guint i = 0; i < entries->len; i++)
    if (g_str_equal (get_entry (i)->name, name) && entry_is_open (get_entry (i)))
      return get_entry (i);

  return NULL;
}

gboolean
gw_descriptors_contain (const char *name)
{
  pthread_mutex_lock (&lock);
  gboolean found = find_open_entry (name) != NULL;
  pthread_mutex_unlock (&lock);

  return found;
}

/* Returns a copy of the descriptor that has @name, or -1 with errno set: ENOENT if there is none. */
int
gw_descriptors_dup (const char *name)
{
  int copy = -1;

  pthread_mutex_lock (&lock);
  const Entry *entry = find_open_entry (name);

  errno = ENOENT;
  if (entry != NULL)
    copy = fcntl (entry->fd, F_DUPFD_CLOEXEC, SD_LISTEN_FDS_START);
  pthread_mutex_unlock (&lock);
  return copy;
}

/* Keeps the inherited descriptors from the program's children, as sd_listen_fds() does. This is
 * not done on loading, since a wrapper passes them on. */
void
gw_descriptors_set_close_on_exec (void)
{
  pthread_mutex_lock (&lock);
  for (guint i = 0; i < entries->len; i++)
    if (entry_is_open (get_entry (i)))
      fcntl (get_entry (i)->fd, F_SETFD, FD_CLOEXEC);
  pthread_mutex_unlock (&lock);
}

/* Adds a descriptor that the library has made. */
void
gw_descriptors_add (const char *name, int fd)
{
  pthread_mutex_lock (&lock);
  append_entry (name, fd, TRUE);
  pthread_mutex_unlock (&lock);
}

static Entry *
find_entry_of_socket (int fd)
{
  for (guint i = 0; i < entries->len; i++)
    if (entry_is_file_of (get_entry (i), fd))
      return get_entry (i);

  return NULL;
}

/* Says that the library uses the socket @fd, which may be a copy of the one in the table. Returns
 * its name there, or NULL if the table does not have it. */
char *
gw_descriptors_claim (int fd)
{
  char *name = NULL;

  pthread_mutex_lock (&lock);
  Entry *entry = find_entry_of_socket (fd);

  if (entry != NULL)
    {
      if (!entry_is_kept (entry))
        entry->fd = fd;
      entry->claimed = TRUE;
      name = g_strdup (entry->name);
    }
  pthread_mutex_unlock (&lock);
  return name;
}

/* Lets a claimed socket be claimed again. The table keeps a copy of @fd open until then. */
void
gw_descriptors_give_back (int fd)
{
  pthread_mutex_lock (&lock);
  Entry *entry = find_entry_of_socket (fd);

  if (entry != NULL && !entry_is_kept (entry))
    {
      entry->fd = fcntl (fd, F_DUPFD_CLOEXEC, SD_LISTEN_FDS_START);
      entry->claimed = FALSE;
    }
  pthread_mutex_unlock (&lock);
}

/* Takes all that has @name out of the table, and closes what is still open. */
void
gw_descriptors_close (const char *name)
{
  pthread_mutex_lock (&lock);
  for (guint i = entries->len; i-- > 0;)
    {
      Entry *entry = get_entry (i);

      if (!g_str_equal (entry->name, name))
        continue;

      if (entry_is_open (entry))
        close (entry->fd);
      g_free (entry->name);
      g_array_remove_index (entries, i);
    }
  pthread_mutex_unlock (&lock);
}
