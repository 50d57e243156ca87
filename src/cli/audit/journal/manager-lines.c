/* SPDX-License-Identifier: MIT */

/* Tells what a line of the service manager's means.
 *
 * Some lines have a MESSAGE_ID. Those about limits, kills and left-over processes have only their
 * wording, which is "UNIT: " and then a text that is never translated. A unit's processes can get
 * their own words into a line (a name, a status, a notification that is refused), but never at its
 * start or its end, so the patterns here are anchored at both.
 *
 * The lines of a stop that are left out on purpose:
 *
 * - "Found left-over process" repeats, at the next start, what "remains running" said.
 * - "Stop job pending for unit", "Triggering OnFailure= dependencies", "Mount disappeared even
 *   though umount process failed" and "Watchdog disabled" say nothing against the stop.
 * - "Cleaning timed out" and "Mount operation timed out" are about `systemctl clean` and `bind`. */

#include "audit/journal/manager-lines.h"

#include "base/signal-name.h"

#include <fnmatch.h>
#include <signal.h>
#include <string.h>
#include <systemd/sd-messages.h>

static const struct
{
  const char *id;
  GwKind kind;
} lines_with_id[] = {
  { SD_MESSAGE_UNIT_STARTED_STR, GW_KIND_STARTED },
  { SD_MESSAGE_UNIT_STARTING_STR, GW_KIND_STARTING },
  { SD_MESSAGE_UNIT_STOPPING_STR, GW_KIND_STOPPING },
  { SD_MESSAGE_UNIT_STOPPED_STR, GW_KIND_STOPPED },
  { SD_MESSAGE_UNIT_SUCCESS_STR, GW_KIND_RESULT },
  { SD_MESSAGE_UNIT_FAILURE_RESULT_STR, GW_KIND_RESULT },
  { SD_MESSAGE_UNIT_FAILED_STR, GW_KIND_START_FAILED },
  { SD_MESSAGE_UNIT_RELOADING_STR, GW_KIND_RELOADING },
  { SD_MESSAGE_UNIT_RELOADED_STR, GW_KIND_RELOAD_JOB_ENDED },
  { SD_MESSAGE_UNIT_PROCESS_EXIT_STR, GW_KIND_PROCESS_EXIT },
  { SD_MESSAGE_UNIT_RESOURCES_STR, GW_KIND_RESOURCES_USED },
  { SD_MESSAGE_UNIT_RESTART_SCHEDULED_STR, GW_KIND_RESTART_SCHEDULED },
  { SD_MESSAGE_UNIT_SKIPPED_STR, GW_KIND_SKIPPED },
  { SD_MESSAGE_UNIT_OUT_OF_MEMORY_STR, GW_KIND_OUT_OF_MEMORY },
  { SD_MESSAGE_UNIT_OOMD_KILL_STR, GW_KIND_OUT_OF_MEMORY },
};

/* The first that matches counts. */
static const struct
{
  const char *pattern;
  GwKind kind;
  const char *limit;
} lines_with_wording[] = {
  { "Killing process * (*) with signal SIGKILL.", GW_KIND_KILLED },
  { "Killing process * (*) with signal SIG*.", GW_KIND_SIGNALLED },
  { "Sent signal SIGKILL to * process * (*) on client request.", GW_KIND_KILLED },
  { "Sending signal SIGKILL to process * (*) on client request.", GW_KIND_KILLED },
  { "Killed unit cgroup *on client request.", GW_KIND_KILLED },
  { "Sent signal SIG* to * process * (*) on client request.", GW_KIND_SIGNAL_RELAYED },
  { "Sending signal SIG* to process * (*) on client request.", GW_KIND_SIGNAL_RELAYED },
  { "Unit process * (*) remains running after unit stopped.", GW_KIND_LEFT_RUNNING },
  { "Start request repeated too quickly.", GW_KIND_START_REFUSED },

  { "condition operation timed out. *", GW_KIND_LIMIT, "TimeoutStartSec" },
  { "start-pre operation timed out. *", GW_KIND_LIMIT, "TimeoutStartSec" },
  { "start operation timed out. *", GW_KIND_LIMIT, "TimeoutStartSec" },
  { "start-post operation timed out. *", GW_KIND_LIMIT, "TimeoutStartSec" },
  { "User lookup timed out. *", GW_KIND_LIMIT, "TimeoutStartSec" },
  { "Service reached runtime time limit. *", GW_KIND_LIMIT, "RuntimeMaxSec" },
  { "Scope reached runtime time limit. *", GW_KIND_LIMIT, "RuntimeMaxSec" },
  { "Watchdog timeout (limit *)!", GW_KIND_LIMIT, "WatchdogSec" },
  { "Stopping timed out*", GW_KIND_LIMIT, "TimeoutStopSec" },
  { "State '*-watchdog' timed out. *", GW_KIND_LIMIT, "TimeoutAbortSec" },
  { "State '*' timed out. *", GW_KIND_LIMIT, "TimeoutStopSec" },
  { "Mounting timed out. *", GW_KIND_LIMIT, "TimeoutSec" },
  { "Unmounting timed out. *", GW_KIND_LIMIT, "TimeoutSec" },
  { "Mount process timed out. *", GW_KIND_LIMIT, "TimeoutSec" },
  { "Activation timed out. *", GW_KIND_LIMIT, "TimeoutSec" },
  { "Deactivation timed out. *", GW_KIND_LIMIT, "TimeoutSec" },
  { "Swap process timed out. *", GW_KIND_LIMIT, "TimeoutSec" },
  { "Job */stop timed out.", GW_KIND_LIMIT, "JobTimeoutSec" },
  { "Job */restart timed out.", GW_KIND_LIMIT, "JobTimeoutSec" },
  { "Reload operation timed out. *", GW_KIND_RELOAD_TIMED_OUT },
  { "Remounting timed out. *", GW_KIND_RELOAD_TIMED_OUT },

  { "Failed to load environment files: *", GW_KIND_OBSTACLE },
  { "Failed to spawn executor: *", GW_KIND_OBSTACLE },
  { "Can't open PID file * (yet[?]) after *", GW_KIND_OBSTACLE },
  { "Failed to read PID file *", GW_KIND_OBSTACLE },
  { "Failed to parse PID from file *", GW_KIND_OBSTACLE },
  { "Refusing to accept PID outside of service control group, *", GW_KIND_OBSTACLE },
  { "New main PID * does not exist or is a zombie.", GW_KIND_OBSTACLE },
  { "New main PID * does not belong to service, and PID file *. Refusing.", GW_KIND_OBSTACLE },
  { "Mount process finished, but there is no mount.", GW_KIND_OBSTACLE },

  { "Daemon never wrote its PID file. Failing.", GW_KIND_TROUBLE },
  { "Watchdog request (last status: *)!", GW_KIND_TROUBLE },
  { "Processes still around after *SIGKILL. *", GW_KIND_TROUBLE },
  { "Still around after SIGKILL*", GW_KIND_TROUBLE },
  { "Mount process still around after SIGKILL. *", GW_KIND_TROUBLE },
  { "Swap process still around after SIGKILL. *", GW_KIND_TROUBLE },
  { "Mount still present after * attempts to unmount, giving up.", GW_KIND_TROUBLE },
  { "Failed to kill *", GW_KIND_TROUBLE },
  { "Failed to run '[!r]*' task: *", GW_KIND_TROUBLE }, /* Not 'reload' or 'remount'. */
  { "Failed to spawn '[!r]*' task: *", GW_KIND_TROUBLE },
  { "Failed to run next * task: *", GW_KIND_TROUBLE },
  { "Failed to spawn next * task: *", GW_KIND_TROUBLE },
  { "Failed to schedule restart job: *", GW_KIND_TROUBLE },
};

/* How a service's line about a limit begins, if it was waiting for a command other than the main
 * one. */
static const struct
{
  const char *prefix;
  const char *command;
} timed_commands[] = {
  { "condition operation ", "ExecCondition" },  { "start-pre operation ", "ExecStartPre" },
  { "start-post operation ", "ExecStartPost" }, { "Stopping timed out", "ExecStop" },
  { "State 'stop-post' ", "ExecStopPost" },
};

/* A start whose conditions are unmet is logged as "Started", under the ID of the run before. */
static const char *const skipped_start_patterns[] = {
  "Condition check resulted in * being skipped.",
  "* was skipped because *",
  "* skipped, unmet condition check *",
  "* skipped, no trigger condition checks were met.",
};

static gboolean
text_matches (const char *pattern, const char *text)
{
  return (*pattern == '*' || *pattern == *text) && fnmatch (pattern, text, FNM_NOESCAPE) == 0;
}

/* Returns the line without the unit's name before it, or "" if it is not of that form. */
const char *
gw_manager_line_get_text (const GwRecord *record)
{
  const char *message = gw_record_text (record, GW_FIELD_MESSAGE);
  gsize length = strlen (record->key.unit);

  if (message == NULL || !g_str_has_prefix (message, record->key.unit) ||
      !g_str_has_prefix (message + length, ": "))
    return "";
  return message + length + strlen (": ");
}

static gboolean
line_is_skipped_start (const GwRecord *record)
{
  const char *message = gw_record_text (record, GW_FIELD_MESSAGE);

  if (record->kind != GW_KIND_STARTED || message == NULL || strstr (message, " skipped") == NULL)
    return FALSE;

  for (gsize i = 0; i < G_N_ELEMENTS (skipped_start_patterns); i++)
    if (text_matches (skipped_start_patterns[i], message))
      return TRUE;
  return FALSE;
}

static gboolean
line_classify_by_id (GwRecord *record, const char *id)
{
  for (gsize i = 0; i < G_N_ELEMENTS (lines_with_id); i++)
    if (g_str_equal (id, lines_with_id[i].id))
      {
        record->kind = lines_with_id[i].kind;
        return !line_is_skipped_start (record);
      }
  return FALSE;
}

static gboolean
line_classify_by_wording (GwRecord *record)
{
  const char *text = gw_manager_line_get_text (record);

  for (gsize i = 0; i < G_N_ELEMENTS (lines_with_wording); i++)
    if (text_matches (lines_with_wording[i].pattern, text))
      {
        record->kind = lines_with_wording[i].kind;
        record->limit = lines_with_wording[i].limit;
        return TRUE;
      }
  return FALSE;
}

/* Sets the kind of @record, whose unit is known. Returns FALSE if the line is of no use. */
gboolean
gw_manager_line_classify (GwRecord *record)
{
  const char *id = gw_record_text (record, GW_FIELD_MESSAGE_ID);

  return (id != NULL && line_classify_by_id (record, id)) || line_classify_by_wording (record);
}

/* Returns the name from "... process 12 (name) ...", or NULL if the line names no process. A name
 * may hold brackets, but the words after it do not. */
char *
gw_manager_line_dup_process (const GwRecord *record, gint64 *pid)
{
  const char *text = gw_manager_line_get_text (record);
  const char *number = strstr (text, " process ");
  const char *open = strchr (text, '(');
  const char *close = strrchr (text, ')');

  *pid = GW_NONE;
  if (number == NULL || open == NULL || close == NULL || close < open)
    return NULL;

  number += strlen (" process ");
  *pid = gw_number_parse (number, strcspn (number, " "));
  return g_strndup (open + 1, close - open - 1);
}

/* Returns the signal that `systemctl kill` had the manager send, or 0 for any other line. A signal
 * to one of a service's lesser processes does not count, as the service outlives those. */
int
gw_manager_line_get_relayed_signal (const GwRecord *record)
{
  const char *text = gw_manager_line_get_text (record);

  if ((record->kind != GW_KIND_SIGNAL_RELAYED && record->kind != GW_KIND_KILLED) ||
      !g_str_has_suffix (text, " on client request.") ||
      (g_str_has_suffix (record->key.unit, ".service") && !g_str_has_prefix (text, "Sent ")))
    return 0;
  if (record->kind == GW_KIND_KILLED)
    return SIGKILL;

  const char *start = strstr (text, "SIG");
  g_autofree char *name = g_strndup (start, strcspn (start, " "));

  return gw_signal_from_string (name);
}

/* Returns the command that a line about a limit shows to have hung, such as "ExecStop", or NULL. */
const char *
gw_manager_line_get_hung_command (const GwRecord *record)
{
  if (!g_str_has_suffix (record->key.unit, ".service"))
    return NULL;

  for (gsize i = 0; i < G_N_ELEMENTS (timed_commands); i++)
    if (g_str_has_prefix (gw_manager_line_get_text (record), timed_commands[i].prefix))
      return timed_commands[i].command;
  return NULL;
}
