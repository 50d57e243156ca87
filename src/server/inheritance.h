/* SPDX-License-Identifier: MIT */

#pragma once

#include "server/handover.h"
#include "server/listener.h"

typedef struct _GwInheritance GwInheritance;

GwInheritance *gw_inheritance_new (gboolean managed);
void gw_inheritance_free (GwInheritance *self);

GPtrArray *gw_inheritance_listen (GwInheritance *self,
                                  const char *name,
                                  GSocketAddress *address,
                                  GError **error);
GwListener *gw_inheritance_adopt (GwInheritance *self, GSocket *socket);
guint gw_inheritance_settle (GwInheritance *self, GwHandoverFunc func, gpointer user_data);
void gw_inheritance_store_again (GwInheritance *self, GwListener *listener);
int gw_inheritance_open_queue (GwInheritance *self);
