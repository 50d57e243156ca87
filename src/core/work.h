/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/core.h"
#include "gracewell-work.h"

GracewellWork *gw_work_new (GwCore *core, guint stage, const char *name, GError **error);
GracewellWork *gw_work_begin_hook (GwCore *core, GracewellHook *hook);
void gw_work_run (GracewellWork *self);
void gw_work_limit_if_deferred (GracewellWork *self, GTimeSpan timeout);

/* NOLINTBEGIN(*-redundant-declaration): lifecycle-internal.h offers these to higher layers. */
void gw_work_set_handler_thread (gboolean is_handler);
void gw_work_set_threaded (GracewellWork *self);
/* NOLINTEND(*-redundant-declaration) */
