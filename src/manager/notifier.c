/* SPDX-License-Identifier: MIT */

/* What the manager is told of the lifecycle: its phase, its status, that its loop is alive, and that
 * a start, reload or stop needs more time. */

#include "manager/notifier.h"

#include "base/text.h"
#include "manager/notify.h"

#include <errno.h>
#include <systemd/sd-daemon.h>

/* A start or reload that is over sooner than this asks for no extension. */
constexpr GTimeSpan FIRST_RENEWAL = 50 * G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan SLOW_RENEWAL = G_TIME_SPAN_SECOND;

/* How close to the unit's own timeout counts as near. */
constexpr GTimeSpan TIMEOUT_IS_NEAR = 5 * G_TIME_SPAN_SECOND;

/* An extension cannot be taken back, so the last one holds the manager up if the process then
 * hangs. Each is therefore short. It grows with the phase, since a long job is also the one most
 * likely to be starved of CPU, or swapped out, between two renewals. */
constexpr GTimeSpan SHORTEST_EXTENSION = 3 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan LONGEST_EXTENSION = 30 * G_TIME_SPAN_SECOND;

/* The manager announces each new status on the bus. */
constexpr GTimeSpan STATUS_INTERVAL = 250 * G_TIME_SPAN_MILLISECOND;

void
gw_notifier_init (GwNotifier *self,
                  GwOutlet *outlet,
                  const GwMachine *machine,
                  GTimeSpan fast_renewal)
{
  uint64_t watchdog = 0;

  *self = (GwNotifier){ outlet, machine, fast_renewal, .due = GRACEWELL_FOREVER };
  if (outlet == NULL)
    return;

  if (sd_watchdog_enabled (FALSE, &watchdog) > 0)
    self->watchdog = (GTimeSpan) MIN (watchdog, G_TIME_SPAN_DAY);
  self->due = machine->agenda.now + FIRST_RENEWAL;
}

void
gw_notifier_clear (GwNotifier *self)
{
  g_free (self->program_status);
  g_free (self->shown_status);
}

/* Only the unit's main process speaks for it. */
static gboolean
may_speak (const GwNotifier *self)
{
  return self->outlet != NULL && !self->machine->phases.is_switching &&
         gw_manager_get_role () == GW_ROLE_MAIN;
}

/* Takes over @message. */
static void
send_message (GwNotifier *self, GString *message, GwTopic topic)
{
  if (message->len > 0)
    gw_outlet_push (self->outlet, g_string_truncate (message, message->len - 1), -1, topic);
  else
    g_string_free (message, TRUE);
}

static void
append_number (GString *message, const char *key, gint64 value)
{
  g_string_append_printf (message, "%s=%" G_GINT64_FORMAT "\n", key, value);
}

static char *
format_status (const char *prefix, const char *name, const char *text)
{
  GString *status = g_string_new (prefix);

  if (name != NULL)
    gw_text_append (status, name, GW_NAME_MAX);
  if (name != NULL && text != NULL)
    g_string_append (status, ": ");
  if (text != NULL)
    gw_text_append (status, text, GW_TEXT_MAX);
  return g_string_free (status, FALSE);
}

static char *
format_running_status (const GwNotifier *self)
{
  const GwWork *work = self->machine->roster.progressing;

  if (work != NULL)
    return format_status ("", work->name, work->progress);
  return format_status ("", NULL, self->program_status);
}

static char *
format_current_status (const GwNotifier *self)
{
  static const char *const prefixes[] = {
    [GRACEWELL_PHASE_STARTING] = "Starting: ",
    [GRACEWELL_PHASE_RELOADING] = "Reloading: ",
    [GRACEWELL_PHASE_STOPPING] = "Stopping: ",
  };
  GracewellPhase phase = self->machine->phases.phase;
  const GwWork *work = self->machine->roster.progressing;

  if (phase == GRACEWELL_PHASE_RUNNING)
    return format_running_status (self);
  if (work != NULL)
    return format_status (prefixes[phase], work->name, work->progress);
  if (phase == GRACEWELL_PHASE_STARTING && self->program_status != NULL)
    return format_status ("", NULL, self->program_status);

  const char *wait = gw_timeline_name_wait (&self->machine->timeline);

  if (wait == NULL)
    return format_status (prefixes[phase], NULL, "still serving, until the stop delay is over");
  return format_status (prefixes[phase], wait, NULL);
}

/* A program that sends its own STATUS through sd_notify() keeps it, until we have one to show. */
static gboolean
is_new_status (const GwNotifier *self, const char *status)
{
  if (self->shown_status == NULL)
    return *status != '\0';
  return !g_str_equal (status, self->shown_status);
}

/* Takes over @status. */
static void
append_status (GwNotifier *self, GString *message, char *status)
{
  if (self->shown_status == NULL && *status == '\0')
    {
      g_free (status);
      return;
    }

  g_string_append_printf (message, "STATUS=%s\n", status);
  g_free (self->shown_status);
  self->shown_status = status;
  self->status_sent_at = self->machine->agenda.now;
}

static void
update_status (GwNotifier *self)
{
  g_autofree char *status = format_current_status (self);
  gint64 earliest = self->status_sent_at + STATUS_INTERVAL;

  if (!is_new_status (self, status))
    return;

  if (self->machine->agenda.now < earliest)
    {
      self->due = MIN (self->due, earliest);
      return;
    }

  GString *message = g_string_new (NULL);

  append_status (self, message, g_steal_pointer (&status));
  send_message (self, message, GW_TOPIC_STATUS);
}

/* Once the machine is stuck there is no extension, and the manager's own timeout ends it. */
static void
append_extension (GwNotifier *self, GString *message)
{
  const GwMachine *machine = self->machine;
  gint64 now = machine->agenda.now;
  GTimeSpan wait = gw_timeline_get_horizon (&machine->timeline) - now;
  GTimeSpan most = CLAMP (now - machine->phases.began_at, SHORTEST_EXTENSION, LONGEST_EXTENSION);

  self->renewed_at = now;
  if (wait > 0 && !machine->limits.grant.ignores_extensions)
    append_number (message, "EXTEND_TIMEOUT_USEC", MIN (wait, most) + GW_NOTIFIER_MARGIN);
}

static gint64
get_next_renewal (const GwNotifier *self)
{
  const GwMachine *machine = self->machine;
  GTimeSpan granted = machine->limits.grant.start;

  if (self->renewed_at == 0)
    return machine->phases.began_at + FIRST_RENEWAL;
  if (machine->phases.phase == GRACEWELL_PHASE_STOPPING)
    granted = machine->limits.grant.stop;

  /* A renewal looks at all running work, and must be over long before the next. */
  GTimeSpan fast = MAX (self->fast_renewal, MIN (machine->roster.running.length / 2, SLOW_RENEWAL));
  gint64 near_at =
      gw_later (machine->phases.began_at, granted - MIN (TIMEOUT_IS_NEAR, granted / 2));

  return CLAMP (near_at, self->renewed_at + fast, self->renewed_at + SLOW_RENEWAL);
}

/* An extension moves whichever timer is running, so none may go out with or after READY. */
static void
renew_extension (GwNotifier *self)
{
  if (self->machine->agenda.now >= get_next_renewal (self))
    {
      GString *message = g_string_new (NULL);

      append_extension (self, message);
      send_message (self, message, GW_TOPIC_EXTENSION);
    }

  self->due = MIN (self->due, get_next_renewal (self));
}

/* Sends what has become due. It may be called at any time. */
void
gw_notifier_tick (GwNotifier *self)
{
  GracewellPhase phase = self->machine->phases.phase;

  self->due = GRACEWELL_FOREVER;
  if (!may_speak (self) || phase == GRACEWELL_PHASE_STOPPED)
    return;

  if (phase != GRACEWELL_PHASE_RUNNING)
    renew_extension (self);
  if (phase == GRACEWELL_PHASE_RUNNING || self->renewed_at != 0)
    update_status (self);

  /* A reload hook may occupy the loop for as long as its own timeout allows. */
  if (phase == GRACEWELL_PHASE_RELOADING && self->machine->roster.on_loop != NULL &&
      self->machine->agenda.now < gw_timeline_get_horizon (&self->machine->timeline))
    gw_notifier_ping (self);
}

/* A manager that is running our reload command knows already. If it were told too, and we were then
 * killed, systemd 257 would wait out TimeoutStartSec= for our READY=1 before it restarted us. */
static void
append_reloading (GwNotifier *self, GString *message)
{
  if (self->machine->phases.is_upgrading && self->manager_began_upgrade)
    return;

  g_string_append (message, "RELOADING=1\n");
  append_number (message, "MONOTONIC_USEC", g_get_monotonic_time ());
}

/* A ping that crossed the SIGTERM would arm the watchdog again; WATCHDOG_USEC=0 is for good. */
static void
append_stopping (GwNotifier *self, GString *message)
{
  self->has_sent_stopping = !self->withholds_stopping;
  if (self->has_sent_stopping)
    g_string_append (message, "STOPPING=1\n");
  append_extension (self, message);
  if (self->watchdog > 0)
    g_string_append (message, "WATCHDOG_USEC=0\n");
  append_status (self, message,
                 format_status ("Stop cause: ", NULL, self->machine->phases.cause.detail));
}

/* GLib maps errno to its own codes, and this searches that map backwards. Where several share a
 * code and the first is not the usual one, that is named. */
static int
find_errno (const GError *error)
{
  if (g_error_matches (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT))
    return ETIMEDOUT;
  if (g_error_matches (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID))
    return EINVAL;
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_PERMISSION_DENIED))
    return EACCES;
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE))
    return ENOSPC;
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_FAILED) ||
      g_error_matches (error, G_FILE_ERROR, G_FILE_ERROR_FAILED))
    return 0;

  for (int code = 1; code <= ECANCELED; code++)
    if (g_error_matches (error, G_IO_ERROR, g_io_error_from_errno (code)) ||
        g_error_matches (error, G_FILE_ERROR, g_file_error_from_errno (code)))
      return code;

  return 0;
}

/* The manager shows the last status until the next start. */
static void
append_exit (GwNotifier *self, GString *message)
{
  const GwResult *result = &self->machine->result;
  g_autofree char *status = NULL;
  int code = find_errno (result->error);

  if (result->error != NULL)
    status = format_status ("Failed: ", result->culprit, result->error->message);
  else
    status = format_status ("Stop cause: ", NULL, self->machine->phases.cause.detail);

  if (is_new_status (self, status))
    append_status (self, message, g_steal_pointer (&status));
  if (code != 0)
    append_number (message, "ERRNO", code);
}

static void
render_phase_change (GwNotifier *self, GwEventKind kind)
{
  GString *message = g_string_sized_new (128);

  self->renewed_at = 0;
  self->due = self->machine->agenda.now;

  if (kind == GW_EVENT_RELOADING)
    append_reloading (self, message);
  else if (kind == GW_EVENT_STOPPING)
    append_stopping (self, message);
  else if (kind == GW_EVENT_EXIT)
    append_exit (self, message);
  else
    {
      g_string_append (message, "READY=1\n");
      append_status (self, message, format_running_status (self));
    }

  send_message (self, message, GW_TOPIC_NONE);
}

static void
schedule_status (GwNotifier *self)
{
  if (self->outlet != NULL)
    self->due = MIN (self->due, self->status_sent_at + STATUS_INTERVAL);
}

void
gw_notifier_render (GwNotifier *self, const GwEvent *event)
{
  switch (event->kind)
    {
    case GW_EVENT_READY:
    case GW_EVENT_RELOADING:
    case GW_EVENT_RELOADED:
    case GW_EVENT_STOPPING:
    case GW_EVENT_EXIT:
      if (may_speak (self))
        render_phase_change (self, event->kind);
      break;
    case GW_EVENT_PROGRESS:
      schedule_status (self);
      break;
    default:
      break;
    }
}

void
gw_notifier_ping (GwNotifier *self)
{
  GracewellPhase phase = self->machine->phases.phase;
  gint64 now = self->machine->agenda.now;
  gboolean is_armed = phase == GRACEWELL_PHASE_RUNNING || phase == GRACEWELL_PHASE_RELOADING;

  if (self->watchdog == 0 || !is_armed || now - self->pinged_at < self->watchdog / 10 ||
      !may_speak (self))
    return;

  self->pinged_at = now;
  gw_outlet_push (self->outlet, g_string_new ("WATCHDOG=1"), -1, GW_TOPIC_PING);
}

/* Takes over @text. */
void
gw_notifier_set_status (GwNotifier *self, char *text)
{
  g_free (self->program_status);
  self->program_status = text;
  schedule_status (self);
}

/* Says whether the next upgrade was asked for by the command in ExecReload=. */
void
gw_notifier_expect_upgrade (GwNotifier *self, gboolean manager_began_it)
{
  self->manager_began_upgrade = manager_began_it;
}

/* STOPPING=1 has side effects in some units. If a stop has begun when this is lifted, it goes out. */
void
gw_notifier_withhold_stopping (GwNotifier *self, gboolean withholds)
{
  self->withholds_stopping = withholds;
  if (!withholds && !self->has_sent_stopping && may_speak (self) &&
      self->machine->phases.phase == GRACEWELL_PHASE_STOPPING)
    render_phase_change (self, GW_EVENT_STOPPING);
}

/* Ends an upgrade's reload in the same message, since the manager then stops listening to us. */
void
gw_notifier_name_main_process (GwNotifier *self, pid_t pid)
{
  GString *message = g_string_new (NULL);

  append_number (message, "MAINPID", pid);
  g_string_append (message, "READY=1\n");
  append_status (self, message, g_strdup (""));
  send_message (self, message, GW_TOPIC_NONE);
}
