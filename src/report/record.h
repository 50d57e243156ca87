/* SPDX-License-Identifier: MIT */

/* Builds one record: fields for the journal, and a message for both it and the terminal. */

#pragma once

#include "report/log.h"

typedef struct
{
  const GwLog *log;
  GString *message;
  GString *fields; /* NULL without a journal */
} GwRecord;

GwRecord gw_record_begin (const GwLog *log, const char *event, const char *message_id);
void gw_record_add_text (GwRecord *self, const char *key, const char *text);
void gw_record_add_name (GwRecord *self, const char *key, const char *name);
void gw_record_add_number (GwRecord *self, const char *key, gint64 number);
void gw_record_say (GwRecord *self, const char *words);
void gw_record_quote (GwRecord *self, const char *before, const char *text, gsize max_bytes);
void gw_record_send (GwRecord *self, int priority);
void gw_record_send_fields_only (GwRecord *self, int priority);
