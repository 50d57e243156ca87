/* SPDX-License-Identifier: MIT */

/* What the parts of `gracewell run` share. All of it is only touched on the main context. */

#pragma once

#include "run/children.h"

typedef struct
{
  const GwRunOptions *options;
  GwChildren *children;
  GracewellLifecycle *lifecycle;

  GPid pid;             /* the program's, or 0 until it is started */
  gboolean has_ended;   /* the program has */
  int exit_status;      /* its own as a shell gives it, once it has ended */
  gboolean was_stopped; /* it has been sent the stop signal */
  int notices_fd;       /* its notification socket, with --notify */
  guint n_unready;      /* conditions of readiness that have yet to be met */

  GPtrArray *while_up;        /* (owned), GracewellHooks that need the program up */
  GracewellWork *await_ready; /* (owned) (nullable), waits for READY=1 */
  GracewellWork *await_exit;  /* (owned) (nullable), waits for the program's end */
  gint64 wait_ends_at;        /* when the one or the other times out */
} GwWrapper;

/* program.c */
void gw_wrapper_add_program (GwWrapper *self);
void gw_wrapper_signal_program (GwWrapper *self, int signal_number);
void gw_wrapper_end_wait (GracewellWork **wait, const GError *error);
gint64 gw_from_now (GTimeSpan span);
GSource *gw_on_cancelled (GracewellWork *work, GSourceFunc func, gpointer data);

/* commands.c */
void gw_wrapper_add_probes (GwWrapper *self);
void gw_wrapper_add_stop_commands (GwWrapper *self);

/* notify.c */
char *gw_wrapper_listen_for_notices (GwWrapper *self, GError **error);
void gw_wrapper_read_notices (GwWrapper *self);

/* relay.c */
void gw_wrapper_relay_signals (GwWrapper *self);
