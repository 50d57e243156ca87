/* SPDX-License-Identifier: MIT */

/* One run in detail: the facts, the timelines of its hooks, and its last log lines. */

#include "audit/journal/manager-lines.h"
#include "audit/runs/process-exit.h"
#include "audit/views/views.h"

/* How many processes, failed reloads or warnings are shown. The JSON has them all. */
constexpr int MOST_ITEMS = 10;

static void page_add_fact (GwPage *page, const char *label, const char *format, ...)
    G_GNUC_PRINTF (3, 4);

/* Starts a line, which page_extend_fact() can add to. */
static void
page_add_fact (GwPage *page, const char *label, const char *format, ...)
{
  va_list arguments;

  g_string_append_printf (page->text, "\n%12s: ", label);
  va_start (arguments, format);
  g_string_append_vprintf (page->text, format, arguments);
  va_end (arguments);
}

/* Adds @value between two texts, unless it is NULL. */
static void
page_extend_fact (GwPage *page, const char *before, const char *value, const char *after)
{
  if (value != NULL)
    g_string_append_printf (page->text, "%s%s%s", before, value, after);
}

static void
page_add_identity (GwPage *page, const GwRun *run)
{
  g_autofree char *pid = gw_format_number (run->pid);
  g_autofree char *predecessor = gw_format_number (run->predecessor_pid);

  page_add_fact (page, "Invocation", "%s", SD_ID128_TO_STRING (run->key.invocation));
  page_extend_fact (page, " on ", run->host, "");
  if (run->key.owner != GW_NONE)
    page_add_fact (page, "User", "%" G_GINT64_FORMAT, run->key.owner);
  if (pid != NULL && (predecessor != NULL || !run->is_watched))
    {
      page_add_fact (page, "Instance", "PID %s", pid);
      page_extend_fact (page, ", started by an upgrade of PID ", predecessor, "");
    }
}

static void
page_add_times (GwPage *page, const GwRun *run)
{
  g_autofree char *ready = gw_format_span (gw_record_number (run->ready, GW_FIELD_DURATION));
  g_autofree char *last = gw_page_format_time (page, run->last->realtime, TRUE);
  g_autofree char *stop = gw_format_span (run->stop_usec);
  g_autofree char *so_far = gw_format_span (run->stopping_usec);
  g_autofree char *deadline = gw_format_span (gw_record_number (run->cause, GW_FIELD_DEADLINE));

  if (run->first != NULL)
    {
      g_autofree char *started = gw_page_format_time (page, run->first->realtime, TRUE);

      page_add_fact (page, "Started", "%s", started);
      page_extend_fact (page, ", ready after ", ready, "");
    }
  page_add_fact (page, run->end != NULL && gw_run_has_ended (run) ? "Ended" : "Last record", "%s",
                 last);
  page_extend_fact (page, ", after a stop of ", stop, "");
  if (so_far != NULL)
    page_add_fact (page, "Stopping", "for %s so far", so_far);
  page_extend_fact (page, " (deadline ", deadline, ")");
}

static void
page_add_cause (GwPage *page, const GwRun *run)
{
  const char *pid = gw_record_text (run->cause, GW_FIELD_SENDER_PID);
  const char *detail = gw_record_text (run->cause, GW_FIELD_SIGNAL);

  if (detail == NULL)
    detail = gw_record_text (run->cause, GW_FIELD_DETAIL);
  if (run->trigger != NULL)
    page_add_fact (page, "Trigger", "%s", run->trigger);
  if (run->reason != NULL)
    {
      page_add_fact (page, "Reason", "%s", run->reason);
      page_extend_fact (page, ": ", detail, "");
    }
  if (pid != NULL)
    {
      page_add_fact (page, "Sender", "PID %s", pid);
      page_extend_fact (page, " (", gw_record_text (run->cause, GW_FIELD_SENDER_COMM), ")");
      page_extend_fact (page, ", UID ", gw_record_text (run->cause, GW_FIELD_SENDER_UID), "");
    }
}

static const char *
run_explain_unknown (const GwRun *run)
{
  if (run->end == NULL)
    return "the journal holds no record of its end";
  if (run->latest != NULL && run->exit == NULL)
    return "it ended with no exit record, so its cleanup may not have finished";
  return "the manager's result is not in the journal";
}

static void
page_add_library_result (GwPage *page, const GwRun *run)
{
  const char *hook = gw_run_find_culprit_hook (run);

  if (hook != NULL)
    page_add_fact (page, "Culprit", "%s", hook);
  if (hook != NULL && run->exit == NULL)
    g_string_append (page->text, gw_run_has_ended (run) ? ", which was still running"
                                                        : ", which is still running");
  if (gw_run_get_error (run) != NULL)
    page_add_fact (page, "Error", "%s", gw_run_get_error (run));
  if (run->exit == NULL)
    return;

  page_add_fact (page, "Exit record", "%s", gw_record_text (run->exit, GW_FIELD_OUTCOME) ?: "?");
  page_extend_fact (page, ", status ", gw_record_text (run->exit, GW_FIELD_STATUS), "");
  page_extend_fact (page, ", ", gw_record_text (run->exit, GW_FIELD_EXIT_SIGNAL), "");
  if (run->stuck != NULL && run->stuck->kind == GW_KIND_EXIT_STUCK)
    g_string_append (page->text, ", but the process then did not end");
}

static void
page_add_processes (GwPage *page, const char *label, GArray *processes)
{
  for (guint i = 0; i < MIN (processes->len, MOST_ITEMS); i++)
    {
      const GwProcess *process = &g_array_index (processes, GwProcess, i);
      g_autofree char *pid = gw_format_number (process->pid);

      if (i == 0)
        page_add_fact (page, label, "%s", process->name);
      else
        page_extend_fact (page, ", ", process->name, "");
      page_extend_fact (page, " (PID ", pid, ")");
    }
  if (processes->len > MOST_ITEMS)
    g_string_append_printf (page->text, " and %u more", processes->len - MOST_ITEMS);
}

static void
page_add_manager_result (GwPage *page, const GwRun *run)
{
  const GwManagerView *manager = &run->manager;
  g_autofree char *process_exit = gw_process_exit_describe (manager->process_exit);
  const char *result = gw_run_get_result (run);

  if (result == NULL && gw_record_is (manager->stopped, GW_FIELD_JOB_RESULT, "failed"))
    result = "the stop failed";
  if (result != NULL)
    {
      page_add_fact (page, "Manager", "%s", result);
      page_extend_fact (page, ", ", process_exit, "");
      if (manager->out_of_memory != NULL)
        g_string_append (page->text, ", out of memory");
    }
  if (manager->limit != NULL)
    page_add_fact (page, "Limit", "%s= (%s)", manager->limit->limit,
                   gw_manager_line_get_text (manager->limit));
  if (manager->obstacle != NULL && run->verdict != GW_VERDICT_CLEAN &&
      run->verdict != GW_VERDICT_RUNNING)
    page_add_fact (page, "Trouble", "%s", gw_manager_line_get_text (manager->obstacle));
  if (manager->trouble != NULL)
    page_add_fact (page, "Trouble", "%s", gw_manager_line_get_text (manager->trouble));
  page_add_processes (page, "Killed", run->killed);
  page_add_processes (page, "Left running", run->left);

  if (manager->start_refused != NULL)
    page_add_fact (page, "Afterwards",
                   "the next start was refused, as StartLimitBurst= was used up");
  else if (manager->start_blocked != NULL)
    page_add_fact (page, "Afterwards", "the next start was refused, as %s",
                   gw_run_describe_blocked_start (run));
  else if (manager->restart_scheduled != NULL)
    page_add_fact (page, "Afterwards", "restarted automatically");
}

static void
page_add_failed_reloads (GwPage *page, const GwRun *run)
{
  for (guint i = MAX (run->failed_reloads->len, MOST_ITEMS) - MOST_ITEMS;
       i < run->failed_reloads->len; i++)
    {
      const GwFailedReload *failure = &g_array_index (run->failed_reloads, GwFailedReload, i);
      g_autofree char *when = gw_page_format_time (page, failure->record->realtime, FALSE);

      page_add_fact (page, "Failed", "%s at %s", failure->kind, when);
      page_extend_fact (page, ": ", failure->error, "");
    }
}

static void
page_add_warnings (GwPage *page, const GwRun *run)
{
  for (guint i = 0; i < MIN (run->warnings->len, MOST_ITEMS); i++)
    if (gw_record_text (run->warnings->pdata[i], GW_FIELD_MESSAGE) != NULL)
      page_add_fact (page, "Warning", "%s",
                     gw_record_text (run->warnings->pdata[i], GW_FIELD_MESSAGE));
  if (run->suppressed > 0)
    page_add_fact (page, "Suppressed", "%" G_GINT64_FORMAT " messages, so records may be missing",
                   run->suppressed);
}

/* Adds nothing if all the counts are zero. */
static void
page_add_counts (GwPage *page, const char *label, const GwRecord *exit, const GwCount *counts)
{
  gboolean is_first = TRUE;

  for (; counts->key != NULL; counts++)
    {
      gint64 count = gw_record_number (exit, counts->field);
      g_autofree char *words = g_strdelimit (g_strdup (counts->key), "_", ' ');

      if (count <= 0)
        continue;
      if (is_first)
        page_add_fact (page, label, "%" G_GINT64_FORMAT " %s", count, words);
      else
        g_string_append_printf (page->text, ", %" G_GINT64_FORMAT " %s", count, words);
      is_first = FALSE;
    }
}

static void
page_add_log_lines (GwPage *page, GPtrArray *lines)
{
  if (lines == NULL || lines->len == 0)
    return;

  gw_page_add (page, NULL, "\n");
  gw_page_add (page, GW_BOLD, "LAST LOG LINES");
  for (guint i = 0; i < lines->len; i++)
    {
      const GwRecord *line = lines->pdata[i];
      g_autofree char *when = gw_page_format_time (page, line->realtime, FALSE);

      gw_page_add (page, NULL, "\n");
      gw_page_add (page, GW_DIM, when);
      page_extend_fact (page, " ", gw_record_text (line, GW_FIELD_COMM), "");
      page_extend_fact (page, "[", gw_record_text (line, GW_FIELD_PID), "]");
      page_extend_fact (page, ": ", gw_record_text (line, GW_FIELD_MESSAGE), "");
    }
  gw_page_add (page, NULL, "\n");
}

void
gw_view_detail (GwPage *page, const GwRun *run)
{
  gw_page_add (page, GW_BOLD, run->key.unit);
  gw_page_add (page, NULL, ": ");
  gw_page_add (page, gw_run_get_style (run), gw_verdict_names[run->verdict]);
  page_add_identity (page, run);
  page_add_times (page, run);
  page_add_cause (page, run);
  if (run->verdict == GW_VERDICT_UNKNOWN)
    page_add_fact (page, "Unknown", "%s", run_explain_unknown (run));
  page_add_library_result (page, run);
  page_add_manager_result (page, run);
  page_add_failed_reloads (page, run);
  page_add_warnings (page, run);
  page_add_counts (page, "Hooks", run->exit, gw_hook_counts);
  page_add_counts (page, "Connections", run->exit, gw_connection_counts);
  gw_page_add (page, NULL, "\n");
  gw_view_timelines (page, run);
  page_add_log_lines (page, run->log_lines);
}
