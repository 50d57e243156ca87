/* SPDX-License-Identifier: MIT */

#pragma once

#include "gracewell-server.h"
#include "server/inheritance.h"

#include <pthread.h>

/* Bounds the emptying of a backlog that clients keep refilling. */
#define GW_BACKLOG_MAX 65536

/* Where a connection is. In every place but GW_BUSY and GW_ENDED the server owns its socket. */
typedef enum
{
  GW_WAITING,   /* To be given to the program */
  GW_BUSY,      /* The program has it */
  GW_PARKED,    /* Idle */
  GW_LINGERING, /* Closed during the drain, while the client has yet to get our last bytes */
  GW_ENDED,
} GwPlace;

/* A connection is data on its socket, and lives as long. The server's lock guards the fields. */
typedef struct
{
  GracewellServer *server;    /* (owned); set once, atomically, to publish the rest */
  GSocket *socket;            /* Safe to use only where the server owns it; elsewhere use `weak` */
  GWeakRef weak;              /* The socket */
  const GwListener *listener; /* (nullable) */
  GBytes *state;              /* (owned) (nullable) */
  GwPlace place;
  GList node;          /* In `waiting` or `busy` */
  int fd;              /* The key in `parked` */
  gboolean registered; /* With the epoll set */
  gboolean pinned;
  guint n_graces;
  int undelivered;  /* As last counted, in a drain */
  gint64 grace_end; /* 0 until a drain sees it idle */
} GwConnection;

/* What the GSocketService adapter needs beyond the public API. Called on the context. */
typedef struct
{
  gboolean (*is_full) (gpointer data);
  void (*drained) (gpointer data);
  gpointer data;
  gboolean threaded;
} GwAdapter;

struct _GracewellServer
{
  GObject parent_instance;

  /* Set at construction */
  GMainContext *context; /* (owned) */
  int epoll;
  int epoll_errno;
  GSource *pump; /* (owned) */

  /* Used on the context only */
  GracewellLifecycle *lifecycle; /* NULL once it is gone */
  GwInheritance *inheritance;    /* The lifecycle's; NULL once it is gone */
  GwAdapter adapter;
  GPtrArray *listeners; /* (owned) (element-type GwListener) */
  gboolean accepting;
  gboolean starved; /* The last accept failed for lack of descriptors or memory */
  gpointer epoll_tag;
  GSource *retry;       /* (owned) (nullable) */
  GSource *tick;        /* (owned) (nullable) */
  GracewellWork *drain; /* (owned) (nullable) */
  guint n_reported;

  /* Guarded by the lock. No reference is dropped and no signal emitted while it is held. */
  pthread_mutex_t lock;
  GQueue waiting;
  GQueue busy;
  GHashTable *parked; /* (owned); descriptor to connection, parked or lingering */
  gboolean draining;
  gboolean handing_over;
  guint n_drained;
  guint n_handlers; /* Calls of a threaded service's handler that have yet to return */
};

/* group.c */
void gw_group_join (GracewellLifecycle *lifecycle, GracewellServer *server);

/* server.c */
void gw_server_emit_ready (GracewellServer *self);
void gw_server_emit_incoming (GracewellServer *self, GSocket *socket);
void gw_server_emit_draining (GracewellServer *self);
void gw_server_emit_closing (GracewellServer *self, GSocket *socket, GracewellFate fate);

/* connection.c */
GwConnection *gw_connection_lookup (GracewellServer *server, GSocket *socket);
void gw_connection_admit (GracewellServer *server,
                          GSocket *socket,
                          const GwListener *listener,
                          GBytes *state);
void gw_connection_move (GwConnection *self, GwPlace place);
void gw_connection_end (GracewellServer *server, GSocket *socket, GracewellFate fate);
int gw_connection_count_undelivered (const GwConnection *self);
void gw_connection_wake (GracewellServer *server, int fd);
GPtrArray *gw_server_list_sockets (GracewellServer *self, GwPlace place);

/* pump.c */
void gw_pump_init (GracewellServer *self);
void gw_pump_stop (GracewellServer *self);
void gw_pump_wake (GracewellServer *self);
void gw_pump_watch_listeners (GracewellServer *self);
void gw_pump_retire (GracewellServer *self, GwListener *listener);
void gw_pump_collect (GracewellServer *self);
GSource *gw_pump_add_timer (GracewellServer *self, guint ms, GSourceFunc func);
void gw_pump_clear_timer (GSource **timer);

/* drain.c */
gboolean gw_drain_begin (GracewellWork *work, gpointer server, GError **error);
void gw_drain_step (GracewellServer *self);
void gw_drain_cut (GracewellServer *self);
