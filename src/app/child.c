/* SPDX-License-Identifier: MIT */

/* A child process, from its start until it and its descendants have gone.
 *
 * Each child has a cleanup hook that stops it. The hook signals the child alone, which may want to
 * stop its own workers in order. Once the child has ended, the hook signals what is left of its
 * process group, and waits for that too. If the hook runs out of time, it kills them all. */

#include "app/child.h"

#include "app/priorities.h"
#include "app/process-group.h"
#include "lifecycle/lifecycle-internal.h"
#include "manager/position.h"

#include <signal.h>

/* The descendants are not our children, so their end has to be polled for. */
constexpr int DESCENDANTS_INTERVAL_MS = 20;

/* Under the default KillMode= the manager signals the program and its children together, and a
 * child's death may be seen first. This is how long our own signal has to come and explain it. */
constexpr int OWN_SIGNAL_PATIENCE_MS = 200;

/* A GRcBox, with a reference for the hook and one for the wait. Only touched on the lifecycle's
 * context. */
typedef struct
{
  GracewellLifecycle *lifecycle; /* (nullable), a weak pointer, until the hook is over */
  char *name;                    /* (owned) */
  GMainContext *context;         /* (owned), where the hook runs */
  GracewellChildFlags flags;
  int stop_signal;       /* or 0 */
  GSubprocess *process;  /* (owned) (nullable), once it has been spawned */
  GwProcessGroup *group; /* (owned) (nullable), until the hook is over */
  GracewellHook *hook;   /* (nullable), until the hook is over */
  GracewellWork *work;   /* (owned) (nullable), while the hook runs */
  GSource *cancellation; /* (owned) (nullable), for an early signal, and later for the kill */
  GSource *timer;        /* (owned) (nullable), once the child has exited */
  guint poll_interval_ms;
  gboolean was_signalled;
  gboolean has_exited;
  GError *error; /* (owned) (nullable), how it ended, for the hook to report */
} Child;

static void
child_clear (gpointer data)
{
  Child *self = data;

  g_clear_weak_pointer (&self->lifecycle);
  g_clear_pointer (&self->group, gw_process_group_free);
  g_free (self->name);
  g_main_context_unref (self->context);
  g_clear_object (&self->process);
  g_clear_error (&self->error);
}

static void
child_unref (gpointer data)
{
  g_rc_box_release_full (data, child_clear);
}

static void
clear_source (GSource **source)
{
  if (*source != NULL)
    g_source_destroy (*source);
  g_clear_pointer (source, g_source_unref);
}

/* The hook has run or never will. Freeing the group ends whatever is still in it. */
static void
child_detach (gpointer data)
{
  Child *self = data;

  clear_source (&self->cancellation);
  clear_source (&self->timer);
  g_clear_pointer (&self->group, gw_process_group_free);
  g_clear_weak_pointer (&self->lifecycle);
  self->hook = NULL;
  child_unref (self);
}

/* Puts @source, which it takes over, in @slot. */
static void
child_attach_source (Child *self, GSource **slot, GSource *source, GSourceFunc func)
{
  clear_source (slot);
  *slot = source;
  g_source_set_static_name (source, "[gracewell] child");
  g_source_set_callback (source, func, self, NULL);
  g_source_attach (source, self->context);
  g_main_context_wakeup (self->context);
}

static gboolean on_poll (gpointer data);

/* Call it once the child has exited. This may free @self. While the program runs, the polls grow
 * ever rarer, since they only serve to give back the group's descriptors. */
static void
child_await_descendants (Child *self)
{
  if (!gw_process_group_is_empty (self->group))
    {
      if (self->work != NULL || self->poll_interval_ms == 0)
        self->poll_interval_ms = DESCENDANTS_INTERVAL_MS;
      else
        self->poll_interval_ms = MIN (self->poll_interval_ms, G_MAXINT / 2) * 2;
      child_attach_source (self, &self->timer, g_timeout_source_new (self->poll_interval_ms),
                           on_poll);
    }
  else if (self->work != NULL)
    {
      g_autoptr (GracewellWork) work = g_steal_pointer (&self->work);
      g_autoptr (GError) error = g_steal_pointer (&self->error);

      gracewell_work_finish (work, error);
    }
  else
    gracewell_lifecycle_remove_hook (self->lifecycle, self->hook);
}

static gboolean
on_poll (gpointer data)
{
  child_await_descendants (data);
  return G_SOURCE_REMOVE;
}

static int
get_signal_for_descendants (int stop_signal)
{
  if (stop_signal == 0)
    return SIGTERM;
  return stop_signal;
}

static void
child_stop_descendants (Child *self)
{
  gw_process_group_signal (self->group, get_signal_for_descendants (self->stop_signal));
  child_await_descendants (self);
}

static void
child_send_stop_signal (Child *self)
{
  if (self->stop_signal != 0 && !self->was_signalled)
    g_subprocess_send_signal (self->process, self->stop_signal);
  self->was_signalled = TRUE;
}

static gboolean
on_draining (GCancellable *cancellable, gpointer data)
{
  child_send_stop_signal (data);
  return G_SOURCE_REMOVE;
}

static gboolean
on_out_of_time (GCancellable *cancellable, gpointer data)
{
  Child *self = data;

  gw_process_group_signal (self->group, SIGKILL);
  g_subprocess_force_exit (self->process);
  return G_SOURCE_REMOVE;
}

/* Returns the signal that ended the child, or 0. A shell or a JVM reports one as the status 128
 * plus its number. */
static int
child_get_fatal_signal (const Child *self)
{
  if (g_subprocess_get_if_signaled (self->process))
    return g_subprocess_get_term_sig (self->process);
  return MAX (0, g_subprocess_get_exit_status (self->process) - 128);
}

static gboolean
child_died_of_stop (const Child *self)
{
  const GracewellCause *cause = gracewell_lifecycle_get_cause (self->lifecycle);
  int number = child_get_fatal_signal (self);

  return cause != NULL && number != 0 &&
         (number == SIGTERM || number == self->stop_signal || number == cause->signal_number);
}

/* For a child that has died of the stop. A program with workers was warned when it spawned them. */
static void
child_warn_if_cut_short (const Child *self)
{
  g_autoptr (GwUnitSettings) settings = gw_lifecycle_dup_unit_settings (self->lifecycle);

  if (self->stop_signal == 0 && settings != NULL &&
      settings->kill_mode == GW_KILL_MODE_CONTROL_GROUP)
    gw_lifecycle_warn (self->lifecycle,
                       "The child %s was stopped before it had finished, because the manager "
                       "signals every process of the unit. Set KillMode=mixed",
                       self->name);
}

/* While the program runs, the child's end stops it as the end of a job does. */
static void
child_report_end (Child *self, GError **error)
{
  g_autoptr (GracewellWork) job = NULL;

  if (gracewell_lifecycle_get_cause (self->lifecycle) == NULL)
    job = gw_lifecycle_begin_job (self->lifecycle, self->name, NULL);

  if (job != NULL)
    gracewell_work_finish (job, *error);
  else if (self->work != NULL)
    self->error = g_steal_pointer (error);
  else if (*error != NULL)
    {
      g_prefix_error (error, "%s: ", self->name);
      gracewell_lifecycle_fail (self->lifecycle, *error);
    }
}

static void
child_judge_exit (Child *self)
{
  g_autoptr (GError) error = NULL;

  if (self->stop_signal == 0)
    gracewell_lifecycle_uninhibit_idle (self->lifecycle);

  if (child_died_of_stop (self))
    child_warn_if_cut_short (self);
  else
    g_spawn_check_wait_status (g_subprocess_get_status (self->process), &error);
  if (!(self->flags & GRACEWELL_CHILD_FLAGS_OPTIONAL))
    child_report_end (self, &error);
}

/* A hook that was abandoned can outlast the lifecycle. */
static gboolean
child_handle_exit (gpointer data)
{
  Child *self = data;

  clear_source (&self->timer);
  self->has_exited = TRUE;
  if (self->lifecycle != NULL)
    child_judge_exit (self);

  if (self->work != NULL)
    child_stop_descendants (self);
  else
    child_await_descendants (self);
  return G_SOURCE_REMOVE;
}

static void
on_exited (GObject *process, GAsyncResult *result, gpointer data)
{
  Child *self = data;
  gboolean is_news = self->hook != NULL && !self->has_exited;

  if (is_news && self->work == NULL && child_get_fatal_signal (self) != 0 &&
      gracewell_lifecycle_get_cause (self->lifecycle) == NULL)
    child_attach_source (self, &self->timer, g_timeout_source_new (OWN_SIGNAL_PATIENCE_MS),
                         child_handle_exit);
  else if (is_news)
    child_handle_exit (self);
  child_unref (self);
}

static void
child_await_exit (Child *self)
{
  [[maybe_unused]] g_autoptr (GMainContextPusher) pusher =
      g_main_context_pusher_new (self->context);

  g_subprocess_wait_async (self->process, NULL, on_exited, g_rc_box_acquire (self));
}

/* A lifecycle that is dropped without being run has its hooks run on a private context. */
static void
child_move_to_context (Child *self, GMainContext *context)
{
  if (context == self->context)
    return;

  g_main_context_unref (self->context);
  self->context = g_main_context_ref (context);
  if (!self->has_exited)
    child_await_exit (self);
}

static gboolean
stop_child (GracewellWork *work, gpointer data, GError **error)
{
  Child *self = data;

  self->work = gracewell_work_defer (work);
  child_move_to_context (self, g_source_get_context (g_main_current_source ()));
  child_attach_source (self, &self->cancellation,
                       g_cancellable_source_new (gracewell_work_get_cancellable (work)),
                       G_SOURCE_FUNC (on_out_of_time));
  if (self->has_exited)
    child_stop_descendants (self);
  else
    child_send_stop_signal (self);
  return TRUE;
}

static gboolean
child_add_hook (Child *self, GError **error)
{
  g_autofree char *title =
      g_strconcat (self->stop_signal != 0 ? "stop " : "wait for ", self->name, NULL);
  g_autoptr (GracewellHook) hook = gracewell_hook_new (GRACEWELL_STAGE_STOP, title, stop_child,
                                                       g_rc_box_acquire (self), child_detach);

  self->hook = hook;
  gw_hook_set_essential (hook);
  gracewell_hook_set_flags (hook, GRACEWELL_HOOK_FLAGS_CONCURRENT);
  if (self->flags & GRACEWELL_CHILD_FLAGS_STOP_LATE)
    gracewell_hook_set_priority (hook, GW_PRIORITY_STOP_CHILD_LATE);
  else
    gracewell_hook_set_priority (hook, GW_PRIORITY_STOP_CHILD);
  return gracewell_lifecycle_add_hook (self->lifecycle, hook, error);
}

/* The signal for a child that the program did not live to stop. A service manager kills what is
 * left of a unit, in the time that the unit grants, so there the child may end in order. */
static int
child_choose_last_signal (const Child *self)
{
  if (gw_position_find () != GW_POSITION_OTHER)
    return get_signal_for_descendants (self->stop_signal);
  return SIGKILL;
}

static gboolean
child_start (Child *self, GSubprocessLauncher *launcher, const char *const *argv, GError **error)
{
  self->group = gw_process_group_new (child_choose_last_signal (self), error);
  if (self->group == NULL || !child_add_hook (self, error))
    return FALSE;

  self->process = gw_process_group_spawn (self->group, launcher, argv, error);
  if (self->process == NULL)
    gracewell_lifecycle_remove_hook (self->lifecycle, self->hook);
  return self->process != NULL;
}

static void
child_watch (Child *self)
{
  child_await_exit (self);
  if (self->flags & GRACEWELL_CHILD_FLAGS_STOP_EARLY)
    child_attach_source (self, &self->cancellation,
                         g_cancellable_source_new (gracewell_lifecycle_get_cancellable (
                             self->lifecycle, GRACEWELL_PHASE_RUNNING)),
                         G_SOURCE_FUNC (on_draining));

  if (self->stop_signal == 0)
    gracewell_lifecycle_inhibit_idle (self->lifecycle);
  else
    gw_lifecycle_declare (self->lifecycle, GW_TRAIT_CHILDREN);

  if (!gw_process_group_is_separate (self->group))
    gw_lifecycle_warn (self->lifecycle,
                       "The child %s shares the program's process group and signal mask, so Ctrl-C "
                       "ends it at once. Pass it descriptors with g_subprocess_launcher_take_fd(), "
                       "instead of G_SUBPROCESS_FLAGS_INHERIT_FDS",
                       self->name);
}

GSubprocess *
gw_child_spawn (GracewellLifecycle *lifecycle,
                GSubprocessLauncher *launcher,
                const char *const *argv,
                GracewellChildFlags flags,
                int stop_signal,
                GError **error)
{
  Child *self = g_rc_box_new0 (Child);
  GSubprocess *process = NULL;

  g_set_weak_pointer (&self->lifecycle, lifecycle);
  self->name = g_path_get_basename (argv[0]);
  self->context = g_main_context_ref (gracewell_lifecycle_get_context (lifecycle));
  self->flags = flags;
  self->stop_signal = stop_signal;
  if (child_start (self, launcher, argv, error))
    {
      child_watch (self);
      process = g_object_ref (self->process);
    }

  child_unref (self);
  return process;
}
