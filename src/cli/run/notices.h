/* SPDX-License-Identifier: MIT */

/* The notification socket that the program gets in place of the manager's. */

#pragma once

#include "run/stop.h"

typedef struct _GwNotices GwNotices;

GwNotices *
gw_notices_new (const GwRunContext *run, GwProgram *program, GwReadiness *readiness, GwStop *stop);
void gw_notices_free (GwNotices *self);

gboolean gw_notices_listen (GwNotices *self, GError **error);
const char *gw_notices_get_address (const GwNotices *self);
void gw_notices_take_all (GwNotices *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwNotices, gw_notices_free)
