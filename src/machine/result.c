/* SPDX-License-Identifier: MIT */

#include "machine/result.h"

#include "base/text.h"

#include <signal.h>

/* What a shell adds to the number of the signal that a process died of. */
constexpr int SIGNAL_STATUS = 128;

void
gw_result_clear (GwResult *self)
{
  g_queue_clear_full (&self->errors, (GDestroyNotify) g_error_free);
  g_clear_error (&self->error);
  g_clear_pointer (&self->culprit, g_free);
}

void
gw_result_set_culprit (GwResult *self, GwOutcome outcome, const char *name, const GError *error)
{
  g_free (self->culprit);
  g_clear_error (&self->error);
  self->outcome = outcome;
  self->culprit = gw_text_clean (name, GW_NAME_MAX);
  self->error = g_error_copy (error);
}

/* Counts @error against the exit; the first is the culprit. Returns it with @name in front. */
const GError *
gw_result_add_error (GwResult *self, GwOutcome outcome, const char *name, const GError *error)
{
  GError *named = g_error_copy (error);

  if (name != NULL)
    {
      g_autofree char *clean_name = gw_text_clean (name, GW_NAME_MAX);

      g_prefix_error (&named, "%s: ", clean_name);
    }

  g_queue_push_tail (&self->errors, named);
  if (self->outcome == GW_OUTCOME_CLEAN)
    gw_result_set_culprit (self, outcome, name, error);
  return named;
}

/* Counts hooks, jobs or holds that the stop ran or waited for. */
void
gw_result_count_work (GwResult *self, GwOutcome outcome, guint count)
{
  self->n_run += count;
  if (outcome == GW_OUTCOME_FAILED)
    self->n_failed += count;
  if (outcome == GW_OUTCOME_TIMEOUT)
    self->n_timed_out += count;
}

void
gw_result_count_skipped (GwResult *self, guint count)
{
  self->n_skipped += count;
}

void
gw_result_count_connections (GwResult *self, GracewellFate fate, guint count)
{
  self->n_connections[fate] += count;
}

void
gw_result_set_exit_status (GwResult *self, int exit_status)
{
  if (!self->is_final)
    self->exit_status = exit_status;
}

void
gw_result_set_exit_signal (GwResult *self, int signal_number)
{
  if (!self->is_final)
    self->exit_signal = signal_number;
}

void
gw_result_set_timeout_signal (GwResult *self, int signal_number)
{
  self->timeout_signal = signal_number;
}

/* These ask a process to end, so dying of one is no failure. */
static gboolean
is_request_to_end (int signal_number)
{
  return signal_number == SIGHUP || signal_number == SIGINT || signal_number == SIGTERM ||
         signal_number == SIGPIPE;
}

/* Decides the exit status. After a failure the process exits with 1 rather than die of a signal such
 * as SIGTERM, which whoever started it would take for a clean end. */
void
gw_result_finalize (GwResult *self)
{
  gboolean is_clean = self->outcome == GW_OUTCOME_CLEAN && self->exit_status == 0;

  if (self->outcome == GW_OUTCOME_TIMEOUT && self->exit_status == 0 && self->exit_signal == 0)
    self->exit_signal = self->timeout_signal;

  if (self->outcome == GW_OUTCOME_FORCED)
    self->exit_status = SIGNAL_STATUS + SIGINT;
  else if (self->exit_signal != 0 && (is_clean || !is_request_to_end (self->exit_signal)))
    {
      self->exit_status = SIGNAL_STATUS + self->exit_signal;
      if (!is_request_to_end (self->exit_signal))
        self->outcome = MAX (self->outcome, GW_OUTCOME_FAILED);
    }
  else if (!is_clean)
    {
      self->exit_status = MAX (self->exit_status, 1);
      self->outcome = MAX (self->outcome, GW_OUTCOME_FAILED);
    }

  if (self->outcome != GW_OUTCOME_CLEAN && is_request_to_end (self->exit_signal))
    self->exit_signal = 0;
  self->is_final = TRUE;
}

/* For a program that is already in exit(). */
void
gw_result_finalize_with_status (GwResult *self, int exit_status)
{
  self->exit_status = exit_status;
  self->exit_signal = 0;
  self->is_final = TRUE;
}
