/* SPDX-License-Identifier: MIT */

/* A unit's effective settings, as its manager reports them: drop-ins and the manager's own defaults
 * are already applied. Nothing here keeps state, so the library and the command both compile it. */

#pragma once

#include <glib.h>
#include <sys/types.h>
#include <systemd/sd-bus.h>

/* The value of a time span that the unit gives as "infinity". */
constexpr GTimeSpan GW_UNIT_INFINITY = G_MAXINT64;

/* Names the system's manager where the owner of a user's manager is expected. */
constexpr uid_t GW_SYSTEM_MANAGER = (uid_t) -1;

typedef enum
{
  GW_KILL_MODE_CONTROL_GROUP,
  GW_KILL_MODE_MIXED,
  GW_KILL_MODE_PROCESS,
  GW_KILL_MODE_NONE,
} GwKillMode;

typedef enum
{
  GW_NOTIFY_ACCESS_NONE,
  GW_NOTIFY_ACCESS_MAIN,
  GW_NOTIFY_ACCESS_EXEC,
  GW_NOTIFY_ACCESS_ALL,
} GwNotifyAccess;

/* Whether a stop or a restart keeps the descriptor store, or a runtime directory. */
typedef enum
{
  GW_PRESERVE_NO,
  GW_PRESERVE_RESTART,
  GW_PRESERVE_YES,
} GwPreserve;

/* Never changes once it has been returned, so any thread may read it. No pointer in it is NULL. */
typedef struct
{
  char *name;          /* "example.service" */
  gboolean is_service; /* or else a scope */
  gboolean is_user;    /* it belongs to a user's manager */

  GTimeSpan stop_timeout;
  GwKillMode kill_mode;
  int kill_signal;
  int restart_kill_signal;
  int final_kill_signal;
  gboolean send_sighup;
  gboolean send_sigkill;

  /* A scope has none of the rest. Its strings and lists are empty, its start timeout is infinite,
   * and its notify access is "none". */
  char *type; /* "notify", "simple"... */
  GTimeSpan start_timeout;
  GwNotifyAccess notify_access;
  pid_t main_pid;           /* in the manager's PID namespace; 0 if there is none */
  GArray *success_statuses; /* of int: the exit statuses in SuccessExitStatus= */
  GArray *success_signals;  /* of int: the signals in it */
  char *working_directory;  /* with its symbolic links, and no "-"; may be "" or "~" */
  char *stop_failure_mode;  /* TimeoutStopFailureMode=: "terminate", "abort" or "kill" */
  char *exit_type;          /* "main" or "cgroup" */
  gboolean remain_after_exit;
  char *pid_file;

  char *standard_output; /* "journal", "inherit", "file"... */
  char *standard_error;
  char *syslog_identifier;
  int syslog_priority; /* the facility and the level */
  gboolean syslog_level_prefix;

  char *restart; /* "no", "on-failure"... */
  GTimeSpan restart_delay;
  GTimeSpan start_limit_interval; /* there is no limit if this or the burst is 0 */
  guint start_limit_burst;
  gboolean has_socket_unit;

  guint store_max;
  guint store_count;
  GwPreserve store_preserve;

  /* Of GStrv, one for each line. Word 0 is the executable, and variables are not expanded. */
  GPtrArray *exec_start;
  GPtrArray *exec_reload;
  GPtrArray *exec_stop;

  /* Only gw_unit_settings_ask() reads these. Otherwise they are empty, TRUE and FALSE. */
  GPtrArray *exec_stop_post;
  char *unit_file;
  GStrv drop_ins;
  gboolean default_dependencies;
  gboolean needs_daemon_reload; /* its files have changed since the manager read them */
} GwUnitSettings;

GwUnitSettings *gw_unit_settings_new (const char *name);
GwUnitSettings *gw_unit_settings_ref (GwUnitSettings *settings);
void gw_unit_settings_unref (GwUnitSettings *settings);

GwUnitSettings *gw_unit_settings_ask_own (GTimeSpan timeout, GError **error);
char *gw_unit_settings_ask_own_job (GTimeSpan timeout, GError **error);

sd_bus *gw_unit_settings_connect (uid_t owner, GError **error);
GwUnitSettings *
gw_unit_settings_ask (sd_bus *bus, const char *name, GTimeSpan timeout, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwUnitSettings, gw_unit_settings_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (sd_bus, sd_bus_close_unref)
