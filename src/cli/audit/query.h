/* SPDX-License-Identifier: MIT */

#pragma once

#include "journal.h"
#include "run.h"

typedef struct
{
  GPtrArray *records;   /* (element-type GwRecord) All that was read. */
  GPtrArray *joined;    /* (element-type GwRun) The runs that those make up. */
  GPtrArray *runs;      /* (element-type GwRun) Those of them that were asked for, oldest first. */
  gint64 since;         /* How far back the records go. */
  GPtrArray *patterns;  /* The globs by which units were chosen. */
  GPtrArray *unmatched; /* Those of the options' units that have no runs. */
} GwAnswer;

GwAnswer *gw_query (GwJournal *journal, const GwOptions *options);
void gw_answer_free (GwAnswer *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwAnswer, gw_answer_free)
