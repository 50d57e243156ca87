/* SPDX-License-Identifier: MIT */

/* counter FILE: a service with state. It loads a count, adds one for each reload, and saves it
 * asynchronously. Saving is the undo of loading, so a start that fails to load overwrites nothing. */

#include <gracewell.h>

typedef struct
{
  GracewellLifecycle *lifecycle;
  GFile *file;
  guint64 count;
} Counter;

static gboolean
load (GracewellWork *work, gpointer user_data, GError **error)
{
  Counter *counter = user_data;
  GCancellable *cancellable = gracewell_work_get_cancellable (work);
  g_autoptr (GError) problem = NULL;
  g_autofree char *text = NULL;

  if (g_file_load_contents (counter->file, cancellable, &text, NULL, NULL, &problem))
    return g_ascii_string_to_unsigned (g_strstrip (text), 10, 0, G_MAXINT64, &counter->count,
                                       error);
  if (g_error_matches (problem, G_IO_ERROR, G_IO_ERROR_NOT_FOUND))
    return TRUE;

  g_propagate_error (error, g_steal_pointer (&problem));
  return FALSE;
}

static void
on_saved (GObject *file, GAsyncResult *result, gpointer user_data)
{
  g_autoptr (GracewellWork) work = user_data;
  g_autoptr (GError) error = NULL;

  g_file_replace_contents_finish (G_FILE (file), result, NULL, &error);
  gracewell_work_finish (work, error);
}

static gboolean
save (GracewellWork *work, gpointer user_data, GError **error)
{
  Counter *counter = user_data;
  char *text = g_strdup_printf ("%" G_GUINT64_FORMAT "\n", counter->count);
  g_autoptr (GBytes) bytes = g_bytes_new_take (text, strlen (text));

  g_file_replace_contents_bytes_async (counter->file, bytes, NULL, FALSE, G_FILE_CREATE_NONE,
                                       gracewell_work_get_cancellable (work), on_saved,
                                       gracewell_work_defer (work));
  return TRUE;
}

static gboolean
count (GracewellWork *work, gpointer user_data, GError **error)
{
  Counter *counter = user_data;
  g_autofree char *status = g_strdup_printf ("Counted to %" G_GUINT64_FORMAT, ++counter->count);

  gracewell_lifecycle_set_status (counter->lifecycle, status);
  return TRUE;
}

int
main (int argc, char **argv)
{
  if (argc != 2)
    {
      g_printerr ("Usage: counter FILE\n");
      return 2;
    }

  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GFile) file = g_file_new_for_path (argv[1]);
  Counter counter = { lifecycle, file, 0 };
  GracewellHook *step;

  step = gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_START, "state", load, &counter, NULL);
  gracewell_hook_set_undo (step, save, &counter, NULL);
  gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_RELOAD, "count", count, &counter, NULL);
  return gracewell_lifecycle_run (lifecycle);
}
