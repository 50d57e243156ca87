/* SPDX-License-Identifier: MIT */

#pragma once

#include "manager/descriptors.h"

/* The kernel passes 253 descriptors in a message, and one is the manifest. */
#define GW_HANDOVER_BATCH 252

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

gboolean gw_handover_open (int *reader, int *writer);
gboolean gw_handover_send (int writer, const GwHandoverItem *items, guint n_items);
guint gw_handover_receive (int reader, GwHandoverFunc func, gpointer user_data);
