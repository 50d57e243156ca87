/* SPDX-License-Identifier: MIT */

/* The steps of a stop, and what the end of the program means for them. */

#pragma once

#include "run/leftovers.h"
#include "run/readiness.h"

typedef struct _GwStop GwStop;

GwStop *
gw_stop_new (const GwRunContext *run, GwProgram *program, GwReadiness *readiness, GwEnding *ending);
void gw_stop_free (GwStop *self);

void gw_stop_add_hooks (GwStop *self);
gboolean gw_stop_is_wanted (const GwStop *self);

void gw_stop_take_signal (GwStop *self, int signal_number, gboolean reached_program);
void gw_stop_take_managers_hangup (GwStop *self);
void gw_stop_take_managers_stop (GwStop *self);

void gw_stop_take_programs_stopping (GwStop *self);
void gw_stop_take_programs_progress (GwStop *self, const char *status, GTimeSpan extension);
void gw_stop_take_programs_end (GwStop *self, int wait_status);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwStop, gw_stop_free)
