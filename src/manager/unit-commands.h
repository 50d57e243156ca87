/* SPDX-License-Identifier: MIT */

/* Reads the words of a unit's Exec lines. The words that a function returns are among those that it
 * was given. */

#pragma once

#include "manager/unit-settings.h"

#define GW_SHELLS "sh|ash|bash|dash|ksh|ksh93|mksh|zsh"

/* Whether the file's name in word 0 is one of @programs, which are separated by "|". */
gboolean gw_command_is (char **words, const char *programs);
gboolean gw_command_is_shell (char **words);
gboolean gw_command_has (char **words, const char *word);

/* Returns the command that env, nice and their like would run. It is never empty. */
char **gw_command_skip_launchers (char **words);

/* Returns what a shell is told to run: the text after -c, in which case @is_text is set, or else
 * the path of a script. Returns NULL if @words is no shell, or has neither. */
const char *gw_command_get_shell_operand (char **words, gboolean *is_text);

/* Whether ExecStart= is `gracewell run`. */
gboolean gw_unit_runs_wrapper (const GwUnitSettings *unit);

/* Whether it is, and has one of @options, such as "notify|ready-when". */
gboolean gw_unit_has_wrapper_option (const GwUnitSettings *unit, const char *options);

/* Returns the program of ExecStart= with its arguments, past launchers and the wrapper, or NULL. */
char **gw_unit_get_program (const GwUnitSettings *unit);
