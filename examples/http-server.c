/* SPDX-License-Identifier: MIT */

/* An HTTP server that restarts without losing a request.
 *
 *   http-server --listen 127.0.0.1:8080
 *   curl 'http://127.0.0.1:8080/work?ms=3000&bytes=100'
 *   curl http://127.0.0.1:8080/health
 */

#include <gracewell-soup.h>
#include <locale.h>

#define MAX_MS 600000
#define MAX_BYTES (1024 * 1024 * 1024)

static char filler[65536];

static gboolean
read_number (SoupServerMessage *msg, GHashTable *query, const char *key, guint64 max, guint64 *out)
{
  const char *text = query != NULL ? g_hash_table_lookup (query, key) : NULL;

  *out = 0;
  if (text == NULL || g_ascii_string_to_unsigned (text, 10, 0, max, out, NULL))
    return TRUE;

  char *why = g_strdup_printf ("%s must be a number from 0 to %" G_GUINT64_FORMAT "\n", key, max);

  soup_server_message_set_status (msg, SOUP_STATUS_BAD_REQUEST, NULL);
  soup_server_message_set_response (msg, "text/plain", SOUP_MEMORY_TAKE, why, strlen (why));
  return FALSE;
}

static gboolean
finish_work (gpointer msg)
{
  soup_server_message_unpause (msg);
  return G_SOURCE_REMOVE;
}

static void
work (SoupServer *soup, SoupServerMessage *msg, const char *path, GHashTable *query, gpointer data)
{
  SoupMessageBody *body = soup_server_message_get_response_body (msg);
  guint64 ms;
  guint64 bytes;

  if (!read_number (msg, query, "ms", MAX_MS, &ms) ||
      !read_number (msg, query, "bytes", MAX_BYTES, &bytes))
    return;

  soup_server_message_set_status (msg, SOUP_STATUS_OK, NULL);
  soup_message_body_set_accumulate (body, FALSE);
  for (guint64 done = 0; done < bytes; done += sizeof filler)
    soup_message_body_append (body, SOUP_MEMORY_STATIC, filler, MIN (sizeof filler, bytes - done));

  if (ms > 0)
    {
      soup_server_message_pause (msg);
      g_timeout_add_full (G_PRIORITY_DEFAULT, ms, finish_work, g_object_ref (msg), g_object_unref);
    }
}

static int
serve (const char *address)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (SoupServer) soup = soup_server_new (NULL, NULL);
  GracewellServer *server = gracewell_soup_attach (lifecycle, soup);
  g_autoptr (GError) error = NULL;

  soup_server_add_handler (soup, "/work", work, NULL, NULL);
  gracewell_soup_add_health (server, "/health");
  if (!gracewell_server_listen (server, "http", address, &error))
    gracewell_lifecycle_fail (lifecycle, error);

  return gracewell_lifecycle_run (lifecycle);
}

int
main (int argc, char **argv)
{
  g_autofree char *address = NULL;
  const GOptionEntry options[] = {
    { "listen", 'l', 0, G_OPTION_ARG_FILENAME, &address,
      "Where to listen without a socket unit: 8080, 127.0.0.1:8080, /path or @name", "ADDRESS" },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) parser = g_option_context_new ("- serve /work and /health");
  g_autoptr (GError) error = NULL;

  setlocale (LC_ALL, "");
  g_option_context_add_main_entries (parser, options, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, &error) || argc > 1)
    {
      g_printerr ("%s\n", error != NULL ? error->message : "Give the address with --listen");
      return 2;
    }

  memset (filler, 'x', sizeof filler);
  return serve (address);
}
