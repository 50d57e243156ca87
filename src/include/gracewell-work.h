/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-types.h"

G_BEGIN_DECLS

#define GRACEWELL_TYPE_WORK (gracewell_work_get_type ())

typedef struct _GracewellWork GracewellWork;

GRACEWELL_API GType gracewell_work_get_type (void);
GRACEWELL_API GracewellWork *gracewell_work_ref (GracewellWork *self);
GRACEWELL_API void gracewell_work_unref (GracewellWork *self);

GRACEWELL_API const char *gracewell_work_get_name (GracewellWork *self);
GRACEWELL_API GCancellable *gracewell_work_get_cancellable (GracewellWork *self);
GRACEWELL_API void gracewell_work_set_timeout (GracewellWork *self, GTimeSpan timeout);
GRACEWELL_API void gracewell_work_progress (GracewellWork *self, const char *text);
GRACEWELL_API GracewellWork *gracewell_work_defer (GracewellWork *self);
GRACEWELL_API void gracewell_work_finish (GracewellWork *self, const GError *error);
GRACEWELL_API void gracewell_work_done (GracewellWork *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GracewellWork, gracewell_work_unref)

G_END_DECLS
