/* SPDX-License-Identifier: MIT */

/* Reads a journal that has been saved as text, as it is for a bug report. This file finds out which
 * format it has, lines.c and json.c split it into fields, and collector.c keeps what matters. */

#include "audit/export/export.h"

#include "audit/export/formats.h"

#include <string.h>

/* Where the first entry begins. A prompt, a hint of journalctl's or a byte order mark may be before
 * it. */
#define FIRST_ENTRY \
  "(?m)^(?:\\xef\\xbb\\xbf)?(?:(_[A-Z_]+=|MESSAGE=)|[\\s\\[\\x1e]{0,20}(?:data: )?(\\{\\s*\"))"

/* Its groups. */
enum
{
  GROUP_LINES = 1,
  GROUP_JSON,
};

constexpr int MAX_PREAMBLE = 4096;

/* What else users are likely to pass, and the command that makes it readable. */
static const struct
{
  gsize offset;
  const char *signature;
  const char *what;
  const char *command;
} other_formats[] = {
  { 0, "\x1f\x8b", "compressed", "gzip -dc FILE > unpacked" },
  { 0,
    "\xfd"
    "7zXZ",
    "compressed", "xz -dc FILE > unpacked" },
  { 0, "\x28\xb5\x2f\xfd", "compressed", "zstd -dc FILE > unpacked" },
  { 0, "BZh", "compressed", "bzip2 -dc FILE > unpacked" },
  { 0, "\x04\x22\x4d\x18", "compressed", "lz4 -dc FILE > unpacked" },
  { 0, "PK\x03\x04", "an archive", "unzip FILE" },
  { 257, "ustar", "an archive", "tar -xf FILE" },
  { 0, "\xff\xfe", "UTF-16", "iconv -f UTF-16 -t UTF-8 FILE > converted" },
  { 0, "\xfe\xff", "UTF-16", "iconv -f UTF-16 -t UTF-8 FILE > converted" },
  { 0, "LPKSHHRH", "a journal file, which cannot be read from a pipe", "cat FILE > saved.journal" },
};

static gboolean
input_has_at (const GwInput *input, gsize offset, const char *signature)
{
  return offset + strlen (signature) <= (gsize) (input->end - input->next) &&
         memcmp (input->next + offset, signature, strlen (signature)) == 0;
}

static gboolean
refuse_other_formats (const GwInput *input, const char *path, GError **error)
{
  for (gsize i = 0; i < G_N_ELEMENTS (other_formats); i++)
    if (input_has_at (input, other_formats[i].offset, other_formats[i].signature))
      {
        g_autoptr (GString) command = g_string_new (other_formats[i].command);
        g_autofree char *quoted = g_shell_quote (path);

        if (g_file_test (path, G_FILE_TEST_IS_REGULAR))
          g_string_replace (command, "FILE", quoted, 1);
        return gw_input_refuse (error, "it is %s; first run: %s", other_formats[i].what,
                                command->str);
      }
  return TRUE;
}

/* Moves to the first entry. Returns GROUP_LINES or GROUP_JSON, or 0 if there is none. */
static int
input_find_first_entry (GwInput *input)
{
  g_autoptr (GRegex) regex = g_regex_new (FIRST_ENTRY, G_REGEX_RAW, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;
  int start;

  if (!g_regex_match_full (regex, input->next, MIN (input->end - input->next, MAX_PREAMBLE), 0, 0,
                           &match, NULL))
    return 0;

  int group = g_match_info_get_match_count (match) - 1;

  g_match_info_fetch_pos (match, group, &start, NULL);
  input->next += start;
  return group;
}

static void
read_entries (GwInput *input, GwCollector *collector, GError **error)
{
  int format = input_find_first_entry (input);

  if (format == 0)
    {
      gw_input_refuse (
          error, "it is not a journal file, nor the output of 'journalctl -o export' or '-o json'");
      return;
    }

  if (format == GROUP_JSON)
    gw_export_read_json (input, collector, error);
  else
    gw_export_read_lines (input, collector, error);

  if (!g_error_matches (*error, GW_EXPORT_ERROR, GW_EXPORT_ERROR_UNCLOSED))
    g_prefix_error (error, "cannot read entry %" G_GUINT64_FORMAT ": ",
                    gw_collector_count_entries (collector) + 1);
}

/* Adds a GwSegment to @segments for each boot in @file, and sets the file's @export_error if it is
 * wrong. The entries before the fault are kept. */
void
gw_export_read (GwFile *file, gboolean with_log_lines, GPtrArray *segments)
{
  g_autoptr (GwCollector) collector = gw_collector_new (file, with_log_lines, segments);
  GError **error = &file->export_error;
  g_auto (GwInput) input = {};

  gw_input_init (&input, file->fd);
  if (!gw_input_read_more (&input, error) || input_has_at (&input, 0, "-- No entries --"))
    gw_input_refuse (error, "it is empty");
  else if (refuse_other_formats (&input, file->path, error))
    read_entries (&input, collector, error);
}
