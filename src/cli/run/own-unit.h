/* SPDX-License-Identifier: MIT */

/* The unit that `gracewell run` was started by, if any. */

#pragma once

#include "manager/unit-settings.h"
#include "run/options.h"

/* How long after our start a rare decision may still wait for the settings, rather than guess. */
constexpr GTimeSpan GW_SETTINGS_PATIENCE = 2 * G_TIME_SPAN_SECOND;

typedef struct _GwOwnUnit GwOwnUnit;
typedef void (*GwSettingsFunc) (gpointer data);

GwOwnUnit *gw_own_unit_new (const GwRunOptions *options);
void gw_own_unit_free (GwOwnUnit *self);

gboolean gw_own_unit_is_service (const GwOwnUnit *self);
gboolean gw_own_unit_is_manager (const GwOwnUnit *self, GPid pid);

void gw_own_unit_ask (GwOwnUnit *self, GwSettingsFunc on_answer, gpointer data);
const GwUnitSettings *gw_own_unit_get_settings (GwOwnUnit *self);
const GwUnitSettings *gw_own_unit_wait_for_settings (GwOwnUnit *self, GTimeSpan timeout);
gboolean gw_own_unit_is_in_exec_stop (GwOwnUnit *self);
gboolean gw_own_unit_restarts_after_success (GwOwnUnit *self);

void gw_own_unit_note_group_signal (GwOwnUnit *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwOwnUnit, gw_own_unit_free)
