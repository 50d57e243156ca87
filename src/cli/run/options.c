/* SPDX-License-Identifier: MIT */

#include "run/options.h"

#include "base/signal-name.h"

#include <signal.h>

static void
free_command (gpointer data)
{
  GwCommand *command = data;

  g_free (command->text);
  g_strfreev (command->argv);
  g_free (command);
}

static GPtrArray *
options_find_commands (GwRunOptions *self, const char *option)
{
  if (g_str_equal (option, "--ready-when"))
    return self->ready_when;
  if (g_str_equal (option, "--before-stop"))
    return self->before_stop;
  return self->after_stop;
}

static GTimeSpan *
options_find_span (GwRunOptions *self, const char *option)
{
  if (g_str_equal (option, "--ready-timeout"))
    return &self->ready_timeout;
  if (g_str_equal (option, "--kill-timeout"))
    return &self->kill_timeout;
  if (g_str_equal (option, "--hook-timeout"))
    return &self->hook_timeout;
  if (g_str_equal (option, "--stop-timeout"))
    return &self->stop_timeout;
  return &self->stop_delay;
}

static gboolean
add_command (const char *option, const char *value, gpointer data, GError **error)
{
  GwRunOptions *self = data;
  GPtrArray *commands = options_find_commands (self, option);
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
  GTimeSpan *span = options_find_span (self, option);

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

  self->stop_signal = gw_signal_from_string (value);
  if (self->stop_signal != 0 && self->stop_signal != SIGSTOP && self->stop_signal != SIGCHLD)
    return TRUE;

  g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
               "--signal: '%s' is not a signal that can end a program, such as TERM, SIGQUIT or 2",
               value);
  return FALSE;
}

/* Values are taken as file names are: as bytes, whatever the locale. */
#define VALUE(name, func, help, kind) \
  { name, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, func, help, kind }

static GOptionContext *
new_context (GwRunOptions *self)
{
  const GOptionEntry entries[] = {
    VALUE ("ready-when", add_command, "Poll COMMAND, and be ready once it succeeds", "COMMAND"),
    { "notify", 0, 0, G_OPTION_ARG_NONE, &self->notify, "Be ready once PROGRAM sends READY=1" },
    VALUE ("before-stop", add_command, "Run COMMAND while PROGRAM is still up", "COMMAND"),
    VALUE ("after-stop", add_command, "Run COMMAND once PROGRAM has ended", "COMMAND"),
    VALUE ("signal", set_signal, "Stop PROGRAM with SIGNAL, not the one received", "SIGNAL"),
    { "pid-file", 0, 0, G_OPTION_ARG_FILENAME, &self->pid_file,
      "Wait for PATH, and follow the process that it names", "PATH" },
    VALUE ("ready-timeout", set_span, "Wait this long for readiness", "TIME"),
    VALUE ("hook-timeout", set_span, "Kill a stop's command after this long", "TIME"),
    VALUE ("kill-timeout", set_span, "Kill PROGRAM this long after its signal", "TIME"),
    VALUE ("stop-delay", set_span, "Keep PROGRAM up this long into a stop", "TIME"),
    VALUE ("stop-timeout", set_span, "End the whole stop within this long", "TIME"),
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
               "By default a step gets 90s, or as long as the unit grants if that is more.\n"
               "See gracewell-run(1).");
  return context;
}

/* The variable wins over the option. A bad value is for the lifecycle to report. */
static void
options_read_stop_delay (GwRunOptions *self)
{
  const char *text = g_getenv (GW_STOP_DELAY_VARIABLE);

  self->has_stop_delay_variable =
      text != NULL && gracewell_time_span_parse (text, &self->stop_delay, NULL);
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
    .ready_timeout = GW_UNSET,
    .kill_timeout = GW_UNSET,
    .hook_timeout = GW_UNSET,
    .stop_timeout = GW_UNSET,
  };
  if (!g_option_context_parse_strv (context, &words, error))
    return FALSE;

  options_read_stop_delay (self);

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
  g_free (self->pid_file);
  g_ptr_array_unref (self->ready_when);
  g_ptr_array_unref (self->before_stop);
  g_ptr_array_unref (self->after_stop);
}

/* Returns whether the PID file is a condition of readiness. A program that says when it is ready
 * may write one only for an upgrade. */
gboolean
gw_run_options_await_pid_file (const GwRunOptions *self)
{
  return self->pid_file != NULL && !self->notify;
}

/* Returns whether something has to come between a stop signal and the program. */
gboolean
gw_run_options_delay_signal (const GwRunOptions *self)
{
  return self->before_stop->len > 0 || self->stop_delay > 0 || self->stop_signal != 0;
}
