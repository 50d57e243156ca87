/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

G_BEGIN_DECLS

G_END_DECLS
