/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/agenda.h"

#define GW_N_TIMEOUTS (GRACEWELL_TIMEOUT_IDLE + 1)

/* How much time whoever runs the process is willing to give it. */
typedef struct
{
  gboolean is_supervised; /* something else will kill a start or stop that takes too long */
  GTimeSpan start;        /* what it grants, or 0 if that is unknown */
  GTimeSpan stop;
  gboolean ignores_extensions; /* it is timing this stop, and grants no more on request */
  gboolean is_overlap; /* another instance is the one that it watches, so nothing may be endless */
} GwGrant;

/* Who has set a timeout. A later one in this list wins. */
typedef enum
{
  GW_SETTER_NOBODY,
  GW_SETTER_PROGRAM,
  GW_SETTER_OPERATOR,
} GwSetter;

typedef struct
{
  GwAgenda *agenda;
  GwGrant grant;
  GTimeSpan chosen[GW_N_TIMEOUTS];
  GwSetter setters[GW_N_TIMEOUTS];
  guint n_earlier_stops; /* of other instances, which this stop has to wait for in turn */

  /* Derived from the above. */
  GTimeSpan timeouts[GW_N_TIMEOUTS];
  GTimeSpan start_hook_timeout; /* in place of the hook timeout, for start and reload hooks */
  GTimeSpan own_stop; /* the part of the stop timeout that is not for those earlier stops */
  GTimeSpan grace;    /* from the cancelling of work to its abandoning */
} GwLimits;

/* As in unit files, a timeout of 0 is none. */
static inline GTimeSpan
gw_timeout_or_forever (GTimeSpan timeout)
{
  return timeout != 0 ? timeout : GRACEWELL_FOREVER;
}

void gw_limits_init (GwLimits *self, GwAgenda *agenda);
void gw_limits_set (GwLimits *self, GracewellTimeout which, GTimeSpan timeout, GwSetter setter);
void gw_limits_set_grant (GwLimits *self, const GwGrant *grant);
void gw_limits_allow_for_predecessors (GwLimits *self, guint count);
gboolean gw_limits_is_default (const GwLimits *self, GracewellTimeout which);
