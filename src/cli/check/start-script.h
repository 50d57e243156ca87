/* SPDX-License-Identifier: MIT */

#pragma once

#include "manager/unit-rules.h"

typedef struct
{
  GwTrait trait;       /* GW_TRAIT_BEHIND_SCRIPT, GW_TRAIT_PERHAPS_BEHIND_SCRIPT or 0 */
  gboolean traps_exit; /* bash then catches the stop signal, though the script has no trap for it */
} GwStartScript;

GwStartScript gw_start_script_read (const GwUnitSettings *unit);
