/* SPDX-License-Identifier: MIT */

#pragma once

#include "core/clock.h"
#include "core/signals.h"
#include "machine/machine.h"
#include "manager/notifier.h"
#include "report/records.h"

/* Follows a core from a higher layer. It is called with the core locked, on any thread. */
typedef struct
{
  GwEventFunc on_event;
  GwSignalFunc on_upgrade_signal;
  void (*on_pulse) (gpointer data); /* now and then during a start, reload or stop */
  gpointer data;
} GwObserver;

/* The part of a lifecycle that threads share. Work and threads keep it alive, so it can outlast
 * the GracewellLifecycle, whose end is for the program to decide. Only core.c writes its fields. */
typedef struct
{
  int ref_count;            /* atomic */
  pthread_t context_thread; /* atomic; the last thread known to drive the lifecycle's context */

  /* Constant. */
  gboolean is_embedded;
  pid_t pid;
  const GwLog *log; /* NULL if embedded */

  /* Guards the rest. It is never held across user code or a call that can block, so the keeper
   * can always take it. */
  pthread_mutex_t lock;
  GwClock clock;
  GwMachine machine;
  GwNotifier notifier;
  GwRecords records;
  GwObserver observer;

  GSource *runner; /* (nullable), on the lifecycle's context from the start to the finish */
  gboolean is_runner_awake;
  gint64 pulse_at;   /* the next look at a start, reload or stop that is going on */
  gint64 cancels_at; /* when pending cancellations stop being left to the context */
  int alarm_phase;   /* the phase in which the alarm was set */
  gboolean wants_keeper;
  gboolean has_warned_of_manager;
  gboolean is_released; /* it has stopped, and has no more say over the process */
} GwCore;

GwCore *gw_core_new (gboolean is_embedded);
GwCore *gw_core_ref (GwCore *self);
void gw_core_unref (GwCore *self);

GwMachine *gw_core_lock (GwCore *self);
GwMachine *gw_core_try_lock (GwCore *self);
void gw_core_unlock (GwCore *self);
void gw_core_unlock_as (GwCore *self, GwCaller caller);

/* With the core locked. */
void gw_core_set_observer (GwCore *self, const GwObserver *observer);
void gw_core_set_runner (GwCore *self, GSource *runner);
GwAction gw_core_next_action (GwCore *self);
void gw_core_read_signals (GwCore *self, GwCaller caller);
gboolean gw_core_answer_alarm (GwCore *self);
void gw_core_wake_keeper (GwCore *self);
void gw_core_warn (GwCore *self, const char *rule, const char *text);

/* With the core unlocked. */
void gw_core_wait_for_output (GwCore *self, GwCaller caller);
[[noreturn]] void gw_core_end_process (GwCore *self, GwCaller caller, int exit_status);
void gw_core_cancel_pending (GwCore *self);
void gw_core_release (GwCore *self);

/* Either way. */
GracewellPhase gw_core_get_phase (GwCore *self);
void gw_core_claim_context (GwCore *self);
gboolean gw_core_is_on_context (GwCore *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwCore, gw_core_unref)
