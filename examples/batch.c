/* SPDX-License-Identifier: MIT */

/* batch FILE...: a job that prints the SHA-256 of each file, and exits when it is done. A stop lets
 * it finish the file in hand, and a file that cannot be read is the reason for a failed exit. */

#include <gracewell.h>

static gboolean
print_checksums (GracewellWork *work, gpointer user_data, GError **error)
{
  for (char **path = user_data; *path != NULL; path++)
    {
      if (g_cancellable_set_error_if_cancelled (gracewell_work_get_cancellable (work), error))
        return FALSE;
      gracewell_work_progress (work, *path);

      g_autofree char *contents = NULL;
      gsize length;

      if (!g_file_get_contents (*path, &contents, &length, error))
        return FALSE;

      g_autofree char *sum =
          g_compute_checksum_for_data (G_CHECKSUM_SHA256, (guchar *) contents, length);
      g_autofree char *name = g_strescape (*path, NULL);

      g_print ("%s  %s\n", sum, name);
    }

  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  GracewellHook *job = gracewell_lifecycle_on (lifecycle, GRACEWELL_STAGE_JOB, "checksums",
                                               print_checksums, argv + 1, NULL);

  gracewell_hook_set_flags (job, GRACEWELL_HOOK_FLAGS_THREAD);
  return gracewell_lifecycle_run (lifecycle);
}
