/* SPDX-License-Identifier: MIT */

/* A hook that waits for a process, and the limit on that wait. */

#pragma once

#include "run/context.h"

/* The manager's own default for a start and for a stop. */
constexpr GTimeSpan GW_DEFAULT_TIMEOUT = 90 * G_TIME_SPAN_SECOND;

typedef struct
{
  /* Or 0 for the lifecycle's hook timeout. */
  GTimeSpan timeout;

  /* The timeout then ends nothing. It only ends our extensions, so the manager steps in at that
   * time or at the unit's own timeout, whichever is later. */
  gboolean is_left_to_manager;
} GwLimit;

typedef void (*GwCancelFunc) (const GError *error, gpointer data);

/* Begins zeroed. Its fields are for wait.c alone. */
typedef struct
{
  const GwRunContext *run;
  GracewellWork *work; /* (owned) (nullable), while it waits */
  GSource *canceller;  /* (nullable), on the main context until it fires or the wait ends */
  GwCancelFunc on_cancel;
  gpointer data;
  gboolean is_left_to_manager;
  gint64 ends_at;
} GwWait;

void gw_wait_begin (GwWait *self,
                    const GwRunContext *run,
                    GracewellWork *work,
                    GwLimit limit,
                    GwCancelFunc on_cancel,
                    gpointer data);
void gw_wait_extend (GwWait *self, GTimeSpan from_now);
void gw_wait_report_progress (GwWait *self, const char *text);
void gw_wait_finish (GwWait *self, const GError *error);

gboolean gw_wait_is_active (const GwWait *self);
gboolean gw_wait_get_cancellation (const GwWait *self, GError **error);
