/* SPDX-License-Identifier: MIT */

/* Turns the fields of a journal entry into a record. This is the only way in for the journal's
 * text, so it is here that text is made printable and cut to size. */

#include "record.h"
#include "text.h"
#include "trust.h"

#include <string.h>

#define MAX_NAME 40
#define MAX_VALUE 300
#define MAX_PROSE 2000
/* A record's own clock is believed if it is at most this far behind journald's. */
#define MAX_DELAY G_TIME_SPAN_MINUTE
/* The year 9999. Keeping numbers below it keeps sums of them from overflowing. */
#define MAX_NUMBER (G_GINT64_CONSTANT (253402214400) * G_USEC_PER_SEC)

G_STATIC_ASSERT (GW_N_FIELDS <= 64 && GW_N_FIELDS * (MAX_VALUE + 8) + 2 * MAX_PROSE < G_MAXUINT16);

static const char *const names[] = {
#define X(symbol, name) name,
  GW_FIELDS (X)
#undef X
};

struct GwEntry
{
  guint64 by_length[MAX_NAME]; /* A bit for each field whose name is that long. */
  guint16 offsets[GW_N_FIELDS];
  GString *values;
  gboolean ambiguous;
};

GwEntry *
gw_entry_new (void)
{
  GwEntry *self = g_new0 (GwEntry, 1);

  for (int field = 0; field < GW_N_FIELDS; field++)
    self->by_length[strlen (names[field])] |= G_GUINT64_CONSTANT (1) << field;
  self->values = g_string_new_len ("", 1);
  return self;
}

void
gw_entry_free (GwEntry *self)
{
  g_string_free (self->values, TRUE);
  g_free (self);
}

static GwField
find_field (const GwEntry *self, const char *name, gsize length)
{
  for (guint64 left = self->by_length[length]; left != 0; left &= left - 1)
    {
      GwField field = __builtin_ctzll (left);

      if (names[field][length - 1] == name[length - 1] && memcmp (names[field], name, length) == 0)
        return field;
    }
  return GW_N_FIELDS;
}

/* Adds "NAME=value". An entry that gives a field twice could be found under one value and counted
 * under the other; neither the manager nor the library writes one, so it is dropped. */
void
gw_entry_add (GwEntry *self, const char *data, gsize size)
{
  const char *equals = memchr (data, '=', MIN (size, MAX_NAME));
  GwField field = equals != NULL ? find_field (self, data, equals - data) : GW_N_FIELDS;

  if (field == GW_N_FIELDS)
    return;
  if (self->offsets[field] != 0)
    {
      self->ambiguous = TRUE;
      return;
    }

  self->offsets[field] = self->values->len;
  gw_printable_append (self->values, equals + 1, data + size - (equals + 1),
                       field == GW_FIELD_ERROR || field == GW_FIELD_DETAIL ? MAX_PROSE : MAX_VALUE);
  g_string_append_c (self->values, '\0');
}

/* journald stamps an entry when it gets round to it, which is late when the machine is busy. */
static gint64
find_time (const GwRecord *record, gint64 received)
{
  gint64 own = gw_record_number (record, GW_FIELD_MONOTONIC);
  gint64 sent = gw_record_number (record, GW_FIELD_SOURCE_REALTIME);
  gint64 delay = own != GW_NONE ? received - own : sent != GW_NONE ? record->realtime - sent : 0;

  return delay >= 0 && delay <= MIN (received, MAX_DELAY) ? received - delay : received;
}

/* Returns the record, or NULL if the entry is of no use or not to be trusted, and starts afresh. */
GwRecord *
gw_entry_finish (GwEntry *self, sd_id128_t boot, guint64 realtime, guint64 monotonic)
{
  GwRecord *record = g_malloc (sizeof *record + self->values->len);

  *record = (GwRecord){ .key.boot = boot, .realtime = MIN (realtime, MAX_NUMBER) };
  memcpy (record->offsets, self->offsets, sizeof self->offsets);
  memcpy (record->values, self->values->str, self->values->len);
  record->pid = gw_record_number (record, GW_FIELD_PID);
  record->usec = find_time (record, MIN (monotonic, MAX_NUMBER));
  if (self->ambiguous || !gw_trust_attribute (record))
    g_clear_pointer (&record, g_free);

  memset (self->offsets, 0, sizeof self->offsets);
  g_string_truncate (self->values, 1);
  self->ambiguous = FALSE;
  return record;
}

const char *
gw_record_text (const GwRecord *self, GwField field)
{
  return self != NULL && self->offsets[field] != 0 ? self->values + self->offsets[field] : NULL;
}

gint64
gw_record_number (const GwRecord *self, GwField field)
{
  const char *digit = gw_record_text (self, field);
  gint64 number = 0;

  if (digit == NULL || *digit == '\0')
    return GW_NONE;
  for (; g_ascii_isdigit (*digit) && number <= MAX_NUMBER; digit++)
    number = number * 10 + (*digit - '0');
  return *digit == '\0' && number <= MAX_NUMBER ? number : GW_NONE;
}

gboolean
gw_record_is (const GwRecord *self, GwField field, const char *value)
{
  return g_strcmp0 (gw_record_text (self, field), value) == 0;
}

/* Returns how many messages a notice of suppression stands for. */
gint64
gw_record_count_dropped (const GwRecord *self)
{
  gint64 count = gw_record_number (self, GW_FIELD_N_DROPPED);

  return CLAMP (count, 1, G_MAXINT32);
}
