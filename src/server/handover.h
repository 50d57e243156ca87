/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* The kernel passes 253 descriptors in a message, and one is the manifest. */
constexpr int GW_HANDOVER_BATCH = 252;

/* A connection in a queue. Nothing in it is owned. */
typedef struct
{
  int fd;
  const char *listener_name;
  const char *listener_address;
  GBytes *state;
} GwHandoverItem;

/* Returns whether it took ownership of the descriptor. */
typedef gboolean (*GwHandoverFunc) (const GwHandoverItem *item, gpointer user_data);

typedef enum
{
  GW_RECEIVED_MESSAGE,
  GW_RECEIVED_NOTHING, /* but more may come */
  GW_RECEIVED_END,
} GwReceived;

int gw_handover_send (int writer, const GwHandoverItem *items, guint n_items);
gboolean gw_handover_next_fits (int reader);
GwReceived
gw_handover_receive (int reader, GwHandoverFunc func, gpointer user_data, guint *n_closed);
