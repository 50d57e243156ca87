/* SPDX-License-Identifier: MIT */

/* Fits a lifecycle around g_application_run(), which stays in charge of the loop.
 *
 * The lifecycle is set running at the end of `startup`, which only a primary instance emits. Its
 * start hooks run there, before the first `activate`, and other launches wait for them.
 *
 * A stop can begin on either side. If it is the lifecycle's, the last cleanup hook quits the
 * application. If the application's loop ends first, an emission hook, which runs before every
 * handler of `shutdown`, asks for the stop and drives the context until that same last hook. The
 * hook lasts until g_application_run() has returned, so `shutdown` and the syncing of GSettings are
 * under the deadline and come before the exit record.
 *
 * GApplication asks for its bus name before `startup`, and never queues for it. So the successor of
 * an upgrade registers as non-unique, which exports the same objects, and we ask for the name. */

#include "gracewell-application.h"

#include "app/bus-backlog.h"
#include "app/bus-name.h"
#include "app/bus-release.h"
#include "app/display.h"
#include "app/priorities.h"
#include "app/relaunch.h"
#include "gracewell-bus.h"
#include "lifecycle/lifecycle-internal.h"

#include <stdlib.h>

/* How long a nested loop, as of a dialog, has to end by itself. */
constexpr int NESTED_LOOP_GRACE_MS = 1000;

/* Lives for the one call, and is only touched on the default main context. */
typedef struct
{
  GracewellLifecycle *lifecycle;
  GApplication *application;
  GDBusConnection *bus;     /* (owned) (nullable) */
  GracewellWork *last_hook; /* (owned) (nullable), once it has begun */
  guint start_watch_id;     /* or 0; notices a stop until `startup` is over */
  guint nested_loop_id;     /* or 0; fires if the application does not come back to us */
  guint relaunch_filter_id; /* or 0 */
  gboolean inherits_name;   /* from the predecessor in an upgrade */
  gboolean is_primary;
  gboolean start_was_cut_short;
  gboolean was_replaced;
} Run;

static gboolean
run_has_flag (const Run *run, GApplicationFlags flag)
{
  return (g_application_get_flags (run->application) & flag) != 0;
}

/* Returns the well-known name that the primary instance owns, or NULL. */
static const char *
run_get_bus_name (const Run *run)
{
  if (run_has_flag (run, G_APPLICATION_NON_UNIQUE) && !run->inherits_name)
    return NULL;
  return g_application_get_application_id (run->application);
}

/* Carries the stop out and ends the process, without going back into the application. */
static void
run_stop_and_exit (Run *run)
{
  gw_lifecycle_exit_after_stop (run->lifecycle);
  exit (gracewell_lifecycle_run (run->lifecycle));
}

/* g_application_run() is not going to get here, so this does its last steps for it. */
static gboolean
on_nested_loop_still_running (gpointer data)
{
  Run *run = data;

  run->nested_loop_id = 0;
  if (run->last_hook != NULL)
    {
      g_signal_emit_by_name (run->application, "shutdown");
      g_settings_sync ();
      if (run->bus != NULL)
        g_dbus_connection_flush_sync (run->bus, NULL, NULL);
      gracewell_work_finish (run->last_hook, NULL);
    }

  run_stop_and_exit (run);
  return G_SOURCE_REMOVE;
}

static void
run_await_nested_loop (Run *run)
{
  run->nested_loop_id = g_timeout_add_full (G_PRIORITY_HIGH, NESTED_LOOP_GRACE_MS,
                                            on_nested_loop_still_running, run, NULL);
}

/* We do not drive the context before the end of `startup`, so this is a nested loop. */
static gboolean
on_stop_before_startup (GCancellable *cancellable, gpointer data)
{
  Run *run = data;

  run->start_watch_id = 0;
  run_await_nested_loop (run);
  return G_SOURCE_REMOVE;
}

static void
run_watch_start (Run *run)
{
  g_autoptr (GSource) source = g_cancellable_source_new (
      gracewell_lifecycle_get_cancellable (run->lifecycle, GRACEWELL_PHASE_STARTING));

  g_source_set_callback (source, G_SOURCE_FUNC (on_stop_before_startup), run, NULL);
  run->start_watch_id = g_source_attach (source, NULL);
}

static void
run_remove_sources (Run *run)
{
  g_clear_handle_id (&run->start_watch_id, g_source_remove);
  g_clear_handle_id (&run->nested_loop_id, g_source_remove);
}

/* GTK's own handler of `shutdown` needs the display. */
static gboolean
quit_application (GracewellWork *work, gpointer data, GError **error)
{
  Run *run = data;

  if (gw_display_is_lost ())
    {
      g_settings_sync ();
      gw_lifecycle_exit_after_stop (run->lifecycle);
      return TRUE;
    }

  run->last_hook = gracewell_work_defer (work);
  g_application_quit (run->application);
  run_await_nested_loop (run);
  return TRUE;
}

/* The hook is fatal because, if it times out, g_application_run() is not going to return. */
static void
run_add_last_hook (Run *run)
{
  g_autoptr (GracewellHook) hook = gracewell_hook_new (GRACEWELL_STAGE_STOP, "application shutdown",
                                                       quit_application, run, NULL);

  gracewell_hook_set_priority (hook, GW_PRIORITY_SHUT_APPLICATION_DOWN);
  gracewell_hook_set_flags (hook, GRACEWELL_HOOK_FLAGS_FATAL);
  gracewell_lifecycle_add_hook (run->lifecycle, hook, NULL);
}

static void
run_use_bus (Run *run, GDBusConnection *bus)
{
  if (bus == NULL || run->bus != NULL)
    return;

  run->bus = g_object_ref (bus);
  gw_bus_keep_calls_until_ready (run->lifecycle, bus);
}

/* After an upgrade, a launch is passed on to the successor or to us, and either serves it. */
static void
on_stopping (Run *run)
{
  if (!gracewell_lifecycle_has_successor (run->lifecycle))
    run->relaunch_filter_id = gw_relaunch_add_filter (run->bus, run_get_bus_name (run));
}

static void
run_serve_bus (Run *run)
{
  const char *name = run_get_bus_name (run);
  GBusNameOwnerFlags flags = G_BUS_NAME_OWNER_FLAGS_NONE;

  gracewell_lifecycle_add_dbus_connection (run->lifecycle, run->bus);
  if (name == NULL)
    return;

  if (run_has_flag (run, G_APPLICATION_ALLOW_REPLACEMENT))
    flags = G_BUS_NAME_OWNER_FLAGS_ALLOW_REPLACEMENT;
  if (run->inherits_name)
    gw_bus_request_name_at_start (run->lifecycle, run->bus, name, flags, G_MININT);

  if (run_has_flag (run, G_APPLICATION_IS_SERVICE))
    gw_bus_release_name_at_stop (run->lifecycle, run->bus, name, GW_RELEASE_AFTER_WORK);
  else
    {
      gw_bus_release_name_at_stop (run->lifecycle, run->bus, name, GW_RELEASE_AT_ONCE);
      g_signal_connect_swapped (run->lifecycle, "stopping", G_CALLBACK (on_stopping), run);
    }
}

static void
stop_emission (Run *run)
{
  g_signal_stop_emission (run->application,
                          g_signal_get_invocation_hint (run->application)->signal_id, 0);
}

static int
fail_command_line (Run *run)
{
  stop_emission (run);
  return EXIT_FAILURE;
}

/* Keeps a signal from the application's handlers, and from its class. */
static void
run_intercept_signal (Run *run, const char *signal, GCallback handler)
{
  guint id = g_signal_lookup (signal, G_TYPE_APPLICATION);
  gulong other;

  while ((other =
              g_signal_handler_find (run->application, G_SIGNAL_MATCH_ID | G_SIGNAL_MATCH_UNBLOCKED,
                                     id, 0, NULL, NULL, NULL)) != 0)
    g_signal_handler_block (run->application, other);
  g_signal_connect_swapped (run->application, signal, handler, run);
}

/* g_application_run() goes on to activate whatever happened, even if nothing could be set up. A
 * successor that has failed must not emit `shutdown` either, which could save over the state of
 * its predecessor. */
static void
run_cut_start_short (Run *run)
{
  if (gracewell_lifecycle_has_predecessor (run->lifecycle) &&
      !gw_lifecycle_was_ready (run->lifecycle))
    run_stop_and_exit (run);

  run->start_was_cut_short = TRUE;
  run_intercept_signal (run, "activate", G_CALLBACK (stop_emission));
  run_intercept_signal (run, "open", G_CALLBACK (stop_emission));
  run_intercept_signal (run, "command-line", G_CALLBACK (fail_command_line));
}

static void
on_startup (Run *run)
{
  run->is_primary = TRUE;
  run_remove_sources (run);
  gw_display_watch (run->lifecycle);
  run_use_bus (run, g_application_get_dbus_connection (run->application));
  if (run->bus != NULL)
    run_serve_bus (run);
  run_add_last_hook (run);

  gracewell_lifecycle_start (run->lifecycle);
  while (gracewell_lifecycle_get_phase (run->lifecycle) == GRACEWELL_PHASE_STARTING)
    g_main_context_iteration (NULL, TRUE);
  if (gracewell_lifecycle_get_phase (run->lifecycle) >= GRACEWELL_PHASE_STOPPING)
    run_cut_start_short (run);
}

/* This is the last moment before GApplication asks for its name, and so before a call can come. */
static int
on_local_options_handled (Run *run)
{
  const char *name = g_application_get_application_id (run->application);

  if (g_application_get_is_registered (run->application) || name == NULL ||
      run_has_flag (run, G_APPLICATION_NON_UNIQUE))
    return -1;

  g_autoptr (GDBusConnection) bus = g_bus_get_sync (G_BUS_TYPE_SESSION, NULL, NULL);

  if (bus != NULL)
    gw_relaunch_wait (run->lifecycle, bus, name);
  run_use_bus (run, bus);
  return -1;
}

static void
run_dismiss_lifecycle (Run *run)
{
  run_remove_sources (run);
  if (gracewell_lifecycle_get_phase (run->lifecycle) != GRACEWELL_PHASE_STOPPED)
    gracewell_lifecycle_dismiss (run->lifecycle);
}

static void
run_refuse_upgrade (Run *run)
{
  g_autoptr (GError) error = g_error_new_literal (
      GRACEWELL_ERROR, GRACEWELL_ERROR_FAILED,
      "The application registered itself as a remote instance, so it cannot take over. For "
      "upgrades, let gracewell_lifecycle_run_application() register it");

  gracewell_lifecycle_fail (run->lifecycle, error);
  run_stop_and_exit (run);
}

/* A remote instance can wait long for the primary, and Ctrl-C should simply end it. */
static void
on_registered (Run *run)
{
  if (!g_application_get_is_registered (run->application) ||
      !g_application_get_is_remote (run->application))
    return;

  if (gracewell_lifecycle_has_predecessor (run->lifecycle))
    run_refuse_upgrade (run);
  run_dismiss_lifecycle (run);
}

static gboolean
on_name_lost (Run *run)
{
  run->was_replaced = TRUE;
  return FALSE;
}

static gboolean
before_shutdown (GSignalInvocationHint *hint, guint n_values, const GValue *values, gpointer data)
{
  Run *run = data;

  if (g_value_get_object (&values[0]) != run->application)
    return TRUE;

  if (run->was_replaced)
    gw_bus_stop_for_lost_name (run->lifecycle, run_get_bus_name (run));
  else
    gracewell_lifecycle_stop (run->lifecycle, "The application quit, or was no longer in use");

  while (run->last_hook == NULL &&
         gracewell_lifecycle_get_phase (run->lifecycle) != GRACEWELL_PHASE_STOPPED)
    g_main_context_iteration (NULL, TRUE);
  run_remove_sources (run);
  return TRUE;
}

static void
run_prepare_registration (Run *run)
{
  GApplication *application = run->application;

  if (gracewell_lifecycle_has_predecessor (run->lifecycle) && run_get_bus_name (run) != NULL)
    {
      run->inherits_name = TRUE;
      g_application_set_flags (application,
                               g_application_get_flags (application) | G_APPLICATION_NON_UNIQUE);
    }

  run_watch_start (run);
  g_signal_connect_data (application, "handle-local-options", G_CALLBACK (on_local_options_handled),
                         run, NULL, G_CONNECT_AFTER | G_CONNECT_SWAPPED);
  g_signal_connect_swapped (application, "notify::is-registered", G_CALLBACK (on_registered), run);
  g_signal_connect_data (application, "startup", G_CALLBACK (on_startup), run, NULL,
                         G_CONNECT_AFTER | G_CONNECT_SWAPPED);
}

static void
run_disconnect (Run *run)
{
  run_remove_sources (run);
  gw_display_unwatch ();
  g_signal_handlers_disconnect_by_data (run->application, run);
  g_signal_handlers_disconnect_by_data (run->lifecycle, run);
  if (run->relaunch_filter_id != 0)
    g_dbus_connection_remove_filter (run->bus, run->relaunch_filter_id);
  g_clear_object (&run->bus);
}

static int
run_application (Run *run, int argc, char **argv)
{
  GApplication *application = run->application;
  guint shutdown = g_signal_lookup ("shutdown", G_TYPE_APPLICATION);
  gulong emission_hook = g_signal_add_emission_hook (shutdown, 0, before_shutdown, run, NULL);
  int status = EXIT_SUCCESS;

  g_signal_connect_swapped (application, "name-lost", G_CALLBACK (on_name_lost), run);

  /* The program may have registered the application itself. */
  if (!g_application_get_is_registered (application))
    run_prepare_registration (run);
  else if (g_application_get_is_remote (application))
    on_registered (run);
  else
    on_startup (run);

  /* If the stop has already quit the application, GLib will not run it. */
  if (run->last_hook == NULL)
    status = g_application_run (application, argc, argv);
  else
    g_signal_emit (application, shutdown, 0);

  run_disconnect (run);
  g_signal_remove_emission_hook (shutdown, emission_hook);
  return status;
}

/**
 * gracewell_lifecycle_run_application:
 * @self: a lifecycle on the default main context, not embedded and not yet running
 * @application: the application, which may be a `GtkApplication`
 * @argc: the number of arguments
 * @argv: (array length=argc) (element-type filename) (nullable): the command line, as for
 *   [method@Gio.Application.run]
 *
 * Runs an application, in place of both [method@Gio.Application.run] and
 * [method@Gracewell.Lifecycle.run].
 *
 * The start hooks run after [signal@Gio.Application::startup] and before the first activation, and
 * READY follows them. The stop begins with a signal, with [method@Gio.Application.quit], or when
 * the application's holds and inactivity timeout have run out; those holds, and so open windows,
 * never delay it. It runs the pre-stop hooks, releases the bus name, runs the other hooks with the
 * loop alive, emits [signal@Gio.Application::shutdown] and syncs GSettings.
 *
 * This call ends the process, after the exit record, where it cannot return: when a nested loop
 * such as a dialog's is still running, or the display has gone.
 *
 * If this process does not become the primary instance, the lifecycle is dismissed: no hook runs
 * and nothing is recorded.
 *
 * Returns: the exit status: the application's if that is not 0, and otherwise the lifecycle's
 */
int
gracewell_lifecycle_run_application (GracewellLifecycle *self,
                                     GApplication *application,
                                     int argc,
                                     char **argv)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), EXIT_FAILURE);
  g_return_val_if_fail (G_IS_APPLICATION (application), EXIT_FAILURE);
  g_return_val_if_fail (!gracewell_lifecycle_get_embedded (self), EXIT_FAILURE);
  g_return_val_if_fail (gracewell_lifecycle_get_context (self) == g_main_context_default (),
                        EXIT_FAILURE);

  Run run = { self, application };
  int status = run_application (&run, argc, argv);
  g_autoptr (GracewellWork) last_hook = run.last_hook;

  if (!run.is_primary)
    {
      run_dismiss_lifecycle (&run);
      return status;
    }

  if (status != EXIT_SUCCESS && !run.start_was_cut_short)
    gracewell_lifecycle_set_exit_status (self, status & 0xff);
  if (last_hook != NULL)
    gracewell_work_finish (last_hook, NULL);
  gracewell_lifecycle_stop (self, "The application could not run");
  return gracewell_lifecycle_run (self);
}
