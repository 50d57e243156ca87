/* SPDX-License-Identifier: MIT */

/* What becomes of each signal that `gracewell run` receives. */

#pragma once

#include "run/stop.h"

typedef struct _GwRelay GwRelay;

GwRelay *gw_relay_new (const GwRunContext *run, GwProgram *program, GwStop *stop, GError **error);
void gw_relay_free (GwRelay *self);

void gw_relay_take_all (GwRelay *self);
void gw_relay_take_programs_end (GwRelay *self, int wait_status);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwRelay, gw_relay_free)
