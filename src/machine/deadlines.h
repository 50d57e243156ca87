/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/steps.h"

typedef struct
{
  GwSteps *steps;
  GwWorks *works;
  GwPhases *phases;
  const GwTimeline *timeline;

  gint64 loop_grace_ends_at; /* a little more time for a stuck loop, or 0 */
  gboolean has_named_culprit;
} GwDeadlines;

void gw_deadlines_init (GwDeadlines *self, GwSteps *steps);
void gw_deadlines_tick (GwDeadlines *self);
