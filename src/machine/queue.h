/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/hook.h"

/* The hooks of one stage. A zeroed queue with its stage set is empty. */
typedef struct
{
  GracewellStage stage;
  GPtrArray *hooks;   /* (owned) (nullable), in the order added, with those already taken */
  gboolean owns_data; /* whether any of @hooks does */
  guint n_waiting;
  guint n_removed;
  guint n_ranked; /* how many of @hooks have been given a place in @ranks or @late */
  guint64 *ranks; /* (owned), sorted */
  guint n_ranks;
  guint cursor;
  GSequence *late; /* (owned) (nullable), ranks of hooks that were added while @ranks was in use */
} GwQueue;

void gw_queue_clear (GwQueue *self);
void gw_queue_add (GwQueue *self, GracewellHook *hook);
void gw_queue_remove (GwQueue *self, GracewellHook *hook);
GracewellHook *gw_queue_peek (GwQueue *self, int *priority);
void gw_queue_pop (GwQueue *self);
void gw_queue_rewind (GwQueue *self);
