/* SPDX-License-Identifier: MIT */

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Starts a detached thread, or sets errno. A GThread could not be born with its signals blocked. */
gboolean
gw_thread_spawn (GwThreadKind kind, GThreadFunc func, gpointer data)
{
  pthread_attr_t attributes;
  pthread_t thread;
  sigset_t all;

  pthread_attr_init (&attributes);
  pthread_attr_setdetachstate (&attributes, PTHREAD_CREATE_DETACHED);
  sigfillset (&all);
  if (kind == GW_THREAD_LIBRARY)
    pthread_attr_setsigmask_np (&attributes, &all);

  int code = pthread_create (&thread, &attributes, func, data);

  pthread_attr_destroy (&attributes);
  errno = code;
  return code == 0;
}

/* In a process that was started with stderr closed, keeps log lines out of a new descriptor. */
int
gw_fd_above_stdio (int fd)
{
  if (fd < 0 || fd > STDERR_FILENO)
    return fd;

  int moved = fcntl (fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

  close (fd);
  return moved;
}
