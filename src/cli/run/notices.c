/* SPDX-License-Identifier: MIT */

/* The manager listens to us, not to the program. So we listen to the program by the manager's
 * rules, act on what concerns the run, and pass on the rest as our own: pings, reloads, descriptors
 * for the store, barriers, and whatever a later manager may understand. */

#include "run/notices.h"

#include "run/warn.h"

/* Below the lifecycle's sources, so that our READY is out before the program's next message. */
constexpr int PRIORITY = G_PRIORITY_DEFAULT + 10;

struct _GwNotices
{
  const GwRunContext *run;
  GwProgram *program;
  GwReadiness *readiness;
  GwStop *stop;

  GwInbox *inbox;      /* (owned) (nullable) */
  char *chosen_access; /* (owned) (nullable), the program's last NOTIFYACCESS= */
  gboolean is_reloading;
  gboolean has_warned_of_sender;
  gboolean has_warned_of_ready;
};

GwNotices *
gw_notices_new (const GwRunContext *run, GwProgram *program, GwReadiness *readiness, GwStop *stop)
{
  GwNotices *self = g_new (GwNotices, 1);

  *self = (GwNotices){ run, program, readiness, stop };
  return self;
}

void
gw_notices_free (GwNotices *self)
{
  g_clear_pointer (&self->inbox, gw_inbox_free);
  g_free (self->chosen_access);
  g_free (self);
}

/* A unit with NotifyAccess=none has no rule for a socket that only --notify has brought about. */
static gboolean
notices_hear_descendants (GwNotices *self)
{
  const GwUnitSettings *settings =
      gw_own_unit_wait_for_settings (self->run->unit, GW_SETTINGS_PATIENCE);

  if (self->chosen_access != NULL)
    return g_str_equal (self->chosen_access, "all");
  return settings == NULL || settings->notify_access == GW_NOTIFY_ACCESS_ALL ||
         settings->notify_access == GW_NOTIFY_ACCESS_NONE;
}

static gboolean
notices_hear_sender (GwNotices *self, const GwDelivery *delivery)
{
  if (delivery->sender == gw_program_get_pid (self->program))
    return TRUE;
  if (!gw_process_descends_from (delivery->sender, gw_children_get_ancestor (self->run->children)))
    return FALSE;

  /* The manager answers a barrier from anyone. */
  if (notices_hear_descendants (self) ||
      (delivery->notification.lines->len == 1 &&
       gw_notification_has (&delivery->notification, "BARRIER=1")))
    return TRUE;

  if (!self->has_warned_of_sender)
    gw_warn ("Ignored a notification from PID %d, which is not the program's main process. To have "
             "it heard, set NotifyAccess=all.",
             delivery->sender);
  self->has_warned_of_sender = TRUE;
  return FALSE;
}

static void
notices_take_main_pid (GwNotices *self, const GwNotification *notification)
{
  GPid pid = (GPid) gw_notification_get_number (notification, "MAINPID=", G_MAXINT);

  if (pid != 0 && pid != gw_program_get_pid (self->program) &&
      !gw_program_follow (self->program, pid))
    gw_warn ("Ignored MAINPID=%d, which is not a process that the program has started", pid);
}

static void
notices_take_access (GwNotices *self, const GwNotification *notification)
{
  const char *access = gw_notification_get_text (notification, "NOTIFYACCESS=");

  if (access == NULL)
    return;

  g_free (self->chosen_access);
  self->chosen_access = g_strdup (access);
}

static void
notices_take_progress (GwNotices *self, const GwNotification *notification)
{
  const char *status = gw_notification_get_text (notification, "STATUS=");
  GTimeSpan extension =
      gw_notification_get_number (notification, "EXTEND_TIMEOUT_USEC=", G_MAXINT64);

  if (status != NULL)
    gracewell_lifecycle_set_status (self->run->lifecycle, status);
  gw_readiness_extend (self->readiness, extension);
  gw_stop_take_programs_progress (self->stop, status, extension);
}

static void
notices_take_first_ready (GwNotices *self)
{
  const GwRunOptions *options = self->run->options;

  if (!options->notify && options->ready_when->len == 0 && options->pid_file == NULL &&
      !self->has_warned_of_ready)
    gw_warn ("%s says when it is ready, but was reported ready as soon as it had been started. Add "
             "--notify to gracewell run.",
             options->program.text);
  self->has_warned_of_ready = TRUE;
  gw_readiness_take_ready (self->readiness);
}

/* The first READY=1 and the STOPPING=1 are the lifecycle's to send. A reload is between the program
 * and the manager, once the manager has heard that we are ready. */
static void
notices_take_state (GwNotices *self, GwNotification *notification)
{
  gboolean says_ready = gw_notification_has (notification, "READY=1");

  if (gracewell_lifecycle_get_phase (self->run->lifecycle) == GRACEWELL_PHASE_STARTING)
    gw_notification_remove (notification, "RELOADING=");
  if (gw_notification_has (notification, "RELOADING=1"))
    self->is_reloading = TRUE;

  if (says_ready && self->is_reloading)
    self->is_reloading = FALSE;
  else if (says_ready)
    {
      gw_notification_remove (notification, "READY=");
      notices_take_first_ready (self);
    }

  if (gw_notification_has (notification, "STOPPING=1"))
    gw_stop_take_programs_stopping (self->stop);
}

/* The manager would take any PID from root as the new main process, so MAINPID= and its kin stay
 * here. NOTIFYACCESS= would apply to us rather than to the program. */
static void
on_delivery (GwDelivery *delivery, gpointer data)
{
  static const char *const kept_back[] = { "MAINPID", "NOTIFYACCESS=", "STATUS=" };
  GwNotices *self = data;
  GwNotification *notification = &delivery->notification;

  if (!notices_hear_sender (self, delivery))
    return;

  notices_take_main_pid (self, notification);
  notices_take_access (self, notification);
  notices_take_progress (self, notification);
  notices_take_state (self, notification);

  for (gsize i = 0; i < G_N_ELEMENTS (kept_back); i++)
    gw_notification_remove (notification, kept_back[i]);
  gw_uplink_pass_on (self->run->uplink, delivery);
}

/* The program gets a socket if it would have had one without us, or if --notify asks for it. */
gboolean
gw_notices_listen (GwNotices *self, GError **error)
{
  int manager_fd = gw_uplink_get_fd (self->run->uplink);

  if (manager_fd < 0 && !self->run->options->notify)
    return TRUE;

  self->inbox = gw_inbox_new (PRIORITY, manager_fd, on_delivery, self, error);
  return self->inbox != NULL;
}

/* Returns NULL if there is no socket. */
const char *
gw_notices_get_address (const GwNotices *self)
{
  return self->inbox != NULL ? gw_inbox_get_address (self->inbox) : NULL;
}

/* Takes what the program has said so far, without waiting for the loop. */
void
gw_notices_take_all (GwNotices *self)
{
  if (self->inbox != NULL)
    gw_inbox_deliver_all (self->inbox);
}
