/* SPDX-License-Identifier: MIT */

/* Works out what a shutdown waited for.
 *
 * The journal does not give the order that units must stop in. But the manager begins a job at the
 * moment that the last job before it ends. So the chain is found backwards: from the end of the
 * shutdown to the step that ended just before, from where that began to the step that ended just
 * before, and so on. The same is then done among a user's units, for the step of their manager. */

#include "audit/runs/shutdown.h"

#include "audit/journal/scan.h"
#include "audit/journal/trust.h"
#include "audit/runs/circumstances.h"
#include "audit/runs/join.h"
#include "audit/runs/verdict.h"

#include <string.h>

static void
shutdown_free (gpointer data)
{
  GwShutdown *self = data;

  g_free (self->goal);
  g_ptr_array_unref (self->chain);
  g_ptr_array_unref (self->steps);
  g_ptr_array_unref (self->runs);
  g_ptr_array_unref (self->records);
  g_free (self);
}

static gboolean
notice_is_announcement (const GwRecord *notice)
{
  return notice->pid != 1;
}

static gboolean
notice_is_goal (const GwRecord *notice)
{
  return g_strv_contains (gw_shutdown_targets + GW_N_SHUTDOWN_STAGES, notice->key.unit);
}

/* Returns the notices of a boot's last shutdown, newest first. With soft reboots, it has
 * several. */
static GPtrArray *
notices_list_last_shutdown (GPtrArray *notices)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  GPtrArray *last = g_ptr_array_new ();
  const GwRecord *previous = NULL;

  g_ptr_array_sort (notices, gw_records_compare_by_time);
  for (guint i = notices->len; i-- > 0;)
    {
      GwRecord *notice = notices->pdata[i];

      if (notice->kind != GW_KIND_SHUTDOWN || (previous != NULL && previous->usec == notice->usec &&
                                               g_str_equal (previous->key.unit, notice->key.unit)))
        continue;
      if (previous != NULL && (notice_is_announcement (previous) || notice_is_goal (notice)))
        break;
      if (!g_hash_table_add (seen, (char *) notice->key.unit))
        break;

      g_ptr_array_add (last, notice);
      previous = notice;
    }
  return last;
}

/* The jobs of a shutdown are numbered from that of its goal up, and the first is logged at once. */
static gint64
shutdown_find_first_job (const GwShutdown *self, gint64 lowest_job)
{
  gint64 first = G_MAXINT64;

  for (guint i = 0; i < self->records->len; i++)
    {
      const GwRecord *record = self->records->pdata[i];

      if (record->pid == 1 && gw_record_number (record, GW_FIELD_JOB_ID) >= lowest_job)
        first = MIN (first, record->usec);
    }
  return first;
}

/* Takes what notices_list_last_shutdown() returned. */
static void
shutdown_read_notices (GwShutdown *self, GPtrArray *notices)
{
  const GwRecord *earliest = notices->pdata[notices->len - 1];
  gint64 lowest_job = G_MAXINT64;

  for (guint i = 0; i < notices->len; i++)
    if (gw_record_number (notices->pdata[i], GW_FIELD_JOB_ID) != GW_NONE &&
        !notice_is_announcement (notices->pdata[i]))
      lowest_job = MIN (lowest_job, gw_record_number (notices->pdata[i], GW_FIELD_JOB_ID));

  self->began = MIN (earliest->usec, shutdown_find_first_job (self, lowest_job));
  self->complete =
      notice_is_goal (self->notice) || g_str_equal (self->notice->key.unit, "final.target");
  self->ended =
      self->complete ? self->notice->usec : MAX (self->boot->last_usec, self->notice->usec);

  if (notice_is_goal (self->notice))
    self->goal = g_strndup (self->notice->key.unit, strcspn (self->notice->key.unit, "."));
  else if (notice_is_announcement (earliest))
    self->goal = g_strdup (gw_record_text (earliest, GW_FIELD_SHUTDOWN));
  if (self->goal == NULL)
    self->goal = g_strdup ("shutdown");
}

/* @end is (nullable) the record of the step's end. */
static void
shutdown_add_step (
    GwShutdown *self, const GwRun *run, gboolean is_start, gint64 began, const GwRecord *end)
{
  GwStep step = { run, is_start, end != NULL, MAX (began, self->began), self->ended };

  if (end != NULL)
    step.ended = MIN (end->usec, self->ended);
  if (step.ended >= step.began)
    g_ptr_array_add (self->steps, g_memdup2 (&step, sizeof step));
}

static void
shutdown_add_start (GwShutdown *self, const GwRun *run)
{
  const GwManagerView *manager = &run->manager;
  const GwRecord *end = manager->started ?: manager->over;

  if (manager->first != NULL && manager->first->kind == GW_KIND_STARTING &&
      manager->first->usec >= self->began)
    shutdown_add_step (self, run, TRUE, manager->first->usec, end);
}

static void
shutdown_add_stop (GwShutdown *self, const GwRun *run)
{
  const GwManagerView *manager = &run->manager;

  /* These ended unseen, at some time before the shutdown. */
  if (manager->over == NULL && run->stop_began < self->began &&
      (run->key.owner != GW_NONE || run->end != NULL))
    return;
  if (!run->is_watched ||
      (manager->first != NULL && manager->first->usec >= self->began && manager->stopping == NULL))
    return;

  if (run->stop_began != GW_NONE)
    shutdown_add_step (self, run, FALSE, run->stop_began, manager->over);
  /* A stop that lands on a start is not announced. If it timed out, it began long before. */
  else if (manager->stopped != NULL && manager->limit != NULL)
    shutdown_add_step (self, run, FALSE, self->began, manager->over);
  else if (manager->stopped != NULL && manager->over != NULL && gw_run_is_listed (run))
    shutdown_add_step (self, run, FALSE, manager->over->usec, manager->over);
}

static int
steps_compare_by_beginning (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(GwStep *const *) a)->began, (*(GwStep *const *) b)->began);
}

static int
steps_compare_by_end (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(GwStep *const *) a)->ended, (*(GwStep *const *) b)->ended);
}

/* Returns the steps of @owner's units that can have held up what lies between @from and @to, in the
 * order in which they ended. */
static GPtrArray *
shutdown_list_candidates (const GwShutdown *self, gint64 owner, gint64 from, gint64 to)
{
  GPtrArray *candidates = g_ptr_array_new ();

  for (guint i = 0; i < self->steps->len; i++)
    {
      GwStep *step = self->steps->pdata[i];

      if (step->run->key.owner != owner || step->began >= to)
        continue;

      /* A user's unit ends with its manager at the latest. PID 1 did not wait for one of its own
       * that has no end, if it reached the goal. */
      if (owner != GW_NONE)
        step->ended = MIN (step->ended, to);
      else if (self->complete && !step->finished)
        continue;

      if (step->ended > step->began && step->ended > from)
        g_ptr_array_add (candidates, step);
    }
  g_ptr_array_sort (candidates, steps_compare_by_end);
  return candidates;
}

/* Returns the chain through @candidates, last step first. Of steps that end at the same moment, the
 * longest is taken: a short one is there by chance. */
static GPtrArray *
candidates_find_chain (GPtrArray *candidates)
{
  GwStep **steps = (GwStep **) candidates->pdata;
  GPtrArray *chain = g_ptr_array_new ();

  for (guint n_left = candidates->len; n_left > 0;)
    {
      gint64 moment = steps[n_left - 1]->ended - GW_SAME_MOMENT;
      GwStep *longest = steps[n_left - 1];

      for (guint i = n_left; i > 0 && steps[i - 1]->ended >= moment; i--)
        if (steps[i - 1]->began < longest->began)
          longest = steps[i - 1];

      g_ptr_array_add (chain, longest);
      while (n_left > 0 && steps[n_left - 1]->ended > longest->began)
        n_left--;
    }
  return chain;
}

/* Returns the UID if @step is the stop of a user's manager, or else GW_NONE. */
static gint64
step_get_managed_user (const GwStep *step)
{
  const char *unit = step->run->key.unit;

  if (step->run->key.owner != GW_NONE || step->is_start || !g_str_has_prefix (unit, "user@"))
    return GW_NONE;

  unit += strlen ("user@");
  return gw_number_parse (unit, strcspn (unit, "."));
}

static void
shutdown_add_chain (GwShutdown *self, gint64 owner, gint64 from, gint64 to)
{
  g_autoptr (GPtrArray) candidates = shutdown_list_candidates (self, owner, from, to);
  g_autoptr (GPtrArray) chain = candidates_find_chain (candidates);

  for (guint i = chain->len; i-- > 0;)
    {
      GwStep *step = chain->pdata[i];

      step->waited_for = TRUE;
      g_ptr_array_add (self->chain, step);
      if (step_get_managed_user (step) != GW_NONE)
        shutdown_add_chain (self, step_get_managed_user (step), step->began, step->ended);
    }
}

static void
shutdown_read_runs (GwShutdown *self, GwJournal *journal, GPtrArray *segments, GPtrArray *notices)
{
  g_autoptr (GHashTable) presence = gw_presence_cache_new ();
  GwScan scan = { .managers = GW_MANAGERS_SYSTEM | GW_MANAGERS_USERS,
                  .until = G_MAXINT64,
                  .limit = GW_NONE,
                  .records = gw_records_new () };

  gw_scan_runs (&scan, segments);
  self->records = scan.records;
  for (guint i = 0; i < notices->len; i++)
    g_ptr_array_add (self->records, g_rc_box_acquire (notices->pdata[i]));
  self->runs = gw_runs_join (self->records);
  gw_runs_judge (self->runs, self->records, journal, presence);
}

/* Returns the last shutdown of @boot, or NULL if it has none. */
static GwShutdown *
boot_find_shutdown (const GwBoot *boot, GwJournal *journal)
{
  g_autoptr (GPtrArray) segments = gw_journal_list_segments_of_boot (journal, boot->id);
  g_autoptr (GPtrArray) all_notices = gw_records_new ();

  gw_scan_notices (0, segments, all_notices);

  g_autoptr (GPtrArray) notices = notices_list_last_shutdown (all_notices);

  if (notices->len == 0)
    return NULL;

  GwShutdown *self = g_new (GwShutdown, 1);

  *self = (GwShutdown){ .boot = boot,
                        .notice = notices->pdata[0],
                        .chain = g_ptr_array_new (),
                        .steps = g_ptr_array_new_with_free_func (g_free) };
  shutdown_read_runs (self, journal, segments, all_notices);
  shutdown_read_notices (self, notices);
  for (guint i = 0; i < self->runs->len; i++)
    {
      shutdown_add_start (self, self->runs->pdata[i]);
      shutdown_add_stop (self, self->runs->pdata[i]);
    }
  g_ptr_array_sort (self->steps, steps_compare_by_beginning);
  shutdown_add_chain (self, GW_NONE, self->began, self->ended);
  return self;
}

static int
boots_compare_newest_first (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(GwBoot *const *) a)->age, (*(GwBoot *const *) b)->age);
}

static int
shutdowns_compare (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(GwShutdown *const *) a)->notice->realtime,
                     (*(GwShutdown *const *) b)->notice->realtime);
}

/* Returns the last GwShutdown of each machine, among the boots that are selected. */
GPtrArray *
gw_shutdowns_find (GwJournal *journal)
{
  GPtrArray *shutdowns = g_ptr_array_new_with_free_func (shutdown_free);
  g_autoptr (GHashTable) machines_done = g_hash_table_new (g_int64_hash, gw_id_equal);
  g_autoptr (GHashTable) boots_seen = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) boots = g_ptr_array_new ();

  for (guint i = 0; i < journal->segments->len; i++)
    {
      GwBoot *boot =
          g_hash_table_lookup (journal->boots, &((GwSegment *) journal->segments->pdata[i])->boot);

      if (g_hash_table_add (boots_seen, boot))
        g_ptr_array_add (boots, boot);
    }
  g_ptr_array_sort (boots, boots_compare_newest_first);

  for (guint i = 0; i < boots->len; i++)
    {
      GwBoot *boot = boots->pdata[i];
      GwShutdown *shutdown = NULL;

      if (!g_hash_table_contains (machines_done, &boot->machine))
        shutdown = boot_find_shutdown (boot, journal);
      if (shutdown == NULL)
        continue;
      g_hash_table_add (machines_done, &boot->machine);
      g_ptr_array_add (shutdowns, shutdown);
    }
  g_ptr_array_sort (shutdowns, shutdowns_compare);
  return shutdowns;
}

gint64
gw_shutdown_to_realtime (const GwShutdown *self, gint64 usec)
{
  return MAX (self->notice->realtime + (usec - self->notice->usec), 0);
}

/* Returns the time from its end to the start of the next boot's kernel. It is GW_NONE if there is
 * no next boot, or if the clock went back, as it does on a machine without a battery. */
gint64
gw_shutdown_get_downtime (const GwShutdown *self)
{
  gint64 downtime = self->boot->next_began_realtime - gw_shutdown_to_realtime (self, self->ended);

  if (self->boot->next_began_realtime == GW_NONE || downtime < 0 ||
      g_str_equal (self->goal, "soft-reboot"))
    return GW_NONE;
  return downtime;
}

/* A unit that the shutdown started, and that is still running when it ends, has done its part. */
static gboolean
step_is_lasting_start (const GwStep *self)
{
  return self->is_start && self->run->manager.started != NULL && self->run->manager.over == NULL;
}

/* Returns the verdict of its run, or NULL where that says nothing about the step. */
const char *
gw_step_get_verdict_name (const GwStep *self)
{
  if (step_is_lasting_start (self) || self->run->manager.skipped)
    return NULL;
  return gw_verdict_names[self->run->verdict];
}

gboolean
gw_step_is_faulty (const GwStep *self)
{
  return gw_step_get_verdict_name (self) != NULL && gw_run_is_faulty (self->run);
}
