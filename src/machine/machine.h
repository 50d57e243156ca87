/* SPDX-License-Identifier: MIT */

/* The lifecycle as a state machine. It has no clock, lock or thread, runs no user code and knows
 * nothing of systemd. Its owner serialises calls and sets `now` before each. It answers in three
 * ways: events, which are rendered at once; actions, which the program's main context fetches with
 * gw_machine_next(); and `due`, the time by which it wants gw_machine_tick(). */

#pragma once

#include "machine/queue.h"

#define GW_N_STAGES (GRACEWELL_STAGE_STOP + 1)
#define GW_N_TIMEOUTS (GRACEWELL_TIMEOUT_IDLE + 1)
#define GW_N_FATES (GRACEWELL_FATE_CUT + 1)

/* The stage of work that is a hold. */
#define GW_STAGE_HOLD GW_N_STAGES

/* The time that is asked of the manager beyond each wait, for the exit record. */
#define GW_MARGIN (2 * G_TIME_SPAN_SECOND)

#define GW_EXIT_FORCED 130

typedef enum
{
  GW_OUTCOME_CLEAN,
  GW_OUTCOME_CANCELLED,
  GW_OUTCOME_FAILED,
  GW_OUTCOME_TIMEOUT,
  GW_OUTCOME_FORCED,
} GwOutcome;

/* A cancellable that is only made if someone asks for it. */
typedef struct
{
  GCancellable *cancellable; /* (owned) (nullable) */
  gboolean fired;
} GwToken;

/* What the machine knows of a hook's run, a job or a hold. The machine does not own it: it stays
 * valid until gw_machine_end_work(). */
typedef struct
{
  GList link;          /* in `running` or `abandoned`; its data is this struct */
  GracewellHook *hook; /* (owned) (nullable) */
  const char *name;
  char *progress; /* (owned) (nullable) */
  GwToken token;
  GTimeSpan timeout; /* 0 for the lifecycle's */
  gint64 began_at;
  gint64 progressed_at;
  gint64 expired_at;
  gint64 grace_ends_at;
  guint id;
  guint8 stage; /* a GracewellStage, or GW_STAGE_HOLD */
  guint8 flags;
  guint8 threaded; /* a thread of the program is behind it */
  guint8 timed;
  guint8 expired;
  guint8 abandoned;
  guint8 blamed;   /* its timeout has been counted against the exit */
  guint8 recorded; /* for the renderer of records */
} GwWork;

typedef enum
{
  GW_EVENT_READY,
  GW_EVENT_RELOADING,
  GW_EVENT_RELOADED, /* @outcome */
  GW_EVENT_STOPPING,
  GW_EVENT_CAN_FORCE,  /* @signal_number */
  GW_EVENT_WORK_BEGAN, /* @work */
  GW_EVENT_WORK_ENDED, /* @work, @outcome, @error */
  GW_EVENT_BEAT,       /* a start, reload or stop goes on, or the status has changed */
  GW_EVENT_EXIT,
} GwEventKind;

typedef struct
{
  GwEventKind kind;
  GwWork *work;
  GwOutcome outcome;
  const GError *error;
  int signal_number;
} GwEvent;

typedef enum
{
  GW_ACTION_NONE,
  GW_ACTION_CANCEL,   /* cancel @cancellable (owned) */
  GW_ACTION_NOTIFY,   /* the phase has changed */
  GW_ACTION_ANNOUNCE, /* tell the reason handlers */
  GW_ACTION_REPORT,   /* give @failure (owned) to the error handlers */
  GW_ACTION_RUN,      /* call gw_machine_begin_hook() now, then run the hook */
  GW_ACTION_FINISH,   /* call gw_machine_finish() once the program's loop has been left */
} GwActionKind;

typedef struct
{
  char *name;
  GError *error;
} GwFailure;

typedef struct
{
  GwActionKind kind;
  union
  {
    GCancellable *cancellable;
    GwFailure *failure;
    GracewellHook *hook;
  };
} GwAction;

/* The steps of a stop. */
typedef enum
{
  GW_STEP_NONE,
  GW_STEP_ANNOUNCE,
  GW_STEP_PRE_STOP,
  GW_STEP_DRAIN,
  GW_STEP_CLEANUP,
  GW_STEP_FINISH,
  GW_STEP_FINISHING,
} GwStep;

typedef struct
{
  GwOutcome outcome;
  int exit_status; /* the program's choice, until the machine has stopped */
  char *culprit;   /* (owned) (nullable) */
  GError *error;   /* (owned) (nullable), what went wrong with @culprit */
  GQueue errors;   /* (owned), every GError that counts against the exit */
  guint n_run, n_failed, n_timed_out, n_skipped;
  guint64 n_connections[GW_N_FATES];
} GwResult;

typedef struct _GwMachine GwMachine;
typedef void (*GwEventFunc) (GwMachine *machine, const GwEvent *event, gpointer data);

struct _GwMachine
{
  /* The owner writes these. */
  gint64 now;
  GwEventFunc emit;
  gpointer emit_data;
  GTimeSpan beat;     /* between beats */
  gboolean embedded;  /* never sets @must_exit */
  guint n_busy;       /* holds, and whatever else the owner counts against being idle */
  guint n_cancelling; /* taken from @cancels by another thread, which is calling their handlers */

  /* The owner and the renderers read these. */
  int phase;            /* a GracewellPhase; atomic, so that any thread may read it */
  gint64 due;           /* no tick is needed before this */
  gboolean has_actions; /* something has changed since gw_machine_next() last gave nothing */
  gboolean must_exit;   /* the process has to end now, with the result's status */
  gboolean started;
  gboolean was_ready;
  gint64 phase_began_at;
  GTimeSpan timeouts[GW_N_TIMEOUTS];
  GracewellCause cause; /* constant once the phase is STOPPING */
  GwResult result;
  char *status;        /* (owned) (nullable), the program's own */
  GQueue running;      /* GwWork, oldest first */
  GwWork *on_loop;     /* (nullable), the hook whose function is occupying the main context */
  GwWork *progressing; /* (nullable), the running work that last reported progress */
  GQueue cancels;      /* (owned), GCancellables that have yet to be cancelled */
  GwQueue queues[GW_N_STAGES];
  GwToken starting_token, running_token, teardown_token;

  /* The rest is the machine's own. */
  GwStep step;
  gboolean draining;
  gboolean aborted; /* by a fatal hook */
  GracewellPhase notified_phase;
  GQueue failures;  /* (owned), GwFailures that have yet to be reported */
  GQueue abandoned; /* GwWork */
  guint last_id;
  guint n_timed;

  struct /* the ordered hooks in flight, which share a stage and a priority */
  {
    guint size;
    GracewellStage stage;
    int priority;
    GwWork *blocker; /* the one that is not concurrent */
  } band;
  GwQueue *next_queue; /* where the hook of GW_ACTION_RUN stands */
  int next_priority;

  gboolean reload_wanted;
  GwOutcome reload_outcome;
  GracewellCause *hangup;  /* (owned) (nullable), a SIGHUP that came while main was setting up */
  GracewellCause *put_off; /* (owned) (nullable), a stop that waits for start-up to end */
  gint64 force_armed_at;   /* or 0 */

  gint64 beat_at;
  gint64 idle_since;
  gint64 loop_seen_at;
  gint64 abort_due_at; /* when a fatal failure ends the process without the error handlers */
  gint64 loop_due_at;  /* when a stop gives up on a loop that it alone is waiting for */
};

/* machine.c: phases, and requests to change them */
void gw_machine_init (GwMachine *self);
void gw_machine_clear (GwMachine *self);
void gw_machine_start (GwMachine *self);
void gw_machine_reload (GwMachine *self);
void gw_machine_stop (GwMachine *self, const GracewellCause *cause);
void gw_machine_fail (GwMachine *self, const char *name, const GError *error);
void gw_machine_signal (GwMachine *self, const GracewellCause *cause, GracewellSignalAction action);
void gw_machine_hang_up (GwMachine *self, const GracewellCause *cause);
void gw_machine_dismiss (GwMachine *self);
void gw_machine_leave (GwMachine *self, int exit_status);
void gw_machine_finish (GwMachine *self);
gboolean gw_machine_would_exit (const GwMachine *self);

/* machine-steps.c: hooks, and what comes next */
gboolean gw_machine_add_hook (GwMachine *self, GracewellHook *hook, GError **error);
gboolean gw_machine_remove_hook (GwMachine *self, GracewellHook *hook);
GwAction gw_machine_next (GwMachine *self);
void gw_failure_free (GwFailure *failure);

/* machine-work.c: work in flight */
const GwCallback *gw_machine_begin_hook (GwMachine *self, GracewellHook *hook, GwWork *work);
gboolean gw_machine_admit (GwMachine *self, GwWork *work, GError **error);
void gw_machine_progress (GwMachine *self, GwWork *work, char *text);
void gw_machine_set_work_timeout (GwMachine *self, GwWork *work, GTimeSpan timeout);
void gw_machine_end_work (GwMachine *self, GwWork *work, const GError *error);
GCancellable *gw_token_get_cancellable (GwToken *token);
void gw_work_clear (GwWork *work);

/* machine-clock.c: deadlines */
void gw_machine_tick (GwMachine *self);
void gw_machine_set_timeout (GwMachine *self, GracewellTimeout which, GTimeSpan timeout);
void gw_machine_unbusy (GwMachine *self);
void gw_machine_set_status (GwMachine *self, char *text);
GTimeSpan gw_machine_get_extension (const GwMachine *self);
const char *gw_machine_get_wait (const GwMachine *self);
