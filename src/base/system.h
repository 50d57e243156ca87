/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <time.h>

/* The kernel keeps this much of a process's name. */
constexpr int GW_PROCESS_NAME_MAX = 15;

typedef enum
{
  GW_THREAD_LIBRARY, /* takes no signals, so that it disturbs no one's handling of them */
  GW_THREAD_PROGRAM, /* runs a hook, with the signal mask of the thread that made it */
} GwThreadKind;

gboolean gw_thread_spawn (GwThreadKind kind, GThreadFunc func, gpointer data);
int gw_fd_above_stdio (int fd);
int gw_datagram_connect (const char *path);
gboolean gw_datagram_reconnect (int fd, const char *path);
char *gw_process_read_name (int pid);
gboolean gw_process_read_status (int pid, const char *field, guint base, guint64 *number);
void gw_process_die_of (int signal_number);

static inline struct timespec
gw_timespec (gint64 usec)
{
  return (struct timespec) { usec / G_USEC_PER_SEC, usec % G_USEC_PER_SEC * 1000 };
}
