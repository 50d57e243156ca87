/* SPDX-License-Identifier: MIT */

/* One service twice: as GLib programs are written by hand, and ported to the library with its
 * default settings.
 *
 *   port-puppet by-hand|ported LOG [KEY=VALUE...]
 *
 * It appends a line to LOG for each thing that it does. Only its first run misbehaves.
 *
 *   start=SECONDS    how long it takes to start, or "fail"
 *   save=SECONDS     how long its cleanup takes
 *   deaf=1           it logs no reload
 *   status=N         what it exits with
 *   on-usr1=WHAT     "exit", "crash" or "freeze" */

#include <glib-unix.h>
#include <gracewell.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

static const char *log_path;
static char **wishes; /* (nullable) */

static GMainLoop *loop;               /* by hand */
static GracewellLifecycle *lifecycle; /* ported */

static const char *
get_wish (const char *key, const char *fallback)
{
  return g_environ_getenv (wishes, key) ?: fallback;
}

static int
get_status (void)
{
  return (int) g_ascii_strtoll (get_wish ("status", "0"), NULL, 10);
}

static void
write_log (const char *line)
{
  FILE *stream = fopen (log_path, "ae");

  g_assert (stream != NULL);
  fprintf (stream, "%s\n", line);
  fclose (stream);
}

static void
work_for (const char *seconds)
{
  g_usleep ((gulong) (g_ascii_strtod (seconds, NULL) * G_USEC_PER_SEC));
}

static gboolean
start (GracewellWork *work, gpointer data, GError **error)
{
  write_log ("started");
  work_for (get_wish ("start", "0"));
  if (g_str_equal (get_wish ("start", "0"), "fail"))
    return FALSE;

  write_log ("up");
  return TRUE;
}

static gboolean
reload (GracewellWork *work, gpointer data, GError **error)
{
  work_for ("0.2");
  if (get_wish ("deaf", NULL) == NULL)
    write_log ("reloaded");
  return TRUE;
}

static gboolean
save (GracewellWork *work, gpointer data, GError **error)
{
  work_for (get_wish ("save", "0.2"));
  write_log ("saved");
  return TRUE;
}

static gboolean
quit (gpointer data)
{
  if (lifecycle != NULL)
    gracewell_lifecycle_stop (lifecycle, "Asked to");
  else
    g_main_loop_quit (loop);
  return G_SOURCE_CONTINUE;
}

static gboolean
misbehave (gpointer data)
{
  const char *what = get_wish ("on-usr1", "exit");

  if (g_str_equal (what, "crash"))
    abort ();
  if (g_str_equal (what, "freeze"))
    work_for ("1000");
  return quit (NULL);
}

static gboolean
reload_by_hand (gpointer data)
{
  sd_notifyf (FALSE, "RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time ());
  reload (NULL, NULL, NULL);
  sd_notify (FALSE, "READY=1");
  return G_SOURCE_CONTINUE;
}

static gboolean
ping (gpointer data)
{
  sd_notify (FALSE, "WATCHDOG=1");
  return G_SOURCE_CONTINUE;
}

static int
run_by_hand (void)
{
  uint64_t watchdog_usec;

  loop = g_main_loop_new (NULL, FALSE);
  g_unix_signal_add (SIGTERM, quit, NULL);
  g_unix_signal_add (SIGINT, quit, NULL);
  g_unix_signal_add (SIGHUP, reload_by_hand, NULL);
  g_unix_signal_add (SIGUSR1, misbehave, NULL);
  if (sd_watchdog_enabled (FALSE, &watchdog_usec) > 0)
    g_timeout_add (watchdog_usec / 2000, ping, NULL);

  if (!start (NULL, NULL, NULL))
    return EXIT_FAILURE;

  sd_notify (FALSE, "READY=1");
  g_main_loop_run (loop);
  save (NULL, NULL, NULL);
  return get_status ();
}

static int
run_ported (void)
{
  lifecycle = gracewell_lifecycle_new ();
  g_unix_signal_add (SIGUSR1, misbehave, NULL);
  gracewell_hook_set_undo (
      gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, "start", start, NULL, NULL), save,
      NULL, NULL);
  gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_RELOAD, "reload", reload, NULL, NULL);
  gracewell_lifecycle_set_exit_status (lifecycle, get_status ());
  return gracewell_lifecycle_run (lifecycle);
}

int
main (int argc, char **argv)
{
  log_path = argv[2];
  if (!g_file_test (log_path, G_FILE_TEST_EXISTS))
    wishes = argv + 3;

  return g_str_equal (argv[1], "ported") ? run_ported () : run_by_hand ();
}
