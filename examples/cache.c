/* SPDX-License-Identifier: MIT */

/* A hit counter that loses no hit in a restart or an upgrade.
 *
 * A client sends a word in a datagram, and gets back how often that word has been sent:
 *
 *   cache 127.0.0.1:7071 hits.table
 *   echo home | nc -uw1 127.0.0.1 7071
 *
 * The table lives in a memfd that passes from instance to instance, so two that overlap count in
 * the same memory. The file is for when the service has been stopped altogether.
 */

#include <errno.h>
#include <gracewell.h>
#include <sys/mman.h>

/* A release that changes Table changes this name, and converts what it finds under the old one. */
#define TABLE_NAME "table-1"
#define N_SLOTS 4096
#define WORD_SIZE 56

typedef struct
{
  char words[N_SLOTS][WORD_SIZE];
  guint64 hits[N_SLOTS];
} Table;

typedef struct
{
  GracewellLifecycle *lifecycle;
  const char *path;
  int fd;
  Table *table;
} Cache;

static gboolean
fail (GError **error, const char *what, const char *why)
{
  g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "%s: %s", what, why);
  return FALSE;
}

static gboolean
make_table_from_file (Cache *cache, GError **error)
{
  g_autofree char *saved = NULL;
  gsize size = 0;

  if (g_file_test (cache->path, G_FILE_TEST_EXISTS) &&
      !g_file_get_contents (cache->path, &saved, &size, error))
    return FALSE;
  if (saved != NULL && size != sizeof (Table))
    return fail (error, cache->path, "Not a table of hits");

  cache->fd = memfd_create (TABLE_NAME, MFD_CLOEXEC);
  if (cache->fd < 0 || ftruncate (cache->fd, sizeof (Table)) < 0 ||
      write (cache->fd, saved, size) != (gssize) size)
    return fail (error, "Cannot make the table", g_strerror (errno));
  return gracewell_lifecycle_keep_fd (cache->lifecycle, TABLE_NAME, cache->fd, error);
}

static gboolean
save (GracewellWork *work, gpointer data, GError **error)
{
  Cache *cache = data;

  /* A successor goes on counting, and saves in its turn. */
  return gracewell_lifecycle_has_successor (cache->lifecycle) ||
         g_file_set_contents (cache->path, (char *) cache->table, sizeof (Table), error);
}

static gboolean
load (GracewellWork *work, gpointer data, GError **error)
{
  Cache *cache = data;

  cache->fd = gracewell_lifecycle_dup_kept_fd (cache->lifecycle, TABLE_NAME);
  if (cache->fd < 0 && !make_table_from_file (cache, error))
    return FALSE;

  cache->table = mmap (NULL, sizeof (Table), PROT_READ | PROT_WRITE, MAP_SHARED, cache->fd, 0);
  if (cache->table == MAP_FAILED)
    return fail (error, "Cannot map the table", g_strerror (errno));

  gracewell_lifecycle_on_stop (cache->lifecycle, "save", save, cache, NULL);
  return TRUE;
}

/* Returns the new count, or 0 if the table is full. */
static guint64
count_hit (Table *table, const char *word)
{
  for (guint i = 0; i < N_SLOTS; i++)
    {
      guint slot = (g_str_hash (word) + i) % N_SLOTS;

      if (table->hits[slot] == 0)
        g_strlcpy (table->words[slot], word, WORD_SIZE);
      if (strncmp (table->words[slot], word, WORD_SIZE) == 0)
        return ++table->hits[slot];
    }

  return 0;
}

static void
answer (GracewellServer *server, GSocket *socket, Cache *cache)
{
  g_autoptr (GSocketAddress) client = NULL;
  char word[WORD_SIZE + 1] = "";
  guint64 hits = 0;

  g_socket_set_blocking (socket, FALSE);

  gssize length = g_socket_receive_from (socket, &client, word, WORD_SIZE, NULL, NULL);

  /* During an upgrade, the other instance is counting too. */
  if (length >= 0 && length < WORD_SIZE && lockf (cache->fd, F_LOCK, 0) == 0)
    {
      hits = count_hit (cache->table, g_strstrip (word));
      g_warn_if_fail (lockf (cache->fd, F_ULOCK, 0) == 0);
    }

  g_autofree char *reply = hits > 0 ? g_strdup_printf ("%" G_GUINT64_FORMAT "\n", hits)
                                    : g_strdup ("error: no room for that word\n");

  if (client != NULL)
    g_socket_send_to (socket, client, reply, strlen (reply), NULL, NULL);
}

int
main (int argc, char **argv)
{
  if (argc != 3)
    {
      g_printerr ("Usage: cache ADDRESS FILE\n");
      return 2;
    }

  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GracewellServer) server = gracewell_server_new (lifecycle, "hits");
  g_autoptr (GError) error = NULL;
  Cache cache = { lifecycle, argv[2] };

  gracewell_lifecycle_enable_upgrades (lifecycle);
  gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, "load", load, &cache, NULL);
  g_signal_connect (server, "datagram", G_CALLBACK (answer), &cache);
  if (!gracewell_server_listen_datagram (server, "hits", argv[1], &error))
    gracewell_lifecycle_fail (lifecycle, error);

  return gracewell_lifecycle_run (lifecycle);
}
