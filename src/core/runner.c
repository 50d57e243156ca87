/* SPDX-License-Identifier: MIT */

/* The runner is the source that carries out the machine's actions on the lifecycle's context. It is
 * one descriptor and one dispatch, and does not care who iterates that context. From the start until
 * the finish it holds a reference to its owner, as a pending operation would. */

#include "core/runner.h"

#include "core/work.h"

#include <stdio.h>

/* How long a chain of hooks may keep the loop from its other sources. After that it takes turns
 * with those of the default priority. */
constexpr GTimeSpan SLICE = 5 * G_TIME_SPAN_MILLISECOND;

/* How long a nested loop may go on after the last hook. */
constexpr int NESTED_LOOP_PATIENCE_MSEC = 1000;

/* How long an asynchronous hook is waited for when the program's context is not being run. */
constexpr GTimeSpan ALONE_PATIENCE = 5 * G_TIME_SPAN_SECOND;

/* Only touched on the context's thread. */
struct _GwRunner
{
  GwCore *core; /* the owner keeps it */
  GObject *owner;
  GwPerformFunc perform;

  GSource *source;            /* (owned) (nullable) */
  gpointer signals_tag;       /* (nullable) */
  GSource *watchdog;          /* (owned) (nullable) */
  GMainLoop *loop;            /* (nullable), while gw_runner_run() is driving the context */
  GSource *nested_loop_watch; /* (owned) (nullable) */
  int nested_depth;
  gboolean is_alone;
};

typedef enum
{
  SLICE_NOTHING_TO_DO,
  SLICE_OUT_OF_TIME,
  SLICE_TIME_TO_FINISH,
} SliceEnd;

static void
clear_source (GSource **source)
{
  if (*source != NULL)
    g_source_destroy (*source);
  g_clear_pointer (source, g_source_unref);
}

/* Gives @source to the context, and returns it. */
static GSource *
attach_source (GwRunner *self, GSource *source, GSourceFunc func, GMainContext *context)
{
  g_source_set_priority (source, G_PRIORITY_HIGH);
  g_source_set_callback (source, func, self, NULL);
  g_source_attach (source, context);
  return source;
}

GwRunner *
gw_runner_new (GwCore *core, GObject *owner, GwPerformFunc perform)
{
  return g_memdup2 (&(GwRunner){ core, owner, perform }, sizeof (GwRunner));
}

void
gw_runner_free (GwRunner *self)
{
  clear_source (&self->nested_loop_watch);
  g_free (self);
}

/* _exit() would lose what is buffered. An abandoned thread may hold the stream's lock. */
static void
flush_stdout (void)
{
  if (ftrylockfile (stdout) != 0)
    return;

  fflush (stdout);
  funlockfile (stdout);
}

/* Writes the exit record and tells the owner, which may then be freed. Returns the exit status. */
static int
runner_finish (GwRunner *self)
{
  GwCore *core = self->core;
  GwMachine *machine = gw_core_lock (core);
  gboolean would_exit = gw_steps_would_exit (&machine->steps);

  /* The deadline still runs, in case the write blocks. */
  gw_core_unlock (core);
  if (would_exit)
    flush_stdout ();

  gw_steps_finish (&gw_core_lock (core)->steps);
  gw_core_set_runner (core, NULL);

  int exit_status = machine->result.exit_status;

  gw_core_unlock (core);
  gw_core_wait_for_output (core, GW_CALLER_PROGRAM);

  clear_source (&self->source);
  clear_source (&self->watchdog);
  self->perform (self->owner, &(GwAction){ GW_ACTION_FINISH });
  g_object_unref (self->owner);
  return exit_status;
}

/* A dialog's loop, say, keeps the program from returning. Every hook has run, so nothing is lost by
 * ending the process from inside it. */
static gboolean
on_nested_loop_overdue (gpointer data)
{
  GwRunner *self = data;
  g_autoptr (GwCore) core = gw_core_ref (self->core);

  gw_core_lock (core);
  gboolean is_released = core->is_released;
  gw_core_unlock (core);

  if (g_main_depth () < self->nested_depth || is_released)
    return G_SOURCE_REMOVE;

  if (self->loop != NULL)
    runner_finish (self);
  flush_stdout ();
  gw_core_end_process (core, GW_CALLER_PROGRAM, core->machine.result.exit_status);
}

static void
runner_end_loop (GwRunner *self)
{
  self->nested_depth = g_main_depth ();
  if (self->nested_depth > 1 && !self->core->is_embedded && !self->is_alone)
    self->nested_loop_watch =
        attach_source (self, g_timeout_source_new (NESTED_LOOP_PATIENCE_MSEC),
                       on_nested_loop_overdue, g_source_get_context (self->source));

  /* The exit record waits until run() is about to return. */
  if (self->loop != NULL)
    g_main_loop_quit (self->loop);
  else
    runner_finish (self);
}

/* With the core unlocked. */
static void
runner_perform (GwRunner *self, const GwAction *action)
{
  if (action->kind == GW_ACTION_CANCEL)
    {
      g_cancellable_cancel (action->cancellable);
      g_object_unref (action->cancellable);
      return;
    }

  self->perform (self->owner, action);
  if (action->kind == GW_ACTION_REPORT)
    gw_failure_free (action->failure);
}

/* Takes the core locked, and unlocks it. In a chain of hooks, one lock ends each and begins the
 * next; so the work of the last is only let go once the next has begun. */
static SliceEnd
runner_run_slice (GwRunner *self)
{
  GwCore *core = self->core;
  gint64 slice_end = core->machine.agenda.now + SLICE;
  g_autoptr (GracewellWork) previous = NULL;

  while (core->machine.agenda.now < slice_end)
    {
      GwAction action = gw_core_next_action (core);
      GracewellWork *work =
          action.kind == GW_ACTION_RUN ? gw_work_begin_hook (core, action.hook) : NULL;

      gw_core_unlock (core);
      g_clear_pointer (&previous, gracewell_work_unref);
      if (action.kind == GW_ACTION_NONE)
        return SLICE_NOTHING_TO_DO;
      if (action.kind == GW_ACTION_FINISH)
        return SLICE_TIME_TO_FINISH;

      if (work == NULL)
        {
          runner_perform (self, &action);
          gw_core_lock (core);
          continue;
        }

      previous = work;
      gw_work_run (work);
      if (self->is_alone)
        gw_work_limit_if_deferred (work, ALONE_PATIENCE);
    }

  g_source_set_ready_time (self->source, 0);
  gw_core_unlock (core);
  return SLICE_OUT_OF_TIME;
}

static gboolean
on_runner_ready (gpointer data)
{
  GwRunner *self = data;
  gboolean has_signals =
      self->signals_tag != NULL && g_source_query_unix_fd (self->source, self->signals_tag) != 0;

  gw_core_lock (self->core);
  g_source_set_ready_time (self->source, -1);
  if (has_signals)
    gw_core_read_signals (self->core, GW_CALLER_PROGRAM);

  SliceEnd end = runner_run_slice (self);
  int priority = end == SLICE_OUT_OF_TIME ? G_PRIORITY_DEFAULT : G_PRIORITY_HIGH;

  if (priority != g_source_get_priority (self->source))
    g_source_set_priority (self->source, priority);
  if (end != SLICE_TIME_TO_FINISH)
    return G_SOURCE_CONTINUE;

  runner_end_loop (self);
  return G_SOURCE_REMOVE;
}

static gboolean
dispatch_callback (GSource *source, GSourceFunc callback, gpointer data)
{
  return callback (data);
}

static gboolean
on_watchdog_due (gpointer data)
{
  GwCore *core = ((GwRunner *) data)->core;

  gw_core_lock (core);
  gw_notifier_ping (&core->notifier);
  gw_core_unlock (core);
  return G_SOURCE_CONTINUE;
}

static void
runner_attach (GwRunner *self, GMainContext *context)
{
  static GSourceFuncs funcs = { .dispatch = dispatch_callback };
  GTimeSpan watchdog = self->core->notifier.watchdog;

  g_object_ref (self->owner);
  self->source = g_source_new (&funcs, sizeof (GSource));
  if (!self->core->is_embedded && gw_signals_get_fd () >= 0)
    self->signals_tag = g_source_add_unix_fd (self->source, gw_signals_get_fd (), G_IO_IN);
  g_source_set_static_name (self->source, "[gracewell] lifecycle");
  attach_source (self, self->source, on_runner_ready, context);

  if (watchdog > 0)
    self->watchdog =
        attach_source (self, g_timeout_source_new (MAX (1, watchdog / 3 / G_TIME_SPAN_MILLISECOND)),
                       on_watchdog_due, context);
}

/* Returns FALSE if that had been done before. */
gboolean
gw_runner_start (GwRunner *self, GMainContext *context)
{
  GwMachine *machine = gw_core_lock (self->core);
  gboolean is_first = !machine->phases.is_started;

  gw_core_claim_context (self->core);
  if (is_first)
    {
      runner_attach (self, context);
      gw_core_set_runner (self->core, self->source);
      gw_machine_start (machine);
    }

  gw_core_unlock (self->core);
  return is_first;
}

/* Drives @context until the machine, which has not stopped yet, has. Returns the exit status. */
int
gw_runner_run (GwRunner *self, GMainContext *context)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (context, FALSE);
  [[maybe_unused]] g_autoptr (GMainContextPusher) pusher = g_main_context_pusher_new (context);

  gw_runner_start (self, context);
  self->loop = loop;
  g_main_loop_run (loop);
  self->loop = NULL;
  clear_source (&self->nested_loop_watch);
  return runner_finish (self);
}

/* Sees a stop through on a context of its own, so that no source of the program's is dispatched. */
void
gw_runner_run_alone (GwRunner *self)
{
  g_autoptr (GMainContext) context = g_main_context_new ();

  self->is_alone = TRUE;
  gw_runner_run (self, context);
}
