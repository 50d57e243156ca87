/* SPDX-License-Identifier: MIT */

/* Drives the state machine on a fake clock, which jumps to the next thing that happens. It plays
 * the main context, the keeper and the program's hooks. Times are seconds after construction. */

#pragma once

#include "manager/notifier.h"

#define SIM_NEVER 1e9

typedef enum
{
  SIM_SPAWN = GW_STAGE_HOLD + 1, /* a job that the program begins itself */
  SIM_SIGTERM,
  SIM_SIGINT,
  SIM_SIGHUP,
  SIM_REQUEST,
  SIM_ERROR,
  SIM_BLOCK,  /* the loop is busy for @takes, or until the running cancellable fires if it @obeys */
  SIM_REMOVE, /* the hook called @name */
  SIM_SERVING, /* a draining server has a request */
} SimCue;

/* One line of a program: a hook that is added, a hold that is taken, or a cue. */
typedef struct
{
  int what; /* a GracewellStage, GW_STAGE_HOLD or a SimCue */
  const char *name;
  double at;
  double takes;
  double timeout;
  double progress_every;
  int priority;
  GracewellHookFlags flags;
  gboolean async; /* leaves the loop free, as a thread does */
  gboolean fails;
  gboolean obeys; /* ends as soon as it is cancelled */
  gboolean undo;
  gboolean borrows;    /* its data has no destructor */
  gboolean is_handler; /* a hold on the thread of a server's handler */
} SimLine;

typedef struct _Sim Sim;

typedef struct
{
  GwWork work;
  const SimLine *line;
  gint64 ends_at;
  gint64 progress_at;
  gboolean is_undo;
} SimRun;

struct _Sim
{
  GwMachine machine;
  double starts_at;                              /* when main has finished setting up */
  void (*observe) (Sim *, const GwEvent *event); /* (nullable); also gets NULL before time passes */
  GwNotifier *notifier;                          /* (nullable); the next is called when it is due */
  void (*tick_notifier) (Sim *);
  GString *log;

  const SimLine *lines;
  gsize n_lines;
  GracewellHook **hooks; /* for each line, if it was taken */
  gboolean *played;
  GPtrArray *runs;
  gint64 verdict_at; /* when a successor is told to take over, or 0 */
  gint64 blocked_until;
  gboolean block_obeys;
};

void sim_init (Sim *self, gboolean embedded);
void sim_set_timeout (Sim *self, GracewellTimeout which, double seconds);
void sim_play (Sim *self, const SimLine *lines, gsize n_lines);
gboolean sim_loop_is_free (const Sim *self);
void sim_clear (Sim *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Sim, sim_clear)
