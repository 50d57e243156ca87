/* SPDX-License-Identifier: MIT */

#include "run/wait.h"

static gboolean
on_cancelled (GCancellable *cancellable, gpointer data)
{
  GwWait *self = data;
  g_autoptr (GError) error = NULL;

  self->canceller = NULL;
  g_cancellable_set_error_if_cancelled (cancellable, &error);
  self->on_cancel (error, self->data);
  return G_SOURCE_REMOVE;
}

static void
wait_apply_limit (GwWait *self, GTimeSpan timeout)
{
  if (self->is_left_to_manager)
    {
      gw_uplink_limit_extensions (self->run->uplink, self->ends_at);
      gracewell_work_set_timeout (self->work, GRACEWELL_FOREVER);
    }
  else
    gracewell_work_set_timeout (self->work, timeout);
}

static gint64
get_time_after (GTimeSpan span)
{
  gint64 now = g_get_monotonic_time ();

  return now + MIN (span, GRACEWELL_FOREVER - now);
}

/* Keeps the hook of @work running. @on_cancel is called on the main context if its time runs out or
 * a stop interrupts it, and has to see that the wait is finished. */
void
gw_wait_begin (GwWait *self,
               const GwRunContext *run,
               GracewellWork *work,
               GwLimit limit,
               GwCancelFunc on_cancel,
               gpointer data)
{
  g_autoptr (GSource) canceller = g_cancellable_source_new (gracewell_work_get_cancellable (work));
  GTimeSpan timeout = MAX (limit.timeout, self->ends_at - g_get_monotonic_time ());

  *self = (GwWait){ .run = run,
                    .work = gracewell_work_defer (work),
                    .canceller = canceller,
                    .on_cancel = on_cancel,
                    .data = data,
                    .is_left_to_manager = limit.is_left_to_manager,
                    .ends_at = get_time_after (timeout) };
  g_source_set_callback (canceller, G_SOURCE_FUNC (on_cancelled), self, NULL);
  g_source_attach (canceller, NULL);

  if (!limit.is_left_to_manager)
    gw_uplink_limit_extensions (run->uplink, GRACEWELL_FOREVER);
  if (limit.timeout != 0)
    wait_apply_limit (self, timeout);
}

/* As with the manager, an extension never shortens the wait. It may come before the wait begins. */
void
gw_wait_extend (GwWait *self, GTimeSpan from_now)
{
  gint64 ends_at = get_time_after (from_now);

  if (from_now <= 0 || ends_at <= self->ends_at)
    return;

  self->ends_at = ends_at;
  if (self->work != NULL)
    wait_apply_limit (self, from_now);
}

void
gw_wait_report_progress (GwWait *self, const char *text)
{
  if (self->work != NULL)
    gracewell_work_progress (self->work, text);
}

/* Does nothing unless it is waiting. This may free the hook's data, and @self with it. */
void
gw_wait_finish (GwWait *self, const GError *error)
{
  g_autoptr (GracewellWork) work = g_steal_pointer (&self->work);

  g_clear_pointer (&self->canceller, g_source_destroy);
  if (work != NULL)
    gracewell_work_finish (work, error);
}

gboolean
gw_wait_is_active (const GwWait *self)
{
  return self->work != NULL;
}

/* Returns whether the active wait has been cancelled, and then sets @error. */
gboolean
gw_wait_get_cancellation (const GwWait *self, GError **error)
{
  return g_cancellable_set_error_if_cancelled (gracewell_work_get_cancellable (self->work), error);
}
