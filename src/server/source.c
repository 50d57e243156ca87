/* SPDX-License-Identifier: MIT */

/* Shorthands for the main loop's sources. */

#include "server/source.h"

/* Returns @source, for the caller to keep until gw_source_clear(). */
GSource *
gw_source_attach (GSource *source, GMainContext *context, GSourceFunc func, gpointer data)
{
  g_source_set_callback (source, func, data, NULL);
  g_source_attach (source, context);
  return source;
}

void
gw_source_clear (GSource **source)
{
  if (*source != NULL)
    g_source_destroy (*source);
  g_clear_pointer (source, g_source_unref);
}

/* Has @source dispatched once more. Any thread may call this. */
void
gw_source_wake (GSource *source)
{
  g_source_set_ready_time (source, 0);
}

static gboolean
wake_once (gpointer source)
{
  gw_source_wake (source);
  return G_SOURCE_REMOVE;
}

/* Wakes @source in @msec, and returns the timer, for the caller to keep until gw_source_clear(). */
GSource *
gw_source_wake_in (GSource *source, guint msec)
{
  return gw_source_attach (g_timeout_source_new (msec), g_source_get_context (source), wake_once,
                           source);
}
