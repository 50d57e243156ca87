/* SPDX-License-Identifier: MIT */

/* The calls for a program that has an event loop of its own. They give a lifecycle a GwDriver,
 * and use only the lifecycle's public API. */

#include "gracewell-loop.h"

#include "loop/driver.h"

#define DRIVER_KEY "gracewell-driver"

/* Returns NULL, having failed the lifecycle, if there are no descriptors for a driver. */
static GwDriver *
ensure_driver (GracewellLifecycle *self)
{
  GwDriver *driver = g_object_get_data (G_OBJECT (self), DRIVER_KEY);
  g_autoptr (GError) error = NULL;

  if (driver != NULL)
    return driver;

  driver = gw_driver_new (gracewell_lifecycle_get_context (self), &error);
  if (driver == NULL)
    {
      gracewell_lifecycle_fail (self, error);
      return NULL;
    }

  g_object_set_data_full (G_OBJECT (self), DRIVER_KEY, driver, (GDestroyNotify) gw_driver_free);
  g_signal_connect_swapped (self, "stopped", G_CALLBACK (gw_driver_end), driver);
  return driver;
}

/**
 * gracewell_lifecycle_get_fd:
 * @self: a lifecycle
 *
 * Gets the descriptor through which an event loop other than GLib's drives the lifecycle. Poll it
 * for input, and call [method@Gracewell.Lifecycle.dispatch] whenever it is readable. It is readable
 * at once, and after that only when there is work.
 *
 * It is the same descriptor each time, and the lifecycle closes it. Call this on the loop's thread,
 * or before the loop begins.
 *
 * Returns: the descriptor, or -1 if the process has run out of them. That fails the start, and
 *   [method@Gracewell.Lifecycle.run] can still carry the stop out.
 *
 * Since: 1.1
 */
int
gracewell_lifecycle_get_fd (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), -1);

  GwDriver *driver = ensure_driver (self);

  if (driver == NULL)
    return -1;

  return gw_driver_get_fd (driver);
}

/**
 * gracewell_lifecycle_dispatch:
 * @self: a lifecycle
 *
 * Runs whatever is ready on the lifecycle's main context, without waiting: hooks, timers, servers,
 * bus names and the watchdog. A program that has its own event loop calls this in place of
 * [method@Gracewell.Lifecycle.run], always on the same thread. It is harmless to call when
 * [method@Gracewell.Lifecycle.get_fd] is not readable.
 *
 * The first call runs the start hooks, so READY goes out only once the loop is turning. Keep the
 * loop going until this returns `FALSE`: to quit, call [method@Gracewell.Lifecycle.stop].
 *
 * Returns: `TRUE` to go on, or `FALSE` once the lifecycle has stopped. Then end the loop, and exit
 *   with [method@Gracewell.Lifecycle.get_exit_status].
 *
 * Since: 1.1
 */
gboolean
gracewell_lifecycle_dispatch (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);

  [[maybe_unused]] g_autoptr (GracewellLifecycle) kept = g_object_ref (self);
  GMainContext *context = gracewell_lifecycle_get_context (self);
  GwDriver *driver = ensure_driver (self);

  /* The loop has nothing to poll, so the failed start is seen through here. */
  if (driver == NULL)
    {
      gracewell_lifecycle_run (self);
      return FALSE;
    }

  if (gw_driver_has_ended (driver))
    return FALSE;

  if (!gw_driver_has_begun (driver) &&
      gracewell_lifecycle_get_phase (self) == GRACEWELL_PHASE_STOPPED)
    return FALSE;

  if (!g_main_context_acquire (context))
    {
      g_critical ("gracewell_lifecycle_dispatch() was called while another thread drives the "
                  "lifecycle's main context");
      return FALSE;
    }

  g_main_context_push_thread_default (context);
  if (!gw_driver_has_begun (driver))
    gracewell_lifecycle_start (self);
  gw_driver_dispatch (driver);
  g_main_context_pop_thread_default (context);
  g_main_context_release (context);

  return !gw_driver_has_ended (driver);
}
