/* SPDX-License-Identifier: MIT */

/* Drives a GMainContext from another event loop. It goes through the same steps as a GMainLoop:
 * prepare, query, poll, check and dispatch. But where the poll would sleep, it passes the
 * descriptors to a GwPollSet and returns, so that the other loop sleeps on that instead.
 *
 * The loop's thread owns the context between calls too. GLib wakes a context for a source that
 * another thread attaches only if the context has an owner, and g_main_context_invoke() would
 * otherwise run its function on the calling thread. */

#include "loop/driver.h"

#include "loop/poll-set.h"

/* How long a context that stays busy may keep the other loop from its own work. */
constexpr GTimeSpan SLICE = G_TIME_SPAN_MILLISECOND;

typedef enum
{
  DRIVER_NEW,
  DRIVER_DRIVING, /* it owns the context, which has been prepared */
  DRIVER_ENDED,
} DriverState;

struct _GwDriver
{
  GMainContext *context; /* (owned) */
  GwPollSet *poll_set;   /* (owned) */
  DriverState state;

  /* What the context last asked for. */
  int max_priority;
  int timeout_ms;
  GPollFD *fds; /* (owned) */
  int n_fds;
  int n_allocated_fds;
};

/* Its descriptor is readable from the start, so that the loop makes its first call. */
GwDriver *
gw_driver_new (GMainContext *context, GError **error)
{
  GwPollSet *poll_set = gw_poll_set_new (error);

  if (poll_set == NULL)
    return NULL;

  GwDriver *self = g_new0 (GwDriver, 1);

  self->context = g_main_context_ref (context);
  self->poll_set = poll_set;
  gw_poll_set_make_readable (poll_set);
  return self;
}

void
gw_driver_free (GwDriver *self)
{
  gw_poll_set_free (self->poll_set);
  g_main_context_unref (self->context);
  g_free (self->fds);
  g_free (self);
}

int
gw_driver_get_fd (GwDriver *self)
{
  return gw_poll_set_get_fd (self->poll_set);
}

gboolean
gw_driver_has_begun (GwDriver *self)
{
  return self->state != DRIVER_NEW;
}

gboolean
gw_driver_has_ended (GwDriver *self)
{
  return self->state == DRIVER_ENDED;
}

static void
driver_query (GwDriver *self)
{
  for (;;)
    {
      self->n_fds = g_main_context_query (self->context, self->max_priority, &self->timeout_ms,
                                          self->fds, self->n_allocated_fds);
      if (self->n_fds <= self->n_allocated_fds)
        return;

      self->n_allocated_fds = 2 * self->n_fds;
      self->fds = g_renew (GPollFD, self->fds, self->n_allocated_fds);
    }
}

/* Returns whether a GMainLoop would go on from here without sleeping. */
static gboolean
driver_poll (GwDriver *self)
{
  driver_query (self);
  return g_main_context_get_poll_func (self->context) (self->fds, self->n_fds, 0) != 0 ||
         self->timeout_ms == 0;
}

/* Ends the iteration that driver_poll() began, and prepares the next. */
static void
driver_run_sources (GwDriver *self)
{
  if (g_main_context_check (self->context, self->max_priority, self->fds, self->n_fds))
    g_main_context_dispatch (self->context);
  if (self->state == DRIVER_DRIVING)
    g_main_context_prepare (self->context, &self->max_priority);
}

/* Runs the sources that are ready, and never sleeps. The caller has acquired the context. */
void
gw_driver_dispatch (GwDriver *self)
{
  gint64 slice_end = g_get_monotonic_time () + SLICE;

  if (self->state == DRIVER_NEW)
    {
      self->state = DRIVER_DRIVING;
      g_main_context_acquire (self->context);
      g_main_context_prepare (self->context, &self->max_priority);
    }

  /* Either a timer has run out, or a descriptor that the context no longer wants woke us. */
  if (!driver_poll (self))
    gw_poll_set_discard_events (self->poll_set);

  for (;;)
    {
      driver_run_sources (self);
      if (self->state == DRIVER_ENDED)
        return;

      if (!driver_poll (self))
        {
          gw_poll_set_watch (self->poll_set, self->fds, self->n_fds, self->timeout_ms);
          return;
        }

      if (g_get_monotonic_time () >= slice_end)
        {
          gw_poll_set_make_readable (self->poll_set);
          return;
        }
    }
}

/* Gives the context up, on the loop's thread. The descriptor is readable from now on, so that the
 * loop learns of the end even if it came about in a nested loop. */
void
gw_driver_end (GwDriver *self)
{
  if (self->state == DRIVER_DRIVING)
    g_main_context_release (self->context);
  self->state = DRIVER_ENDED;
  gw_poll_set_make_readable (self->poll_set);

  /* Another lifecycle's driver may share the context, and not know what it now polls. */
  g_main_context_wakeup (self->context);
}
