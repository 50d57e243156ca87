/* SPDX-License-Identifier: MIT */

#include "lifecycle/lifecycle-private.h"
#include "manager/notify.h"

/**
 * gracewell_lifecycle_enable_upgrades:
 * @self: a lifecycle that is not embedded
 *
 * Lets `gracewell upgrade` replace this instance with a new one, while it goes on serving. Call this
 * early in `main`, before anything overwrites the command line or drops privileges.
 *
 * The new instance starts while this one is still running, so the program must be able to overlap
 * with itself. [method@Gracewell.Lifecycle.has_predecessor] and
 * [signal@Gracewell.Lifecycle::predecessor-gone] help with that. The command asks by `SIGURG`, so
 * the program cannot use that signal for anything else.
 *
 * Since: 1.1
 */
void
gracewell_lifecycle_enable_upgrades (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (!gracewell_lifecycle_get_embedded (self));

  const GwLifecycleParts *parts = gw_lifecycle_get_parts (self);

  gw_upgrade_enable (parts->upgrade);
  gw_keeper_follow_signals (parts->keeper);
}

/**
 * gracewell_lifecycle_upgrade:
 * @self: a lifecycle that is not embedded
 *
 * Asks for an upgrade, as `gracewell upgrade` does, and returns at once. If it succeeds, the
 * lifecycle stops with `GRACEWELL_REASON_UPGRADED`. If it is refused or fails,
 * [signal@Gracewell.Lifecycle::upgrade-failed] says why.
 *
 * Since: 1.1
 */
void
gracewell_lifecycle_upgrade (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (!gracewell_lifecycle_get_embedded (self));

  gw_upgrade_request (gw_lifecycle_get_parts (self)->upgrade);
}

/**
 * gracewell_lifecycle_has_predecessor:
 * @self: a lifecycle
 *
 * Gets whether an earlier instance is still alive, and so has yet to save its state or release its
 * locks. In an instance that an upgrade started, that is so from construction until
 * [signal@Gracewell.Lifecycle::predecessor-gone].
 *
 * Returns: whether there is a predecessor
 *
 * Since: 1.1
 */
gboolean
gracewell_lifecycle_has_predecessor (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);

  GwUpgrade *upgrade = gw_lifecycle_get_parts (self)->upgrade;

  return upgrade != NULL && gw_upgrade_has_predecessor (upgrade);
}

/**
 * gracewell_lifecycle_has_successor:
 * @self: a lifecycle
 *
 * Gets whether a new instance has taken over. A hook that deregisters the service, or removes a file
 * that the new instance uses too, should then do nothing.
 *
 * Returns: whether there is a successor
 *
 * Since: 1.1
 */
gboolean
gracewell_lifecycle_has_successor (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);

  return !gracewell_lifecycle_get_embedded (self) && gw_manager_get_role () == GW_ROLE_REPLACED;
}
