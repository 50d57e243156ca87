/* SPDX-License-Identifier: MIT */

/* application FILE: a single-instance application that counts its launches. It stays for ten
 * seconds after the last one, and saves the count before a relaunch can take over. */

#include <gracewell.h>

typedef struct
{
  const char *path;
  guint64 launches;
} State;

static gboolean
save (GracewellWork *work, gpointer user_data, GError **error)
{
  State *state = user_data;
  g_autofree char *text = g_strdup_printf ("%" G_GUINT64_FORMAT "\n", state->launches);

  return state->launches == 0 || g_file_set_contents (state->path, text, -1, error);
}

static void
activate (GApplication *application, State *state)
{
  g_autofree char *text = NULL;

  g_application_hold (application);
  if (state->launches == 0 && g_file_get_contents (state->path, &text, NULL, NULL))
    state->launches = g_ascii_strtoull (text, NULL, 10);
  g_print ("Launch %" G_GUINT64_FORMAT "\n", ++state->launches);
  g_application_release (application);
}

int
main (int argc, char **argv)
{
  if (argc != 2)
    {
      g_printerr ("Usage: application FILE\n");
      return 2;
    }

  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GApplication) application =
      g_application_new ("org.example.Launches", G_APPLICATION_DEFAULT_FLAGS);
  State state = { argv[1], 0 };

  g_application_set_inactivity_timeout (application, 10000);
  g_signal_connect (application, "activate", G_CALLBACK (activate), &state);

  gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_PRE_STOP, "save", save, &state, NULL);
  return gracewell_lifecycle_run_application (lifecycle, application, 1, argv);
}
