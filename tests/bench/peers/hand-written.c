/* SPDX-License-Identifier: MIT */

/* hand-written HOOKS: a service as GLib programs usually write one. It prints when its first hook
 * ran. It writes no records, extends no timeout and keeps no deadline. */

#include <gio/gio.h>
#include <glib-unix.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

static gint64 first_hook_at;

static void
hook (gpointer data)
{
  if (first_hook_at == 0)
    first_hook_at = g_get_monotonic_time ();
}

static gboolean
on_signal (gpointer loop)
{
  sd_notify (FALSE, "STOPPING=1");
  g_main_loop_quit (loop);
  return G_SOURCE_CONTINUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  g_autoptr (GCancellable) running = g_cancellable_new ();
  GSList *hooks = NULL;

  for (gint64 i = g_ascii_strtoll (argv[1], NULL, 10); i > 0; i--)
    hooks = g_slist_prepend (hooks, NULL);
  g_unix_signal_add (SIGTERM, on_signal, loop);
  g_unix_signal_add (SIGINT, on_signal, loop);
  sd_notify (FALSE, "READY=1");
  g_main_loop_run (loop);

  g_cancellable_cancel (running);
  g_slist_free_full (hooks, hook);
  printf ("%" G_GINT64_FORMAT "\n", first_hook_at);
  return 0;
}
