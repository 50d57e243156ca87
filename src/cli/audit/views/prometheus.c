/* SPDX-License-Identifier: MIT */

/* Summaries in the text format that the node exporter's textfile collector reads. All are gauges,
 * since a count falls when old runs drop out of the journal or of --since. */

#include "audit/views/views.h"

typedef enum
{
  METRIC_LAST_CLEAN,
  METRIC_LAST_END,
  METRIC_LAST_STOP,
  METRIC_MEDIAN_STOP,
  METRIC_LONGEST_STOP,
  METRIC_STOPPING,
  METRIC_KILLED,
  METRIC_LEFT,
  METRIC_FAILED_RELOADS,
  N_METRICS
} Metric;

static const struct
{
  const char *name;
  const char *help;
} metrics[N_METRICS] = {
  { "gracewell_last_run_clean", "Whether the last run that ended was clean." },
  { "gracewell_last_run_end_timestamp_seconds", "When the last run ended." },
  { "gracewell_last_stop_duration_seconds", "How long the stop of the last run took." },
  { "gracewell_median_stop_duration_seconds", "The median time of a stop." },
  { "gracewell_longest_stop_duration_seconds", "The longest time of a stop." },
  { "gracewell_stopping_seconds", "How long a stop that is under way has taken so far, or 0." },
  { "gracewell_killed_processes", "Processes that were killed in stops." },
  { "gracewell_left_processes", "Processes that stops left running." },
  { "gracewell_failed_reloads", "Reloads and upgrades that failed." },
};

/* Returns a count, or a time in microseconds; or GW_NONE for no sample. */
static gint64
summary_get_value (const GwSummary *summary, Metric metric)
{
  const GwRun *last = summary->last_ended;

  if (metric <= METRIC_LAST_STOP && last == NULL)
    return GW_NONE;

  switch (metric)
    {
    case METRIC_LAST_CLEAN:
      return last->verdict == GW_VERDICT_CLEAN;
    case METRIC_LAST_END:
      return last->last->realtime;
    case METRIC_LAST_STOP:
      return last->stop_usec;
    case METRIC_MEDIAN_STOP:
      return summary->spread.median;
    case METRIC_LONGEST_STOP:
      return summary->spread.longest;
    case METRIC_STOPPING:
      return MAX (summary->stopping_usec, 0);
    case METRIC_KILLED:
      return summary->n_killed;
    case METRIC_LEFT:
      return summary->n_left;
    default:
      return summary->n_failed_reloads;
    }
}

static void
text_add_header (GString *text, const char *name, const char *help)
{
  g_string_append_printf (text, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

/* Leaves the braces open. A unit's name is printable, so it has no newline to escape. */
static void
text_begin_sample (GString *text, const char *name, const GwSummary *summary)
{
  g_string_append_printf (text, "%s{unit=\"", name);
  for (const char *next = summary->family; *next != '\0'; next++)
    {
      if (*next == '\\' || *next == '"')
        g_string_append_c (text, '\\');
      g_string_append_c (text, *next);
    }
  g_string_append_c (text, '"');
  if (summary->owner != GW_NONE)
    g_string_append_printf (text, ",uid=\"%" G_GINT64_FORMAT "\"", summary->owner);
}

static void
text_add_metric (GString *text, Metric metric, GPtrArray *summaries)
{
  const char *name = metrics[metric].name;

  text_add_header (text, name, metrics[metric].help);
  for (guint i = 0; i < summaries->len; i++)
    {
      gint64 value = summary_get_value (summaries->pdata[i], metric);

      if (value == GW_NONE)
        continue;
      text_begin_sample (text, name, summaries->pdata[i]);
      if (g_str_has_suffix (name, "_seconds"))
        g_string_append_printf (text, "} %" G_GINT64_FORMAT ".%06d\n", value / G_USEC_PER_SEC,
                                (int) (value % G_USEC_PER_SEC));
      else
        g_string_append_printf (text, "} %" G_GINT64_FORMAT "\n", value);
    }
}

/* Every verdict has a sample, so that the first run with it shows as a rise from 0. */
static void
text_add_runs (GString *text, GPtrArray *summaries)
{
  text_add_header (text, "gracewell_runs", "Runs in the journal, by verdict.");
  for (guint i = 0; i < summaries->len; i++)
    for (GwVerdict verdict = 0; verdict < GW_N_VERDICTS; verdict++)
      {
        const GwSummary *summary = summaries->pdata[i];

        text_begin_sample (text, "gracewell_runs", summary);
        g_string_append_printf (text, ",verdict=\"%s\"} %u\n", gw_verdict_names[verdict],
                                summary->verdicts[verdict]);
      }
}

void
gw_view_prometheus (GString *text, GPtrArray *summaries, gboolean is_whole)
{
  text_add_header (text, "gracewell_journal_readable", "Whether all of the journal could be read.");
  g_string_append_printf (text, "gracewell_journal_readable %d\n", is_whole);
  text_add_runs (text, summaries);
  for (Metric metric = 0; metric < N_METRICS; metric++)
    text_add_metric (text, metric, summaries);
}
