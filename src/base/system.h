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
int gw_datagram_connect (const char *path);
gboolean gw_datagram_reconnect (int fd, const char *path);

/* Hides @size from gcc, so that it leaves memset() and memcpy() to the C library. The x86 string
 * instructions that it would use instead double the cost of a hold. */
static inline gsize
gw_opaque_size (gsize size)
{
  __asm__("" : "+r"(size));
  return size;
}

static inline struct timespec
gw_timespec (gint64 usec)
{
  return (struct timespec){ usec / G_USEC_PER_SEC, usec % G_USEC_PER_SEC * 1000 };
}
