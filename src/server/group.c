/* SPDX-License-Identifier: MIT */

/* The servers of one lifecycle. They share the queues to and from other instances, and open
 * together at READY. */

#include "server/group.h"

#include "lifecycle/lifecycle-internal.h"
#include "manager/descriptors.h"
#include "manager/notify.h"
#include "manager/store.h"
#include "server/inheritance.h"
#include "server/source.h"

#include <unistd.h>

struct _GwGroup
{
  GracewellLifecycle *lifecycle;
  GArray *members;  /* (owned) (element-type GwMember) */
  GwInbox *inbox;   /* (owned) */
  GwOutbox *outbox; /* (owned) */
  GSource *opener;  /* (owned) (nullable) */
  gboolean is_opening;
  gboolean is_open;
  pid_t pid;
};

static G_DEFINE_QUARK (gracewell_server_group, group)

static const GwMember *
group_get_member (GwGroup *self, guint index)
{
  return &g_array_index (self->members, GwMember, index);
}

/* A connection gets in only where a new one from the same client would. */
static gboolean
group_admit (const GwHandoverItem *item, gpointer data)
{
  GwGroup *self = data;

  for (guint i = 0; i < self->members->len; i++)
    {
      const GwMember *member = group_get_member (self, i);
      GwListener *listener =
          gw_acceptor_find (member->acceptor, item->listener_name, item->listener_address);

      if (listener == NULL)
        continue;

      g_autoptr (GSocket) socket = g_socket_new_from_fd (item->fd, NULL);

      if (socket != NULL)
        gw_connections_admit (member->connections, socket, listener, item->state);
      return socket != NULL;
    }

  return FALSE;
}

static void
group_wake (gpointer data)
{
  GwGroup *self = data;

  for (guint i = 0; i < self->members->len; i++)
    gw_source_wake (group_get_member (self, i)->pump);
}

static void
group_store_listeners_again (GwGroup *self)
{
  for (guint i = 0; i < self->members->len; i++)
    {
      g_autoptr (GPtrArray) listeners = gw_acceptor_list (group_get_member (self, i)->acceptor);

      for (guint j = 0; j < listeners->len; j++)
        gw_inheritance_store_again (listeners->pdata[j]);
    }
}

/* Takes what earlier instances left, and gives their places in the store to what we will leave. */
static void
group_take_over (GwGroup *self)
{
  gboolean has_predecessor = gw_inbox_is_from_predecessor (self->inbox);
  gboolean makes_room = gw_descriptors_contain (GW_HANDOVER_NAME);

  makes_room |= gw_inheritance_drop_unclaimed (has_predecessor);
  gw_inbox_open (self->inbox);
  gw_store_replace_queues ();
  if (makes_room || has_predecessor)
    group_store_listeners_again (self);
}

/* If the drain has overtaken READY, the store's queues are best left where they are. But a
 * predecessor that has been replaced is already writing to its own. */
static gboolean
group_may_open (GwGroup *self)
{
  return gw_lifecycle_was_ready (self->lifecycle) || (gw_inbox_is_from_predecessor (self->inbox) &&
                                                      gw_manager_get_role () != GW_ROLE_SUCCESSOR);
}

void
gw_group_open_if_ready (GwGroup *self)
{
  if (self->is_opening || !group_may_open (self))
    return;

  self->is_opening = TRUE;
  for (guint i = 0; i < self->members->len; i++)
    group_get_member (self, i)->ready (group_get_member (self, i)->data);
  if (!gracewell_lifecycle_get_embedded (self->lifecycle))
    group_take_over (self);
  self->is_open = TRUE;
  group_wake (self);
}

static gboolean
group_open_from_loop (gpointer data)
{
  gw_group_open_if_ready (data);
  return G_SOURCE_REMOVE;
}

static void
group_free (gpointer data)
{
  GwGroup *self = data;

  /* In a forked child, the connections and files are the parent's. */
  if (self->pid != getpid ())
    return;

  for (guint i = 0; i < self->members->len; i++)
    group_get_member (self, i)->lifecycle_gone (group_get_member (self, i)->data);

  gw_source_clear (&self->opener);
  gw_inbox_free (self->inbox);
  gw_outbox_free (self->outbox);
  g_array_unref (self->members);
  g_free (self);
}

static GwGroup *
group_new (GracewellLifecycle *lifecycle)
{
  GMainContext *context = gracewell_lifecycle_get_context (lifecycle);
  GwGroup *self = g_new0 (GwGroup, 1);

  self->lifecycle = lifecycle;
  self->pid = getpid ();
  self->members = g_array_new (FALSE, FALSE, sizeof (GwMember));
  self->inbox = gw_inbox_new (lifecycle, group_admit, group_wake, self);
  self->outbox = gw_outbox_new (lifecycle);
  if (!gracewell_lifecycle_get_embedded (lifecycle))
    gw_descriptors_set_close_on_exec ();
  gw_lifecycle_declare (lifecycle, GW_TRAIT_SERVER);
  g_signal_connect_swapped (lifecycle, "notify::phase", G_CALLBACK (gw_group_open_if_ready), self);

  /* A program that is past READY has until it returns to the loop to ask for its listeners. */
  self->opener = gw_source_attach (g_timeout_source_new (0), context, group_open_from_loop, self);
  g_main_context_wakeup (context);
  return self;
}

GwGroup *
gw_group_join (GracewellLifecycle *lifecycle, const GwMember *member)
{
  GwGroup *self = g_object_get_qdata (G_OBJECT (lifecycle), group_quark ());

  if (self == NULL)
    {
      self = group_new (lifecycle);
      g_object_set_qdata_full (G_OBJECT (lifecycle), group_quark (), self, group_free);
    }

  g_array_append_vals (self->members, member, 1);
  return self;
}

gboolean
gw_group_is_open (GwGroup *self)
{
  return self->is_open;
}

GwInbox *
gw_group_get_inbox (GwGroup *self)
{
  return self->inbox;
}

GwOutbox *
gw_group_get_outbox (GwGroup *self)
{
  return self->outbox;
}
