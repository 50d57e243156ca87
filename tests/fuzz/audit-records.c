/* SPDX-License-Identifier: MIT */

/* Takes what `journalctl -o export` or `-o json` prints all the way to every view.
 * tests/data/format-1.export is the seed to start from, and the same as JSON. */

#include "audit/runs/query.h"
#include "audit/views/views.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

static GwJournal *
open_journal (const guint8 *data, gsize size)
{
  int fd = memfd_create ("export", MFD_CLOEXEC);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);

  g_assert_true (fd >= 0 && write (fd, data, size) == (gssize) size);

  GwJournal *journal = gw_journal_open (&(GwSource){ .files = (char *[]){ path, NULL } }, TRUE);

  close (fd);
  return journal;
}

static void
show_runs (GwPage *page, GwJournal *journal, gboolean user)
{
  g_autoptr (GPtrArray) units = g_ptr_array_new ();
  GwSelection selection = {
    units, user, GW_NONE, .until = G_MAXINT64, .count = GW_NONE, .with_log_lines = TRUE
  };
  g_autoptr (GwAnswer) answer = gw_query (journal, &selection);
  g_autoptr (GPtrArray) summaries = gw_summarize (answer->runs);

  gw_view_list (page, answer->runs);
  gw_view_summary (page, summaries);
  gw_view_prometheus (page->text, summaries, TRUE);
  for (guint i = 0; i < answer->runs->len; i++)
    {
      const GwRun *run = answer->runs->pdata[i];

      g_assert_true (run->verdict != GW_VERDICT_CLEAN || run->killed->len + run->left->len == 0);
      g_assert_true (run->verdict != GW_VERDICT_CLEAN || run->end != NULL ||
                     run->key.owner != GW_NONE);
      gw_view_detail (page, run);
      gw_view_run_json (page->text, run);
    }
}

static void
show_shutdowns (GwPage *page, GwJournal *journal)
{
  g_autoptr (GPtrArray) shutdowns = gw_shutdowns_find (journal);

  for (guint i = 0; i < shutdowns->len; i++)
    {
      gw_view_shutdown (page, shutdowns->pdata[i]);
      gw_view_shutdown_json (page->text, shutdowns->pdata[i]);
    }
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  g_autoptr (GwJournal) journal = open_journal (data, size);
  g_autoptr (GString) text = g_string_new (NULL);
  GwPage page = { text, .width = 80 + size % 40, .unicode = size & 1,
                  .several_hosts = (size & 2) != 0 };

  show_runs (&page, journal, FALSE);
  show_runs (&page, journal, TRUE);
  show_shutdowns (&page, journal);

  g_assert_true (g_utf8_validate (text->str, text->len, NULL));
  for (const char *next = text->str; *next != '\0'; next = g_utf8_next_char (next))
    g_assert_true (*next == '\n' || !g_unichar_iscntrl (g_utf8_get_char (next)));
  return 0;
}
