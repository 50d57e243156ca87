/* SPDX-License-Identifier: MIT */

/* The predecessor's side of one upgrade. It runs on a thread of its own, so it can wait for each
 * answer in turn while the program serves on.
 *
 * The delicate step is telling the manager of the new main process. It does not answer, and ignores
 * that if it has just begun to stop the unit; and whichever process it takes for the main one must
 * be the last to exit, or it kills the other. So stops are postponed during the switch. Once the
 * manager has read our message, any signal that it sent before has arrived too. If a stop is then
 * waiting, the successor, which has served nobody yet, names us again and undoes its start. */

#include "upgrade/attempt.h"

#include "core/signal-arrival.h"
#include "gracewell-time-span.h"
#include "manager/descriptors.h"
#include "manager/notify.h"
#include "upgrade/channel.h"
#include "upgrade/spawn.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* How many instances may be alive at once, the new one included. */
constexpr int MAX_INSTANCES = 8;

/* The manager's default TimeoutStartSec=, for when the unit's own is unknown. */
constexpr GTimeSpan DEFAULT_START_TIMEOUT = 90 * G_TIME_SPAN_SECOND;

/* A successor says every second that it is alive, and keeps its own deadlines for as long. */
constexpr GTimeSpan SILENCE = 10 * G_TIME_SPAN_SECOND;

/* How long the result waits for a failed successor to be gone. */
constexpr GTimeSpan EXIT_PATIENCE = 3 * G_TIME_SPAN_SECOND;

/* How long the manager may take to read a message, as it does during a daemon-reload. */
constexpr GTimeSpan MANAGER_PATIENCE = 30 * G_TIME_SPAN_SECOND;

typedef struct
{
  const GwAttemptPlan *plan;
  GwCore *core;
  gint64 began_at;
  GwUnitSettings *settings; /* (owned) (nullable) */
  GwSpawn successor;
  gint64 heard_at;
  int queue; /* (owned), the end that we write connections to, or -1 */
} Attempt;

static gboolean G_GNUC_PRINTF (3, 4)
    set_error (GError **error, GracewellError code, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (error, g_error_new_valist (GRACEWELL_ERROR, code, format, arguments));
  va_end (arguments);
  return FALSE;
}

static gboolean
set_cancelled (GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED,
                       "The service began to stop during the upgrade");
  return FALSE;
}

static gboolean
is_readable (int fd)
{
  return poll (&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) > 0;
}

static GTimeSpan
attempt_get_timeout (Attempt *self, GracewellTimeout which)
{
  GTimeSpan timeout = gw_core_lock (self->core)->limits.timeouts[which];

  gw_core_unlock (self->core);
  return timeout;
}

/* Earlier instances are normally only draining, so one will be gone within the drain timeout. */
static gboolean
attempt_wait_for_room (Attempt *self, GError **error)
{
  GArray *pidfds = self->plan->pidfds;
  GTimeSpan patience =
      MIN (attempt_get_timeout (self, GRACEWELL_TIMEOUT_DRAIN), G_TIME_SPAN_MINUTE);
  gint64 deadline = self->began_at + patience + EXIT_PATIENCE;

  for (;;)
    {
      struct pollfd fds[MAX_INSTANCES] = { { self->plan->stop_fd, POLLIN, 0 } };

      for (guint i = pidfds->len; i > 0; i--)
        if (is_readable (g_array_index (pidfds, int, i - 1)))
          g_array_remove_index (pidfds, i - 1);
      if (is_readable (self->plan->stop_fd))
        return set_cancelled (error);
      if (pidfds->len + 2 <= MAX_INSTANCES)
        return TRUE;

      for (guint i = 1; i < MAX_INSTANCES; i++)
        fds[i] = (struct pollfd){ g_array_index (pidfds, int, i - 1), POLLIN, 0 };
      if (poll (fds, MAX_INSTANCES, gw_poll_timeout_until (deadline)) == 0)
        return set_error (error, GRACEWELL_ERROR_FAILED,
                          "%u earlier instances are still stopping, and at most %d may be alive",
                          pidfds->len, MAX_INSTANCES);
    }
}

/* Returns the successor's working directory. If the manager has not told us WorkingDirectory=, the
 * command in ExecReload= shows where it leads; but $PWD is a sign that a shell may have changed ours. */
static char *
attempt_find_directory (Attempt *self)
{
  const GwAttemptPlan *plan = self->plan;
  char *directory = NULL;

  if (self->settings == NULL && plan->requester != 0 &&
      g_environ_getenv (plan->command->environment, "PWD") == NULL)
    directory = gw_command_read_directory_of (plan->requester);
  if (directory != NULL)
    return directory;

  gw_core_lock (self->core);
  directory = gw_unit_dup_start_directory (plan->unit);
  gw_core_unlock (self->core);
  return directory;
}

/* Gives the successor of a server a queue on which our connections will reach it. */
static gboolean
attempt_add_queue (Attempt *self)
{
  int ends[2];

  gw_core_lock (self->core);
  gboolean is_server = (gw_unit_get_traits (self->plan->unit) & GW_TRAIT_SERVER) != 0;
  gw_core_unlock (self->core);

  if (!is_server)
    return TRUE;
  if (socketpair (AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
    return FALSE;

  GwDescriptor reader = { g_strdup (GW_HANDOVER_NAME), ends[0] };

  g_ptr_array_add (self->plan->descriptors, g_memdup2 (&reader, sizeof reader));
  self->queue = ends[1];
  return TRUE;
}

/* With the core locked. A start script is not run again: it may well clear a directory, or do
 * something else that is only safe while no instance is alive. */
static void
attempt_warn_of_launcher (Attempt *self)
{
  const GwCommand *command = self->plan->command;

  if (self->settings == NULL || self->settings->exec_start->len == 0)
    return;

  const char *launcher = ((char **) self->settings->exec_start->pdata[0])[0];
  g_autofree char *name = g_path_get_basename (launcher);
  g_autofree char *own_name = g_path_get_basename (command->executable);

  if (g_str_equal (name, own_name) || g_str_equal (name, "env") ||
      g_strv_contains ((const char *const *) command->arguments, launcher))
    return;

  g_autofree char *text = g_strdup_printf (
      "An upgrade executes %s again, with the same arguments and environment, and does not run %s. "
      "If that would choose otherwise now, restart the service; or name the program in ExecStart=",
      command->executable, launcher);

  gw_core_warn (self->core, NULL, text);
}

static gboolean
attempt_spawn (Attempt *self, GError **error)
{
  const GwAttemptPlan *plan = self->plan;
  g_autofree char *directory = attempt_find_directory (self);
  int own_pidfd = pidfd_open (getpid (), 0);

  if (own_pidfd >= 0)
    g_array_append_val (plan->pidfds, own_pidfd);
  if (own_pidfd < 0 || !attempt_add_queue (self))
    return set_error (error, GRACEWELL_ERROR_FAILED, "Cannot prepare for a new instance: %s",
                      g_strerror (errno));

  gboolean is_spawned = gw_spawn_start (&self->successor, plan->command, directory,
                                        plan->descriptors, plan->pidfds, error);

  g_ptr_array_set_size (plan->descriptors, 0);
  if (!is_spawned)
    return FALSE;

  gw_core_lock (self->core);
  gw_records_write_upgrade_began (&self->core->records, self->successor.pid);
  attempt_warn_of_launcher (self);
  gw_core_unlock (self->core);
  return TRUE;
}

/* The time that the manager would give a start that asks for no more. */
static GTimeSpan
attempt_get_start_timeout (Attempt *self)
{
  GTimeSpan granted =
      self->settings != NULL ? self->settings->start_timeout : DEFAULT_START_TIMEOUT;
  GTimeSpan own = attempt_get_timeout (self, GRACEWELL_TIMEOUT_START);

  return MIN (MIN (granted, own), 25 * G_TIME_SPAN_MINUTE);
}

static gboolean
attempt_fail_for_exit (Attempt *self, GError **error)
{
  g_autofree char *how = gw_spawn_describe_exit (&self->successor);

  return set_error (error, GRACEWELL_ERROR_FAILED, "The new instance %s before it was ready", how);
}

static gboolean
attempt_wait_until_started (Attempt *self, GError **error)
{
  GTimeSpan timeout = attempt_get_start_timeout (self);
  gint64 deadline = g_get_monotonic_time () + timeout;
  struct pollfd fds[] = { { self->successor.channel, POLLIN, 0 },
                          { self->plan->stop_fd, POLLIN, 0 },
                          { self->successor.exit_fd, POLLIN, 0 } };

  while (poll (fds, G_N_ELEMENTS (fds), gw_poll_timeout_until (deadline)) != 0)
    {
      g_autofree char *text = NULL;

      if (fds[1].revents != 0)
        return set_cancelled (error);
      if (fds[0].revents == 0 && fds[2].revents != 0)
        return attempt_fail_for_exit (self, error);

      GwWord word = gw_channel_receive (self->successor.channel, 0, &text);

      if (word == GW_WORD_CLOSED)
        fds[0].fd = -1;
      else
        self->heard_at = g_get_monotonic_time ();

      if (word == GW_WORD_STARTED)
        return TRUE;
      if (word == GW_WORD_FAILED)
        return set_error (error, GRACEWELL_ERROR_FAILED, "The new instance failed to start: %s",
                          text);
      if (word == GW_WORD_ALIVE)
        deadline = MAX (deadline, self->heard_at + SILENCE);
    }

  g_autofree char *span = gracewell_time_span_to_string (timeout);

  return set_error (error, GRACEWELL_ERROR_TIMED_OUT, "The new instance was not ready within %s",
                    span);
}

/* The signals with which the manager stops us, for a stop and for a restart. */
static int
attempt_get_stop_signal (Attempt *self)
{
  return self->settings != NULL ? self->settings->kill_signal : SIGTERM;
}

static int
attempt_get_restart_signal (Attempt *self)
{
  return self->settings != NULL ? self->settings->restart_kill_signal : SIGTERM;
}

/* With the core locked. A signal may still be on its way to the program's thread. */
static gboolean
attempt_is_overtaken (Attempt *self)
{
  const GwPhases *phases = &self->core->machine.phases;
  sigset_t pending;

  sigpending (&pending);
  gw_core_read_signals (self->core, GW_CALLER_PROGRAM);
  return !phases->is_upgrading || phases->postponed != NULL ||
         sigismember (&pending, attempt_get_stop_signal (self)) ||
         sigismember (&pending, attempt_get_restart_signal (self));
}

/* Where the manager can be asked, that also catches a stop that is still in its ExecStop=. */
static gboolean
attempt_is_refused_by_manager (Attempt *self)
{
  g_autoptr (GwUnitSettings) settings =
      self->settings != NULL ? gw_unit_settings_ask_own (G_TIME_SPAN_SECOND, NULL) : NULL;

  return settings != NULL && settings->main_pid == getpid ();
}

static gboolean
attempt_name_successor (Attempt *self, GError **error)
{
  GwSpawn *successor = &self->successor;
  gboolean is_read = gw_manager_wait_until_read (MANAGER_PATIENCE);
  gboolean is_refused = is_read && attempt_is_refused_by_manager (self);

  gw_signals_wait_for_arrival (attempt_get_stop_signal (self), attempt_get_restart_signal (self));

  gw_core_lock (self->core);
  gboolean is_overtaken = attempt_is_overtaken (self);
  gw_core_unlock (self->core);

  if (is_read && !is_refused && !is_overtaken && !is_readable (successor->pidfd))
    return TRUE;

  if (!is_refused)
    {
      gw_channel_send (successor->channel, GW_WORD_GIVE_BACK, NULL);
      gw_channel_wait_for (successor->channel, GW_WORD_GIVEN_BACK,
                           g_get_monotonic_time () + EXIT_PATIENCE);
    }

  if (is_overtaken)
    return set_cancelled (error);
  if (!is_read || (is_refused && !is_readable (successor->pidfd)))
    return set_error (error, GRACEWELL_ERROR_FAILED,
                      "The service manager did not accept the new instance as the main process");
  return set_error (error, GRACEWELL_ERROR_FAILED, "The new instance died as it was taking over");
}

/* Returns with the switch begun, unless a stop came first. */
static gboolean
attempt_switch (Attempt *self, GError **error)
{
  GwSpawn *successor = &self->successor;

  gw_spawn_pass_to_manager (successor);

  GwMachine *machine = gw_core_lock (self->core);
  gboolean is_overtaken = attempt_is_overtaken (self);

  if (!is_overtaken)
    {
      gw_phases_begin_switch (&machine->phases);
      gw_notifier_name_main_process (&self->core->notifier, successor->pid);
    }
  gw_core_unlock (self->core);

  if (is_overtaken)
    return set_cancelled (error);
  if (!attempt_name_successor (self, error))
    return FALSE;

  /* The successor may have read its configuration before a reload was asked of us. */
  gboolean owes_reload = gw_core_lock (self->core)->steps.wants_reload;

  gw_core_unlock (self->core);
  gw_channel_send (successor->channel, GW_WORD_TAKE_OVER, owes_reload ? "reload" : NULL);
  if (gw_channel_wait_for (successor->channel, GW_WORD_SERVING,
                           g_get_monotonic_time () + EXIT_PATIENCE) == GW_WORD_CLOSED)
    return set_error (error, GRACEWELL_ERROR_FAILED, "The new instance died as it was taking over");
  return TRUE;
}

/* Waits for a failed successor to exit, until @latest or for as long as it says that it is alive.
 * Returns whether it has exited. */
static gboolean
attempt_wait_for_exit (Attempt *self, gint64 latest)
{
  struct pollfd fds[] = { { self->successor.pidfd, POLLIN, 0 },
                          { self->successor.channel, POLLIN, 0 } };

  while (poll (fds, G_N_ELEMENTS (fds),
               gw_poll_timeout_until (MIN (latest, self->heard_at + SILENCE))) != 0)
    {
      if (fds[0].revents != 0)
        return TRUE;
      if (gw_channel_receive (self->successor.channel, 0, NULL) == GW_WORD_CLOSED)
        fds[1].fd = -1;
      self->heard_at = g_get_monotonic_time ();
    }

  return FALSE;
}

static GwOutcome
get_outcome (const GError *error)
{
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    return GW_OUTCOME_CANCELLED;
  if (g_error_matches (error, GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT))
    return GW_OUTCOME_TIMEOUT;
  return GW_OUTCOME_FAILED;
}

static void
attempt_report_failure (Attempt *self, const GError *error)
{
  GwPhases *phases = &gw_core_lock (self->core)->phases;

  if (phases->phase != GRACEWELL_PHASE_STOPPED)
    gw_records_write_upgrade_ended (&self->core->records, self->successor.pid, get_outcome (error),
                                    g_get_monotonic_time () - self->began_at, error);
  gw_phases_cancel_switch (phases);
  if (phases->is_upgrading)
    gw_phases_end_reload (phases);
  gw_core_unlock (self->core);

  /* The manager has to hear that the reload is over before the command that asked for it exits. */
  gw_core_lock (self->core);
  self->plan->on_result (self->plan->data, error, -1);
  gw_core_unlock (self->core);
}

static void
attempt_undo (Attempt *self, const GError *error)
{
  GwSpawn *successor = &self->successor;
  gboolean is_gone = successor->pidfd < 0;

  if (!is_gone)
    {
      self->heard_at = g_get_monotonic_time ();
      gw_channel_send (successor->channel, GW_WORD_CANCEL, NULL);
      gw_spawn_signal (successor, SIGTERM);
      gw_spawn_signal (successor, SIGCONT);

      /* A stop that was postponed should not wait for this. */
      gw_phases_cancel_switch (&gw_core_lock (self->core)->phases);
      gw_core_unlock (self->core);
      is_gone = attempt_wait_for_exit (self, self->heard_at + EXIT_PATIENCE);
    }

  if (is_gone)
    gw_spawn_clear (successor);
  attempt_report_failure (self, error);

  if (!is_gone && !attempt_wait_for_exit (self, GRACEWELL_FOREVER))
    gw_spawn_signal (successor, SIGKILL);
}

static void
attempt_succeed (Attempt *self)
{
  g_autofree char *detail = g_strdup_printf ("PID %d has taken over", self->successor.pid);
  GwMachine *machine = gw_core_lock (self->core);

  gw_manager_set_role (GW_ROLE_REPLACED);
  gw_unit_update_limits (self->plan->unit);
  gw_records_write_upgrade_ended (&self->core->records, self->successor.pid, GW_OUTCOME_CLEAN,
                                  g_get_monotonic_time () - self->began_at, NULL);
  self->plan->on_result (self->plan->data, NULL, g_steal_fd (&self->queue));
  gw_phases_stop_for_successor (&machine->phases, detail);
  gw_core_unlock (self->core);
}

static Attempt
attempt_begin (const GwAttemptPlan *plan)
{
  return (Attempt){ plan, plan->core, g_get_monotonic_time (), .successor = GW_SPAWN_INIT,
                    .queue = -1 };
}

static void
attempt_clear (Attempt *self)
{
  gw_spawn_clear (&self->successor);
  if (self->queue >= 0)
    close (self->queue);
  g_clear_pointer (&self->settings, gw_unit_settings_unref);
  g_ptr_array_unref (self->plan->descriptors);
  g_array_unref (self->plan->pidfds);
}

/* Blocks until the successor has taken over or has gone, and releases @hold then. The machine is in
 * an upgrade's reload, which this ends. */
void
gw_attempt_run (const GwAttemptPlan *plan, GracewellWork *hold)
{
  Attempt self = attempt_begin (plan);
  g_autoptr (GError) error = NULL;

  gw_core_lock (self.core);
  self.settings = gw_unit_dup_settings (plan->unit);
  gw_core_unlock (self.core);

  if (gw_command_check (plan->command, &error) && attempt_wait_for_room (&self, &error) &&
      attempt_spawn (&self, &error) && attempt_wait_until_started (&self, &error) &&
      attempt_switch (&self, &error))
    {
      gracewell_work_finish (hold, NULL);
      attempt_succeed (&self);
    }
  else
    attempt_undo (&self, error);

  attempt_clear (&self);
  gracewell_work_finish (hold, NULL);
}

/* Ends the reload of an upgrade that cannot even be tried. */
void
gw_attempt_fail (const GwAttemptPlan *plan, const GError *error)
{
  Attempt self = attempt_begin (plan);

  attempt_report_failure (&self, error);
  attempt_clear (&self);
}
