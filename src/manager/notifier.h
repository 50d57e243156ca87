/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/machine.h"
#include "base/outlet.h"

/* Renders events for the service manager. The lifecycle's lock guards it. */
typedef struct
{
  GwOutlet *outlet;   /* (nullable) without a manager */
  GTimeSpan watchdog; /* 0 without one */
  gint64 pinged_at;
  gboolean owns_status;     /* the manager shows a STATUS of ours */
  gboolean status_is_stale; /* and it would be untrue after the exit */
} GwNotifier;

/* The time between extensions. A daemon-reload forgets them, and kills a service that is past its
 * own timeout unless another is already queued, so one has to fall within even a quick reload. */
#define GW_NOTIFIER_BEAT (4 * G_TIME_SPAN_MILLISECOND)

void gw_notifier_init (GwNotifier *self, GwOutlet *outlet);
void gw_notifier_render (GwNotifier *self, const GwMachine *machine, const GwEvent *event);
void gw_notifier_ping (GwNotifier *self, const GwMachine *machine);
