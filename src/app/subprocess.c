/* SPDX-License-Identifier: MIT */

/* The public calls that start children, and the environment that a child gets. */

#include "gracewell-subprocess.h"

#include "app/child.h"

#include <signal.h>

/* What the service manager, or the predecessor in an upgrade, meant for this process alone. */
static const char *const private_variables[] = {
  "NOTIFY_SOCKET", "WATCHDOG_USEC",  "WATCHDOG_PID",      "LISTEN_FDS",
  "LISTEN_PID",    "LISTEN_PIDFDID", "FDSTORE",           "SYSTEMD_EXEC_PID",
  "PIDFILE",       "LISTEN_FDNAMES", "GRACEWELL_UPGRADE",
};

/**
 * gracewell_get_child_environ:
 *
 * Gets the environment for a child process: this one's, without the variables that the service
 * manager meant for this process alone (`NOTIFY_SOCKET`, `WATCHDOG_*`, `LISTEN_*` and the like).
 *
 * Returns: (transfer full) (array zero-terminated=1) (element-type filename): the environment
 */
char **
gracewell_get_child_environ (void)
{
  char **environment = g_get_environ ();

  for (gsize i = 0; i < G_N_ELEMENTS (private_variables); i++)
    environment = g_environ_unsetenv (environment, private_variables[i]);
  return environment;
}

/**
 * gracewell_lifecycle_spawn_full:
 * @self: a lifecycle
 * @launcher: (nullable): how to start it; the manager's variables are removed from it
 * @argv: (array zero-terminated=1) (element-type filename): the command
 * @flags: what its end means, and when it is stopped
 * @stop_signal: the signal that stops it, or 0 to wait until it ends by itself
 * @error: return location for an error
 *
 * Starts a child process now, and has the stop end it. Call this on the thread of the lifecycle's
 * context, at any time up to the last cleanup hook.
 *
 * Dying of @stop_signal is a clean end. The processes that the child leaves behind then get the
 * signal too. If they have not all gone within the hook timeout, they are killed and the stop has
 * failed. While a child with no @stop_signal runs, the program is not idle.
 *
 * The child has a session of its own, so Ctrl-C does not reach it and it cannot open `/dev/tty`. No
 * signal is blocked or ignored in it. It is ended if the program crashes or is killed. The unit
 * needs `KillMode=mixed`, or the manager signals the child together with the program.
 *
 * Returns: (transfer full): the child, or `NULL` on error
 *
 * Since: 1.1
 */
GSubprocess *
gracewell_lifecycle_spawn_full (GracewellLifecycle *self,
                                GSubprocessLauncher *launcher,
                                const char *const *argv,
                                GracewellChildFlags flags,
                                int stop_signal,
                                GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);
  g_return_val_if_fail (launcher == NULL || G_IS_SUBPROCESS_LAUNCHER (launcher), NULL);
  g_return_val_if_fail (argv != NULL && argv[0] != NULL, NULL);
  g_return_val_if_fail (!(flags & GRACEWELL_CHILD_FLAGS_STOP_EARLY) ||
                            !(flags & GRACEWELL_CHILD_FLAGS_STOP_LATE),
                        NULL);

  g_autoptr (GSubprocessLauncher) default_launcher = NULL;

  if (stop_signal < 0 || stop_signal >= NSIG)
    {
      g_set_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
                   "Cannot stop a child with signal %d: there is no such signal", stop_signal);
      return NULL;
    }

  if (launcher == NULL)
    launcher = default_launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_NONE);
  for (gsize i = 0; i < G_N_ELEMENTS (private_variables); i++)
    g_subprocess_launcher_unsetenv (launcher, private_variables[i]);
  return gw_child_spawn (self, launcher, argv, flags, stop_signal, error);
}

/**
 * gracewell_lifecycle_spawn:
 * @self: a lifecycle
 * @launcher: (nullable): how to start it; the manager's variables are removed from it
 * @argv: (array zero-terminated=1) (element-type filename): the command
 * @error: return location for an error
 *
 * Starts a worker that the program needs for as long as it runs. When the worker exits, the program
 * stops, with an error unless the status was 0. In a stop, the worker gets `SIGTERM` once
 * connections, jobs and holds have ended, and has gone before the cleanup hooks run.
 *
 * This is [method@Gracewell.Lifecycle.spawn_full] with no flags and `SIGTERM`.
 *
 * Returns: (transfer full): the child, or `NULL` on error
 */
GSubprocess *
gracewell_lifecycle_spawn (GracewellLifecycle *self,
                           GSubprocessLauncher *launcher,
                           const char *const *argv,
                           GError **error)
{
  return gracewell_lifecycle_spawn_full (self, launcher, argv, GRACEWELL_CHILD_FLAGS_NONE, SIGTERM,
                                         error);
}

/**
 * gracewell_lifecycle_spawn_helper:
 * @self: a lifecycle
 * @launcher: (nullable): how to start it; the manager's variables are removed from it
 * @argv: (array zero-terminated=1) (element-type filename): the command
 * @error: return location for an error
 *
 * Starts a command that does one task and exits. Its end stops nothing, and a stop waits for it
 * before the cleanup hooks. Get its result from the returned object.
 *
 * This is [method@Gracewell.Lifecycle.spawn_full] with `GRACEWELL_CHILD_FLAGS_OPTIONAL` and no
 * signal.
 *
 * Returns: (transfer full): the child, or `NULL` on error
 *
 * Since: 1.1
 */
GSubprocess *
gracewell_lifecycle_spawn_helper (GracewellLifecycle *self,
                                  GSubprocessLauncher *launcher,
                                  const char *const *argv,
                                  GError **error)
{
  return gracewell_lifecycle_spawn_full (self, launcher, argv, GRACEWELL_CHILD_FLAGS_OPTIONAL, 0,
                                         error);
}
