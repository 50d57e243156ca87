/* SPDX-License-Identifier: MIT */

/* Makes a server's requests count as work against the lifecycle's idle timeout.
 *
 * A connection can stop being busy on any thread, or by being closed without a word. So we do not
 * follow each request, but inhibit the timeout from the first one until a timer finds all quiet.
 */

#include "server/activity.h"

#include "server/source.h"

/* The stop comes later than the timeout by at most twice the period of the timer. */
constexpr int CHECKS_IN_TIMEOUT = 20;
constexpr int LONGEST_PERIOD_MSEC = 1000;

static gboolean
activity_check (gpointer data)
{
  GwActivity *self = data;
  gboolean had_news = self->has_news;

  self->has_news = FALSE;
  if (had_news)
    return G_SOURCE_CONTINUE;

  gw_connections_end_closed (self->connections, GW_PLACE_BUSY);

  GwCensus census = gw_connections_count (self->connections);

  if (census.in_place[GW_PLACE_BUSY] + census.in_place[GW_PLACE_WAITING] > 0)
    return G_SOURCE_CONTINUE;

  gw_source_clear (&self->timer);
  gracewell_lifecycle_uninhibit_idle (self->lifecycle);
  return G_SOURCE_REMOVE;
}

/* Says that the program has been given a connection or a datagram. */
void
gw_activity_note (GwActivity *self)
{
  self->has_news = TRUE;
  if (self->timer != NULL)
    return;

  GTimeSpan timeout = gracewell_lifecycle_get_timeout (self->lifecycle, GRACEWELL_TIMEOUT_IDLE);

  if (timeout == 0 || timeout == GRACEWELL_FOREVER)
    return;

  GMainContext *context = gracewell_lifecycle_get_context (self->lifecycle);
  guint msec =
      CLAMP (timeout / CHECKS_IN_TIMEOUT / G_TIME_SPAN_MILLISECOND, 1, LONGEST_PERIOD_MSEC);

  gracewell_lifecycle_inhibit_idle (self->lifecycle);
  self->timer = gw_source_attach (g_timeout_source_new (msec), context, activity_check, self);
  g_main_context_wakeup (context);
}

void
gw_activity_clear (GwActivity *self)
{
  gw_source_clear (&self->timer);
}
