/* SPDX-License-Identifier: MIT */

/* Whether the store will outlast the stop that is under way.
 *
 * A service gets the same signal for a stop as for a restart, but only a restart keeps the store.
 * The difference shows in the unit's job, so a thread asks the manager about that.
 */

#include "manager/store.h"

#include "base/system.h"

constexpr GTimeSpan ANSWER_TIMEOUT = G_TIME_SPAN_SECOND;

struct _GwStoreOutlook
{
  int ref_count;            /* atomic */
  GwUnitSettings *settings; /* (owned) (nullable); the thread's */
  GwExitKind exit_kind;
  GwAnswer guess;
  int answer; /* atomic; a GwAnswer */
};

static gboolean
is_restart_to_follow (const char *job, const char *restart_setting, GwExitKind exit_kind)
{
  if (g_str_equal (job, "restart"))
    return TRUE;
  if (g_str_equal (job, "stop"))
    return FALSE;
  if (g_str_equal (restart_setting, "on-success"))
    return exit_kind == GW_EXIT_KIND_SUCCESS;
  if (g_str_equal (restart_setting, "on-failure"))
    return exit_kind != GW_EXIT_KIND_SUCCESS;
  if (g_str_equal (restart_setting, "on-abnormal"))
    return exit_kind == GW_EXIT_KIND_TIMEOUT;
  return g_str_equal (restart_setting, "always");
}

static GwAnswer
outlook_find_answer (GwStoreOutlook *self)
{
  /* A stop that comes straight after the start is ahead of the lifecycle's own question. */
  if (self->settings == NULL)
    self->settings = gw_unit_settings_ask_own (ANSWER_TIMEOUT, NULL);
  if (self->settings == NULL)
    return self->guess;

  if (self->settings->store_preserve == GW_PRESERVE_NO)
    return GW_ANSWER_NO;
  if (self->settings->store_preserve == GW_PRESERVE_YES)
    return GW_ANSWER_YES;

  g_autofree char *job = gw_unit_settings_ask_own_job (ANSWER_TIMEOUT, NULL);

  if (job == NULL)
    return self->guess;
  return is_restart_to_follow (job, self->settings->restart, self->exit_kind) ? GW_ANSWER_YES
                                                                              : GW_ANSWER_NO;
}

static gpointer
run_question (gpointer data)
{
  GwStoreOutlook *self = data;

  g_atomic_int_set (&self->answer, outlook_find_answer (self));
  gw_store_outlook_unref (self);
  return NULL;
}

/* Begins to find out. @settings may be NULL. @guess is the answer if the manager gives none. */
GwStoreOutlook *
gw_store_outlook_ask (GwUnitSettings *settings, GwExitKind exit_kind, GwAnswer guess)
{
  GwStoreOutlook *self = g_new0 (GwStoreOutlook, 1);

  if (settings != NULL)
    self->settings = gw_unit_settings_ref (settings);
  self->exit_kind = exit_kind;
  self->guess = guess;
  self->ref_count = 2; /* One is the thread's. */
  if (g_getenv ("INVOCATION_ID") == NULL ||
      !gw_thread_spawn (GW_THREAD_LIBRARY, run_question, self))
    {
      self->answer = guess;
      self->ref_count = 1;
    }

  return self;
}

GwAnswer
gw_store_outlook_get_answer (GwStoreOutlook *self)
{
  return g_atomic_int_get (&self->answer);
}

void
gw_store_outlook_unref (GwStoreOutlook *self)
{
  if (!g_atomic_int_dec_and_test (&self->ref_count))
    return;

  g_clear_pointer (&self->settings, gw_unit_settings_unref);
  g_free (self);
}
