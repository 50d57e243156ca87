/* SPDX-License-Identifier: MIT */

#include "manager/unit-commands.h"

#include <string.h>

#define LAUNCHERS "env|nice|ionice|chrt|taskset|nohup|stdbuf|timeout"

static gboolean
choices_contain (const char *choices, const char *word)
{
  g_auto (GStrv) list = g_strsplit (choices, "|", -1);

  return gw_command_has (list, word);
}

gboolean
gw_command_is (char **words, const char *programs)
{
  g_autofree char *name = g_path_get_basename (words[0]);

  return choices_contain (programs, name);
}

gboolean
gw_command_is_shell (char **words)
{
  return gw_command_is (words, GW_SHELLS);
}

gboolean
gw_command_has (char **words, const char *word)
{
  return g_strv_contains ((const char *const *) words, word);
}

/* A launcher's own words are options, numbers and assignments. */
static char **
launcher_find_command (char **words)
{
  for (char **word = words + 1; *word != NULL; word++)
    if (word[1] != NULL && choices_contain ("-u|--unset|-C|--chdir|-s|--signal", *word))
      word++;
    else if (**word != '-' && !g_ascii_isdigit (**word) && strchr (*word, '=') == NULL)
      return word;
  return NULL;
}

char **
gw_command_skip_launchers (char **words)
{
  char **command;

  while (gw_command_is (words, LAUNCHERS) && (command = launcher_find_command (words)) != NULL)
    words = command;
  return words;
}

const char *
gw_command_get_shell_operand (char **words, gboolean *is_text)
{
  *is_text = FALSE;
  if (!gw_command_is_shell (words))
    return NULL;

  for (char **word = words + 1; *word != NULL; word++)
    {
      if (**word != '-')
        return *word;
      if (g_str_has_prefix (*word, "--"))
        continue;

      *is_text |= strchr (*word, 'c') != NULL;
      if (strchr (*word, 'o') != NULL && word[1] != NULL)
        word++;
    }
  return NULL;
}

static char **
unit_get_start_command (const GwUnitSettings *unit)
{
  if (unit->exec_start->len == 0)
    return NULL;
  return gw_command_skip_launchers (unit->exec_start->pdata[0]);
}

gboolean
gw_unit_runs_wrapper (const GwUnitSettings *unit)
{
  char **words = unit_get_start_command (unit);

  return words != NULL && gw_command_is (words, "gracewell") && g_strcmp0 (words[1], "run") == 0;
}

/* Returns the word after the options of `gracewell run`. Each but --notify has a value. */
static char **
wrapper_skip_options (char **words)
{
  char **word = words + 2;

  for (; *word != NULL && **word == '-'; word++)
    {
      if (g_str_equal (*word, "--"))
        return word + 1;
      if (word[1] != NULL && strchr (*word, '=') == NULL && !g_str_equal (*word, "--notify"))
        word++;
    }
  return word;
}

gboolean
gw_unit_has_wrapper_option (const GwUnitSettings *unit, const char *options)
{
  if (!gw_unit_runs_wrapper (unit))
    return FALSE;

  char **words = unit_get_start_command (unit);
  char **end = wrapper_skip_options (words);

  for (char **word = words; word < end; word++)
    {
      g_autofree char *option = g_strndup (*word, strcspn (*word, "="));

      if (g_str_has_prefix (option, "--") && choices_contain (options, option + 2))
        return TRUE;
    }
  return FALSE;
}

char **
gw_unit_get_program (const GwUnitSettings *unit)
{
  char **words = unit_get_start_command (unit);

  if (!gw_unit_runs_wrapper (unit))
    return words;

  words = wrapper_skip_options (words);
  return *words != NULL ? gw_command_skip_launchers (words) : NULL;
}
