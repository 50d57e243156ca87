/* SPDX-License-Identifier: MIT */

/* The work in flight: each run of a hook, each job and each hold. The roster keeps the books, and
 * knows nothing of what the end of any of it means. */

#pragma once

#include "machine/agenda.h"
#include "machine/hook.h"

#define GW_N_STAGES (GRACEWELL_STAGE_STOP + 1)

/* The stage of work that is a hold. */
#define GW_STAGE_HOLD GW_N_STAGES

/* The machine does not own this. It stays valid until gw_works_end(). */
struct _GwWork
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
  guint8 is_threaded;          /* a thread of the program is known to be behind it */
  guint8 is_on_handler_thread; /* it began on a thread that a server had given a request */
  guint8 is_timed;
  guint8 is_expired;
  guint8 expired_by_default; /* at a time that neither the program nor the operator chose */
  guint8 is_abandoned;
  guint8 is_blamed;   /* its timeout has been counted against the exit */
  guint8 is_recorded; /* this one belongs to the renderer of records */
};

typedef struct
{
  GwAgenda *agenda;
  GQueue running;      /* GwWork, oldest first */
  GQueue abandoned;    /* GwWork that is no longer waited for, and has not ended */
  GwWork *on_loop;     /* (nullable), the hook whose function is occupying the main context */
  GwWork *progressing; /* (nullable), the running work that last reported progress */
  guint n_timed;
  guint last_id;
  gint64 last_ended_at;

  guint n_holds;
  guint n_inhibitions;
  gint64 idle_since;

  /* The hooks in flight of a stage whose hooks take turns. They share one priority. */
  struct
  {
    guint size;
    GracewellStage stage;
    int priority;
    GwWork *blocker; /* (nullable), the one that is not concurrent */
  } batch;
} GwRoster;

gboolean gw_stage_takes_turns (guint stage);

void gw_work_init (GwWork *work, guint stage, const char *name, gboolean is_threaded);
void gw_work_init_for_hook (GwWork *work, GracewellHook *hook);
void gw_work_clear (GwWork *work);

void gw_roster_init (GwRoster *self, GwAgenda *agenda);
void gw_roster_add (GwRoster *self, GwWork *work, int priority);
void gw_roster_remove (GwRoster *self, GwWork *work);
void gw_roster_set_on_loop (GwRoster *self, GwWork *work);
void gw_roster_set_threaded (GwRoster *self, GwWork *work);
void gw_roster_fire_stage (GwRoster *self, guint stage);

void gw_roster_begin_timing (GwRoster *self, GwWork *work);
void gw_roster_set_timeout (GwRoster *self, GwWork *work, GTimeSpan timeout);
void gw_roster_report_progress (GwRoster *self, GwWork *work, char *text);
void gw_roster_forget_progress (GwRoster *self);
void gw_roster_expire (GwRoster *self, GwWork *work, gboolean by_default);
void gw_roster_give_grace (GwRoster *self, GwWork *work, GTimeSpan grace);
void gw_roster_abandon (GwRoster *self, GwWork *work);

void gw_roster_inhibit_idle (GwRoster *self);
gboolean gw_roster_uninhibit_idle (GwRoster *self);
void gw_roster_restart_idle (GwRoster *self);
gboolean gw_roster_is_idle (const GwRoster *self);
