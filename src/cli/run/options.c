/* SPDX-License-Identifier: MIT */

#include "run/options.h"

#include "run/words.h"

#include <signal.h>

/* The manager's own default for a start and for a stop. */
#define DEFAULT_TIMEOUT (90 * G_TIME_SPAN_SECOND)

static void
free_command (gpointer data)
{
  GwCommand *command = data;

  g_free (command->text);
  g_strfreev (command->argv);
  g_free (command);
}

static gboolean
add_command (const char *option, const char *value, gpointer data, GError **error)
{
  GwRunOptions *self = data;
  GPtrArray *commands = g_str_equal (option, "--ready-when")    ? self->ready_when
                        : g_str_equal (option, "--before-stop") ? self->before_stop
                                                                : self->after_stop;
  GwCommand *command = g_new0 (GwCommand, 1);

  command->text = g_strstrip (g_strdup (value));
  g_ptr_array_add (commands, command);
  if (g_shell_parse_argv (value, NULL, &command->argv, error))
    return TRUE;

  g_prefix_error (error, "%s: ", option);
  return FALSE;
}

static gboolean
set_span (const char *option, const char *value, gpointer data, GError **error)
{
  GwRunOptions *self = data;
  GTimeSpan *span = g_str_equal (option, "--ready-timeout")  ? &self->ready_timeout
                    : g_str_equal (option, "--kill-timeout") ? &self->kill_timeout
                    : g_str_equal (option, "--hook-timeout") ? &self->hook_timeout
                    : g_str_equal (option, "--stop-timeout") ? &self->stop_timeout
                                                             : &self->stop_delay;

  if (!gracewell_time_span_parse (value, span, error))
    {
      g_prefix_error (error, "%s: ", option);
      return FALSE;
    }

  /* As in unit files, a timeout of 0 is none. */
  if (*span == 0 && span != &self->stop_delay)
    *span = GRACEWELL_FOREVER;
  return TRUE;
}

static gboolean
set_signal (const char *option, const char *value, gpointer data, GError **error)
{
  GwRunOptions *self = data;

  self->stop_signal = gw_parse_signal (value);
  if (self->stop_signal != 0 && self->stop_signal != SIGSTOP && self->stop_signal != SIGCHLD)
    return TRUE;

  g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
               "--signal: '%s' is not a signal that can end a program, such as TERM, SIGQUIT or 2",
               value);
  return FALSE;
}

/* Values are taken as file names are: as bytes, whatever the locale. */
#define VALUE(name, func, help, kind)                                        \
  {                                                                          \
    name, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, func, help, kind \
  }

static GOptionContext *
new_context (GwRunOptions *self)
{
  const GOptionEntry entries[] = {
    VALUE ("ready-when", add_command, "Poll COMMAND, and be ready once it succeeds", "COMMAND"),
    { "notify", 0, 0, G_OPTION_ARG_NONE, &self->notify, "Be ready once PROGRAM sends READY=1" },
    VALUE ("before-stop", add_command, "Run COMMAND while PROGRAM is still up", "COMMAND"),
    VALUE ("after-stop", add_command, "Run COMMAND once PROGRAM has ended", "COMMAND"),
    VALUE ("signal", set_signal, "Stop PROGRAM with SIGNAL (TERM)", "SIGNAL"),
    VALUE ("ready-timeout", set_span, "Wait this long for readiness (90s)", "TIME"),
    VALUE ("hook-timeout", set_span, "Kill a stop's command after this long (90s)", "TIME"),
    VALUE ("kill-timeout", set_span, "Kill PROGRAM this long after its signal (90s)", "TIME"),
    VALUE ("stop-delay", set_span, "Leave PROGRAM up this long into a stop (0)", "TIME"),
    VALUE ("stop-timeout", set_span, "End the whole stop within this long (25min)", "TIME"),
    G_OPTION_ENTRY_NULL,
  };
  GOptionContext *context = g_option_context_new ("-- PROGRAM [ARG...]");
  GOptionGroup *group = g_option_group_new ("run", NULL, NULL, self, NULL);

  g_option_group_add_entries (group, entries);
  g_option_context_set_main_group (context, group);
  g_option_context_set_strict_posix (context, TRUE);
  g_option_context_set_summary (context, "Run an unmodified program with hooks around its stop.");
  g_option_context_set_description (
      context, "Options that take a COMMAND can be repeated. It is split into words as a shell\n"
               "would, but no shell runs it. It finds GRACEWELL_REASON and GRACEWELL_PROGRAM_PID\n"
               "in its environment. A TIME is spelled as in a unit file: 90, 500ms, '1min 30s'.\n"
               "See gracewell-run(1).");
  return context;
}

/* @self needs clearing afterwards, even on failure. */
gboolean
gw_run_options_parse (GwRunOptions *self, char **argv, GError **error)
{
  g_autoptr (GOptionContext) context = new_context (self);
  g_auto (GStrv) words = g_strdupv (argv);

  *self = (GwRunOptions){
    .ready_when = g_ptr_array_new_with_free_func (free_command),
    .before_stop = g_ptr_array_new_with_free_func (free_command),
    .after_stop = g_ptr_array_new_with_free_func (free_command),
    .stop_signal = SIGTERM,
    .ready_timeout = DEFAULT_TIMEOUT,
    .kill_timeout = DEFAULT_TIMEOUT,
    .hook_timeout = GW_UNSET,
    .stop_timeout = GW_UNSET,
    .stop_delay = GW_UNSET,
  };
  if (!g_option_context_parse_strv (context, &words, error))
    return FALSE;

  char **program = words + 1 + (g_strcmp0 (words[1], "--") == 0);

  if (program[0] == NULL)
    {
      g_set_error_literal (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "A program is needed");
      return FALSE;
    }

  self->program = (GwCommand){ g_path_get_basename (program[0]), g_strdupv (program) };
  return TRUE;
}

void
gw_run_options_clear (GwRunOptions *self)
{
  g_free (self->program.text);
  g_strfreev (self->program.argv);
  g_ptr_array_unref (self->ready_when);
  g_ptr_array_unref (self->before_stop);
  g_ptr_array_unref (self->after_stop);
}
