/* SPDX-License-Identifier: MIT */

#include "gracewell-types.h"

/**
 * gracewell_error_quark:
 *
 * Gets the domain of [error@Gracewell.Error].
 *
 * Returns: the error domain
 */
G_DEFINE_QUARK (gracewell_error, gracewell_error)

G_DEFINE_BOXED_TYPE (GracewellCause, gracewell_cause, gracewell_cause_copy, gracewell_cause_free)

/**
 * gracewell_cause_copy:
 * @self: a cause
 *
 * Copies a cause, to keep it beyond its lifecycle.
 *
 * Returns: (transfer full): the copy
 */
GracewellCause *
gracewell_cause_copy (const GracewellCause *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  GracewellCause *copy = g_memdup2 (self, sizeof *self);

  copy->detail = g_strdup (self->detail);
  copy->sender_command = g_strdup (self->sender_command);
  return copy;
}

/**
 * gracewell_cause_free:
 * @self: (transfer full) (nullable): a copied cause
 *
 * Frees a copy of a cause.
 */
void
gracewell_cause_free (GracewellCause *self)
{
  if (self == NULL)
    return;

  g_free (self->detail);
  g_free (self->sender_command);
  g_free (self);
}
