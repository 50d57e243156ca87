/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-hook.h"

typedef struct
{
  GracewellHookFunc func;
  gpointer data;
  GDestroyNotify destroy;
} GwCallback;

struct _GracewellHook
{
  int ref_count; /* atomic */
  int uses;      /* atomic; the data is released when this reaches 0 */
  int retired;   /* atomic; whether the use that the hook was born with has been dropped */

  /* Written before the hook is added, or on the lifecycle's context, which alone reads them. */
  int priority;
  GTimeSpan timeout; /* 0 for the lifecycle's */
  GwCallback body;
  GwCallback *undo; /* (owned) (nullable) */
  guint8 stage;
  guint8 flags;

  /* Guarded by the lock of the lifecycle that the hook was added to. */
  guint8 removed;
  guint8 waiting;  /* in a queue, and not yet taken from it */
  guint8 undoable; /* a start hook that succeeded, and now stands among the stop hooks */
  gconstpointer owner;

  char name[];
};

/* As in unit files, a timeout of 0 is none. */
static inline GTimeSpan
gw_timeout_or_forever (GTimeSpan timeout)
{
  return timeout != 0 ? timeout : GRACEWELL_FOREVER;
}

/* A start hook may yet be given an undo that does. */
static inline gboolean
gw_hook_owns_data (const GracewellHook *self)
{
  return self->body.destroy != NULL || self->stage == GRACEWELL_STAGE_START;
}

void gw_hook_use (GracewellHook *self);
void gw_hook_unuse (GracewellHook *self);
void gw_hook_retire (GracewellHook *self);
