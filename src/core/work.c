/* SPDX-License-Identifier: MIT */

#include "core/work.h"

#include "base/system.h"
#include "base/text.h"

#include <string.h>

struct _GracewellWork
{
  int ref_count; /* atomic */
  int is_open;   /* atomic; whether it waits for gracewell_work_finish() */

  /* Constant. */
  GwCore *core;               /* (owned) */
  const GwCallback *callback; /* (nullable) */

  /* Guarded by the core's lock. Work ends with its last part: the function and, if that deferred,
   * the call to gracewell_work_finish(). */
  GwWork base;
  guint8 n_parts;
  guint8 is_deferred;
  guint8 has_ended;
  GError *error; /* (owned) (nullable), the first that a part gave */

  char name[]; /* of work that is not a hook's */
};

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
work_allocate (GwCore *core, gsize name_size)
{
  GracewellWork *self = g_malloc (sizeof *self + name_size);

  *self = (GracewellWork){ .ref_count = 1, .core = gw_core_ref (core), .n_parts = 1 };
  return self;
}

static void
work_free (GracewellWork *self)
{
  gw_work_clear (&self->base);
  g_clear_error (&self->error);
  gw_core_unref (self->core);
  g_free (self);
}

static thread_local gboolean is_handler_thread;

void
gw_work_set_handler_thread (gboolean is_handler)
{
  is_handler_thread = is_handler;
}

/* Begins a hold, or a job that is already under way. */
GracewellWork *
gw_work_new (GwCore *core, guint stage, const char *name, GError **error)
{
  gsize length = strnlen (name, GW_NAME_MAX + 1);
  GracewellWork *self = work_allocate (core, length + 1);

  memcpy (self->name, name, length);
  self->name[length] = '\0';
  self->is_open = TRUE;
  self->is_deferred = TRUE;
  gw_work_init (&self->base, stage, self->name,
                stage == GW_STAGE_HOLD && !gw_core_is_on_context (core));
  self->base.is_on_handler_thread = self->base.is_threaded && is_handler_thread;

  gboolean is_admitted = gw_works_admit (&gw_core_lock (core)->works, &self->base, error);

  gw_core_unlock (core);
  if (!is_admitted)
    g_clear_pointer (&self, work_free);
  return self;
}

/* With the core locked, straight after GW_ACTION_RUN. */
GracewellWork *
gw_work_begin_hook (GwCore *core, GracewellHook *hook)
{
  GracewellWork *self = work_allocate (core, 0);

  self->callback = gw_works_begin_hook (&core->machine.works, hook, &self->base);
  if (!self->base.is_threaded)
    gw_roster_set_on_loop (&core->machine.roster, &self->base);
  gw_hook_use (hook);
  return self;
}

/* Returns with the core locked. The hook's data is let go first, so that its destructor is over
 * before main can return. */
static void
work_end_part (GracewellWork *self, gboolean is_function, const GError *error)
{
  if (self->base.hook != NULL)
    gw_hook_unuse (self->base.hook);

  GwMachine *machine = gw_core_lock (self->core);

  if (error != NULL && self->error == NULL)
    self->error = g_error_copy (error);
  if (is_function && machine->roster.on_loop == &self->base)
    gw_roster_set_on_loop (&machine->roster, NULL);

  if ((--self->n_parts == 0 || (is_function && error != NULL)) && !self->has_ended)
    {
      self->has_ended = TRUE;
      gw_works_end (&machine->works, &self->base, self->error);
    }
}

/* Returns with the core locked. */
static void
work_call_function (GracewellWork *self)
{
  g_autoptr (GError) error = NULL;

  /* Bindings turn an exception into FALSE with no error. An error beside TRUE is a failure too. */
  if (!self->callback->func (self, self->callback->data, &error) && error == NULL)
    g_set_error_literal (&error, GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
                         "The hook returned FALSE or raised an exception, and gave no error "
                         "(it must return TRUE, and cannot be an async function)");

  work_end_part (self, TRUE, error);
}

static gpointer
run_hook_thread (gpointer data)
{
  g_autoptr (GracewellWork) self = data;

  work_call_function (self);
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
      gboolean spawned =
          gw_thread_spawn (GW_THREAD_PROGRAM, run_hook_thread, gracewell_work_ref (self));
      GwMachine *machine = gw_core_lock (self->core);

      if (spawned)
        return;

      gw_roster_set_on_loop (&machine->roster, &self->base);
      gw_core_unlock (self->core);
      g_atomic_int_add (&self->ref_count, -1);
    }

  work_call_function (self);
}

/* With the core locked. Gives work that has gone on asynchronously @timeout, if it has none. */
void
gw_work_limit_if_deferred (GracewellWork *self, GTimeSpan timeout)
{
  if (!self->has_ended && !self->base.is_threaded && self->base.timeout == 0)
    gw_roster_set_timeout (&self->core->machine.roster, &self->base, timeout);
}

/* Says that threads are behind deferred work, so that main is not returned into if it is
 * abandoned. */
void
gw_work_set_threaded (GracewellWork *self)
{
  gw_roster_set_threaded (&gw_core_lock (self->core)->roster, &self->base);
  gw_core_unlock (self->core);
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

  if (!g_atomic_int_dec_and_test (&self->ref_count))
    return;

  if (self->base.stage == GW_STAGE_HOLD)
    gracewell_work_finish (self, NULL);
  else if (g_atomic_int_get (&self->is_open))
    finish_dropped (self);

  work_free (self);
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

  gw_core_lock (self->core);
  GCancellable *cancellable = gw_token_get_cancellable (&self->base.token);
  gw_core_unlock (self->core);

  return cancellable;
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

  GwMachine *machine = gw_core_lock (self->core);

  if (!self->has_ended)
    gw_roster_set_timeout (&machine->roster, &self->base, timeout);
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

  g_autofree char *clean = gw_text_clean (text, GW_TEXT_MAX);
  GwMachine *machine = gw_core_lock (self->core);

  if (!self->has_ended)
    {
      gw_roster_report_progress (&machine->roster, &self->base, g_steal_pointer (&clean));
      if (gw_core_is_on_context (self->core))
        gw_notifier_ping (&self->core->notifier);
      else if (machine->roster.on_loop != &self->base)
        gw_roster_set_threaded (&machine->roster, &self->base);
    }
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

  if (g_atomic_int_exchange (&self->is_open, FALSE))
    {
      work_end_part (self, FALSE, error);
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
