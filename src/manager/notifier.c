/* SPDX-License-Identifier: MIT */

#include "manager/notifier.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

void
gw_notifier_init (GwNotifier *self, GwOutlet *outlet)
{
  uint64_t watchdog = 0;

  self->outlet = outlet;
  if (outlet != NULL && sd_watchdog_enabled (FALSE, &watchdog) > 0)
    self->watchdog = (GTimeSpan) MIN (watchdog, G_TIME_SPAN_DAY);
}

static void
append_number (GString *message, const char *key, gint64 value)
{
  g_string_append_printf (message, "%s=%" G_GINT64_FORMAT "\n", key, value);
}

static void
append_status (
    GwNotifier *self, GString *message, const char *prefix, const char *name, const char *text)
{
  g_string_append (message, "STATUS=");
  g_string_append (message, prefix);
  if (name != NULL)
    gw_text_append (message, name, GW_NAME_MAX);
  if (name != NULL && text != NULL)
    g_string_append (message, ": ");
  if (text != NULL)
    gw_text_append (message, text, GW_TEXT_MAX);
  g_string_append_c (message, '\n');
  self->owns_status = TRUE;
}

/* A program that sends its own STATUS through sd_notify() keeps it, until ours has replaced it. */
static void
append_running_status (GwNotifier *self, GString *message, const GwMachine *machine)
{
  const GwWork *work = machine->progressing;

  if (work != NULL)
    append_status (self, message, "", work->name, work->progress);
  else if (machine->status != NULL || self->owns_status)
    append_status (self, message, "", NULL, machine->status);
}

static void
append_waiting_status (GwNotifier *self, GString *message, const GwMachine *machine)
{
  const char *prefix = machine->phase == GRACEWELL_PHASE_STARTING    ? "Starting: "
                       : machine->phase == GRACEWELL_PHASE_RELOADING ? "Reloading: "
                                                                     : "Stopping: ";
  const GwWork *work = machine->progressing;
  const char *wait = gw_machine_get_wait (machine);

  if (work != NULL)
    append_status (self, message, prefix, work->name, work->progress);
  else if (machine->phase == GRACEWELL_PHASE_STARTING && machine->status != NULL)
    append_status (self, message, "", NULL, machine->status);
  else
    append_status (self, message, prefix, wait,
                   wait == NULL ? "still serving, until the stop delay is over" : NULL);
  self->status_is_stale = machine->phase == GRACEWELL_PHASE_STOPPING;
}

/* An extension moves whichever timer is running, so none may go out with or after READY. */
static void
append_beat (GwNotifier *self, GString *message, const GwMachine *machine)
{
  if (machine->phase == GRACEWELL_PHASE_RUNNING)
    {
      append_running_status (self, message, machine);
      return;
    }

  append_number (message, "EXTEND_TIMEOUT_USEC", gw_machine_get_extension (machine));
  append_waiting_status (self, message, machine);

  /* A reload hook may occupy the loop for as long as its own timeout allows. */
  if (self->watchdog > 0 && machine->phase == GRACEWELL_PHASE_RELOADING && machine->on_loop != NULL)
    g_string_append (message, "WATCHDOG=1\n");
}

/* A ping that crossed the SIGTERM would arm the watchdog again; WATCHDOG_USEC=0 is for good. */
static void
append_stopping (GwNotifier *self, GString *message, const GwMachine *machine)
{
  g_string_append (message, "STOPPING=1\n");
  append_number (message, "EXTEND_TIMEOUT_USEC", gw_machine_get_extension (machine));
  if (self->watchdog > 0)
    g_string_append (message, "WATCHDOG_USEC=0\n");
  append_status (self, message, "Stop cause: ", NULL, machine->cause.detail);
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
append_exit (GwNotifier *self, GString *message, const GwMachine *machine)
{
  const GwResult *result = &machine->result;
  int code = find_errno (result->error);

  if (result->error != NULL)
    append_status (self, message, "Failed: ", result->culprit, result->error->message);
  else if (self->status_is_stale)
    append_status (self, message, "Stop cause: ", NULL, machine->cause.detail);
  if (code != 0)
    append_number (message, "ERRNO", code);
}

void
gw_notifier_render (GwNotifier *self, const GwMachine *machine, const GwEvent *event)
{
  if (self->outlet == NULL || event->work != NULL)
    return;

  GString *message = g_string_sized_new (128);

  switch (event->kind)
    {
    case GW_EVENT_READY:
    case GW_EVENT_RELOADED:
      g_string_append (message, "READY=1\n");
      append_running_status (self, message, machine);
      break;
    case GW_EVENT_RELOADING:
      g_string_append (message, "RELOADING=1\n");
      append_number (message, "MONOTONIC_USEC", machine->now);
      break;
    case GW_EVENT_STOPPING:
      append_stopping (self, message, machine);
      break;
    case GW_EVENT_BEAT:
      append_beat (self, message, machine);
      break;
    case GW_EVENT_EXIT:
      append_exit (self, message, machine);
      break;
    default:
      break;
    }

  if (message->len > 0)
    gw_outlet_push (self->outlet, g_string_truncate (message, message->len - 1),
                    -1, event->kind == GW_EVENT_BEAT ? GW_TOPIC_BEAT : GW_TOPIC_NONE);
  else
    g_string_free (message, TRUE);
}

void
gw_notifier_ping (GwNotifier *self, const GwMachine *machine)
{
  gboolean armed =
      machine->phase == GRACEWELL_PHASE_RUNNING || machine->phase == GRACEWELL_PHASE_RELOADING;

  if (self->watchdog == 0 || !armed || machine->now - self->pinged_at < self->watchdog / 10)
    return;

  self->pinged_at = machine->now;
  gw_outlet_push (self->outlet, g_string_new ("WATCHDOG=1"), -1, GW_TOPIC_PING);
}
