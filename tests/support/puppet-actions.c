/* SPDX-License-Identifier: MIT */

/* What the puppet can do with its lifecycle. An action is NAME or NAME=VALUE. A value may have C escapes, and HUGE
 * stands for a megabyte. A script ends at the first action that fails. */

#include "puppet.h"

#include <stdio.h>
#include <unistd.h>

char *
expand (const char *text)
{
  return g_str_equal (text, "HUGE") ? g_strnfill (1 << 20, 'x') : g_strcompress (text);
}

int
number (const Script *script)
{
  return (int) g_ascii_strtoll (script->value, NULL, 10);
}

static GCancellable *
get_cancellable (const Script *script)
{
  if (*script->value == '\0')
    return gracewell_work_get_cancellable (script->work);
  return gracewell_lifecycle_get_cancellable (lifecycle,
                                              parse_enum (GRACEWELL_TYPE_PHASE, script->value));
}

/* Waiting */

static void
await_line (Script *script)
{
  GPollFD fd = { STDIN_FILENO, G_IO_IN, 0 };
  char c = '\0';

  /* ThreadSanitizer holds signals back during a read, but not during a poll. */
  while (c != '\n')
    if (g_poll (&fd, 1, -1) > 0 && read (STDIN_FILENO, &c, 1) != 1)
      return;
}

static void
await_cancel (Script *script)
{
  GCancellable *cancellable = get_cancellable (script);
  GPollFD fd;

  g_assert_true (g_cancellable_make_pollfd (cancellable, &fd));
  while (!g_cancellable_set_error_if_cancelled (cancellable, &script->error))
    g_poll (&fd, 1, -1);
  g_cancellable_release_fd (cancellable);
}

static void
await_cancel_and_go_on (Script *script)
{
  await_cancel (script);
  g_clear_error (&script->error);
}

/* GLib 2.84 keeps a cancellable locked while its handlers run, so a thread that polls its descriptor
 * cannot go on until they have returned. This takes no lock. */
static void
watch_for_cancel (Script *script)
{
  while (!g_cancellable_is_cancelled (get_cancellable (script)))
    g_usleep (G_TIME_SPAN_MILLISECOND);
}

static void
take_time (Script *script)
{
  g_usleep (parse_span (script->value));
}

void
hang (Script *script)
{
  for (;;)
    pause ();
}

static void
hang_in_handler (Script *script)
{
  g_cancellable_connect (get_cancellable (script), G_CALLBACK (hang), NULL, NULL);
}

static void
linger (void)
{
  g_print ("handler began\n");
  await_line (NULL);
  g_print ("handler returned\n");
}

static void
linger_in_handler (Script *script)
{
  g_cancellable_connect (get_cancellable (script), linger, NULL, NULL);
}

static void
await_buffered_line (Script *script)
{
  getchar ();
}

static void
nest_loop_for_ever (Script *script)
{
  for (;;)
    g_main_context_iteration (NULL, TRUE);
}

static void
nest_loop (Script *script)
{
  while (!g_cancellable_is_cancelled (get_cancellable (script)))
    g_main_context_iteration (NULL, TRUE);
}

/* Work */

static gboolean
finish_work (gpointer data)
{
  gracewell_work_finish (data, NULL);
  return G_SOURCE_REMOVE;
}

static void
defer (Script *script)
{
  g_timeout_add_full (G_PRIORITY_DEFAULT, MIN (parse_span (script->value) / 1000, G_MAXINT),
                      finish_work, gracewell_work_defer (script->work),
                      (GDestroyNotify) gracewell_work_unref);
}

static void
progress (Script *script)
{
  gracewell_work_progress (script->work, script->value);
}

static void
hold (Script *script)
{
  script->work = script->hold = gracewell_lifecycle_hold (lifecycle, script->value, NULL);
  g_print (script->hold != NULL ? "holding\n" : "refused\n");
}

static void
fail (Script *script)
{
  script->error = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_NO_SPACE, script->value);
}

static void
give_false (Script *script)
{
  script->failed = TRUE;
}

static gboolean
do_nothing (GracewellWork *work, gpointer data, GError **error)
{
  return TRUE;
}

static void
add_many (Script *script)
{
  for (int i = number (script); i > 0; i--)
    gracewell_lifecycle_on_stop (lifecycle, "trivial", do_nothing, NULL, NULL);
}

static gboolean
use_freed_data (GracewellWork *work, gpointer data, GError **error)
{
  g_assert_not_reached ();
}

static void
add_borrower (Script *script)
{
  gracewell_lifecycle_on_stop (lifecycle, script->value, use_freed_data, script, NULL);
}

/* The lifecycle */

static void
stop (Script *script)
{
  gracewell_lifecycle_stop (lifecycle, script->value);
}

static void
stop_for_parent (Script *script)
{
  gracewell_lifecycle_stop_with_sender (lifecycle, script->value, getppid (), getuid ());
}

static void
report_error (Script *script)
{
  g_autoptr (GError) error = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_FAILED, script->value);

  gracewell_lifecycle_fail (lifecycle, error);
}

static void
set_status (Script *script)
{
  gracewell_lifecycle_set_status (lifecycle, script->value);
}

static void
set_exit_status (Script *script)
{
  gracewell_lifecycle_set_exit_status (lifecycle, number (script));
}

/* The value is WHICH:SPAN. */
static void
set_timeout (Script *script)
{
  g_auto (GStrv) parts = g_strsplit (script->value, ":", 2);

  gracewell_lifecycle_set_timeout (lifecycle, parse_enum (GRACEWELL_TYPE_TIMEOUT, parts[0]),
                                   parse_span (parts[1]));
}

/* The value is NUMBER:ACTION. */
static void
set_signal (Script *script)
{
  g_autoptr (GError) error = NULL;
  int action = parse_enum (GRACEWELL_TYPE_SIGNAL_ACTION, strchr (script->value, ':') + 1);

  if (!gracewell_lifecycle_set_signal (lifecycle, number (script), action, &error))
    g_print ("%s\n", error->message);
}

static void
inhibit_idle (Script *script)
{
  gracewell_lifecycle_inhibit_idle (lifecycle);
}

static void
uninhibit_idle (Script *script)
{
  gracewell_lifecycle_uninhibit_idle (lifecycle);
}

static void
cut (Script *script)
{
  gracewell_lifecycle_count_connections (lifecycle, GRACEWELL_FATE_CUT, number (script));
}

static void
dismiss (Script *script)
{
  gracewell_lifecycle_dismiss (lifecycle);
}

static void
run_again (Script *script)
{
  g_print ("run gave %d\n", gracewell_lifecycle_run (lifecycle));
}

static void
spawn (Script *script)
{
  const char *argv[] = { "/bin/sh", "-c", script->value, NULL };

  g_object_unref (gracewell_lifecycle_spawn (lifecycle, NULL, argv, NULL));
}

static void
set_exit_signal (Script *script)
{
  gracewell_lifecycle_set_exit_signal (lifecycle, number (script));
}

static void
flood_status (Script *script)
{
  for (int i = 1; i <= number (script); i++)
    {
      g_autofree char *text = g_strdup_printf ("step %d", i);

      gracewell_lifecycle_set_status (lifecycle, text);
    }
}

static gpointer
keep_hold (gpointer hold)
{
  hang (NULL);
  return hold;
}

/* Takes a hold, which another thread then keeps for ever. */
static void
pass_hold (Script *script)
{
  pthread_t thread;

  pthread_create (&thread, NULL, keep_hold, gracewell_lifecycle_hold (lifecycle, "passed", NULL));
  pthread_detach (thread);
}

/* The value is the name of a property. */
static void
say_timeout (Script *script)
{
  GTimeSpan timeout;

  g_object_get (lifecycle, script->value, &timeout, NULL);

  g_autofree char *text = gracewell_time_span_to_string (timeout);

  g_print ("%s is %s\n", script->value, text);
}

static const Action lifecycle_actions[] = {
  { "await-line", await_line },
  { "await-cancel", await_cancel },
  { "outwait-cancel", await_cancel_and_go_on },
  { "watch-for-cancel", watch_for_cancel },
  { "sleep", take_time },
  { "hang", hang },
  { "hang-in-handler", hang_in_handler },
  { "linger-in-handler", linger_in_handler },
  { "await-buffered-line", await_buffered_line },
  { "nest-loop", nest_loop },
  { "nest-loop-for-ever", nest_loop_for_ever },
  { "defer", defer },
  { "progress", progress },
  { "hold", hold },
  { "fail", fail },
  { "false", give_false },
  { "add-many", add_many },
  { "add-borrower", add_borrower },
  { "stop", stop },
  { "stop-for-parent", stop_for_parent },
  { "error", report_error },
  { "status", set_status },
  { "exit-status", set_exit_status },
  { "set-timeout", set_timeout },
  { "set-signal", set_signal },
  { "inhibit-idle", inhibit_idle },
  { "uninhibit-idle", uninhibit_idle },
  { "cut", cut },
  { "dismiss", dismiss },
  { "run", run_again },
  { "spawn", spawn },
  { "exit-signal", set_exit_signal },
  { "flood-status", flood_status },
  { "pass-hold", pass_hold },
  { "say-timeout", say_timeout },
  { NULL },
};

static const Action *
find_action (const char *name)
{
  const Action *const tables[] = { lifecycle_actions, process_actions, upgrade_actions };

  for (gsize i = 0; i < G_N_ELEMENTS (tables); i++)
    for (const Action *action = tables[i]; action->name != NULL; action++)
      if (g_str_equal (action->name, name))
        return action;

  g_error ("There is no action '%s'", name);
}

/* A hold lasts until the end of its script. */
gboolean
act (char **actions, GracewellWork *work, GError **error)
{
  Script script = { .work = work };

  for (; *actions != NULL && !script.failed && script.error == NULL; actions++)
    {
      g_auto (GStrv) parts = g_strsplit (*actions, "=", 2);
      g_autofree char *value = expand (parts[1] != NULL ? parts[1] : "");

      script.value = value;
      find_action (parts[0])->func (&script);
    }

  if (script.hold != NULL)
    gracewell_work_finish (script.hold, script.error);
  g_clear_pointer (&script.hold, gracewell_work_unref);
  if (script.error == NULL)
    return !script.failed;

  g_propagate_error (error, script.error);
  return FALSE;
}
