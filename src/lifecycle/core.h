/* SPDX-License-Identifier: MIT */

#pragma once

#include "lifecycle/gate.h"
#include "machine/machine.h"
#include "manager/notifier.h"
#include "report/records.h"

/* The part of a lifecycle that threads share. Work and threads keep it alive, so it can outlast
 * the GracewellLifecycle, whose end is for the program to decide. */
struct _GwCore
{
  int ref_count;            /* atomic */
  pthread_t context_thread; /* atomic; the last thread known to drive the lifecycle's context */

  /* Constant. */
  gboolean embedded;
  pid_t pid;
  int timer_fd;     /* wakes the keeper */
  const GwLog *log; /* NULL if embedded */

  /* Guards the rest. It is never held across user code or a call that can block, so the keeper
   * can always take it. */
  pthread_mutex_t lock;
  GwMachine machine;
  GwNotifier notifier;
  GwRecords records;
  GSource *runner; /* (nullable), on the lifecycle's context from the start to the finish */
  gboolean runner_is_awake;
  gint64 timer_at;   /* what @timer_fd is set to */
  gint64 cancels_at; /* when the keeper stops leaving pending cancellations to the context */
  int timer_phase;   /* the phase in which @timer_fd was set */

  GwGate gate; /* has its own locks */
};

GwCore *gw_core_new (gboolean embedded);
GwCore *gw_core_ref (GwCore *self);
void gw_core_unref (GwCore *self);

GwMachine *gw_core_lock (GwCore *self);
void gw_core_unlock (GwCore *self);
void gw_core_unlock_as (GwCore *self, GwCaller caller);
void gw_core_drain (GwCore *self, GwCaller caller);
void gw_core_cancel_pending (GwCore *self);
gboolean gw_core_remove_hook (GwCore *self, GracewellHook *hook);

static inline void
gw_core_claim_context (GwCore *self)
{
  __atomic_store_n (&self->context_thread, pthread_self (), __ATOMIC_RELAXED);
}

static inline gboolean
gw_core_is_on_context (GwCore *self)
{
  return pthread_equal (__atomic_load_n (&self->context_thread, __ATOMIC_RELAXED), pthread_self ());
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GwCore, gw_core_unref)
