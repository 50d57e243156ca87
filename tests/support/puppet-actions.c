/* SPDX-License-Identifier: MIT */

/* What the puppet can do. An action is NAME or NAME=VALUE. A value may have C escapes, and HUGE
 * stands for a megabyte. A script ends at the first action that fails. */

#include "puppet.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

typedef struct
{
  const char *value;
  GracewellWork *work; /* the script's hold, or else its hook's run */
  GracewellWork *hold;
  GError *error;
  gboolean failed;
} Script;

char *
expand (const char *text)
{
  return g_str_equal (text, "HUGE") ? g_strnfill (1 << 20, 'x') : g_strcompress (text);
}

static int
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

static void
take_time (Script *script)
{
  g_usleep (parse_span (script->value));
}

static void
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

/* The process */

static void
say (Script *script)
{
  g_print ("%s\n", script->value);
}

static void
say_buffered (Script *script)
{
  puts (script->value);
}

static void
notify (Script *script)
{
  sd_notify (FALSE, script->value);
}

static void
leave (Script *script)
{
  exit (number (script));
}

static void
crash (Script *script)
{
  signal (SIGSEGV, SIG_DFL);
  raise (SIGSEGV);
}

static void
raise_signal (Script *script)
{
  kill (getpid (), number (script));
}

static gboolean
on_own_signal (gpointer data)
{
  g_print ("own handler\n");
  return G_SOURCE_CONTINUE;
}

static void
handle_signal (Script *script)
{
  g_unix_signal_add (number (script), on_own_signal, NULL);
}

/* The child gets the signal in the value, or else calls exit(). */
static void
fork_child (Script *script)
{
  int status;

  if (fork () == 0)
    {
      if (number (script) != 0)
        raise (number (script));
      exit (3);
    }

  g_assert_cmpint (wait (&status), >, 0);
  g_print ("child ended with %d\n",
           WIFSIGNALED (status) ? -WTERMSIG (status) : WEXITSTATUS (status));
}

static void
use_up_descriptors (Script *script)
{
  struct rlimit limit;

  getrlimit (RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 64;
  setrlimit (RLIMIT_NOFILE, &limit);
  while (open ("/dev/null", O_RDONLY) >= 0)
    continue;
}

static void
free_descriptors (Script *script)
{
  for (int fd = 48; fd < 64; fd++)
    close (fd);
}

/* No address space can hold such a stack. */
static void
use_up_threads (Script *script)
{
  pthread_attr_t attributes;

  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, G_MAXSSIZE / 2 + 1);
  g_assert_cmpint (pthread_setattr_default_np (&attributes), ==, 0);
  pthread_attr_destroy (&attributes);
}

static void
flood_log (Script *script)
{
  for (int i = number (script); i > 0; i--)
    g_printerr ("noise %d\n", i);
}

static const struct
{
  const char *name;
  void (*func) (Script *script);
} table[] = {
  { "await-line", await_line },
  { "await-cancel", await_cancel },
  { "outwait-cancel", await_cancel_and_go_on },
  { "sleep", take_time },
  { "hang", hang },
  { "hang-in-handler", hang_in_handler },
  { "linger-in-handler", linger_in_handler },
  { "await-buffered-line", await_buffered_line },
  { "nest-loop", nest_loop },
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
  { "say", say },
  { "say-buffered", say_buffered },
  { "notify", notify },
  { "exit", leave },
  { "crash", crash },
  { "raise", raise_signal },
  { "handle-signal", handle_signal },
  { "fork", fork_child },
  { "use-up-descriptors", use_up_descriptors },
  { "free-descriptors", free_descriptors },
  { "use-up-threads", use_up_threads },
  { "flood-log", flood_log },
};

/* A hold lasts until the end of its script. */
gboolean
act (char **actions, GracewellWork *work, GError **error)
{
  Script script = { .work = work };

  for (; *actions != NULL && !script.failed && script.error == NULL; actions++)
    {
      g_auto (GStrv) parts = g_strsplit (*actions, "=", 2);
      g_autofree char *value = expand (parts[1] != NULL ? parts[1] : "");
      gsize i = 0;

      while (!g_str_equal (table[i].name, parts[0]))
        if (++i == G_N_ELEMENTS (table))
          g_error ("There is no action '%s'", parts[0]);
      script.value = value;
      table[i].func (&script);
    }

  if (script.hold != NULL)
    gracewell_work_finish (script.hold, script.error);
  g_clear_pointer (&script.hold, gracewell_work_unref);
  if (script.error == NULL)
    return !script.failed;

  g_propagate_error (error, script.error);
  return FALSE;
}
