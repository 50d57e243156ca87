/* SPDX-License-Identifier: MIT */

/* How the warden starts a process. */

#pragma once

#include "run/options.h"

/* Gives the program the PID of `gracewell run`. */
#define GW_WRAPPER_VARIABLE "GRACEWELL_WRAPPER_PID"

typedef enum
{
  GW_LAUNCH_PROGRAM, /* gets all that the manager gave us */
  GW_LAUNCH_HOOK,    /* has no input */
  GW_LAUNCH_PROBE,   /* has no input or output */
} GwLaunchKind;

/* It is sent whole to the warden, which as a fork has the options at the same address. */
typedef struct
{
  GwLaunchKind kind;
  const GwCommand *command;
  int stop_signal;          /* one that it must not inherit as ignored, or 0 */
  char variables[3072];     /* lines of NAME=VALUE to add to the environment */
  char journal_header[768]; /* for a journal stream of its own, or empty */
} GwLaunch;

GPid gw_launch_spawn (const GwLaunch *self,
                      int n_sockets,
                      gboolean program_gets_session,
                      gboolean has_manager);
void gw_close_activated_sockets (int n_sockets);
