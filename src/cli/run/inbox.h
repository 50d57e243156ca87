/* SPDX-License-Identifier: MIT */

/* A socket that receives notifications, as the manager's does. */

#pragma once

#include "run/notification.h"

/* The most descriptors that the kernel passes in one message. */
constexpr int GW_MAX_FDS = 253;

typedef struct
{
  GPid sender;
  GwNotification notification;
  int fds[GW_MAX_FDS]; /* closed once the handler has returned */
  gsize n_fds;
} GwDelivery;

typedef struct _GwInbox GwInbox;
typedef void (*GwDeliveryFunc) (GwDelivery *delivery, gpointer data);

GwInbox *
gw_inbox_new (int priority, int outgoing_fd, GwDeliveryFunc func, gpointer data, GError **error);
void gw_inbox_free (GwInbox *self);

const char *gw_inbox_get_address (const GwInbox *self);
void gw_inbox_deliver_all (GwInbox *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwInbox, gw_inbox_free)
