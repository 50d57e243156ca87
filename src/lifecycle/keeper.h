/* SPDX-License-Identifier: MIT */

#pragma once

#include "lifecycle/core.h"

gboolean gw_keeper_start (GwCore *core);
