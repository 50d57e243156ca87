/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/unit.h"

/* The upgrades of the lifecycle that owns the process, to this instance and from it. */
typedef struct _GwUpgrade GwUpgrade;

/* Called on the lifecycle's context, until gw_upgrade_detach(). */
typedef struct
{
  void (*predecessor_gone) (gpointer owner);
  void (*failed) (gpointer owner, const GError *error);
} GwUpgradeFuncs;

/* All of these take the core unlocked. */
GwUpgrade *gw_upgrade_new (
    GwCore *core, GwUnit *unit, GMainContext *context, const GwUpgradeFuncs *funcs, gpointer owner);
void gw_upgrade_unref (GwUpgrade *self);

/* On any thread. */
void gw_upgrade_enable (GwUpgrade *self);
void gw_upgrade_request (GwUpgrade *self);
gboolean gw_upgrade_has_predecessor (GwUpgrade *self);
int gw_upgrade_get_successor_queue (GwUpgrade *self);

/* On the lifecycle's context. */
void gw_upgrade_start_successor (GwUpgrade *self);
void gw_upgrade_take_over (GwUpgrade *self);
void gw_upgrade_detach (GwUpgrade *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwUpgrade, gw_upgrade_unref)
