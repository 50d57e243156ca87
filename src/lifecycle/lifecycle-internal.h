/* SPDX-License-Identifier: MIT */

/* All that the library's higher layers may ask of a lifecycle beyond its public API. Any thread may
 * call these. */

#pragma once

#include "gracewell-lifecycle.h"
#include "manager/unit-rules.h"

gboolean gw_lifecycle_was_ready (GracewellLifecycle *self);
gint64 gw_lifecycle_get_oldest_hold_time (GracewellLifecycle *self);
int gw_lifecycle_get_successor_queue (GracewellLifecycle *self);

void gw_lifecycle_warn (GracewellLifecycle *self, const char *format, ...) G_GNUC_PRINTF (2, 3);
void gw_lifecycle_declare (GracewellLifecycle *self, GwTrait traits);
void gw_lifecycle_check_store_size (GracewellLifecycle *self);
GwUnitSettings *gw_lifecycle_dup_unit_settings (GracewellLifecycle *self);

GracewellWork *gw_lifecycle_begin_job (GracewellLifecycle *self, const char *name, GError **error);
void gw_lifecycle_note_serving (GracewellLifecycle *self);
void gw_lifecycle_announce_stop (GracewellLifecycle *self);
void gw_lifecycle_exit_after_stop (GracewellLifecycle *self);

/* Makes a pre-stop or stop hook one that even a successor that fails to start runs. */
void gw_hook_set_essential (GracewellHook *self);

/* Says whether the calling thread is running a server's handler. */
void gw_work_set_handler_thread (gboolean is_handler);

/* Says that threads are behind deferred work, so that main is not returned into under them. */
void gw_work_set_threaded (GracewellWork *self);
