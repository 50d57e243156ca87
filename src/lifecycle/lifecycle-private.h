/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"
#include "lifecycle/core.h"

struct _GracewellLifecycle
{
  GObject parent_instance;

  /* Constant after construction. */
  gboolean embedded;
  GwCore *core;          /* (owned) */
  GMainContext *context; /* (owned) */
  guint overridden;      /* a bit for each GracewellTimeout that the environment has set */

  /* Guarded by the core's lock. */
  GSList *watches; /* (owned) */
  gboolean has_run;
  guint n_inhibitions;

  /* Only touched on @context. */
  GMainLoop *loop;   /* (nullable), while gracewell_lifecycle_run() is driving the context */
  GSource *watchdog; /* (owned) (nullable) */
};

/* lifecycle.c */
void gw_lifecycle_notify_phase (GracewellLifecycle *self);
void gw_lifecycle_emit_stopping (GracewellLifecycle *self);
void gw_lifecycle_emit_hook_failed (GracewellLifecycle *self, const GwFailure *failure);
void gw_lifecycle_emit_stopped (GracewellLifecycle *self, int exit_status);

/* lifecycle-hooks.c */
void gw_lifecycle_retire_hooks (GracewellLifecycle *self);
void gw_lifecycle_skip_borrowing_hooks (GracewellLifecycle *self);

/* lifecycle-requests.c */
void gw_lifecycle_drop_watches (GracewellLifecycle *self);

/* lifecycle-settings.c */
void gw_lifecycle_read_environment (GracewellLifecycle *self);

/* runner.c */
void gw_lifecycle_leave (GracewellLifecycle *self);
