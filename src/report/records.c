/* SPDX-License-Identifier: MIT */

/* The fields written here are stored data, which every later release has to read: they may be
 * added to, and never changed. */

#include "report/records.h"

#include "base/signal-name.h"
#include "base/text.h"
#include "gracewell-time-span.h"
#include "report/record.h"

#include <signal.h>
#include <syslog.h>

/* With two records a hook, these keep a phase far below journald's 10,000 messages in 30 s. */
constexpr int MAX_RECORDED = 200;
constexpr int MAX_NOTABLE = 200;
constexpr GTimeSpan WINDOW = 30 * G_TIME_SPAN_SECOND;

/* How long a hook past the cap has to run to be recorded after all. */
constexpr GTimeSpan SLOW = 100 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  const char *name;
  const char *message_id; /* has an entry in gracewell.catalog */
} Kind;

static const Kind READY = { "ready", "fef539b401504aa1871a8d777a3729ef" };
static const Kind RELOADED = { "reloaded", "099c1cb5bc904018b237c65d9880ef87" };
static const Kind STOPPING = { "stopping", "1c33eb3583ab4f6d8e355781236bb8e4" };
static const Kind HOOK_BEGAN = { "hook-began", "dda88fb7f9cc469aaa224e0cbb34c0d5" };
static const Kind HOOK_ENDED = { "hook-ended", "9dae97e50132477bbbb82ce246cb481f" };
static const Kind EXIT = { "exit", "9b0dde44716941dc86ee93f57b1b85b7" };
static const Kind EXIT_COPY = { "exit-copy", NULL };
static const Kind EXIT_STUCK = { "exit-stuck", "5b1d0a6c3e7f4c9b8a24d6f0c1e39a57" };
static const Kind STUCK = { "stuck", "c47e92b1d05a4f63b9e8317a5d2c6f08" };
static const Kind WARNING = { "warning", "8e36f5d97a0c41b2a5c4e90b7d1f2364" };
static const Kind UPGRADE_BEGAN = { "upgrade-began", "2fa9c0e4b6814d7d93f5a1c8e07b4d92" };
static const Kind UPGRADE_ENDED = { "upgrade-ended", "71d8b3a5f92e4086bc0d47e6a3958c1b" };

static const char *const outcomes[] = { "clean", "cancelled", "failed", "timeout", "forced" };
static const char *const endings[] = { " ended after ", " was cancelled after ", " failed after ",
                                       " ran out of time after " };
static const char *const reasons[] = { "signal", "requested",    "finished",      "idle",
                                       "error",  "start-failed", "start-timeout", "upgraded" };
static const char *const stages[] = {
  "start", "job", "reload", "pre-stop", "drain", "stop", "hold"
};
static const char *const stage_titles[] = { "Start hook",    "Job",      "Reload hook",
                                            "Pre-stop hook", "Drain of", "Stop hook",
                                            "Wait for hold" };
static const char *const fates[] = { "CONNECTIONS_DRAINED", "CONNECTIONS_HANDED_OVER",
                                     "CONNECTIONS_CLOSED", "CONNECTIONS_CUT" };

static_assert (G_N_ELEMENTS (stages) == GW_STAGE_HOLD + 1 && G_N_ELEMENTS (fates) == GW_N_FATES);

void
gw_records_init (GwRecords *self, const GwLog *log, const GwMachine *machine)
{
  *self = (GwRecords){ log, machine };
}

void
gw_records_clear (GwRecords *self)
{
  g_free (self->traits);
}

void
gw_records_set_predecessor (GwRecords *self, pid_t predecessor)
{
  self->predecessor = predecessor;
}

/* Takes over @traits. */
void
gw_records_set_traits (GwRecords *self, char *traits)
{
  g_free (self->traits);
  self->traits = traits;
}

static GTimeSpan
get_time_since (const GwRecords *self, gint64 time)
{
  return self->machine->agenda.now - time;
}

/* @age is how long ago the event happened. */
static GwRecord
begin_record (const GwRecords *self, const Kind *kind, GTimeSpan age)
{
  GwRecord record = gw_record_begin (self->log, kind->name, kind->message_id);

  gw_record_add_number (&record, "MONOTONIC_USEC", g_get_monotonic_time () - age);
  if (self->predecessor != 0)
    gw_record_add_number (&record, "PREDECESSOR_PID", self->predecessor);
  return record;
}

static void
add_ending (GwRecord *record, const char *words, GwOutcome outcome, GTimeSpan duration)
{
  g_autofree char *span = gracewell_time_span_to_string (duration);

  gw_record_add_name (record, "OUTCOME", outcomes[outcome]);
  gw_record_add_number (record, "DURATION_USEC", duration);
  gw_record_say (record, words);
  gw_record_say (record, span);
}

static void
add_error (GwRecord *record, const GError *error)
{
  gw_record_add_text (record, "ERROR", error->message);
  gw_record_quote (record, ": ", error->message, GW_TEXT_MAX);
}

static void
add_signal (GwRecord *record, const char *key, int signal_number)
{
  g_autofree char *name = signal_number != 0 ? gw_signal_to_string (signal_number) : NULL;

  gw_record_add_name (record, key, name);
}

static void
add_cause (GwRecord *record, const GracewellCause *cause, gboolean say_detail)
{
  gw_record_add_name (record, "REASON", reasons[cause->reason]);
  gw_record_add_text (record, "DETAIL", cause->detail);
  add_signal (record, "SIGNAL", cause->signal_number);
  if (cause->sender_pid > 0)
    gw_record_add_number (record, "SENDER_PID", cause->sender_pid);
  if (cause->sender_uid >= 0)
    gw_record_add_number (record, "SENDER_UID", cause->sender_uid);
  gw_record_add_name (record, "SENDER_COMM", cause->sender_command);

  gw_record_say (record, " (");
  gw_record_say (record, reasons[cause->reason]);
  if (say_detail && cause->detail != NULL)
    gw_record_quote (record, ": ", cause->detail, GW_TEXT_MAX);
  gw_record_say (record, ")");
}

/* Hooks, jobs and holds */

static GwRecord
begin_work_record (const GwRecords *self, const Kind *kind, GTimeSpan age, const GwWork *work)
{
  GwRecord record = begin_record (self, kind, age);

  gw_record_add_name (&record, "HOOK", work->name);
  gw_record_add_number (&record, "HOOK_ID", work->id);
  gw_record_add_name (&record, "STAGE", stages[work->stage]);
  if (work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL)
    gw_record_add_name (&record, "OPTIONAL", "1");
  gw_record_say (&record, stage_titles[work->stage]);
  gw_record_quote (&record, " '", work->name, GW_NAME_MAX);
  gw_record_say (&record, "'");
  return record;
}

/* Records the beginning of @work if *@count is below @most, and counts it there. */
static void
write_work_began (GwRecords *self, GwWork *work, guint *count, guint most)
{
  if (work->is_recorded || *count >= most)
    return;

  GwRecord record =
      begin_work_record (self, &HOOK_BEGAN, get_time_since (self, work->began_at), work);

  ++*count;
  work->is_recorded = TRUE;
  gw_record_say (&record, " began");
  gw_record_send (&record, LOG_INFO);
}

/* For work that is past the cap, and for the holds that requests take during a drain. */
static void
write_slow_work (GwRecords *self, GTimeSpan threshold)
{
  for (GList *link = self->machine->roster.running.head;
       link != NULL && self->cap.n_notable < MAX_NOTABLE; link = link->next)
    {
      GwWork *work = link->data;

      if (work->is_timed && get_time_since (self, work->began_at) >= threshold)
        write_work_began (self, work, &self->cap.n_notable, MAX_NOTABLE);
    }
}

static void
write_work_ended (GwRecords *self, const GwEvent *event)
{
  GwWork *work = event->work;
  gboolean has_failed = event->outcome >= GW_OUTCOME_FAILED;
  int priority = LOG_INFO;

  if (has_failed)
    write_work_began (self, work, &self->cap.n_notable, MAX_NOTABLE);
  if (!work->is_recorded)
    {
      self->cap.n_unrecorded++;
      return;
    }

  GwRecord record = begin_work_record (self, &HOOK_ENDED, 0, work);

  add_ending (&record, endings[MIN (event->outcome, GW_OUTCOME_FAILED)], event->outcome,
              get_time_since (self, work->began_at));
  if (has_failed)
    {
      add_error (&record, event->error);
      priority = work->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL ? LOG_WARNING : LOG_ERR;
    }
  gw_record_send (&record, priority);
}

/* Phases */

static void
write_ready (GwRecords *self)
{
  GwRecord record = begin_record (self, &READY, 0);

  gw_record_add_name (&record, "TRAITS", self->traits);
  add_ending (&record, "Ready after ", GW_OUTCOME_CLEAN,
              get_time_since (self, self->machine->phases.began_at));
  gw_record_send (&record, LOG_INFO);
}

static void
write_reloaded (GwRecords *self, GwOutcome outcome)
{
  GwRecord record = begin_record (self, &RELOADED, 0);

  gw_record_say (&record, "Reload");
  add_ending (&record, endings[outcome], outcome,
              get_time_since (self, self->machine->phases.began_at));
  gw_record_send (&record, outcome >= GW_OUTCOME_FAILED ? LOG_WARNING : LOG_INFO);
}

static void
write_stopping (GwRecords *self)
{
  const GracewellCause *cause = &self->machine->phases.cause;
  GTimeSpan deadline = self->machine->limits.timeouts[GRACEWELL_TIMEOUT_STOP];
  gboolean is_failure =
      cause->reason >= GRACEWELL_REASON_ERROR && cause->reason <= GRACEWELL_REASON_START_TIMEOUT;
  GwRecord record = begin_record (self, &STOPPING, 0);

  gw_record_say (&record, "Stopping");
  add_cause (&record, cause, TRUE);
  if (deadline == GRACEWELL_FOREVER)
    gw_record_add_name (&record, "DEADLINE_USEC", "infinity");
  else
    gw_record_add_number (&record, "DEADLINE_USEC", deadline);
  gw_record_send (&record, is_failure ? LOG_ERR : LOG_NOTICE);
}

static void
add_counts (GwRecord *record, const GwResult *result, guint n_unrecorded)
{
  const guint64 *n = result->n_connections;

  gw_record_add_number (record, "HOOKS_RUN", result->n_run);
  gw_record_add_number (record, "HOOKS_FAILED", result->n_failed);
  gw_record_add_number (record, "HOOKS_TIMED_OUT", result->n_timed_out);
  gw_record_add_number (record, "HOOKS_SKIPPED", result->n_skipped);
  gw_record_add_number (record, "HOOKS_UNRECORDED", n_unrecorded);
  for (guint fate = 0; fate < GW_N_FATES; fate++)
    gw_record_add_number (record, fates[fate], (gint64) n[fate]);

  if (result->n_skipped > 0)
    g_string_append_printf (record->message, "; hooks not run: %u", result->n_skipped);
  if (n[0] + n[1] + n[2] + n[3] > 0)
    g_string_append_printf (record->message,
                            "; connections: %" G_GUINT64_FORMAT " drained, %" G_GUINT64_FORMAT
                            " handed over, %" G_GUINT64_FORMAT " closed, %" G_GUINT64_FORMAT " cut",
                            n[0], n[1], n[2], n[3]);
}

static GwRecord
build_exit_record (const GwRecords *self, const Kind *kind)
{
  const GwResult *result = &self->machine->result;
  GwRecord record = begin_record (self, kind, 0);

  gw_record_add_number (&record, "EXIT_STATUS", result->exit_status);
  add_signal (&record, "EXIT_SIGNAL", result->exit_signal);
  gw_record_add_name (&record, "HOOK", result->culprit);
  gw_record_add_name (&record, "TRAITS", self->traits);

  if (result->outcome == GW_OUTCOME_CLEAN)
    gw_record_say (&record, "Stopped cleanly");
  else
    g_string_append_printf (record.message, "Stopped with status %d", result->exit_status);
  add_ending (&record, " after ", result->outcome,
              get_time_since (self, self->machine->phases.stop_began_at));
  add_cause (&record, &self->machine->phases.cause, result->error == NULL);
  add_counts (&record, result, self->cap.n_unrecorded);

  if (result->culprit != NULL)
    gw_record_quote (&record, ": ", result->culprit, GW_NAME_MAX);
  if (result->error != NULL)
    add_error (&record, result->error);
  return record;
}

/* journald's rate limit has a pool for each priority. A program that has used up the usual one has
 * rarely used up the debug pool too, so a copy goes there. */
static void
write_exit (GwRecords *self)
{
  GwRecord record = build_exit_record (self, &EXIT);

  gw_record_send (&record,
                  self->machine->result.outcome == GW_OUTCOME_CLEAN ? LOG_NOTICE : LOG_ERR);
  if (self->log->journal == NULL)
    return;

  record = build_exit_record (self, &EXIT_COPY);
  gw_record_send_fields_only (&record, LOG_DEBUG);
}

static void
write_stuck (GwRecords *self, const GwEvent *event)
{
  GwRecord record = begin_record (self, &STUCK, 0);

  gw_record_add_name (&record, "HOOK", event->name);
  gw_record_say (&record, "Stuck");
  if (event->name != NULL)
    gw_record_quote (&record, " in ", event->name, GW_NAME_MAX);
  add_error (&record, event->error);
  gw_record_say (&record, ". The unit's own timeout will end the process, if it does not recover");
  gw_record_send (&record, LOG_ERR);
}

static void
print_force_hint (GwRecords *self, int signal_number)
{
  g_autofree char *name = gw_signal_to_string (signal_number);
  g_autofree char *hint = g_strdup_printf ("Send %s again to force the exit", name);

  gw_log_print (self->log, signal_number == SIGINT ? "Press Ctrl-C again to force the exit" : hint);
}

void
gw_records_render (GwRecords *self, const GwEvent *event)
{
  const GwMachine *machine = self->machine;

  if (machine->phases.phase == GRACEWELL_PHASE_RUNNING &&
      machine->agenda.now >= self->cap.window_ends_at)
    self->cap = (GwRecordCap){ .window_ends_at = machine->agenda.now + WINDOW };

  switch (event->kind)
    {
    case GW_EVENT_WORK_BEGAN:
      write_work_began (self, event->work, &self->cap.n_recorded, MAX_RECORDED);
      return;
    case GW_EVENT_WORK_ENDED:
      write_work_ended (self, event);
      return;
    case GW_EVENT_DRAINING:
    case GW_EVENT_PROGRESS:
      return;
    case GW_EVENT_CAN_FORCE:
      print_force_hint (self, event->signal_number);
      return;
    case GW_EVENT_STUCK:
      write_stuck (self, event);
      return;
    case GW_EVENT_EXIT:
      write_slow_work (self, 0);
      write_exit (self);
      return;
    case GW_EVENT_READY:
      write_ready (self);
      break;
    case GW_EVENT_RELOADED:
      if (!machine->phases.is_upgrading)
        write_reloaded (self, event->outcome);
      break;
    case GW_EVENT_STOPPING:
      write_stopping (self);
      break;
    case GW_EVENT_RELOADING:
      break;
    }

  /* Each phase has a cap of its own. */
  self->cap = (GwRecordCap){};
}

/* Call this now and then during a start, reload or stop. */
void
gw_records_tick (GwRecords *self)
{
  write_slow_work (self, SLOW);
}

/* Records that are no event of the machine's */

void
gw_records_write_warning (GwRecords *self, const char *rule, const char *text)
{
  GwRecord record = begin_record (self, &WARNING, 0);

  gw_record_add_name (&record, "RULE", rule);
  gw_record_add_name (&record, "TRAITS", self->traits);
  gw_record_quote (&record, "", text, GW_TEXT_MAX);
  gw_record_send (&record, LOG_WARNING);
}

void
gw_records_write_exit_stuck (GwRecords *self, gboolean ends_process)
{
  GError error = { .message = (char *) "The cleanup had ended, but the process did not exit: a "
                                       "thread, an exit handler or the rest of main is stuck" };
  GwRecord record = begin_record (self, &EXIT_STUCK, 0);

  gw_record_add_name (&record, "HOOK", "process exit");
  if (ends_process)
    gw_record_add_number (&record, "EXIT_STATUS", 1);
  add_ending (&record, ends_process ? "Ending the process after " : "Still running after ",
              GW_OUTCOME_TIMEOUT, get_time_since (self, self->machine->phases.stop_began_at));
  add_error (&record, &error);
  gw_record_send (&record, LOG_ERR);
}

void
gw_records_write_upgrade_began (GwRecords *self, pid_t successor)
{
  GwRecord record = begin_record (self, &UPGRADE_BEGAN, 0);

  gw_record_add_number (&record, "SUCCESSOR_PID", successor);
  g_string_append_printf (record.message, "Upgrading: started PID %d", successor);
  gw_record_send (&record, LOG_INFO);
}

/* @successor is 0 if none was started. */
void
gw_records_write_upgrade_ended (
    GwRecords *self, pid_t successor, GwOutcome outcome, GTimeSpan duration, const GError *error)
{
  GwRecord record = begin_record (self, &UPGRADE_ENDED, 0);

  if (successor != 0)
    gw_record_add_number (&record, "SUCCESSOR_PID", successor);
  gw_record_say (&record, "Upgrade");
  add_ending (&record, endings[outcome], outcome, duration);
  if (successor == 0)
    g_string_assign (record.message, "No upgrade was begun");
  if (error != NULL)
    add_error (&record, error);
  gw_record_send (&record, outcome >= GW_OUTCOME_FAILED ? LOG_ERR : LOG_NOTICE);
}
