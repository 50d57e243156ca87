/* SPDX-License-Identifier: MIT */

/* How `gracewell run` itself ends. */

#pragma once

#include "run/context.h"

/* What is known of a stop that a signal has begun, or that the program has been told of. */
typedef struct
{
  int received_signal;    /* the one that began it, or 0 */
  int program_signal;     /* the one that stops the program, or 0 if nothing has asked it to stop */
  gboolean is_by_manager; /* it is stopping the unit, so no exit can bring on a restart */
} GwStopRequest;

typedef struct _GwEnding GwEnding;

GwEnding *gw_ending_new (const GwRunContext *run);
void gw_ending_free (GwEnding *self);

GError *gw_ending_judge_program (GwEnding *self, int wait_status, const GwStopRequest *request);
void gw_ending_note_never_ready (GwEnding *self);
void gw_ending_note_killed_leftovers (GwEnding *self);
int gw_ending_finish (GwEnding *self, int lifecycle_status);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwEnding, gw_ending_free)
