/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/limits.h"
#include "machine/phases.h"

/* Has no state of its own, and changes nothing. */
typedef struct
{
  const GwLimits *limits;
  const GwPhases *phases;
} GwTimeline;

gint64 gw_timeline_get_phase_end (const GwTimeline *self);
gint64 gw_timeline_get_stage_end (const GwTimeline *self, guint stage);
gint64 gw_timeline_get_delay_end (const GwTimeline *self);
gint64 gw_timeline_get_loop_deadline (const GwTimeline *self);
gint64 gw_timeline_get_grant_end (const GwTimeline *self);
gboolean gw_timeline_is_phase_end_default (const GwTimeline *self);

gint64 gw_timeline_get_work_deadline (const GwTimeline *self, const GwWork *work);
gboolean gw_timeline_is_work_deadline_default (const GwTimeline *self, const GwWork *work);
GError *gw_timeline_new_timeout_error (const GwTimeline *self, const GwWork *work);

gint64 gw_timeline_get_horizon (const GwTimeline *self);
const char *gw_timeline_name_wait (const GwTimeline *self);
