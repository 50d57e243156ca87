/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/timeline.h"

/* What the program's "hook-failed" handlers are told. */
typedef struct
{
  char *name;
  GError *error;
} GwFailure;

typedef struct
{
  GwPhases *phases;
  const GwTimeline *timeline;
  GwQueue *queues;
  GQueue failures;          /* (owned), GwFailures that have yet to be reported */
  gboolean job_was_stopped; /* a stop overtook a job that the program exists for */
  gint64 serving_until;     /* until then, a draining server is taken to have a request in hand */
  gboolean has_drained;
} GwWorks;

void gw_works_init (GwWorks *self, GwPhases *phases, const GwTimeline *timeline, GwQueue *queues);
void gw_works_clear (GwWorks *self);

const GwCallback *gw_works_begin_hook (GwWorks *self, GracewellHook *hook, GwWork *work);
gboolean gw_works_admit (GwWorks *self, GwWork *work, GError **error);
void gw_works_begin_draining (GwWorks *self);
void gw_works_note_serving (GwWorks *self);
void gw_works_end_draining (GwWorks *self);

void gw_works_end (GwWorks *self, GwWork *work, const GError *error);
void gw_works_expire (GwWorks *self, GwWork *work);
void gw_works_abandon (GwWorks *self, GwWork *work);

gboolean gw_works_counts_against_exit (const GwWorks *self, const GwWork *work);
const GwWork *gw_works_find_awaited (const GwWorks *self);
GwFailure *gw_works_take_failure (GwWorks *self);
void gw_failure_free (GwFailure *failure);
