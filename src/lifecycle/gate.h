/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-work.h"

#define GW_N_LANES 16

typedef struct _GwCore GwCore;

/* The holds that the machine has not needed to hear of. Each lane is guarded by its own lock. */
typedef struct
{
  struct
  {
    GList *holds;
    gboolean closed;
    char padding[112]; /* keeps lanes out of each other's cache lines */
  } lanes[GW_N_LANES];
} GwGate;

gboolean gw_gate_enter (GwCore *core, GracewellWork *hold);
gboolean gw_gate_leave (GracewellWork *hold);
GwCore *gw_gate_hand_in (GracewellWork *hold);
void gw_gate_close (GwCore *core);
