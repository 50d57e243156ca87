/* SPDX-License-Identifier: MIT */

/* Reads `journalctl -o export`, for which libsystemd has no public reader. A field is either a line
 * "NAME=value", or a line "NAME", a 64-bit length, that many bytes and a newline. An empty line
 * ends an entry. */

#include "audit/export/export.h"
#include "audit/export/formats.h"

#include <string.h>

constexpr int MAX_NAME = 64;
/* Above the largest field that journald stores, which is a core dump. */
constexpr int MAX_BINARY_MIB = 1024;

typedef struct
{
  GwInput *input;
  GwCollector *collector;
  gboolean has_crlf;  /* Mail or an editor has put a CR before every LF, in binary values too. */
  gboolean is_padded; /* It was copied from a terminal, with spaces after every line. */
} LineReader;

/* Returns the next line, which is valid until the next read; or NULL at the end or on an error. */
static const char *
reader_take_line (LineReader *self, gsize *length, GError **error)
{
  GwInput *input = self->input;
  const char *newline;

  while ((newline = memchr (input->next, '\n', input->end - input->next)) == NULL)
    if (!gw_input_read_more (input, error))
      {
        if (input->next < input->end)
          gw_input_refuse_cut_off (error);
        return NULL;
      }

  const char *line = input->next;

  input->next = newline + 1;
  *length = newline - line;
  if (self->has_crlf && *length > 0 && newline[-1] == '\r')
    --*length;
  while (self->is_padded && *length > 0 && g_ascii_isspace (line[*length - 1]))
    --*length;
  return line;
}

/* Copies the next @count bytes to @bytes, or drops them if that is NULL. */
static gboolean
reader_take_bytes (LineReader *self, char *bytes, guint64 count, GError **error)
{
  GwInput *input = self->input;

  for (guint64 done = 0; done < count;)
    {
      if (input->end - input->next < 2)
        gw_input_read_more (input, error);
      if (*error != NULL || input->next == input->end)
        return gw_input_refuse_cut_off (error);
      if (self->has_crlf && input->end - input->next >= 2 && memcmp (input->next, "\r\n", 2) == 0)
        input->next++;

      gsize step = self->has_crlf ? 1 : MIN (count - done, (gsize) (input->end - input->next));

      if (bytes != NULL)
        memcpy (bytes + done, input->next, step);
      input->next += step;
      done += step;
    }
  return TRUE;
}

static gboolean
is_blank (const char *line, gsize length)
{
  for (gsize i = 0; i < length; i++)
    if (!g_ascii_isspace (line[i]))
      return FALSE;
  return TRUE;
}

static gboolean
is_field_name (const char *name, gsize length)
{
  for (gsize i = 0; i < length; i++)
    if (!g_ascii_isupper (name[i]) && !g_ascii_isdigit (name[i]) && name[i] != '_')
      return FALSE;
  return length <= MAX_NAME;
}

static gboolean
reader_read_binary_field (LineReader *self, const char *line, gsize length, GError **error)
{
  g_autofree char *name = g_strndup (line, MIN (length, MAX_NAME));
  char value[GW_COLLECTOR_MAX_VALUE];
  char newline = '\0';
  guint64 size = 0;

  if (!is_field_name (line, length))
    return gw_input_refuse (error, "its line '%s' is not a field", name);
  if (!reader_take_bytes (self, (char *) &size, sizeof size, error))
    return FALSE;

  size = GUINT64_FROM_LE (size);
  if (size > (guint64) MAX_BINARY_MIB * 1024 * 1024)
    return gw_input_refuse (error, "its field %s is damaged, or over the limit of %d MiB", name,
                            MAX_BINARY_MIB);

  gsize n_kept = MIN (size, sizeof value);

  if (!reader_take_bytes (self, value, n_kept, error) ||
      !reader_take_bytes (self, NULL, size - n_kept, error) ||
      !reader_take_bytes (self, &newline, 1, error))
    return FALSE;
  if (newline != '\n')
    return gw_input_refuse (error,
                            "its binary field %s is damaged, as happens when an export is copied "
                            "as text ('-o json' survives that)",
                            name);

  gw_collector_add_field (self->collector, name, length, value, n_kept);
  return TRUE;
}

static gboolean
reader_read_line (LineReader *self, const char *line, gsize length, GError **error)
{
  gboolean is_inside_entry = gw_collector_is_inside_entry (self->collector);
  const char *equals = memchr (line, '=', length);

  if (is_blank (line, length))
    return !is_inside_entry || gw_collector_end_entry (self->collector, error);

  if (!is_inside_entry && gw_export_begins_remark (*line))
    return TRUE;
  if (equals == NULL)
    return reader_read_binary_field (self, line, length, error);

  gw_collector_add_field (self->collector, line, equals - line, equals + 1,
                          line + length - equals - 1);
  return TRUE;
}

/* Whether the first line ends in a CR that the next field follows at once, with no LF. */
static gboolean
input_has_bare_cr (const GwInput *input)
{
  const char *end = input->next;

  while (end < input->end && *end != '\r' && *end != '\n')
    end++;

  return input->end - end >= 2 && *end == '\r' && is_field_name (end + 1, 1);
}

void
gw_export_read_lines (GwInput *input, GwCollector *collector, GError **error)
{
  const char *newline = memchr (input->next, '\n', input->end - input->next);
  LineReader reader = { input, collector };
  const char *line;
  gsize length;

  if (input_has_bare_cr (input))
    {
      gw_input_refuse (error,
                       "its lines end in CR alone; first run: tr '\\r' '\\n' < FILE > converted");
      return;
    }

  /* The first line is a cursor or a timestamp, so whatever else it ends in was added. */
  if (newline != NULL && newline - input->next >= 2)
    {
      reader.has_crlf = newline[-1] == '\r';
      reader.is_padded = newline[-1 - reader.has_crlf] == ' ';
    }

  while ((line = reader_take_line (&reader, &length, error)) != NULL)
    if (!reader_read_line (&reader, line, length, error))
      return;

  if (*error != NULL || !gw_collector_is_inside_entry (collector))
    return;

  /* Editors drop the last empty line, so this need not be a cut. */
  if (gw_collector_end_entry (collector, NULL))
    g_set_error_literal (error, GW_EXPORT_ERROR, GW_EXPORT_ERROR_UNCLOSED,
                         "it may be cut off, since no empty line closes its last entry");
  else
    gw_input_refuse_cut_off (error);
}
