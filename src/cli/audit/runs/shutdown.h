/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/journal.h"
#include "audit/runs/run.h"

/* A job that was carried out during a shutdown. Times are on the boot's monotonic clock. */
typedef struct
{
  const GwRun *run;
  gboolean is_start; /* Some units are started by a shutdown, which then waits for them. */
  gboolean finished; /* If not, it ends where the shutdown does. */
  gint64 began;
  gint64 ended;
  gboolean waited_for;
} GwStep;

typedef struct
{
  const GwBoot *boot;
  const GwRecord *notice; /* The last notice of it. */
  char *goal;             /* (owned) Such as "reboot" or "poweroff"; or else "shutdown". */
  gboolean complete;      /* If not, it ends where the journal does. */
  gint64 began;
  gint64 ended;

  /* (element-type GwStep) What it waited for, in order. The steps of a user's units follow that of
   * their manager. */
  GPtrArray *chain;
  GPtrArray *steps; /* (element-type GwStep) All of them, in the order in which they began. */

  GPtrArray *records; /* What the above are made from. */
  GPtrArray *runs;
} GwShutdown;

GPtrArray *gw_shutdowns_find (GwJournal *journal);
gint64 gw_shutdown_to_realtime (const GwShutdown *self, gint64 usec);
gint64 gw_shutdown_get_downtime (const GwShutdown *self);
const char *gw_step_get_verdict_name (const GwStep *self);
gboolean gw_step_is_faulty (const GwStep *self);
