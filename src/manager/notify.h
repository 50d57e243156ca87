/* SPDX-License-Identifier: MIT */

/* The one way from this process to the service manager. Any thread may use it; nothing blocks. */

#pragma once

#include "base/outlet.h"

/* What this process is to its unit. */
typedef enum
{
  GW_ROLE_MAIN,
  GW_ROLE_SUCCESSOR, /* started by an upgrade, and not yet the main process */
  GW_ROLE_REPLACED,  /* it has made its successor the main process */
} GwRole;

gboolean gw_manager_is_present (void);
void gw_manager_send (const char *message, int fd);
GwRole gw_manager_get_role (void);

/* For the lifecycle that owns the process. */
GwOutlet *gw_manager_open (void);
void gw_manager_set_role (GwRole role);
int gw_manager_take_send_error (void);

/* This one blocks, and is for a thread with nothing else to do. */
gboolean gw_manager_wait_until_read (GTimeSpan timeout);
