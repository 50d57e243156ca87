/* SPDX-License-Identifier: MIT */

#pragma once

#include "server/acceptor.h"
#include "server/inbox.h"
#include "server/outbox.h"

/* A server, as its group knows it. */
typedef struct
{
  GSource *pump;
  GwAcceptor *acceptor;
  GwConnections *connections;
  GHookFunc ready;          /* The start has succeeded. */
  GHookFunc lifecycle_gone; /* This is the last that the group does with the member. */
  gpointer data;
} GwMember;

/* The servers of one lifecycle, which owns it. Used on its context. */
typedef struct _GwGroup GwGroup;

GwGroup *gw_group_join (GracewellLifecycle *lifecycle, const GwMember *member);
void gw_group_open_if_ready (GwGroup *self);
gboolean gw_group_is_open (GwGroup *self);
GwInbox *gw_group_get_inbox (GwGroup *self);
GwOutbox *gw_group_get_outbox (GwGroup *self);
