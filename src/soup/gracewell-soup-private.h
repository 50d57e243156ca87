/* SPDX-License-Identifier: MIT */

#pragma once

#include "framing-private.h"
#include "gracewell-soup.h"

/* All of this is used on the lifecycle's context. A connection that the program has stolen from
 * libsoup is in none of the adapter's queues, and may be used on any one thread. */

/* Ties a SoupServer to a GracewellServer, which owns it. */
typedef struct
{
  GracewellServer *server;
  SoupServer *soup;        /* (nullable); a weak pointer */
  GPtrArray *health_paths; /* (owned) (element-type utf8) */
  GSource *lookout;        /* (owned) (nullable); takes new listeners while starting */
  gboolean holding;        /* Only health checks are answered yet. */
  gboolean draining;
  gboolean adding_https;
  gboolean adding_own;

  GQueue active; /* Links with a request */
  GQueue warm;   /* Parked links that libsoup still knows, oldest first */
  GQueue held;   /* Links whose request waits for READY */
} GwAdapter;

#define GW_TYPE_READER (gw_reader_get_type ())

G_DECLARE_FINAL_TYPE (GwReader, gw_reader, GW, READER, GInputStream)

/* One connection. It is data on its socket, and is freed by one of the gw_link_*() calls. */
typedef struct
{
  GwAdapter *adapter;
  GSocket *socket;        /* Kept by `plain` */
  GIOStream *plain;       /* (owned) */
  GIOStream *tls;         /* (owned) (nullable) */
  GByteArray *unread;     /* (owned); input that libsoup has not had */
  GwReader *reader;       /* (owned) (nullable); NULL while libsoup does not know the connection */
  SoupServerMessage *msg; /* (nullable); a weak reference */
  GQueue *queue;          /* (nullable) */
  GList node;
  gint64 parked_at;

  gboolean asleep; /* Between requests: libsoup has no byte of the next one. */
  gboolean stolen;
  gboolean handshaking;
  gboolean closing;
  int cut;           /* Atomic */
  GwFraming framing; /* Of what libsoup has had */
  GByteArray *head;  /* (owned) (nullable); the head so far, on a Unix socket */
  gboolean lacks_host;
  gboolean close_unannounced;
} GwLink;

/* adapter.c */
gboolean gw_adapter_is_https (GSocket *listener);
gboolean gw_adapter_admits (GwAdapter *self, const GByteArray *request);

/* link.c */
void gw_link_incoming (GwAdapter *adapter, GSocket *socket);
void gw_link_closing (GwAdapter *adapter, GSocket *socket, GracewellFate fate);
GIOStream *gw_link_get_stream (GwLink *self);
void gw_link_advance (GwLink *self, gboolean readable);
void gw_link_close (GwLink *self);
void gw_link_finish_closing (GwLink *self);
void gw_link_free (GwLink *self);
void gw_link_begin_request (GwLink *self, SoupServerMessage *msg);
void gw_link_end_request (GwLink *self);
void gw_link_announce_close (GwLink *self);

/* stream.c */
GIOStream *gw_stream_new (GwLink *link);
void gw_reader_wake (GwReader *self);
void gw_reader_detach (GwReader *self, gboolean dismiss);
GwLink *gw_reader_get_link (GwReader *self);

/* host.c */
void gw_host_begin (GwLink *link);
void gw_host_watch (GwLink *link, const guint8 *input, gsize length);
void gw_host_supply (GwLink *link);

/* tls.c */
gboolean gw_tls_begin (GwLink *link);
void gw_tls_close (GwLink *link);
void gw_tls_abandon (GwLink *link);

/* lend.c */
gboolean gw_lend (GwLink *link);
GwReader *gw_lend_find_reader (SoupServerMessage *msg);
