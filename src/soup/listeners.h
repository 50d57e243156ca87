/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>
#include <libsoup/soup.h>

/* The listeners of one SoupServer. Used on the lifecycle's context. */
typedef struct _GwHttpListeners GwHttpListeners;

typedef void (*GwDisconnectedFunc) (gpointer data);

GwHttpListeners *gw_http_listeners_new (GracewellServer *server,
                                        SoupServer *soup,
                                        GwDisconnectedFunc on_disconnected,
                                        gpointer data);
void gw_http_listeners_free (GwHttpListeners *self);

GSocket *gw_http_listeners_listen_https (GwHttpListeners *self,
                                         const char *name,
                                         const char *address,
                                         GError **error);
void gw_http_listeners_track_message (GwHttpListeners *self, SoupServerMessage *msg);
gboolean gw_http_listener_is_https (GSocket *listener);
