/* SPDX-License-Identifier: MIT */

#pragma once

#include "machine/machine.h"
#include "report/log.h"

/* Renders events as the records of docs/journal.md. The lifecycle's lock guards it. */
typedef struct
{
  const GwLog *log;

  /* Hooks of the current phase or, while running, of the current window. */
  gint64 window_ends_at;
  guint n_recorded;
  guint n_notable; /* slow or failed, and recorded in spite of the cap */
  guint n_unrecorded;
} GwRecords;

/* How long a hook past the cap has to run to be recorded after all. */
#define GW_RECORDS_SLOW (100 * G_TIME_SPAN_MILLISECOND)

void gw_records_render (GwRecords *self, const GwMachine *machine, const GwEvent *event);
