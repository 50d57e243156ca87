/* SPDX-License-Identifier: MIT */

/* The processes that are still there when the program, or the last command, has ended. */

#pragma once

#include "run/ending.h"

typedef struct _GwLeftovers GwLeftovers;

GwLeftovers *gw_leftovers_new (const GwRunContext *run, GwEnding *ending);
void gw_leftovers_free (GwLeftovers *self);

void gw_leftovers_add_hook (GwLeftovers *self, GracewellStage stage, int signal_number);
void gw_leftovers_kill (GwLeftovers *self);
void gw_leftovers_hurry (GwLeftovers *self);
void gw_leftovers_note_stop (GwLeftovers *self);
void gw_leftovers_note_group_signal (GwLeftovers *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwLeftovers, gw_leftovers_free)
