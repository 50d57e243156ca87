/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/works.h"

typedef enum
{
  GW_ACTION_NONE,
  GW_ACTION_CANCEL,    /* cancel @cancellable (owned) */
  GW_ACTION_NOTIFY,    /* the phase has changed */
  GW_ACTION_ANNOUNCE,  /* tell the program that it is stopping */
  GW_ACTION_REPORT,    /* tell it of @failure (owned) */
  GW_ACTION_RUN,       /* call gw_works_begin_hook() for @hook now, then run it */
  GW_ACTION_UPGRADE,   /* start a successor; the reload lasts until the caller ends it */
  GW_ACTION_TAKE_OVER, /* tell the predecessor that start-up has succeeded; the switch has begun */
  GW_ACTION_FINISH,    /* call gw_steps_finish() once the program's loop has returned */
} GwActionKind;

typedef struct
{
  GwActionKind kind;
  union
  {
    GCancellable *cancellable;
    GwFailure *failure;
    GracewellHook *hook;
  };
} GwAction;

/* The steps of a stop. */
typedef enum
{
  GW_STEP_NONE,
  GW_STEP_PRE_STOP,
  GW_STEP_DRAIN,
  GW_STEP_CLEANUP,
  GW_STEP_TEARDOWN,
  GW_STEP_DONE,
} GwStep;

typedef struct
{
  GwWorks *works;
  GwPhases *phases;
  GwQueue *queues;

  GwStep step;
  GracewellPhase notified_phase;
  gboolean wants_reload;
  gboolean wants_upgrade;
  gint64 loop_seen_at;
} GwSteps;

void gw_steps_init (GwSteps *self, GwWorks *works);

gboolean gw_steps_add_hook (GwSteps *self, GracewellHook *hook, GError **error);
gboolean gw_steps_remove_hook (GwSteps *self, GracewellHook *hook);
void gw_steps_skip_late_hooks (GwSteps *self, GracewellStage stage);
void gw_steps_skip_borrowing_hooks (GwSteps *self);

void gw_steps_request_reload (GwSteps *self);
void gw_steps_request_upgrade (GwSteps *self);

GwAction gw_steps_next (GwSteps *self);
gboolean gw_steps_would_exit (const GwSteps *self);
void gw_steps_finish (GwSteps *self);
