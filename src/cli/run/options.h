/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>

typedef struct
{
  char *text;  /* (owned), as it was typed; it names the hook */
  char **argv; /* (owned) */
} GwCommand;

/* A time that was not given. */
constexpr GTimeSpan GW_UNSET = -1;

#define GW_STOP_DELAY_VARIABLE "GRACEWELL_STOP_DELAY"

/* Constant once parsed. */
typedef struct
{
  GwCommand program; /* its text is the last part of its path */

  /* (owned) (element-type GwCommand) */
  GPtrArray *ready_when;
  GPtrArray *before_stop;
  GPtrArray *after_stop;

  gboolean notify;
  char *pid_file;  /* (owned) (nullable) */
  int stop_signal; /* or 0, to pass on the one that begins the stop */
  GTimeSpan stop_delay;
  gboolean has_stop_delay_variable; /* and the delay is its value */

  /* Each may be GW_UNSET. */
  GTimeSpan ready_timeout;
  GTimeSpan kill_timeout;
  GTimeSpan hook_timeout;
  GTimeSpan stop_timeout;
} GwRunOptions;

gboolean gw_run_options_parse (GwRunOptions *self, char **argv, GError **error);
void gw_run_options_clear (GwRunOptions *self);

gboolean gw_run_options_await_pid_file (const GwRunOptions *self);
gboolean gw_run_options_delay_signal (const GwRunOptions *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GwRunOptions, gw_run_options_clear)
