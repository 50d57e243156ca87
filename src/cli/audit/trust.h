/* SPDX-License-Identifier: MIT */

#pragma once

#include "record.h"

gboolean gw_trust_attribute (GwRecord *record);
