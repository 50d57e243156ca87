/* SPDX-License-Identifier: MIT */

#include "audit/journal/record.h"

#include <string.h>

guint
gw_run_key_hash (gconstpointer key)
{
  const GwRunKey *self = key;

  return (g_str_hash (self->unit) * 31 + self->machine.qwords[0]) * 31 + self->boot.qwords[0] +
         (self->invocation.qwords[0] ^ self->invocation.qwords[1]) % G_MAXINT32 + self->owner;
}

gboolean
gw_run_key_equal (gconstpointer a, gconstpointer b)
{
  const GwRunKey *one = a, *other = b;

  return sd_id128_equal (one->invocation, other->invocation) && one->owner == other->owner &&
         sd_id128_equal (one->machine, other->machine) && sd_id128_equal (one->boot, other->boot) &&
         g_str_equal (one->unit, other->unit);
}

gboolean
gw_id_equal (gconstpointer a, gconstpointer b)
{
  return memcmp (a, b, sizeof (sd_id128_t)) == 0;
}

/* Returns an array that owns a reference to each record in it. */
GPtrArray *
gw_records_new (void)
{
  return g_ptr_array_new_with_free_func (g_rc_box_release);
}

/* For sorting a GPtrArray of one boot's records with the oldest first. */
int
gw_records_compare_by_time (gconstpointer a, gconstpointer b)
{
  return GW_COMPARE ((*(GwRecord *const *) a)->usec, (*(GwRecord *const *) b)->usec);
}

const char *
gw_record_text (const GwRecord *self, GwField field)
{
  if (self == NULL || self->offsets[field] == 0)
    return NULL;
  return self->values + self->offsets[field];
}

/* Returns GW_NONE unless @text is all digits, and no more than GW_MAX_NUMBER. */
gint64
gw_number_parse (const char *text, gsize length)
{
  gint64 number = 0;

  if (length == 0)
    return GW_NONE;

  for (gsize i = 0; i < length; i++)
    {
      number = number * 10 + (text[i] - '0');
      if (!g_ascii_isdigit (text[i]) || number > GW_MAX_NUMBER)
        return GW_NONE;
    }
  return number;
}

gint64
gw_record_number (const GwRecord *self, GwField field)
{
  const char *text = gw_record_text (self, field);

  if (text == NULL)
    return GW_NONE;
  return gw_number_parse (text, strlen (text));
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
