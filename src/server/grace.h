/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

/* How much longer a drain keeps a connection that has no work. It begins as zeroes. */
typedef struct
{
  gint64 end; /* 0 until the drain sees the connection idle */
  guint n_given;
  int n_undelivered; /* as last counted */
} GwGrace;

int gw_grace_count_undelivered (GSocket *socket);
gboolean gw_grace_has_ended (GwGrace *self, GSocket *socket, gboolean may_send, gint64 now);
