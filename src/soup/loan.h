/* SPDX-License-Identifier: MIT */

#pragma once

#include "transport.h"

#define GW_TYPE_LOAN (gw_loan_get_type ())

G_DECLARE_FINAL_TYPE (GwLoan, gw_loan, GW, LOAN, GIOStream)

typedef enum
{
  GW_LOAN_RESPONDED, /* libsoup has finished with a request. */

  /* These end the loan. */
  GW_LOAN_CLOSED,
  GW_LOAN_MALFORMED, /* The body made no sense, and the client has had no response. */
  GW_LOAN_STOLEN,    /* The program has the connection now, as for a WebSocket. */
} GwLoanEvent;

typedef void (*GwLoanFunc) (GwLoanEvent event, gpointer data);

GwLoan *gw_loan_new (SoupServer *soup, GwTransport *transport, GwLoanFunc func, gpointer data);
void gw_loan_announce (GwLoan *self);
void gw_loan_serve (GwLoan *self, gsize head_length);
void gw_loan_ask_client_to_reconnect (GwLoan *self);
gboolean gw_loan_is_kept_alive (GwLoan *self);
void gw_loan_end_with_response (GwLoan *self);
void gw_loan_take_back (GwLoan *self);
void gw_loan_abandon (GwLoan *self);

gboolean gw_loan_message_started (SoupServerMessage *msg);
void gw_loan_message_ended (SoupServerMessage *msg, gboolean aborted);
