/* SPDX-License-Identifier: MIT */

/* How a process ended, from the manager's record of that or from the library's exit record. */

#include "audit/runs/process-exit.h"

#include "base/signal-name.h"

#include <signal.h>
#include <string.h>

/* Returns the signal that ended the process, or 0. */
int
gw_process_exit_get_signal (const GwRecord *process_exit)
{
  gint64 status = gw_record_number (process_exit, GW_FIELD_EXIT_STATUS);

  if (gw_record_is (process_exit, GW_FIELD_EXIT_CODE, "exited") || status <= 0 || status >= NSIG)
    return 0;
  return (int) status;
}

/* Returns such as "SIGSEGV" or "ExecStop: status 1", or NULL. */
char *
gw_process_exit_describe (const GwRecord *process_exit)
{
  const char *command = gw_record_text (process_exit, GW_FIELD_COMMAND);
  const char *status = gw_record_text (process_exit, GW_FIELD_EXIT_STATUS);
  int signal_number = gw_process_exit_get_signal (process_exit);
  g_autofree char *how = NULL;

  if (status == NULL)
    return NULL;

  if (signal_number != 0)
    how = gw_signal_to_string (signal_number);
  else
    how = g_strconcat ("status ", status, NULL);

  /* The manager does not name the command of a mount. */
  if (command == NULL || g_str_equal (command, "ExecStart") || g_str_equal (command, "n/a"))
    return g_steal_pointer (&how);
  return g_strconcat (command, ": ", how, NULL);
}

/* Release 1.0 had no EXIT_SIGNAL. What it stored for a signal is a shell's status and a fixed
 * text. */
static int
exit_record_get_signal_of_release_1 (const GwRecord *exit)
{
  gint64 signal_number = gw_record_number (exit, GW_FIELD_STATUS) - 128;
  const char *error = gw_record_text (exit, GW_FIELD_ERROR);

  if (signal_number <= 0 || signal_number >= NSIG || error == NULL ||
      strstr (error, "Killed by SIG") == NULL)
    return 0;
  return (int) signal_number;
}

/* Returns the signal that the process, or the program under `gracewell run`, ended by; or 0. */
int
gw_exit_record_get_signal (const GwRecord *exit)
{
  const char *name = gw_record_text (exit, GW_FIELD_EXIT_SIGNAL);

  if (name == NULL)
    return exit_record_get_signal_of_release_1 (exit);
  return gw_signal_from_string (name);
}
