/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

/* A listening socket, and what becomes of it when we stop. Used on the lifecycle's context. */
typedef struct
{
  GSocket *socket;       /* (owned) */
  GSocketAddress *bound; /* (owned) (nullable); NULL once closed */
  char *name;            /* (owned); empty if the program made the socket */
  char *address;     /* (owned); with the name, it finds a connection's listener in the next run */
  char *store_name;  /* (owned) (nullable); set while it has yet to get into the manager's store */
  gboolean outlives; /* Someone else holds it too, so its clients queue when we are gone. */
} GwListener;

GwListener *gw_listener_new (GSocket *socket, const char *name, gboolean outlives);
GwListener *gw_listener_bind (const char *name, GSocketAddress *address, GError **error);
void gw_listener_close (GwListener *self);
void gw_listener_free (GwListener *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwListener, gw_listener_free)
