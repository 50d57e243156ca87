/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-subprocess.h"

GSubprocess *gw_child_spawn (GracewellLifecycle *lifecycle,
                             GSubprocessLauncher *launcher,
                             const char *const *argv,
                             GracewellChildFlags flags,
                             int stop_signal,
                             GError **error);
