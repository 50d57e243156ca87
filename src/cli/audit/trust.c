/* SPDX-License-Identifier: MIT */

/* Decides whose word a record is, and about which run.
 *
 * Any process can write any field except those that begin with an underscore, which journald adds
 * from the sender's credentials and cgroup. So:
 *
 * - PID 1 speaks for system units, and a user's manager for that user's units only.
 * - A process speaks for the unit whose cgroup it is in, and for the innermost one: a user's
 *   service does not speak for user@.service.
 * - journald looks the cgroup up after the fact. The last records of a process can therefore come
 *   with no unit, or with the invocation of its successor. Those are kept as mere claims, which
 *   count only if the same process has other records in that run that are backed. */

#include "trust.h"

#include <string.h>
#include <systemd/sd-messages.h>

const GwMessage gw_manager_messages[] = {
  { SD_MESSAGE_UNIT_STARTED_STR, GW_KIND_STARTED },
  { SD_MESSAGE_UNIT_STARTING_STR, GW_KIND_STARTING },
  { SD_MESSAGE_UNIT_STOPPING_STR, GW_KIND_STOPPING },
  { SD_MESSAGE_UNIT_STOPPED_STR, GW_KIND_STOPPED },
  { SD_MESSAGE_UNIT_SUCCESS_STR, GW_KIND_RESULT },
  { SD_MESSAGE_UNIT_FAILURE_RESULT_STR, GW_KIND_RESULT },
  { SD_MESSAGE_UNIT_PROCESS_EXIT_STR, GW_KIND_PROCESS_EXIT },
  { SD_MESSAGE_UNIT_RESTART_SCHEDULED_STR, GW_KIND_RESTART_SCHEDULED },
  { SD_MESSAGE_UNIT_SKIPPED_STR, GW_KIND_SKIPPED },
  { SD_MESSAGE_UNIT_OUT_OF_MEMORY_STR, GW_KIND_OUT_OF_MEMORY },
  { SD_MESSAGE_UNIT_OOMD_KILL_STR, GW_KIND_OUT_OF_MEMORY },
  { NULL },
};

const char *const gw_shutdown_targets[] = { "shutdown.target", "umount.target", "final.target",
                                            NULL };

static const GwMessage events[] = {
  { "hook-began", GW_KIND_HOOK_BEGAN },
  { "hook-ended", GW_KIND_HOOK_ENDED },
  { "ready", GW_KIND_READY },
  { "stopping", GW_KIND_CAUSE },
  { "exit", GW_KIND_EXIT },
  { "exit-copy", GW_KIND_EXIT_COPY },
  { "reloaded", GW_KIND_RELOADED },
  { NULL },
};

static gboolean
find_kind (GwRecord *record, GwField field, const GwMessage *messages)
{
  for (; messages->id != NULL; messages++)
    if (gw_record_is (record, field, messages->id))
      {
        record->kind = messages->kind;
        return TRUE;
      }
  return FALSE;
}

static gboolean
read_id (const GwRecord *record, GwField field, sd_id128_t *id)
{
  const char *text = gw_record_text (record, field);

  return text != NULL && sd_id128_from_string (text, id) >= 0;
}

static gboolean
set_run (GwRecord *record, GwField unit, GwField invocation)
{
  record->key.unit = gw_record_text (record, unit);
  return record->key.unit != NULL && g_str_has_suffix (record->key.unit, ".service") &&
         read_id (record, invocation, &record->key.invocation);
}

/* A start whose conditions are unmet is logged as "Started", under the ID of the run before. */
static gboolean
is_skipped_start (const GwRecord *record)
{
  const char *message = gw_record_text (record, GW_FIELD_MESSAGE) ?: "";

  return record->kind == GW_KIND_STARTED && (strstr (message, " was skipped because ") != NULL ||
                                             g_str_has_suffix (message, " being skipped."));
}

static gboolean
attribute_managers (GwRecord *record)
{
  const char *unit = gw_record_text (record, GW_FIELD_UNIT);

  if (record->pid != 1)
    {
      record->key.owner = gw_record_number (record, GW_FIELD_UID);
      return record->key.owner != GW_NONE &&
             record->key.owner == gw_record_number (record, GW_FIELD_TRUSTED_OWNER) &&
             gw_record_is (record, GW_FIELD_TRUSTED_USER_UNIT, "init.scope") &&
             set_run (record, GW_FIELD_USER_UNIT, GW_FIELD_USER_INVOCATION);
    }

  if (record->kind == GW_KIND_STARTED && unit != NULL &&
      g_strv_contains (gw_shutdown_targets, unit))
    {
      record->kind = GW_KIND_SHUTDOWN;
      return TRUE;
    }
  return set_run (record, GW_FIELD_UNIT, GW_FIELD_INVOCATION);
}

static gboolean
attribute_librarys (GwRecord *record)
{
  GwField unit = GW_FIELD_TRUSTED_UNIT;
  const char *trusted = gw_record_text (record, GW_FIELD_TRUSTED_INVOCATION);

  if (gw_record_text (record, GW_FIELD_TRUSTED_USER_UNIT) != NULL)
    {
      unit = GW_FIELD_TRUSTED_USER_UNIT;
      record->key.owner = gw_record_number (record, GW_FIELD_TRUSTED_OWNER);
      if (record->key.owner == GW_NONE)
        return FALSE;
    }
  else if (gw_record_text (record, unit) == NULL)
    unit = GW_FIELD_CLAIMED_UNIT;

  if (gw_record_text (record, GW_FIELD_CLAIMED_INVOCATION) == NULL)
    return unit != GW_FIELD_CLAIMED_UNIT && set_run (record, unit, GW_FIELD_TRUSTED_INVOCATION);

  record->backed = unit != GW_FIELD_CLAIMED_UNIT &&
                   (trusted == NULL || gw_record_is (record, GW_FIELD_CLAIMED_INVOCATION, trusted));
  return set_run (record, unit, GW_FIELD_CLAIMED_INVOCATION);
}

/* Only the text of journald's notice is sure to name the unit. */
static gboolean
attribute_suppression (GwRecord *record)
{
  const char *message = gw_record_text (record, GW_FIELD_MESSAGE);
  const char *space = message != NULL ? strrchr (message, ' ') : NULL;

  record->kind = GW_KIND_SUPPRESSED;
  record->key.unit = space != NULL ? space + 1 : NULL;
  return space != NULL && gw_record_is (record, GW_FIELD_TRANSPORT, "driver");
}

/* Fills in the kind and key of @record. Returns FALSE if it counts for nothing. */
gboolean
gw_trust_attribute (GwRecord *record)
{
  record->backed = TRUE;
  record->key.owner = GW_NONE;
  read_id (record, GW_FIELD_MACHINE_ID, &record->key.machine);

  if (record->pid != 1 && gw_record_is (record, GW_FIELD_FORMAT, "1"))
    return find_kind (record, GW_FIELD_EVENT, events) && attribute_librarys (record);
  if (find_kind (record, GW_FIELD_MESSAGE_ID, gw_manager_messages))
    return !is_skipped_start (record) && attribute_managers (record);
  if (gw_record_is (record, GW_FIELD_MESSAGE_ID, SD_MESSAGE_JOURNAL_DROPPED_STR))
    return attribute_suppression (record);

  record->kind = GW_KIND_SHUTDOWN;
  return gw_record_is (record, GW_FIELD_MESSAGE_ID, SD_MESSAGE_SHUTDOWN_STR) &&
         gw_record_is (record, GW_FIELD_TRUSTED_UNIT, "systemd-logind.service");
}
