/* SPDX-License-Identifier: MIT */

/* Whether a run that has no end in the journal is still there on this machine. */

#include "audit/runs/presence.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct
{
  GwRunKey key;
  gint64 pid; /* Of an instance that the manager does not watch, or else GW_NONE. */
} Subject;

static gboolean
subject_equal (gconstpointer a, gconstpointer b)
{
  const Subject *one = a, *other = b;

  return one->pid == other->pid && gw_run_key_equal (&one->key, &other->key);
}

GwPresenceCache *
gw_presence_cache_new (void)
{
  return g_hash_table_new_full (gw_run_key_hash, subject_equal, g_free, NULL);
}

static gboolean
run_is_of_this_machine (const GwRun *run)
{
  sd_id128_t id;

  return sd_id128_get_machine (&id) >= 0 && sd_id128_equal (id, run->key.machine);
}

gboolean
gw_presence_is_this_boot (const GwRun *run)
{
  sd_id128_t id;

  return run_is_of_this_machine (run) && sd_id128_get_boot (&id) >= 0 &&
         sd_id128_equal (id, run->key.boot);
}

static gboolean
process_exists (gint64 pid)
{
  return pid > 0 && pid <= G_MAXINT && (kill ((pid_t) pid, 0) == 0 || errno == EPERM);
}

/* Whether the manager that started @run is still running. */
gboolean
gw_presence_has_manager (const GwRun *run)
{
  return run->unit_first != NULL && gw_presence_is_this_boot (run) &&
         process_exists (run->unit_first->pid);
}

/* A manager keeps a link from each active unit to its invocation, for journald's use. */
static GwPresence
run_read_link (const GwRun *run)
{
  char invocation[SD_ID128_STRING_MAX] = "";
  g_autofree char *link = NULL;
  struct stat status;

  if (run->key.owner == GW_NONE)
    link = g_strconcat ("/run/systemd/units/invocation:", run->key.unit, NULL);
  else
    link = g_strdup_printf ("/run/user/%" G_GINT64_FORMAT "/systemd/units/invocation:%s",
                            run->key.owner, run->key.unit);

  if (readlink (link, invocation, sizeof invocation - 1) < 0 || lstat (link, &status) < 0)
    return errno == ENOENT ? GW_PRESENCE_GONE : GW_PRESENCE_UNKNOWN;
  if (g_str_equal (invocation, SD_ID128_TO_STRING (run->key.invocation)))
    return GW_PRESENCE_ALIVE;

  /* Under RestartMode=direct the unit never becomes inactive, and keeps the link of its first
   * run. */
  gint64 linked = status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;

  if (run->unit_first != NULL && linked < run->unit_first->realtime)
    return GW_PRESENCE_ALIVE;
  return GW_PRESENCE_GONE;
}

/* The invocation goes on after an instance that the manager does not watch has ended. */
GwPresence
gw_presence_of_run (GwPresenceCache *cache, const GwRun *run)
{
  Subject subject = { run->key, run->is_watched ? GW_NONE : run->pid };
  gpointer known;

  if (run->unit_over != NULL || (!run->is_watched && run->end != NULL))
    return GW_PRESENCE_GONE;
  if (!run_is_of_this_machine (run))
    return GW_PRESENCE_UNKNOWN;
  if (!gw_presence_is_this_boot (run))
    return GW_PRESENCE_GONE;
  if (g_hash_table_lookup_extended (cache, &subject, NULL, &known))
    return GPOINTER_TO_INT (known);

  GwPresence presence = run_read_link (run);

  if (!run->is_watched && !process_exists (run->pid))
    presence = GW_PRESENCE_GONE;
  g_hash_table_insert (cache, g_memdup2 (&subject, sizeof subject), GINT_TO_POINTER (presence));
  return presence;
}
