/* SPDX-License-Identifier: MIT */

/* How the process is going to end: what went wrong, the counts, and the exit status. */

#pragma once

#include "machine/agenda.h"

#define GW_N_FATES (GRACEWELL_FATE_CUT + 1)

typedef struct
{
  GwOutcome outcome;
  int exit_status;    /* the program's choice, until the result is final */
  int exit_signal;    /* the signal that the process is to die of, or 0 */
  int timeout_signal; /* what @exit_signal becomes if the outcome is a timeout, or 0 */
  char *culprit;      /* (owned) (nullable) */
  GError *error;      /* (owned) (nullable), what went wrong with @culprit */
  GQueue errors;      /* (owned), every GError that counts against the exit */
  guint n_run, n_failed, n_timed_out, n_skipped;
  guint64 n_connections[GW_N_FATES];
  gboolean is_final;
} GwResult;

void gw_result_clear (GwResult *self);

const GError *
gw_result_add_error (GwResult *self, GwOutcome outcome, const char *name, const GError *error);
void
gw_result_set_culprit (GwResult *self, GwOutcome outcome, const char *name, const GError *error);

void gw_result_count_work (GwResult *self, GwOutcome outcome, guint count);
void gw_result_count_skipped (GwResult *self, guint count);
void gw_result_count_connections (GwResult *self, GracewellFate fate, guint count);

void gw_result_set_exit_status (GwResult *self, int exit_status);
void gw_result_set_exit_signal (GwResult *self, int signal_number);
void gw_result_set_timeout_signal (GwResult *self, int signal_number);
void gw_result_finalize (GwResult *self);
void gw_result_finalize_with_status (GwResult *self, int exit_status);
