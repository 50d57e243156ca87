/* SPDX-License-Identifier: MIT */

/* `gracewell audit`. From the bottom up:
 *
 * - journal/ opens the journal, reads entries through its indexes, and makes records of those that
 *   it can trust. export/ does the reading for a journal that was saved as text.
 * - runs/ joins records into runs, judges those, and picks the ones that were asked for.
 * - views/ turns runs into text.
 * - report.c and follow.c put these together for the command.
 * - recent.c does that for `gracewell check`. */

#include "audit/follow.h"
#include "audit/report.h"
#include "audit/text.h"
#include "commands.h"

/* Narrows the journal to the boot that was asked for. Says why there is nothing to read, if so. */
static gboolean
journal_prepare (GwJournal *journal, const GwOptions *options)
{
  gboolean is_empty = journal->segments->len == 0;

  if (!is_empty && (!options->one_boot ||
                    gw_journal_select_boot (journal, options->boot_id, options->boot_offset)))
    return TRUE;
  if (!gw_journal_report_problems (journal, gw_options_get_only_user (options)) && is_empty)
    return FALSE;

  if (!is_empty)
    gw_complain ("the journal has no such boot; 'journalctl --list-boots' shows those it has");
  else if (journal->files->len > 0)
    gw_complain ("the journal is empty");
  else if (options->source.directory != NULL)
    gw_complain ("found no journal files in %s", options->source.directory);
  else
    gw_complain ("found no journal files in /var/log/journal or /run/log/journal");
  return FALSE;
}

int
gw_audit_main (int argc, char **argv)
{
  g_auto (GwOptions) options = {};
  int status;

  if (!gw_options_parse (&options, argc, argv, &status))
    return status;

  g_autoptr (GwJournal) journal =
      gw_journal_open (&options.source, options.selection.with_log_lines);

  if (!journal_prepare (journal, &options))
    return GW_EXIT_NO_TELLING;
  if (options.view == GW_VIEW_SHUTDOWN)
    return gw_report_shutdowns (&options, journal);
  if (!options.follow)
    return gw_report_runs (&options, journal);

  /* Its files would stay open, and take up space after they are deleted. */
  g_clear_pointer (&journal, gw_journal_free);
  return gw_follow (&options);
}
