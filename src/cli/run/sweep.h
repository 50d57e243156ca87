/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

gboolean gw_is_own_child (GPid pid);
guint gw_sweep (void);
