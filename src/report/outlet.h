/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <pthread.h>

/* Writes one message. Returns FALSE if it has to be tried again when there is room. */
typedef gboolean (*GwWriteFunc) (int fd, const GString *message);

/* A queue of messages for a reader that may stop reading. Outlets last as long as the process. */
typedef struct
{
  /* Constant once the first message has been pushed. */
  GwWriteFunc write;
  int fd; /* polls as writable when @write would not block; -1 if there is no telling */
  gboolean never_blocks; /* @write gives up instead */
  gsize merge_limit;     /* messages are joined up to this size */

  int n_unsent; /* atomic; written under @lock */

  pthread_mutex_t lock; /* guards the rest, and is never held across a write */
  pthread_cond_t sent;
  pthread_cond_t wanted;
  GQueue messages; /* (owned), GString */
  int last_topic;
  gboolean writing;
  gboolean has_thread;
} GwOutlet;

#define GW_OUTLET_INIT                                                           \
  .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER, .sent = PTHREAD_COND_INITIALIZER, \
  .wanted = PTHREAD_COND_INITIALIZER

typedef enum
{
  GW_CALLER_PROGRAM,
  GW_CALLER_KEEPER, /* must not block, even by bad luck */
} GwCaller;

int gw_outlet_connect (const char *path);
gboolean gw_outlet_reconnect (int fd, const char *path);
void gw_outlet_push (GwOutlet *self, GString *message, int topic);
void gw_outlet_flush (GwOutlet *self, GwCaller caller);
void gw_outlet_drain (GwOutlet *self, GwCaller caller, gint64 deadline);
