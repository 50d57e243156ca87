/* SPDX-License-Identifier: MIT */

#pragma once

#include "record.h"

/* How far apart the records of one moment can be, such as a result and "Stopped". */
#define GW_SAME_MOMENT (50 * G_TIME_SPAN_MILLISECOND)

typedef enum
{
  GW_VERDICT_CLEAN,
  GW_VERDICT_FAILED,
  GW_VERDICT_TIMEOUT,
  GW_VERDICT_FORCED,
  GW_VERDICT_KILLED,
  GW_VERDICT_CRASHED,
  GW_VERDICT_WATCHDOG,
  GW_VERDICT_OOM,
  GW_VERDICT_RUNNING,
  GW_VERDICT_UNKNOWN,
  GW_N_VERDICTS
} GwVerdict;

extern const char *const gw_verdict_names[GW_N_VERDICTS];

typedef struct
{
  const GwRecord *record; /* Its last: hook-ended, or hook-began if it never ended. */
  const char *name;
  const char *outcome; /* As recorded, or "unfinished". */
  gint64 began;
  gint64 duration; /* Of an unfinished hook, until the run ended; GW_NONE if that is not known. */
} GwHook;

/* One invocation of one service. Its records belong to whoever joined them. */
typedef struct
{
  GwRunKey key;
  GPtrArray *records; /* (element-type GwRecord), in order of time */
  const char *host;   /* (nullable) */

  /* The manager's records, each (nullable). */
  const GwRecord *first; /* Starting, or else Started. */
  const GwRecord *started;
  const GwRecord *stopping;
  const GwRecord *out_of_memory;
  const GwRecord *process_exit; /* The first that went wrong. */
  const GwRecord *result;
  const GwRecord *restart_scheduled;
  const GwRecord *stopped;
  gboolean skipped;

  /* The library's records from the service's own process, each (nullable). */
  const GwRecord *latest;
  const GwRecord *ready;
  const GwRecord *cause; /* The stopping record, or else the exit record. */
  const GwRecord *exit;
  GArray *hooks; /* (element-type GwHook), in the order in which they began */

  const GwRecord *end;  /* (nullable) The record of its end. */
  const GwRecord *last; /* That, or else the last record that counts. It dates the run. */
  gint64 stop_began;    /* Or GW_NONE. */
  gint64 stop_usec;     /* Or GW_NONE. */

  /* Set by gw_run_judge(). */
  GwVerdict verdict;
  const char *trigger; /* (nullable) */
  const char *reason;  /* (nullable) */
  char *culprit;       /* (owned) (nullable) */
  gint64 suppressed;
} GwRun;

/* What a verdict needs to know from outside the run's own records. */
typedef struct
{
  gboolean alive;           /* The run was still there, at the last word from its host. */
  gboolean confirmed_alive; /* Its manager says so now. */
  gboolean records_lost;    /* Its manager's record of a failure could be missing. */
  gboolean shutdown;        /* Its stop, if any, was part of a system shutdown. */
} GwCircumstances;

/* join.c */
GPtrArray *gw_runs_join (GPtrArray *records);
guint gw_run_key_hash (gconstpointer key);
gboolean gw_run_key_equal (gconstpointer a, gconstpointer b);

/* run.c */
GwRun *gw_run_new (const GwRunKey *key);
void gw_run_free (GwRun *self);
void gw_run_read_records (GwRun *self);
gint64 gw_run_hook_stop_usec (const GwRun *self, const GwHook *hook);

/* verdict.c */
void gw_run_judge (GwRun *self, const GwCircumstances *circumstances);
char *gw_run_describe_process_exit (const GwRun *self);
const char *gw_run_culprit_hook (const GwRun *self);
const char *gw_run_result (const GwRun *self);
