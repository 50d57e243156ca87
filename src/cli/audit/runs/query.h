/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/journal/journal.h"
#include "audit/runs/run.h"

/* Which runs. */
typedef struct
{
  GPtrArray *units; /* (element-type utf8) Globs; none for every unit. */
  gboolean user;
  gint64 uid; /* With @user; GW_NONE for every user. */
  gboolean
      only_namespace; /* Only units that log to the namespace that the journal was opened for. */
  gint64 since;
  gint64 until;

  char *invocation;   /* (nullable) A glob. */
  gboolean by_offset; /* One invocation: 0 is the last, -1 the one before, and 1 the first. */
  int offset;

  gboolean only_stops;  /* Not those that are simply running. */
  gboolean only_faulty; /* Only those that fail --check. */
  guint verdicts;       /* A bit for each GwVerdict that is wanted, or 0 for all. */

  gint64 count;        /* Or GW_NONE. */
  gboolean from_start; /* The first @count runs, instead of the last. */
  gboolean with_log_lines;
} GwSelection;

typedef struct
{
  GPtrArray *records;   /* (element-type GwRecord) All that was read about runs. */
  GPtrArray *notices;   /* (element-type GwRecord) */
  GPtrArray *joined;    /* (element-type GwRun) The runs that those make up. */
  GPtrArray *runs;      /* (element-type GwRun) Those of them that were asked for, oldest first. */
  gboolean found_any;   /* Whether there are runs, of whatever verdict. */
  gint64 since;         /* How far back the records go. */
  GPtrArray *patterns;  /* The globs by which units were chosen. */
  GPtrArray *unmatched; /* Those of the selection's units that have no runs. */
} GwAnswer;

GwAnswer *gw_query (GwJournal *journal, const GwSelection *selection);
gboolean gw_answer_lacks_invocation_ids (const GwAnswer *self);
void gw_answer_free (GwAnswer *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwAnswer, gw_answer_free)
