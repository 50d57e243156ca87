/* SPDX-License-Identifier: MIT */

/* gracewell run: a lifecycle whose work is another program. */

#include "run/wrapper.h"

#include "commands.h"
#include "run/words.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Keeps our descriptors out of the place of a closed stdin, stdout or stderr. */
static void
fill_standard_descriptors (void)
{
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl (fd, F_GETFD) < 0)
      open ("/dev/null", O_RDWR);
}

/* Until each signal has its taker. Unblocked, one would kill us or, as PID 1, be dropped. */
static void
block_signals (void)
{
  sigset_t all;

  sigfillset (&all);
  sigprocmask (SIG_SETMASK, &all, NULL);
  signal (SIGCHLD, SIG_DFL);
}

static void
set_timeout (GracewellLifecycle *lifecycle, GracewellTimeout which, GTimeSpan timeout)
{
  if (timeout != GW_UNSET)
    gracewell_lifecycle_set_timeout (lifecycle, which, timeout);
}

static void
set_timeouts (GracewellLifecycle *lifecycle, const GwRunOptions *options)
{
  set_timeout (lifecycle, GRACEWELL_TIMEOUT_HOOK, options->hook_timeout);
  set_timeout (lifecycle, GRACEWELL_TIMEOUT_STOP, options->stop_timeout);
  set_timeout (lifecycle, GRACEWELL_TIMEOUT_STOP_DELAY, options->stop_delay);

  /* A longer wait for readiness is not cut short by the default for the whole start. */
  if (options->ready_timeout > gracewell_lifecycle_get_timeout (lifecycle, GRACEWELL_TIMEOUT_START))
    set_timeout (lifecycle, GRACEWELL_TIMEOUT_START, GRACEWELL_FOREVER);
}

static int
supervise (const GwRunOptions *options, GwChildren *children)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  g_autoptr (GPtrArray) while_up =
      g_ptr_array_new_with_free_func ((GDestroyNotify) gracewell_hook_unref);
  GwWrapper wrapper = { options, children, lifecycle, .while_up = while_up };

  set_timeouts (lifecycle, options);
  gw_wrapper_relay_signals (&wrapper);
  gw_wrapper_add_program (&wrapper);

  int status = gracewell_lifecycle_run (lifecycle);

  gw_children_sweep (children);
  gw_wrapper_end_wait (&wrapper.await_exit, NULL);
  return status;
}

int
gw_run_main (int argc, char **argv)
{
  g_auto (GwRunOptions) options = { 0 };
  g_autoptr (GError) error = NULL;

  if (!gw_run_options_parse (&options, argv, &error))
    {
      gw_warn ("%s; see 'gracewell run --help'", error->message);
      return GW_EXIT_USAGE;
    }

  fill_standard_descriptors ();
  block_signals ();

  g_autoptr (GwChildren) children = gw_children_new (&options, &error);

  if (children != NULL)
    return supervise (&options, children);

  gw_warn ("%s", error->message);
  return EXIT_FAILURE;
}
