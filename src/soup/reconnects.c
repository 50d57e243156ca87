/* SPDX-License-Identifier: MIT */

/* When a predecessor tells its TLS clients to reconnect.
 *
 * Each reconnection costs the successor a handshake. If all clients were told at once, each would
 * wait for the handshakes of all the others. So they are told in turn, and are served here meanwhile.
 *
 * Only a busy client is passed over. Any other might not be back before the drain ends. */

#include "reconnects.h"

constexpr GTimeSpan LONGEST_INTERVAL = 10 * G_TIME_SPAN_MILLISECOND;

/* The turns take no longer than this, or than a third of the drain timeout. */
constexpr GTimeSpan LONGEST_SPREAD = 10 * G_TIME_SPAN_SECOND;

/* A client is busy if it asks at least this many times in that span. */
constexpr int BUSY_REQUESTS = 10;

/* Returns whether the response is to tell the client to reconnect. */
gboolean
gw_reconnects_take_turn (GwReconnects *self, GwReconnectChance chance)
{
  GTimeSpan spread = MIN (LONGEST_SPREAD, chance.drain_timeout / 3);
  gboolean is_busy = chance.at - chance.previous_at <= spread / BUSY_REQUESTS;

  if (is_busy && chance.at < self->next_turn_at)
    return FALSE;

  if (self->ends_at == 0)
    self->ends_at = chance.at + spread;

  GTimeSpan interval = MIN (LONGEST_INTERVAL, (self->ends_at - chance.at) / chance.n_connections);

  self->next_turn_at = chance.at + interval;
  return TRUE;
}
