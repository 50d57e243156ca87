/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/core.h"

/* Carries out an action that concerns the program, on the context and with the core unlocked.
 * GW_ACTION_FINISH comes last, after the exit record. */
typedef void (*GwPerformFunc) (GObject *owner, const GwAction *action);

typedef struct _GwRunner GwRunner;

GwRunner *gw_runner_new (GwCore *core, GObject *owner, GwPerformFunc perform);
void gw_runner_free (GwRunner *self);

gboolean gw_runner_start (GwRunner *self, GMainContext *context);
int gw_runner_run (GwRunner *self, GMainContext *context);
void gw_runner_run_alone (GwRunner *self);
