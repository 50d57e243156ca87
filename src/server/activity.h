/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"
#include "server/connections.h"

/* Used on the lifecycle's context. Its owner sets the first two fields, and zeroes the rest. */
typedef struct
{
  GracewellLifecycle *lifecycle;
  GwConnections *connections;

  GSource *timer; /* (owned) (nullable); the idle timeout is inhibited while there is one */
  gboolean has_news;
} GwActivity;

void gw_activity_note (GwActivity *self);
void gw_activity_clear (GwActivity *self);
