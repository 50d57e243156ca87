/* SPDX-License-Identifier: MIT */

/* What every step of a run works with. The pointers are borrowed, and never change. */

#pragma once

#include "run/children.h"
#include "run/uplink.h"

typedef struct
{
  const GwRunOptions *options;
  GwOwnUnit *unit;
  GwChildren *children;
  GwUplink *uplink;
  GracewellLifecycle *lifecycle;

  /* The program is in our process group, so the terminal's signals reach it directly. */
  gboolean shares_terminal;
} GwRunContext;
