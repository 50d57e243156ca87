/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/hook.h"

/* The hooks of one stage. */
typedef struct
{
  GracewellStage stage;
  GQueue hooks;    /* (owned), in the order added, with those that have already been taken */
  GList *unranked; /* (nullable), the first of @hooks that has not been put into @line */
  GArray *line;    /* (owned) (nullable), the hooks that wait for their turn */
  GSList *removed; /* (owned), removed hooks that @line may still point at */
  guint n_ranked;
  guint n_waiting;
} GwQueue;

void gw_queue_init (GwQueue *self, GracewellStage stage);
void gw_queue_clear (GwQueue *self);
void gw_queue_add (GwQueue *self, GracewellHook *hook);
void gw_queue_remove (GwQueue *self, GracewellHook *hook);
void gw_queue_move_undo (GwQueue *start_queue, GwQueue *stop_queue, GracewellHook *hook);
GracewellHook *gw_queue_peek (GwQueue *self, int *priority);
void gw_queue_pop (GwQueue *self);
void gw_queue_rewind (GwQueue *self);
