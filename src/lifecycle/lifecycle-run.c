/* SPDX-License-Identifier: MIT */

/* Setting a lifecycle running, and following where it is. */

#include "lifecycle/lifecycle-private.h"

#include <stdlib.h>
#include <unistd.h>

static G_DEFINE_QUARK (gracewell_has_run, has_run)

static gboolean
check_not_forked (const GwCore *core)
{
  if (core->pid != getpid ())
    g_critical ("A GracewellLifecycle cannot run in a forked child. Fork before making it, or make "
                "another in the child");
  return core->pid == getpid ();
}

/**
 * gracewell_lifecycle_start:
 * @self: a lifecycle
 *
 * Sets the lifecycle running, for a program that drives the main context itself; call it on that
 * context's thread. Keep the loop going until [signal@Gracewell.Lifecycle::stopped]: to quit,
 * call [method@Gracewell.Lifecycle.stop]. If the loop does end early, ask for the stop and call
 * [method@Gracewell.Lifecycle.run], which sees it through. A second call does nothing.
 */
void
gracewell_lifecycle_start (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  const GwLifecycleParts *parts = gw_lifecycle_get_parts (self);

  if (check_not_forked (parts->core) && gw_runner_start (parts->runner, parts->context))
    gw_lifecycle_follow_signals (self);
}

/**
 * gracewell_lifecycle_run:
 * @self: a lifecycle
 *
 * Runs the start hooks, sends READY, drives the main context until something asks for the stop,
 * and carries the stop out. Call it once, and exit with its result: the stop's deadline holds until
 * the process has gone.
 *
 * Returns: the exit status: 0 after a clean stop, by a signal too; 130 if Ctrl-C interrupted a job;
 *   and otherwise 1 or the program's choice
 */
int
gracewell_lifecycle_run (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), EXIT_FAILURE);

  const GwLifecycleParts *parts = gw_lifecycle_get_parts (self);

  if (!check_not_forked (parts->core))
    return EXIT_FAILURE;

  if (!g_object_replace_qdata (G_OBJECT (self), has_run_quark (), NULL, self, NULL, NULL))
    {
      g_critical ("gracewell_lifecycle_run() was called a second time; a lifecycle runs once");
      return EXIT_FAILURE;
    }

  if (gw_core_get_phase (parts->core) == GRACEWELL_PHASE_STOPPED)
    return gracewell_lifecycle_get_exit_status (self);

  gracewell_lifecycle_start (self);
  return gw_runner_run (parts->runner, parts->context);
}

/**
 * gracewell_lifecycle_dismiss:
 * @self: a lifecycle that has not been set running, or that has stopped
 *
 * Says that the process goes on, or ends, without the lifecycle. The signals are given back, and no
 * deadline holds any more.
 *
 * Before it has run, as after `--version`, no hook runs and nothing is sent or recorded. After it has
 * stopped, this is for a program that has more to do than to exit.
 */
void
gracewell_lifecycle_dismiss (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  GwCore *core = gw_lifecycle_get_core (self);
  GwPhases *phases = &gw_core_lock (core)->phases;
  gboolean was_started = phases->is_started;

  if (!was_started)
    gw_phases_dismiss (phases);
  gw_core_unlock (core);

  if (gw_core_get_phase (core) != GRACEWELL_PHASE_STOPPED)
    {
      g_critical ("gracewell_lifecycle_dismiss() was called on a lifecycle that is running");
      return;
    }

  gw_core_release (core);
  if (!was_started)
    {
      gw_core_cancel_pending (core);
      gw_lifecycle_wind_up (self);
    }
}

/**
 * gracewell_lifecycle_get_cancellable:
 * @self: a lifecycle
 * @phase: `STARTING`, `RUNNING` or `STOPPING`
 *
 * Gets the cancellable that ends a phase.
 *
 * - That of starting fires when start-up ends, however it ends.
 * - That of running fires when draining begins.
 * - That of stopping, the teardown, fires one grace before the hard deadline, or after the last
 *   hook. A hook that blocks the loop past its own timeout brings that on early, for all later
 *   hooks too; so in a hook, prefer [method@Gracewell.Work.get_cancellable].
 *
 * They fire even while the main context is blocked, so their handlers may run on another thread.
 *
 * Returns: (transfer none): the cancellable
 */
GCancellable *
gracewell_lifecycle_get_cancellable (GracewellLifecycle *self, GracewellPhase phase)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);
  g_return_val_if_fail (phase != GRACEWELL_PHASE_RELOADING && phase < GRACEWELL_PHASE_STOPPED,
                        NULL);

  GwCore *core = gw_lifecycle_get_core (self);
  GwMachine *machine = gw_core_lock (core);
  GCancellable *cancellable =
      gw_token_get_cancellable (gw_phases_get_token (&machine->phases, phase));

  gw_core_unlock (core);
  return cancellable;
}

/**
 * gracewell_lifecycle_get_cause:
 * @self: a lifecycle
 *
 * Gets the first thing that asked for the stop.
 *
 * Returns: (transfer none) (nullable): the cause, or `NULL` if nothing has
 */
const GracewellCause *
gracewell_lifecycle_get_cause (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);

  GwCore *core = gw_lifecycle_get_core (self);
  const GracewellCause *cause = &gw_core_lock (core)->phases.cause;

  if (cause->detail == NULL)
    cause = NULL;
  gw_core_unlock (core);
  return cause;
}
