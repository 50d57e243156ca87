/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

GRACEWELL_API int gracewell_lifecycle_run_application (GracewellLifecycle *self,
                                                       GApplication *application,
                                                       int argc,
                                                       char **argv);

G_END_DECLS
