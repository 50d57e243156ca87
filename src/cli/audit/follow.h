/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/options.h"

int gw_follow (const GwOptions *options);
