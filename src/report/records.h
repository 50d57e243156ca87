/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/machine.h"
#include "report/log.h"

/* How many hooks have had records in the current phase or, while running, the current window. */
typedef struct
{
  gint64 window_ends_at;
  guint n_recorded;
  guint n_notable; /* slow or failed, and recorded in spite of the cap */
  guint n_unrecorded;
} GwRecordCap;

/* Renders the machine's events as the records of docs/journal.md. The core's lock guards it. */
typedef struct
{
  const GwLog *log;
  const GwMachine *machine;
  GwRecordCap cap;
  pid_t predecessor; /* or 0 */
  char *traits;      /* (owned) (nullable), what the program needs of its unit */
} GwRecords;

void gw_records_init (GwRecords *self, const GwLog *log, const GwMachine *machine);
void gw_records_clear (GwRecords *self);
void gw_records_set_predecessor (GwRecords *self, pid_t predecessor);
void gw_records_set_traits (GwRecords *self, char *traits);

void gw_records_render (GwRecords *self, const GwEvent *event);
void gw_records_tick (GwRecords *self);

void gw_records_write_warning (GwRecords *self, const char *rule, const char *text);
void gw_records_write_exit_stuck (GwRecords *self, gboolean ends_process);
void gw_records_write_upgrade_began (GwRecords *self, pid_t successor);
void gw_records_write_upgrade_ended (
    GwRecords *self, pid_t successor, GwOutcome outcome, GTimeSpan duration, const GError *error);
