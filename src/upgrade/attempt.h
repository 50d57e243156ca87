/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/unit.h"
#include "gracewell-work.h"
#include "upgrade/command.h"

/* What one attempt at an upgrade is made from. It takes over the owned fields. */
typedef struct
{
  GwCore *core; /* these three outlive the attempt */
  GwUnit *unit;
  const GwCommand *command;

  GPtrArray *descriptors; /* (owned), of GwDescriptor: what the successor inherits */
  GArray *pidfds;         /* (owned), of the earlier instances that are alive; closes them */
  pid_t requester;        /* the command that asked, or 0 */
  int stop_fd;            /* becomes readable when this instance begins to stop */

  /* Called once, with the core locked. With no error, the successor has taken over, this instance
   * is about to stop, and @queue, unless it is -1, carries connections to the successor. */
  void (*on_result) (gpointer data, const GError *error, int queue);
  gpointer data;
} GwAttemptPlan;

void gw_attempt_run (const GwAttemptPlan *plan, GracewellWork *hold);
void gw_attempt_fail (const GwAttemptPlan *plan, const GError *error);
