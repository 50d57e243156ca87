/* SPDX-License-Identifier: MIT */

/* The runner is the source that carries out the machine's actions on the lifecycle's context. From
 * the start until the finish it holds a reference to the lifecycle, as a pending operation would. */

#include "lifecycle/lifecycle-private.h"
#include "lifecycle/signals.h"
#include "lifecycle/work-private.h"

#include <stdio.h>
#include <stdlib.h>

/* How long a chain of hooks may keep the loop from its other sources. After that it takes turns
 * with those of the default priority. */
#define SLICE (5 * G_TIME_SPAN_MILLISECOND)

typedef struct
{
  GSource source;
  GracewellLifecycle *lifecycle;
  gpointer signals_tag; /* (nullable) */
} Runner;

static void
drop_source (GSource *source)
{
  g_source_destroy (source);
  g_source_unref (source);
}

/* The machine has stopped, and @self has the reference that the start took. */
static int
wind_up (GracewellLifecycle *self)
{
  int exit_status = gw_core_lock (self->core)->result.exit_status;
  GSource *runner = g_steal_pointer (&self->core->runner);

  gw_core_unlock (self->core);
  g_clear_pointer (&runner, drop_source);
  g_clear_pointer (&self->watchdog, drop_source);

  gw_lifecycle_notify_phase (self);
  gw_lifecycle_emit_stopped (self, exit_status);
  gw_lifecycle_retire_hooks (self);
  g_object_unref (self);
  return exit_status;
}

static int
finish (GracewellLifecycle *self)
{
  gboolean exiting = gw_machine_would_exit (gw_core_lock (self->core));

  gw_core_unlock (self->core);

  /* _exit() would lose what is buffered. The abandoned thread may hold any stream's lock, and the
   * deadline still runs, in case the write blocks. */
  if (exiting && ftrylockfile (stdout) == 0)
    {
      fflush (stdout);
      funlockfile (stdout);
    }

  gw_machine_finish (gw_core_lock (self->core));
  gw_core_unlock (self->core);
  gw_core_drain (self->core, GW_CALLER_PROGRAM);
  return wind_up (self);
}

/* Carries out an action other than a hook, with the core unlocked. */
static void
perform (GracewellLifecycle *self, GwAction action)
{
  switch (action.kind)
    {
    case GW_ACTION_CANCEL:
      g_cancellable_cancel (action.cancellable);
      g_object_unref (action.cancellable);
      break;
    case GW_ACTION_NOTIFY:
      gw_lifecycle_notify_phase (self);
      break;
    case GW_ACTION_ANNOUNCE:
      gw_lifecycle_emit_stopping (self);
      break;
    case GW_ACTION_REPORT:
      gw_lifecycle_emit_hook_failed (self, action.failure);
      gw_failure_free (action.failure);
      break;
    default:
      break;
    }
}

typedef enum
{
  NOTHING_TO_DO,
  OUT_OF_TIME,
  TIME_TO_FINISH,
} SliceEnd;

/* Takes the core locked, and unlocks it. */
static SliceEnd
run_slice (GracewellLifecycle *self, GwCore *core)
{
  gint64 slice_end = core->machine.now + SLICE;
  GracewellWork *previous = NULL;

  for (;;)
    {
      gboolean in_time = core->machine.now < slice_end;
      GwAction action = in_time ? gw_machine_next (&core->machine) : (GwAction){ GW_ACTION_NONE };
      GracewellWork *work =
          action.kind == GW_ACTION_RUN ? gw_work_begin_hook (core, action.hook) : NULL;

      core->runner_is_awake = action.kind != GW_ACTION_NONE;
      gw_core_unlock (core);
      g_clear_pointer (&previous, gracewell_work_unref);
      if (action.kind == GW_ACTION_NONE)
        return in_time ? NOTHING_TO_DO : OUT_OF_TIME;
      if (action.kind == GW_ACTION_FINISH)
        return TIME_TO_FINISH;

      if (work != NULL)
        gw_work_run (previous = work);
      else
        {
          perform (self, action);
          gw_core_lock (core);
        }
    }
}

static gboolean
dispatch (GSource *source, GSourceFunc callback, gpointer data)
{
  Runner *runner = (Runner *) source;
  GracewellLifecycle *self = runner->lifecycle;
  gboolean has_signals =
      runner->signals_tag != NULL && g_source_query_unix_fd (source, runner->signals_tag) != 0;

  gw_core_lock (self->core);
  g_source_set_ready_time (source, -1);
  if (has_signals)
    gw_signals_take (self->core, GW_CALLER_PROGRAM);

  SliceEnd end = run_slice (self, self->core);
  int priority = end == OUT_OF_TIME ? G_PRIORITY_DEFAULT : G_PRIORITY_HIGH;

  if (priority != g_source_get_priority (source))
    g_source_set_priority (source, priority);
  if (end != TIME_TO_FINISH)
    return G_SOURCE_CONTINUE;

  /* The exit record waits until run() is about to return, which a nested loop can put off. */
  if (self->loop != NULL)
    g_main_loop_quit (self->loop);
  else
    finish (self);
  return G_SOURCE_REMOVE;
}

static GSource *
new_runner (GracewellLifecycle *self)
{
  static GSourceFuncs funcs = { .dispatch = dispatch };
  GSource *source = g_source_new (&funcs, sizeof (Runner));
  Runner *runner = (Runner *) source;

  runner->lifecycle = g_object_ref (self);
  if (!self->embedded && gw_signals_get_fd () >= 0)
    runner->signals_tag = g_source_add_unix_fd (source, gw_signals_get_fd (), G_IO_IN);
  g_source_set_static_name (source, "[gracewell] lifecycle");
  g_source_set_priority (source, G_PRIORITY_HIGH);
  g_source_attach (source, self->context);
  return source;
}

static gboolean
ping_watchdog (gpointer data)
{
  GwCore *core = data;

  gw_notifier_ping (&core->notifier, gw_core_lock (core));
  gw_core_unlock (core);
  return G_SOURCE_CONTINUE;
}

static GSource *
new_watchdog (GracewellLifecycle *self)
{
  GSource *source =
      g_timeout_source_new (MAX (1, self->core->notifier.watchdog / 3 / G_TIME_SPAN_MILLISECOND));

  g_source_set_static_name (source, "[gracewell] watchdog");
  g_source_set_priority (source, G_PRIORITY_HIGH);
  g_source_set_callback (source, ping_watchdog, self->core, NULL);
  g_source_attach (source, self->context);
  return source;
}

/* Returns FALSE if that had been done before. */
static gboolean
start (GracewellLifecycle *self)
{
  GwMachine *machine = gw_core_lock (self->core);
  gboolean first = !machine->started;

  if (first)
    {
      gw_core_claim_context (self->core);
      self->core->runner = new_runner (self);
      if (self->core->notifier.watchdog > 0)
        self->watchdog = new_watchdog (self);
      gw_machine_start (machine);
    }

  gw_core_unlock (self->core);
  return first;
}

static gboolean
check_not_forked (GracewellLifecycle *self)
{
  if (self->core->pid != getpid ())
    g_critical ("A GracewellLifecycle cannot run in a forked child; fork before making it");
  return self->core->pid == getpid ();
}

/**
 * gracewell_lifecycle_start:
 * @self: a lifecycle
 *
 * Sets the lifecycle running, for a program that drives the main context itself; call it once, on
 * that context's thread. Keep the loop going until [signal@Gracewell.Lifecycle::stopped]: to quit,
 * call [method@Gracewell.Lifecycle.stop]. If the loop does end early, ask for the stop and call
 * [method@Gracewell.Lifecycle.run], which sees it through.
 */
void
gracewell_lifecycle_start (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  if (check_not_forked (self) && !start (self))
    g_critical (
        "gracewell_lifecycle_start() was called on a lifecycle that had already been started");
}

/**
 * gracewell_lifecycle_run:
 * @self: a lifecycle
 *
 * Runs the start hooks, sends READY, drives the main context until something asks for the stop,
 * and carries the stop out. Call it once.
 *
 * Returns: the exit status: 0 after a clean stop, by a signal too, and otherwise 1 or the program's
 *   choice
 */
int
gracewell_lifecycle_run (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), EXIT_FAILURE);

  if (!check_not_forked (self))
    return EXIT_FAILURE;

  GwMachine *machine = gw_core_lock (self->core);
  gboolean has_run = self->has_run;
  gboolean has_stopped = machine->phase == GRACEWELL_PHASE_STOPPED;
  int exit_status = machine->result.exit_status;

  self->has_run = TRUE;
  gw_core_unlock (self->core);

  if (has_run)
    g_critical ("gracewell_lifecycle_run() was called a second time; a lifecycle runs once");
  if (has_run || has_stopped)
    return has_run ? EXIT_FAILURE : exit_status;

  g_autoptr (GMainLoop) loop = g_main_loop_new (self->context, FALSE);
  G_GNUC_UNUSED g_autoptr (GMainContextPusher) pusher = g_main_context_pusher_new (self->context);

  start (self);
  gw_core_claim_context (self->core);
  self->loop = loop;
  g_main_loop_run (loop);
  self->loop = NULL;
  return finish (self);
}

/**
 * gracewell_lifecycle_dismiss:
 * @self: a lifecycle that has not been set running
 *
 * Says that the program is leaving without having been a service, as after `--version`. No hook
 * runs, nothing more is sent or recorded, and the signals are given back.
 */
void
gracewell_lifecycle_dismiss (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  GwMachine *machine = gw_core_lock (self->core);
  gboolean too_late = machine->started;

  gw_gate_close (self->core);
  if (!too_late)
    gw_machine_dismiss (machine);
  gw_core_unlock (self->core);

  if (too_late)
    {
      g_critical (
          "gracewell_lifecycle_dismiss() was called on a lifecycle that had already been started");
      return;
    }

  gw_signals_release (self->core);
  gw_core_cancel_pending (self->core);
  gw_lifecycle_notify_phase (self);
  gw_lifecycle_retire_hooks (self);
}

/* GJS drops objects inside its garbage collector, where no hook can be called and running the loop
 * crashes the interpreter. The process's lifecycle is kept instead, for exit() to record. */
static gboolean
leave_in_gjs (GracewellLifecycle *self)
{
  if (g_type_from_name ("GjsContext") == G_TYPE_INVALID)
    return FALSE;

  if (self->embedded)
    gracewell_lifecycle_dismiss (self);
  else
    g_object_ref (self);
  return TRUE;
}

/* The last reference is going. A lifecycle that was set running has stopped by then. */
void
gw_lifecycle_leave (GracewellLifecycle *self)
{
  if (self->core->pid != getpid ())
    return;

  gboolean started = gw_core_lock (self->core)->started;

  gw_core_unlock (self->core);
  if (started || leave_in_gjs (self))
    return;

  g_autoptr (GError) error = g_error_new_literal (GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                                                  "The program left before start-up had ended");

  if (gracewell_lifecycle_get_phase (self) == GRACEWELL_PHASE_STARTING)
    gracewell_lifecycle_fail (self, error);
  gw_lifecycle_skip_borrowing_hooks (self);

  /* If another thread is driving the context, the stop goes on there. */
  if (!g_main_context_acquire (self->context))
    start (self);
  else
    {
      gracewell_lifecycle_run (self);
      g_main_context_release (self->context);
    }
}
