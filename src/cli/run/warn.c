/* SPDX-License-Identifier: MIT */

#include "run/warn.h"

#include "base/text.h"

#include <poll.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

/* A reader that is stuck must not hold up a stop. */
constexpr int WRITE_TIMEOUT_MS = 100;

/* Writes one line to stderr; in the journal it is a warning. */
void
gw_warn (const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  g_autofree char *line = gw_text_clean (text, GW_TEXT_MAX);

  if (poll (&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, WRITE_TIMEOUT_MS) == 0)
    return;

  if (g_log_writer_is_journald (STDERR_FILENO))
    g_printerr (SD_WARNING "%s\n", line);
  else
    g_printerr ("gracewell: %s\n", line);
}

/* Under a manager this is a record, from which the audit takes the name. */
void
gw_warn_of_kill (const GwProcess *process)
{
  g_autofree char *name = gw_text_clean (process->name, GW_NAME_MAX);
  g_autofree char *message =
      g_strdup_printf ("Killed %s (PID %d), which had not stopped in time", name, process->pid);
  gboolean is_journal = g_log_writer_is_journald (STDERR_FILENO);

  if (is_journal || g_getenv ("INVOCATION_ID") != NULL)
    sd_journal_send ("MESSAGE=%s", message, "PRIORITY=%d", LOG_WARNING, "GRACEWELL_FORMAT=1",
                     "GRACEWELL_EVENT=process-killed", "GRACEWELL_PROCESS_PID=%d", process->pid,
                     "GRACEWELL_PROCESS_COMM=%s", name, NULL);
  if (!is_journal)
    gw_warn ("%s", message);
}
