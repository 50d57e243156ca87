/* SPDX-License-Identifier: MIT */

#pragma once

#include "audit/runs/manager-view.h"

/* How far apart the records of one moment can be, such as a result and "Stopped". */
constexpr GTimeSpan GW_SAME_MOMENT = 50 * G_TIME_SPAN_MILLISECOND;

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
  GW_VERDICT_LEFTOVER,
  GW_VERDICT_STOPPING,
  GW_VERDICT_RUNNING,
  GW_VERDICT_UNKNOWN,
  GW_N_VERDICTS
} GwVerdict;

typedef struct
{
  const GwRecord *record; /* Its last: hook-ended, or hook-began if it never ended. */
  const char *name;
  const char *outcome; /* As recorded, or "unfinished". */
  gint64 began;
  gint64 duration; /* Of an unfinished hook, until the run ended; GW_NONE if that is not known. */
} GwHook;

/* A process that was killed, or left running. */
typedef struct
{
  gint64 pid; /* Or GW_NONE. */
  char *name; /* (owned) */
} GwProcess;

/* A reload or an upgrade that failed. */
typedef struct
{
  const GwRecord *record;
  const char *kind; /* "reload" or "upgrade" */
  char *error;      /* (owned) (nullable) */
} GwFailedReload;

/* One life of one unit: an invocation, or where upgrades divide that, one instance of it. Its
 * records belong to whoever joined them. */
typedef struct
{
  GwRunKey key;
  const char *host;       /* (nullable) */
  gint64 pid;             /* Of the process that wrote the library's records, or GW_NONE. */
  gint64 predecessor_pid; /* Or GW_NONE. */

  /* The manager watches only the main process, so it does not see the end of an instance that was
   * replaced, or of a successor that never took over. */
  gboolean is_watched;
  GwManagerView manager;

  /* Of the whole invocation, each (nullable). */
  const GwRecord *unit_first;
  const GwRecord *unit_over;
  const GwRecord *unit_newest;

  /* The library's records from the run's own process, each (nullable). */
  const GwRecord *latest;
  const GwRecord *ready;
  const GwRecord *cause; /* The stopping record, or else the exit record. */
  const GwRecord *stuck; /* exit-stuck, or else the last stuck record. */
  const GwRecord *exit;
  const char *traits;

  /* Its predecessor's records of the upgrade that started it, each (nullable). */
  const GwRecord *upgrade_began;
  const GwRecord *upgrade_failed;

  GArray *hooks;          /* (element-type GwHook), in the order in which they began */
  GArray *killed;         /* (element-type GwProcess) */
  GArray *left;           /* (element-type GwProcess) */
  GArray *failed_reloads; /* (element-type GwFailedReload) */
  GPtrArray *warnings;    /* (element-type GwRecord) */
  gboolean last_reload_failed;

  const GwRecord *first; /* (nullable) The record of its start. */
  const GwRecord *end;   /* (nullable) The record of its end. */
  const GwRecord *last;  /* That, or else the last record that counts. It dates the run. */
  gint64 stop_began;     /* Or GW_NONE. */
  gint64 stop_usec;      /* Or GW_NONE. */

  /* Set by gw_run_judge(). */
  GwVerdict verdict;
  const char *trigger;  /* (nullable) */
  const char *reason;   /* (nullable) */
  char *culprit;        /* (owned) (nullable) */
  gint64 stopping_usec; /* How long a stop that is under way has taken so far, or GW_NONE. */
  gint64 suppressed;

  GPtrArray *log_lines; /* (owned) (nullable) (element-type GwRecord) Set by the query, if asked. */
} GwRun;

GwRun *gw_run_new (const GwRunKey *key);
void gw_run_free (GwRun *self);
void gw_run_read_records (GwRun *self, GPtrArray *records);
gint64 gw_run_get_hook_stop_usec (const GwRun *self, const GwHook *hook);
gboolean gw_run_is_of_listed_type (const GwRun *self);
gboolean gw_run_is_listed (const GwRun *self);
GStrv gw_processes_list_names (GArray *processes);
