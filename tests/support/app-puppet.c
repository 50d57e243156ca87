/* SPDX-License-Identifier: MIT */

/* An application for the tests; built with WITH_GTK, it has a window. It prints each event, takes
 * its traits from the words of $TRAITS, and obeys the lines on stdin. */

#include <glib-unix.h>
#include <gracewell.h>
#include <stdio.h>

#ifdef WITH_GTK
#include <gtk/gtk.h>
#endif

static GracewellLifecycle *lifecycle;
static GApplication *application;
static GracewellWork *waiting; /* the hook that goes on until the line "go" */
static GObject *command_line;
static GMainLoop *dialog;

static gboolean
has (const char *trait)
{
  g_auto (GStrv) traits = g_strsplit (g_getenv ("TRAITS"), " ", -1);

  return g_strv_contains ((const char *const *) traits, trait);
}

static void
say (const char *event)
{
  g_print ("%s\n", event);
}

/* The traits wait-NAME and fail-NAME say what the hook of that name does. Every hook fails while
 * the file $BROKEN exists. */
static gboolean
run_hook (GracewellWork *work, gpointer data, GError **error)
{
  g_autofree char *wait = g_strconcat ("wait-", gracewell_work_get_name (work), NULL);
  g_autofree char *fail = g_strconcat ("fail-", gracewell_work_get_name (work), NULL);

  say (gracewell_work_get_name (work));
  if (has (wait))
    waiting = gracewell_work_defer (work);
  return !has (fail) &&
         !(g_getenv ("BROKEN") && g_file_test (g_getenv ("BROKEN"), G_FILE_TEST_EXISTS));
}

/* Runs a nested loop, as a modal dialog does. */
static gboolean
run_dialog (gpointer data)
{
  dialog = g_main_loop_new (NULL, FALSE);
  say ("dialog");
  g_main_loop_run (dialog);
  say ("dialog closed");
  g_clear_pointer (&dialog, g_main_loop_unref);
  return G_SOURCE_REMOVE;
}

static void
on_startup (void)
{
  say ("startup");
  if (has ("startup-dialog"))
    run_dialog (NULL);
}

static void
on_stopping (void)
{
  if (has ("close-dialog"))
    g_main_loop_quit (dialog);
}

#ifdef WITH_GTK
/* Talks to the display until it has gone, without returning to the loop. */
static gboolean
use_display (gpointer data)
{
  say ("busy");
  while (gracewell_lifecycle_get_phase (lifecycle) == GRACEWELL_PHASE_RUNNING)
    gdk_display_sync (gdk_display_get_default ());
  return G_SOURCE_REMOVE;
}
#endif

static void
obey (const char *line)
{
  if (g_str_equal (line, "go"))
    {
      say ("went on");
      gracewell_work_finish (waiting, NULL);
      g_clear_pointer (&waiting, gracewell_work_unref);
    }
  else if (g_str_equal (line, "quit"))
    g_application_quit (application);
  else if (g_str_equal (line, "release"))
    g_application_release (application);
  else if (g_str_equal (line, "dialog"))
    g_idle_add (run_dialog, NULL);
#ifdef WITH_GTK
  else if (g_str_equal (line, "busy"))
    g_idle_add (use_display, NULL);
  else if (g_str_equal (line, "close"))
    gtk_window_close (gtk_application_get_windows (GTK_APPLICATION (application))->data);
#endif
  else
    say (line);
}

static gboolean
on_input (int fd, GIOCondition condition, gpointer data)
{
  char line[64];

  if (fgets (line, sizeof line, stdin) == NULL)
    return G_SOURCE_REMOVE;

  obey (g_strchomp (line));
  return G_SOURCE_CONTINUE;
}

static void
on_activate (void)
{
#ifdef WITH_GTK
  gtk_window_present (GTK_WINDOW (gtk_application_window_new (GTK_APPLICATION (application))));
#endif
  if (has ("hold"))
    g_application_hold (application);
  say ("activate");
}

static int
on_command_line (GApplication *self, GObject *object, gpointer data)
{
  say ("command-line");
  if (has ("hold"))
    g_set_object (&command_line, object);
  on_activate ();
  return has ("status") ? 7 : 0;
}

static void
on_shutdown (void)
{
  say ("shutdown");
  g_clear_object (&command_line);
  if (has ("hang"))
    g_usleep (G_TIME_SPAN_HOUR);
  if (has ("settings"))
    {
      g_autoptr (GSettings) settings = g_settings_new ("org.example.Puppet");

      g_settings_set_boolean (settings, "saved", TRUE);
    }
}

static GApplication *
new_application (void)
{
  GApplicationFlags flags = (has ("service") ? G_APPLICATION_IS_SERVICE : 0) |
                            (has ("command-line") ? G_APPLICATION_HANDLES_COMMAND_LINE : 0) |
                            (has ("replace") ? G_APPLICATION_REPLACE : 0) |
                            (has ("replaceable") ? G_APPLICATION_ALLOW_REPLACEMENT : 0);

#ifdef WITH_GTK
  return G_APPLICATION (gtk_application_new ("org.example.Puppet", flags));
#else
  return g_application_new ("org.example.Puppet", flags);
#endif
}

int
main (int argc, char **argv)
{
  lifecycle = gracewell_lifecycle_new ();
  application = new_application ();

  setvbuf (stdin, NULL, _IONBF, 0);
  g_unix_fd_add (STDIN_FILENO, G_IO_IN | G_IO_HUP, on_input, NULL);
  g_signal_connect (lifecycle, "stopping", on_stopping, NULL);
  g_signal_connect (application, "startup", on_startup, NULL);
  g_signal_connect (application, "activate", on_activate, NULL);
  g_signal_connect (application, "command-line", G_CALLBACK (on_command_line), NULL);
  g_signal_connect (application, "shutdown", on_shutdown, NULL);
  gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, "load", run_hook, NULL, NULL);
  gracewell_lifecycle_on_stop (lifecycle, "cleanup", run_hook, NULL, NULL);
  if (has ("save"))
    gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_PRE_STOP, "save", run_hook, NULL, NULL);
  if (has ("upgrades"))
    gracewell_lifecycle_enable_upgrades (lifecycle);
  if (has ("linger"))
    g_application_set_inactivity_timeout (application, 1000);
  if (has ("register"))
    g_application_register (application, NULL, NULL);

  int status = gracewell_lifecycle_run_application (lifecycle, application, argc, argv);

  g_clear_object (&application);
  g_clear_object (&lifecycle);
  return status;
}
