/* SPDX-License-Identifier: MIT */

#pragma once

#include "server/listener.h"

/* What the program asks for. */
typedef struct
{
  const char *name;
  GSocketAddress *address; /* (nullable) */
  GSocketType type;
  gboolean allows_datagrams; /* A socket unit's datagram socket with that name will do too. */
  gboolean is_embedded;      /* Nothing is inherited or stored. */
} GwListenRequest;

GPtrArray *gw_inheritance_listen (const GwListenRequest *request, GError **error);
GwListener *gw_inheritance_adopt (GSocket *socket);
gboolean gw_inheritance_drop_unclaimed (gboolean has_predecessor);
void gw_inheritance_store_again (const GwListener *listener);
void gw_inheritance_withdraw (GwListener *listener);
