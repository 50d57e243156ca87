/* SPDX-License-Identifier: MIT */

#pragma once

#include "base/outlet.h"
#include "machine/machine.h"

/* The time between extensions once the unit's own timeout is near. A daemon-reload forgets them,
 * and kills a service that is past that timeout unless another is already queued, so one has to
 * fall within even a quick reload. */
constexpr GTimeSpan GW_NOTIFIER_FAST_RENEWAL = 4 * G_TIME_SPAN_MILLISECOND;

/* The time that is asked of the manager beyond each wait, for the exit record. */
constexpr GTimeSpan GW_NOTIFIER_MARGIN = 2 * G_TIME_SPAN_SECOND;

/* Renders the machine for the service manager. The core's lock guards it. */
typedef struct
{
  GwOutlet *outlet; /* (nullable) without a manager */
  const GwMachine *machine;
  GTimeSpan fast_renewal;
  GTimeSpan watchdog; /* 0 without one */
  gint64 due;         /* no tick is needed before this */

  gboolean manager_began_upgrade;
  gboolean withholds_stopping;
  gboolean has_sent_stopping;
  gint64 renewed_at; /* in this phase, or 0 */
  gint64 pinged_at;
  char *program_status; /* (owned) (nullable) */
  char *shown_status;   /* (owned) (nullable), the last STATUS that we sent */
  gint64 status_sent_at;
} GwNotifier;

void gw_notifier_init (GwNotifier *self,
                       GwOutlet *outlet,
                       const GwMachine *machine,
                       GTimeSpan fast_renewal);
void gw_notifier_clear (GwNotifier *self);
void gw_notifier_render (GwNotifier *self, const GwEvent *event);
void gw_notifier_tick (GwNotifier *self);
void gw_notifier_ping (GwNotifier *self);
void gw_notifier_set_status (GwNotifier *self, char *text);
void gw_notifier_expect_upgrade (GwNotifier *self, gboolean manager_began_it);
void gw_notifier_withhold_stopping (GwNotifier *self, gboolean withholds);
void gw_notifier_name_main_process (GwNotifier *self, pid_t pid);
