/* SPDX-License-Identifier: MIT */

/* gracewell run: a lifecycle whose work is another program. Apart from its hooks, it should make no
 * difference to the program, its descendants, the manager or the journal.
 *
 * Each file uses only those above it:
 *
 *   options, process, warn, notification, inbox    plain tools
 *   own-unit, uplink, journal-stream               the manager's side
 *   launch, warden, children                       starting and watching processes
 *   daemon, wait, program, command                 the parts of which hooks are made
 *   readiness, ending, leftovers, stop             the start and the stop
 *   notices, relay                                 what the program says, and signals
 *   run                                            puts them together */

#include "commands.h"

#include "run/notices.h"
#include "run/relay.h"
#include "run/warn.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* As a shell has them. */
constexpr int EXIT_CANNOT_RUN = 126;
constexpr int EXIT_NOT_FOUND = 127;

/* The parts are borrowed from supervise(). */
typedef struct
{
  const GwRunContext *run;
  GwProgram *program;
  GwReadiness *readiness;
  GwStop *stop;
  GwNotices *notices;
  GwRelay *relay;
} Wrapper;

/* Keeps our descriptors out of the place of a closed stdin, stdout or stderr. */
static void
fill_standard_descriptors (void)
{
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl (fd, F_GETFD) < 0)
      open ("/dev/null", O_RDWR);
}

/* Until each signal has its handler. Unblocked, one would kill us or, as PID 1, be dropped. */
static void
block_signals (void)
{
  sigset_t all;

  sigfillset (&all);
  sigprocmask (SIG_SETMASK, &all, NULL);
  signal (SIGCHLD, SIG_DFL);
}

static gboolean
has_terminal (void)
{
  int fd = open ("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

  if (fd >= 0)
    close (fd);
  return fd >= 0;
}

/* Each condition of readiness has a limit of its own, so the whole start needs none. */
static void
set_timeouts (GracewellLifecycle *lifecycle, const GwRunOptions *options)
{
  gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_START, GRACEWELL_FOREVER);
  gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_STOP_DELAY, options->stop_delay);
  if (options->hook_timeout != GW_UNSET)
    gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_HOOK, options->hook_timeout);
  if (options->stop_timeout != GW_UNSET)
    gracewell_lifecycle_set_timeout (lifecycle, GRACEWELL_TIMEOUT_STOP, options->stop_timeout);
}

/* What a process said, and the signals that may have ended it, came before its end. */
static void
on_program_exit (GPid pid, int wait_status, gpointer data)
{
  Wrapper *self = data;

  gw_relay_take_all (self->relay);
  gw_notices_take_all (self->notices);
  if (pid != gw_program_get_pid (self->program))
    return;

  if (wait_status == 0 && !gw_stop_is_wanted (self->stop) &&
      gw_program_follow_daemon (self->program, gw_readiness_is_met (self->readiness)))
    return;

  gw_relay_take_programs_end (self->relay, wait_status);
  gw_program_set_ended (self->program, wait_status);
  gw_uplink_take_programs_end (self->run->uplink);
  gw_stop_take_programs_end (self->stop, wait_status);
}

static gboolean
start_program (GracewellWork *work, gpointer data, GError **error)
{
  Wrapper *self = data;

  if (!gw_notices_listen (self->notices, error))
    return FALSE;

  if (!gw_program_start (self->program, gw_notices_get_address (self->notices), error))
    {
      gboolean is_missing = g_error_matches (*error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND);

      gracewell_lifecycle_set_exit_status (self->run->lifecycle,
                                           is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
      return FALSE;
    }

  gw_readiness_add_hooks (self->readiness);
  gw_stop_add_hooks (self->stop);
  return TRUE;
}

static int
run_lifecycle (const GwRunContext *run, GwEnding *ending)
{
  Wrapper self = { run };
  g_autoptr (GwProgram) program = gw_program_new (run, on_program_exit, &self);
  g_autoptr (GwReadiness) readiness = gw_readiness_new (run, program);
  g_autoptr (GwStop) stop = gw_stop_new (run, program, readiness, ending);
  g_autoptr (GwNotices) notices = gw_notices_new (run, program, readiness, stop);
  g_autoptr (GError) error = NULL;
  g_autoptr (GwRelay) relay = gw_relay_new (run, program, stop, &error);

  self = (Wrapper){ run, program, readiness, stop, notices, relay };
  if (relay == NULL)
    gracewell_lifecycle_fail (run->lifecycle, error);

  set_timeouts (run->lifecycle, run->options);
  gracewell_lifecycle_on (run->lifecycle, GRACEWELL_STAGE_START, run->options->program.text,
                          start_program, &self, NULL);
  g_signal_connect_swapped (run->lifecycle, "stopped", G_CALLBACK (gw_uplink_flush), run->uplink);
  return gracewell_lifecycle_run (run->lifecycle);
}

/* The order matters: the warden is forked with the environment that the program is to get, the
 * environment is then changed for the lifecycle, and only then are there threads. */
static int
supervise (const GwRunOptions *options, GError **error)
{
  gboolean shares_terminal = !gw_run_options_delay_signal (options) && has_terminal ();
  g_autoptr (GwOwnUnit) unit = gw_own_unit_new (options);
  g_autoptr (GwChildren) children =
      gw_children_new (shares_terminal, gw_own_unit_is_service (unit), error);
  g_autoptr (GwUplink) uplink = children != NULL ? gw_uplink_new (options, unit, error) : NULL;

  if (uplink == NULL)
    return EXIT_FAILURE;

  /* The lifecycle would not let us drop a delay that is set there, once the program has ended. */
  if (options->has_stop_delay_variable)
    g_unsetenv (GW_STOP_DELAY_VARIABLE);
  gw_own_unit_ask (unit, NULL, NULL);

  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  GwRunContext run = { options, unit, children, uplink, lifecycle, shares_terminal };
  g_autoptr (GwEnding) ending = gw_ending_new (&run);
  int status = run_lifecycle (&run, ending);

  g_clear_pointer (&children, gw_children_free);
  return gw_ending_finish (ending, status);
}

int
gw_run_main (int argc, char **argv)
{
  g_auto (GwRunOptions) options = {};
  g_autoptr (GError) error = NULL;

  if (!gw_run_options_parse (&options, argv, &error))
    {
      gw_warn ("%s; see 'gracewell run --help'", error->message);
      return GW_EXIT_USAGE;
    }

  fill_standard_descriptors ();
  block_signals ();

  int status = supervise (&options, &error);

  if (error != NULL)
    gw_warn ("%s", error->message);
  return status;
}
