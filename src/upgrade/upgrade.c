/* SPDX-License-Identifier: MIT */

/* Takes the requests for an upgrade, one at a time, and answers them. */

#include "upgrade/upgrade.h"

#include "base/system.h"
#include "core/work.h"
#include "manager/descriptors.h"
#include "upgrade/attempt.h"
#include "upgrade/channel.h"
#include "upgrade/request.h"
#include "upgrade/successor.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef enum
{
  STATE_IDLE,
  STATE_REQUESTED, /* it waits for the start or a reload to end */
  STATE_ATTEMPTING,
  STATE_FAILED, /* and the attempt may still be waiting for its successor to exit */
  STATE_SUCCEEDED,
} State;

struct _GwUpgrade
{
  /* Constant. */
  GwCore *core;           /* (owned) */
  GwUnit *unit;           /* (owned) */
  GMainContext *context;  /* (owned) */
  GwSuccessor *successor; /* (owned) (nullable) */
  const GwUpgradeFuncs *funcs;
  GwStartState start_state;

  gpointer owner; /* (nullable); only touched on @context */

  /* Guarded by the core's lock. */
  GwCommand *command; /* (owned) (nullable), constant once upgrades are enabled */
  int stop_fd;        /* an eventfd, from then on */
  State state;
  gboolean has_thread;
  int requester;  /* the channel to the command that asked, or -1 */
  int last_token; /* the command repeats its signal until we connect */
  int queue;      /* or -1 */
};

/* One attempt, for its thread. */
typedef struct
{
  GwUpgrade *upgrade; /* (owned) */
  GwAttemptPlan plan;
  GracewellWork *hold; /* (owned), keeps a stop from ending while a failed successor is alive */
} Task;

typedef struct
{
  GwUpgrade *upgrade; /* (owned) */
  GError *error;      /* (owned) */
} Failure;

static void
close_if_open (gpointer fd)
{
  if (*(int *) fd >= 0)
    close (g_steal_fd (fd));
}

/* Telling the program */

static gboolean
failure_announce (gpointer data)
{
  const Failure *failure = data;
  const GwUpgrade *self = failure->upgrade;

  if (self->owner != NULL)
    self->funcs->failed (self->owner, failure->error);
  return G_SOURCE_REMOVE;
}

static void
failure_free (gpointer data)
{
  Failure *failure = data;

  gw_upgrade_unref (failure->upgrade);
  g_error_free (failure->error);
  g_free (failure);
}

/* With the core locked. Tells the program, and closes @requester once it has been told too. */
static void
upgrade_announce_failure (GwUpgrade *self, int requester, const GError *error)
{
  Failure failure = { g_atomic_rc_box_acquire (self), g_error_copy (error) };
  g_autoptr (GSource) source = g_idle_source_new ();

  g_source_set_priority (source, G_PRIORITY_HIGH);
  g_source_set_callback (source, failure_announce, g_memdup2 (&failure, sizeof failure),
                         failure_free);
  g_source_attach (source, self->context);
  g_main_context_wakeup (self->context);

  if (requester >= 0 && self->core->machine.phases.phase >= GRACEWELL_PHASE_STOPPING)
    gw_channel_send (requester, GW_WORD_CANCEL, error->message);
  else if (requester >= 0)
    gw_channel_send (requester, GW_WORD_FAILED, error->message);
  close_if_open (&requester);
}

/* Requests, with the core locked */

static void
upgrade_refuse (GwUpgrade *self, int requester, const char *reason)
{
  GError error = { GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID, (char *) reason };

  if (self->core->machine.phases.phase != GRACEWELL_PHASE_STOPPED)
    gw_records_write_upgrade_ended (&self->core->records, 0, GW_OUTCOME_CANCELLED, 0, &error);
  upgrade_announce_failure (self, requester, &error);
}

static const char *
upgrade_find_objection (const GwUpgrade *self)
{
  if (self->command == NULL)
    return "The program has not called gracewell_lifecycle_enable_upgrades()";
  if (self->state == STATE_SUCCEEDED)
    return "This instance has already been replaced";
  if (self->core->machine.phases.phase >= GRACEWELL_PHASE_STOPPING)
    return "The service is stopping";
  if (self->state == STATE_REQUESTED || self->state == STATE_ATTEMPTING)
    return "Another upgrade is under way";
  return NULL;
}

/* The manager kills the command when a reload times out. The operator has then been told that the
 * upgrade failed, so it must not begin later. */
static gboolean
upgrade_is_withdrawn (const GwUpgrade *self)
{
  return poll (&(struct pollfd){ self->requester, POLLRDHUP, 0 }, 1, 0) > 0;
}

/* Takes over @requester, which may be -1. */
static void
upgrade_take_request (GwUpgrade *self, int requester, gboolean is_reload_command)
{
  if (self->state == STATE_REQUESTED && upgrade_is_withdrawn (self))
    {
      close_if_open (&self->requester);
      self->state = STATE_IDLE;
    }

  const char *objection = upgrade_find_objection (self);

  if (objection != NULL)
    {
      upgrade_refuse (self, requester, objection);
      return;
    }

  self->state = STATE_REQUESTED;
  self->requester = requester;
  gw_notifier_expect_upgrade (&self->core->notifier, is_reload_command);
  if (!self->has_thread)
    gw_steps_request_upgrade (&self->core->machine.steps);
}

static void
on_upgrade_signal (const GwSignal *arrival, gpointer data)
{
  GwUpgrade *self = data;

  if (arrival->action == GRACEWELL_SIGNAL_ACTION_UPGRADE)
    upgrade_take_request (self, -1, FALSE);
  else if (arrival->value != 0 && arrival->value != self->last_token)
    {
      int requester = gw_request_connect (arrival->value);

      if (requester < 0)
        return;

      self->last_token = arrival->value;
      upgrade_take_request (self, requester, arrival->value < 0);
    }
}

static gboolean
upgrade_stops_accepting_at (const GwUpgrade *self, const GwEvent *event)
{
  if (event->kind == GW_EVENT_DRAINING)
    return self->core->machine.queues[GRACEWELL_STAGE_DRAIN].n_waiting == 0;
  return event->kind == GW_EVENT_WORK_BEGAN && event->work->stage == GRACEWELL_STAGE_DRAIN;
}

static void
on_event (const GwEvent *event, gpointer data)
{
  GwUpgrade *self = data;

  if (self->successor != NULL)
    gw_successor_observe (self->successor, event);

  if (event->kind == GW_EVENT_STOPPING && self->stop_fd >= 0)
    eventfd_write (self->stop_fd, 1);
  if (event->kind == GW_EVENT_STOPPING && self->state == STATE_REQUESTED)
    {
      self->state = STATE_IDLE;
      upgrade_refuse (self, g_steal_fd (&self->requester), "The service is stopping");
    }

  /* The command waits for this, so that no client after it is accepted by this instance. */
  if (self->state == STATE_SUCCEEDED && upgrade_stops_accepting_at (self, event))
    close_if_open (&self->requester);
}

static void
on_pulse (gpointer data)
{
  GwUpgrade *self = data;

  if (self->successor != NULL)
    gw_successor_pulse (self->successor);
}

/* Attempts */

static void
on_result (gpointer data, const GError *error, int queue)
{
  GwUpgrade *self = data;

  self->queue = queue;
  self->state = error != NULL ? STATE_FAILED : STATE_SUCCEEDED;
  if (error != NULL)
    upgrade_announce_failure (self, g_steal_fd (&self->requester), error);
  else if (self->requester >= 0)
    gw_channel_send (self->requester, GW_WORD_SERVING, NULL);
}

static void
task_free (Task *task)
{
  GwUpgrade *self = task->upgrade;
  GwMachine *machine = gw_core_lock (self->core);

  self->has_thread = FALSE;
  if (self->state == STATE_REQUESTED)
    gw_steps_request_upgrade (&machine->steps);
  gw_core_unlock (self->core);

  g_clear_pointer (&task->hold, gracewell_work_unref);
  gw_upgrade_unref (self);
  g_free (task);
}

static gpointer
run_task (gpointer data)
{
  Task *task = data;

  pthread_setname_np (pthread_self (), "gracewell-next");
  gw_attempt_run (&task->plan, task->hold);
  task_free (task);
  return NULL;
}

static Task *
task_new (GwUpgrade *self)
{
  Task *task = g_new0 (Task, 1);
  GArray *pidfds = g_array_new (FALSE, FALSE, sizeof (int));

  g_array_set_clear_func (pidfds, close_if_open);
  if (self->successor != NULL)
    gw_successor_copy_pidfds (self->successor, pidfds);

  task->upgrade = g_atomic_rc_box_acquire (self);
  task->plan = (GwAttemptPlan){ self->core,
                                self->unit,
                                .pidfds = pidfds,
                                .descriptors = gw_descriptors_list_for_successor (),
                                .on_result = on_result,
                                .data = self };

  gw_core_lock (self->core);
  task->plan.command = self->command;
  task->plan.stop_fd = self->stop_fd;
  task->plan.requester = gw_request_get_peer (self->requester);
  self->state = STATE_ATTEMPTING;
  self->has_thread = TRUE;
  gw_core_unlock (self->core);
  return task;
}

/* Carries out GW_ACTION_UPGRADE. */
void
gw_upgrade_start_successor (GwUpgrade *self)
{
  Task *task = task_new (self);
  g_autoptr (GError) error = NULL;

  gw_core_lock (self->core);
  gboolean is_withdrawn = upgrade_is_withdrawn (self);
  gw_core_unlock (self->core);

  if (is_withdrawn)
    g_set_error_literal (&error, G_IO_ERROR, G_IO_ERROR_CANCELLED,
                         "The command that asked for it has gone");
  else
    task->hold = gw_work_new (self->core, GW_STAGE_HOLD, "upgrade", &error);

  if (task->hold != NULL)
    {
      gracewell_work_set_timeout (task->hold, GRACEWELL_FOREVER);
      gw_work_set_threaded (task->hold);
      if (gw_thread_spawn (GW_THREAD_LIBRARY, run_task, task))
        return;

      g_set_error (&error, G_IO_ERROR, g_io_error_from_errno (errno), "Cannot start a thread: %s",
                   g_strerror (errno));
    }

  gw_attempt_fail (&task->plan, error);
  task_free (task);
}

static void
on_predecessors_gone (gpointer data)
{
  GwUpgrade *self = data;

  self->funcs->predecessor_gone (self->owner);
}

/* Carries out GW_ACTION_TAKE_OVER. */
void
gw_upgrade_take_over (GwUpgrade *self)
{
  gw_successor_take_over (self->successor, self->context, on_predecessors_gone, self);
}

/* Call this before anything reads the core's signals, or fails its start. */
GwUpgrade *
gw_upgrade_new (
    GwCore *core, GwUnit *unit, GMainContext *context, const GwUpgradeFuncs *funcs, gpointer owner)
{
  GwUpgrade *self = g_atomic_rc_box_new (GwUpgrade);

  *self = (GwUpgrade){ gw_core_ref (core), gw_unit_ref (unit), g_main_context_ref (context),
                       .funcs = funcs,     .owner = owner,     .stop_fd = -1,
                       .requester = -1,    .queue = -1 };
  self->start_state = gw_start_state_read ();
  self->successor = gw_successor_join (core, unit);

  /* The core keeps this for as long as it lasts. */
  GwMachine *machine = gw_core_lock (core);

  gw_core_set_observer (
      core, &(GwObserver){ on_event, on_upgrade_signal, on_pulse, g_atomic_rc_box_acquire (self) });
  if (machine->phases.phase == GRACEWELL_PHASE_STOPPING)
    on_event (&(GwEvent){ GW_EVENT_STOPPING }, self);
  gw_core_unlock (core);
  return self;
}

static void
upgrade_clear (gpointer data)
{
  GwUpgrade *self = data;

  g_clear_pointer (&self->successor, gw_successor_free);
  g_clear_pointer (&self->command, gw_command_free);
  close_if_open (&self->stop_fd);
  close_if_open (&self->requester);
  close_if_open (&self->queue);
  g_main_context_unref (self->context);
  gw_unit_unref (self->unit);
  gw_core_unref (self->core);
}

void
gw_upgrade_unref (GwUpgrade *self)
{
  g_atomic_rc_box_release_full (self, upgrade_clear);
}

/* The lifecycle has stopped, and its owner may be about to go. */
void
gw_upgrade_detach (GwUpgrade *self)
{
  self->owner = NULL;
  if (self->successor != NULL)
    gw_successor_stop_watching (self->successor);
}

void
gw_upgrade_enable (GwUpgrade *self)
{
  GwCommand *command = gw_command_read (&self->start_state);

  gw_descriptors_set_close_on_exec ();
  gw_core_lock (self->core);
  if (self->command == NULL)
    {
      self->command = g_steal_pointer (&command);
      self->stop_fd = gw_fd_above_stdio (eventfd (0, EFD_CLOEXEC | EFD_NONBLOCK));
      gw_unit_declare (self->unit, GW_TRAIT_UPGRADES);
      if (!gw_signals_suggest (GW_REQUEST_SIGNAL, GW_SIGNAL_UPGRADE_COMMAND))
        gw_core_warn (self->core, NULL,
                      "'gracewell upgrade' cannot reach this program, which uses SIGURG itself");
    }
  gw_core_unlock (self->core);
  g_clear_pointer (&command, gw_command_free);
}

void
gw_upgrade_request (GwUpgrade *self)
{
  gw_core_lock (self->core);
  upgrade_take_request (self, -1, FALSE);
  gw_core_unlock (self->core);
}

gboolean
gw_upgrade_has_predecessor (GwUpgrade *self)
{
  return self->successor != NULL && gw_successor_has_predecessor (self->successor);
}

int
gw_upgrade_get_successor_queue (GwUpgrade *self)
{
  gw_core_lock (self->core);
  int queue = self->queue;
  gw_core_unlock (self->core);

  return queue;
}
