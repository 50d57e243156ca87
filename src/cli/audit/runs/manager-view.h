/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/record.h"

/* What the manager said of a run. Each record is (nullable). */
typedef struct
{
  const GwRecord *first; /* Starting, or else Started. */
  const GwRecord *started;
  const GwRecord *start_failed;
  const GwRecord *reloading;   /* Of a reload that had not ended when the run did. */
  const GwRecord *reload_exit; /* How the command of that reload went wrong. */
  const GwRecord *relayed; /* The last signal from `systemctl kill` before anything went wrong. */
  const GwRecord *relayed_stop; /* The last of those that ask a process to end. */
  const GwRecord *stopping;
  const GwRecord *limit; /* The first that fired. */
  const GwRecord *out_of_memory;
  const GwRecord *obstacle; /* The last, unless a start or a reload has ended since. */
  const GwRecord *trouble;
  const GwRecord *process_exit; /* The first that went wrong. */
  const GwRecord *result;
  const GwRecord *restart_scheduled;
  const GwRecord *stopped;
  const GwRecord *start_refused; /* The start limit refused the start that came after it. */
  const GwRecord *start_blocked; /* That start was refused for another reason. */
  const GwRecord *over;          /* The first that shows that it is over. */
  gboolean skipped;
} GwManagerView;

void gw_manager_view_add (GwManagerView *self, const GwRecord *record);
