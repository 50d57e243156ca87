/* SPDX-License-Identifier: MIT */

/* The ways in which a program asks for a stop or a reload. */

#include "base/system.h"
#include "base/text.h"
#include "lifecycle/lifecycle-private.h"

typedef struct
{
  GwCore *core; /* (owned) */
  char *detail; /* (owned) */
} Request;

typedef struct
{
  GCancellable *cancellable; /* (owned) */
  gulong handler;
} Watch;

static void
request_stop (GwCore *core, const char *detail, int pid, gint64 uid)
{
  g_autofree char *command = gw_process_read_name (pid);
  GracewellCause cause = {
    .reason = GRACEWELL_REASON_REQUESTED,
    .detail = (char *) (detail != NULL ? detail : "The program asked to stop"),
    .sender_pid = MAX (pid, 0),
    .sender_uid = MAX (uid, -1),
    .sender_command = command,
  };

  gw_phases_stop (&gw_core_lock (core)->phases, &cause);
  gw_core_unlock (core);
}

/**
 * gracewell_lifecycle_stop:
 * @self: a lifecycle
 * @detail: (nullable): why, in the program's own words
 *
 * Asks for the stop, and returns at once. It may be asked for at any time and any number of times:
 * hooks run once, and the first cause is kept.
 */
void
gracewell_lifecycle_stop (GracewellLifecycle *self, const char *detail)
{
  gracewell_lifecycle_stop_with_sender (self, detail, 0, -1);
}

/**
 * gracewell_lifecycle_stop_with_sender:
 * @self: a lifecycle
 * @detail: (nullable): why, in the program's own words
 * @pid: the process that asked, or 0
 * @uid: its user, or -1
 *
 * Asks for the stop on behalf of a client, such as the caller of a `Quit` method, so that the
 * journal says who it was.
 */
void
gracewell_lifecycle_stop_with_sender (GracewellLifecycle *self,
                                      const char *detail,
                                      int pid,
                                      gint64 uid)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  request_stop (gw_lifecycle_get_core (self), detail, pid, uid);
}

/**
 * gracewell_lifecycle_fail:
 * @self: a lifecycle
 * @error: what went wrong
 *
 * Asks for the stop because of an error. During start-up, that is a failed start. If a stop has
 * already begun, its cause stays, and the exit becomes a failure.
 */
void
gracewell_lifecycle_fail (GracewellLifecycle *self, const GError *error)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (error != NULL);

  GwCore *core = gw_lifecycle_get_core (self);

  gw_phases_blame (&gw_core_lock (core)->phases, GW_OUTCOME_FAILED, NULL, error);
  gw_core_unlock (core);
}

/**
 * gracewell_lifecycle_reload:
 * @self: a lifecycle
 *
 * Asks for the reload hooks to be run, as `SIGHUP` does, and returns at once. Requests that arrive
 * during start-up or another reload add up to one reload after it. A hook that fails is reported,
 * and the program goes on running.
 */
void
gracewell_lifecycle_reload (GracewellLifecycle *self)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));

  GwCore *core = gw_lifecycle_get_core (self);

  gw_steps_request_reload (&gw_core_lock (core)->steps);
  gw_core_unlock (core);
}

static void
on_cancelled (GCancellable *cancellable, gpointer data)
{
  const Request *request = data;

  request_stop (request->core, request->detail, 0, -1);
}

static void
free_request (gpointer data, GClosure *closure)
{
  Request *request = data;

  gw_core_unref (request->core);
  g_free (request->detail);
  g_free (request);
}

static void
free_watch (gpointer data, GObject *lifecycle)
{
  Watch *watch = data;

  g_signal_handler_disconnect (watch->cancellable, watch->handler);
  g_object_unref (watch->cancellable);
  g_free (watch);
}

/**
 * gracewell_lifecycle_watch_cancellable:
 * @self: a lifecycle
 * @cancellable: a cancellable
 * @detail: (nullable): what its firing means, in words
 *
 * Asks for the stop when @cancellable fires, or at once if it has. To tie an embedded lifecycle to
 * the process's, give it that one's running cancellable.
 */
void
gracewell_lifecycle_watch_cancellable (GracewellLifecycle *self,
                                       GCancellable *cancellable,
                                       const char *detail)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (G_IS_CANCELLABLE (cancellable));

  Request *request = g_new (Request, 1);
  Watch *watch = g_new (Watch, 1);

  /* g_cancellable_disconnect() would deadlock if another handler dropped the lifecycle. */
  *request =
      (Request){ gw_core_ref (gw_lifecycle_get_core (self)), gw_text_clean (detail, GW_TEXT_MAX) };
  watch->cancellable = g_object_ref (cancellable);
  watch->handler = g_signal_connect_data (cancellable, "cancelled", G_CALLBACK (on_cancelled),
                                          request, free_request, G_CONNECT_DEFAULT);

  g_object_weak_ref (G_OBJECT (self), free_watch, watch);

  if (g_cancellable_is_cancelled (cancellable))
    on_cancelled (cancellable, request);
}

/**
 * gracewell_lifecycle_set_signal:
 * @self: a lifecycle
 * @signal_number: a Unix signal
 * @action: what it should do
 * @error: return location for an error
 *
 * Sets what a signal does. This fails for a signal that cannot be caught or survived, and on an
 * embedded lifecycle. `GRACEWELL_SIGNAL_ACTION_UPGRADE` also enables upgrades.
 *
 * If another handler has displaced Gracewell's for `SIGTERM` by the end of start-up, Gracewell takes
 * the signal back and calls that handler too. It leaves alone any signal that was set here.
 *
 * Returns: whether it was set
 */
gboolean
gracewell_lifecycle_set_signal (GracewellLifecycle *self,
                                int signal_number,
                                GracewellSignalAction action,
                                GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);
  g_return_val_if_fail (action <= GRACEWELL_SIGNAL_ACTION_UPGRADE, FALSE);

  const GwLifecycleParts *parts = gw_lifecycle_get_parts (self);

  if (parts->core->is_embedded || gw_core_get_phase (parts->core) == GRACEWELL_PHASE_STOPPED)
    {
      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                   "Cannot use signal %d: the lifecycle %s", signal_number,
                   parts->core->is_embedded ? "is embedded" : "has stopped");
      return FALSE;
    }

  if (!gw_signals_choose (signal_number, action, error))
    return FALSE;

  if (action == GRACEWELL_SIGNAL_ACTION_UPGRADE)
    gw_upgrade_enable (parts->upgrade);
  gw_keeper_follow_signals (parts->keeper);
  return TRUE;
}
