/* SPDX-License-Identifier: MIT */

/* An HTTP server that restarts and upgrades without losing a request.
 *
 *   http-server --listen 127.0.0.1:8080
 *   curl 'http://127.0.0.1:8080/work?ms=3000&bytes=100'
 *   curl http://127.0.0.1:8080/health
 *
 * Under systemd, `gracewell upgrade PID` replaces it while it serves.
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

/* Stands for a slow start, such as filling a cache. It runs on a thread, and a stop cuts it short. */
static gboolean
warm_up (GracewellWork *work, gpointer duration, GError **error)
{
  gint64 began = g_get_monotonic_time ();
  GTimeSpan left;

  while ((left = *(GTimeSpan *) duration - (g_get_monotonic_time () - began)) > 0)
    {
      if (g_cancellable_set_error_if_cancelled (gracewell_work_get_cancellable (work), error))
        return FALSE;
      g_usleep (MIN (left, 20 * G_TIME_SPAN_MILLISECOND));
    }

  return TRUE;
}

static gboolean
listen_at (GracewellServer *server,
           SoupServer *soup,
           const char *address,
           const char *certificate_path,
           GError **error)
{
  if (certificate_path == NULL)
    return gracewell_server_listen (server, "http", address, error) != NULL;

  g_autoptr (GTlsCertificate) certificate =
      g_tls_certificate_new_from_files (certificate_path, certificate_path, error);

  if (certificate == NULL)
    {
      g_prefix_error (error, "Cannot load a certificate and its key from %s: ", certificate_path);
      return FALSE;
    }

  soup_server_set_tls_certificate (soup, certificate);
  return gracewell_soup_listen_https (server, "http", address, error) != NULL;
}

static int
serve (const char *address, const char *certificate_path, GTimeSpan warm_up_time)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (SoupServer) soup = soup_server_new (NULL, NULL);
  GracewellServer *server = gracewell_soup_attach (lifecycle, soup);
  g_autoptr (GError) error = NULL;

  gracewell_lifecycle_enable_upgrades (lifecycle);
  soup_server_add_handler (soup, "/work", work, NULL, NULL);
  gracewell_soup_add_health (server, "/health");
  if (!listen_at (server, soup, address, certificate_path, &error))
    gracewell_lifecycle_fail (lifecycle, error);

  if (warm_up_time > 0)
    gracewell_hook_set_flags (gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, "warm up",
                                                      warm_up, &warm_up_time, NULL),
                              GRACEWELL_HOOK_FLAGS_THREAD);

  return gracewell_lifecycle_run (lifecycle);
}

int
main (int argc, char **argv)
{
  g_autofree char *address = NULL;
  g_autofree char *certificate_path = NULL;
  g_autofree char *warm_up_text = NULL;
  const GOptionEntry options[] = {
    { "listen", 'l', 0, G_OPTION_ARG_FILENAME, &address,
      "Where to listen without a socket unit: 8080, 127.0.0.1:8080, /path or @name", "ADDRESS" },
    { "certificate", 'c', 0, G_OPTION_ARG_FILENAME, &certificate_path,
      "Serve HTTPS, with the certificate and key in this file", "PEM" },
    { "warm-up", 'w', 0, G_OPTION_ARG_STRING, &warm_up_text,
      "Take this long to start, such as 500ms", "TIME" },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) parser = g_option_context_new ("- serve /work and /health");
  g_autoptr (GError) error = NULL;
  GTimeSpan warm_up_time = 0;

  setlocale (LC_ALL, "");
  g_option_context_add_main_entries (parser, options, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, &error) || argc > 1 ||
      (warm_up_text != NULL && !gracewell_time_span_parse (warm_up_text, &warm_up_time, &error)))
    {
      g_printerr ("%s\n", error != NULL ? error->message : "Give the address with --listen");
      return 2;
    }

  memset (filler, 'x', sizeof filler);
  return serve (address, certificate_path, warm_up_time);
}
