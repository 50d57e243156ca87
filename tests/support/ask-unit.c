/* SPDX-License-Identifier: MIT */

/* Prints the settings of the unit that it runs in, as KEY=VALUE lines, or ERROR= and the reason. */

#include "manager/unit-settings.h"

#include <stdlib.h>

static void
print_numbers (const char *key, GArray *numbers)
{
  g_print ("%s=", key);
  for (guint i = 0; i < numbers->len; i++)
    g_print ("%d;", g_array_index (numbers, int, i));
  g_print ("\n");
}

static void
print_commands (const char *key, GPtrArray *commands)
{
  g_print ("%s=", key);
  for (guint i = 0; i < commands->len; i++)
    {
      g_autofree char *line = g_strjoinv ("|", commands->pdata[i]);

      g_print ("%s;", line);
    }
  g_print ("\n");
}

#define PRINT_NUMBER(field) g_print (#field "=%" G_GINT64_FORMAT "\n", (gint64) unit->field)
#define PRINT_STRING(field) g_print (#field "=%s\n", unit->field)

int
main (int argc, char **argv)
{
  GTimeSpan timeout = argc > 1 ? g_ascii_strtoll (argv[1], NULL, 10) : GW_UNIT_INFINITY;
  g_autoptr (GError) error = NULL;
  g_autoptr (GwUnitSettings) unit = gw_unit_settings_ask_own (timeout, &error);

  if (unit == NULL)
    {
      g_print ("ERROR=%s\n", error->message);
      return EXIT_SUCCESS;
    }

  g_autofree char *job = gw_unit_settings_ask_own_job (timeout, NULL);

  g_print ("job=%s\n", job);
  PRINT_STRING (name);
  PRINT_NUMBER (is_service);
  PRINT_NUMBER (is_user);
  PRINT_NUMBER (stop_timeout);
  PRINT_NUMBER (kill_mode);
  PRINT_NUMBER (kill_signal);
  PRINT_NUMBER (restart_kill_signal);
  PRINT_NUMBER (final_kill_signal);
  PRINT_NUMBER (send_sighup);
  PRINT_NUMBER (send_sigkill);
  PRINT_STRING (type);
  PRINT_NUMBER (start_timeout);
  PRINT_NUMBER (notify_access);
  PRINT_NUMBER (main_pid);
  print_numbers ("success_statuses", unit->success_statuses);
  print_numbers ("success_signals", unit->success_signals);
  PRINT_STRING (working_directory);
  PRINT_STRING (stop_failure_mode);
  PRINT_STRING (exit_type);
  PRINT_STRING (pid_file);
  PRINT_STRING (standard_output);
  PRINT_STRING (standard_error);
  PRINT_STRING (syslog_identifier);
  PRINT_NUMBER (remain_after_exit);
  PRINT_NUMBER (syslog_priority);
  PRINT_NUMBER (syslog_level_prefix);
  PRINT_STRING (restart);
  PRINT_NUMBER (restart_delay);
  PRINT_NUMBER (start_limit_interval);
  PRINT_NUMBER (start_limit_burst);
  PRINT_NUMBER (has_socket_unit);
  PRINT_NUMBER (store_max);
  PRINT_NUMBER (store_count);
  PRINT_NUMBER (store_preserve);
  print_commands ("exec_start", unit->exec_start);
  print_commands ("exec_reload", unit->exec_reload);
  print_commands ("exec_stop", unit->exec_stop);
  return EXIT_SUCCESS;
}
