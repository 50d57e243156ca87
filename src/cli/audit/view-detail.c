/* SPDX-License-Identifier: MIT */

/* One run in detail: the facts, then a timeline of its start and one of its stop. */

#include "views.h"

#define BAR_WIDTH 32

static void fact (GwPage *page, const char *label, const char *format, ...) G_GNUC_PRINTF (3, 4);

/* Starts a line, which more() can add to. */
static void
fact (GwPage *page, const char *label, const char *format, ...)
{
  va_list arguments;

  g_string_append_printf (page->text, "\n%12s: ", label);
  va_start (arguments, format);
  g_string_append_vprintf (page->text, format, arguments);
  va_end (arguments);
}

/* Adds @value between two texts, unless it is NULL. */
static void
more (GwPage *page, const char *before, const char *value, const char *after)
{
  if (value != NULL)
    g_string_append_printf (page->text, "%s%s%s", before, value, after);
}

static void
print_times (GwPage *page, const GwRun *run)
{
  g_autofree char *started =
      run->first != NULL ? gw_format_time (run->first->realtime, TRUE) : NULL;
  g_autofree char *ready = gw_format_span (gw_record_number (run->ready, GW_FIELD_DURATION));
  g_autofree char *ended = gw_format_time (run->last->realtime, TRUE);
  g_autofree char *stop = gw_format_span (run->stop_usec);
  g_autofree char *deadline = gw_format_span (gw_record_number (run->cause, GW_FIELD_DEADLINE));

  if (started != NULL)
    {
      fact (page, "Started", "%s", started);
      more (page, ", ready after ", ready, "");
    }
  fact (page, run->end != NULL ? "Ended" : "Last record", "%s", ended);
  more (page, ", after a stop of ", stop, "");
  more (page, " (deadline ", deadline, ")");
}

static void
print_cause (GwPage *page, const GwRun *run)
{
  const char *pid = gw_record_text (run->cause, GW_FIELD_SENDER_PID);

  if (run->trigger != NULL)
    fact (page, "Trigger", "%s", run->trigger);
  if (run->reason != NULL)
    fact (page, "Reason", "%s", run->reason);
  if (run->reason != NULL)
    more (page, ": ",
          gw_record_text (run->cause, GW_FIELD_SIGNAL)
              ?: gw_record_text (run->cause, GW_FIELD_DETAIL),
          "");
  if (pid != NULL)
    {
      fact (page, "Sender", "PID %s", pid);
      more (page, " (", gw_record_text (run->cause, GW_FIELD_SENDER_COMM), ")");
      more (page, ", UID ", gw_record_text (run->cause, GW_FIELD_SENDER_UID), "");
    }
}

static const char *
explain_unknown (const GwRun *run)
{
  if (run->end == NULL)
    return "the journal holds no record of its end";
  if (run->latest != NULL && run->exit == NULL)
    return "it ended with no exit record, so its cleanup may not have finished";
  return "the manager's result is not in the journal";
}

static void
print_result (GwPage *page, const GwRun *run)
{
  g_autofree char *process = gw_run_describe_process_exit (run);
  const char *error = gw_record_text (run->exit, GW_FIELD_ERROR);
  const char *hook = gw_run_culprit_hook (run);

  if (run->verdict == GW_VERDICT_UNKNOWN)
    fact (page, "Unknown", "%s", explain_unknown (run));
  if (hook != NULL)
    fact (page, "Culprit", "%s%s", hook, run->exit == NULL ? ", which was still running" : "");
  if (error != NULL)
    fact (page, "Error", "%s", error);
  if (run->exit != NULL)
    {
      fact (page, "Exit record", "%s", gw_record_text (run->exit, GW_FIELD_OUTCOME) ?: "?");
      more (page, ", status ", gw_record_text (run->exit, GW_FIELD_STATUS), "");
    }
  if (run->result != NULL)
    {
      fact (page, "Manager", "%s", gw_run_result (run));
      more (page, ", ", process, run->out_of_memory != NULL ? ", out of memory" : "");
    }
  if (run->restart_scheduled != NULL)
    fact (page, "Afterwards", "restarted automatically");
  if (run->suppressed > 0)
    fact (page, "Suppressed", "%" G_GINT64_FORMAT " messages, so records may be missing",
          run->suppressed);
}

/* Prints nothing if all the counts are zero. */
static void
print_counts (GwPage *page, const char *label, const GwRecord *exit, const GwCount *counts)
{
  gboolean first = TRUE;

  for (; counts->key != NULL; counts++)
    {
      gint64 count = gw_record_number (exit, counts->field);
      g_autofree char *words = g_strdelimit (g_strdup (counts->key), "_", ' ');

      if (count <= 0)
        continue;
      if (first)
        fact (page, label, "%s", "");
      g_string_append_printf (page->text, "%s%" G_GINT64_FORMAT " %s", first ? "" : ", ", count,
                              words);
      first = FALSE;
    }
}

typedef struct
{
  const char *title;
  gint64 from;
  gint64 to;
  GPtrArray *hooks; /* (element-type GwHook) */
} Timeline;

static gint64
hook_end (const GwRun *run, const GwHook *hook)
{
  return hook->duration != GW_NONE ? hook->began + hook->duration
                                   : MAX (run->last->usec, hook->began);
}

static char *
draw_bar (const GwPage *page, const Timeline *timeline, gint64 from, gint64 to)
{
  int width = page->width >= 100 ? BAR_WIDTH : BAR_WIDTH / 2;
  double scale = (double) width / MAX (timeline->to - timeline->from, 1);
  int first = MIN ((int) (MAX (from - timeline->from, 0) * scale), width - 1);
  int last =
      MAX ((int) (MAX (MIN (to, timeline->to) - timeline->from, 0) * scale + 0.5), first + 1);
  GString *bar = g_string_new (NULL);

  for (int i = 0; i < width; i++)
    if (i >= first && i < last)
      g_string_append (bar, page->unicode ? "█" : "#");
    else
      g_string_append (bar, page->unicode ? "·" : ".");
  return g_string_free (bar, FALSE);
}

static void
add_hook (GwTable *table,
          const GwPage *page,
          const GwRun *run,
          const Timeline *timeline,
          const GwHook *hook)
{
  gboolean optional = gw_record_is (hook->record, GW_FIELD_OPTIONAL, "1");
  gboolean fine = g_str_equal (hook->outcome, "clean") ||
                  g_str_equal (hook->outcome, "cancelled") ||
                  (hook->duration == GW_NONE && run->verdict == GW_VERDICT_RUNNING);
  const char *style = fine ? GW_GREEN : optional ? GW_YELLOW : GW_RED;

  gw_table_add (table, NULL, hook->name);
  gw_table_add (table, GW_DIM, gw_record_text (hook->record, GW_FIELD_STAGE));
  gw_table_take (table, NULL, gw_format_span (MAX (hook->began - timeline->from, GW_NONE)));
  gw_table_take (table, NULL, gw_format_span (hook->duration));
  gw_table_take (table, style, draw_bar (page, timeline, hook->began, hook_end (run, hook)));
  gw_table_take (table, fine ? NULL : style,
                 g_strconcat (hook->outcome, optional && !fine ? " (optional)" : "", NULL));
}

static void
print_timeline (GwPage *page, const GwRun *run, Timeline *timeline)
{
  g_autoptr (GPtrArray) hooks = timeline->hooks;
  g_autofree char *length = gw_format_span (MAX (timeline->to - timeline->from, 0));
  g_autofree char *scale = g_strconcat ("0 to ", length, NULL);
  const GwColumn columns[] = {
    { timeline->title, GW_COLUMN_LEFT, 12 },
    { "STAGE", GW_COLUMN_LEFT, 8 },
    { "AT", GW_COLUMN_RIGHT },
    { "TOOK", GW_COLUMN_RIGHT },
    { scale },
    { "OUTCOME", GW_COLUMN_LEFT, 10 },
  };
  g_autoptr (GwTable) table = gw_table_new (columns, G_N_ELEMENTS (columns));

  if (hooks->len == 0)
    return;

  for (guint i = 0; i < hooks->len; i++)
    add_hook (table, page, run, timeline, hooks->pdata[i]);
  gw_page_add (page, NULL, "\n");
  gw_table_print (table, page);

  for (guint i = 0; i < hooks->len; i++)
    {
      const GwHook *hook = hooks->pdata[i];
      const char *error = gw_record_text (hook->record, GW_FIELD_ERROR);

      if (error != NULL)
        g_string_append_printf (page->text, "  %s: %s\n", hook->name, error);
    }
}

/* Months can lie between the start and the stop, so each has a scale of its own. */
static void
print_timelines (GwPage *page, const GwRun *run)
{
  Timeline timelines[] = {
    { "START", G_MAXINT64, 0, g_ptr_array_new () },
    { "WHILE RUNNING", G_MAXINT64, 0, g_ptr_array_new () },
    { "STOP", run->stop_began, run->last->usec, g_ptr_array_new () },
  };

  for (guint i = 0; i < run->hooks->len; i++)
    {
      GwHook *hook = &g_array_index (run->hooks, GwHook, i);
      Timeline *timeline = &timelines[1];

      if (gw_record_is (hook->record, GW_FIELD_STAGE, "start"))
        timeline = &timelines[0];
      else if (run->cause != NULL &&
               (hook->duration == GW_NONE || hook_end (run, hook) >= run->stop_began))
        timeline = &timelines[2];
      if (timeline != &timelines[2])
        timeline->from = MIN (timeline->from, hook->began);
      timeline->to = MAX (timeline->to, hook_end (run, hook));
      g_ptr_array_add (timeline->hooks, hook);
    }

  for (gsize i = 0; i < G_N_ELEMENTS (timelines); i++)
    print_timeline (page, run, &timelines[i]);
}

void
gw_view_detail (GwPage *page, const GwRun *run)
{
  gw_page_add (page, GW_BOLD, run->key.unit);
  gw_page_add (page, NULL, ": ");
  gw_page_add (page, gw_verdict_style (run->verdict), gw_verdict_names[run->verdict]);
  fact (page, "Invocation", "%s", SD_ID128_TO_STRING (run->key.invocation));
  more (page, " on ", run->host, "");
  if (run->key.owner != GW_NONE)
    fact (page, "User", "%" G_GINT64_FORMAT, run->key.owner);

  print_times (page, run);
  print_cause (page, run);
  print_result (page, run);
  print_counts (page, "Hooks", run->exit, gw_hook_counts);
  print_counts (page, "Connections", run->exit, gw_connection_counts);
  gw_page_add (page, NULL, "\n");
  print_timelines (page, run);
}
