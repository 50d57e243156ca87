/* SPDX-License-Identifier: MIT */

/* What the machine asks of its owner: events to render at once, a time at which to tick it,
 * cancellables to cancel, and a visit from the main context. */

#pragma once

#include "gracewell-types.h"

typedef struct _GwWork GwWork;

/* From best to worst. */
typedef enum
{
  GW_OUTCOME_CLEAN,
  GW_OUTCOME_CANCELLED,
  GW_OUTCOME_FAILED,
  GW_OUTCOME_TIMEOUT,
  GW_OUTCOME_FORCED,
} GwOutcome;

typedef enum
{
  GW_EVENT_READY,
  GW_EVENT_RELOADING,
  GW_EVENT_RELOADED, /* @outcome; a reload or an upgrade has ended */
  GW_EVENT_STOPPING,
  GW_EVENT_DRAINING,
  GW_EVENT_CAN_FORCE,  /* @signal_number */
  GW_EVENT_WORK_BEGAN, /* @work */
  GW_EVENT_WORK_ENDED, /* @work, @outcome, @error */
  GW_EVENT_PROGRESS,   /* the latest progress report has changed, or its work has ended */
  GW_EVENT_STUCK,      /* @name, @error; only the supervisor may end the process for this */
  GW_EVENT_EXIT,
} GwEventKind;

typedef struct
{
  GwEventKind kind;
  GwWork *work;
  GwOutcome outcome;
  const GError *error;
  const char *name;
  int signal_number;
} GwEvent;

typedef void (*GwEventFunc) (const GwEvent *event, gpointer data);

/* A cancellable that is only made if someone asks for it. */
typedef struct
{
  GCancellable *cancellable; /* (owned) (nullable) */
  gboolean fired;
} GwToken;

typedef struct
{
  gint64 now;           /* on a clock that stands still while the process is frozen */
  gint64 due;           /* no tick is needed before this */
  gboolean has_actions; /* the main context should ask for the next action */
  GQueue cancels;       /* (owned), GCancellables that have yet to be cancelled */
  guint n_cancellers;   /* other threads that are running the handlers of those */
  GwEventFunc emit;
  gpointer emit_data;
} GwAgenda;

/* Adds without overflow. */
static inline gint64
gw_later (gint64 time, GTimeSpan span)
{
  return span >= GRACEWELL_FOREVER - time ? GRACEWELL_FOREVER : time + span;
}

void gw_agenda_init (GwAgenda *self, gint64 now, GwEventFunc emit, gpointer emit_data);
void gw_agenda_clear (GwAgenda *self);
void gw_agenda_emit (GwAgenda *self, GwEvent event);

void gw_agenda_set_time (GwAgenda *self, gint64 now);
void gw_agenda_schedule (GwAgenda *self, gint64 time);
void gw_agenda_schedule_now (GwAgenda *self);
void gw_agenda_clear_schedule (GwAgenda *self);
gboolean gw_agenda_has_reached (GwAgenda *self, gint64 time);

void gw_agenda_set_has_actions (GwAgenda *self, gboolean has_actions);

void gw_agenda_fire (GwAgenda *self, GwToken *token);
GCancellable *gw_agenda_take_cancel (GwAgenda *self);
void gw_agenda_add_canceller (GwAgenda *self);
void gw_agenda_remove_canceller (GwAgenda *self);
GCancellable *gw_token_get_cancellable (GwToken *token);
GCancellable *gw_token_take_cancellable (GwToken *token);
