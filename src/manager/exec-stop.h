/* SPDX-License-Identifier: MIT */

/* What a unit's ExecStop= lines do to its program. */

#pragma once

#include "manager/unit-settings.h"

typedef enum
{
  GW_STOP_EFFECT_NONE,    /* cannot stop it, like `rm` */
  GW_STOP_EFFECT_SIGNALS, /* sends a signal, and does not wait */
  GW_STOP_EFFECT_KILLS,   /* kills it before it has had time to clean up */
  GW_STOP_EFFECT_UNKNOWN, /* may stop it and wait, so it gets the benefit of the doubt */
} GwStopEffect;

typedef enum
{
  GW_STOP_TARGET_UNKNOWN,  /* perhaps the program, perhaps a helper */
  GW_STOP_TARGET_MAIN,     /* $MAINPID, which under `gracewell run` is the wrapper */
  GW_STOP_TARGET_PROGRAM,  /* the program, by its name or through its control command */
  GW_STOP_TARGET_PID_FILE, /* a PID from a file that is not the unit's PIDFile= */
} GwStopTarget;

/* One command, which may be a part of a line that runs a shell. */
typedef struct
{
  GwStopEffect effect;
  GwStopTarget target;
  int signal;  /* or 0 if that is not known */
  char **line; /* (unowned) (nullable): the words of its ExecStop= */
} GwStopCommand;

typedef struct
{
  GwStopCommand outcome;   /* the effect of all lines together, and the command that decides it */
  GwStopCommand first;     /* the first command that seems meant to stop the program, if any */
  gboolean has_other_work; /* removing the lines would lose more than one signal and its wait */
} GwExecStop;

/* @is_behind_script says that the main process is a script, which passes no signal on. */
GwExecStop gw_exec_stop_classify (const GwUnitSettings *unit, gboolean is_behind_script);

/* Whether @command is known to reach the main process or the program, and to ask it to stop. */
gboolean gw_stop_command_begins_stop (const GwStopCommand *command);

/* Returns how many of @lines, which are GStrv, are not known to return at once. */
guint gw_stop_lines_count_slow (const GwUnitSettings *unit, GPtrArray *lines);
