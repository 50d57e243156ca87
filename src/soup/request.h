/* SPDX-License-Identifier: MIT */

#pragma once

#include <glib.h>

/* How much of a connection's next request has come. All zeroes is its beginning. */
typedef struct
{
  gsize n_searched;
  gsize head_length; /* 0 until the head is whole */
  gsize body_length; /* Of a body that is collected before libsoup sees the request, or 0 */
} GwRequest;

gsize gw_request_count_leading_line_breaks (const GByteArray *input);
void gw_request_measure (GwRequest *self, const GByteArray *input);
void gw_request_end_early (GwRequest *self, GByteArray *input);
gboolean gw_request_is_whole (const GwRequest *self, const GByteArray *input);
gboolean gw_request_is_too_long (const GwRequest *self);
gboolean gw_request_asks_for (const GByteArray *input, const char *path);
void gw_request_supply_host (GwRequest *self, GByteArray *input);
