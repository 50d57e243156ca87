/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/run.h"

typedef enum
{
  GW_PRESENCE_UNKNOWN, /* Another machine's run, or its manager cannot be asked. */
  GW_PRESENCE_ALIVE,
  GW_PRESENCE_GONE,
} GwPresence;

/* Remembers each answer. A run that ends while the journal is being read must not count as gone
 * unless its last records have been read. */
typedef GHashTable GwPresenceCache;

GwPresenceCache *gw_presence_cache_new (void);
GwPresence gw_presence_of_run (GwPresenceCache *cache, const GwRun *run);
gboolean gw_presence_is_this_boot (const GwRun *run);
gboolean gw_presence_has_manager (const GwRun *run);
