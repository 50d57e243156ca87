/* SPDX-License-Identifier: MIT */

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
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

/* Connects a datagram socket, for the first time or again, to a path or an @abstract name. */
gboolean
gw_datagram_reconnect (int fd, const char *path)
{
  struct sockaddr_un address = { .sun_family = AF_UNIX };
  gsize length = g_strlcpy (address.sun_path, path, sizeof address.sun_path);

  if (path[0] == '@')
    address.sun_path[0] = '\0';
  return length < sizeof address.sun_path &&
         connect (fd, (struct sockaddr *) &address,
                  offsetof (struct sockaddr_un, sun_path) + length) == 0;
}

/* Returns a non-blocking datagram socket that is connected to @path, or -1. */
int
gw_datagram_connect (const char *path)
{
  int fd = gw_fd_above_stdio (socket (AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

  if (fd < 0 || gw_datagram_reconnect (fd, path))
    return fd;

  close (fd);
  return -1;
}

/* Reads comm rather than cmdline, which can block on the other process's memory. */
char *
gw_process_read_name (int pid)
{
  char path[32];
  char name[64];

  g_snprintf (path, sizeof path, "/proc/%d/comm", pid);

  int fd = pid > 0 ? open (path, O_RDONLY | O_CLOEXEC) : -1;

  if (fd < 0)
    return NULL;

  gssize length = read (fd, name, sizeof name);

  close (fd);
  return length > 1 ? g_strndup (name, length - 1) : NULL;
}

/* Reads the number in one field of /proc/PID/status, such as "PPid". A @pid of 0 is this process. */
gboolean
gw_process_read_status (int pid, const char *field, guint base, guint64 *number)
{
  g_autofree char *path =
      pid != 0 ? g_strdup_printf ("/proc/%d/status", pid) : g_strdup ("/proc/self/status");
  g_autofree char *label = g_strconcat ("\n", field, ":", NULL);
  g_autofree char *status = NULL;

  if (!g_file_get_contents (path, &status, NULL, NULL))
    return FALSE;

  const char *line = strstr (status, label);

  if (line != NULL)
    *number = g_ascii_strtoull (line + strlen (label), NULL, base);
  return line != NULL;
}

/* Ends the process by a signal, with no core dump. Returns only where that cannot be: in PID 1. */
void
gw_process_die_of (int signal_number)
{
  sigset_t only;

  sigemptyset (&only);
  sigaddset (&only, signal_number);
  prctl (PR_SET_DUMPABLE, 0);
  signal (signal_number, SIG_DFL);
  pthread_sigmask (SIG_UNBLOCK, &only, NULL);
  raise (signal_number);
}
