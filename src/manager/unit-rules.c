/* SPDX-License-Identifier: MIT */

/* A fault loses work whenever the unit is stopped or restarted, given what is known about the
 * program. What only might, or may well be meant, is a suggestion. */

#include "manager/unit-rules.h"

#include "base/signal-name.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>

#define FAULT TRUE
#define SUGGESTION FALSE

/* The manager's default for StartLimitBurst=. A higher limit is somebody's decision. */
#define DEFAULT_START_BURST 5

#define NEEDS_STORE (GW_TRAIT_SERVER | GW_TRAIT_KEEPS_DESCRIPTORS)
#define NEEDS_MIXED_MODE (GW_TRAIT_CHILDREN | GW_TRAIT_WRAPPER_HOOKS)

/* In the order of their bits. */
static const char *const trait_names[] = {
  "library",       "children",          "server",     "upgrades", "behind-script",
  "wrapper-hooks", "keeps-descriptors", "store-full",
};

char *
gw_traits_to_string (GwTrait traits)
{
  GString *text = g_string_new (NULL);

  for (gsize bit = 0; bit < G_N_ELEMENTS (trait_names); bit++)
    if (traits & (1 << bit))
      g_string_append_printf (text, "%s ", trait_names[bit]);
  return g_strchomp (g_string_free (text, FALSE));
}

/* Ignores the words that a later release has added. */
GwTrait
gw_traits_from_string (const char *text)
{
  g_auto (GStrv) words = g_strsplit (text, " ", -1);
  GwTrait traits = 0;

  for (gsize bit = 0; bit < G_N_ELEMENTS (trait_names); bit++)
    if (g_strv_contains ((const char *const *) words, trait_names[bit]))
      traits |= 1 << bit;
  return traits;
}

GwFinding *
gw_finding_new (
    const char *rule, gboolean is_fault, const char *drop_in, const char *problem_format, ...)
{
  GwFinding *finding = g_new (GwFinding, 1);
  g_autofree char *problem = NULL;
  va_list arguments;

  va_start (arguments, problem_format);
  problem = g_strdup_vprintf (problem_format, arguments);
  va_end (arguments);

  *finding = (GwFinding){
    .rule = rule,
    .is_fault = is_fault,
    .problem = gw_text_clean (problem, GW_TEXT_MAX),
    .drop_in = g_strdup (drop_in),
  };
  return finding;
}

static void
finding_free (gpointer data)
{
  GwFinding *finding = data;

  g_free (finding->problem);
  g_free (finding->drop_in);
  g_free (finding);
}

static GwFinding *
check_start_script (const GwUnitSettings *unit, GwTrait traits)
{
  static const char rule[] = "start-script";
  static const char cause[] = "The main process is a script that starts the program without exec.";
  static const char cure[] = "Begin the script's line that starts the program with \"exec\".";
  static const char signal_all[] = "[Service]\nKillMode=control-group\n";

  if (!(traits & GW_TRAIT_BEHIND_SCRIPT))
    return NULL;

  /* Such a unit stops its program by other means than a signal to the script. */
  if (unit->exec_stop->len > 0 && !(traits & GW_TRAIT_LIBRARY))
    return NULL;

  if (traits & NEEDS_MIXED_MODE)
    return gw_finding_new (rule, FAULT, NULL,
                           "%s No KillMode= can then signal the program alone, so it cannot stop "
                           "its children in order. %s",
                           cause, cure);
  if (unit->kill_mode == GW_KILL_MODE_MIXED)
    return gw_finding_new (rule, FAULT, signal_all,
                           "%s With KillMode=mixed only the script is asked to stop, and the "
                           "program is then killed before any cleanup. %s",
                           cause, cure);
  if (unit->kill_mode == GW_KILL_MODE_PROCESS)
    return gw_finding_new (rule, FAULT, signal_all,
                           "%s With KillMode=process only the script is stopped, and the program "
                           "runs on. %s",
                           cause, cure);
  return gw_finding_new (rule, SUGGESTION, NULL,
                         "%s The manager sees the script's exit status, not the program's, and "
                         "signals the program a second time when the script ends. %s",
                         cause, cure);
}

static GwFinding *
check_kill_mode (const GwUnitSettings *unit, GwTrait traits)
{
  static const char rule[] = "kill-mode";
  static const char mixed[] = "[Service]\nKillMode=mixed\n";

  /* A unit without default dependencies may be meant to outlive the shutdown, as RAID monitors are. */
  if (unit->kill_mode == GW_KILL_MODE_NONE && unit->exec_stop->len == 0 &&
      unit->default_dependencies && !g_str_equal (unit->type, "oneshot"))
    return gw_finding_new (rule, FAULT, mixed,
                           "With KillMode=none and no ExecStop=, a stop neither signals the "
                           "program nor waits for it. Set KillMode=mixed.");

  /* Behind a script, KillMode=mixed would cost the program its own signal. */
  if (traits & GW_TRAIT_BEHIND_SCRIPT)
    return NULL;

  if (unit->kill_mode == GW_KILL_MODE_CONTROL_GROUP && (traits & GW_TRAIT_WRAPPER_HOOKS))
    return gw_finding_new (rule, FAULT, mixed,
                           "With KillMode=control-group the manager signals the program at once, "
                           "before the hooks and the stop delay of gracewell run. Set "
                           "KillMode=mixed.");
  if (unit->kill_mode == GW_KILL_MODE_CONTROL_GROUP && (traits & GW_TRAIT_CHILDREN))
    return gw_finding_new (rule, FAULT, mixed,
                           "With KillMode=control-group the manager signals the program's children "
                           "at once, so they are gone when its stop hooks need them. Set "
                           "KillMode=mixed.");
  if (unit->kill_mode >= GW_KILL_MODE_PROCESS && (traits & NEEDS_MIXED_MODE))
    return gw_finding_new (rule, SUGGESTION, mixed,
                           "With this KillMode= the program's children run on if it crashes or is "
                           "killed. Set KillMode=mixed.");
  return NULL;
}

static GwFinding *
check_kill_signal (const GwUnitSettings *unit, GwTrait traits)
{
  static const char rule[] = "kill-signal";
  gboolean has_cleanup = (traits & GW_TRAIT_LIBRARY) != 0;

  if (unit->exec_stop->len > 0 || unit->kill_mode == GW_KILL_MODE_NONE)
    return NULL;

  if (unit->kill_signal == SIGKILL)
    return gw_finding_new (rule, has_cleanup, "[Service]\nKillSignal=SIGTERM\n",
                           "With KillSignal=SIGKILL a stop kills the program before any cleanup. "
                           "Set KillSignal=SIGTERM.");
  if (unit->restart_kill_signal == SIGKILL)
    return gw_finding_new (rule, has_cleanup, "[Service]\nRestartKillSignal=SIGTERM\n",
                           "With RestartKillSignal=SIGKILL a restart kills the program before any "
                           "cleanup. Set RestartKillSignal=SIGTERM.");
  return NULL;
}

static gboolean
command_is (char **words, const char *program)
{
  g_autofree char *name = g_path_get_basename (words[0]);

  return g_str_equal (name, program);
}

static gboolean
command_has (char **words, const char *word)
{
  return g_strv_contains ((const char *const *) words, word);
}

gboolean
gw_unit_runs_wrapper (const GwUnitSettings *settings)
{
  if (settings->exec_start->len == 0)
    return FALSE;

  char **words = g_ptr_array_index (settings->exec_start, 0);

  return command_is (words, "gracewell") && g_strcmp0 (words[1], "run") == 0;
}

/* Returns the signal that @words sends if it is `kill [SIGNAL] $MAINPID`, or else 0. */
static int
command_get_kill_signal (char **words)
{
  guint count = g_strv_length (words);
  const char *target = words[count - 1];

  if (!command_is (words, "kill") ||
      (!g_str_equal (target, "$MAINPID") && !g_str_equal (target, "${MAINPID}")))
    return 0;

  if (count == 2)
    return SIGTERM;
  if (count == 3 && words[1][0] == '-')
    return gw_signal_from_string (words[1] + 1);
  if (count == 4 && (g_str_equal (words[1], "-s") || g_str_equal (words[1], "--signal")))
    return gw_signal_from_string (words[2]);
  return 0;
}

/* Whether @words asks for a stop, and is known to return before that is over. */
static gboolean
command_returns_early (char **words)
{
  if (command_is (words, "pkill"))
    return TRUE;
  if (command_is (words, "killall"))
    return !command_has (words, "-w") && !command_has (words, "--wait");
  if (command_is (words, "nginx"))
    return command_has (words, "quit");
  if (command_is (words, "apachectl") || command_is (words, "apache2ctl") ||
      command_is (words, "httpd"))
    return command_has (words, "graceful-stop");
  return FALSE;
}

/* The manager sends KillSignal= as soon as the last ExecStop= has returned. */
static GwFinding *
check_exec_stop (const GwUnitSettings *unit, GwTrait traits)
{
  static const char rule[] = "exec-stop";
  static const char add_wait[] =
      "[Service]\nExecStop=sh -c 'while kill -0 \"$$MAINPID\" 2>/dev/null; do sleep 0.1; done'\n";

  if (unit->exec_stop->len == 0)
    return NULL;

  char **words = g_ptr_array_index (unit->exec_stop, unit->exec_stop->len - 1);
  int sent = command_get_kill_signal (words);

  if ((sent <= 0 || sent == SIGKILL) && !command_returns_early (words))
    return NULL;

  g_autofree char *line = g_strjoinv (" ", words);
  g_autofree char *next = gw_signal_to_string (unit->kill_signal);

  if (unit->kill_mode == GW_KILL_MODE_NONE)
    return gw_finding_new (rule, FAULT, add_wait,
                           "ExecStop=%s does not wait, and with KillMode=none neither does the "
                           "manager, so a shutdown cuts the cleanup short. Add an ExecStop= that "
                           "waits.",
                           line);

  /* This is how a unit says that the manager should only wait. */
  if (unit->kill_signal == SIGCONT)
    return NULL;

  /* A further signal does not hurry the library's stop, but the wrapper passes signals on. */
  if ((traits & GW_TRAIT_LIBRARY) && !gw_unit_runs_wrapper (unit) && unit->kill_signal != SIGKILL)
    return NULL;

  if (sent == unit->kill_signal)
    return gw_finding_new (rule, SUGGESTION, add_wait,
                           "ExecStop=%s does not wait, so a second %s follows at once, which some "
                           "programs take as an order to skip their cleanup. Remove the line, or "
                           "add an ExecStop= that waits.",
                           line, next);
  return gw_finding_new (rule, sent > 0 || unit->kill_signal == SIGKILL, add_wait,
                         "ExecStop=%s does not wait, so %s follows at once and interrupts the stop "
                         "that it began. Add an ExecStop= that waits.",
                         line, next);
}

static gboolean
waits_for_wrapper_to_fork (const GwUnitSettings *unit)
{
  return g_str_equal (unit->type, "forking") && gw_unit_runs_wrapper (unit);
}

static GwFinding *
check_type (const GwUnitSettings *unit, GwTrait traits)
{
  if (!waits_for_wrapper_to_fork (unit))
    return NULL;

  return gw_finding_new ("type", FAULT, "[Service]\nType=notify\n",
                         "gracewell run stays in the foreground, so with Type=forking the start "
                         "never ends. Set Type=notify.");
}

static GwFinding *
check_pid_file (const GwUnitSettings *unit, GwTrait traits)
{
  if (*unit->pid_file == '\0' || !gw_unit_runs_wrapper (unit))
    return NULL;

  return gw_finding_new (
      "pid-file", FAULT, "[Service]\nPIDFile=\n",
      "After a reload the manager takes its main process from PIDFile=, so a "
      "stop then bypasses gracewell run and its hooks. Remove PIDFile=, and give "
      "the path to gracewell run as --pid-file.");
}

static GwFinding *
check_notify_access (const GwUnitSettings *unit, GwTrait traits)
{
  static const char rule[] = "notify-access";

  if (!(traits & GW_TRAIT_LIBRARY) || waits_for_wrapper_to_fork (unit))
    return NULL;

  if ((traits & GW_TRAIT_BEHIND_SCRIPT) && unit->notify_access != GW_NOTIFY_ACCESS_ALL)
    return gw_finding_new (rule, FAULT, "[Service]\nNotifyAccess=all\n",
                           "The manager ignores a program that is not the main process, so a slow "
                           "cleanup cannot get more time. Start it with exec, or set "
                           "NotifyAccess=all.");
  if (unit->notify_access == GW_NOTIFY_ACCESS_NONE)
    return gw_finding_new (rule, unit->stop_timeout != GW_UNIT_INFINITY,
                           "[Service]\nNotifyAccess=main\n",
                           "With Type=%s and no NotifyAccess= the manager does not hear the "
                           "program, so a slow cleanup cannot get more time. Set Type=notify, or "
                           "NotifyAccess=main.",
                           unit->type);
  return NULL;
}

static GwFinding *
check_store_size (const GwUnitSettings *unit, GwTrait traits)
{
  static const char rule[] = "store-size";
  g_autofree char *larger =
      g_strdup_printf ("[Service]\nFileDescriptorStoreMax=%u\n", MAX (16, 2 * unit->store_max));
  gboolean listener_fills_it =
      (traits & GW_TRAIT_SERVER) && !unit->has_socket_unit && unit->store_max == 1;

  if (unit->store_max > 0 && (listener_fills_it || (traits & GW_TRAIT_STORE_FULL)))
    return gw_finding_new (rule, FAULT, larger,
                           "FileDescriptorStoreMax=%u leaves no room in the descriptor store, so a "
                           "restart closes whatever else should outlive it. Raise it.",
                           unit->store_max);
  if (unit->store_max > 0 && (traits & GW_TRAIT_STORE_AT_LIMIT))
    return gw_finding_new (rule, SUGGESTION, larger,
                           "Every place of FileDescriptorStoreMax=%u is taken. If the program has "
                           "more to store, a restart closes that. Raise it.",
                           unit->store_max);
  if (unit->store_max > 0 || !(traits & NEEDS_STORE))
    return NULL;

  if (traits & GW_TRAIT_KEEPS_DESCRIPTORS)
    return gw_finding_new (rule, FAULT, larger,
                           "The unit has no descriptor store, so a restart loses the descriptors "
                           "that the program keeps. Set FileDescriptorStoreMax=16.");
  if (unit->has_socket_unit)
    return gw_finding_new (rule, SUGGESTION, larger,
                           "The unit has no descriptor store, so a restart closes idle connections "
                           "instead of handing them over. Set FileDescriptorStoreMax=16.");
  return gw_finding_new (rule, FAULT, larger,
                         "The unit has no descriptor store, so a restart closes the listeners and "
                         "clients are refused. Set FileDescriptorStoreMax=16.");
}

static GwFinding *
check_store_preserve (const GwUnitSettings *unit, GwTrait traits)
{
  if (unit->store_max == 0 || unit->store_preserve != GW_PRESERVE_NO)
    return NULL;

  return gw_finding_new ("store-preserve", (traits & NEEDS_STORE) != 0,
                         "[Service]\nFileDescriptorStorePreserve=restart\n",
                         "With FileDescriptorStorePreserve=no a restart empties the descriptor "
                         "store, which closes all that is in it. Set "
                         "FileDescriptorStorePreserve=restart.");
}

static GwFinding *
check_start_limit (const GwUnitSettings *unit, GwTrait traits)
{
  static const char rule[] = "start-limit";
  const char *no_limit = "[Unit]\nStartLimitIntervalSec=0\n";

  if (unit->start_limit_interval == 0 || unit->start_limit_burst == 0 ||
      unit->start_limit_burst > DEFAULT_START_BURST)
    return NULL;

  /* With no limit, a start that keeps failing must not spin. */
  if (unit->restart_delay < G_TIME_SPAN_SECOND)
    no_limit = "[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestartSec=1s\n";

  if (traits & GW_TRAIT_START_REFUSED)
    return gw_finding_new (rule, !g_str_equal (unit->type, "oneshot"), no_limit,
                           "The start limit has lately left the service down, and will again after "
                           "%u starts in quick succession. Set StartLimitIntervalSec=0.",
                           unit->start_limit_burst);
  if (traits & GW_TRAIT_SERVER)
    return gw_finding_new (rule, FAULT, no_limit,
                           "After %u starts in quick succession, by hand or after failures, the "
                           "start limit leaves the server down and drops its waiting clients. Set "
                           "StartLimitIntervalSec=0.",
                           unit->start_limit_burst);
  if ((traits & GW_TRAIT_LISTENS) && !g_str_equal (unit->restart, "no") &&
      unit->restart_delay < unit->start_limit_interval / unit->start_limit_burst)
    return gw_finding_new (rule, SUGGESTION, no_limit,
                           "Restart=%s gives up after %u failed starts in quick succession, so a "
                           "short outage of something that the server needs leaves it down. Set "
                           "StartLimitIntervalSec=0.",
                           unit->restart, unit->start_limit_burst);
  return NULL;
}

static GwFinding *
check_restart (const GwUnitSettings *unit, GwTrait traits)
{
  if (!(traits & GW_TRAIT_SERVER) || unit->has_socket_unit || !g_str_equal (unit->restart, "no"))
    return NULL;

  return gw_finding_new ("restart", SUGGESTION, "[Service]\nRestart=on-failure\n",
                         "With Restart=no one crash or failed start leaves the server down and "
                         "drops its waiting clients. Set Restart=on-failure.");
}

static GwFinding *
check_upgrade (const GwUnitSettings *unit, GwTrait traits)
{
  if (!(traits & GW_TRAIT_UPGRADES) || unit->exec_reload->len > 0 ||
      g_str_equal (unit->type, "notify-reload"))
    return NULL;

  return gw_finding_new ("upgrade", SUGGESTION,
                         "[Service]\nExecReload=" GW_COMMAND " upgrade $MAINPID\n",
                         "The program can upgrade without making clients wait, but nothing asks it "
                         "to. Set ExecReload=" GW_COMMAND " upgrade $MAINPID.");
}

GPtrArray *
gw_unit_rules_check (const GwUnitSettings *settings, GwTrait traits)
{
  static GwFinding *(*const rules[]) (const GwUnitSettings *, GwTrait) = {
    check_start_script,  check_kill_mode,  check_kill_signal,    check_exec_stop,
    check_notify_access, check_store_size, check_store_preserve, check_start_limit,
    check_restart,       check_upgrade,    check_type,           check_pid_file,
  };
  GPtrArray *findings = g_ptr_array_new_with_free_func (finding_free);

  /* A scope is made for a program by another, and has no lines that its user could change. */
  if (!settings->is_service)
    return findings;

  for (gsize i = 0; i < G_N_ELEMENTS (rules); i++)
    {
      GwFinding *finding = rules[i](settings, traits);

      if (finding != NULL)
        g_ptr_array_add (findings, finding);
    }
  return findings;
}
