/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* How this process came to be in its unit. */
typedef enum
{
  GW_POSITION_STARTED,       /* the manager, an upgrade or `gracewell run` executed it */
  GW_POSITION_BEHIND_SCRIPT, /* they executed a shell script, which started it without exec */
  GW_POSITION_OTHER,         /* it has no manager, or is some other descendant of a unit */
} GwPosition;

GwPosition gw_position_find (void);
GwPosition gw_position_relative_to (const char *pid_variable);
