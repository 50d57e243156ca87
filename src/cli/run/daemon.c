/* SPDX-License-Identifier: MIT */

/* A start script that leaves its daemon looks just like a program that ends and leaves a helper,
 * such as an ssh-agent. Type=forking told the manager which it was, but under the wrapper both are
 * Type=notify. To take a daemon for a helper stops the service, while to take a helper for a daemon
 * only keeps the unit active. So we lean towards the daemon, except where that would also hold off
 * a restart. */

#include "run/daemon.h"

#include <string.h>

/* A process that is forked this shortly before the exit is the last thing that its parent did. */
constexpr GTimeSpan LAST_MOMENT = 500 * G_TIME_SPAN_MILLISECOND;

/* A daemon's parent may exit before the daemon has made its session. */
constexpr GTimeSpan SESSION_PATIENCE = 200 * G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan SESSION_PAUSE = 5 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  const GwRunContext *run;
  const GwDeparture *departure;
  GTimeSpan max_age; /* of a daemon, at the exit */
} Search;

/* Returns how long before the exit a daemon may have been forked, or 0 if none is expected. */
static GTimeSpan
departure_get_max_age (const GwDeparture *self, const GwRunContext *run)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (run->unit);

  if (!self->is_ready || self->had_rivals)
    return GRACEWELL_FOREVER;
  if (!self->may_be_launcher)
    return 0;

  /* A launcher that is given --ready-when may well wait for its daemon to answer too. */
  if (gw_own_unit_restarts_after_success (run->unit))
    return run->options->ready_when->len > 0 ? GW_DAEMON_START_TIME : LAST_MOMENT;
  if (settings != NULL && g_str_has_prefix (settings->type, "notify"))
    return GRACEWELL_FOREVER;
  return GW_DAEMON_START_TIME;
}

/* `nohup program &` makes no session. Type=forking allows that, and such a unit now waits for our
 * READY=1. */
static gboolean
search_allows_same_session (const Search *self)
{
  const GwRunContext *run = self->run;

  if (run->options->notify || self->max_age == 0)
    return FALSE;
  return !self->departure->is_ready || self->departure->had_rivals ||
         gw_uplink_is_ready_awaited (run->uplink);
}

/* A daemon may have made its session after we began to follow it, and its workers are in that. */
static gboolean
search_is_detached (const Search *self, const GwProcess *process)
{
  if (self->max_age == 0 && process->session == self->departure->pid)
    return FALSE;
  return process->session != self->departure->session;
}

/* A program may detach a copy of itself at any time, as in a live upgrade. */
static gboolean
search_allows_process (const Search *self, const GwProcess *process)
{
  GTimeSpan since_exit = g_get_monotonic_time () - self->departure->exited_at;
  GTimeSpan age = MAX (gw_process_get_age (process) - since_exit, 0);
  gboolean is_copy =
      strncmp (process->name, self->run->options->program.text, GW_PROCESS_NAME_MAX) == 0;

  if (is_copy && age < GW_DAEMON_START_TIME &&
      (search_is_detached (self, process) || age < LAST_MOMENT))
    return TRUE;
  return age < self->max_age;
}

/* Returns those that may be the daemon, oldest first, as an array of GwProcess. */
static GArray *
search_list_candidates (const Search *self)
{
  GArray *processes = gw_children_list_unattended (self->run->children);

  for (guint i = processes->len; i > 0; i--)
    if (!search_allows_process (self, &g_array_index (processes, GwProcess, i - 1)))
      g_array_remove_index (processes, i - 1);
  return processes;
}

/* Prefers the oldest that has left the session. Returns NULL if none will do yet. */
static const GwProcess *
search_choose_candidate (const Search *self, const GArray *candidates)
{
  for (guint i = 0; i < candidates->len; i++)
    if (search_is_detached (self, &g_array_index (candidates, GwProcess, i)))
      return &g_array_index (candidates, GwProcess, i);

  if (candidates->len > 0 && search_allows_same_session (self))
    return &g_array_index (candidates, GwProcess, 0);
  return NULL;
}

static guint
search_count_orphans (const Search *self, const GArray *candidates)
{
  GPid adopter = gw_children_get_ancestor (self->run->children);
  guint n_orphans = 0;

  for (guint i = 0; i < candidates->len; i++)
    n_orphans += g_array_index (candidates, GwProcess, i).parent == adopter;
  return n_orphans;
}

/* Returns whether there is a likely daemon, and then fills in @guess. It may block for a moment. */
gboolean
gw_daemon_guess (const GwRunContext *run, const GwDeparture *departure, GwGuess *guess)
{
  Search search = { run, departure, departure_get_max_age (departure, run) };
  gint64 deadline = g_get_monotonic_time () + SESSION_PATIENCE;

  while (TRUE)
    {
      g_autoptr (GArray) candidates = search_list_candidates (&search);
      const GwProcess *chosen = search_choose_candidate (&search, candidates);

      if (chosen != NULL)
        {
          *guess = (GwGuess){ *chosen, search_count_orphans (&search, candidates) > 1 };
          return TRUE;
        }

      if (candidates->len == 0 || g_get_monotonic_time () > deadline)
        return FALSE;
      g_usleep (SESSION_PAUSE);
    }
}
