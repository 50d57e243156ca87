/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

GRACEWELL_API int gracewell_lifecycle_get_fd (GracewellLifecycle *self);
GRACEWELL_API gboolean gracewell_lifecycle_dispatch (GracewellLifecycle *self);

G_END_DECLS
