/* SPDX-License-Identifier: MIT */

/* Takes entries as `journalctl -o export` prints them all the way to every view.
 * tests/data/format-1.export is the seed to start from. */

#include "audit/circumstances.h"
#include "audit/views.h"

#include <string.h>

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

static void
read_stamp (const char *line, gsize length, const char *name, guint64 *stamp)
{
  g_autofree char *text = *line == '_' ? g_strndup (line, length) : NULL;

  if (text != NULL && g_str_has_prefix (text, name))
    *stamp = g_ascii_strtoull (text + strlen (name), NULL, 10);
}

static GPtrArray *
read_records (const char *line, const char *end)
{
  GPtrArray *records = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GwEntry) entry = gw_entry_new ();
  guint64 realtime = 0, monotonic = 0;
  GwRecord *record;

  for (const char *next; line < end && (next = memchr (line, '\n', end - line)); line = next + 1)
    {
      read_stamp (line, next - line, "__REALTIME_TIMESTAMP=", &realtime);
      read_stamp (line, next - line, "__MONOTONIC_TIMESTAMP=", &monotonic);
      if (next > line)
        gw_entry_add (entry, line, next - line);
      else if ((record = gw_entry_finish (entry, SD_ID128_NULL, realtime, monotonic)) != NULL)
        g_ptr_array_add (records, record);
    }
  return records;
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  g_autoptr (GPtrArray) records = read_records ((const char *) data, (const char *) data + size);
  g_autoptr (GPtrArray) runs = gw_runs_join (records);
  g_autoptr (GPtrArray) segments = g_ptr_array_new ();
  g_autoptr (GString) text = g_string_new (NULL);
  GwPage page = { text, .width = 100, .unicode = size & 1, .several_hosts = size & 2 };

  gw_runs_judge (runs, records, segments, FALSE);

  g_autoptr (GPtrArray) summaries = gw_summarize (runs);

  gw_view_list (&page, runs);
  gw_view_summary (&page, summaries);
  for (guint i = 0; i < runs->len; i++)
    {
      const GwRun *run = runs->pdata[i];

      g_assert_true (run->verdict != GW_VERDICT_CLEAN || run->end != NULL || run->started != NULL);
      gw_view_detail (&page, run);
      gw_view_run_json (text, run);
    }

  g_assert_true (g_utf8_validate (text->str, text->len, NULL));
  for (const char *next = text->str; *next != '\0'; next = g_utf8_next_char (next))
    g_assert_true (*next == '\n' || !g_unichar_iscntrl (g_utf8_get_char (next)));
  return 0;
}
