/* SPDX-License-Identifier: MIT */

/* What the manager and the library each say of how a run ended. The verdict, the trigger and the
 * culprit are all drawn from this. */

#include "audit/runs/result.h"

#include "audit/runs/process-exit.h"
#include "audit/runs/refusals.h"

#include <systemd/sd-messages.h>

/* Returns the manager's word for how the run ended, or NULL. */
const char *
gw_run_get_result (const GwRun *self)
{
  const GwRecord *result = self->manager.result;

  if (result == NULL)
    return NULL;
  if (gw_record_is (result, GW_FIELD_MESSAGE_ID, SD_MESSAGE_UNIT_SUCCESS_STR))
    return "success";
  return gw_record_text (result, GW_FIELD_UNIT_RESULT) ?: "failure";
}

/* Returns the setting whose limit fired first, or NULL. */
const char *
gw_run_get_limit (const GwRun *self)
{
  if (self->manager.limit != NULL)
    return self->manager.limit->limit;
  if (self->manager.start_refused != NULL)
    return "StartLimitBurst";
  return NULL;
}

/* Returns the manager's word for why it refused the start that came after the run, or NULL. */
const char *
gw_run_get_refusal (const GwRun *self)
{
  if (self->manager.start_refused != NULL)
    return "start-limit-hit";
  return gw_record_get_refusal (self->manager.start_blocked);
}

/* Returns the library's record that says what went wrong, or NULL. */
const GwRecord *
gw_run_find_report (const GwRun *self)
{
  if (self->stuck != NULL &&
      (self->exit == NULL || (self->stuck->kind == GW_KIND_EXIT_STUCK &&
                              gw_record_is (self->exit, GW_FIELD_OUTCOME, "clean"))))
    return self->stuck;
  return self->exit;
}

/* Returns the library's words for what went wrong, or NULL. */
const char *
gw_run_get_error (const GwRun *self)
{
  const char *error = gw_record_text (gw_run_find_report (self), GW_FIELD_ERROR);

  if (error == NULL)
    return gw_record_text (self->upgrade_failed, GW_FIELD_ERROR);
  return error;
}

gboolean
gw_run_has_result (const GwRun *self, const char *result)
{
  return g_strcmp0 (gw_run_get_result (self), result) == 0;
}

gboolean
gw_run_has_outcome (const GwRun *self, const char *outcome)
{
  return gw_record_is (self->exit, GW_FIELD_OUTCOME, outcome) ||
         gw_record_is (self->upgrade_failed, GW_FIELD_OUTCOME, outcome);
}

/* Whether the manager saw a signal end the process. One that the exit record announces does not
 * count if the library had already given up: that death only tells the manager so. */
gboolean
gw_run_died_of_signal (const GwRun *self)
{
  int signal_number = gw_process_exit_get_signal (self->manager.process_exit);

  if (signal_number != 0 && signal_number == gw_exit_record_get_signal (self->exit) &&
      (gw_run_has_outcome (self, "timeout") || gw_run_has_outcome (self, "forced")))
    return FALSE;
  return gw_run_has_result (self, "signal") || gw_run_has_result (self, "core-dump") ||
         (self->manager.result == NULL && signal_number != 0);
}

/* Returns the signal that the exit record blames for a failure, or 0. */
int
gw_run_get_failure_signal (const GwRun *self)
{
  if (!gw_record_is (self->exit, GW_FIELD_OUTCOME, "failed"))
    return 0;
  return gw_exit_record_get_signal (self->exit);
}
