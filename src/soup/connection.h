/* SPDX-License-Identifier: MIT */

#pragma once

#include <gracewell.h>
#include <libsoup/soup.h>

/* The connections of one SoupServer. Used on the lifecycle's context. */
typedef struct _GwHttpConnections GwHttpConnections;

GwHttpConnections *gw_http_connections_new (GracewellServer *server, SoupServer *soup);
void gw_http_connections_free (GwHttpConnections *self);

void gw_http_connections_serve_early (GwHttpConnections *self, const char *path);
gboolean gw_http_connections_are_draining (GwHttpConnections *self);
gboolean gw_http_connections_are_hurried (GwHttpConnections *self);
void gw_http_connections_close_all (GwHttpConnections *self);
