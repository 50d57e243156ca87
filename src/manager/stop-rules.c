/* SPDX-License-Identifier: MIT */

/* The rules on how a stop reaches the program: which processes get which signal, and who waits.
 *
 * A drop-in must do no harm if the rule has misjudged the unit. So a guess at what an ExecStop= does
 * gets none that depends on the guess, and none removes a line that has other work to do. */

#include "manager/stop-rules.h"

#include "base/signal-name.h"
#include "manager/exec-stop.h"
#include "manager/unit-commands.h"

#include <signal.h>

#define FAULT TRUE
#define SUGGESTION FALSE

#define NEEDS_MIXED_MODE (GW_TRAIT_CHILDREN | GW_TRAIT_WRAPPER_HOOKS)
#define ANY_SCRIPT (GW_TRAIT_BEHIND_SCRIPT | GW_TRAIT_PERHAPS_BEHIND_SCRIPT)

/* The wait that we propose gives up after this much of TimeoutStopSec=. */
constexpr int WAIT_PERCENT = 90;

static const char signal_all[] = "[Service]\nKillMode=control-group\n";

/* Whether ExecStop= may stop the program in good order, or would with a wait added. If not, it is
 * for KillMode= and KillSignal= to do that. */
static gboolean
exec_stop_takes_charge (const GwExecStop *stop)
{
  if (stop->outcome.effect == GW_STOP_EFFECT_SIGNALS)
    return gw_stop_command_begins_stop (&stop->outcome);
  return stop->outcome.effect == GW_STOP_EFFECT_UNKNOWN;
}

static GwFinding *
check_start_script (const GwUnitSettings *unit, GwTrait traits, const GwExecStop *stop)
{
  static const char rule[] = "start-script";
  static const char cure[] = "Begin the script's line that starts the program with \"exec\", and "
                             "keep it out of a pipeline.";
  gboolean is_sure = (traits & GW_TRAIT_BEHIND_SCRIPT) != 0;
  const char *cause = "The main process is a script that starts the program without exec.";

  if (!(traits & ANY_SCRIPT))
    return NULL;
  if (!is_sure)
    cause = "The main process seems to be a script that starts a program without exec.";

  /* Such a unit may stop its program by other means than a signal to the script. */
  if (stop->outcome.effect == GW_STOP_EFFECT_UNKNOWN && !(traits & GW_TRAIT_LIBRARY))
    return NULL;

  if (traits & NEEDS_MIXED_MODE)
    return gw_finding_new (rule, is_sure, NULL,
                           "%s No KillMode= can then signal the program alone, so it cannot stop "
                           "its children in order. %s",
                           cause, cure);
  if (unit->kill_mode == GW_KILL_MODE_MIXED)
    return gw_finding_new (rule, is_sure, signal_all,
                           "%s With KillMode=mixed only the script is asked to stop, and the "
                           "program is then killed before any cleanup. %s",
                           cause, cure);
  if (unit->kill_mode == GW_KILL_MODE_PROCESS)
    return gw_finding_new (rule, is_sure, signal_all,
                           "%s With KillMode=process only the script is stopped, and the program "
                           "runs on. %s",
                           cause, cure);
  if (!is_sure)
    return NULL;
  return gw_finding_new (rule, SUGGESTION, NULL,
                         "%s The manager sees the script's exit status, not the program's, and "
                         "signals the program a second time when the script ends. %s",
                         cause, cure);
}

/* A unit without default dependencies may be meant to outlive the shutdown, as RAID monitors are. */
static gboolean
is_never_stopped (const GwUnitSettings *unit, const GwExecStop *stop)
{
  return unit->kill_mode == GW_KILL_MODE_NONE && !exec_stop_takes_charge (stop) &&
         unit->default_dependencies && !g_str_equal (unit->type, "oneshot");
}

static GwFinding *
check_kill_mode (const GwUnitSettings *unit, GwTrait traits, const GwExecStop *stop)
{
  static const char rule[] = "kill-mode";
  static const char mixed[] = "[Service]\nKillMode=mixed\n";
  static const char no_stop[] = "With KillMode=none the manager neither signals the program nor "
                                "waits for it, and no ExecStop= does that in its place.";

  if (is_never_stopped (unit, stop) && (traits & ANY_SCRIPT))
    return gw_finding_new (rule, FAULT, signal_all, "%s Set KillMode=control-group.", no_stop);
  if (is_never_stopped (unit, stop))
    return gw_finding_new (rule, FAULT, mixed, "%s Set KillMode=mixed.", no_stop);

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
check_kill_signal (const GwUnitSettings *unit, GwTrait traits, const GwExecStop *stop)
{
  static const char rule[] = "kill-signal";
  gboolean has_cleanup = (traits & GW_TRAIT_LIBRARY) != 0;

  if (exec_stop_takes_charge (stop) || unit->kill_mode == GW_KILL_MODE_NONE)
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

/* Whether an ExecStop= may stop the program before `gracewell run` knows of the stop. */
static gboolean
may_bypass_wrapper (const GwUnitSettings *unit, const GwExecStop *stop)
{
  return stop->first.line != NULL && stop->first.target != GW_STOP_TARGET_MAIN &&
         gw_unit_has_wrapper_option (unit, "before-stop|stop-delay");
}

/* Under the wrapper the unit has no PIDFile=, so a file with a PID is taken for the program's. */
static gboolean
surely_bypasses_wrapper (const GwUnitSettings *unit, const GwExecStop *stop)
{
  GwStopCommand command = stop->first;

  if (command.target == GW_STOP_TARGET_PID_FILE)
    command.target = GW_STOP_TARGET_PROGRAM;
  return may_bypass_wrapper (unit, stop) && gw_stop_command_begins_stop (&command);
}

/* Returns a drop-in that removes ExecStop= and has the manager send its signal, or NULL. */
static char *
propose_removal (const GwUnitSettings *unit, const GwExecStop *stop)
{
  if (stop->has_other_work)
    return NULL;

  GString *text = g_string_new ("[Service]\nExecStop=\n");
  g_autofree char *name = gw_signal_to_string (stop->first.signal);

  if (stop->first.signal == SIGKILL)
    return g_string_free (text, FALSE);

  if (stop->first.signal != unit->kill_signal)
    g_string_append_printf (text, "KillSignal=%s\n", name);
  if (unit->kill_mode == GW_KILL_MODE_NONE)
    g_string_append (text, "KillMode=mixed\n");
  return g_string_free (text, FALSE);
}

static GwFinding *
check_bypassed_hooks (const GwUnitSettings *unit, GwTrait traits, const GwExecStop *stop)
{
  static const char rule[] = "bypassed-hooks";
  static const char loss[] = "gracewell run learns of the stop too late for --before-stop and "
                             "--stop-delay";

  if (!may_bypass_wrapper (unit, stop))
    return NULL;

  g_autofree char *line = g_strjoinv (" ", stop->first.line);

  if (!surely_bypasses_wrapper (unit, stop))
    return gw_finding_new (rule, SUGGESTION, NULL,
                           "If ExecStop=%s stops the program, %s. In that case, remove it.", line,
                           loss);

  g_autofree char *drop_in = propose_removal (unit, stop);

  return gw_finding_new (rule, FAULT, drop_in,
                         "ExecStop=%s stops the program itself, so %s. Remove that command, and "
                         "let KillSignal= name the signal.",
                         line, loss);
}

/* Returns a drop-in that waits for the main process, or NULL for a unit that has none by then. The
 * wait is bounded, so that the stop does not fail if the program outlives the signal after all. */
static char *
propose_wait (const GwUnitSettings *unit)
{
  GTimeSpan patience = MIN (unit->stop_timeout, G_TIME_SPAN_DAY) * WAIT_PERCENT / 100;
  char seconds[G_ASCII_DTOSTR_BUF_SIZE];

  if (g_str_equal (unit->type, "oneshot"))
    return NULL;

  g_ascii_formatd (seconds, sizeof seconds, "%g", (double) patience / G_TIME_SPAN_SECOND);
  return g_strdup_printf ("[Service]\nExecStop=-timeout %s sh -c "
                          "'while kill -0 \"$$MAINPID\" 2>/dev/null; do sleep 0.1; done'\n",
                          seconds);
}

/* The manager sends KillSignal= as soon as the last ExecStop= has returned. */
static GwFinding *
check_missing_wait (const GwUnitSettings *unit, GwTrait traits, const GwStopCommand *command)
{
  static const char rule[] = "exec-stop";
  g_autofree char *line = g_strjoinv (" ", command->line);
  g_autofree char *next = gw_signal_to_string (unit->kill_signal);
  g_autofree char *add_wait = propose_wait (unit);
  gboolean is_sure = gw_stop_command_begins_stop (command);
  gboolean is_to_main = command->target == GW_STOP_TARGET_MAIN;

  if (is_sure && unit->kill_mode == GW_KILL_MODE_NONE)
    return gw_finding_new (rule, FAULT, add_wait,
                           "ExecStop=%s does not wait, and with KillMode=none neither does the "
                           "manager, so a shutdown cuts the cleanup short. Add an ExecStop= that "
                           "waits.",
                           line);

  /* A further signal does not hurry the library's stop, but the wrapper passes signals on. */
  if ((traits & GW_TRAIT_LIBRARY) && !gw_unit_runs_wrapper (unit) && unit->kill_signal != SIGKILL)
    return NULL;

  if (!is_sure && (!is_to_main || unit->kill_mode == GW_KILL_MODE_NONE))
    return NULL;
  if (!is_sure)
    return gw_finding_new (rule, SUGGESTION, NULL,
                           "ExecStop=%s does not wait, so %s follows at once. If the line's signal "
                           "is the one that stops the program, remove the line and give that "
                           "signal as KillSignal=.",
                           line, next);
  if (command->signal == unit->kill_signal)
    return gw_finding_new (rule, SUGGESTION, add_wait,
                           "ExecStop=%s does not wait, so a second %s follows at once, which some "
                           "programs take as an order to skip their cleanup. Remove the line, or "
                           "add an ExecStop= that waits.",
                           line, next);
  return gw_finding_new (rule, is_to_main || unit->kill_signal == SIGKILL, add_wait,
                         "ExecStop=%s does not wait, so %s follows at once and interrupts the stop "
                         "that it began. Add an ExecStop= that waits.",
                         line, next);
}

static GwFinding *
check_exec_stop (const GwUnitSettings *unit, GwTrait traits, const GwExecStop *stop)
{
  /* That rule's advice is to remove the line. */
  if (surely_bypasses_wrapper (unit, stop))
    return NULL;

  if (stop->outcome.effect == GW_STOP_EFFECT_SIGNALS)
    return check_missing_wait (unit, traits, &stop->outcome);
  if (stop->outcome.effect != GW_STOP_EFFECT_KILLS)
    return NULL;

  g_autofree char *line = g_strjoinv (" ", stop->outcome.line);
  g_autofree char *drop_in = propose_removal (unit, stop);

  return gw_finding_new ("exec-stop", FAULT, drop_in,
                         "ExecStop=%s kills the program before any cleanup. Remove that command: "
                         "the manager kills what is left after TimeoutStopSec=.",
                         line);
}

void
gw_stop_rules_check (const GwUnitSettings *unit, GwTrait traits, GPtrArray *findings)
{
  static GwFinding *(*const rules[]) (const GwUnitSettings *, GwTrait, const GwExecStop *) = {
    check_start_script, check_kill_mode, check_kill_signal, check_exec_stop, check_bypassed_hooks,
  };
  GwExecStop stop = gw_exec_stop_classify (unit, (traits & GW_TRAIT_BEHIND_SCRIPT) != 0);

  for (gsize i = 0; i < G_N_ELEMENTS (rules); i++)
    gw_findings_add (findings, rules[i](unit, traits, &stop));
}
