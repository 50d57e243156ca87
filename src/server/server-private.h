/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-server.h"
#include "server/connections.h"

/* What a socket service needs beyond the public API. The functions are called on the context. */
typedef struct
{
  gboolean (*is_full) (gpointer data);
  gboolean (*try_to_finish) (
      gpointer data); /* No connection is left. FALSE if handlers still run */
  gpointer data;
  gboolean is_threaded;
} GwServiceFuncs;

void gw_server_set_service (GracewellServer *self, const GwServiceFuncs *service);
void gw_server_wake (GracewellServer *self);
GwConnections *gw_server_get_connections (GracewellServer *self);
