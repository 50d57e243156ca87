/* SPDX-License-Identifier: MIT */

/* The object itself: its parts, properties and signals. Its other methods are in the files beside
 * this one. */

#include "base/text.h"
#include "core/process.h"
#include "gracewell-enum-types.h"
#include "gracewell-time-span.h"
#include "lifecycle/lifecycle-private.h"

#include <errno.h>
#include <unistd.h>

struct _GracewellLifecycle
{
  GObject parent_instance;

  gboolean is_embedded;
  GwLifecycleParts parts;   /* (owned) */
  GSource *privilege_watch; /* (owned) (nullable) */
};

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
 * their data: by then `main` may have freed it. None of the program's sources is dispatched.
 */
G_DEFINE_FINAL_TYPE (GracewellLifecycle, gracewell_lifecycle, G_TYPE_OBJECT)

enum
{
  PROP_PHASE = 1,
  PROP_EMBEDDED,
  PROP_STATUS,
  PROP_FIRST_TIMEOUT, /* and one for each further GracewellTimeout */
  N_PROPS = PROP_FIRST_TIMEOUT + GW_N_TIMEOUTS,
};

enum
{
  SIGNAL_STOPPING,
  SIGNAL_HOOK_FAILED,
  SIGNAL_STOPPED,
  SIGNAL_PREDECESSOR_GONE,
  SIGNAL_UPGRADE_FAILED,
  N_SIGNALS,
};

static GParamSpec *properties[N_PROPS];
static guint signals[N_SIGNALS];

static const char *const timeout_variables[GW_N_TIMEOUTS] = {
  [GRACEWELL_TIMEOUT_HOOK] = "GRACEWELL_HOOK_TIMEOUT",
  [GRACEWELL_TIMEOUT_DRAIN] = "GRACEWELL_DRAIN_TIMEOUT",
  [GRACEWELL_TIMEOUT_STOP_DELAY] = "GRACEWELL_STOP_DELAY",
  [GRACEWELL_TIMEOUT_STOP] = "GRACEWELL_STOP_TIMEOUT",
  [GRACEWELL_TIMEOUT_START] = "GRACEWELL_START_TIMEOUT",
};

const GwLifecycleParts *
gw_lifecycle_get_parts (GracewellLifecycle *self)
{
  return &self->parts;
}

GwCore *
gw_lifecycle_get_core (GracewellLifecycle *self)
{
  return self->parts.core;
}

/* Call this after code of the program's that may have installed signal handlers. */
void
gw_lifecycle_follow_signals (GracewellLifecycle *self)
{
  if (self->is_embedded)
    return;

  gw_signals_take_back ();
  gw_keeper_follow_signals (self->parts.keeper);
}

/* Releases the data of every hook, which also breaks cycles through a binding's closures. Once
 * the machine has stopped, its queues no longer change. */
static void
retire_hooks (const GwMachine *machine)
{
  for (guint stage = 0; stage < GW_N_STAGES; stage++)
    for (const GList *link = machine->queues[stage].hooks.tail; link != NULL; link = link->prev)
      gw_hook_retire (link->data);
}

static void
lifecycle_notify_phase (GracewellLifecycle *self)
{
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_PHASE]);
}

/* The machine has stopped, or has been dismissed. */
void
gw_lifecycle_wind_up (GracewellLifecycle *self)
{
  const GwMachine *machine = &self->parts.core->machine;

  if (self->parts.upgrade != NULL)
    gw_upgrade_detach (self->parts.upgrade);
  if (self->privilege_watch != NULL)
    g_source_destroy (self->privilege_watch);

  lifecycle_notify_phase (self);
  if (machine->result.is_final)
    g_signal_emit (self, signals[SIGNAL_STOPPED], 0, machine->result.exit_status);
  retire_hooks (machine);
}

static void
lifecycle_perform (GObject *object, const GwAction *action)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);

  switch (action->kind)
    {
    case GW_ACTION_NOTIFY:
      if (gw_core_get_phase (self->parts.core) == GRACEWELL_PHASE_RUNNING)
        gw_lifecycle_follow_signals (self);
      lifecycle_notify_phase (self);
      break;
    case GW_ACTION_ANNOUNCE:
      g_signal_emit (self, signals[SIGNAL_STOPPING], 0, &self->parts.core->machine.phases.cause);
      break;
    case GW_ACTION_REPORT:
      g_signal_emit (self, signals[SIGNAL_HOOK_FAILED], 0, action->failure->name,
                     action->failure->error);
      break;
    case GW_ACTION_UPGRADE:
      gw_upgrade_start_successor (self->parts.upgrade);
      break;
    case GW_ACTION_TAKE_OVER:
      gw_upgrade_take_over (self->parts.upgrade);
      break;
    case GW_ACTION_FINISH:
      gw_lifecycle_wind_up (self);
      break;
    default:
      break;
    }
}

static void
emit_predecessor_gone (gpointer self)
{
  g_signal_emit (self, signals[SIGNAL_PREDECESSOR_GONE], 0);
}

static void
emit_upgrade_failed (gpointer self, const GError *error)
{
  g_signal_emit (self, signals[SIGNAL_UPGRADE_FAILED], 0, error);
}

static void
fail_start (GwCore *core, const GError *error)
{
  gw_phases_blame (&gw_core_lock (core)->phases, GW_OUTCOME_FAILED, NULL, error);
  gw_core_unlock (core);
}

/* As in unit files, an empty value is no value. */
static void
read_timeout_variables (GwCore *core)
{
  for (guint which = 0; which < GW_N_TIMEOUTS; which++)
    {
      const char *name = timeout_variables[which];
      const char *text = name != NULL ? g_getenv (name) : NULL;
      g_autoptr (GError) error = NULL;
      GTimeSpan span;

      if (text == NULL || text[strspn (text, " \t\r\n")] == '\0')
        continue;

      if (!gracewell_time_span_parse (text, &span, &error))
        {
          g_prefix_error (&error, "%s: ", name);
          fail_start (core, error);
          continue;
        }

      gw_limits_set (&gw_core_lock (core)->limits, which, span, GW_SETTER_OPERATOR);
      gw_core_unlock (core);
    }
}

/* Returns 0, or the errno of a failure to take the signals. */
static int
lifecycle_take_process (GracewellLifecycle *self)
{
  static const GwUpgradeFuncs funcs = { emit_predecessor_gone, emit_upgrade_failed };
  GwLifecycleParts *parts = &self->parts;
  int code = gw_signals_claim (parts->core) ? 0 : errno;

  parts->unit = gw_unit_new (parts->core);
  parts->upgrade = gw_upgrade_new (parts->core, parts->unit, parts->context, &funcs, self);
  read_timeout_variables (parts->core);
  return code;
}

static GwCore *
new_core (gboolean is_embedded)
{
  GwCore *core = is_embedded ? gw_core_new (TRUE) : gw_process_new_core ();

  if (core != NULL)
    return core;

  g_critical ("Another GracewellLifecycle already owns this process, so the new one is embedded; "
              "use gracewell_lifecycle_new_embedded()");
  return gw_core_new (TRUE);
}

static void
gracewell_lifecycle_constructed (GObject *object)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);
  GwLifecycleParts *parts = &self->parts;

  G_OBJECT_CLASS (gracewell_lifecycle_parent_class)->constructed (object);

  parts->core = new_core (self->is_embedded);
  self->is_embedded = parts->core->is_embedded;

  int code = self->is_embedded ? 0 : lifecycle_take_process (self);

  parts->runner = gw_runner_new (parts->core, object, lifecycle_perform);
  parts->keeper = gw_keeper_new (parts->core, parts->unit);
  self->privilege_watch = gw_keeper_new_privilege_watch (parts->keeper);
  if (self->privilege_watch != NULL)
    g_source_attach (self->privilege_watch, parts->context);

  if (code == 0 && !gw_keeper_start (parts->keeper))
    code = errno;
  if (code != 0)
    {
      g_autoptr (GError) error = g_error_new (
          G_IO_ERROR, g_io_error_from_errno (code),
          "Cannot get a thread and descriptors to keep the deadlines: %s", g_strerror (code));

      fail_start (parts->core, error);
    }
}

/* A lifecycle that was set running has stopped by now, since its runner keeps it until then. */
static void
lifecycle_stop_if_never_run (GracewellLifecycle *self)
{
  GError error = { GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                   (char *) "The program dropped its lifecycle without running it" };
  GwMachine *machine = gw_core_lock (self->parts.core);
  gboolean was_run = machine->phases.is_started;

  if (!was_run && machine->phases.phase == GRACEWELL_PHASE_STARTING)
    gw_phases_blame (&machine->phases, GW_OUTCOME_FAILED, NULL, &error);
  if (!was_run)
    gw_steps_skip_borrowing_hooks (&machine->steps);
  gw_core_unlock (self->parts.core);

  if (!was_run)
    gw_runner_run_alone (self->parts.runner);
}

/* In a forked child, the core's lock and descriptors are the parent's. */
static gboolean
lifecycle_is_forked (GracewellLifecycle *self)
{
  return self->parts.core->pid != getpid ();
}

static void
gracewell_lifecycle_dispose (GObject *object)
{
  if (!lifecycle_is_forked (GRACEWELL_LIFECYCLE (object)))
    lifecycle_stop_if_never_run (GRACEWELL_LIFECYCLE (object));

  G_OBJECT_CLASS (gracewell_lifecycle_parent_class)->dispose (object);
}

/* The core may be freed on any thread, so whatever can run user code is let go here. */
static void
drop_cancellables (GwCore *core)
{
  static const GracewellPhase phases[] = { GRACEWELL_PHASE_STARTING, GRACEWELL_PHASE_RUNNING,
                                           GRACEWELL_PHASE_STOPPING };

  for (gsize i = 0; i < G_N_ELEMENTS (phases); i++)
    {
      GwToken *token = gw_phases_get_token (&gw_core_lock (core)->phases, phases[i]);
      [[maybe_unused]] g_autoptr (GCancellable) cancellable = gw_token_take_cancellable (token);

      gw_core_unlock (core);
    }
}

static void
gracewell_lifecycle_finalize (GObject *object)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);
  GwLifecycleParts *parts = &self->parts;

  if (!lifecycle_is_forked (self))
    {
      drop_cancellables (parts->core);
      g_clear_pointer (&self->privilege_watch, g_source_unref);
      g_clear_pointer (&parts->upgrade, gw_upgrade_unref);
      g_clear_pointer (&parts->unit, gw_unit_unref);
      gw_runner_free (parts->runner);
      gw_keeper_unref (parts->keeper);
      gw_core_unref (parts->core);
    }
  g_main_context_unref (parts->context);

  G_OBJECT_CLASS (gracewell_lifecycle_parent_class)->finalize (object);
}

static char *
lifecycle_dup_status (GracewellLifecycle *self)
{
  GwCore *core = self->parts.core;

  gw_core_lock (core);
  char *status = g_strdup (core->notifier.program_status);
  gw_core_unlock (core);

  return status;
}

static void
gracewell_lifecycle_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);

  if (id == PROP_PHASE)
    g_value_set_enum (value, gracewell_lifecycle_get_phase (self));
  else if (id == PROP_EMBEDDED)
    g_value_set_boolean (value, self->is_embedded);
  else if (id == PROP_STATUS)
    g_value_take_string (value, lifecycle_dup_status (self));
  else
    g_value_set_int64 (value, gracewell_lifecycle_get_timeout (self, id - PROP_FIRST_TIMEOUT));
}

static void
gracewell_lifecycle_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  GracewellLifecycle *self = GRACEWELL_LIFECYCLE (object);

  if (id == PROP_EMBEDDED)
    self->is_embedded = g_value_get_boolean (value);
  else if (id == PROP_STATUS)
    gracewell_lifecycle_set_status (self, g_value_get_string (value));
  else
    gracewell_lifecycle_set_timeout (self, id - PROP_FIRST_TIMEOUT, g_value_get_int64 (value));
}

static void
define_timeout (GracewellTimeout which, const char *name, GTimeSpan fallback)
{
  properties[PROP_FIRST_TIMEOUT + which] =
      g_param_spec_int64 (name, NULL, NULL, 0, GRACEWELL_FOREVER, fallback,
                          G_PARAM_READWRITE | G_PARAM_EXPLICIT_NOTIFY | G_PARAM_STATIC_STRINGS);
}

static void
define_settings (void)
{
  /**
   * GracewellLifecycle:status:
   *
   * The line that `systemctl status` shows. See [method@Gracewell.Lifecycle.set_status].
   *
   * Since: 1.1
   */
  properties[PROP_STATUS] =
      g_param_spec_string ("status", NULL, NULL, NULL,
                           G_PARAM_READWRITE | G_PARAM_EXPLICIT_NOTIFY | G_PARAM_STATIC_STRINGS);

  /**
   * GracewellLifecycle:hook-timeout:
   *
   * How long work may go without progress, in microseconds. See [enum@Gracewell.Timeout].
   *
   * Since: 1.1
   */
  define_timeout (GRACEWELL_TIMEOUT_HOOK, "hook-timeout", 90 * G_TIME_SPAN_SECOND);

  /**
   * GracewellLifecycle:drain-timeout:
   *
   * How long connections may take to drain, in microseconds. See [enum@Gracewell.Timeout].
   *
   * Since: 1.1
   */
  define_timeout (GRACEWELL_TIMEOUT_DRAIN, "drain-timeout", 30 * G_TIME_SPAN_SECOND);

  /**
   * GracewellLifecycle:stop-delay:
   *
   * How long a stopping program serves on, in microseconds. See [enum@Gracewell.Timeout].
   *
   * Since: 1.1
   */
  define_timeout (GRACEWELL_TIMEOUT_STOP_DELAY, "stop-delay", 0);

  /**
   * GracewellLifecycle:stop-timeout:
   *
   * The deadline of the whole stop, in microseconds. See [enum@Gracewell.Timeout].
   *
   * Since: 1.1
   */
  define_timeout (GRACEWELL_TIMEOUT_STOP, "stop-timeout", 25 * G_TIME_SPAN_MINUTE);

  /**
   * GracewellLifecycle:start-timeout:
   *
   * The deadline of the whole start, in microseconds. See [enum@Gracewell.Timeout].
   *
   * Since: 1.1
   */
  define_timeout (GRACEWELL_TIMEOUT_START, "start-timeout", 25 * G_TIME_SPAN_MINUTE);

  /**
   * GracewellLifecycle:idle-timeout:
   *
   * How long the program may go without a hold, in microseconds. See [enum@Gracewell.Timeout].
   *
   * Since: 1.1
   */
  define_timeout (GRACEWELL_TIMEOUT_IDLE, "idle-timeout", GRACEWELL_FOREVER);
}

static void
define_signals (GType type)
{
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

  /**
   * GracewellLifecycle::predecessor-gone:
   * @self: the lifecycle
   *
   * Emitted once in an instance that an upgrade started, when every earlier instance has exited.
   * That is the time to read what they saved. It always comes before this one's cleanup hooks.
   *
   * Since: 1.1
   */
  signals[SIGNAL_PREDECESSOR_GONE] = g_signal_new ("predecessor-gone", type, G_SIGNAL_RUN_LAST, 0,
                                                   NULL, NULL, NULL, G_TYPE_NONE, 0);

  /**
   * GracewellLifecycle::upgrade-failed:
   * @self: the lifecycle
   * @error: why
   *
   * Emitted when an upgrade is refused, or its new instance does not take over. The failure has
   * already been logged, and this instance goes on as before.
   *
   * Since: 1.1
   */
  signals[SIGNAL_UPGRADE_FAILED] = g_signal_new ("upgrade-failed", type, G_SIGNAL_RUN_LAST, 0, NULL,
                                                 NULL, NULL, G_TYPE_NONE, 1, G_TYPE_ERROR);
}

static void
gracewell_lifecycle_class_init (GracewellLifecycleClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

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

  define_settings ();
  g_object_class_install_properties (object_class, N_PROPS, properties);
  define_signals (G_TYPE_FROM_CLASS (klass));
}

static void
gracewell_lifecycle_init (GracewellLifecycle *self)
{
  self->parts.context = g_main_context_ref_thread_default ();
}

/**
 * gracewell_lifecycle_new:
 *
 * Makes the lifecycle of the process, of which there is one at a time. It catches `SIGTERM`,
 * `SIGINT` and `SIGHUP`, notifies the service manager and writes records. It ends the process
 * itself only at a deadline, on a second Ctrl-C, after a fatal hook, or where `main` cannot safely
 * be returned into: under work that was abandoned, or from a nested loop that does not end.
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

  return gw_core_get_phase (self->parts.core);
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

  return self->is_embedded;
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

  return self->parts.context;
}

/**
 * gracewell_lifecycle_set_timeout:
 * @self: a lifecycle
 * @which: the time to set
 * @timeout: microseconds, or [const@Gracewell.FOREVER]. As in unit files, a timeout of 0 is none.
 *
 * Sets one of the lifecycle's times, unless the operator has set it in the environment. It applies
 * at once, also to work in flight. The property of that time is notified on the calling thread.
 */
void
gracewell_lifecycle_set_timeout (GracewellLifecycle *self,
                                 GracewellTimeout which,
                                 GTimeSpan timeout)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (which < GW_N_TIMEOUTS);
  g_return_if_fail (timeout >= 0);

  GwMachine *machine = gw_core_lock (self->parts.core);
  GTimeSpan before = machine->limits.timeouts[which];

  if (which == GRACEWELL_TIMEOUT_IDLE)
    gw_roster_restart_idle (&machine->roster);
  gw_limits_set (&machine->limits, which, timeout, GW_SETTER_PROGRAM);

  gboolean has_changed = machine->limits.timeouts[which] != before;

  gw_core_unlock (self->parts.core);
  if (has_changed)
    g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_FIRST_TIMEOUT + which]);
}

/**
 * gracewell_lifecycle_get_timeout:
 * @self: a lifecycle
 * @which: the time to get
 *
 * Gets the time that is in force: the operator's, else the program's, else the default. A default
 * grows to the unit's own timeout a moment after construction, once the manager has answered.
 *
 * Returns: microseconds, or [const@Gracewell.FOREVER]
 */
GTimeSpan
gracewell_lifecycle_get_timeout (GracewellLifecycle *self, GracewellTimeout which)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), 0);
  g_return_val_if_fail (which < GW_N_TIMEOUTS, 0);

  GTimeSpan timeout = gw_core_lock (self->parts.core)->limits.timeouts[which];

  gw_core_unlock (self->parts.core);
  return timeout;
}

/**
 * gracewell_lifecycle_set_status: (set-property status)
 * @self: a lifecycle
 * @text: (nullable): any text, cut at 2,000 bytes
 *
 * Sets the line that `systemctl status` shows while the program is starting or running. It is cheap
 * to call often: the manager hears of it at most four times a second. The property is notified on
 * the calling thread.
 */
void
gracewell_lifecycle_set_status (GracewellLifecycle *self, const char *text)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  GwCore *core = self->parts.core;
  char *clean = gw_text_clean (text, GW_TEXT_MAX);
  GwMachine *machine = gw_core_lock (core);
  gboolean has_changed = g_strcmp0 (clean, core->notifier.program_status) != 0;

  gw_roster_forget_progress (&machine->roster);
  gw_notifier_set_status (&core->notifier, clean);
  gw_core_unlock (core);
  if (has_changed)
    g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_STATUS]);
}
