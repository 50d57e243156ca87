/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* The privileges that Linux keeps for each thread, and that the C library does not change in all
 * of them at once. Each set has a bit for each capability. */
typedef struct
{
  guint64 permitted;
  guint64 inheritable;
  guint64 bounding;
  gboolean no_new_privileges;
} GwPrivileges;

guint64 gw_privileges_read_permitted (void);
GwPrivileges gw_privileges_read (void);
void gw_privileges_reduce_to (const GwPrivileges *limit);
