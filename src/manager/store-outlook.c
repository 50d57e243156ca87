/* SPDX-License-Identifier: MIT */

/* Whether the store will outlast the stop that is under way.
 *
 * A service gets the same signal for a stop as for a restart, but only a restart keeps the store.
 * The difference shows in the unit's job, so a thread asks the manager about that. Where the
 * manager does not say, the answer is yes: a restart is what clients must not notice.
 */

#include "manager/store.h"

#include "base/system.h"

#define ANSWER_TIMEOUT (500 * G_TIME_SPAN_MILLISECOND)

struct _GwStoreOutlook
{
  GwUnitSettings *settings; /* (owned) */
  gboolean is_failing;
  int answer; /* atomic; a GwAnswer */
};

static gboolean
will_restart (const GwStoreOutlook *self)
{
  g_autofree char *job = gw_unit_settings_ask_own_job (ANSWER_TIMEOUT, NULL);
  const char *restart = self->settings->restart;

  if (job == NULL || g_str_equal (job, "restart"))
    return TRUE;
  if (g_str_equal (job, "stop") || g_str_equal (restart, "no"))
    return FALSE;
  if (g_str_equal (restart, "on-success"))
    return !self->is_failing;
  return self->is_failing || g_str_equal (restart, "always");
}

static gpointer
run_question (gpointer data)
{
  GwStoreOutlook *self = data;

  g_atomic_int_set (&self->answer, will_restart (self) ? GW_ANSWER_YES : GW_ANSWER_NO);
  gw_store_outlook_unref (self);
  return NULL;
}

/* Begins to find out. @is_failing says that the process will exit with a failure. */
GwStoreOutlook *
gw_store_outlook_ask (GwUnitSettings *settings, gboolean is_failing)
{
  GwStoreOutlook *self = g_atomic_rc_box_new0 (GwStoreOutlook);

  self->settings = gw_unit_settings_ref (settings);
  self->is_failing = is_failing;
  if (settings->store_preserve == GW_PRESERVE_NO)
    self->answer = GW_ANSWER_NO;
  else if (settings->store_preserve == GW_PRESERVE_YES)
    self->answer = GW_ANSWER_YES;
  else if (!gw_thread_spawn (GW_THREAD_LIBRARY, run_question, g_atomic_rc_box_acquire (self)))
    {
      self->answer = GW_ANSWER_YES;
      g_atomic_rc_box_release (self);
    }

  return self;
}

GwAnswer
gw_store_outlook_get_answer (GwStoreOutlook *self)
{
  return g_atomic_int_get (&self->answer);
}

static void
outlook_clear (gpointer data)
{
  gw_unit_settings_unref (((GwStoreOutlook *) data)->settings);
}

void
gw_store_outlook_unref (GwStoreOutlook *self)
{
  g_atomic_rc_box_release_full (self, outlook_clear);
}
