/* SPDX-License-Identifier: MIT */

/* --notify: a notification socket of our own for a program that speaks sd_notify(). The manager's
 * cannot be shared: it would drop the program's messages or, with NotifyAccess=all, act on them
 * behind the lifecycle's back. */

#include "run/words.h"
#include "run/wrapper.h"

#include <errno.h>
#include <glib-unix.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The longest message that the manager takes. */
#define MAX_MESSAGE 4096

/* What systemd sets net.unix.max_dgram_qlen to. */
#define MAX_QUEUED 512

static void
end_wait_for_ready (GwWrapper *self, const GError *error)
{
  if (self->await_ready != NULL && error == NULL)
    self->n_unready--;
  gw_wrapper_end_wait (&self->await_ready, error);
}

/* As with the manager, an extension never shortens the wait. */
static void
extend (GwWrapper *self, GracewellWork *wait, GTimeSpan extension)
{
  gint64 end = gw_from_now (extension);

  if (extension > 0 && end > self->wait_ends_at)
    {
      self->wait_ends_at = end;
      gracewell_work_set_timeout (wait, extension);
    }
}

static void
take_notice (GwWrapper *self, const char *text)
{
  GwNotice notice = gw_parse_notice (text);
  g_autofree char *status = notice.status;

  if (status != NULL)
    gracewell_lifecycle_set_status (self->lifecycle, status);
  if (status != NULL && self->await_exit != NULL)
    gracewell_work_progress (self->await_exit, status);
  if (self->await_exit != NULL || self->await_ready != NULL)
    extend (self, self->await_exit != NULL ? self->await_exit : self->await_ready,
            notice.extension);

  if (notice.is_ready)
    end_wait_for_ready (self, NULL);
}

/* Anyone can send to an abstract socket, so only the program's session is heard. There is no room
 * for descriptors, so the kernel closes them, which is also what answers a barrier. */
static gboolean
read_notice (GwWrapper *self)
{
  char text[MAX_MESSAGE + 1] = { 0 };
  _Alignas(struct cmsghdr) char control[CMSG_SPACE (sizeof (struct ucred))];
  struct msghdr message = { .msg_iov = &(struct iovec){ text, MAX_MESSAGE },
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control };
  struct ucred sender;

  if (recvmsg (self->notices_fd, &message, MSG_DONTWAIT) < 0)
    return FALSE;

  memcpy (&sender, CMSG_DATA ((struct cmsghdr *) control), sizeof sender);
  if (sender.pid > 0 && (sender.pid == self->pid || getsid (sender.pid) == self->pid) &&
      !(message.msg_flags & MSG_TRUNC))
    take_notice (self, text);
  return TRUE;
}

/* Hears what is queued, and no more than a queue can hold, so that a flood starves nothing. */
void
gw_wrapper_read_notices (GwWrapper *self)
{
  for (guint i = 0; self->options->notify && i < MAX_QUEUED && read_notice (self); i++)
    continue;
}

static gboolean
on_readable (int fd, GIOCondition condition, gpointer self)
{
  gw_wrapper_read_notices (self);
  return G_SOURCE_CONTINUE;
}

static gboolean
on_cancelled (GCancellable *cancellable, gpointer self)
{
  g_autoptr (GError) error = NULL;

  g_cancellable_set_error_if_cancelled (cancellable, &error);
  end_wait_for_ready (self, error);
  return G_SOURCE_REMOVE;
}

static gboolean
await_ready (GracewellWork *work, gpointer data, GError **error)
{
  GwWrapper *self = data;

  self->await_ready = gracewell_work_defer (work);
  self->wait_ends_at = gw_from_now (self->options->ready_timeout);
  gw_on_cancelled (work, G_SOURCE_FUNC (on_cancelled), self);
  g_unix_fd_add (self->notices_fd, G_IO_IN, on_readable, self);
  return TRUE;
}

/* Makes READY wait for the program's own. Returns the line for the program's environment. */
char *
gw_wrapper_listen_for_notices (GwWrapper *self, GError **error)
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

  GracewellHook *hook = gracewell_lifecycle_on (self->lifecycle, GRACEWELL_STAGE_START,
                                                "notification", await_ready, self, NULL);

  gracewell_hook_set_timeout (hook, self->options->ready_timeout);
  self->n_unready++;

  self->notices_fd = fd;
  return g_strconcat ("NOTIFY_SOCKET=@", address.sun_path + 1, NULL);
}
