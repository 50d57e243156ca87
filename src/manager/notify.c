/* SPDX-License-Identifier: MIT */

/* Notifications go through sd_notify(), which looks the manager up afresh each time: in the
 * environment, and then in the file system, with a new socket. A daemon can take away all three,
 * by clearing its environment, entering a chroot or running out of descriptors. So we also connect
 * a socket of our own at the start. It is polled, to learn whether sd_notify() would block, and it
 * carries the messages that sd_notify() can no longer deliver. */

#include "manager/notify.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static gboolean write_notification (int socket_fd, const GwMessage *message);

static GwOutlet outlet = { GW_OUTLET_INIT, .write = write_notification };
static pid_t opened_by;
static int is_present; /* atomic */
static int send_error; /* atomic; an errno, or 0 */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next two */
static GwRole role = GW_ROLE_MAIN;
static GwOutlet held = { GW_OUTLET_INIT }; /* what a successor has to say once it is heard */

/* Returns 0, or an errno. */
static int
send_on_own_socket (int socket_fd, const GwMessage *message)
{
  union
  {
    struct cmsghdr header;
    char space[CMSG_SPACE (sizeof (int))];
  } control = {};
  struct iovec body = { message->text->str, message->text->len };
  struct msghdr header = { .msg_iov = &body, .msg_iovlen = 1 };

  if (message->fd >= 0)
    {
      control.header = (struct cmsghdr){ CMSG_LEN (sizeof (int)), SOL_SOCKET, SCM_RIGHTS };
      memcpy (CMSG_DATA (&control.header), &message->fd, sizeof (int));
      header.msg_control = &control;
      header.msg_controllen = sizeof control;
    }

  return sendmsg (socket_fd, &header, MSG_NOSIGNAL) < 0 ? errno : 0;
}

/* Descriptors in flight, of all the user's processes, count against our soft limit on open files.
 * It is put back at once, since the program may rely on it for select(). */
static int
send_with_raised_limit (int socket_fd, const GwMessage *message)
{
  struct rlimit limit;

  getrlimit (RLIMIT_NOFILE, &limit);
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });

  int code = send_on_own_socket (socket_fd, message);

  setrlimit (RLIMIT_NOFILE, &limit);
  return code;
}

static gboolean
write_notification (int socket_fd, const GwMessage *message)
{
  int result =
      sd_pid_notify_with_fds (0, FALSE, message->text->str, &message->fd, message->fd >= 0);
  int code = result > 0 ? 0 : send_on_own_socket (socket_fd, message);

  if (code == ETOOMANYREFS)
    code = send_with_raised_limit (socket_fd, message);
  if (code != 0 && code != EAGAIN)
    g_atomic_int_set (&send_error, result < 0 ? -result : code);
  return code != EAGAIN;
}

/* Returns the queue to the manager, or NULL if there is no manager. */
GwOutlet *
gw_manager_open (void)
{
  const char *path = g_getenv ("NOTIFY_SOCKET");

  if (opened_by != getpid ())
    gw_outlet_reset_after_fork (&outlet);
  opened_by = getpid ();

  if (!gw_manager_is_present () && path != NULL && *path != '\0')
    {
      outlet.fd = gw_datagram_connect (path);
      if (outlet.fd < 0 && (*path == '/' || *path == '@'))
        g_atomic_int_set (&send_error, errno);
      g_atomic_int_set (&is_present, TRUE);
    }

  return gw_manager_is_present () ? &outlet : NULL;
}

gboolean
gw_manager_is_present (void)
{
  return g_atomic_int_get (&is_present);
}

/* Queues @message, in order with the lifecycle's own, with a copy of @fd unless that is -1. If no
 * copy can be had, the message is dropped: to the sender that is a refusal by the manager. */
void
gw_manager_send (const char *message, int fd)
{
  if (!gw_manager_is_present ())
    return;

  int copy = fd >= 0 ? fcntl (fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

  if (fd >= 0 && copy < 0)
    {
      g_atomic_int_set (&send_error, errno);
      return;
    }

  pthread_mutex_lock (&lock);
  if (role != GW_ROLE_REPLACED)
    gw_outlet_push (role == GW_ROLE_MAIN ? &outlet : &held, g_string_new (message), copy,
                    GW_TOPIC_NONE);
  else if (copy >= 0)
    close (copy);
  pthread_mutex_unlock (&lock);
  gw_outlet_flush (&outlet, GW_CALLER_PROGRAM);
}

GwRole
gw_manager_get_role (void)
{
  pthread_mutex_lock (&lock);
  GwRole current = role;
  pthread_mutex_unlock (&lock);

  return current;
}

/* The caller flushes the queue. */
void
gw_manager_set_role (GwRole new_role)
{
  GwMessage *message;

  pthread_mutex_lock (&lock);
  role = new_role;
  while (role == GW_ROLE_MAIN && (message = gw_outlet_pop (&held)) != NULL)
    {
      gw_outlet_push (&outlet, message->text, message->fd, GW_TOPIC_NONE);
      g_free (message);
    }
  pthread_mutex_unlock (&lock);
}

/* Returns why a message was lost since the last call, as an errno, or 0. */
int
gw_manager_take_send_error (void)
{
  return g_atomic_int_get (&send_error) != 0 ? g_atomic_int_exchange (&send_error, 0) : 0;
}

/* Returns whether the manager has read all that is queued, within @timeout. It closes a barrier's
 * descriptor when it gets to it, whoever sent it. */
gboolean
gw_manager_wait_until_read (GTimeSpan timeout)
{
  struct timespec patience = gw_timespec (timeout);
  int ends[2];

  if (pipe2 (ends, O_CLOEXEC) < 0)
    return FALSE;

  gw_outlet_push (&outlet, g_string_new ("BARRIER=1"), ends[1], GW_TOPIC_NONE);
  gw_outlet_flush (&outlet, GW_CALLER_PROGRAM);

  gboolean is_read =
      TEMP_FAILURE_RETRY (ppoll (&(struct pollfd){ .fd = ends[0] }, 1, &patience, NULL)) > 0;

  close (ends[0]);
  return is_read;
}
