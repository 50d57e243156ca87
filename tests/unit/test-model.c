/* SPDX-License-Identifier: MIT */

/* Plays random programs on the fake clock, and checks what must hold for all of them, against the
 * notifications and records as they are rendered. GRACEWELL_MODEL_CASES sets how many programs, and
 * GRACEWELL_MODEL_SEED the number of the first. */

#include "manager/notifier.h"
#include "report/records.h"
#include "sim.h"

#include <signal.h>

constexpr int MAX_LINES = 24;

typedef struct
{
  Sim sim;
  SimLine lines[MAX_LINES];
  gsize n_lines;
  guint seed;

  GwOutlet manager, journal;
  GwLog log;
  GwNotifier notifier;
  GwRecords records;

  /* What the manager and the journal have been told. */
  GracewellPhase told;
  gint64 told_at;
  gint64 extended_until;
  guint n_exit_records;

  /* What has happened to each line. */
  guint n_began[MAX_LINES], n_undone[MAX_LINES];
  guint completed_as[MAX_LINES]; /* a start hook's place among those that succeeded */
  guint n_completed;
  gboolean should_fail;
  gboolean was_fatal;
  gint64 stopped_at;
} Model;

#define CHECK(model, condition) check (model, condition, #condition)

static void
check (const Model *self, gboolean holds, const char *condition)
{
  if (!holds)
    g_error ("Seed %u breaks '%s' after: %s", self->seed, condition, self->sim.log->str);
}

static gboolean
chance (GRand *dice, int percent)
{
  return g_rand_int_range (dice, 0, 100) < percent;
}

static double
pick_time (GRand *dice)
{
  return chance (dice, 40) ? 0 : g_rand_int_range (dice, 1, 40) / 4.0;
}

static SimLine
make_line (GRand *dice, gsize index)
{
  static const int kinds[] = {
    GRACEWELL_STAGE_START,    GRACEWELL_STAGE_START, GRACEWELL_STAGE_JOB,  GRACEWELL_STAGE_RELOAD,
    GRACEWELL_STAGE_PRE_STOP, GRACEWELL_STAGE_DRAIN, GRACEWELL_STAGE_STOP, GRACEWELL_STAGE_STOP,
    GRACEWELL_STAGE_STOP,     GW_STAGE_HOLD,         GW_STAGE_HOLD
  };
  static const char names[MAX_LINES][2] = { "a", "b", "c", "d", "e", "f", "g", "h",
                                            "i", "j", "k", "l", "m", "n", "o", "p",
                                            "q", "r", "s", "t", "u", "v", "w", "x" };
  SimLine line = { .name = names[index] };

  line.what = chance (dice, 80) ? kinds[g_rand_int_range (dice, 0, G_N_ELEMENTS (kinds))]
                                : g_rand_int_range (dice, SIM_SIGTERM, SIM_SERVING + 1);
  line.at = line.what < GW_STAGE_HOLD && chance (dice, 75) ? 0 : 3 * pick_time (dice);
  line.takes = chance (dice, 5) ? SIM_NEVER : pick_time (dice) / (chance (dice, 70) ? 4 : 1);
  line.timeout = chance (dice, 25) ? pick_time (dice) : 0;
  line.progress_every = chance (dice, 20) ? 1.5 : 0;
  line.priority = chance (dice, 50) ? 0 : g_rand_int_range (dice, -2, 3) * 1000;
  line.flags = g_rand_int_range (dice, 0, 4) | (chance (dice, 15)  ? GRACEWELL_HOOK_FLAGS_OPTIONAL
                                                : chance (dice, 5) ? GRACEWELL_HOOK_FLAGS_FATAL
                                                                   : 0);
  line.async = chance (dice, 50);
  line.fails = chance (dice, 8);
  line.obeys = chance (dice, 50);
  line.undo = line.what == GRACEWELL_STAGE_START && chance (dice, 70);
  if (line.what == SIM_REMOVE)
    line.name = names[g_rand_int_range (dice, 0, MAX_LINES)];
  return line;
}

static void
read_notification (Model *self, const char *text)
{
  const GwMachine *machine = &self->sim.machine;
  const char *extension = strstr (text, "EXTEND_TIMEOUT_USEC=");
  GracewellPhase was = self->told;

  if (g_str_has_prefix (text, "READY=1"))
    self->told = GRACEWELL_PHASE_RUNNING;
  else if (g_str_has_prefix (text, "RELOADING=1\nMONOTONIC_USEC="))
    self->told = GRACEWELL_PHASE_RELOADING;
  else if (g_str_has_prefix (text, "STOPPING=1"))
    self->told = GRACEWELL_PHASE_STOPPING;
  else if (extension == NULL)
    return;

  if (extension != text)
    {
      self->told_at = machine->agenda.now;
      CHECK (self, was != GRACEWELL_PHASE_STOPPING && was != self->told);
      CHECK (self, self->told != GRACEWELL_PHASE_RELOADING || was == GRACEWELL_PHASE_RUNNING);
      CHECK (self, self->told != GRACEWELL_PHASE_STOPPING ||
                       (was != GRACEWELL_PHASE_RELOADING && extension != NULL));
    }

  if (extension != NULL)
    {
      self->extended_until =
          machine->agenda.now + g_ascii_strtoll (strchr (extension, '=') + 1, NULL, 10);
      CHECK (self, self->told != GRACEWELL_PHASE_RUNNING);
      CHECK (self, self->told != GRACEWELL_PHASE_STOPPING ||
                       self->extended_until <=
                           self->told_at + machine->limits.timeouts[GRACEWELL_TIMEOUT_STOP] +
                               GW_NOTIFIER_MARGIN);
    }
}

static void
read_messages (Model *self)
{
  GwMessage *message;

  for (; (message = gw_outlet_pop (&self->manager)); gw_message_free (message))
    read_notification (self, message->text->str);

  for (; (message = gw_outlet_pop (&self->journal)); gw_message_free (message))
    {
      CHECK (self, self->n_exit_records == (strstr (message->text->str, "=exit-copy\n") != NULL));
      self->n_exit_records += strstr (message->text->str, "\nGRACEWELL_EVENT=exit\n") != NULL;
    }
}

static void
tick_notifier (Sim *sim)
{
  gw_notifier_tick (sim->notifier);
  read_messages ((Model *) sim);
}

static int
get_priority (const SimRun *run)
{
  return run->is_undo ? 0 : run->line->priority;
}

static gboolean
is_ordered (guint stage)
{
  return stage != GRACEWELL_STAGE_JOB && stage != GRACEWELL_STAGE_DRAIN && stage != GW_STAGE_HOLD;
}

/* Whatever else is running must be allowed to overlap with @run. */
static void
check_overlap (Model *self, const SimRun *run)
{
  for (GList *link = self->sim.machine.roster.running.head; link != NULL; link = link->next)
    {
      const SimRun *other = link->data;

      if (other == run)
        continue;

      CHECK (self,
             run->work.stage != GRACEWELL_STAGE_STOP || other->work.stage == GRACEWELL_STAGE_STOP);
      if (is_ordered (run->work.stage) && is_ordered (other->work.stage))
        CHECK (self, other->work.stage == run->work.stage &&
                         get_priority (other) == get_priority (run) &&
                         other->line->flags & GRACEWELL_HOOK_FLAGS_CONCURRENT);
    }
}

/* No hook that is still waiting should have come before @run. */
static void
check_order (Model *self, const SimRun *run, gsize index)
{
  for (gsize i = 0; i < self->n_lines; i++)
    {
      const SimLine *other = &self->lines[i];
      gboolean added_later = other->at != run->line->at ? other->at > run->line->at : i > index;

      if (self->sim.hooks[i] == NULL || i == index)
        continue;

      if (run->is_undo && other->undo && self->n_undone[i] == 0)
        CHECK (self, self->completed_as[i] < self->completed_as[index]);
      if (other->what != run->work.stage || self->n_began[i] > 0 ||
          other->what == GRACEWELL_STAGE_RELOAD)
        continue;

      /* It was skipped for want of time, before @run was added. */
      if (other->what == GRACEWELL_STAGE_PRE_STOP && !self->sim.hooks[i]->is_waiting &&
          self->sim.machine.result.n_skipped > 0 && !added_later)
        continue;

      CHECK (self, other->priority <= get_priority (run));
      if (other->priority == get_priority (run) && !run->is_undo)
        CHECK (self, added_later == (other->what < GRACEWELL_STAGE_PRE_STOP));
    }
}

static void
check_beginning (Model *self, const SimRun *run)
{
  gsize index = run->line - self->lines;
  guint stage = run->work.stage;

  if (stage == GW_STAGE_HOLD)
    return;

  CHECK (self, !self->was_fatal);
  CHECK (self, (stage >= GRACEWELL_STAGE_PRE_STOP) == (self->told == GRACEWELL_PHASE_STOPPING));
  CHECK (self, stage < GRACEWELL_STAGE_DRAIN || self->sim.machine.phases.running_token.fired);
  CHECK (self, ++(run->is_undo ? self->n_undone : self->n_began)[index] == 1 ||
                   stage == GRACEWELL_STAGE_RELOAD);
  CHECK (self, !run->is_undo || self->completed_as[index] > 0);
  check_overlap (self, run);
  check_order (self, run, index);
}

static void
note_end (Model *self, const SimRun *run, GwOutcome outcome)
{
  guint stage = run->work.stage;
  gboolean forgiven = stage == GW_STAGE_HOLD ? self->told != GRACEWELL_PHASE_STOPPING
                                             : stage == GRACEWELL_STAGE_RELOAD ||
                                                   run->line->flags & GRACEWELL_HOOK_FLAGS_OPTIONAL;
  gboolean fatal = stage != GW_STAGE_HOLD && run->line->flags & GRACEWELL_HOOK_FLAGS_FATAL;
  gboolean returned_true =
      self->sim.machine.agenda.now >= run->ends_at && !run->line->fails && !run->work.is_abandoned;

  if (stage == GRACEWELL_STAGE_START && returned_true)
    self->completed_as[run->line - self->lines] = ++self->n_completed;
  if (outcome >= GW_OUTCOME_FAILED)
    {
      self->should_fail |= fatal || !forgiven;
      self->was_fatal |= fatal;
    }
}

static void
check_ready (Model *self)
{
  for (gsize i = 0; i < self->n_lines; i++)
    if (self->sim.hooks[i] != NULL && self->lines[i].what == GRACEWELL_STAGE_START &&
        !(self->lines[i].flags & GRACEWELL_HOOK_FLAGS_OPTIONAL))
      CHECK (self, self->completed_as[i] > 0);
}

/* An overdue reload that only a blocked loop keeps from ending gets no more time. */
static gboolean
is_reload_stuck (const Sim *sim)
{
  const GwMachine *machine = &sim->machine;

  return machine->phases.phase == GRACEWELL_PHASE_RELOADING && machine->roster.n_timed == 0 &&
         !sim_loop_is_free (sim) &&
         machine->agenda.now >= gw_timeline_get_horizon (&machine->timeline);
}

static void
observe (Sim *sim, const GwEvent *event)
{
  Model *self = (Model *) sim;
  const GwMachine *machine = &sim->machine;
  gint64 covered_from =
      self->told == GRACEWELL_PHASE_STOPPING ? 0 : self->told_at + G_TIME_SPAN_SECOND;

  /* Time is about to pass, until the next tick at the latest. */
  if (event == NULL)
    {
      if (self->told != GRACEWELL_PHASE_RUNNING && machine->agenda.now > covered_from &&
          !is_reload_stuck (sim))
        CHECK (self, MIN (machine->agenda.due, self->notifier.due) < self->extended_until);
      return;
    }

  gw_notifier_render (&self->notifier, event);
  gw_records_render (&self->records, event);
  read_messages (self);
  if (event->kind == GW_EVENT_WORK_BEGAN)
    check_beginning (self, (SimRun *) event->work);
  else if (event->kind == GW_EVENT_WORK_ENDED)
    note_end (self, (SimRun *) event->work, event->outcome);
  else if (event->kind == GW_EVENT_READY)
    check_ready (self);
}

static void
check_result (Model *self)
{
  const GwMachine *machine = &self->sim.machine;
  const GwResult *result = &machine->result;
  gboolean ran_out = g_error_matches (result->error, GRACEWELL_ERROR, GRACEWELL_ERROR_TIMED_OUT);

  for (gsize i = 0; i < self->n_lines; i++)
    self->should_fail |= self->sim.played[i] && self->lines[i].what == SIM_ERROR;

  CHECK (self, self->n_exit_records == 1 && self->told == GRACEWELL_PHASE_STOPPING);
  CHECK (self,
         machine->agenda.now <= self->told_at + machine->limits.timeouts[GRACEWELL_TIMEOUT_STOP]);
  if (result->outcome == GW_OUTCOME_FORCED)
    CHECK (self, result->exit_status == 130 && machine->phases.must_exit);
  else if (result->exit_signal != 0)
    CHECK (self, result->exit_status == 130 && machine->phases.cause.signal_number == SIGINT &&
                     !self->should_fail && !ran_out);
  else
    CHECK (self, result->exit_status == (self->should_fail || ran_out));
  CHECK (self, (result->outcome == GW_OUTCOME_CLEAN) == (result->errors.length == 0));
  CHECK (self, !self->was_fatal || machine->phases.must_exit);
  if (machine->phases.must_exit)
    return;

  for (gsize i = 0; i < self->n_lines; i++)
    if (self->sim.hooks[i] != NULL)
      {
        CHECK (self,
               self->lines[i].what < GRACEWELL_STAGE_PRE_STOP || self->n_began[i] == 1 ||
                   (self->lines[i].what == GRACEWELL_STAGE_PRE_STOP && result->n_skipped > 0));
        CHECK (self, self->n_undone[i] == (self->lines[i].undo && self->completed_as[i] > 0));
      }
  for (guint i = 0; i < self->sim.runs->len; i++)
    CHECK (self, !((SimRun *) self->sim.runs->pdata[i])->work.is_threaded);
}

static void
play (guint seed)
{
  g_autoptr (GRand) dice = g_rand_new_with_seed (seed);
  g_autoptr (GString) origin = g_string_new (NULL);
  Model self = { .seed = seed, .manager = { GW_OUTLET_INIT }, .journal = { GW_OUTLET_INIT } };

  self.log = (GwLog){ .journal = &self.journal, .origin = origin };
  self.n_lines = g_rand_int_range (dice, 1, MAX_LINES + 1);
  for (gsize i = 0; i < self.n_lines - 1; i++)
    self.lines[i] = make_line (dice, i);
  self.lines[self.n_lines - 1] = (SimLine){ SIM_SIGTERM, "", .at = 35 };

  sim_init (&self.sim, FALSE);
  gw_notifier_init (&self.notifier, &self.manager, &self.sim.machine, G_TIME_SPAN_SECOND);
  gw_records_init (&self.records, &self.log, &self.sim.machine);
  self.sim.notifier = &self.notifier;
  self.sim.tick_notifier = tick_notifier;
  self.told_at = self.sim.machine.agenda.now;
  self.sim.observe = observe;
  self.sim.starts_at = pick_time (dice) / 2;
  sim_set_timeout (&self.sim, GRACEWELL_TIMEOUT_HOOK, 2 + pick_time (dice));
  sim_set_timeout (&self.sim, GRACEWELL_TIMEOUT_DRAIN, 1 + pick_time (dice));
  sim_set_timeout (&self.sim, GRACEWELL_TIMEOUT_STOP_DELAY, pick_time (dice) / 2);
  sim_set_timeout (&self.sim, GRACEWELL_TIMEOUT_STOP, g_rand_int_range (dice, 1, 60));
  sim_set_timeout (&self.sim, GRACEWELL_TIMEOUT_START, g_rand_int_range (dice, 3, 40));
  sim_set_timeout (&self.sim, GRACEWELL_TIMEOUT_IDLE, chance (dice, 20) ? pick_time (dice) : 0);

  sim_play (&self.sim, self.lines, self.n_lines);
  check_result (&self);
  gw_notifier_clear (&self.notifier);
  sim_clear (&self.sim);
}

static guint
get_setting (const char *variable, guint fallback)
{
  const char *text = g_getenv (variable);

  return text != NULL ? (guint) g_ascii_strtoull (text, NULL, 10) : fallback;
}

static void
test_model (void)
{
  guint first = get_setting ("GRACEWELL_MODEL_SEED", 1);
  guint n_cases = get_setting ("GRACEWELL_MODEL_CASES", 20000);

  for (guint i = 0; i < n_cases; i++)
    play (first + i);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/model/invariants", test_model);
  return g_test_run ();
}
