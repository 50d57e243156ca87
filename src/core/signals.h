/* SPDX-License-Identifier: MIT */

#pragma once

#include "base/outlet.h"
#include "gracewell-types.h"

#include <signal.h>

/* What a signal can mean besides a GracewellSignalAction. */
enum
{
  GW_SIGNAL_HANG_UP = GRACEWELL_SIGNAL_ACTION_UPGRADE + 1, /* reload if there are hooks, or stop */
  GW_SIGNAL_FATAL,                                         /* stop, and then die of the signal */
  GW_SIGNAL_UPGRADE_COMMAND,                               /* a request from `gracewell upgrade` */
};

typedef struct
{
  int number;
  int action; /* a GracewellSignalAction, or one of the above */
  int pid;    /* the sender's, or 0 */
  int value;  /* what sigqueue() sent along, or 0 */
  gint64 uid; /* the sender's, or -1 */
} GwSignal;

typedef void (*GwSignalFunc) (const GwSignal *arrival, gpointer data);

gboolean gw_signals_claim (gconstpointer claimant);
void gw_signals_release (gconstpointer claimant);
gboolean gw_signals_choose (int signal_number, int action, GError **error);
gboolean gw_signals_suggest (int signal_number, int action);
void gw_signals_expect_reload (void);
void gw_signals_take_back (void);
void gw_signals_get_keeper_mask (sigset_t *mask);

int gw_signals_get_fd (void);
int gw_signals_get_overdue_fd (void);
void gw_signals_read (GwCaller caller, GwSignalFunc func, gpointer data);
