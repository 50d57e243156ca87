/* SPDX-License-Identifier: MIT */

/* The socket is abstract, since a hardened unit may have no folder to write in. Anyone can send to
 * such a socket, so each handler has to check the sender. */

#include "run/inbox.h"

#include <errno.h>
#include <gio/gio.h>
#include <glib-unix.h>
#include <poll.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The longest message that the manager takes. */
constexpr int MAX_MESSAGE = 4096;

/* What systemd sets net.unix.max_dgram_qlen to. */
constexpr int MAX_QUEUED = 512;

struct _GwInbox
{
  int fd;
  char *address; /* (owned), as in NOTIFY_SOCKET */
  int priority;
  int outgoing_fd; /* where the handler passes messages on, or -1 */
  guint source;    /* watches one of the two descriptors */
  GwDeliveryFunc func;
  gpointer data;
};

static gboolean on_readable (int fd, GIOCondition condition, gpointer data);

static void
delivery_read_control (GwDelivery *delivery, struct msghdr *message)
{
  for (struct cmsghdr *part = CMSG_FIRSTHDR (message); part != NULL;
       part = CMSG_NXTHDR (message, part))
    {
      struct ucred credentials;

      if (part->cmsg_type == SCM_CREDENTIALS)
        {
          memcpy (&credentials, CMSG_DATA (part), sizeof credentials);
          delivery->sender = credentials.pid;
        }
      else if (part->cmsg_type == SCM_RIGHTS)
        {
          delivery->n_fds = (part->cmsg_len - CMSG_LEN (0)) / sizeof (int);
          memcpy (delivery->fds, CMSG_DATA (part), delivery->n_fds * sizeof (int));
        }
    }
}

/* Returns FALSE if no message was waiting. */
static gboolean
inbox_deliver_one (GwInbox *self)
{
  char text[MAX_MESSAGE + 1] = {};
  alignas (struct cmsghdr) char
      control[CMSG_SPACE (sizeof (struct ucred)) + CMSG_SPACE (GW_MAX_FDS * sizeof (int))];
  struct msghdr message = { .msg_iov = &(struct iovec){ text, MAX_MESSAGE },
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control };

  if (recvmsg (self->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
    return FALSE;

  GwDelivery delivery = { .notification = gw_notification_parse (text) };

  delivery_read_control (&delivery, &message);
  if (delivery.sender > 0 && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
    self->func (&delivery, self->data);

  for (gsize i = 0; i < delivery.n_fds; i++)
    close (delivery.fds[i]);
  gw_notification_clear (&delivery.notification);
  return TRUE;
}

static void
inbox_watch (GwInbox *self, int fd, GIOCondition condition, GUnixFDSourceFunc func)
{
  self->source = g_unix_fd_add_full (self->priority, fd, condition, func, self, NULL);
}

static gboolean
on_outgoing_has_room (int fd, GIOCondition condition, gpointer data)
{
  GwInbox *self = data;

  inbox_watch (self, self->fd, G_IO_IN, on_readable);
  return G_SOURCE_REMOVE;
}

/* Takes one message at a time, so that the loop acts on each before the next. While the manager is
 * not reading, neither are we: the sender then waits, as it would for the manager itself. */
static gboolean
on_readable (int fd, GIOCondition condition, gpointer data)
{
  GwInbox *self = data;

  if (self->outgoing_fd >= 0 && poll (&(struct pollfd){ self->outgoing_fd, POLLOUT }, 1, 0) == 0)
    {
      inbox_watch (self, self->outgoing_fd, G_IO_OUT, on_outgoing_has_room);
      return G_SOURCE_REMOVE;
    }

  inbox_deliver_one (self);
  return G_SOURCE_CONTINUE;
}

GwInbox *
gw_inbox_new (int priority, int outgoing_fd, GwDeliveryFunc func, gpointer data, GError **error)
{
  struct sockaddr_un address = { AF_UNIX };
  socklen_t size = sizeof address;
  int fd = socket (AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

  /* Given no name, bind() picks a free abstract one. */
  if (fd < 0 || setsockopt (fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof (int)) != 0 ||
      bind (fd, (struct sockaddr *) &address, offsetof (struct sockaddr_un, sun_path)) != 0 ||
      getsockname (fd, (struct sockaddr *) &address, &size) != 0)
    {
      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (errno),
                   "Cannot make a notification socket: %m");
      return NULL;
    }

  GwInbox *self = g_new (GwInbox, 1);

  *self = (GwInbox){ .fd = fd,
                     .address = g_strconcat ("@", address.sun_path + 1, NULL),
                     .priority = priority,
                     .outgoing_fd = outgoing_fd,
                     .func = func,
                     .data = data };
  inbox_watch (self, fd, G_IO_IN, on_readable);
  return self;
}

void
gw_inbox_free (GwInbox *self)
{
  g_source_remove (self->source);
  close (self->fd);
  g_free (self->address);
  g_free (self);
}

const char *
gw_inbox_get_address (const GwInbox *self)
{
  return self->address;
}

/* Delivers what is waiting now, and no more than a queue can hold, so that a flood ends too. */
void
gw_inbox_deliver_all (GwInbox *self)
{
  for (guint i = 0; i < MAX_QUEUED && inbox_deliver_one (self); i++)
    continue;
}
