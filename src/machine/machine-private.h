/* SPDX-License-Identifier: MIT */

/* What the machine's own files share. */

#pragma once

#include "machine/machine.h"

static inline gint64
gw_later (gint64 time, GTimeSpan span)
{
  return span >= GRACEWELL_FOREVER - time ? GRACEWELL_FOREVER : time + span;
}

static inline void
gw_machine_schedule (GwMachine *self, gint64 time)
{
  self->due = MIN (self->due, time);
}

static inline void
gw_machine_emit (GwMachine *self, GwEvent event)
{
  self->emit (self, &event, self->emit_data);
}

/* Whether work of @stage waits its turn, rather than all running at once. */
static inline gboolean
gw_stage_is_ordered (guint stage)
{
  return stage != GRACEWELL_STAGE_JOB && stage != GRACEWELL_STAGE_DRAIN && stage != GW_STAGE_HOLD;
}

static inline GracewellCause
gw_cause (GracewellReason reason, const char *detail)
{
  return (GracewellCause){ .reason = reason, .detail = (char *) detail, .sender_uid = -1 };
}

static inline gboolean
gw_machine_is_asked_to_stop (const GwMachine *self)
{
  return self->put_off != NULL && self->put_off->reason == GRACEWELL_REASON_REQUESTED;
}

void gw_machine_become_ready (GwMachine *self);
void gw_machine_begin_stop (GwMachine *self, const GracewellCause *cause);
void gw_machine_begin_reload (GwMachine *self);
void gw_machine_end_reload (GwMachine *self);
void gw_machine_blame (GwMachine *self, GwOutcome outcome, const char *name, const GError *error);
void gw_machine_give_up (GwMachine *self, GwOutcome outcome, const char *name, const GError *error);
void gw_machine_fire (GwMachine *self, GwToken *token);

void gw_machine_begin_draining (GwMachine *self);
void gw_machine_skip_hooks (GwMachine *self, GracewellStage stage);

void gw_machine_time_work (GwMachine *self, GwWork *work);
void gw_machine_expire_work (GwMachine *self, GwWork *work);
void gw_machine_abandon_work (GwMachine *self, GwWork *work);

GTimeSpan gw_machine_get_grace (const GwMachine *self);
gint64 gw_machine_get_delay_end (const GwMachine *self);
gint64 gw_machine_get_stage_end (const GwMachine *self, guint stage);
gint64 gw_machine_get_work_deadline (const GwMachine *self, const GwWork *work);
GError *gw_machine_new_timeout_error (const GwMachine *self, const GwWork *work);
void gw_machine_expect_loop (GwMachine *self);
void gw_machine_touch_status (GwMachine *self);
