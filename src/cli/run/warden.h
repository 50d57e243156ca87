/* SPDX-License-Identifier: MIT */

/* What passes between `gracewell run` and its warden. */

#pragma once

#include "run/options.h"

typedef enum
{
  GW_ROLE_PROGRAM, /* has our input, and the activated sockets */
  GW_ROLE_HOOK,    /* has no input */
  GW_ROLE_PROBE,   /* has no input or output */
} GwRole;

typedef enum
{
  GW_ORDER_SPAWN,  /* answered with the PID, or minus an errno */
  GW_ORDER_SIGNAL, /* answered with 0 */
  GW_ORDER_SWEEP,  /* answered with the number of processes killed */
} GwOrderKind;

/* One message on the socket for orders. Each is answered with an int. */
typedef struct
{
  GwOrderKind kind;

  /* To spawn. */
  const GwCommand *command; /* the warden is a fork, so it has the options at the same address */
  GwRole role;
  char variables[3072]; /* lines of NAME=VALUE to add to the environment */

  /* To signal. */
  GPid target; /* a child, or minus one for its process group */
  int signal_number;
} GwOrder;

/* One message on the pipe for news. */
typedef struct
{
  GPid pid;   /* a spawned child that has ended, or 0 if the manager has signalled the warden */
  int status; /* its wait status */
} GwNews;

/* The warden's own state. */
typedef struct
{
  const GwRunOptions *options;
  int orders_fd;
  int news_fd;
  int n_sockets;       /* activated ones, until the program has them */
  GPid manager;        /* the parent of `gracewell run` */
  GHashTable *spawned; /* (owned), the set of PIDs whose end is news */
} GwWarden;

G_NORETURN void gw_warden_run (GwWarden *self);
void gw_close_activated_sockets (int n_sockets);
