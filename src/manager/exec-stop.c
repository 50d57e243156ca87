/* SPDX-License-Identifier: MIT */

/* Only a few common commands are known here. Any other may stop the program and wait for it, which
 * is what ExecStop= is for, so the rules find no fault in it.
 *
 * The text of `sh -c` is cut at its separators and read as a row of commands. Quotes, conditions and
 * loops are not followed: a piece that makes no sense is one more unknown command. */

#include "manager/exec-stop.h"

#include "base/signal-name.h"
#include "base/system.h"
#include "manager/unit-commands.h"

#include <signal.h>
#include <string.h>

#define CHORES "rm|rmdir|unlink|mkdir|touch|mv|ln|chmod|chown|echo|printf|logger"
#define NO_OPS "true|false|:|test|[|[[|cd|set|exit|done|fi"
#define PAUSES "sleep|pidwait|pwait|waitpid|tail"

/* A command, and what it means for those around it. */
typedef struct
{
  GwStopCommand command;
  gboolean waits;    /* it gives time to a stop that it or an earlier command has begun */
  gboolean is_chore; /* it does work that is no part of stopping the program */
} Step;

static gboolean
text_matches (const char *text, const char *pattern)
{
  return g_regex_match_simple (pattern, text, G_REGEX_RAW, 0);
}

static gboolean
words_match (char **words, const char *pattern)
{
  g_autofree char *text = g_strjoinv (" ", words);

  return text_matches (text, pattern);
}

/* Returns the signal that kill, pkill or killall sends, or 0 if a variable names it. */
static int
killer_get_signal (char **words)
{
  for (char **word = words + 1; *word != NULL; word++)
    {
      if (word[1] != NULL && (g_str_equal (*word, "-s") || g_str_equal (*word, "--signal")))
        return gw_signal_from_string (word[1]);
      if (g_str_has_prefix (*word, "--signal="))
        return gw_signal_from_string (*word + strlen ("--signal="));
      if (g_str_has_prefix (*word, "-$") && word[1] != NULL)
        return 0;
      if (**word == '-' && gw_signal_from_string (*word + 1) != 0)
        return gw_signal_from_string (*word + 1);
    }
  return SIGTERM;
}

/* Returns the first signal that start-stop-daemon sends. A schedule overrides --signal. */
static int
daemon_tool_get_signal (char **words)
{
  g_autoptr (GRegex) schedule = g_regex_new (" (?:--retry|-R)[ =]-?(\\w+)/", G_REGEX_RAW, 0, NULL);
  g_autofree char *text = g_strjoinv (" ", words);
  g_autoptr (GMatchInfo) match = NULL;

  if (!g_regex_match (schedule, text, 0, &match))
    return killer_get_signal (words);

  g_autofree char *name = g_match_info_fetch (match, 1);

  return gw_signal_from_string (name);
}

/* For a command that is given a PID, or a file with one. */
static GwStopTarget
find_target_by_pid (const GwUnitSettings *unit, char **words)
{
  g_autofree char *text = g_strjoinv (" ", words);

  if (text_matches (text, " \\$+\\{?MAINPID\\b"))
    return GW_STOP_TARGET_MAIN;
  if (*unit->pid_file != '\0' && strstr (text, unit->pid_file) != NULL)
    return GW_STOP_TARGET_PROGRAM;
  return GW_STOP_TARGET_PID_FILE;
}

/* Whether pkill or killall selects @program. Its pattern is taken for plain text. */
static gboolean
killer_names_program (char **words, char **program)
{
  const char *pattern = words[g_strv_length (words) - 1];
  g_autofree char *wanted = g_path_get_basename (pattern);
  g_autofree char *name = g_path_get_basename (program[0]);
  g_autofree char *whole_line = g_strjoinv (" ", program);

  if (gw_command_is (words, "killall") || words_match (words, " (-x|--exact) "))
    return strncmp (name, wanted, GW_PROCESS_NAME_MAX) == 0;
  if (words_match (words, " (-f|--full) "))
    return strstr (whole_line, pattern) != NULL;
  return strstr (name, pattern) != NULL;
}

static GwStopTarget
find_target_by_name (const GwUnitSettings *unit, char **words)
{
  char **program = gw_unit_get_program (unit);

  if (gw_command_is (words, "pkill") && words_match (words, " (-F|--pidfile)[ =]"))
    return find_target_by_pid (unit, words);
  if (program != NULL && !gw_command_is_shell (program) && killer_names_program (words, program))
    return GW_STOP_TARGET_PROGRAM;
  return GW_STOP_TARGET_UNKNOWN;
}

static Step
step_for_signal (int signal_number, GwStopTarget target, gboolean waits)
{
  Step step = { { GW_STOP_EFFECT_SIGNALS, target, signal_number }, .waits = waits };

  if (signal_number == SIGKILL && gw_stop_command_begins_stop (&step.command))
    step.command.effect = GW_STOP_EFFECT_KILLS;
  return step;
}

/* @words is not empty. */
static Step
step_for_command (const GwUnitSettings *unit, char **words)
{
  if (gw_command_is (words, "kill|pkill|killall") &&
      (words[1] == NULL || words_match (words, " (-|-s |--signal[ =])0 ")))
    return (Step){};
  if (gw_command_is (words, "kill"))
    return step_for_signal (killer_get_signal (words), find_target_by_pid (unit, words), FALSE);
  if (gw_command_is (words, "pkill|killall"))
    return step_for_signal (killer_get_signal (words), find_target_by_name (unit, words),
                            words_match (words, " (-[a-z]*w[a-z]*|--wait)( |$)"));
  if (gw_command_is (words, "start-stop-daemon") && words_match (words, " (--stop|-K)\\b"))
    return step_for_signal (daemon_tool_get_signal (words), find_target_by_pid (unit, words),
                            words_match (words, " (--retry|-R)"));
  if (gw_command_is (words, "nginx") && gw_command_has (words, "quit"))
    return step_for_signal (SIGQUIT, GW_STOP_TARGET_PROGRAM, FALSE);
  if (gw_command_is (words, "apachectl|apache2ctl|httpd") &&
      gw_command_has (words, "graceful-stop"))
    return step_for_signal (SIGWINCH, GW_STOP_TARGET_PROGRAM, FALSE);

  if (gw_command_is (words, PAUSES))
    return (Step){ .waits = TRUE };
  if (gw_command_is (words, NO_OPS))
    return (Step){};

  /* What is written to a file may be an order, since the file may be the program's FIFO. */
  if (gw_command_is (words, CHORES) && !words_match (words, ">"))
    return (Step){ .is_chore = TRUE };
  return (Step){ { GW_STOP_EFFECT_UNKNOWN }, .waits = TRUE, .is_chore = TRUE };
}

/* Returns the commands of a shell's @text, without keywords, assignments, quotes and what only
 * silences them. Some may be empty. */
static GStrv
shell_text_split (const char *text)
{
  g_autoptr (GRegex) noise =
      g_regex_new ("[\"']|[0-9&]?>\\s*(&[0-9]|/dev/null)"
                   "|(?<![^\\s;&|])(if|then|else|elif|while|until|do|exec|!)(?=\\s)"
                   "|(?<![^\\s;&|])\\w+=\\$+\\((cat|pidof|pgrep) [^()]*\\)",
                   G_REGEX_RAW, 0, NULL);
  g_autofree char *plain = g_regex_replace_literal (noise, text, -1, 0, "", 0, NULL);

  return g_strsplit_set (plain ?: text, ";&|\n", -1);
}

static void
steps_add_command (GArray *steps, const GwUnitSettings *unit, char **words, char **line)
{
  Step step = step_for_command (unit, gw_command_skip_launchers (words));

  step.command.line = line;
  g_array_append_val (steps, step);
}

static void
steps_add_line (GArray *steps, const GwUnitSettings *unit, char **line)
{
  gboolean is_text;
  const char *text = gw_command_get_shell_operand (gw_command_skip_launchers (line), &is_text);

  if (text == NULL || !is_text)
    {
      steps_add_command (steps, unit, line, line);
      return;
    }

  g_auto (GStrv) commands = shell_text_split (text);

  for (char **command = commands; *command != NULL; command++)
    {
      g_auto (GStrv) words = g_regex_split_simple ("\\s+", g_strstrip (*command), G_REGEX_RAW, 0);

      if (words != NULL && words[0] != NULL)
        steps_add_command (steps, unit, words, line);
    }
}

gboolean
gw_stop_command_begins_stop (const GwStopCommand *command)
{
  int sent = command->signal;

  if (command->target != GW_STOP_TARGET_MAIN && command->target != GW_STOP_TARGET_PROGRAM)
    return FALSE;

  /* Other signals stop some programs, and make others reload or write statistics. */
  return sent == SIGTERM || sent == SIGINT || sent == SIGQUIT || sent == SIGKILL ||
         (sent == SIGWINCH && command->target == GW_STOP_TARGET_PROGRAM);
}

static void
outcome_add_step (GwStopCommand *outcome, const Step *step)
{
  const GwStopCommand *command = &step->command;
  gboolean is_sure = gw_stop_command_begins_stop (command);

  /* A kill that follows a wait is a last resort. */
  if (outcome->effect == GW_STOP_EFFECT_KILLS ||
      (outcome->effect == GW_STOP_EFFECT_UNKNOWN && command->effect == GW_STOP_EFFECT_KILLS))
    return;

  if (is_sure || (outcome->effect == GW_STOP_EFFECT_NONE && command->effect != GW_STOP_EFFECT_NONE))
    *outcome = *command;
  if (step->waits && outcome->effect == GW_STOP_EFFECT_SIGNALS)
    outcome->effect = GW_STOP_EFFECT_UNKNOWN;
}

static gboolean
command_seems_to_stop (const GwStopCommand *command)
{
  if (command->effect == GW_STOP_EFFECT_UNKNOWN)
    return words_match (command->line, "(?i)(?<![a-z])(stop|shutdown|quit)(?![a-z])");
  return command->effect != GW_STOP_EFFECT_NONE;
}

static void
exec_stop_add_step (GwExecStop *self, const Step *step)
{
  const GwStopCommand *command = &step->command;

  outcome_add_step (&self->outcome, step);

  /* A chore that is waited for may be an order, such as a file that the program looks for. */
  if (self->outcome.effect == GW_STOP_EFFECT_NONE && self->has_other_work && step->waits)
    self->outcome.effect = GW_STOP_EFFECT_UNKNOWN;

  self->has_other_work |= step->is_chore;
  if (!command_seems_to_stop (command))
    return;

  if (self->first.line == NULL)
    self->first = *command;
  else if (command->target != self->first.target || command->signal != SIGKILL)
    self->has_other_work = TRUE;
}

GwExecStop
gw_exec_stop_classify (const GwUnitSettings *unit, gboolean is_behind_script)
{
  g_autoptr (GArray) steps = g_array_new (FALSE, FALSE, sizeof (Step));
  GwExecStop self = {};

  for (guint i = 0; i < unit->exec_stop->len; i++)
    steps_add_line (steps, unit, unit->exec_stop->pdata[i]);

  for (guint i = 0; i < steps->len; i++)
    {
      const Step *step = &g_array_index (steps, Step, i);

      if (!is_behind_script || step->command.target != GW_STOP_TARGET_MAIN)
        exec_stop_add_step (&self, step);
    }

  /* KillSignal=SIGCONT is how a unit says that the manager should do the waiting. */
  if (self.outcome.effect == GW_STOP_EFFECT_SIGNALS && unit->kill_signal == SIGCONT &&
      unit->kill_mode != GW_KILL_MODE_NONE)
    self.outcome.effect = GW_STOP_EFFECT_UNKNOWN;
  return self;
}

static gboolean
line_is_slow (const GwUnitSettings *unit, char **line)
{
  g_autoptr (GArray) steps = g_array_new (FALSE, FALSE, sizeof (Step));

  steps_add_line (steps, unit, line);
  for (guint i = 0; i < steps->len; i++)
    if (g_array_index (steps, Step, i).waits)
      return TRUE;
  return FALSE;
}

guint
gw_stop_lines_count_slow (const GwUnitSettings *unit, GPtrArray *lines)
{
  guint count = 0;

  for (guint i = 0; i < lines->len; i++)
    count += line_is_slow (unit, lines->pdata[i]);
  return count;
}
