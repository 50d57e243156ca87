/* SPDX-License-Identifier: MIT */

#pragma once

#include "transport.h"

#define GW_TYPE_READER (gw_reader_get_type ())

G_DECLARE_FINAL_TYPE (GwReader, gw_reader, GW, READER, GInputStream)

GwReader *gw_reader_new (GwTransport *transport);
void gw_reader_begin_request (GwReader *self, gsize head_length);
void gw_reader_set_headers (GwReader *self, SoupMessageHeaders *headers);
void gw_reader_end_request (GwReader *self);
void gw_reader_give_everything (GwReader *self);
void gw_reader_fail (GwReader *self);
gboolean gw_reader_met_malformed_body (GwReader *self);
