/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-types.h"
#include "server/handover.h"
#include "server/listener.h"

/* Where a connection is. In every place but GW_PLACE_BUSY the table owns its socket. */
typedef enum
{
  GW_PLACE_WAITING,   /* New or woken, and to be given to the program */
  GW_PLACE_ARRIVED,   /* Handed over to us, and to be given to the program after those */
  GW_PLACE_BUSY,      /* The program has it */
  GW_PLACE_PARKED,    /* Idle */
  GW_PLACE_OUTGOING,  /* Idle, and to be handed over */
  GW_PLACE_LINGERING, /* Closed during the drain, while the client has yet to get our last bytes */
  GW_N_PLACES,
} GwPlace;

typedef struct
{
  guint in_place[GW_N_PLACES];
  guint total;
  guint busy_since_before_drain;
} GwCensus;

/* Tells the program that the table is ending a connection. */
typedef void (*GwClosingFunc) (gpointer data, GSocket *socket, GracewellFate fate);

/* The connections of one server. */
typedef struct _GwConnections GwConnections;

/* On the context */
GwConnections *gw_connections_new (GSource *pump, GwClosingFunc closing, gpointer data);
void gw_connections_unref (GwConnections *self);
int gw_connections_get_error (GwConnections *self);
void
gw_connections_admit (GwConnections *self, GSocket *socket, GwListener *listener, GBytes *state);
void gw_connections_track (GwConnections *self, GSocket *socket, GwListener *listener);
void gw_connections_collect (GwConnections *self);
GSocket *gw_connections_take_next (GwConnections *self, GwPlace place);
void gw_connections_pin_listener (GwConnections *self, const GwListener *listener);
void gw_connections_begin_drain (GwConnections *self, gboolean handing_over);
void gw_connections_stop_handing_over (GwConnections *self);
void gw_connections_end_drain (GwConnections *self);
GwHandoverItem gw_connections_describe (GwConnections *self, GSocket *socket);
gboolean gw_connections_grace_has_ended (GwConnections *self, GSocket *socket, gint64 now);
void gw_connections_end (GwConnections *self, GSocket *socket, GracewellFate fate);
void gw_connections_end_closed (GwConnections *self, GwPlace place);
void gw_connections_end_all (GwConnections *self);

/* On any thread */
gboolean gw_connections_contain (GwConnections *self, GSocket *socket);
void gw_connections_park (GwConnections *self, GSocket *socket, GBytes *state);
void gw_connections_pin (GwConnections *self, GSocket *socket);
void gw_connections_close (GwConnections *self, GSocket *socket);
GBytes *gw_connections_get_state (GwConnections *self, GSocket *socket);
GwListener *gw_connections_get_listener (GwConnections *self, GSocket *socket);
gboolean gw_connections_will_hand_over (GwConnections *self, GSocket *socket);
GPtrArray *gw_connections_list (GwConnections *self, GwPlace place, guint limit);
GwCensus gw_connections_count (GwConnections *self);
guint gw_connections_take_fate_count (GwConnections *self, GracewellFate fate);
