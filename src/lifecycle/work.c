/* SPDX-License-Identifier: MIT */

#include "lifecycle/work-private.h"

#include "base/system.h"
#include "base/text.h"

#include <string.h>

/**
 * GracewellWork: (ref-func gracewell_work_ref) (unref-func gracewell_work_unref)
 *
 * Work in flight that a stop waits for: one run of a hook, a job, or a hold.
 *
 * Work that goes too long without [method@Gracewell.Work.progress] has its cancellable cancelled.
 * If it has not ended a second later, it is abandoned, and the stop goes on without it; ending it
 * after that is harmless. Every method may be called from any thread.
 */
G_DEFINE_BOXED_TYPE (GracewellWork, gracewell_work, gracewell_work_ref, gracewell_work_unref)

static GracewellWork *
allocate (gsize name_size)
{
  GracewellWork *self = g_malloc (sizeof *self + name_size);

  memset (self, 0, gw_opaque_size (sizeof *self));
  self->ref_count = 1;
  self->n_parts = 1;
  return self;
}

/* Begins a hold, or a job that is already under way. */
GracewellWork *
gw_work_new (GwCore *core, guint stage, const char *name, GError **error)
{
  gsize length = strnlen (name, GW_NAME_MAX + 1);
  GracewellWork *self = allocate (length + 1);

  memcpy (self->name, name, gw_opaque_size (length));
  self->name[length] = '\0';
  self->base.name = self->name;
  self->base.stage = stage;
  self->base.threaded = stage == GW_STAGE_HOLD && !gw_core_is_on_context (core);
  self->is_open = TRUE;
  self->is_deferred = TRUE;

  if (stage == GW_STAGE_HOLD && gw_gate_enter (core, self))
    return self;

  if (gw_machine_admit (gw_core_lock (core), &self->base, error))
    self->core = gw_core_ref (core);
  else
    g_clear_pointer (&self, g_free);
  gw_core_unlock (core);
  return self;
}

/* With the core locked, straight after GW_ACTION_RUN. */
GracewellWork *
gw_work_begin_hook (GwCore *core, GracewellHook *hook)
{
  GracewellWork *self = allocate (0);

  self->core = gw_core_ref (core);
  self->callback = gw_machine_begin_hook (&core->machine, hook, &self->base);
  if (!self->base.threaded)
    core->machine.on_loop = &self->base;
  gw_hook_use (hook);
  return self;
}

/* Returns with the core locked. The hook's data is let go first, so that its destructor is over
 * before main can return. */
static void
end_part (GracewellWork *self, gboolean is_function, const GError *error)
{
  if (self->base.hook != NULL)
    gw_hook_unuse (self->base.hook);

  GwMachine *machine = gw_core_lock (self->core);

  if (error != NULL && self->error == NULL)
    self->error = g_error_copy (error);
  if (is_function && machine->on_loop == &self->base)
    machine->on_loop = NULL;

  if ((--self->n_parts == 0 || (is_function && error != NULL)) && !self->has_ended)
    {
      self->has_ended = TRUE;
      gw_machine_end_work (machine, &self->base, self->error);
    }
}

/* Returns with the core locked. */
static void
call_function (GracewellWork *self)
{
  g_autoptr (GError) error = NULL;

  /* Bindings turn an exception into FALSE with no error. An error beside TRUE is a failure too. */
  if (!self->callback->func (self, self->callback->data, &error) && error == NULL)
    g_set_error_literal (&error, GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                         "The hook returned FALSE or raised an exception, and gave no error "
                         "(it must return TRUE, and cannot be an async function)");

  end_part (self, TRUE, error);
}

static gpointer
run_thread (gpointer data)
{
  g_autoptr (GracewellWork) self = data;

  call_function (self);
  gw_core_unlock (self->core);
  return NULL;
}

/* Runs the hook that gw_work_begin_hook() began, on the context or by starting its thread. With no
 * thread to be had, it still runs. This returns with the core locked, so that in a chain of hooks
 * one lock and one reading of the clock end each and begin the next. */
void
gw_work_run (GracewellWork *self)
{
  if (self->base.stage == GRACEWELL_STAGE_JOB)
    gw_hook_retire (self->base.hook);

  if (self->base.flags & GRACEWELL_HOOK_FLAGS_THREAD)
    {
      gboolean spawned = gw_thread_spawn (GW_THREAD_PROGRAM, run_thread, gracewell_work_ref (self));
      GwMachine *machine = gw_core_lock (self->core);

      if (spawned)
        return;

      machine->on_loop = &self->base;
      gw_core_unlock (self->core);
      g_atomic_int_add (&self->ref_count, -1);
    }

  call_function (self);
}

/* Says that threads are behind deferred work, so that main is not returned into if it is
 * abandoned. */
void
gw_work_set_threaded (GracewellWork *self)
{
  gw_core_lock (self->core);
  self->base.threaded = TRUE;
  gw_core_unlock (self->core);
}

static gboolean
is_hold (const GracewellWork *self)
{
  return self->base.stage == GW_STAGE_HOLD;
}

/* Returns NULL for a hold that was released without the machine ever hearing of it. */
static GwCore *
get_core (GracewellWork *self)
{
  return is_hold (self) ? gw_gate_hand_in (self) : self->core;
}

/**
 * gracewell_work_ref:
 * @self: some work
 *
 * Adds a reference.
 *
 * Returns: (transfer full): @self
 */
GracewellWork *
gracewell_work_ref (GracewellWork *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  g_atomic_int_inc (&self->ref_count);
  return self;
}

static void
finish_dropped (GracewellWork *self)
{
  g_autoptr (GError) error =
      g_error_new_literal (GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                           "The hook deferred its work, and then dropped it unfinished");

  gracewell_work_finish (self, error);
}

/**
 * gracewell_work_unref:
 * @self: (transfer full): some work
 *
 * Drops a reference. Dropping the last one releases a hold, and fails deferred work that has not
 * been finished.
 */
void
gracewell_work_unref (GracewellWork *self)
{
  g_return_if_fail (self != NULL);

  if (g_atomic_int_get (&self->ref_count) > 1 && !g_atomic_int_dec_and_test (&self->ref_count))
    return;

  if (is_hold (self))
    gracewell_work_finish (self, NULL);
  else if (g_atomic_int_get (&self->is_open))
    finish_dropped (self);

  gw_work_clear (&self->base);
  if (self->error != NULL)
    g_error_free (self->error);
  g_clear_pointer (&self->core, gw_core_unref);
  g_free (self);
}

/**
 * gracewell_work_get_name:
 * @self: some work
 *
 * Gets the name of the hook, job or hold.
 *
 * Returns: the name as it was given, or its first 256 bytes
 */
const char *
gracewell_work_get_name (GracewellWork *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->base.name;
}

/**
 * gracewell_work_get_cancellable:
 * @self: some work
 *
 * Gets the cancellable that fires when the work should give up: it is out of time, or it is a
 * start hook, reload hook or job that a stop has overtaken. It fires even while the main context
 * is blocked, so its handlers may run on another thread.
 *
 * Returns: (transfer none): the cancellable
 */
GCancellable *
gracewell_work_get_cancellable (GracewellWork *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  GwCore *core = get_core (self);

  if (core == NULL)
    return gw_token_get_cancellable (&self->base.token);

  gw_core_lock (core);
  GCancellable *cancellable = gw_token_get_cancellable (&self->base.token);
  gw_core_unlock (core);
  return cancellable;
}

/* Returns the machine with its core locked, or NULL if the work is over. */
static GwMachine *
lock_unfinished (GracewellWork *self)
{
  GwCore *core = get_core (self);
  GwMachine *machine = core != NULL ? gw_core_lock (core) : NULL;

  if (machine == NULL || !self->has_ended)
    return machine;

  gw_core_unlock (core);
  return NULL;
}

/**
 * gracewell_work_set_timeout:
 * @self: some work
 * @timeout: microseconds, or [const@Gracewell.FOREVER]. As in unit files, 0 is no limit too.
 *
 * Sets how long the work may go without progress from now on. This is how a hold gets a timeout of
 * its own. The deadline of the whole start or stop still applies.
 */
void
gracewell_work_set_timeout (GracewellWork *self, GTimeSpan timeout)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (timeout >= 0);

  GwMachine *machine = lock_unfinished (self);

  if (machine == NULL)
    return;

  gw_machine_set_work_timeout (machine, &self->base, timeout);
  gw_core_unlock (self->core);
}

/**
 * gracewell_work_progress:
 * @self: some work
 * @text: (nullable): how far it has got, for `systemctl status`
 *
 * Says that the work is getting somewhere, which restarts its timeout. On the thread of the
 * lifecycle's context it also pings the watchdog, which the blocked loop cannot. It is cheap to call
 * often.
 */
void
gracewell_work_progress (GracewellWork *self, const char *text)
{
  g_return_if_fail (self != NULL);

  GwMachine *machine = lock_unfinished (self);

  if (machine == NULL)
    return;

  gw_machine_progress (machine, &self->base, gw_text_clean (text, GW_TEXT_MAX));
  if (gw_core_is_on_context (self->core))
    gw_notifier_ping (&self->core->notifier, machine);
  gw_core_unlock (self->core);
}

/**
 * gracewell_work_defer:
 * @self: the work that a hook's function was given
 *
 * Makes a hook asynchronous: after its function has returned `TRUE`, it goes on until
 * [method@Gracewell.Work.finish] is called. Call this inside the function, and pass the result to
 * the operation as its user data.
 *
 * Returns: (transfer full): @self
 */
GracewellWork *
gracewell_work_defer (GracewellWork *self)
{
  g_return_val_if_fail (self != NULL && self->callback != NULL, NULL);

  gw_core_lock (self->core);
  gboolean too_late = self->has_ended;

  if (!too_late && !self->is_deferred)
    {
      gw_hook_use (self->base.hook);
      self->n_parts++;
      g_atomic_int_set (&self->is_open, TRUE);
    }
  self->is_deferred = TRUE;
  gw_core_unlock (self->core);

  if (too_late)
    g_critical ("gracewell_work_defer() was called after the hook's function had returned");
  return gracewell_work_ref (self);
}

/**
 * gracewell_work_finish:
 * @self: a hold, or work that was deferred
 * @error: (nullable): why it failed, or `NULL` if it succeeded
 *
 * Ends deferred work, or releases a hold. Only the first call counts. The caller still owns its
 * reference.
 */
void
gracewell_work_finish (GracewellWork *self, const GError *error)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (self->is_deferred);

  if (is_hold (self) && error == NULL && gw_gate_leave (self))
    return;

  if (get_core (self) != NULL && g_atomic_int_exchange (&self->is_open, FALSE))
    {
      end_part (self, FALSE, error);
      gw_core_unlock (self->core);
    }
}

/**
 * gracewell_work_done:
 * @self: a hold, or work that was deferred
 *
 * Calls [method@Gracewell.Work.finish] with no error, for bindings that cannot: PyGObject 3.42
 * refuses `None` for a `GError`.
 */
void
gracewell_work_done (GracewellWork *self)
{
  gracewell_work_finish (self, NULL);
}
