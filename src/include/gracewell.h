/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-application.h"
#include "gracewell-bus.h"
#include "gracewell-enum-types.h"
#include "gracewell-hook.h"
#include "gracewell-lifecycle.h"
#include "gracewell-loop.h"
#include "gracewell-server.h"
#include "gracewell-subprocess.h"
#include "gracewell-time-span.h"
#include "gracewell-types.h"
#include "gracewell-version.h"
#include "gracewell-work.h"
