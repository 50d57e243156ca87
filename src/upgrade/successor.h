/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/unit.h"

/* This instance as the successor of others. */
typedef struct _GwSuccessor GwSuccessor;

typedef void (*GwGoneFunc) (gpointer data);

/* With the core unlocked, on the lifecycle's context. */
GwSuccessor *gw_successor_join (GwCore *core, GwUnit *unit);
void gw_successor_free (GwSuccessor *self);
void gw_successor_take_over (GwSuccessor *self,
                             GMainContext *context,
                             GwGoneFunc on_gone,
                             gpointer data);
void gw_successor_stop_watching (GwSuccessor *self);
void gw_successor_copy_pidfds (GwSuccessor *self, GArray *pidfds);

/* With the core locked. */
void gw_successor_observe (GwSuccessor *self, const GwEvent *event);
void gw_successor_pulse (GwSuccessor *self);

/* On any thread. */
gboolean gw_successor_has_predecessor (GwSuccessor *self);
