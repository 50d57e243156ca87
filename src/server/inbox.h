/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-lifecycle.h"
#include "server/handover.h"

/* The queues that bring connections from earlier instances. Used on the lifecycle's context. */
typedef struct _GwInbox GwInbox;

GwInbox *gw_inbox_new (GracewellLifecycle *lifecycle,
                       GwHandoverFunc admit,
                       GHookFunc changed,
                       gpointer data);
void gw_inbox_free (GwInbox *self);

void gw_inbox_open (GwInbox *self);
gboolean gw_inbox_is_from_predecessor (GwInbox *self);
gboolean gw_inbox_is_open (GwInbox *self);
gboolean gw_inbox_needs_descriptors (GwInbox *self);
void gw_inbox_ask_to_hurry (GwInbox *self);
void gw_inbox_close (GwInbox *self);
void gw_inbox_pass_on (GwInbox *self);
