/* SPDX-License-Identifier: MIT */

/* The servers of one lifecycle. They share what the manager passed, and open together at READY. */

#include "lifecycle/lifecycle-private.h"
#include "server/server-private.h"

#include <unistd.h>

/* Owned by the lifecycle, and used on its context. */
typedef struct
{
  GracewellLifecycle *lifecycle;
  GwInheritance *inheritance; /* (owned) */
  GPtrArray *servers;         /* (owned) */
  GSource *opener;            /* (owned) (nullable) */
  gboolean open;
  pid_t pid;
} Group;

static G_DEFINE_QUARK (gracewell_server_group, group)

static const GwListener *
find_listener (GracewellServer *self, const GwHandoverItem *item)
{
  for (guint i = 0; i < self->listeners->len; i++)
    {
      const GwListener *listener = self->listeners->pdata[i];

      if (g_str_equal (listener->name, item->listener_name) &&
          g_str_equal (listener->address, item->listener_address))
        return listener;
    }

  return NULL;
}

/* A connection gets in only where a new one from the same client would. */
static gboolean
resume_connection (const GwHandoverItem *item, gpointer data)
{
  Group *group = data;

  for (guint i = 0; i < group->servers->len; i++)
    {
      GracewellServer *server = group->servers->pdata[i];
      const GwListener *listener = find_listener (server, item);
      g_autoptr (GSocket) socket = listener ? g_socket_new_from_fd (item->fd, NULL) : NULL;

      if (socket != NULL)
        {
          gw_connection_admit (server, socket, listener, item->state);
          return TRUE;
        }
    }

  return FALSE;
}

static void
open_server (GracewellServer *self)
{
  for (guint i = 0; i < self->listeners->len; i++)
    gw_inheritance_store_again (self->inheritance, self->listeners->pdata[i]);

  gracewell_server_accept_early (self);
  gw_pump_wake (self);
}

/* The phase does not tell: a stop may follow READY before the context hears of either. */
static gboolean
was_ready (GracewellLifecycle *lifecycle)
{
  const GwMachine *machine = gw_core_lock (lifecycle->core);
  gboolean ready = machine->was_ready && !machine->draining;

  gw_core_unlock (lifecycle->core);
  return ready;
}

static void
resume_connections (Group *group)
{
  guint n_closed = gw_inheritance_settle (group->inheritance, resume_connection, group);

  if (n_closed > 0)
    {
      g_message ("Closed %u connections of the last instance: their listener is gone, their format "
                 "is unknown, or they are past LimitNOFILE=",
                 n_closed);
      gracewell_lifecycle_count_connections (group->lifecycle, GRACEWELL_FATE_CLOSED, n_closed);
    }
}

static gboolean
open_if_ready (gpointer data)
{
  Group *group = data;

  if (group->open || !was_ready (group->lifecycle))
    return G_SOURCE_REMOVE;

  group->open = TRUE;
  for (guint i = 0; i < group->servers->len; i++)
    gw_server_emit_ready (group->servers->pdata[i]);
  resume_connections (group);
  for (guint i = 0; i < group->servers->len; i++)
    open_server (group->servers->pdata[i]);
  return G_SOURCE_REMOVE;
}

static void
leave_group (gpointer data)
{
  g_autoptr (GracewellServer) self = data;

  gw_pump_stop (self);
  g_clear_pointer (&self->drain, gracewell_work_unref);
  gw_drain_cut (self);
  for (guint i = 0; i < self->listeners->len; i++)
    gw_listener_close (self->listeners->pdata[i]);

  self->lifecycle = NULL;
  self->inheritance = NULL;
}

static void
group_free (gpointer data)
{
  Group *group = data;

  /* In a forked child, the connections and files are the parent's. */
  if (group->pid != getpid ())
    return;

  gw_pump_clear_timer (&group->opener);
  g_ptr_array_unref (group->servers);
  gw_inheritance_free (group->inheritance);
  g_free (group);
}

static Group *
get_group (GracewellLifecycle *lifecycle)
{
  Group *group = g_object_get_qdata (G_OBJECT (lifecycle), group_quark ());

  if (group != NULL)
    return group;

  group = g_new0 (Group, 1);
  group->lifecycle = lifecycle;
  group->pid = getpid ();
  group->inheritance = gw_inheritance_new (!gracewell_lifecycle_get_embedded (lifecycle));
  group->servers = g_ptr_array_new_with_free_func (leave_group);
  g_object_set_qdata_full (G_OBJECT (lifecycle), group_quark (), group, group_free);
  g_signal_connect_swapped (lifecycle, "notify::phase", G_CALLBACK (open_if_ready), group);

  /* A program that is past READY has until it returns to the loop to ask for its listeners. */
  group->opener = g_timeout_source_new (0);
  g_source_set_callback (group->opener, open_if_ready, group, NULL);
  g_source_attach (group->opener, gracewell_lifecycle_get_context (lifecycle));
  return group;
}

void
gw_group_join (GracewellLifecycle *lifecycle, GracewellServer *server)
{
  Group *group = get_group (lifecycle);

  server->lifecycle = lifecycle;
  server->inheritance = group->inheritance;
  server->accepting = group->open;
  g_ptr_array_add (group->servers, g_object_ref (server));
}
