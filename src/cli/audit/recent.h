/* SPDX-License-Identifier: MIT */

/* How some units have ended lately: all that `gracewell check` needs of the audit. */

#pragma once

#include <glib.h>

/* A run that has ended, or the present one. Its text is printable UTF-8. */
typedef struct
{
  gint64 ended_realtime;  /* Or that of its last record. */
  const char *verdict;    /* As `gracewell audit` prints it, such as "clean" or "running". */
  const char *trigger;    /* (nullable) "stop", "restart", "shutdown", "upgrade", "self"... */
  gint64 stop_usec;       /* Until it ended or was cut. -1 if the journal does not say. */
  gboolean stop_was_cut;  /* A timeout ended the stop, the manager's or the library's. */
  const char *limit;      /* (nullable) The setting whose limit fired, such as "TimeoutStopSec". */
  GStrv killed;           /* (owned) The names of the processes that were killed, each once. */
  GStrv left;             /* (owned) The same of those that were left running. */
  gboolean start_refused; /* Afterwards, the start limit refused the next start. */
  gboolean is_failed_upgrade; /* It never took over from its predecessor. */
  gboolean uses_library;      /* It wrote Gracewell's records. */
  char *culprit;              /* (owned) (nullable) */
  char *traits;               /* (owned) (nullable) The newest GRACEWELL_TRAITS of its records. */
} GwRecentRun;

GHashTable *gw_recent_runs_find (const char *const *units, gboolean user, guint max_runs);
