/* SPDX-License-Identifier: MIT */

/* Works out what a service's program needs, which the library knows at first hand: from its records
 * in the journal, from ExecStart=, and from its processes if it is running. */

#include "check/traits.h"

#include "audit/recent.h"
#include "check/processes.h"
#include "check/start-script.h"
#include "manager/unit-commands.h"

#include <signal.h>

/* The program may have recorded these, but they can have been mended since. */
#define PASSING_TRAITS (GW_TRAIT_BEHIND_SCRIPT | GW_TRAIT_STORE_FULL | GW_TRAIT_WRAPPER_HOOKS)

/* Returns what the present or last run has recorded, or 0 if it did not use the library. A successor
 * that never took over does not speak for the service. */
static GwTrait
find_in_latest_run (GArray *runs)
{
  for (guint i = runs->len; i-- > 0;)
    {
      const GwRecentRun *run = &g_array_index (runs, GwRecentRun, i);

      if (!run->is_failed_upgrade)
        return gw_traits_from_string (run->traits ?: "") |
               (run->uses_library ? GW_TRAIT_LIBRARY : 0);
    }
  return 0;
}

static GwTrait
find_in_journal (GArray *runs, GwTrait recorded)
{
  GwTrait traits = recorded & ~PASSING_TRAITS;

  for (guint i = 0; i < runs->len; i++)
    if (g_array_index (runs, GwRecentRun, i).start_refused)
      traits |= GW_TRAIT_START_REFUSED;
  return traits;
}

static GwTrait
find_in_wrapper_options (const GwUnitSettings *unit)
{
  if (gw_unit_has_wrapper_option (unit, "before-stop|stop-delay|signal"))
    return GW_TRAIT_LIBRARY | GW_TRAIT_WRAPPER_HOOKS;
  return gw_unit_runs_wrapper (unit) ? GW_TRAIT_LIBRARY : 0;
}

/* A script with a trap for the stop signal is taken to pass it on. A shell catches SIGINT by
 * itself. */
static GwTrait
find_in_running_script (const GwUnitSettings *unit)
{
  g_autofree char *program = gw_process_dup_program (unit->main_pid);
  int stop_signal = unit->kill_signal == SIGINT ? SIGTERM : unit->kill_signal;

  if (!gw_command_is_shell ((char *[]){ program, NULL }))
    return 0;

  g_autofree char *child = gw_process_dup_child_name (unit->main_pid);

  if (child == NULL)
    return 0;
  if (!gw_process_catches (unit->main_pid, stop_signal))
    return GW_TRAIT_BEHIND_SCRIPT;

  GwStartScript script = gw_start_script_read (unit);

  return script.traps_exit ? script.trait : 0;
}

/* Where the text leaves doubt, the library's record of the last run settles it. */
static GwTrait
find_in_stopped_script (const GwUnitSettings *unit, GwTrait recorded)
{
  if (g_str_equal (unit->type, "forking") || unit->remain_after_exit)
    return 0;

  GwTrait trait = gw_start_script_read (unit).trait;

  if (trait == GW_TRAIT_PERHAPS_BEHIND_SCRIPT && (recorded & GW_TRAIT_LIBRARY))
    return recorded & GW_TRAIT_BEHIND_SCRIPT;
  return trait;
}

/* A job is often a script of several steps, none of which could be an exec. */
static GwTrait
find_in_script (const GwUnitSettings *unit, GwTrait recorded)
{
  if (g_str_equal (unit->type, "oneshot"))
    return 0;
  if (unit->main_pid == 0)
    return find_in_stopped_script (unit, recorded);
  return find_in_running_script (unit);
}

/* The libraries count for a service whose start is older than the journal. */
static GwTrait
find_in_main_process (pid_t pid, GHashTable *tcp_listeners)
{
  GwTrait traits = 0;

  if (gw_process_has_socket (pid, tcp_listeners))
    traits |= GW_TRAIT_LISTENS;
  if (!gw_process_has_library (pid, "libgracewell-1.so"))
    return traits;
  if (gw_process_has_library (pid, "libgracewell-soup-1.so"))
    traits |= GW_TRAIT_SERVER;
  return traits | GW_TRAIT_LIBRARY;
}

/* Only the library knows that something did not fit. Otherwise we know that no more would, which is
 * no surprise if the unit asks for a single place. */
static GwTrait
find_in_store (const GwUnitSettings *unit, GwTrait recorded)
{
  if (unit->store_count < unit->store_max)
    return 0;
  if (recorded & GW_TRAIT_STORE_FULL)
    return GW_TRAIT_STORE_FULL;
  return unit->store_max > 1 ? GW_TRAIT_STORE_AT_LIMIT : 0;
}

GwTrait
gw_traits_find (const GwUnitSettings *unit, GArray *recent_runs, GHashTable *tcp_listeners)
{
  GwTrait recorded = find_in_latest_run (recent_runs);
  GwTrait traits = find_in_journal (recent_runs, recorded) | find_in_wrapper_options (unit);

  if (unit->main_pid != 0)
    traits |= find_in_main_process (unit->main_pid, tcp_listeners);
  return traits | find_in_script (unit, recorded) | find_in_store (unit, recorded);
}
