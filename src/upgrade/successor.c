/* SPDX-License-Identifier: MIT */

/* The successor's side of an upgrade. Until it takes over, it reports to its predecessor what it
 * would have reported to the manager. Afterwards it watches every earlier instance, and its own stop
 * waits for them: the manager kills them as soon as the main process has gone. */

#include "upgrade/successor.h"

#include "core/work.h"
#include "manager/notify.h"
#include "manager/position.h"
#include "upgrade/channel.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <stdio.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

constexpr GTimeSpan ALIVE_INTERVAL = G_TIME_SPAN_SECOND;

/* Longer than the predecessor waits for the manager. */
constexpr GTimeSpan VERDICT_PATIENCE = 2 * G_TIME_SPAN_MINUTE;

constexpr int MAX_PREDECESSORS = 64;

struct _GwSuccessor
{
  GwCore *core; /* these two outlive it */
  GwUnit *unit;
  pid_t predecessor;
  int n_predecessors; /* atomic; how many earlier instances may be alive */

  /* Guarded by the core's lock. */
  int channel; /* -1 once it has taken over */
  gint64 said_alive_at;

  /* Only touched on the lifecycle's context. */
  GArray *pidfds;      /* (owned), of the earlier instances that may be alive, oldest first */
  GSource *watch;      /* (owned) (nullable), on the last of @pidfds */
  GracewellHook *hook; /* (owned) (nullable), makes a stop wait for them */
  GracewellWork *wait; /* (owned) (nullable), that hook's run */
  GwGoneFunc on_gone;
  gpointer on_gone_data;
};

static void
successor_fail (GwSuccessor *self, const char *problem)
{
  GError error = { GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED, (char *) problem };
  GwPhases *phases = &gw_core_lock (self->core)->phases;

  gw_phases_cancel_switch (phases);
  gw_phases_blame (phases, GW_OUTCOME_FAILED, NULL, &error);
  gw_core_unlock (self->core);
}

/* Reads "VERSION CHANNEL PREDECESSOR N_PIDFDS". Later versions keep the first two in place. */
static guint
read_variable (int numbers[4])
{
  const char *value = g_getenv (GW_UPGRADE_VARIABLE);
  g_auto (GStrv) words = g_strsplit (value != NULL ? value : "", " ", 5);
  guint64 number;
  guint count = 0;

  while (count < 4 && words[count] != NULL &&
         g_ascii_string_to_unsigned (words[count], 10, 0, G_MAXINT / 2, &number, NULL))
    numbers[count++] = (int) number;
  return count;
}

/* The variable stays in the environment of our children, and of a program that executes itself
 * again. But the channel is only open across the one exec that it was meant for. */
static gboolean
is_our_channel (int fd)
{
  return gw_position_find () != GW_POSITION_OTHER && fcntl (fd, F_GETFD) == 0 &&
         sd_is_socket (fd, AF_UNIX, SOCK_SEQPACKET, FALSE) > 0;
}

/* Returns NULL unless an upgrade has started this process. */
GwSuccessor *
gw_successor_join (GwCore *core, GwUnit *unit)
{
  int numbers[4] = {};
  guint n_numbers = read_variable (numbers);

  if (n_numbers < 2 || !is_our_channel (numbers[1]))
    return NULL;

  GwSuccessor *self = g_new0 (GwSuccessor, 1);
  gboolean is_understood = numbers[0] == GW_UPGRADE_VERSION && n_numbers == 4 && numbers[3] > 0 &&
                           numbers[3] <= MAX_PREDECESSORS;

  *self = (GwSuccessor){ core, unit, numbers[2], is_understood ? numbers[3] : 1,
                         .channel = numbers[1] };
  self->pidfds = g_array_new (FALSE, FALSE, sizeof (int));
  fcntl (self->channel, F_SETFD, FD_CLOEXEC);
  for (int fd = self->channel + 1; is_understood && fd <= self->channel + numbers[3]; fd++)
    {
      fcntl (fd, F_SETFD, FD_CLOEXEC);
      g_array_append_val (self->pidfds, fd);
    }

  gw_phases_mark_successor (&gw_core_lock (core)->phases);
  gw_manager_set_role (GW_ROLE_SUCCESSOR);
  gw_unit_update_limits (unit);
  gw_records_set_predecessor (&core->records, self->predecessor);
  gw_successor_pulse (self);
  gw_core_unlock (core);

  if (!is_understood)
    successor_fail (self, "This release cannot take over from the one that is running. Restart it");
  else if (gw_position_find () == GW_POSITION_BEHIND_SCRIPT)
    successor_fail (self, "The new release is started by a script that does not end with 'exec'");
  return self;
}

void
gw_successor_free (GwSuccessor *self)
{
  for (guint i = 0; i < self->pidfds->len; i++)
    close (g_array_index (self->pidfds, int, i));
  g_array_unref (self->pidfds);
  if (self->channel >= 0)
    close (self->channel);
  g_free (self);
}

/* Call this now and then during the start, and the stop that undoes it. */
void
gw_successor_pulse (GwSuccessor *self)
{
  const GwMachine *machine = &self->core->machine;

  if (self->channel < 0 || machine->agenda.now < self->said_alive_at + ALIVE_INTERVAL)
    return;

  self->said_alive_at = machine->agenda.now;
  gw_channel_send (self->channel, GW_WORD_ALIVE, NULL);
}

void
gw_successor_observe (GwSuccessor *self, const GwEvent *event)
{
  if (event->kind != GW_EVENT_STOPPING)
    return;

  if (self->channel >= 0)
    gw_channel_send (self->channel, GW_WORD_FAILED, self->core->machine.phases.cause.detail);
  else
    gw_limits_allow_for_predecessors (&self->core->machine.limits,
                                      g_atomic_int_get (&self->n_predecessors));
}

static gboolean
wait_for_predecessors (GracewellWork *work, gpointer data, GError **error)
{
  ((GwSuccessor *) data)->wait = gracewell_work_defer (work);
  return TRUE;
}

/* Their stops have deadlines of their own, so this hook needs none. */
static void
successor_add_hook (GwSuccessor *self)
{
  self->hook =
      gracewell_hook_new (GRACEWELL_STAGE_DRAIN, "predecessor", wait_for_predecessors, self, NULL);
  gracewell_hook_set_timeout (self->hook, GRACEWELL_FOREVER);
  gw_steps_add_hook (&self->core->machine.steps, self->hook, NULL);
}

/* Lets go of all that is on the context. */
void
gw_successor_stop_watching (GwSuccessor *self)
{
  if (self->watch != NULL)
    g_source_destroy (self->watch);
  g_clear_pointer (&self->watch, g_source_unref);

  if (self->hook != NULL)
    {
      gw_steps_remove_hook (&gw_core_lock (self->core)->steps, self->hook);
      gw_core_unlock (self->core);
    }
  if (self->wait != NULL)
    gracewell_work_finish (self->wait, NULL);
  g_clear_pointer (&self->wait, gracewell_work_unref);
  g_clear_pointer (&self->hook, gracewell_hook_unref);
}

static void
successor_allow_idleness (GwSuccessor *self)
{
  GwMachine *machine = gw_core_lock (self->core);

  gw_roster_uninhibit_idle (&machine->roster);
  gw_agenda_schedule_now (&machine->agenda);
  gw_core_unlock (self->core);
}

static gboolean on_predecessor_exited (int fd, GIOCondition condition, gpointer data);

static void
successor_watch_next (GwSuccessor *self, GMainContext *context)
{
  g_clear_pointer (&self->watch, g_source_unref);
  self->watch =
      g_unix_fd_source_new (g_array_index (self->pidfds, int, self->pidfds->len - 1), G_IO_IN);
  g_source_set_static_name (self->watch, "[gracewell] predecessor");
  g_source_set_callback (self->watch, G_SOURCE_FUNC (on_predecessor_exited), self, NULL);
  g_source_attach (self->watch, context);
}

static gboolean
on_predecessor_exited (int fd, GIOCondition condition, gpointer data)
{
  GwSuccessor *self = data;
  GMainContext *context = g_source_get_context (self->watch);

  g_source_destroy (self->watch);
  g_array_set_size (self->pidfds, self->pidfds->len - 1);
  g_atomic_int_set (&self->n_predecessors, self->pidfds->len);
  close (fd);

  if (self->pidfds->len > 0)
    {
      successor_watch_next (self, context);
      return G_SOURCE_REMOVE;
    }

  self->on_gone (self->on_gone_data);
  successor_allow_idleness (self);
  gw_successor_stop_watching (self);
  return G_SOURCE_REMOVE;
}

static void
successor_become_main (GwSuccessor *self, GMainContext *context, gboolean owes_reload)
{
  GwMachine *machine = gw_core_lock (self->core);
  int channel = g_steal_fd (&self->channel);

  gw_manager_set_role (GW_ROLE_MAIN);
  gw_unit_update_limits (self->unit);
  successor_add_hook (self);
  /* A stop would wait for the predecessors, and until then nobody would serve a new client. */
  gw_roster_inhibit_idle (&machine->roster);
  if (owes_reload)
    gw_steps_request_reload (&machine->steps);
  if (machine->phases.phase == GRACEWELL_PHASE_STARTING)
    gw_phases_become_ready (&machine->phases);
  gw_notifier_ping (&self->core->notifier);
  gw_core_unlock (self->core);

  gw_channel_send (channel, GW_WORD_SERVING, NULL);
  close (channel);
  successor_watch_next (self, context);
}

static void
successor_give_back (GwSuccessor *self)
{
  gw_core_lock (self->core);
  gw_notifier_name_main_process (&self->core->notifier, self->predecessor);
  gw_core_unlock (self->core);

  gw_manager_wait_until_read (2 * G_TIME_SPAN_SECOND);
  gw_channel_send (self->channel, GW_WORD_GIVEN_BACK, NULL);
}

static void
successor_cancel (GwSuccessor *self)
{
  GracewellCause cause = gw_cause (GRACEWELL_REASON_REQUESTED, "The upgrade was cancelled");
  GwPhases *phases = &gw_core_lock (self->core)->phases;

  gw_phases_cancel_switch (phases);
  gw_phases_stop (phases, &cause);
  gw_core_unlock (self->core);
}

/* Says that start-up has succeeded, and waits for the answer. That blocks the loop, normally for a
 * millisecond or two, so that none of the program runs while it is unclear which instance is in
 * charge. @on_gone is called on @context once every earlier instance has exited. */
void
gw_successor_take_over (GwSuccessor *self, GMainContext *context, GwGoneFunc on_gone, gpointer data)
{
  gint64 deadline = g_get_monotonic_time () + VERDICT_PATIENCE;
  GwWord verdict = GW_WORD_NONE;
  g_autofree char *text = NULL;

  self->on_gone = on_gone;
  self->on_gone_data = data;
  gw_channel_send (self->channel, GW_WORD_STARTED, NULL);
  while (verdict == GW_WORD_NONE && g_get_monotonic_time () < deadline)
    verdict = gw_channel_receive (self->channel, deadline, &text);

  if (verdict == GW_WORD_GIVE_BACK)
    successor_give_back (self);

  if (verdict == GW_WORD_TAKE_OVER)
    successor_become_main (self, context, g_str_equal (text, "reload"));
  else if (verdict == GW_WORD_GIVE_BACK || verdict == GW_WORD_CANCEL)
    successor_cancel (self);
  else
    successor_fail (self, "The running instance went away, or fell silent, during the upgrade");
}

/* Appends a copy of the pidfd of each earlier instance that may be alive, or -1 if none can be had. */
void
gw_successor_copy_pidfds (GwSuccessor *self, GArray *pidfds)
{
  for (guint i = 0; i < self->pidfds->len; i++)
    {
      int copy = fcntl (g_array_index (self->pidfds, int, i), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

      g_array_append_val (pidfds, copy);
    }
}

gboolean
gw_successor_has_predecessor (GwSuccessor *self)
{
  return g_atomic_int_get (&self->n_predecessors) > 0;
}
