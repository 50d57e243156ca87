/* SPDX-License-Identifier: MIT */

/* A fault loses work whenever the unit is stopped or restarted, given what is known about the
 * program. What only might, or may well be meant, is a suggestion. The rules on how a stop
 * reaches the program are in stop-rules.c. */

#include "manager/unit-rules.h"

#include "base/text.h"
#include "manager/stop-rules.h"
#include "manager/unit-commands.h"

#define FAULT TRUE
#define SUGGESTION FALSE

/* The manager's default for StartLimitBurst=. A higher limit is somebody's decision. */
constexpr int DEFAULT_START_BURST = 5;

#define NEEDS_STORE (GW_TRAIT_SERVER | GW_TRAIT_KEEPS_DESCRIPTORS)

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

void
gw_findings_add (GPtrArray *findings, GwFinding *finding)
{
  if (finding != NULL)
    g_ptr_array_add (findings, finding);
}

static gboolean
waits_for_wrapper_to_fork (const GwUnitSettings *unit)
{
  return g_str_equal (unit->type, "forking") && gw_unit_runs_wrapper (unit);
}

static GwFinding *
check_type (const GwUnitSettings *unit, GwTrait traits)
{
  const char *readiness = " The service then counts as ready as soon as the program has been "
                          "started, unless you add --pid-file or --ready-when.";

  if (!waits_for_wrapper_to_fork (unit))
    return NULL;
  if (gw_unit_has_wrapper_option (unit, "ready-when|notify|pid-file"))
    readiness = "";

  return gw_finding_new ("type", FAULT, "[Service]\nType=notify\n",
                         "gracewell run stays in the foreground, so with Type=forking the start "
                         "never ends. Set Type=notify.%s",
                         readiness);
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

/* The other types say when the start is over, and Type=notify would change that. */
static gboolean
could_be_notify_type (const GwUnitSettings *unit)
{
  return g_strv_contains ((const char *[]){ "simple", "exec", "idle", NULL }, unit->type);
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
                           "program, so a slow cleanup cannot get more time. Set %s"
                           "NotifyAccess=main.",
                           unit->type, could_be_notify_type (unit) ? "Type=notify, or " : "");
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
    check_notify_access, check_store_size, check_store_preserve, check_start_limit,
    check_restart,       check_upgrade,    check_type,           check_pid_file,
  };
  GPtrArray *findings = g_ptr_array_new_with_free_func (finding_free);

  /* A scope is made for a program by another, and has no lines that its user could change. */
  if (!settings->is_service)
    return findings;

  gw_stop_rules_check (settings, traits, findings);
  for (gsize i = 0; i < G_N_ELEMENTS (rules); i++)
    gw_findings_add (findings, rules[i](settings, traits));
  return findings;
}
