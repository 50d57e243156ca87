/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

constexpr int GW_POLLER_BATCH = 256;

/* One descriptor's place in a poller. Its owner sets the first three fields, and zeroes the rest. */
typedef struct
{
  int fd;
  gpointer owner;
  gboolean once; /* Each event disarms it. */

  guint32 serial; /* 0 while it is not in the set */
  gboolean armed;
} GwWatch;

/* Its owner keeps two threads from using it at once. Only gw_poller_collect() needs the context. */
typedef struct _GwPoller GwPoller;

GwPoller *gw_poller_new (GSource *source);
void gw_poller_free (GwPoller *self);
int gw_poller_get_error (GwPoller *self);

gpointer gw_poller_arm (GwPoller *self, GwWatch *watch);
void gw_poller_disarm (GwPoller *self, GwWatch *watch);
void gw_poller_remove (GwPoller *self, GwWatch *watch, gboolean is_open);
guint gw_poller_collect (GwPoller *self, gpointer owners[GW_POLLER_BATCH]);
