/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/culprit.h"
#include "audit/runs/result.h"

extern const char *const gw_verdict_names[GW_N_VERDICTS];

/* What a verdict needs to know from outside the run's own records. */
typedef struct
{
  gboolean alive;             /* The run was still there, at the last word from its host. */
  gboolean confirmed_alive;   /* Its manager says so now. */
  gboolean manager_saw_end;   /* It is gone, and its manager was there to log any failure. */
  gboolean records_lost;      /* Its manager's record of a failure could be missing. */
  gboolean shutdown;          /* Its stop, if any, was part of a system shutdown. */
  gboolean outlived_shutdown; /* The system went down without stopping it. */
  gint64 now;                 /* The time of that last word, on the boot's monotonic clock. */
} GwCircumstances;

void gw_run_judge (GwRun *self, const GwCircumstances *circumstances);
gboolean gw_run_has_ended (const GwRun *self);
gboolean gw_run_is_faulty (const GwRun *self);
