/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <time.h>

typedef enum
{
  GW_THREAD_LIBRARY, /* takes no signals, so that it disturbs no one's handling of them */
  GW_THREAD_PROGRAM, /* runs a hook, with the signal mask of the thread that made it */
} GwThreadKind;

gboolean gw_thread_spawn (GwThreadKind kind, GThreadFunc func, gpointer data);
int gw_fd_above_stdio (int fd);

static inline struct timespec
gw_timespec (gint64 usec)
{
  return (struct timespec){ usec / G_USEC_PER_SEC, usec % G_USEC_PER_SEC * 1000 };
}
