/* SPDX-License-Identifier: MIT */

/* Turns the fields of a journal entry into a record. This is the only way in for the journal's
 * text, so it is here that text is made printable and cut to size. */

#include "audit/journal/entry.h"

#include "audit/journal/trust.h"
#include "base/text.h"

#include <string.h>

constexpr int MAX_NAME = 40;
constexpr int MAX_VALUE = 300;
/* A record's own clock is believed if it is at most this far behind journald's. */
constexpr GTimeSpan MAX_DELAY = G_TIME_SPAN_MINUTE;

static_assert (GW_N_FIELDS <= 64);
static_assert (GW_N_FIELDS * (MAX_VALUE + 1) + 3 * GW_TEXT_MAX < G_MAXUINT16);

static const char *const field_names[] = {
#define X(symbol, name) name,
  GW_FIELDS (X)
#undef X
};

struct GwEntry
{
  guint64 fields_by_length[MAX_NAME]; /* A bit for each field whose name is that long. */
  guint16 offsets[GW_N_FIELDS];
  GString *values;
  gboolean has_field_twice;
  gboolean with_log_lines;
};

GwEntry *
gw_entry_new (gboolean with_log_lines)
{
  GwEntry *self = g_new0 (GwEntry, 1);

  for (int field = 0; field < GW_N_FIELDS; field++)
    self->fields_by_length[strlen (field_names[field])] |= G_GUINT64_CONSTANT (1) << field;
  self->values = g_string_new_len ("", 1);
  self->with_log_lines = with_log_lines;
  return self;
}

void
gw_entry_free (GwEntry *self)
{
  g_string_free (self->values, TRUE);
  g_free (self);
}

/* Returns GW_N_FIELDS for a field that the audit does not read. */
static GwField
entry_find_field (const GwEntry *self, const char *name, gsize length)
{
  if (length >= MAX_NAME)
    return GW_N_FIELDS;

  for (guint64 fields = self->fields_by_length[length]; fields != 0; fields &= fields - 1)
    {
      GwField field = __builtin_ctzll (fields);
      const char *candidate = field_names[field];

      if (candidate[length - 1] == name[length - 1] && memcmp (candidate, name, length) == 0)
        return field;
    }
  return GW_N_FIELDS;
}

gboolean
gw_entry_wants_field (const GwEntry *self, const char *name, gsize name_length)
{
  return entry_find_field (self, name, name_length) != GW_N_FIELDS;
}

static gsize
field_get_max_length (GwField field)
{
  if (field == GW_FIELD_MESSAGE || field == GW_FIELD_ERROR || field == GW_FIELD_DETAIL)
    return GW_TEXT_MAX;
  return MAX_VALUE;
}

/* An entry that gives a field twice could be found under one value and counted under the other.
 * Neither the manager nor the library writes one, so it is dropped. */
void
gw_entry_add_field (
    GwEntry *self, const char *name, gsize name_length, const char *value, gsize value_length)
{
  GwField field = entry_find_field (self, name, name_length);

  if (field == GW_N_FIELDS)
    return;
  if (self->offsets[field] != 0)
    {
      self->has_field_twice = TRUE;
      return;
    }

  self->offsets[field] = self->values->len;
  gw_text_append_len (self->values, value, value_length, field_get_max_length (field));
  g_string_append_c (self->values, '\0');
}

/* journald stamps an entry when it gets round to it, which is late when the machine is busy. */
static gint64
record_find_time (const GwRecord *record, gint64 received)
{
  gint64 own_monotonic = gw_record_number (record, GW_FIELD_MONOTONIC);
  gint64 sent_realtime = gw_record_number (record, GW_FIELD_SOURCE_REALTIME);
  gint64 delay = 0;

  if (own_monotonic != GW_NONE)
    delay = received - own_monotonic;
  else if (sent_realtime != GW_NONE)
    delay = record->realtime - sent_realtime;

  if (delay < 0 || delay > MIN (received, MAX_DELAY))
    return received;
  return received - delay;
}

/* Returns the record, or NULL if the entry is of no use or not to be trusted, and starts afresh. */
GwRecord *
gw_entry_finish (GwEntry *self, sd_id128_t boot, guint64 realtime, guint64 monotonic)
{
  GwRecord *record = g_rc_box_alloc (sizeof *record + self->values->len);

  *record = (GwRecord){ .key.boot = boot, .realtime = MIN (realtime, GW_MAX_NUMBER) };
  memcpy (record->offsets, self->offsets, sizeof self->offsets);
  memcpy (record->values, self->values->str, self->values->len);
  record->pid = gw_record_number (record, GW_FIELD_PID);
  record->usec = record_find_time (record, MIN (monotonic, GW_MAX_NUMBER));
  if (self->has_field_twice || !gw_trust_attribute (record) ||
      (record->kind == GW_KIND_LOG_LINE && !self->with_log_lines))
    g_clear_pointer (&record, g_rc_box_release);

  memset (self->offsets, 0, sizeof self->offsets);
  g_string_truncate (self->values, 1);
  self->has_field_twice = FALSE;
  return record;
}
