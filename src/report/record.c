/* SPDX-License-Identifier: MIT */

#include "report/record.h"

#include "base/text.h"

static void
append_field (GwRecord *self, const char *prefix, const char *key, const char *text, gsize limit)
{
  if (self->fields == NULL || text == NULL)
    return;

  g_string_append (self->fields, prefix);
  g_string_append (self->fields, key);
  g_string_append_c (self->fields, '=');
  gw_text_append (self->fields, text, limit);
  g_string_append_c (self->fields, '\n');
}

GwRecord
gw_record_begin (const GwLog *log, const char *event, const char *message_id)
{
  GwRecord self = { log, g_string_sized_new (128), NULL };

  if (log->journal != NULL)
    self.fields = g_string_append (g_string_sized_new (768), "GRACEWELL_FORMAT=1\n");
  gw_record_add_name (&self, "EVENT", event);
  append_field (&self, "", "MESSAGE_ID", message_id, GW_NAME_MAX);
  return self;
}

/* A field whose value is NULL is left out. */
void
gw_record_add_text (GwRecord *self, const char *key, const char *text)
{
  append_field (self, "GRACEWELL_", key, text, GW_TEXT_MAX);
}

void
gw_record_add_name (GwRecord *self, const char *key, const char *name)
{
  append_field (self, "GRACEWELL_", key, name, GW_NAME_MAX);
}

void
gw_record_add_number (GwRecord *self, const char *key, gint64 number)
{
  if (self->fields != NULL)
    g_string_append_printf (self->fields, "GRACEWELL_%s=%" G_GINT64_FORMAT "\n", key, number);
}

/* Adds words of ours to the message. */
void
gw_record_say (GwRecord *self, const char *words)
{
  g_string_append (self->message, words);
}

/* Adds someone else's text to the message, after words of ours. */
void
gw_record_quote (GwRecord *self, const char *before, const char *text, gsize max_bytes)
{
  gw_record_say (self, before);
  gw_text_append (self->message, text, max_bytes);
}

/* Queues the record for the journal with no message, so that journalctl prints no line for it. */
void
gw_record_send_fields_only (GwRecord *self, int priority)
{
  if (self->fields != NULL)
    {
      g_string_append (self->fields, self->log->origin->str);
      g_string_append_printf (self->fields, "PRIORITY=%d\n", priority);
      gw_outlet_push (self->log->journal, self->fields, -1, GW_TOPIC_NONE);
    }

  g_string_free (self->message, TRUE);
}

/* Queues the record, and frees what @self holds. */
void
gw_record_send (GwRecord *self, int priority)
{
  if (self->fields != NULL)
    g_string_append_printf (self->fields, "MESSAGE=%s\n", self->message->str);
  gw_log_print (self->log, self->message->str);
  gw_record_send_fields_only (self, priority);
}
