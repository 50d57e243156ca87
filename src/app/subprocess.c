/* SPDX-License-Identifier: MIT */

#include "gracewell-subprocess.h"

#include "lifecycle/lifecycle-private.h"
#include "lifecycle/work-private.h"

#include <signal.h>

static const char *const manager_variables[] = {
  "NOTIFY_SOCKET",  "WATCHDOG_USEC",  "WATCHDOG_PID", "LISTEN_FDS",       "LISTEN_PID",
  "LISTEN_PIDFDID", "LISTEN_FDNAMES", "FDSTORE",      "SYSTEMD_EXEC_PID",
};

/* Only touched on the lifecycle's context. */
typedef struct
{
  GSubprocess *process;  /* (owned) */
  GracewellWork *work;   /* (owned) */
  GracewellHook *killer; /* (owned) */
  GSource *terminator;   /* (owned) */
} Job;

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

  for (gsize i = 0; i < G_N_ELEMENTS (manager_variables); i++)
    environment = g_environ_unsetenv (environment, manager_variables[i]);
  return environment;
}

static gboolean
terminate (GCancellable *cancellable, gpointer data)
{
  g_subprocess_send_signal (data, SIGTERM);
  return G_SOURCE_REMOVE;
}

static void
on_killed (GObject *process, GAsyncResult *result, gpointer data)
{
  g_autoptr (GracewellWork) work = data;

  gracewell_work_finish (work, NULL);
}

/* This cleanup hook only stays if the job is abandoned. It has to wait, because GLib sends the
 * signal from another thread. */
static gboolean
kill_child (GracewellWork *work, gpointer data, GError **error)
{
  g_subprocess_force_exit (data);
  g_subprocess_wait_async (data, NULL, on_killed, gracewell_work_defer (work));
  return TRUE;
}

/* Ctrl-C, and the default KillMode=, signal the child at the same time as its parent. */
static gboolean
died_of_stop (Job *job)
{
  int number =
      g_subprocess_get_if_signaled (job->process) ? g_subprocess_get_term_sig (job->process) : 0;
  GwMachine *machine = gw_core_lock (job->work->core);
  gboolean stopping = machine->phase >= GRACEWELL_PHASE_STOPPING &&
                      (number == SIGTERM || number == machine->cause.signal_number);

  gw_core_unlock (job->work->core);
  return number != 0 && stopping;
}

static void
on_exited (GObject *object, GAsyncResult *result, gpointer data)
{
  g_autoptr (GError) error = NULL;
  Job *job = data;

  if (!g_subprocess_wait_check_finish (job->process, result, &error) && died_of_stop (job))
    g_clear_error (&error);

  gw_core_remove_hook (job->work->core, job->killer);
  gracewell_work_finish (job->work, error);

  g_source_destroy (job->terminator);
  g_source_unref (job->terminator);
  gracewell_hook_unref (job->killer);
  gracewell_work_unref (job->work);
  g_object_unref (job->process);
  g_free (job);
}

static void
watch (GracewellLifecycle *self, GSubprocess *process, GracewellWork *work)
{
  g_autofree char *name = g_strconcat ("kill ", gracewell_work_get_name (work), NULL);
  G_GNUC_UNUSED g_autoptr (GMainContextPusher) pusher = g_main_context_pusher_new (self->context);
  Job *job = g_new (Job, 1);

  job->process = g_object_ref (process);
  job->work = gracewell_work_ref (work);
  job->killer = gracewell_hook_new (GRACEWELL_STAGE_STOP, name, kill_child, g_object_ref (process),
                                    g_object_unref);
  gracewell_hook_set_priority (job->killer, G_MAXINT);
  gracewell_lifecycle_add_hook (self, job->killer, NULL);

  job->terminator = g_cancellable_source_new (gracewell_work_get_cancellable (work));
  g_source_set_callback (job->terminator, G_SOURCE_FUNC (terminate), process, NULL);
  g_source_attach (job->terminator, self->context);
  g_subprocess_wait_check_async (process, NULL, on_exited, job);
}

/**
 * gracewell_lifecycle_spawn:
 * @self: a lifecycle
 * @launcher: (nullable): how to start it; the manager's variables are removed from it
 * @argv: (array zero-terminated=1) (element-type filename): the command
 * @error: return location for an error
 *
 * Starts a child process now, as a job: when it exits, the lifecycle stops, with an error unless
 * its status was 0. When draining begins it gets `SIGTERM`, and dying of that is clean. If it
 * outlasts the hook timeout, it is killed. Call this on the thread of the lifecycle's context.
 *
 * The unit needs `KillMode=mixed`, or the manager signals the child before the pre-stop hooks.
 *
 * Returns: (transfer full): the child, or `NULL` on error
 */
GSubprocess *
gracewell_lifecycle_spawn (GracewellLifecycle *self,
                           GSubprocessLauncher *launcher,
                           const char *const *argv,
                           GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), NULL);
  g_return_val_if_fail (launcher == NULL || G_IS_SUBPROCESS_LAUNCHER (launcher), NULL);
  g_return_val_if_fail (argv != NULL && argv[0] != NULL, NULL);

  g_autoptr (GSubprocessLauncher) own = launcher != NULL
                                            ? g_object_ref (launcher)
                                            : g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_NONE);
  g_autofree char *name = g_path_get_basename (argv[0]);

  for (gsize i = 0; i < G_N_ELEMENTS (manager_variables); i++)
    g_subprocess_launcher_unsetenv (own, manager_variables[i]);

  /* The hold refuses a child that would come too late, and covers the time until it is a job. */
  g_autoptr (GracewellWork) hold = gracewell_lifecycle_hold (self, name, error);
  g_autoptr (GSubprocess) process =
      hold != NULL ? g_subprocess_launcher_spawnv (own, argv, error) : NULL;
  g_autoptr (GracewellWork) work =
      process != NULL ? gw_work_new (self->core, GRACEWELL_STAGE_JOB, name, error) : NULL;

  if (work == NULL)
    {
      if (process != NULL)
        g_subprocess_force_exit (process);
      return NULL;
    }

  watch (self, process, work);
  return g_steal_pointer (&process);
}
