/* SPDX-License-Identifier: MIT */

/* Compares a service's recent stops with today's TimeoutStopSec=.
 *
 * The manager gives that time to each step of a stop afresh: to each ExecStop=, to the program, and
 * to each ExecStopPost=. The journal has only their sum, so where several steps can be slow, all that
 * is sure is that the slowest took at least an equal share. */

#include "check/stop-timeout.h"

#include "audit/recent.h"
#include "manager/exec-stop.h"

#include <gracewell.h>

/* A stop is close to its timeout from this share of it on. */
constexpr double CLOSE_TO_TIMEOUT = 0.8;

/* The timeout that we propose is this many times the slowest stop. */
constexpr int HEADROOM = 3;

typedef struct
{
  GTimeSpan duration; /* or -1 if it is not known */
  gboolean was_cut;
} Stop;

/* Whether it has ended, in a stop that the manager timed. It does not time a predecessor's. */
static gboolean
run_has_timed_stop (const GwRecentRun *run)
{
  return (run->stop_usec >= 0 || run->stop_was_cut) && g_strcmp0 (run->trigger, "upgrade") != 0 &&
         !g_str_equal (run->verdict, "stopping");
}

guint
gw_stop_timeout_count_stops (GArray *runs)
{
  guint count = 0;

  for (guint i = 0; i < runs->len; i++)
    count += run_has_timed_stop (&g_array_index (runs, GwRecentRun, i));
  return count;
}

/* The manager does not log the beginning of a stop that lands on a start, as that of a running
 * oneshot does. If such a stop was cut, it took the timeout of that day, which is today's unless
 * the unit has been edited. */
static Stop
run_get_stop (const GwRecentRun *run, const GwService *service)
{
  GTimeSpan timeout = service->settings->stop_timeout;

  if (run->stop_usec < 0 && service->edited_realtime < run->ended_realtime &&
      timeout != GW_UNIT_INFINITY)
    return (Stop){ timeout, run->stop_was_cut };
  return (Stop){ run->stop_usec, run->stop_was_cut };
}

static gboolean
is_close_to_timeout (const GwUnitSettings *unit, GTimeSpan duration)
{
  return duration >= CLOSE_TO_TIMEOUT * unit->stop_timeout;
}

/* Returns the slowest of the stops that came close to the timeout, one that was cut before others. */
static Stop
find_worst_stop (const GwService *service, GArray *runs)
{
  Stop worst = { -1, FALSE };

  for (guint i = 0; i < runs->len; i++)
    {
      const GwRecentRun *run = &g_array_index (runs, GwRecentRun, i);
      Stop stop = run_get_stop (run, service);

      if (!run_has_timed_stop (run) || !is_close_to_timeout (service->settings, stop.duration))
        continue;
      if (stop.was_cut > worst.was_cut ||
          (stop.was_cut == worst.was_cut && stop.duration > worst.duration))
        worst = stop;
    }
  return worst;
}

static guint
count_slow_steps (const GwService *service)
{
  const GwUnitSettings *unit = service->settings;
  gboolean has_program = !g_str_equal (unit->type, "oneshot");
  guint count = gw_stop_lines_count_slow (unit, unit->exec_stop) + has_program +
                gw_stop_lines_count_slow (unit, unit->exec_stop_post);

  return MAX (count, 1);
}

static char *
propose_timeout (GTimeSpan slowest)
{
  GTimeSpan wanted = HEADROOM * MIN (slowest, G_TIME_SPAN_DAY);

  if (wanted > G_TIME_SPAN_MINUTE)
    return g_strdup_printf ("%dmin", (int) ((wanted - 1) / G_TIME_SPAN_MINUTE + 1));
  return g_strdup_printf ("%ds", (int) ((wanted - 1) / G_TIME_SPAN_SECOND + 1));
}

/* Returns NULL if no stop came close. @runs are the service's GwRecentRun. */
GwFinding *
gw_stop_timeout_check (const GwService *service, GwTrait traits, GArray *runs)
{
  static const char rule[] = "stop-timeout";
  const GwUnitSettings *unit = service->settings;
  Stop stop = find_worst_stop (service, runs);

  if (stop.duration < 0)
    return NULL;

  g_autofree char *took = gracewell_time_span_to_string (stop.duration);
  g_autofree char *limit = gracewell_time_span_to_string (unit->stop_timeout);
  g_autofree char *longer = propose_timeout (stop.duration);
  g_autofree char *drop_in = g_strdup_printf ("[Service]\nTimeoutStopSec=%s\n", longer);

  if (stop.was_cut)
    return gw_finding_new (rule, TRUE, drop_in,
                           "A recent stop was cut short after %s, and TimeoutStopSec= is %s. If "
                           "the cleanup was only slow, raise it. If it hung, 'gracewell audit' "
                           "names the culprit.",
                           took, limit);
  if (!is_close_to_timeout (unit, stop.duration / count_slow_steps (service)))
    return gw_finding_new (rule, FALSE, drop_in,
                           "A recent stop took %s in all. Each ExecStop=, the program and each "
                           "ExecStopPost= get a TimeoutStopSec= of %s. If one of them took most of "
                           "the time, raise it.",
                           took, limit);
  if ((traits & GW_TRAIT_LIBRARY) && unit->notify_access != GW_NOTIFY_ACCESS_NONE)
    return gw_finding_new (rule, FALSE, drop_in,
                           "A recent stop took %s, and TimeoutStopSec= is %s. The program asks for "
                           "more time, but a daemon-reload during the stop can take that away. "
                           "Raise it.",
                           took, limit);
  return gw_finding_new (rule, TRUE, drop_in,
                         "A recent stop took %s, and TimeoutStopSec= is %s, so one that is a "
                         "little slower is killed in its cleanup. Raise it.",
                         took, limit);
}
