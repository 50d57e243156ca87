/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"

typedef enum
{
  GW_RELEASE_AT_ONCE,    /* for an application, whose next launch should start a new instance */
  GW_RELEASE_AFTER_WORK, /* for a service, whose callers would otherwise wait for that work */
} GwReleaseTime;

void gw_bus_release_name_at_stop (GracewellLifecycle *lifecycle,
                                  GDBusConnection *connection,
                                  const char *name,
                                  GwReleaseTime time);
