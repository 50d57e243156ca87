/* SPDX-License-Identifier: MIT */

/* Which phase the lifecycle is in, why it stops, and every change of phase. */

#pragma once

#include "machine/queue.h"
#include "machine/result.h"
#include "machine/roster.h"

typedef struct
{
  GwAgenda *agenda;
  GwResult *result;
  GwRoster *roster;
  const GwQueue *queues;
  gboolean is_embedded; /* never ends the process */

  int phase; /* a GracewellPhase; atomic, so that any thread may read it */
  gint64 began_at;
  gint64 stop_began_at;
  GracewellCause cause; /* constant once the phase is STOPPING */
  GwToken starting_token, running_token, teardown_token;

  gboolean is_started; /* the program has finished setting up */
  gboolean was_ready;
  gboolean is_draining;
  gboolean awaits_abandoned; /* every hook has run, and only abandoned work is waited for */
  gboolean is_aborted;       /* no more hooks run */
  gint64 aborted_at;
  gboolean wants_exit; /* the program must not be returned into after the last hook */
  gboolean must_exit;  /* the process has to end now, with the result's status */

  GwOutcome reload_outcome;
  gboolean is_upgrading; /* this reload is an upgrade, and runs no hooks */
  gboolean is_successor; /* it becomes ready only when its predecessor says so */
  gboolean is_switching; /* two instances are deciding which is in charge; stops wait for that */
  GracewellCause *postponed; /* (owned) (nullable), a stop that waits for the start or the switch */
} GwPhases;

static inline GracewellCause
gw_cause (GracewellReason reason, const char *detail)
{
  return (GracewellCause) { .reason = reason, .detail = (char *) detail, .sender_uid = -1 };
}

void gw_phases_init (GwPhases *self,
                     GwRoster *roster,
                     GwResult *result,
                     const GwQueue *queues,
                     gboolean is_embedded);
void gw_phases_clear (GwPhases *self);
GwToken *gw_phases_get_token (GwPhases *self, GracewellPhase phase);

/* The start */
void gw_phases_mark_started (GwPhases *self);
void gw_phases_become_ready (GwPhases *self);
void gw_phases_dismiss (GwPhases *self);

/* Reloads and upgrades */
void gw_phases_begin_reload (GwPhases *self, gboolean is_upgrade);
void gw_phases_worsen_reload (GwPhases *self, GwOutcome outcome);
void gw_phases_end_reload (GwPhases *self);
void gw_phases_mark_successor (GwPhases *self);
void gw_phases_begin_switch (GwPhases *self);
void gw_phases_cancel_switch (GwPhases *self);
void gw_phases_stop_for_successor (GwPhases *self, const char *detail);

/* The stop */
void gw_phases_stop (GwPhases *self, const GracewellCause *cause);
void gw_phases_stop_if_requested (GwPhases *self);
void gw_phases_blame (GwPhases *self, GwOutcome outcome, const char *name, const GError *error);
void gw_phases_mark_draining (GwPhases *self);
void gw_phases_set_awaits_abandoned (GwPhases *self, gboolean awaits_abandoned);
void gw_phases_abort (GwPhases *self);
void gw_phases_want_exit (GwPhases *self);
void gw_phases_give_up (GwPhases *self, GwOutcome outcome, const char *name, const GError *error);
void gw_phases_conclude (GwPhases *self, gboolean must_exit);
