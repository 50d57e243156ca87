/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>

typedef struct
{
  char *text;  /* (owned), as it was typed; it names the hook */
  char **argv; /* (owned) */
} GwCommand;

/* A time that was not given. */
#define GW_UNSET (-1)

/* Constant once parsed. */
typedef struct
{
  GwCommand program; /* its text is the last part of its path */

  /* (owned) (element-type GwCommand) */
  GPtrArray *ready_when;
  GPtrArray *before_stop;
  GPtrArray *after_stop;

  gboolean notify;
  int stop_signal;
  GTimeSpan ready_timeout;
  GTimeSpan kill_timeout;
  GTimeSpan hook_timeout; /* or GW_UNSET, like the next two */
  GTimeSpan stop_timeout;
  GTimeSpan stop_delay;
} GwRunOptions;

gboolean gw_run_options_parse (GwRunOptions *self, char **argv, GError **error);
void gw_run_options_clear (GwRunOptions *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (GwRunOptions, gw_run_options_clear)
