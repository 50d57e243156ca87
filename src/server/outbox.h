/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"
#include "server/connections.h"

/* Where a stop hands connections over to. */
typedef enum
{
  GW_DESTINATION_UNDECIDED,
  GW_DESTINATION_NONE,
  GW_DESTINATION_STORE,
  GW_DESTINATION_SUCCESSOR,
} GwDestination;

typedef enum
{
  GW_SENT_BATCH,
  GW_SENT_NOTHING_YET, /* The successor has to read first. */
  GW_SENT_FAILURE,
} GwSent;

/* Shared by the servers of a lifecycle, and used on its context. */
typedef struct _GwOutbox GwOutbox;

GwOutbox *gw_outbox_new (GracewellLifecycle *lifecycle);
void gw_outbox_free (GwOutbox *self);

GwDestination gw_outbox_decide (GwOutbox *self, gboolean is_out_of_time);
GwSent gw_outbox_send (GwOutbox *self, GwConnections *connections);
GSource *gw_outbox_create_room_source (GwOutbox *self);
gboolean gw_outbox_successor_is_stopping (GwOutbox *self);
