/* SPDX-License-Identifier: MIT */

/* The lifecycle as a state machine. It has no clock, lock or thread, runs no user code and knows
 * nothing of systemd. Its owner serialises calls, sets the time before each, and afterwards does
 * what the agenda asks.
 *
 * Each part calls only those above it in the struct. Anyone may read a part's fields; only its own
 * file writes them. */

#pragma once

#include "machine/deadlines.h"

typedef struct
{
  GwAgenda agenda;
  GwLimits limits;
  GwResult result;
  GwQueue queues[GW_N_STAGES];
  GwRoster roster;
  GwPhases phases;
  GwTimeline timeline;
  GwWorks works;
  GwSteps steps;
  GwDeadlines deadlines;

  GracewellCause *hangup; /* (owned) (nullable), a SIGHUP that came while main was setting up */
  gint64 force_armed_at;  /* or 0 */
} GwMachine;

/* The machine must not move once this has been called. */
void gw_machine_init (
    GwMachine *self, gint64 now, gboolean is_embedded, GwEventFunc emit, gpointer emit_data);
void gw_machine_clear (GwMachine *self);

void gw_machine_start (GwMachine *self);
void gw_machine_signal (GwMachine *self, const GracewellCause *cause, GracewellSignalAction action);
void gw_machine_hang_up (GwMachine *self, const GracewellCause *cause);
void gw_machine_stop_and_die (GwMachine *self, const GracewellCause *cause);
void gw_machine_record_exit (GwMachine *self, int exit_status);
