/* SPDX-License-Identifier: MIT */

/* What two instances, or an instance and `gracewell upgrade`, say to each other. The other end may
 * be any release: docs/upgrades.md fixes the format. */

#pragma once

#include <glib.h>

#define GW_UPGRADE_VERSION 1

/* Tells a successor where its channel is. */
#define GW_UPGRADE_VARIABLE "GRACEWELL_UPGRADE"

typedef enum
{
  GW_WORD_CLOSED, /* the other end has gone */
  GW_WORD_NONE,   /* nothing came in time, or nothing that this release knows */

  /* From a successor */
  GW_WORD_ALIVE,      /* its start, or the undoing of it, is going on */
  GW_WORD_STARTED,    /* every start hook has succeeded */
  GW_WORD_FAILED,     /* with the reason; this also answers the command */
  GW_WORD_SERVING,    /* it has taken over; this also answers the command */
  GW_WORD_GIVEN_BACK, /* the predecessor is the main process again */

  /* From a predecessor */
  GW_WORD_TAKE_OVER,
  GW_WORD_CANCEL,    /* to the command, this says that the service is stopping */
  GW_WORD_GIVE_BACK, /* cancelled, after the manager was told of the successor */
} GwWord;

void gw_channel_send (int fd, GwWord word, const char *text);
GwWord gw_channel_receive (int fd, gint64 deadline, char **text);
GwWord gw_channel_wait_for (int fd, GwWord wanted, gint64 deadline);
int gw_poll_timeout_until (gint64 deadline);
