/* SPDX-License-Identifier: MIT */

#pragma once

#include "server/connections.h"

/* The listeners of one server. Used on the lifecycle's context. */
typedef struct _GwAcceptor GwAcceptor;

/* Returns FALSE if the program has no handler for datagrams. */
typedef gboolean (*GwDatagramFunc) (gpointer data, GSocket *socket);

GwAcceptor *
gw_acceptor_new (GSource *pump, GwConnections *connections, GwDatagramFunc func, gpointer data);
void gw_acceptor_free (GwAcceptor *self);
int gw_acceptor_get_error (GwAcceptor *self);

void gw_acceptor_add (GwAcceptor *self, GwListener *listener);
void gw_acceptor_retire (GwAcceptor *self, GwListener *listener, gboolean take_backlog);
void gw_acceptor_remove (GwAcceptor *self, GwListener *listener);
GPtrArray *gw_acceptor_list (GwAcceptor *self);
GwListener *gw_acceptor_find (GwAcceptor *self, const char *name, const char *address);
gboolean gw_acceptor_has_backlog (GwAcceptor *self);

void gw_acceptor_collect (GwAcceptor *self);
GSocket *gw_acceptor_accept (GwAcceptor *self);
void gw_acceptor_watch (GwAcceptor *self, gboolean is_accepting, gboolean has_room);
