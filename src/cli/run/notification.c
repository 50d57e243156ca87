/* SPDX-License-Identifier: MIT */

#include "run/notification.h"

#include <string.h>

/* Splits @text wherever the manager would, so that no line can hide inside another. */
GwNotification
gw_notification_parse (const char *text)
{
  g_auto (GStrv) lines = g_strsplit_set (text, "\n\r", -1);
  GwNotification self = { g_ptr_array_new_with_free_func (g_free) };

  for (char **line = lines; *line != NULL; line++)
    if (**line != '\0')
      g_ptr_array_add (self.lines, g_strdup (*line));
  return self;
}

void
gw_notification_clear (GwNotification *self)
{
  g_ptr_array_unref (self->lines);
}

char *
gw_notification_to_string (const GwNotification *self)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < self->lines->len; i++)
    {
      if (i > 0)
        g_string_append_c (text, '\n');
      g_string_append (text, self->lines->pdata[i]);
    }

  return g_string_free (text, FALSE);
}

gboolean
gw_notification_has (const GwNotification *self, const char *line)
{
  return g_ptr_array_find_with_equal_func (self->lines, line, g_str_equal, NULL);
}

/* Returns the rest of the first line that begins with @prefix, or NULL. */
const char *
gw_notification_get_text (const GwNotification *self, const char *prefix)
{
  for (guint i = 0; i < self->lines->len; i++)
    if (g_str_has_prefix (self->lines->pdata[i], prefix))
      return (const char *) self->lines->pdata[i] + strlen (prefix);

  return NULL;
}

/* Returns 0 if there is no such line, or it has no number from 0 to @max. */
gint64
gw_notification_get_number (const GwNotification *self, const char *prefix, gint64 max)
{
  const char *text = gw_notification_get_text (self, prefix);
  gint64 number = 0;

  if (text != NULL)
    g_ascii_string_to_signed (text, 10, 0, max, &number, NULL);
  return number;
}

void
gw_notification_add (GwNotification *self, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_ptr_array_add (self->lines, g_strdup_vprintf (format, arguments));
  va_end (arguments);
}

/* Removes every line that begins with @prefix. */
void
gw_notification_remove (GwNotification *self, const char *prefix)
{
  for (guint i = self->lines->len; i > 0; i--)
    if (g_str_has_prefix (self->lines->pdata[i - 1], prefix))
      g_ptr_array_remove_index (self->lines, i - 1);
}
