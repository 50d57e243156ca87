/* SPDX-License-Identifier: MIT */

/* What READY waits for: the program's own word with --notify, or else its --pid-file, and then each
 * --ready-when. */

#pragma once

#include "run/program.h"

typedef struct _GwReadiness GwReadiness;

GwReadiness *gw_readiness_new (const GwRunContext *run, GwProgram *program);
void gw_readiness_free (GwReadiness *self);

void gw_readiness_add_hooks (GwReadiness *self);
void gw_readiness_take_ready (GwReadiness *self);
void gw_readiness_extend (GwReadiness *self, GTimeSpan extension);
gboolean gw_readiness_is_met (const GwReadiness *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwReadiness, gw_readiness_free)
