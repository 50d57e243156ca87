/* SPDX-License-Identifier: MIT */

/* The object itself: its construction, properties, signals and state. */

#include "gracewell-enum-types.h"
#include "lifecycle/keeper.h"
#include "lifecycle/lifecycle-private.h"
#include "lifecycle/signals.h"

#include <errno.h>

/**
 * GracewellLifecycle:
 *
 * The start, running and stop of a program.
 *
 * Make one at the top of `main`, add hooks to it, and return what
 * [method@Gracewell.Lifecycle.run] returns. Start-up begins at construction: from then on signals
 * are caught, the start deadline runs, and systemd's timeout is extended.
 *
 * Hooks and GObject signals run on the main context that was thread-default at construction.
 * Methods may be called from any thread unless they say otherwise.
 *
 * Dropping a lifecycle that was never run is a failed start, unless it was
 * [dismissed](method.Lifecycle.dismiss.html). Its stop hooks then run, except those that borrow
 * their data: by then `main` may have freed it.
 */
G_DEFINE_FINAL_TYPE (GracewellLifecycle, gracewell_lifecycle, G_TYPE_OBJECT)

enum
{
  PROP_PHASE = 1,
  PROP_EMBEDDED,
  N_PROPS,
};

enum
{
  SIGNAL_STOPPING,
  SIGNAL_HOOK_FAILED,
  SIGNAL_STOPPED,
  N_SIGNALS,
};

static GParamSpec *properties[N_PROPS];
static guint signals[N_SIGNALS];

static void
gracewell_lifecycle_constructed (GObject *object)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);

  G_OBJECT_CLASS (gracewell_lifecycle_parent_class)->constructed (object);

  self->core = gw_core_new (self->embedded);
  self->embedded = self->core->embedded;

  if ((!self->embedded && !gw_signals_claim (self->core)) || !gw_keeper_start (self->core))
    {
      int code = errno;
      g_autoptr (GError) error = g_error_new (
          G_IO_ERROR, g_io_error_from_errno (code),
          "Cannot get a thread and descriptors to keep the deadlines: %s", g_strerror (code));

      gracewell_lifecycle_fail (self, error);
    }

  if (!self->embedded)
    gw_lifecycle_read_environment (self);
}

static void
gracewell_lifecycle_dispose (GObject *object)
{
  gw_lifecycle_leave (GRACEWELL_LIFECYCLE (object));

  G_OBJECT_CLASS (gracewell_lifecycle_parent_class)->dispose (object);
}

/* The core may be freed on any thread, so whatever can run user code is let go here. */
static void
drop_cancellables (GracewellLifecycle *self)
{
  GwMachine *machine = gw_core_lock (self->core);
  G_GNUC_UNUSED g_autoptr (GCancellable) starting =
      g_steal_pointer (&machine->starting_token.cancellable);
  G_GNUC_UNUSED g_autoptr (GCancellable) running =
      g_steal_pointer (&machine->running_token.cancellable);
  G_GNUC_UNUSED g_autoptr (GCancellable) teardown =
      g_steal_pointer (&machine->teardown_token.cancellable);

  gw_core_unlock (self->core);
}

static void
gracewell_lifecycle_finalize (GObject *object)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);

  /* In a forked child, the core's lock and descriptors are the parent's. */
  if (self->core->pid == getpid ())
    {
      gw_lifecycle_drop_watches (self);
      drop_cancellables (self);
      gw_core_unref (self->core);
    }
  g_main_context_unref (self->context);

  G_OBJECT_CLASS (gracewell_lifecycle_parent_class)->finalize (object);
}

static void
gracewell_lifecycle_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);

  if (id == PROP_PHASE)
    g_value_set_enum (value, gracewell_lifecycle_get_phase (self));
  else
    g_value_set_boolean (value, self->embedded);
}

static void
gracewell_lifecycle_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  GRACEWELL_LIFECYCLE (object)->embedded = g_value_get_boolean (value);
}

static void
gracewell_lifecycle_class_init (GracewellLifecycleClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GType type = G_TYPE_FROM_CLASS (klass);

  object_class->constructed = gracewell_lifecycle_constructed;
  object_class->dispose = gracewell_lifecycle_dispose;
  object_class->finalize = gracewell_lifecycle_finalize;
  object_class->get_property = gracewell_lifecycle_get_property;
  object_class->set_property = gracewell_lifecycle_set_property;

  /**
   * GracewellLifecycle:phase:
   *
   * Where the lifecycle is. It changes at once, and is notified on the lifecycle's context.
   */
  properties[PROP_PHASE] =
      g_param_spec_enum ("phase", NULL, NULL, GRACEWELL_TYPE_PHASE, GRACEWELL_PHASE_STARTING,
                         G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);

  /**
   * GracewellLifecycle:embedded:
   *
   * Whether the lifecycle is that of one operation inside a larger process. See
   * [ctor@Gracewell.Lifecycle.new_embedded].
   */
  properties[PROP_EMBEDDED] =
      g_param_spec_boolean ("embedded", NULL, NULL, FALSE,
                            G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS);

  g_object_class_install_properties (object_class, N_PROPS, properties);

  /**
   * GracewellLifecycle::stopping:
   * @self: the lifecycle
   * @cause: why it stops
   *
   * Emitted once, before the first hook of the stop.
   */
  signals[SIGNAL_STOPPING] =
      g_signal_new ("stopping", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 1,
                    GRACEWELL_TYPE_CAUSE | G_SIGNAL_TYPE_STATIC_SCOPE);

  /**
   * GracewellLifecycle::hook-failed:
   * @self: the lifecycle
   * @name: the name of the hook, job or hold
   * @error: what went wrong
   *
   * Emitted for all work that fails or runs out of time, optional or not, before the next hook
   * begins. The failure has already been logged.
   */
  signals[SIGNAL_HOOK_FAILED] = g_signal_new ("hook-failed", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                              NULL, G_TYPE_NONE, 2, G_TYPE_STRING, G_TYPE_ERROR);

  /**
   * GracewellLifecycle::stopped:
   * @self: the lifecycle
   * @exit_status: what the process should exit with
   *
   * Emitted once, after the exit record. A program that drives its own loop quits it here.
   */
  signals[SIGNAL_STOPPED] = g_signal_new ("stopped", type, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                          G_TYPE_NONE, 1, G_TYPE_INT);
}

static void
gracewell_lifecycle_init (GracewellLifecycle *self)
{
  self->context = g_main_context_ref_thread_default ();
}

void
gw_lifecycle_notify_phase (GracewellLifecycle *self)
{
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_PHASE]);
}

void
gw_lifecycle_emit_stopping (GracewellLifecycle *self)
{
  g_signal_emit (self, signals[SIGNAL_STOPPING], 0, &self->core->machine.cause);
}

void
gw_lifecycle_emit_hook_failed (GracewellLifecycle *self, const GwFailure *failure)
{
  g_signal_emit (self, signals[SIGNAL_HOOK_FAILED], 0, failure->name, failure->error);
}

void
gw_lifecycle_emit_stopped (GracewellLifecycle *self, int exit_status)
{
  g_signal_emit (self, signals[SIGNAL_STOPPED], 0, exit_status);
}

/**
 * gracewell_lifecycle_new:
 *
 * Makes the lifecycle of the process, of which there is one at a time. It catches `SIGTERM`,
 * `SIGINT` and `SIGHUP`, notifies the service manager and writes records. It ends the process
 * itself only at the hard deadline, on a second Ctrl-C, after a fatal hook, or when an abandoned
 * thread is still running after the last hook.
 *
 * This starts a thread, so fork and change the environment before calling it.
 *
 * Returns: (transfer full): the lifecycle
 */
GracewellLifecycle *
gracewell_lifecycle_new (void)
{
  return g_object_new (GRACEWELL_TYPE_LIFECYCLE, NULL);
}

/**
 * gracewell_lifecycle_new_embedded:
 *
 * Makes a lifecycle for one operation inside a larger process. It catches no signals, reads no
 * environment, talks to no manager, writes no records and never ends the process: where another
 * would, it abandons what is left and stops with an error.
 *
 * Returns: (transfer full): the lifecycle
 */
GracewellLifecycle *
gracewell_lifecycle_new_embedded (void)
{
  return g_object_new (GRACEWELL_TYPE_LIFECYCLE, "embedded", TRUE, NULL);
}

/**
 * gracewell_lifecycle_get_phase: (get-property phase)
 * @self: a lifecycle
 *
 * Gets the phase, with one atomic load.
 *
 * Returns: the phase
 */
GracewellPhase
gracewell_lifecycle_get_phase (GracewellLifecycle *self)
{
  g_return_val_if_fail (self != NULL, GRACEWELL_PHASE_STOPPED);

  return g_atomic_int_get (&self->core->machine.phase);
}

/**
 * gracewell_lifecycle_get_embedded: (get-property embedded)
 * @self: a lifecycle
 *
 * Gets whether the lifecycle leaves the process and the service manager alone.
 *
 * Returns: whether it is embedded
 */
gboolean
gracewell_lifecycle_get_embedded (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);

  return self->embedded;
}

/**
 * gracewell_lifecycle_get_context:
 * @self: a lifecycle
 *
 * Gets the main context on which hooks run and signals are emitted.
 *
 * Returns: (transfer none): the context
 */
GMainContext *
gracewell_lifecycle_get_context (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);

  return self->context;
}

/**
 * gracewell_lifecycle_get_cancellable:
 * @self: a lifecycle
 * @phase: `STARTING`, `RUNNING` or `STOPPING`
 *
 * Gets the cancellable that ends a phase.
 *
 * - That of starting fires when start-up ends, however it ends.
 * - That of running fires when draining begins.
 * - That of stopping, the teardown, fires one grace before the hard deadline, or after the last
 *   hook. A hook that blocks the loop past its own timeout brings that on early, for all later
 *   hooks too; so in a hook, prefer [method@Gracewell.Work.get_cancellable].
 *
 * They fire even while the main context is blocked, so their handlers may run on another thread.
 *
 * Returns: (transfer none): the cancellable
 */
GCancellable *
gracewell_lifecycle_get_cancellable (GracewellLifecycle *self, GracewellPhase phase)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);
  g_return_val_if_fail (phase != GRACEWELL_PHASE_RELOADING && phase < GRACEWELL_PHASE_STOPPED,
                        NULL);

  GwMachine *machine = gw_core_lock (self->core);
  GCancellable *cancellable =
      gw_token_get_cancellable (phase == GRACEWELL_PHASE_STARTING  ? &machine->starting_token
                                : phase == GRACEWELL_PHASE_RUNNING ? &machine->running_token
                                                                   : &machine->teardown_token);

  gw_core_unlock (self->core);
  return cancellable;
}

/**
 * gracewell_lifecycle_get_cause:
 * @self: a lifecycle
 *
 * Gets the first thing that asked for the stop.
 *
 * Returns: (transfer none) (nullable): the cause, or `NULL` if nothing has
 */
const GracewellCause *
gracewell_lifecycle_get_cause (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);

  const GracewellCause *cause = &gw_core_lock (self->core)->cause;

  if (cause->detail == NULL)
    cause = NULL;
  gw_core_unlock (self->core);
  return cause;
}

/**
 * gracewell_lifecycle_list_errors:
 * @self: a lifecycle
 *
 * Lists every error that has made the exit a failure so far, oldest first. The message of a hook's
 * error begins with the hook's name.
 *
 * Returns: (transfer container) (element-type GLib.Error): the errors, which the array owns
 */
GPtrArray *
gracewell_lifecycle_list_errors (GracewellLifecycle *self)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);

  GPtrArray *errors = g_ptr_array_new_with_free_func ((GDestroyNotify) g_error_free);

  for (GList *link = gw_core_lock (self->core)->result.errors.head; link != NULL; link = link->next)
    g_ptr_array_add (errors, g_error_copy (link->data));
  gw_core_unlock (self->core);
  return errors;
}
