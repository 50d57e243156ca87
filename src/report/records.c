/* SPDX-License-Identifier: MIT */

/* The fields written here are stored data, which every later release has to read: they may be
 * added to, and never changed. */

#include "report/records.h"

#include "base/signal-name.h"
#include "base/text.h"
#include "gracewell-time-span.h"

#include <signal.h>
#include <string.h>
#include <syslog.h>

/* With two records a hook, these keep a phase far below journald's 10,000 messages in 30 s. */
#define MAX_RECORDED 200
#define MAX_NOTABLE 200
#define WINDOW (30 * G_TIME_SPAN_SECOND)

/* Each has an entry in gracewell.catalog. */
#define EVENT(name, id) "GRACEWELL_FORMAT=1\nGRACEWELL_EVENT=" name "\nMESSAGE_ID=" id "\n"
#define READY EVENT ("ready", "fef539b401504aa1871a8d777a3729ef")
#define RELOADED EVENT ("reloaded", "099c1cb5bc904018b237c65d9880ef87")
#define STOPPING EVENT ("stopping", "1c33eb3583ab4f6d8e355781236bb8e4")
#define HOOK_BEGAN EVENT ("hook-began", "dda88fb7f9cc469aaa224e0cbb34c0d5")
#define HOOK_ENDED EVENT ("hook-ended", "9dae97e50132477bbbb82ce246cb481f")
#define EXIT EVENT ("exit", "9b0dde44716941dc86ee93f57b1b85b7")

static const char *const outcomes[] = { "clean", "cancelled", "failed", "timeout", "forced" };
static const char *const reasons[] = { "signal", "requested",    "finished",     "idle",
                                       "error",  "start-failed", "start-timeout" };
static const char *const stages[] = {
  "start", "job", "reload", "pre-stop", "drain", "stop", "hold"
};
static const char *const stage_titles[] = { "Start hook",    "Job",      "Reload hook",
                                            "Pre-stop hook", "Drain of", "Stop hook",
                                            "Wait for hold" };
static const char *const fates[] = { "CONNECTIONS_DRAINED", "CONNECTIONS_HANDED_OVER",
                                     "CONNECTIONS_CLOSED", "CONNECTIONS_CUT" };

G_STATIC_ASSERT (G_N_ELEMENTS (stages) == GW_STAGE_HOLD + 1 && G_N_ELEMENTS (fates) == GW_N_FATES);

typedef struct
{
  const GwLog *log;
  GString *message;
  GString *fields; /* NULL without a journal */
} Record;

static void
add_text (Record *record, const char *key, const char *text, gsize max_bytes)
{
  if (record->fields == NULL || text == NULL)
    return;

  g_string_append (record->fields, "GRACEWELL_");
  g_string_append (record->fields, key);
  g_string_append_c (record->fields, '=');
  gw_text_append (record->fields, text, max_bytes);
  g_string_append_c (record->fields, '\n');
}

static void
add_word (Record *record, const char *key, const char *word)
{
  add_text (record, key, word, GW_NAME_MAX);
}

static void
add_number (Record *record, const char *key, gint64 number)
{
  if (record->fields != NULL)
    g_string_append_printf (record->fields, "GRACEWELL_%s=%" G_GINT64_FORMAT "\n", key, number);
}

static void
say (Record *record, const char *words)
{
  g_string_append (record->message, words);
}

static void
say_text (Record *record, const char *before, const char *text, gsize max_bytes)
{
  say (record, before);
  gw_text_append (record->message, text, max_bytes);
}

static Record
begin (GwRecords *self, const char *event, gint64 time)
{
  Record record = { self->log, g_string_sized_new (128), NULL };

  if (self->log->journal != NULL)
    record.fields = g_string_append (g_string_sized_new (768), event);
  add_number (&record, "MONOTONIC_USEC", time);
  return record;
}

static void
commit (Record *record, int priority)
{
  if (record->fields != NULL)
    {
      g_string_append (record->fields, record->log->origin->str);
      g_string_append_printf (record->fields, "PRIORITY=%d\nMESSAGE=%s\n", priority,
                              record->message->str);
      gw_outlet_push (record->log->journal, record->fields, -1, GW_TOPIC_NONE);
    }

  gw_log_print (record->log, record->message->str);
  g_string_free (record->message, TRUE);
}

static void
add_ending (Record *record, const char *words, GwOutcome outcome, GTimeSpan duration)
{
  g_autofree char *span = gracewell_time_span_to_string (duration);

  add_word (record, "OUTCOME", outcomes[outcome]);
  add_number (record, "DURATION_USEC", duration);
  say (record, words);
  say (record, span);
}

static void
add_cause (Record *record, const GracewellCause *cause)
{
  add_word (record, "REASON", reasons[cause->reason]);
  add_text (record, "DETAIL", cause->detail, GW_TEXT_MAX);
  if (cause->signal_number != 0 && record->fields != NULL)
    {
      g_autofree char *name = gw_signal_to_string (cause->signal_number);

      add_word (record, "SIGNAL", name);
    }
  if (cause->sender_pid > 0)
    add_number (record, "SENDER_PID", cause->sender_pid);
  if (cause->sender_uid >= 0)
    add_number (record, "SENDER_UID", cause->sender_uid);
  add_word (record, "SENDER_COMM", cause->sender_command);
}

static void
say_cause (Record *record, const GracewellCause *cause, gboolean in_full)
{
  say (record, " (");
  say (record, reasons[cause->reason]);
  if (in_full && cause->detail != NULL)
    {
      say (record, ": ");
      say (record, cause->detail);
    }
  say (record, ")");
}

static Record
begin_work_record (GwRecords *self, const char *event, gint64 time, const GwWork *work)
{
  Record record = begin (self, event, time);

  add_word (&record, "HOOK", work->name);
  add_number (&record, "HOOK_ID", work->id);
  add_word (&record, "STAGE", stages[work->stage]);
  add_word (&record, "OPTIONAL", work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL ? "1" : NULL);
  say (&record, stage_titles[work->stage]);
  say_text (&record, " '", work->name, GW_NAME_MAX);
  return record;
}

static void
write_began (GwRecords *self, GwWork *work)
{
  Record record = begin_work_record (self, HOOK_BEGAN, work->began_at, work);

  work->recorded = TRUE;
  say (&record, "' began");
  commit (&record, LOG_INFO);
}

static void
write_notable (GwRecords *self, GwWork *work)
{
  if (!work->recorded && self->n_notable < MAX_NOTABLE)
    {
      self->n_notable++;
      write_began (self, work);
    }
}

static void
write_slow (GwRecords *self, const GwMachine *machine, GTimeSpan threshold)
{
  if (self->n_recorded < MAX_RECORDED)
    return;

  for (GList *link = machine->running.head; link != NULL && self->n_notable < MAX_NOTABLE;
       link = link->next)
    {
      GwWork *work = link->data;

      if (work->timed && machine->now - work->began_at >= threshold)
        write_notable (self, work);
    }
}

static const char *
get_ending_words (GwOutcome outcome)
{
  static const char *const words[] = { " ended after ", " was cancelled after ", " failed after ",
                                       " ran out of time after " };

  return words[outcome];
}

static void
write_ended (GwRecords *self, const GwMachine *machine, const GwEvent *event)
{
  GwWork *work = event->work;
  gboolean failed = event->outcome >= GW_OUTCOME_FAILED;
  gboolean optional = work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL;

  if (failed)
    write_notable (self, work);
  if (!work->recorded)
    {
      self->n_unrecorded++;
      return;
    }

  Record record = begin_work_record (self, HOOK_ENDED, machine->now, work);

  say (&record, "'");
  add_ending (&record, get_ending_words (MIN (event->outcome, GW_OUTCOME_FAILED)), event->outcome,
              machine->now - work->began_at);
  if (failed)
    {
      add_text (&record, "ERROR", event->error->message, GW_TEXT_MAX);
      say_text (&record, ": ", event->error->message, GW_TEXT_MAX);
    }
  commit (&record, !failed ? LOG_INFO : optional ? LOG_WARNING : LOG_ERR);
}

static void
write_phase_end (GwRecords *self, const GwMachine *machine, const GwEvent *event)
{
  gboolean ready = event->kind == GW_EVENT_READY;
  Record record = begin (self, ready ? READY : RELOADED, machine->now);

  say (&record, ready ? "Ready" : "Reload");
  add_ending (&record, ready ? " after " : get_ending_words (event->outcome), event->outcome,
              machine->now - machine->phase_began_at);
  commit (&record, event->outcome >= GW_OUTCOME_FAILED ? LOG_WARNING : LOG_INFO);
}

static void
write_stopping (GwRecords *self, const GwMachine *machine)
{
  Record record = begin (self, STOPPING, machine->now);
  GTimeSpan deadline = machine->timeouts[GRACEWELL_TIMEOUT_STOP];

  add_cause (&record, &machine->cause);
  if (deadline == GRACEWELL_FOREVER)
    add_word (&record, "DEADLINE_USEC", "infinity");
  else
    add_number (&record, "DEADLINE_USEC", deadline);

  say (&record, "Stopping");
  say_cause (&record, &machine->cause, TRUE);
  commit (&record, machine->cause.reason >= GRACEWELL_REASON_ERROR ? LOG_ERR : LOG_NOTICE);
}

static void
add_counts (Record *record, const GwResult *result, guint n_unrecorded)
{
  const guint64 *n = result->n_connections;

  add_number (record, "HOOKS_RUN", result->n_run);
  add_number (record, "HOOKS_FAILED", result->n_failed);
  add_number (record, "HOOKS_TIMED_OUT", result->n_timed_out);
  add_number (record, "HOOKS_SKIPPED", result->n_skipped);
  add_number (record, "HOOKS_UNRECORDED", n_unrecorded);
  for (guint fate = 0; fate < GW_N_FATES; fate++)
    add_number (record, fates[fate], (gint64) n[fate]);

  if (result->n_skipped > 0)
    g_string_append_printf (record->message, "; hooks not run: %u", result->n_skipped);
  if (n[0] + n[1] + n[2] + n[3] > 0)
    g_string_append_printf (record->message,
                            "; connections: %" G_GUINT64_FORMAT " drained, %" G_GUINT64_FORMAT
                            " handed over, %" G_GUINT64_FORMAT " closed, %" G_GUINT64_FORMAT " cut",
                            n[0], n[1], n[2], n[3]);
}

static void
write_exit (GwRecords *self, const GwMachine *machine)
{
  const GwResult *result = &machine->result;
  gboolean clean = result->outcome == GW_OUTCOME_CLEAN;
  Record record = begin (self, EXIT, machine->now);

  add_cause (&record, &machine->cause);
  add_number (&record, "EXIT_STATUS", result->exit_status);
  add_word (&record, "HOOK", result->culprit);

  if (clean)
    say (&record, "Stopped cleanly");
  else
    g_string_append_printf (record.message, "Stopped with status %d", result->exit_status);
  add_ending (&record, " after ", result->outcome, machine->now - machine->phase_began_at);
  say_cause (&record, &machine->cause, result->error == NULL);
  add_counts (&record, result, self->n_unrecorded);

  if (result->culprit != NULL)
    say_text (&record, ": ", result->culprit, GW_NAME_MAX);
  if (result->error != NULL)
    {
      add_text (&record, "ERROR", result->error->message, GW_TEXT_MAX);
      say_text (&record, ": ", result->error->message, GW_TEXT_MAX);
    }
  commit (&record, clean ? LOG_NOTICE : LOG_ERR);
}

static void
print_force_hint (GwRecords *self, int signal_number)
{
  g_autofree char *name = gw_signal_to_string (signal_number);
  g_autofree char *hint = g_strdup_printf ("Send %s again to force the exit", name);

  gw_log_print (self->log, signal_number == SIGINT ? "Press Ctrl-C again to force the exit" : hint);
}

void
gw_records_render (GwRecords *self, const GwMachine *machine, const GwEvent *event)
{
  if (machine->phase == GRACEWELL_PHASE_RUNNING && machine->now >= self->window_ends_at)
    *self = (GwRecords){ self->log, .window_ends_at = machine->now + WINDOW };

  switch (event->kind)
    {
    case GW_EVENT_WORK_BEGAN:
      if (self->n_recorded < MAX_RECORDED)
        {
          self->n_recorded++;
          write_began (self, event->work);
        }
      return;
    case GW_EVENT_WORK_ENDED:
      write_ended (self, machine, event);
      return;
    case GW_EVENT_BEAT:
      write_slow (self, machine, GW_RECORDS_SLOW);
      return;
    case GW_EVENT_CAN_FORCE:
      print_force_hint (self, event->signal_number);
      return;
    case GW_EVENT_EXIT:
      write_slow (self, machine, 0);
      write_exit (self, machine);
      return;
    case GW_EVENT_READY:
    case GW_EVENT_RELOADED:
      write_phase_end (self, machine, event);
      break;
    case GW_EVENT_STOPPING:
      write_stopping (self, machine);
      break;
    case GW_EVENT_RELOADING:
      break;
    }

  /* Each phase has a cap of its own. */
  *self = (GwRecords){ self->log };
}
