/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <pthread.h>

/* Of the messages on one topic, only the latest is worth sending. */
typedef enum
{
  GW_TOPIC_NONE,
  GW_TOPIC_EXTENSION,
  GW_TOPIC_STATUS,
  GW_TOPIC_PING,
  GW_N_TOPICS,
} GwTopic;

typedef struct
{
  GList link;
  GString *text; /* (owned) */
  int fd;        /* (owned), a descriptor that goes with it, or -1 */
  GwTopic topic;
} GwMessage;

/* Writes one message. Returns FALSE if it has to be tried again when there is room. */
typedef gboolean (*GwWriteFunc) (int fd, const GwMessage *message);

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
  GQueue messages;                /* (owned), GwMessage */
  GwMessage *latest[GW_N_TOPICS]; /* (nullable), in @messages */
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

void gw_outlet_push (GwOutlet *self, GString *text, int fd, GwTopic topic);
GwMessage *gw_outlet_pop (GwOutlet *self);
void gw_outlet_flush (GwOutlet *self, GwCaller caller);
gboolean gw_outlet_wait (GwOutlet *self, GwCaller caller, gint64 deadline);
void gw_outlet_reset_after_fork (GwOutlet *self);
void gw_message_free (GwMessage *message);
