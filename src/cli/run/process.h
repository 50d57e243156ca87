/* SPDX-License-Identifier: MIT */

/* Processes as /proc shows them. */

#pragma once

#include "base/system.h"

#include <glib.h>

typedef struct
{
  GPid pid;
  GPid parent;
  GPid session;
  gboolean has_ended;      /* and is only waiting to be reaped */
  guint64 started_at;      /* in clock ticks */
  guint64 ignored_signals; /* bit n - 1 is signal n */
  char name[GW_PROCESS_NAME_MAX + 1];
} GwProcess;

gboolean gw_process_read (GwProcess *self, GPid pid);
GTimeSpan gw_process_get_age (const GwProcess *self);
gboolean gw_process_descends_from (GPid pid, GPid ancestor);
GArray *gw_process_list_descendants (GPid ancestor);
GArray *gw_process_kill_descendants (GPid ancestor);
