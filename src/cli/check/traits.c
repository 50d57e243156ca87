/* SPDX-License-Identifier: MIT */

/* Works out what a service's program needs, which the library knows at first hand: from its records
 * in the journal, from ExecStart=, and from its processes if it is running. */

#include "check/traits.h"

#include "audit/recent.h"
#include "check/processes.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>

#define MAX_SCRIPT_SIZE (256 * 1024)
#define SHELL_PATTERN "\\b(a|ba|da|k|mk|z)?sh"

/* The program may have recorded these, but they can have been mended since. */
#define PASSING_TRAITS (GW_TRAIT_BEHIND_SCRIPT | GW_TRAIT_STORE_FULL | GW_TRAIT_WRAPPER_HOOKS)

static GwTrait
find_in_journal (GArray *runs)
{
  GwTrait traits = 0;

  if (runs->len == 0)
    return 0;

  for (guint i = 0; i < runs->len; i++)
    if (g_array_index (runs, GwRecentRun, i).start_refused)
      traits |= GW_TRAIT_START_REFUSED;

  const GwRecentRun *latest = &g_array_index (runs, GwRecentRun, runs->len - 1);

  if (latest->uses_library)
    traits |= GW_TRAIT_LIBRARY;
  if (latest->traits != NULL)
    traits |= gw_traits_from_string (latest->traits) & ~PASSING_TRAITS;
  return traits;
}

static GwTrait
find_in_wrapper_options (const GwUnitSettings *unit)
{
  if (!gw_unit_runs_wrapper (unit))
    return 0;

  for (char **word = unit->exec_start->pdata[0]; *word != NULL && !g_str_equal (*word, "--");
       word++)
    if (g_regex_match_simple ("^--(before-stop|stop-delay|signal)(=|$)", *word, G_REGEX_RAW, 0))
      return GW_TRAIT_LIBRARY | GW_TRAIT_WRAPPER_HOOKS;
  return GW_TRAIT_LIBRARY;
}

/* A script with a trap is taken to pass the signal on. A shell catches SIGINT by itself. */
static gboolean
is_waiting_script (const GwUnitSettings *unit)
{
  g_autofree char *program = gw_process_dup_program (unit->main_pid);
  int stop_signal = unit->kill_signal == SIGINT ? SIGTERM : unit->kill_signal;

  if (!g_regex_match_simple ("(^|/)" SHELL_PATTERN "$", program, G_REGEX_RAW, 0) ||
      gw_process_catches (unit->main_pid, stop_signal))
    return FALSE;

  g_autofree char *child = gw_process_dup_child_name (unit->main_pid);

  return child != NULL;
}

/* For a service that is not running: a shell script that never says "exec" or "trap". */
static gboolean
will_be_waiting_script (const GwUnitSettings *unit)
{
  g_autofree char *text = NULL;
  GStatBuf file;

  if (unit->exec_start->len == 0 || g_str_equal (unit->type, "forking") || unit->remain_after_exit)
    return FALSE;

  char **words = unit->exec_start->pdata[0];

  if (g_stat (words[0], &file) < 0 || !S_ISREG (file.st_mode) || file.st_size > MAX_SCRIPT_SIZE ||
      !g_file_get_contents (words[0], &text, NULL, NULL))
    return FALSE;
  return g_regex_match_simple ("^#!.*" SHELL_PATTERN "\\b", text, G_REGEX_RAW, 0) &&
         !g_regex_match_simple ("^[^#\n]*\\b(exec|trap)\\b", text, G_REGEX_RAW | G_REGEX_MULTILINE,
                                0);
}

/* A job is often a script of several steps, none of which could be an exec. */
static gboolean
is_behind_script (const GwUnitSettings *unit)
{
  if (g_str_equal (unit->type, "oneshot"))
    return FALSE;
  if (unit->main_pid == 0)
    return will_be_waiting_script (unit);
  return is_waiting_script (unit);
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
find_in_store (const GwUnitSettings *unit, GArray *runs)
{
  if (unit->store_count < unit->store_max)
    return 0;

  for (guint i = 0; i < runs->len; i++)
    if (gw_traits_from_string (g_array_index (runs, GwRecentRun, i).traits ?: "") &
        GW_TRAIT_STORE_FULL)
      return GW_TRAIT_STORE_FULL;
  return unit->store_max > 1 ? GW_TRAIT_STORE_AT_LIMIT : 0;
}

GwTrait
gw_traits_find (const GwUnitSettings *unit, GArray *recent_runs, GHashTable *tcp_listeners)
{
  GwTrait traits = find_in_journal (recent_runs) | find_in_wrapper_options (unit);

  if (unit->main_pid != 0)
    traits |= find_in_main_process (unit->main_pid, tcp_listeners);
  if (is_behind_script (unit))
    traits |= GW_TRAIT_BEHIND_SCRIPT;
  return traits | find_in_store (unit, recent_runs);
}
