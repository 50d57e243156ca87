/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

/* Bounds the emptying of a backlog that clients keep refilling. */
constexpr int GW_BACKLOG_MAX = 65536;

/* Who made a listener, which decides who else may hold it. */
typedef enum
{
  GW_ORIGIN_UNIT,    /* A socket unit, which keeps it open whatever we do */
  GW_ORIGIN_EARLIER, /* An earlier instance, through the store or an upgrade */
  GW_ORIGIN_LIBRARY, /* This instance, which offers it to the store and to a successor */
  GW_ORIGIN_PROGRAM, /* The program, which will make it again in the next instance */
} GwOrigin;

/* A listening socket or a datagram socket. Its connections keep it, and read it on any thread. */
typedef struct
{
  int ref_count;         /* atomic */
  GSocket *socket;       /* (owned) */
  GSocketAddress *bound; /* (owned) (nullable); NULL once closed; used on the context only */
  char *name;            /* (owned); empty if the program made the socket */
  char *address;    /* (owned); with the name, it finds a connection's listener in the next run */
  char *store_name; /* (owned) (nullable) */
  GwOrigin origin;
} GwListener;

GSocket *
gw_listener_bind (GSocketAddress *address, GSocketType type, gboolean reuse, GError **error);

GwListener *gw_listener_new (GSocket *socket, const char *name, GwOrigin origin);
GwListener *gw_listener_ref (GwListener *self);
void gw_listener_unref (GwListener *self);
gboolean gw_listener_is_datagram (const GwListener *self);
void gw_listener_close (GwListener *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwListener, gw_listener_unref)
