/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* A connection's place among the idle loans. It begins zeroed. */
typedef struct
{
  GList node; /* Its data is the connection, while that is listed. */
  guint idle_since_sweep;
} GwIdleLoan;

/* Takes a connection back from libsoup, and must remove its loan from the list. */
typedef void (*GwTakeBackFunc) (gpointer connection);

/* The connections that libsoup keeps between requests. Used on one context. */
typedef struct _GwIdleLoans GwIdleLoans;

GwIdleLoans *gw_idle_loans_new (GMainContext *context, GwTakeBackFunc take_back);
void gw_idle_loans_free (GwIdleLoans *self);

gboolean gw_idle_loans_is_full (GwIdleLoans *self);
void gw_idle_loans_add (GwIdleLoans *self, GwIdleLoan *loan, gpointer connection);
void gw_idle_loans_remove (GwIdleLoans *self, GwIdleLoan *loan);
void gw_idle_loans_take_all_back (GwIdleLoans *self);
