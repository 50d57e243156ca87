/* SPDX-License-Identifier: MIT */

#pragma once

#include "lifecycle/core.h"

struct _GracewellWork
{
  GwWork base; /* guarded by the core's lock; while a hold is in the gate, by its lane's */

  int ref_count; /* atomic */
  int is_open;   /* atomic; whether it waits for gracewell_work_finish() */

  /* (owned). For a hold, these are guarded by its lane's lock until @core has been set. */
  GwCore *core;
  GwCore *gate_core; /* not owned; set while the hold is in the gate */
  guint8 lane;

  const GwCallback *callback; /* (nullable), constant */

  /* Guarded by the core's lock. Work ends with its last part: the function and, if that deferred,
   * the call to gracewell_work_finish(). */
  guint8 n_parts;
  guint8 is_deferred;
  guint8 has_ended;
  GError *error; /* (owned) (nullable), the first that a part gave */

  char name[]; /* of work that is not a hook's */
};

GracewellWork *gw_work_new (GwCore *core, guint stage, const char *name, GError **error);
GracewellWork *gw_work_begin_hook (GwCore *core, GracewellHook *hook);
void gw_work_run (GracewellWork *self);
void gw_work_set_threaded (GracewellWork *self);
