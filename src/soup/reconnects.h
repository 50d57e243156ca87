/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* It begins as all zeroes. Times are on the monotonic clock. */
typedef struct
{
  gint64 ends_at; /* From then on nobody waits for a turn. */
  gint64 next_turn_at;
} GwReconnects;

/* A request of a TLS client that is to move to the successor. */
typedef struct
{
  gint64 at;
  gint64 previous_at; /* of the same connection's request before it, or 0 */
  guint n_connections;
  GTimeSpan drain_timeout;
} GwReconnectChance;

gboolean gw_reconnects_take_turn (GwReconnects *self, GwReconnectChance chance);
