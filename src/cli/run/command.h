/* SPDX-License-Identifier: MIT */

/* The commands of --ready-when, --before-stop and --after-stop, each as a hook. */

#pragma once

#include "run/program.h"
#include "run/wait.h"

typedef void (*GwCommandFunc) (gpointer data);

typedef struct
{
  const GwCommand *command;
  GracewellStage stage; /* in GRACEWELL_STAGE_START it is tried until it succeeds */
  GwLimit limit;
  GwCommandFunc on_end; /* (nullable); for a probe, only if it has succeeded */
  gpointer data;
} GwCommandStep;

GracewellHook *
gw_command_add_hook (const GwRunContext *run, const GwProgram *program, GwCommandStep step);
