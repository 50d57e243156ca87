/* SPDX-License-Identifier: MIT */

/* How the program is going to exit. */

#include "lifecycle/lifecycle-private.h"

#include <stdlib.h>

/**
 * gracewell_lifecycle_list_errors:
 * @self: a lifecycle
 *
 * Lists every error that has made the exit a failure so far, oldest first. The message of a hook's
 * error begins with the hook's name.
 *
 * Returns: (transfer container) (element-type GLib.Error): the errors, which the array owns
 */
GPtrArray *
gracewell_lifecycle_list_errors (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);

  GwCore *core = gw_lifecycle_get_core (self);
  GPtrArray *errors = g_ptr_array_new_with_free_func ((GDestroyNotify) g_error_free);

  for (GList *link = gw_core_lock (core)->result.errors.head; link != NULL; link = link->next)
    g_ptr_array_add (errors, g_error_copy (link->data));
  gw_core_unlock (core);
  return errors;
}

/**
 * gracewell_lifecycle_set_exit_status:
 * @self: a lifecycle
 * @exit_status: from 1 to 255, or 0 to leave the choice to the lifecycle again
 *
 * Makes the exit a failure with this status, unless it is forced. It does not ask for the stop. To
 * use a status only if a hook fails, set it from [signal@Gracewell.Lifecycle::hook-failed].
 */
void
gracewell_lifecycle_set_exit_status (GracewellLifecycle *self, int exit_status)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (exit_status >= 0 && exit_status <= 255);

  GwCore *core = gw_lifecycle_get_core (self);

  gw_result_set_exit_status (&gw_core_lock (core)->result, exit_status);
  gw_core_unlock (core);
}

/**
 * gracewell_lifecycle_set_exit_signal:
 * @self: a lifecycle
 * @signal_number: a Unix signal, or 0 to take an earlier call back
 *
 * Has the process die of a signal as it exits, after its exit handlers and with no core dump. That
 * is for passing on how a child ended. The exit status becomes 128 plus the number, and the process
 * only dies if it exits with that. It does not ask for the stop.
 *
 * `SIGHUP`, `SIGINT`, `SIGTERM` and `SIGPIPE` count as a clean exit, so a failure of the stop wins
 * over them. Any other signal makes the exit a failure.
 *
 * Since: 1.1
 */
void
gracewell_lifecycle_set_exit_signal (GracewellLifecycle *self, int signal_number)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (signal_number >= 0 && signal_number < NSIG);

  GwCore *core = gw_lifecycle_get_core (self);

  gw_result_set_exit_signal (&gw_core_lock (core)->result, signal_number);
  gw_core_unlock (core);
}

/**
 * gracewell_lifecycle_get_exit_status:
 * @self: a lifecycle
 *
 * Gets what the process should exit with, once the lifecycle has stopped.
 *
 * Returns: the exit status; before the stop has ended, the program's own choice or 0
 *
 * Since: 1.1
 */
int
gracewell_lifecycle_get_exit_status (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), EXIT_FAILURE);

  GwCore *core = gw_lifecycle_get_core (self);
  int exit_status = gw_core_lock (core)->result.exit_status;

  gw_core_unlock (core);
  return exit_status;
}

/**
 * gracewell_lifecycle_count_connections:
 * @self: a lifecycle
 * @fate: what the stop did with them
 * @count: how many more there were
 *
 * Adds to the counts in the exit record. A server's drain hook calls this.
 */
void
gracewell_lifecycle_count_connections (GracewellLifecycle *self, GracewellFate fate, guint count)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (fate < GW_N_FATES);

  GwCore *core = gw_lifecycle_get_core (self);

  gw_result_count_connections (&gw_core_lock (core)->result, fate, count);
  gw_core_unlock (core);
}
