/* SPDX-License-Identifier: MIT */

/* Guesses which process carries on for a main process that has exited without naming one. */

#pragma once

#include "run/context.h"
#include "run/process.h"

/* How long a program commonly takes from forking its daemon to exiting. */
constexpr GTimeSpan GW_DAEMON_START_TIME = 5 * G_TIME_SPAN_SECOND;

/* What is known of a main process that has exited with 0. */
typedef struct
{
  GPid pid;
  gint64 exited_at;
  GPid session;             /* the last one that is known not to be a new daemon's */
  gboolean is_ready;        /* the program has met every condition of readiness */
  gboolean may_be_launcher; /* it may have been there only to start a daemon */
  gboolean had_rivals;      /* it was itself a guess, among several */
} GwDeparture;

typedef struct
{
  GwProcess process;
  gboolean has_rivals; /* another process, which it did not start, might be the daemon instead */
} GwGuess;

gboolean gw_daemon_guess (const GwRunContext *run, const GwDeparture *departure, GwGuess *guess);
