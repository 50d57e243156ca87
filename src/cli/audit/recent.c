/* SPDX-License-Identifier: MIT */

#include "recent.h"

#include "query.h"

static void
recent_run_clear (gpointer data)
{
  GwRecentRun *self = data;

  g_strfreev (self->killed);
  g_strfreev (self->left);
}

/* Maps each of @units, which are whole names, to a GArray of its last @max_runs GwRecentRun, oldest
 * first. The array is empty if the journal has none or cannot be read. @user means the caller's own
 * user units. Prints nothing. */
GHashTable *
gw_recent_runs_find (const char *const *units, gboolean user, guint max_runs)
{
  GHashTable *found =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_array_unref);
  g_autoptr (GPtrArray) files = g_ptr_array_new ();
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  GwOptions options = { .files = files,
                        .units = names,
                        .user = user,
                        .uid = getuid (),
                        .until = G_MAXINT64,
                        .count = GW_NONE };

  for (; *units != NULL; units++)
    {
      GArray *runs = g_array_new (FALSE, FALSE, sizeof (GwRecentRun));

      g_array_set_clear_func (runs, recent_run_clear);
      g_hash_table_insert (found, g_strdup (*units), runs);
      g_ptr_array_add (names, (char *) *units);
    }

  g_autoptr (GwJournal) journal = gw_journal_open (&options);
  g_autoptr (GwAnswer) answer = gw_query (journal, &options);

  for (guint i = answer->runs->len; i-- > 0;)
    {
      const GwRun *run = answer->runs->pdata[i];
      GArray *runs = g_hash_table_lookup (found, run->key.unit);

      if (runs == NULL || runs->len == max_runs || run->end == NULL)
        continue;

      GwRecentRun recent = { run->end->realtime,
                             gw_verdict_names[run->verdict],
                             run->trigger,
                             run->stop_usec,
                             NULL,
                             g_new0 (char *, 1),
                             g_new0 (char *, 1),
                             FALSE,
                             run->latest != NULL };

      g_array_prepend_val (runs, recent);
    }
  return found;
}
