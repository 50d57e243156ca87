/* SPDX-License-Identifier: MIT */

/* Decides whose word a record is, and about which run.
 *
 * Any process can write any field except those that begin with an underscore, which journald adds
 * from the sender's credentials and cgroup. So:
 *
 * - PID 1 speaks for system units, and a user's manager for that user's units only.
 * - A process speaks for the unit whose cgroup it is in, and for the innermost one: a user's
 *   service does not speak for user@.service.
 * - journald looks the cgroup up after the fact, so the last records of a process can come with no
 *   unit. Those are kept as mere claims, which count only if the same process has other records in
 *   that run.
 * - journald can also name the wrong invocation: the next one, for the same reason, or the first
 *   one, under RestartMode=direct. A process in the unit is then believed about which run it is. */

#include "audit/journal/trust.h"

#include "audit/journal/manager-lines.h"

#include <string.h>
#include <systemd/sd-messages.h>

const char *const gw_shutdown_targets[] = {
  "shutdown.target", "umount.target", "final.target",       "reboot.target", "poweroff.target",
  "halt.target",     "kexec.target",  "soft-reboot.target", "exit.target",   NULL,
};

static const struct
{
  const char *name;
  GwKind kind;
} library_events[] = {
  { "hook-began", GW_KIND_HOOK_BEGAN },
  { "hook-ended", GW_KIND_HOOK_ENDED },
  { "ready", GW_KIND_READY },
  { "stopping", GW_KIND_CAUSE },
  { "exit", GW_KIND_EXIT },
  { "exit-copy", GW_KIND_EXIT_COPY },
  { "exit-stuck", GW_KIND_EXIT_STUCK },
  { "stuck", GW_KIND_STUCK },
  { "reloaded", GW_KIND_RELOADED },
  { "warning", GW_KIND_WARNING },
  { "upgrade-began", GW_KIND_UPGRADE_BEGAN },
  { "upgrade-ended", GW_KIND_UPGRADE_ENDED },
  { "process-killed", GW_KIND_PROCESS_KILLED },
};

static gboolean
record_read_id (const GwRecord *record, GwField field, sd_id128_t *id)
{
  const char *text = gw_record_text (record, field);

  return text != NULL && sd_id128_from_string (text, id) >= 0;
}

/* The invocation stays null where the manager gives none, as before systemd 232. */
static gboolean
attribute_manager_line (GwRecord *record, GwField unit, GwField invocation)
{
  record->key.unit = gw_record_text (record, unit);
  record_read_id (record, invocation, &record->key.invocation);
  return record->key.unit != NULL && gw_manager_line_classify (record);
}

static gboolean
attribute_system_manager (GwRecord *record)
{
  if (!attribute_manager_line (record, GW_FIELD_UNIT, GW_FIELD_INVOCATION))
    return FALSE;

  if (record->kind == GW_KIND_STARTED && g_strv_contains (gw_shutdown_targets, record->key.unit))
    record->kind = GW_KIND_SHUTDOWN;

  /* PID 1 logs a result for every run, so its count of resources adds nothing. */
  return record->kind != GW_KIND_RESOURCES_USED;
}

static gboolean
attribute_user_manager (GwRecord *record)
{
  record->key.owner = gw_record_number (record, GW_FIELD_UID);
  if (record->key.owner == GW_NONE ||
      record->key.owner != gw_record_number (record, GW_FIELD_TRUSTED_OWNER) ||
      !attribute_manager_line (record, GW_FIELD_USER_UNIT, GW_FIELD_USER_INVOCATION))
    return FALSE;

  if (record->kind == GW_KIND_STARTED && g_str_equal (record->key.unit, "shutdown.target"))
    record->kind = GW_KIND_USER_MANAGER_EXIT;
  return TRUE;
}

/* Takes the innermost unit of the sender's cgroup. Returns FALSE if journald found none. */
static gboolean
attribute_to_cgroup (GwRecord *record)
{
  record_read_id (record, GW_FIELD_TRUSTED_INVOCATION, &record->key.invocation);
  record->key.unit = gw_record_text (record, GW_FIELD_TRUSTED_USER_UNIT);
  if (record->key.unit != NULL)
    {
      record->key.owner = gw_record_number (record, GW_FIELD_TRUSTED_OWNER);
      return record->key.owner != GW_NONE;
    }

  record->key.unit = gw_record_text (record, GW_FIELD_TRUSTED_UNIT);
  return record->key.unit != NULL;
}

static gboolean
classify_library_event (GwRecord *record)
{
  for (gsize i = 0; i < G_N_ELEMENTS (library_events); i++)
    if (gw_record_is (record, GW_FIELD_EVENT, library_events[i].name))
      {
        record->kind = library_events[i].kind;
        return TRUE;
      }
  return FALSE;
}

static gboolean
attribute_library (GwRecord *record)
{
  gboolean is_in_unit = attribute_to_cgroup (record);
  sd_id128_t trusted = record->key.invocation;

  if (!is_in_unit && record->key.unit != NULL)
    return FALSE;

  record_read_id (record, GW_FIELD_CLAIMED_INVOCATION, &record->key.invocation);
  if (!is_in_unit)
    {
      record->key.unit = gw_record_text (record, GW_FIELD_CLAIMED_UNIT);
      record->proof = GW_PROOF_NONE;
    }
  else if (!sd_id128_is_null (trusted) && !sd_id128_equal (trusted, record->key.invocation))
    record->proof = GW_PROOF_UNIT;

  /* A program in a scope is one of many there, and the scope does not end when it does. */
  return record->key.unit != NULL && g_str_has_suffix (record->key.unit, ".service") &&
         !sd_id128_is_null (record->key.invocation) && classify_library_event (record);
}

/* Only the text of journald's notice is sure to name the unit. */
static gboolean
attribute_suppression (GwRecord *record)
{
  const char *message = gw_record_text (record, GW_FIELD_MESSAGE);

  if (message == NULL || strchr (message, ' ') == NULL ||
      !gw_record_is (record, GW_FIELD_TRANSPORT, "driver"))
    return FALSE;

  record->kind = GW_KIND_SUPPRESSED;
  record->key.unit = strrchr (message, ' ') + 1;
  return TRUE;
}

/* Fills in the kind and key of @record. Returns FALSE if it counts for nothing. */
gboolean
gw_trust_attribute (GwRecord *record)
{
  record->proof = GW_PROOF_FULL;
  record->key.owner = GW_NONE;
  record_read_id (record, GW_FIELD_MACHINE_ID, &record->key.machine);

  if (record->pid == 1)
    return attribute_system_manager (record);
  if (gw_record_is (record, GW_FIELD_FORMAT, "1"))
    return attribute_library (record);
  if (gw_record_is (record, GW_FIELD_TRUSTED_USER_UNIT, "init.scope"))
    return attribute_user_manager (record);
  if (gw_record_is (record, GW_FIELD_MESSAGE_ID, SD_MESSAGE_JOURNAL_DROPPED_STR))
    return attribute_suppression (record);
  if (!attribute_to_cgroup (record))
    return FALSE;

  record->kind = GW_KIND_LOG_LINE;
  if (gw_record_is (record, GW_FIELD_MESSAGE_ID, SD_MESSAGE_SHUTDOWN_STR) &&
      gw_record_is (record, GW_FIELD_TRUSTED_UNIT, "systemd-logind.service"))
    record->kind = GW_KIND_SHUTDOWN;
  return record->kind == GW_KIND_SHUTDOWN || gw_record_text (record, GW_FIELD_MESSAGE) != NULL;
}
