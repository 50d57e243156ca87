/* SPDX-License-Identifier: MIT */

#pragma once

#include "base/outlet.h"

/* Where records go: the journal, stderr, or both. There is one log in a process. */
typedef struct
{
  GwOutlet *journal;  /* (nullable) */
  GwOutlet *terminal; /* (nullable) */
  char *program;      /* (owned) */
  GString *origin;    /* (owned), the journal fields that say who is writing */
} GwLog;

const GwLog *gw_log_open (void);
void gw_log_print (const GwLog *self, const char *line);
void gw_log_flush (const GwLog *self, GwCaller caller);
void gw_log_wait (const GwLog *self, GwCaller caller, gint64 deadline);
