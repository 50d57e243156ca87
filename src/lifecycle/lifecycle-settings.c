/* SPDX-License-Identifier: MIT */

/* What a program, or its operator, can set. */

#include "base/text.h"
#include "gracewell-time-span.h"
#include "lifecycle/lifecycle-private.h"
#include "lifecycle/signals.h"

static const char *const variables[GW_N_TIMEOUTS] = {
  [GRACEWELL_TIMEOUT_HOOK] = "GRACEWELL_HOOK_TIMEOUT",
  [GRACEWELL_TIMEOUT_DRAIN] = "GRACEWELL_DRAIN_TIMEOUT",
  [GRACEWELL_TIMEOUT_STOP_DELAY] = "GRACEWELL_STOP_DELAY",
  [GRACEWELL_TIMEOUT_STOP] = "GRACEWELL_STOP_TIMEOUT",
  [GRACEWELL_TIMEOUT_START] = "GRACEWELL_START_TIMEOUT",
};

/* As in unit files, an empty value is no value. */
void
gw_lifecycle_read_environment (GracewellLifecycle *self)
{
  for (guint which = 0; which < GW_N_TIMEOUTS; which++)
    {
      const char *text = variables[which] != NULL ? g_getenv (variables[which]) : NULL;
      g_autoptr (GError) error = NULL;
      GTimeSpan span;

      if (text == NULL || text[strspn (text, " \t\r\n")] == '\0')
        continue;

      if (gracewell_time_span_parse (text, &span, &error))
        {
          gracewell_lifecycle_set_timeout (self, which, span);
          self->overridden |= 1U << which;
        }
      else
        {
          g_prefix_error (&error, "%s: ", variables[which]);
          gracewell_lifecycle_fail (self, error);
        }
    }
}

/**
 * gracewell_lifecycle_set_timeout:
 * @self: a lifecycle
 * @which: the time to set
 * @timeout: microseconds, or [const@Gracewell.FOREVER]. As in unit files, a timeout of 0 is none.
 *
 * Sets one of the lifecycle's times, unless the operator has set it in the environment. It applies
 * at once, also to work in flight.
 */
void
gracewell_lifecycle_set_timeout (GracewellLifecycle *self,
                                 GracewellTimeout which,
                                 GTimeSpan timeout)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (which < GW_N_TIMEOUTS);
  g_return_if_fail (timeout >= 0);

  if (self->overridden & 1U << which)
    return;

  GwMachine *machine = gw_core_lock (self->core);

  if (which == GRACEWELL_TIMEOUT_IDLE)
    gw_gate_close (self->core);
  if (machine->phase != GRACEWELL_PHASE_STOPPED)
    gw_machine_set_timeout (machine, which, timeout);
  gw_core_unlock (self->core);
}

/**
 * gracewell_lifecycle_get_timeout:
 * @self: a lifecycle
 * @which: the time to get
 *
 * Gets the time that is in force: the operator's, else the program's, else the default.
 *
 * Returns: microseconds, or [const@Gracewell.FOREVER]
 */
GTimeSpan
gracewell_lifecycle_get_timeout (GracewellLifecycle *self, GracewellTimeout which)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), 0);
  g_return_val_if_fail (which < GW_N_TIMEOUTS, 0);

  GTimeSpan timeout = gw_core_lock (self->core)->timeouts[which];

  gw_core_unlock (self->core);
  return timeout;
}

/**
 * gracewell_lifecycle_set_signal:
 * @self: a lifecycle
 * @signal_number: a Unix signal
 * @action: what it should do
 * @error: return location for an error
 *
 * Sets what a signal does. This fails for a signal that cannot be caught or survived, and on an
 * embedded lifecycle.
 *
 * Returns: whether it was set
 */
gboolean
gracewell_lifecycle_set_signal (GracewellLifecycle *self,
                                int signal_number,
                                GracewellSignalAction action,
                                GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);
  g_return_val_if_fail (action <= GRACEWELL_SIGNAL_ACTION_RELOAD, FALSE);

  if (!self->embedded && gracewell_lifecycle_get_phase (self) != GRACEWELL_PHASE_STOPPED)
    return gw_signals_set (signal_number, action, error);

  g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
               "Cannot use signal %d: the lifecycle %s", signal_number,
               self->embedded ? "is embedded" : "has stopped");
  return FALSE;
}

/**
 * gracewell_lifecycle_set_status:
 * @self: a lifecycle
 * @text: (nullable): any text, cut at 2,000 bytes
 *
 * Sets the line that `systemctl status` shows while the program is starting or running. It is cheap
 * to call often.
 */
void
gracewell_lifecycle_set_status (GracewellLifecycle *self, const char *text)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  char *clean = gw_text_clean (text, GW_TEXT_MAX);

  gw_machine_set_status (gw_core_lock (self->core), clean);
  gw_core_unlock (self->core);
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

  GwMachine *machine = gw_core_lock (self->core);

  if (machine->phase != GRACEWELL_PHASE_STOPPED)
    machine->result.exit_status = exit_status;
  gw_core_unlock (self->core);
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

  gw_core_lock (self->core)->result.n_connections[fate] += count;
  gw_core_unlock (self->core);
}
