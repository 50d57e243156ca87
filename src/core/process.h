/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/core.h"

GwCore *gw_process_new_core (void);
