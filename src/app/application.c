/* SPDX-License-Identifier: MIT */

/* Fits a lifecycle around g_application_run(), which stays in charge of the loop.
 *
 * The lifecycle is set running at the end of `startup`, which only a primary instance emits, and
 * its start hooks are seen through there, before the first `activate`.
 *
 * A stop can begin on either side. If it is the lifecycle's, the last cleanup hook quits the
 * application. If the application's loop ends first, an emission hook, which runs before every
 * handler of `shutdown`, asks for the stop and drives the context until that same last hook. The
 * hook lasts until g_application_run() has returned, so `shutdown` and the syncing of GSettings are
 * under the deadline and come before the exit record. */

#include "gracewell-application.h"

#include "app/bus.h"

#include <stdlib.h>

/* Lives for the one call, and is only touched on the default main context. */
typedef struct
{
  GracewellLifecycle *lifecycle;
  GApplication *application;
  GracewellWork *shutdown; /* (owned) (nullable), the last hook, once it has begun */
  gboolean is_primary;
  gboolean is_turned_away; /* the start was cut short, so the application gets no work */
  gboolean was_replaced;
} Run;

static gboolean
quit_application (GracewellWork *work, gpointer data, GError **error)
{
  Run *run = data;

  run->shutdown = gracewell_work_defer (work);
  g_application_quit (run->application);
  return TRUE;
}

/* The hook is fatal because, if it times out, g_application_run() is not going to return. */
static void
add_shutdown_hook (Run *run)
{
  g_autoptr (GracewellHook) hook = gracewell_hook_new (GRACEWELL_STAGE_STOP, "application shutdown",
                                                       quit_application, run, NULL);

  gracewell_hook_set_priority (hook, G_MININT);
  gracewell_hook_set_flags (hook, GRACEWELL_HOOK_FLAGS_FATAL);
  gracewell_lifecycle_add_hook (run->lifecycle, hook, NULL);
}

static void
attach_bus (Run *run)
{
  GDBusConnection *connection = g_application_get_dbus_connection (run->application);
  GApplicationFlags flags = g_application_get_flags (run->application);

  if (connection == NULL)
    return;

  gw_bus_serve (run->lifecycle, connection);
  if (flags & G_APPLICATION_IS_SERVICE)
    gw_bus_wait_for_proxies (run->lifecycle);
  if (!(flags & G_APPLICATION_NON_UNIQUE))
    gw_bus_release_at_stop (run->lifecycle, connection,
                            g_application_get_application_id (run->application));
}

static void
end_emission (Run *run)
{
  g_signal_stop_emission (run->application,
                          g_signal_get_invocation_hint (run->application)->signal_id, 0);
}

static int
fail_command_line (Run *run)
{
  end_emission (run);
  return EXIT_FAILURE;
}

/* Keeps a signal from the application's handlers, and from its class. */
static void
intercept (Run *run, const char *signal, GCallback handler)
{
  guint id = g_signal_lookup (signal, G_TYPE_APPLICATION);
  gulong other;

  while ((other =
              g_signal_handler_find (run->application, G_SIGNAL_MATCH_ID | G_SIGNAL_MATCH_UNBLOCKED,
                                     id, 0, NULL, NULL, NULL)) != 0)
    g_signal_handler_block (run->application, other);
  g_signal_connect_swapped (run->application, signal, handler, run);
}

/* g_application_run() goes on to activate whatever happened, even if nothing could be set up. */
static void
turn_work_away (Run *run)
{
  run->is_turned_away = TRUE;
  intercept (run, "activate", G_CALLBACK (end_emission));
  intercept (run, "open", G_CALLBACK (end_emission));
  intercept (run, "command-line", G_CALLBACK (fail_command_line));
}

static void
on_startup (Run *run)
{
  run->is_primary = TRUE;
  attach_bus (run);
  add_shutdown_hook (run);

  gracewell_lifecycle_start (run->lifecycle);
  while (gracewell_lifecycle_get_phase (run->lifecycle) == GRACEWELL_PHASE_STARTING)
    g_main_context_iteration (NULL, TRUE);
  if (gracewell_lifecycle_get_phase (run->lifecycle) >= GRACEWELL_PHASE_STOPPING)
    turn_work_away (run);
}

static void
dismiss (Run *run)
{
  if (gracewell_lifecycle_get_phase (run->lifecycle) != GRACEWELL_PHASE_STOPPED)
    gracewell_lifecycle_dismiss (run->lifecycle);
}

/* A remote instance can wait long for the primary, and Ctrl-C should simply end it. */
static void
on_registered (Run *run)
{
  if (g_application_get_is_registered (run->application) &&
      g_application_get_is_remote (run->application))
    dismiss (run);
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
    gw_bus_stop_replaced (run->lifecycle, g_application_get_application_id (run->application));
  else
    gracewell_lifecycle_stop (run->lifecycle, "The application quit, or was no longer in use");

  while (run->shutdown == NULL &&
         gracewell_lifecycle_get_phase (run->lifecycle) != GRACEWELL_PHASE_STOPPED)
    g_main_context_iteration (NULL, TRUE);
  return TRUE;
}

static int
run_watched (Run *run, int argc, char **argv)
{
  GApplication *application = run->application;
  guint shutdown = g_signal_lookup ("shutdown", G_TYPE_APPLICATION);
  gulong emission_hook = g_signal_add_emission_hook (shutdown, 0, before_shutdown, run, NULL);

  g_signal_connect_data (application, "startup", G_CALLBACK (on_startup), run, NULL,
                         G_CONNECT_AFTER | G_CONNECT_SWAPPED);
  g_signal_connect_swapped (application, "notify::is-registered", G_CALLBACK (on_registered), run);
  g_signal_connect_swapped (application, "name-lost", G_CALLBACK (on_name_lost), run);

  /* The program may have registered the application itself. */
  on_registered (run);
  if (g_application_get_is_registered (application) && !g_application_get_is_remote (application))
    on_startup (run);

  /* If the stop has already quit the application, GLib will not run it. */
  int status = EXIT_SUCCESS;

  if (run->shutdown == NULL)
    status = g_application_run (application, argc, argv);
  else
    g_signal_emit (application, shutdown, 0);

  g_signal_handlers_disconnect_by_data (application, run);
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
 * never delay it. It releases the bus name, runs the hooks with the loop alive, emits
 * [signal@Gio.Application::shutdown] and syncs GSettings.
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
  int status = run_watched (&run, argc, argv);
  g_autoptr (GracewellWork) shutdown = run.shutdown;

  if (!run.is_primary)
    {
      dismiss (&run);
      return status;
    }

  if (status != EXIT_SUCCESS && !run.is_turned_away)
    gracewell_lifecycle_set_exit_status (self, status & 0xff);
  if (shutdown != NULL)
    gracewell_work_finish (shutdown, NULL);
  gracewell_lifecycle_stop (self, "The application could not run");
  return gracewell_lifecycle_run (self);
}
