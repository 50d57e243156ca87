/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

/* There is one watch in a process, and it is only used on the default main context. */
void gw_display_watch (GracewellLifecycle *lifecycle);
void gw_display_unwatch (void);
gboolean gw_display_is_lost (void);
