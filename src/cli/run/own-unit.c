/* SPDX-License-Identifier: MIT */

/* The manager is asked for the unit's settings on a thread, and may answer late or never. So every
 * user of the settings has a safe course for when there are none. */

#include "run/own-unit.h"

#include "base/system.h"
#include "manager/position.h"
#include "manager/unit-rules.h"
#include "run/warn.h"

#include <pthread.h>
#include <unistd.h>

/* As long as a D-Bus call usually gets. Early in a boot the bus may not be running yet. */
constexpr GTimeSpan ASK_TIMEOUT = 25 * G_TIME_SPAN_SECOND;

/* Only touched on the main context, but for the queue. */
struct _GwOwnUnit
{
  const GwRunOptions *options;
  gboolean is_service;
  GPid manager;
  gint64 started_at;
  GAsyncQueue *answers;     /* (owned) of Answer; each asking thread has a reference */
  GwUnitSettings *settings; /* (owned) (nullable) */
  gboolean has_answer;
  gboolean has_warned;
};

typedef struct
{
  /* (owned) (nullable); atomic, since a race detector cannot see the queue's lock */
  GwUnitSettings *settings;
} Answer;

typedef struct
{
  GwOwnUnit *unit;          /* only for the main context, which stops before the unit is freed */
  GAsyncQueue *answers;     /* (owned) */
  GwSettingsFunc on_answer; /* (nullable) */
  gpointer data;
} Question;

static void
answer_free (gpointer data)
{
  Answer *answer = data;
  GwUnitSettings *settings = g_atomic_pointer_get (&answer->settings);

  g_clear_pointer (&settings, gw_unit_settings_unref);
  g_free (answer);
}

/* The unit is ours only if the manager started us, or a script that started us. */
GwOwnUnit *
gw_own_unit_new (const GwRunOptions *options)
{
  GwOwnUnit *self = g_new (GwOwnUnit, 1);
  GwPosition position = gw_position_find ();
  GwProcess script;

  *self = (GwOwnUnit){ options, position != GW_POSITION_OTHER, getppid (), g_get_monotonic_time (),
                       g_async_queue_new_full (answer_free) };
  if (position == GW_POSITION_BEHIND_SCRIPT &&
      gw_process_read (&script, (GPid) g_ascii_strtoll (g_getenv ("SYSTEMD_EXEC_PID"), NULL, 10)))
    self->manager = script.parent;
  return self;
}

void
gw_own_unit_free (GwOwnUnit *self)
{
  g_async_queue_unref (self->answers);
  g_clear_pointer (&self->settings, gw_unit_settings_unref);
  g_free (self);
}

gboolean
gw_own_unit_is_service (const GwOwnUnit *self)
{
  return self->is_service;
}

gboolean
gw_own_unit_is_manager (const GwOwnUnit *self, GPid pid)
{
  return self->is_service && pid == self->manager;
}

static gboolean
finding_is_same (gconstpointer a, gconstpointer b)
{
  return g_str_equal (((const GwFinding *) a)->problem, ((const GwFinding *) b)->problem);
}

/* The lifecycle warns of the faults that any program has in this unit. These are the others. */
static void
unit_warn_of_faults (GwOwnUnit *self)
{
  GwTrait traits = GW_TRAIT_LIBRARY;

  if (gw_run_options_delay_signal (self->options))
    traits |= GW_TRAIT_WRAPPER_HOOKS;

  g_autoptr (GPtrArray) general = gw_unit_rules_check (self->settings, GW_TRAIT_LIBRARY);
  g_autoptr (GPtrArray) findings = gw_unit_rules_check (self->settings, traits);

  self->has_warned = TRUE;
  for (guint i = 0; i < findings->len; i++)
    {
      const GwFinding *finding = findings->pdata[i];

      if (finding->is_fault &&
          !g_ptr_array_find_with_equal_func (general, finding, finding_is_same, NULL))
        gw_warn ("%s", finding->problem);
    }
}

static void
unit_take_answer (GwOwnUnit *self, Answer *answer)
{
  if (answer == NULL)
    return;

  self->has_answer = TRUE;
  if (g_atomic_pointer_get (&answer->settings) != NULL)
    {
      g_clear_pointer (&self->settings, gw_unit_settings_unref);
      self->settings = g_steal_pointer (&answer->settings);
    }
  answer_free (answer);

  if (self->settings != NULL && !self->has_warned)
    unit_warn_of_faults (self);
}

static gboolean
on_answered (gpointer data)
{
  const Question *question = data;

  gw_own_unit_get_settings (question->unit);
  if (question->on_answer != NULL)
    question->on_answer (question->data);
  return G_SOURCE_REMOVE;
}

static gpointer
ask_on_thread (gpointer data)
{
  Question *question = data;
  g_autoptr (GAsyncQueue) answers = question->answers;
  Answer *answer = g_new (Answer, 1);

  pthread_setname_np (pthread_self (), "gracewell-unit");
  g_atomic_pointer_set (&answer->settings, gw_unit_settings_ask_own (ASK_TIMEOUT, NULL));
  g_async_queue_push (answers, answer);
  g_idle_add_full (G_PRIORITY_DEFAULT, on_answered, question, g_free);
  return NULL;
}

/* Asks for the settings as they are now. @on_answer may be NULL, and runs on the main context. */
void
gw_own_unit_ask (GwOwnUnit *self, GwSettingsFunc on_answer, gpointer data)
{
  if (!self->is_service)
    return;

  Question *question = g_new (Question, 1);

  *question = (Question){ self, g_async_queue_ref (self->answers), on_answer, data };
  if (gw_thread_spawn (GW_THREAD_LIBRARY, ask_on_thread, question))
    return;

  g_async_queue_unref (self->answers);
  g_free (question);
}

/* Returns NULL unless they are known. They are valid until the next call. */
const GwUnitSettings *
gw_own_unit_get_settings (GwOwnUnit *self)
{
  unit_take_answer (self, g_async_queue_try_pop (self->answers));
  return self->settings;
}

/* The same, but blocks for the first answer until @timeout after our own start. */
const GwUnitSettings *
gw_own_unit_wait_for_settings (GwOwnUnit *self, GTimeSpan timeout)
{
  GTimeSpan remaining = self->started_at + timeout - g_get_monotonic_time ();

  if (self->is_service && !self->has_answer && remaining > 0)
    unit_take_answer (self, g_async_queue_timeout_pop (self->answers, remaining));
  return gw_own_unit_get_settings (self);
}

/* Returns whether the manager is stopping the unit and has an ExecStop= to do it with, which comes
 * before any signal to us. It blocks to ask, but only in a unit that has one. */
gboolean
gw_own_unit_is_in_exec_stop (GwOwnUnit *self)
{
  const GwUnitSettings *settings = gw_own_unit_wait_for_settings (self, GW_SETTINGS_PATIENCE);

  if (settings == NULL || settings->exec_stop->len == 0)
    return FALSE;

  g_autofree char *job = gw_unit_settings_ask_own_job (GW_SETTINGS_PATIENCE, NULL);

  return g_strcmp0 (job, "stop") == 0 || g_strcmp0 (job, "restart") == 0;
}

/* Returns whether an exit with 0 is known to bring on a restart. */
gboolean
gw_own_unit_restarts_after_success (GwOwnUnit *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self);

  return settings != NULL && (g_str_equal (settings->restart, "always") ||
                              g_str_equal (settings->restart, "on-success"));
}

/* Says that the manager has stopped the unit by signalling all its processes. If the settings could
 * not be read, this is the first that we learn of KillMode=. */
void
gw_own_unit_note_group_signal (GwOwnUnit *self)
{
  if (gw_own_unit_get_settings (self) != NULL || self->has_warned ||
      !gw_run_options_delay_signal (self->options))
    return;

  self->has_warned = TRUE;
  gw_warn ("The manager has signalled the program before the hooks and the stop delay of "
           "gracewell run. Set KillMode=mixed.");
}
