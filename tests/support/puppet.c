/* SPDX-License-Identifier: MIT */

/* A program that does with a lifecycle whatever its arguments say. Each argument is a script:
 *
 *   main ACTION...                        in main, before the lifecycle is run
 *   after ACTION...                       in main, after it
 *   loop ACTION...                        in a callback of the loop, once the lifecycle is running
 *   thread ACTION...                      on a thread, from then
 *   STAGE NAME [SETTING...] [ACTION...]   a hook, which prints "NAME began" and "NAME returned"
 *
 * The stages are start, job, reload, pre-stop, drain and stop. The settings are thread, concurrent,
 * optional, fatal, undo, priority=N and timeout=SPAN. The actions are in puppet-*.c. */

#include "drive.h"

#include "puppet.h"

#include <stdio.h>
#include <stdlib.h>

GracewellLifecycle *lifecycle;

static GPtrArray *scripts;

static int
find_nick (GType type, const char *nick)
{
  g_autoptr (GTypeClass) class = g_type_class_ref (type);
  gboolean is_enum = G_IS_ENUM_CLASS (class);
  GEnumValue *value = is_enum ? g_enum_get_value_by_nick (G_ENUM_CLASS (class), nick) : NULL;
  GFlagsValue *flag = is_enum ? NULL : g_flags_get_value_by_nick (G_FLAGS_CLASS (class), nick);

  return value != NULL ? value->value : flag != NULL ? (int) flag->value : -1;
}

int
parse_enum (GType type, const char *nick)
{
  int value = find_nick (type, nick);

  g_assert_cmpint (value, >=, 0);
  return value;
}

GTimeSpan
parse_span (const char *text)
{
  GTimeSpan span;

  g_assert_true (gracewell_time_span_parse (text, &span, NULL));
  return span;
}

static gboolean
run_hook (GracewellWork *work, gpointer data, GError **error)
{
  g_print ("%.60s began\n", gracewell_work_get_name (work));

  gboolean succeeded = act (data, work, error);

  g_print ("%.60s returned\n", gracewell_work_get_name (work));
  return succeeded;
}

static gboolean
run_undo (GracewellWork *work, gpointer data, GError **error)
{
  g_assert_false (g_cancellable_is_cancelled (gracewell_work_get_cancellable (work)));
  g_print ("%s undone\n", gracewell_work_get_name (work));
  return TRUE;
}

static void
add_hook (char **words)
{
  g_autofree char *name = expand (words[1]);
  g_autoptr (GStrvBuilder) actions = g_strv_builder_new ();
  GracewellHookFlags flags = GRACEWELL_HOOK_FLAGS_NONE;
  GTimeSpan timeout = 0;
  int priority = 0;

  for (char **word = words + 2; *word != NULL; word++)
    if (find_nick (GRACEWELL_TYPE_HOOK_FLAGS, *word) > 0)
      flags |= find_nick (GRACEWELL_TYPE_HOOK_FLAGS, *word);
    else if (g_str_has_prefix (*word, "priority="))
      priority = (int) g_ascii_strtoll (strchr (*word, '=') + 1, NULL, 10);
    else if (g_str_has_prefix (*word, "timeout="))
      timeout = parse_span (strchr (*word, '=') + 1);
    else if (!g_str_equal (*word, "undo"))
      g_strv_builder_add (actions, *word);

  g_autoptr (GracewellHook) hook =
      gracewell_hook_new (parse_enum (GRACEWELL_TYPE_STAGE, words[0]), name, run_hook,
                          g_strv_builder_end (actions), (GDestroyNotify) g_strfreev);

  gracewell_hook_set_flags (hook, flags);
  gracewell_hook_set_priority (hook, priority);
  if (timeout > 0)
    gracewell_hook_set_timeout (hook, timeout);
  if (g_strv_contains ((const char **) words + 2, "undo"))
    gracewell_hook_set_undo (hook, run_undo, NULL, NULL);
  g_assert_true (gracewell_lifecycle_add_hook (lifecycle, hook, NULL));
}

static gboolean
act_on_loop (gpointer data)
{
  act (data, NULL, NULL);
  return G_SOURCE_REMOVE;
}

static gpointer
act_on_thread (gpointer data)
{
  [[maybe_unused]] g_autoptr (GracewellLifecycle) kept = lifecycle;
  g_auto (GStrv) actions = data;

  act (actions, NULL, NULL);
  return NULL;
}

static void
on_phase (GObject *object, GParamSpec *pspec, gpointer data)
{
  if (gracewell_lifecycle_get_phase (lifecycle) == GRACEWELL_PHASE_STARTING)
    return;

  g_signal_handlers_disconnect_by_func (object, on_phase, data);
  for (guint i = 0; i < scripts->len; i++)
    {
      char **words = scripts->pdata[i];
      pthread_t thread;

      if (g_str_equal (words[0], "loop"))
        g_idle_add (act_on_loop, words + 1);
      else if (g_str_equal (words[0], "thread") && g_object_ref (lifecycle) != NULL &&
               pthread_create (&thread, NULL, act_on_thread, g_strdupv (words + 1)) == 0)
        pthread_detach (thread);
    }
}

static void
on_stopping (GracewellLifecycle *object, const GracewellCause *cause, gpointer data)
{
  g_autofree char *reason = g_enum_to_string (GRACEWELL_TYPE_REASON, cause->reason);

  g_print ("stopping: %s\n", reason + strlen ("GRACEWELL_REASON_"));
}

static void
on_hook_failed (GracewellLifecycle *object, const char *name, const GError *error, gpointer data)
{
  g_print ("failed: %.60s: %.200s\n", name, error->message);
}

/* Whole lines, and no conversion to the locale's character set. */
static void
print (const char *text)
{
  g_assert_cmpint (write (STDOUT_FILENO, text, strlen (text)), >, 0);
}

static gboolean
set_up (char **words)
{
  const char *const later[] = { "after", "loop", "thread", NULL };

  if (g_str_equal (words[0], "main"))
    return act (words + 1, NULL, NULL);
  if (!g_strv_contains (later, words[0]))
    add_hook (words);
  return TRUE;
}

int
main (int argc, char **argv)
{
  g_autoptr (GPtrArray) own_scripts = scripts =
      g_ptr_array_new_with_free_func ((GDestroyNotify) g_strfreev);
  g_autoptr (GracewellLifecycle) own_lifecycle = lifecycle = gracewell_lifecycle_new ();

  g_set_print_handler (print);
  g_signal_connect (own_lifecycle, "notify::phase", G_CALLBACK (on_phase), NULL);
  g_signal_connect (own_lifecycle, "stopping", G_CALLBACK (on_stopping), NULL);
  g_signal_connect (own_lifecycle, "hook-failed", G_CALLBACK (on_hook_failed), NULL);

  for (int i = 1; i < argc; i++)
    {
      char **words;

      g_assert_true (g_shell_parse_argv (argv[i], NULL, &words, NULL));
      g_ptr_array_add (own_scripts, words);
      if (!set_up (words))
        return EXIT_FAILURE;
    }

  int status = drive_lifecycle (own_lifecycle);

  for (guint i = 0; i < own_scripts->len; i++)
    if (g_str_equal (*(char **) own_scripts->pdata[i], "after"))
      act ((char **) own_scripts->pdata[i] + 1, NULL, NULL);
  return status;
}
