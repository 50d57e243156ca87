/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>
#include <systemd/sd-id128.h>

/* A number or time that the journal does not give. */
constexpr gint64 GW_NONE = -1;

/* The year 9999, in microseconds. Keeping numbers below it keeps sums of them from overflowing. */
constexpr gint64 GW_MAX_NUMBER = 253402214400 * G_USEC_PER_SEC;

/* Gives -1, 0 or 1, for sorting. */
#define GW_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The journal fields that an audit reads. */
#define GW_FIELDS(X)                                   \
  X (PID, "_PID")                                      \
  X (UID, "_UID")                                      \
  X (COMM, "_COMM")                                    \
  X (HOSTNAME, "_HOSTNAME")                            \
  X (MACHINE_ID, "_MACHINE_ID")                        \
  X (TRANSPORT, "_TRANSPORT")                          \
  X (SOURCE_REALTIME, "_SOURCE_REALTIME_TIMESTAMP")    \
  X (TRUSTED_UNIT, "_SYSTEMD_UNIT")                    \
  X (TRUSTED_USER_UNIT, "_SYSTEMD_USER_UNIT")          \
  X (TRUSTED_OWNER, "_SYSTEMD_OWNER_UID")              \
  X (TRUSTED_INVOCATION, "_SYSTEMD_INVOCATION_ID")     \
  X (MESSAGE, "MESSAGE")                               \
  X (MESSAGE_ID, "MESSAGE_ID")                         \
  X (UNIT, "UNIT")                                     \
  X (USER_UNIT, "USER_UNIT")                           \
  X (INVOCATION, "INVOCATION_ID")                      \
  X (USER_INVOCATION, "USER_INVOCATION_ID")            \
  X (JOB_ID, "JOB_ID")                                 \
  X (JOB_TYPE, "JOB_TYPE")                             \
  X (JOB_RESULT, "JOB_RESULT")                         \
  X (UNIT_RESULT, "UNIT_RESULT")                       \
  X (COMMAND, "COMMAND")                               \
  X (EXIT_CODE, "EXIT_CODE")                           \
  X (EXIT_STATUS, "EXIT_STATUS")                       \
  X (N_DROPPED, "N_DROPPED")                           \
  X (SHUTDOWN, "SHUTDOWN")                             \
  X (FORMAT, "GRACEWELL_FORMAT")                       \
  X (EVENT, "GRACEWELL_EVENT")                         \
  X (CLAIMED_UNIT, "GRACEWELL_UNIT")                   \
  X (CLAIMED_INVOCATION, "GRACEWELL_INVOCATION_ID")    \
  X (MONOTONIC, "GRACEWELL_MONOTONIC_USEC")            \
  X (OUTCOME, "GRACEWELL_OUTCOME")                     \
  X (DURATION, "GRACEWELL_DURATION_USEC")              \
  X (DEADLINE, "GRACEWELL_DEADLINE_USEC")              \
  X (REASON, "GRACEWELL_REASON")                       \
  X (DETAIL, "GRACEWELL_DETAIL")                       \
  X (SIGNAL, "GRACEWELL_SIGNAL")                       \
  X (SENDER_PID, "GRACEWELL_SENDER_PID")               \
  X (SENDER_UID, "GRACEWELL_SENDER_UID")               \
  X (SENDER_COMM, "GRACEWELL_SENDER_COMM")             \
  X (HOOK, "GRACEWELL_HOOK")                           \
  X (HOOK_ID, "GRACEWELL_HOOK_ID")                     \
  X (STAGE, "GRACEWELL_STAGE")                         \
  X (OPTIONAL, "GRACEWELL_OPTIONAL")                   \
  X (ERROR, "GRACEWELL_ERROR")                         \
  X (STATUS, "GRACEWELL_EXIT_STATUS")                  \
  X (EXIT_SIGNAL, "GRACEWELL_EXIT_SIGNAL")             \
  X (PREDECESSOR_PID, "GRACEWELL_PREDECESSOR_PID")     \
  X (SUCCESSOR_PID, "GRACEWELL_SUCCESSOR_PID")         \
  X (PROCESS_PID, "GRACEWELL_PROCESS_PID")             \
  X (PROCESS_COMM, "GRACEWELL_PROCESS_COMM")           \
  X (RULE, "GRACEWELL_RULE")                           \
  X (TRAITS, "GRACEWELL_TRAITS")                       \
  X (HOOKS_RUN, "GRACEWELL_HOOKS_RUN")                 \
  X (HOOKS_FAILED, "GRACEWELL_HOOKS_FAILED")           \
  X (HOOKS_TIMED_OUT, "GRACEWELL_HOOKS_TIMED_OUT")     \
  X (HOOKS_SKIPPED, "GRACEWELL_HOOKS_SKIPPED")         \
  X (HOOKS_UNRECORDED, "GRACEWELL_HOOKS_UNRECORDED")   \
  X (DRAINED, "GRACEWELL_CONNECTIONS_DRAINED")         \
  X (HANDED_OVER, "GRACEWELL_CONNECTIONS_HANDED_OVER") \
  X (CLOSED, "GRACEWELL_CONNECTIONS_CLOSED")           \
  X (CUT, "GRACEWELL_CONNECTIONS_CUT")

typedef enum
{
#define X(symbol, name) GW_FIELD_##symbol,
  GW_FIELDS (X)
#undef X
      GW_N_FIELDS
} GwField;

/* In the order that breaks a tie between records of the same microsecond. */
typedef enum
{
  /* The manager's. */
  GW_KIND_STARTING,
  GW_KIND_STARTED,
  GW_KIND_START_FAILED,
  GW_KIND_RELOADING,
  GW_KIND_RELOAD_TIMED_OUT,
  GW_KIND_RELOAD_JOB_ENDED,
  GW_KIND_STOPPING,
  GW_KIND_LIMIT,
  GW_KIND_OUT_OF_MEMORY,
  GW_KIND_SIGNAL_RELAYED, /* It sent a signal other than SIGKILL for `systemctl kill`. */
  GW_KIND_SIGNALLED,      /* It sent one by itself. */
  GW_KIND_KILLED,
  GW_KIND_OBSTACLE, /* Why it could not run a command, or find the main process. */
  GW_KIND_TROUBLE,  /* It could not do what the start or the stop needed. */
  GW_KIND_PROCESS_EXIT,
  GW_KIND_SKIPPED,
  GW_KIND_START_REFUSED,
  GW_KIND_RESULT,
  GW_KIND_LEFT_RUNNING,
  GW_KIND_RESOURCES_USED,
  GW_KIND_RESTART_SCHEDULED,
  GW_KIND_STOPPED,
  /* The library's. */
  GW_KIND_READY,
  GW_KIND_WARNING,
  GW_KIND_UPGRADE_BEGAN,
  GW_KIND_UPGRADE_ENDED,
  GW_KIND_CAUSE,
  GW_KIND_HOOK_BEGAN,
  GW_KIND_HOOK_ENDED,
  GW_KIND_RELOADED,
  GW_KIND_STUCK,
  GW_KIND_PROCESS_KILLED,
  GW_KIND_EXIT,
  GW_KIND_EXIT_COPY,
  GW_KIND_EXIT_STUCK,
  /* Anything else that a unit logged. */
  GW_KIND_LOG_LINE,
  /* Notices, which are about a boot and not about one run. */
  GW_KIND_SHUTDOWN,
  GW_KIND_USER_MANAGER_EXIT,
  GW_KIND_SUPPRESSED,
} GwKind;

#define GW_KIND_IS_FROM_MANAGER(kind) ((kind) <= GW_KIND_STOPPED)
#define GW_KIND_IS_NOTICE(kind) ((kind) >= GW_KIND_SHUTDOWN)

/* How many of its last log lines a run is shown with. */
constexpr int GW_N_LOG_LINES = 10;

/* What names a run. A user picks their own units' names and invocation IDs, so it takes it all. */
typedef struct
{
  sd_id128_t machine;
  sd_id128_t boot;
  sd_id128_t invocation;
  gint64 owner; /* The UID of a user's manager, or GW_NONE for the system's. */
  const char *unit;
} GwRunKey;

/* How much of a record's key the fields that journald adds bear out. */
typedef enum
{
  GW_PROOF_NONE, /* The key is only the sender's claim. */
  GW_PROOF_UNIT, /* The sender is in the unit, but journald named another invocation. */
  GW_PROOF_FULL,
} GwProof;

/* An entry that an audit has use for, in one block that is counted by reference. */
typedef struct
{
  GwKind kind;
  GwProof proof;
  GwRunKey key;
  gint64 realtime; /* When journald received it. */
  gint64 usec;     /* When it happened, on the boot's monotonic clock. */
  gint64 pid;
  const char *limit;            /* For GW_KIND_LIMIT, the setting that gives the limit. */
  guint16 offsets[GW_N_FIELDS]; /* Into @values, or 0 for a field that is missing. */
  char values[];                /* Printable UTF-8. */
} GwRecord;

guint gw_run_key_hash (gconstpointer key);
gboolean gw_run_key_equal (gconstpointer a, gconstpointer b);
gboolean gw_id_equal (gconstpointer a, gconstpointer b);

GPtrArray *gw_records_new (void);
int gw_records_compare_by_time (gconstpointer a, gconstpointer b);

/* These take NULL as a record with no fields. */
const char *gw_record_text (const GwRecord *self, GwField field);
gint64 gw_record_number (const GwRecord *self, GwField field);
gboolean gw_record_is (const GwRecord *self, GwField field, const char *value);
gint64 gw_record_count_dropped (const GwRecord *self);

gint64 gw_number_parse (const char *text, gsize length);

static inline void
gw_record_keep_first (const GwRecord **place, const GwRecord *record)
{
  if (*place == NULL)
    *place = record;
}
