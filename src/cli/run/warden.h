/* SPDX-License-Identifier: MIT */

/* What passes between `gracewell run` and its warden. */

#pragma once

#include "run/launch.h"

typedef enum
{
  GW_ORDER_SPAWN,        /* answered with the PID, or minus an errno */
  GW_ORDER_WATCH,        /* answered with whether the process still exists */
  GW_ORDER_SIGNAL,       /* answered with 0 */
  GW_ORDER_TAKE_SIGNAL,  /* answered with whether the warden has had that signal from that sender */
  GW_ORDER_HAS_CHILDREN, /* answered with whether it has any */
} GwOrderKind;

/* One message on the socket for orders. Each is answered with an int. */
typedef struct
{
  GwOrderKind kind;
  GwLaunch launch; /* to spawn */
  GPid pid;        /* to watch; to signal, with a minus for its process group; or the sender */
  int signal_number;
  GTimeSpan timeout; /* to take a signal */
} GwOrder;

/* One message on the socket for news. */
typedef struct
{
  GPid pid; /* a watched process that has ended, or 0 if the warden's last child has */
  int wait_status;
} GwNews;

typedef struct
{
  int orders_fd;
  int news_fd;
  int n_sockets;            /* activated ones, until the program has them */
  gboolean shares_terminal; /* the program stays in the process group of `gracewell run` */
  gboolean has_manager;     /* which deals with the processes that are left */
} GwWardenSetup;

[[noreturn]] void gw_warden_run (GwWardenSetup setup);
