/* SPDX-License-Identifier: MIT */

/* The order of this folder's cleanup hooks, around those of the program. */

#pragma once

#include <glib.h>

enum
{
  GW_PRIORITY_RELEASE_NAME_LATE = G_MAXINT,
  GW_PRIORITY_FINISH_CALLS = G_MAXINT - 1,
  GW_PRIORITY_STOP_CHILD = G_MAXINT - 2, /* a D-Bus call may need a child */

  GW_PRIORITY_STOP_CHILD_LATE = G_MININT + 2,
  GW_PRIORITY_FLUSH_BUS = G_MININT + 1,
  GW_PRIORITY_SHUT_APPLICATION_DOWN = G_MININT,
};
