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
  int ref_count;  /* atomic */
  int n_uses;     /* atomic; the data is released when this reaches 0 */
  int is_retired; /* atomic; whether the use that the hook was made with has been dropped */

  /* Written before the hook is added, or on the lifecycle's context, which alone reads them. */
  int priority;
  GTimeSpan timeout; /* 0 for the lifecycle's */
  GwCallback body;
  GwCallback *undo; /* (owned) (nullable) */
  guint8 stage;
  guint8 flags;
  guint8 is_essential; /* one of the library's, which even a failed successor runs */

  /* These belong to the queue that the hook was added to, and its lifecycle's lock guards them. */
  guint8 is_waiting;
  guint8 is_undo; /* a start hook that succeeded, and now stands among the stop hooks */
  GList link;
  gconstpointer owner;

  char name[];
};

gboolean gw_hook_borrows_data (const GracewellHook *self);
gboolean gw_hook_claim (GracewellHook *self, gconstpointer owner);
void gw_hook_use (GracewellHook *self);
void gw_hook_unuse (GracewellHook *self);
void gw_hook_retire (GracewellHook *self);

/* NOLINTNEXTLINE(*-redundant-declaration): lifecycle-internal.h offers it to higher layers. */
void gw_hook_set_essential (GracewellHook *self);
