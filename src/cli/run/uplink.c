/* SPDX-License-Identifier: MIT */

/* The manager hears one main process, but two speak through it: the lifecycle and the program. The
 * lifecycle's NOTIFY_SOCKET therefore leads here, where whatever it would say over the program's
 * head is taken out:
 *
 * - all that concerns the watchdog, once the program has shown that it feeds it;
 * - its extensions, past the time at which the unit's own timeout is to take over;
 * - its STOPPING=1, after which the manager would skip steps of its own.
 *
 * sd_notify() cannot send the result, since it takes its address from the same variable. */

#include "run/uplink.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXTENSION_KEY "EXTEND_TIMEOUT_USEC="

/* How long a message waits for room in the manager's queue. */
constexpr int SEND_TIMEOUT_MS = 1000;

struct _GwUplink
{
  const GwRunOptions *options;
  GwOwnUnit *unit;
  int fd;                  /* connected to the manager, or -1 if there is none */
  GwInbox *from_lifecycle; /* (owned) (nullable) */
  gboolean is_jammed;      /* the last message found no room */

  gint64 extend_until;
  gint64 program_extends_until;
  gboolean program_feeds_watchdog;
  gboolean program_said_stopping;
  gboolean program_has_ended;
  gboolean is_ready;
  gboolean manager_is_stopping;
};

static void
uplink_send (GwUplink *self, const char *text, const int *fds, gsize n_fds)
{
  union
  {
    struct cmsghdr header;
    char space[CMSG_SPACE (GW_MAX_FDS * sizeof (int))];
  } control = {};
  struct msghdr message = { .msg_iov = &(struct iovec){ (char *) text, strlen (text) },
                            .msg_iovlen = 1 };

  if (self->fd < 0 || *text == '\0')
    return;

  if (n_fds > 0)
    {
      control.header = (struct cmsghdr){ CMSG_LEN (n_fds * sizeof (int)), SOL_SOCKET, SCM_RIGHTS };
      memcpy (CMSG_DATA (&control.header), fds, n_fds * sizeof (int));
      message.msg_control = &control;
      message.msg_controllen = CMSG_SPACE (n_fds * sizeof (int));
    }

  while (sendmsg (self->fd, &message, MSG_NOSIGNAL) < 0 && errno == EAGAIN)
    if (self->is_jammed || poll (&(struct pollfd){ self->fd, POLLOUT }, 1, SEND_TIMEOUT_MS) == 0)
      {
        self->is_jammed = TRUE;
        return;
      }

  self->is_jammed = FALSE;
}

static void
uplink_send_delivery (GwUplink *self, const GwDelivery *delivery)
{
  g_autofree char *text = gw_notification_to_string (&delivery->notification);

  uplink_send (self, text, delivery->fds, delivery->n_fds);
}

/* An extension puts off the watchdog too. In a stop that the manager does not know of, the watchdog
 * is the only timer that runs, and the only thing that ends a program that hangs. */
static gboolean
uplink_extension_only_delays_watchdog (GwUplink *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->unit);

  return self->is_ready && self->program_feeds_watchdog && !self->program_has_ended &&
         !self->program_said_stopping && !self->manager_is_stopping && settings != NULL &&
         settings->exec_stop->len == 0;
}

static void
uplink_filter_extension (GwUplink *self, GwNotification *notification)
{
  GTimeSpan allowed = self->extend_until - g_get_monotonic_time ();

  if (uplink_extension_only_delays_watchdog (self))
    allowed = 0;
  if (gw_notification_get_number (notification, EXTENSION_KEY, G_MAXINT64) <= allowed)
    return;

  gw_notification_remove (notification, EXTENSION_KEY);
  if (allowed > 0)
    gw_notification_add (notification, EXTENSION_KEY "%" G_GINT64_FORMAT, allowed);
}

/* A service that says STOPPING=1 loses its watchdog, its ExecStop= and its RemainAfterExit=, and
 * its ExecStopPost= no longer waits for its workers. So we say it only if the program does, or if
 * none of that matters and the unit would otherwise look active while --after-stop commands run. */
static gboolean
uplink_may_say_stopping (GwUplink *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->unit);

  if (self->program_said_stopping || !gw_own_unit_is_service (self->unit))
    return TRUE;
  return self->program_has_ended && self->options->after_stop->len > 0 && settings != NULL &&
         settings->exec_stop->len == 0 && !settings->remain_after_exit;
}

static void
on_lifecycle_message (GwDelivery *delivery, gpointer data)
{
  GwUplink *self = data;

  if (delivery->sender != getpid ())
    return;

  self->is_ready |= gw_notification_has (&delivery->notification, "READY=1");
  if (self->program_feeds_watchdog)
    gw_notification_remove (&delivery->notification, "WATCHDOG");
  if (!uplink_may_say_stopping (self))
    gw_notification_remove (&delivery->notification, "STOPPING=");
  uplink_filter_extension (self, &delivery->notification);
  uplink_send_delivery (self, delivery);
}

/* This changes the environment, so call it before there is a second thread or a lifecycle. */
GwUplink *
gw_uplink_new (const GwRunOptions *options, GwOwnUnit *unit, GError **error)
{
  g_autoptr (GwUplink) self = g_new (GwUplink, 1);
  const char *address = g_getenv ("NOTIFY_SOCKET");

  *self = (GwUplink){ options, unit, .fd = -1, .extend_until = G_MAXINT64 };
  if (address != NULL && *address != '\0')
    self->fd = gw_datagram_connect (address);
  if (self->fd < 0)
    return g_steal_pointer (&self);

  self->from_lifecycle =
      gw_inbox_new (G_PRIORITY_HIGH, self->fd, on_lifecycle_message, self, error);
  if (self->from_lifecycle == NULL)
    return NULL;

  g_setenv ("NOTIFY_SOCKET", gw_inbox_get_address (self->from_lifecycle), TRUE);
  return g_steal_pointer (&self);
}

void
gw_uplink_free (GwUplink *self)
{
  g_clear_pointer (&self->from_lifecycle, gw_inbox_free);
  if (self->fd >= 0)
    close (self->fd);
  g_free (self);
}

/* Returns the socket to the manager, for polling, or -1 if no manager is listening. */
int
gw_uplink_get_fd (const GwUplink *self)
{
  return self->fd;
}

/* Returns whether the unit's start ends with our READY=1, or may do so for all that we know. */
gboolean
gw_uplink_is_ready_awaited (const GwUplink *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->unit);

  return gw_own_unit_is_service (self->unit) && self->fd >= 0 &&
         (settings == NULL || g_str_has_prefix (settings->type, "notify"));
}

/* Sends a message of the program's as our own, but for its STOPPING=1, which is the lifecycle's to
 * send. */
void
gw_uplink_pass_on (GwUplink *self, GwDelivery *from_program)
{
  GwNotification *notification = &from_program->notification;
  GTimeSpan extension = gw_notification_get_number (notification, EXTENSION_KEY, G_MAXINT64 / 2);

  self->program_extends_until =
      MAX (self->program_extends_until, g_get_monotonic_time () + extension);
  self->program_said_stopping |= gw_notification_has (notification, "STOPPING=1");
  gw_notification_remove (notification, "STOPPING=");

  if (gw_notification_get_text (notification, "WATCHDOG") != NULL)
    self->program_feeds_watchdog = TRUE;
  uplink_send_delivery (self, from_program);
}

/* The program's watchdog must not cut short the steps that follow its end. */
void
gw_uplink_take_programs_end (GwUplink *self)
{
  self->program_has_ended = TRUE;
  if (self->program_feeds_watchdog)
    uplink_send (self, "WATCHDOG_USEC=0", NULL, 0);
}

void
gw_uplink_take_managers_stop (GwUplink *self)
{
  self->manager_is_stopping = TRUE;
}

/* Sends what the lifecycle has said so far, without waiting for the loop. */
void
gw_uplink_flush (GwUplink *self)
{
  if (self->from_lifecycle != NULL)
    gw_inbox_deliver_all (self->from_lifecycle);
}

/* Blocks until the manager has finished what it is doing now, or for @timeout. Returns FALSE at
 * once if there is no way to ask. */
gboolean
gw_uplink_wait_for_manager (GwUplink *self, GTimeSpan timeout)
{
  int ends[2];

  if (self->fd < 0 || pipe2 (ends, O_CLOEXEC) != 0)
    return FALSE;

  uplink_send (self, "BARRIER=1", &ends[1], 1);
  close (ends[1]);
  TEMP_FAILURE_RETRY (
      poll (&(struct pollfd){ ends[0] }, 1, (int) (timeout / G_TIME_SPAN_MILLISECOND)));
  close (ends[0]);
  return TRUE;
}

/* Cuts the lifecycle's extensions at the monotonic time @until. */
void
gw_uplink_limit_extensions (GwUplink *self, gint64 until)
{
  self->extend_until = until;
}

/* Returns whether the manager is still bound by an extension that is left for it to enforce. */
gboolean
gw_uplink_is_extending (const GwUplink *self)
{
  return g_get_monotonic_time () < MAX (self->extend_until, self->program_extends_until);
}
