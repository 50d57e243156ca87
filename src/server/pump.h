/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"
#include "server/connections.h"

/* How a pump reaches the program. Each is called on the context, with the pump's data. */
typedef struct
{
  void (*ready) (gpointer data);
  gboolean (*is_full) (gpointer data);
  void (*incoming) (gpointer data, GSocket *socket);
  gboolean (*datagram) (gpointer data, GSocket *socket); /* FALSE if there is no handler */
  void (*draining) (gpointer data);
  void (*hurry) (gpointer data);
  void (*closing) (gpointer data, GSocket *socket, GracewellFate fate);
  /* Called when no connection is left. Returns FALSE if handlers are still running. */
  gboolean (*try_to_finish) (gpointer data);
  void (*lifecycle_gone) (gpointer data); /* The last call */
} GwPumpFuncs;

/* Used on the lifecycle's context, but for gw_pump_wake() and gw_pump_get_connections(). */
typedef struct _GwPump GwPump;

GwPump *gw_pump_new (GracewellLifecycle *lifecycle, const GwPumpFuncs *funcs, gpointer data);
void gw_pump_free (GwPump *self);
void gw_pump_wake (GwPump *self);
GwConnections *gw_pump_get_connections (GwPump *self);

gboolean gw_pump_check_usable (GwPump *self, GError **error);
void gw_pump_add_listener (GwPump *self, GwListener *listener);
gboolean gw_pump_remove_listener (GwPump *self, GSocket *socket);
void gw_pump_accept_early (GwPump *self);
void gw_pump_track (GwPump *self, GSocket *socket);
void gw_pump_drain (GwPump *self, GracewellWork *work);
