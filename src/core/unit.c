/* SPDX-License-Identifier: MIT */

/* The unit has the last word. Its settings lengthen our default timeouts, name a stop signal, and
 * are checked for what would defeat the cleanup.
 *
 * The manager is asked on a thread, since it may be slow or out of reach: at construction, and again
 * once a stop has gone on for a moment, because a daemon-reload may have changed the answer. Until
 * there is one, the limits take the manager's grant as unknown. */

#include "core/unit.h"

#include "base/system.h"
#include "manager/descriptors.h"
#include "manager/notify.h"
#include "manager/position.h"
#include "manager/store.h"

#include <sys/stat.h>
#include <unistd.h>

constexpr GTimeSpan ANSWER_TIMEOUT = 10 * G_TIME_SPAN_SECOND;

struct _GwUnit
{
  /* Constant. */
  GwCore *core; /* (owned) */
  GwPosition position;

  GwUnitSettings *settings; /* (owned) (nullable); only those that apply to this process */
  gboolean is_foreign;      /* the manager has said that this is some other program's unit */
  gboolean has_asked_at_stop;
  char *start_directory; /* (owned), with its symbolic links where we know them */
  GwTrait traits;
  GSList *warned_rules;
};

/* The system's manager and a user's are both called "systemd", but ProtectProc= hides the former. */
static gboolean
is_stopped_by_manager (const GwUnit *self)
{
  const GracewellCause *cause = &self->core->machine.phases.cause;

  return cause->sender_pid == 1 || g_strcmp0 (cause->sender_command, "systemd") == 0;
}

/* A service of these types counts as started once it has been executed. */
static GTimeSpan
get_start_grant (const GwUnitSettings *settings)
{
  static const char *const untimed[] = { "simple", "exec", "idle", NULL };

  return g_strv_contains (untimed, settings->type) ? GRACEWELL_FOREVER : settings->start_timeout;
}

/* To the manager, a oneshot service that stops by itself is still starting. */
static GTimeSpan
get_stop_grant (const GwUnit *self)
{
  if (g_str_equal (self->settings->type, "oneshot") && !is_stopped_by_manager (self))
    return MAX (self->settings->start_timeout, self->settings->stop_timeout);
  return self->settings->stop_timeout;
}

static gboolean
are_extensions_heard (const GwUnit *self)
{
  GwNotifyAccess access = self->settings->notify_access;

  if (!gw_manager_is_present () || access == GW_NOTIFY_ACCESS_NONE)
    return FALSE;
  return access == GW_NOTIFY_ACCESS_ALL || self->position != GW_POSITION_BEHIND_SCRIPT;
}

/* Call this when the process's role changes. */
void
gw_unit_update_limits (GwUnit *self)
{
  const GwUnitSettings *settings = self->settings;
  GwGrant grant = { .is_overlap = gw_manager_get_role () != GW_ROLE_MAIN };

  if (settings != NULL)
    {
      grant.start = grant.is_overlap ? settings->start_timeout : get_start_grant (settings);
      grant.stop = get_stop_grant (self);
      grant.is_supervised = !grant.is_overlap;
      grant.ignores_extensions =
          grant.is_supervised && is_stopped_by_manager (self) && !are_extensions_heard (self);
    }
  else if (!grant.is_overlap && !self->is_foreign)
    grant.is_supervised = gw_manager_is_present () || self->position != GW_POSITION_OTHER;

  gw_limits_set_grant (&self->core->machine.limits, &grant);
}

static void
warn_of_faults (GwUnit *self, const GwUnitSettings *settings, GwTrait traits)
{
  g_autoptr (GPtrArray) findings = gw_unit_rules_check (settings, traits);

  for (guint i = 0; i < findings->len; i++)
    {
      const GwFinding *finding = findings->pdata[i];

      if (!finding->is_fault || g_slist_find (self->warned_rules, finding->rule) != NULL)
        continue;

      self->warned_rules = g_slist_prepend (self->warned_rules, (gpointer) finding->rule);
      gw_core_warn (self->core, finding->rule, finding->problem);
    }
}

static void
warn_of_new_faults (GwUnit *self)
{
  if (self->settings != NULL && self->settings->is_service)
    warn_of_faults (self, self->settings, self->traits);
}

/* With KillMode=mixed we could be killed before the manager has answered, and would then never say
 * why. So that warning goes out at once, as for a unit with no other fault. */
static void
warn_of_start_script (GwUnit *self)
{
  g_autoptr (GwUnitSettings) assumed = gw_unit_settings_new ("unknown.service");

  assumed->kill_mode = GW_KILL_MODE_MIXED;
  warn_of_faults (self, assumed, GW_TRAIT_BEHIND_SCRIPT);
}

/* A cron job is in cron's unit, and a command in its terminal's scope. A scope's timeout only
 * concerns us once the manager is stopping it. */
static gboolean
do_settings_apply (const GwUnit *self, const GwUnitSettings *settings)
{
  if (!settings->is_service)
    return is_stopped_by_manager (self);
  return self->position != GW_POSITION_OTHER || settings->main_pid == getpid ();
}

/* A service that says that it is stopping by itself has its ExecStop= skipped, and does not remain
 * after its exit. */
static gboolean
does_stopping_do_harm (const GwUnitSettings *settings)
{
  return settings != NULL && (settings->exec_stop->len > 0 || settings->remain_after_exit);
}

/* KillSignal=SIGCONT is how a unit says that it only wants to be waited for. */
static void
take_stop_signal (GwUnit *self, int signal_number)
{
  if (signal_number != SIGCONT && gw_signals_suggest (signal_number, GRACEWELL_SIGNAL_ACTION_STOP))
    gw_core_wake_keeper (self->core);
}

static void
take_settings (GwUnit *self, GwUnitSettings *settings)
{
  self->is_foreign = !do_settings_apply (self, settings);
  g_clear_pointer (&self->settings, gw_unit_settings_unref);
  if (!self->is_foreign)
    {
      self->settings = gw_unit_settings_ref (settings);
      take_stop_signal (self, settings->kill_signal);
      take_stop_signal (self, settings->restart_kill_signal);

      /* Such a unit restarts after a timeout or a signal, but not after an exit status. */
      gw_result_set_timeout_signal (&self->core->machine.result,
                                    g_str_equal (settings->restart, "on-abnormal") ? SIGALRM : 0);
    }

  gw_unit_update_limits (self);
  gw_unit_check_store_size (self);
  warn_of_new_faults (self);
}

static gboolean
is_same_directory (const char *path, const char *other_path)
{
  struct stat one, other;

  return stat (path, &one) == 0 && stat (other_path, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

static gpointer
run_asker (gpointer data)
{
  g_autoptr (GwUnit) self = data;

  pthread_setname_np (pthread_self (), "gracewell-unit");

  g_autoptr (GwUnitSettings) settings = gw_unit_settings_ask_own (ANSWER_TIMEOUT, NULL);

  gw_core_lock (self->core);
  g_autofree char *directory = gw_unit_dup_start_directory (self);
  gw_core_unlock (self->core);

  /* The manager resolves WorkingDirectory=, and an upgrade has to follow a link in it afresh. */
  gboolean is_start_directory =
      settings != NULL && is_same_directory (settings->working_directory, directory);

  if (gw_core_lock (self->core)->phases.phase != GRACEWELL_PHASE_STOPPED && settings != NULL)
    take_settings (self, settings);
  gw_notifier_withhold_stopping (&self->core->notifier, does_stopping_do_harm (self->settings));
  if (is_start_directory)
    {
      g_free (self->start_directory);
      self->start_directory = g_strdup (settings->working_directory);
    }
  gw_core_unlock (self->core);
  return NULL;
}

/* Returns whether a thread is asking. */
static gboolean
ask_manager (GwUnit *self)
{
  if (gw_thread_spawn (GW_THREAD_LIBRARY, run_asker, gw_unit_ref (self)))
    return TRUE;

  gw_unit_unref (self);
  return FALSE;
}

GwUnit *
gw_unit_new (GwCore *core)
{
  GwUnit *self = g_atomic_rc_box_new0 (GwUnit);

  self->core = gw_core_ref (core);
  self->position = gw_position_find ();
  self->start_directory = g_get_current_dir ();

  gw_core_lock (core);
  gw_unit_declare (self, GW_TRAIT_LIBRARY);
  if (self->position == GW_POSITION_BEHIND_SCRIPT)
    gw_unit_declare (self, GW_TRAIT_BEHIND_SCRIPT);
  if (self->position == GW_POSITION_BEHIND_SCRIPT && gw_manager_is_present () &&
      g_getenv ("GRACEWELL_WRAPPER_PID") == NULL)
    warn_of_start_script (self);
  gw_unit_update_limits (self);
  if (g_getenv ("INVOCATION_ID") != NULL && ask_manager (self))
    gw_notifier_withhold_stopping (&core->notifier, TRUE);
  gw_core_unlock (core);

  /* Where nobody can press Ctrl-C, a second SIGINT is no more urgent than a second SIGTERM. */
  if (self->position != GW_POSITION_OTHER && !isatty (STDIN_FILENO))
    gw_signals_suggest (SIGINT, GRACEWELL_SIGNAL_ACTION_STOP);
  return self;
}

GwUnit *
gw_unit_ref (GwUnit *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
unit_clear (gpointer data)
{
  GwUnit *self = data;

  g_clear_pointer (&self->settings, gw_unit_settings_unref);
  g_free (self->start_directory);
  g_slist_free (self->warned_rules);
  gw_core_unref (self->core);
}

void
gw_unit_unref (GwUnit *self)
{
  g_atomic_rc_box_release_full (self, unit_clear);
}

/* Call this now and then during a stop. */
void
gw_unit_follow_stop (GwUnit *self)
{
  if (self->has_asked_at_stop)
    return;

  /* The first answer may be long in coming, and until STOPPING=1 the manager times no stop. */
  self->has_asked_at_stop = TRUE;
  gw_notifier_withhold_stopping (&self->core->notifier, does_stopping_do_harm (self->settings));
  gw_unit_update_limits (self);
  if (self->settings != NULL || self->position != GW_POSITION_OTHER || is_stopped_by_manager (self))
    ask_manager (self);
}

/* Says what the program needs of its unit. Each rule that the unit then breaks is a warning. */
void
gw_unit_declare (GwUnit *self, GwTrait traits)
{
  if ((self->traits & traits) == traits)
    return;

  self->traits |= traits;
  gw_records_set_traits (&self->core->records, gw_traits_to_string (self->traits));
  warn_of_new_faults (self);
}

/* Call this when more is wanted in the store. */
void
gw_unit_check_store_size (GwUnit *self)
{
  guint capacity = gw_store_get_capacity (self->settings);

  if (capacity > 0 && gw_descriptors_count_wanted_in_store () > capacity)
    gw_unit_declare (self, GW_TRAIT_STORE_FULL);
}

GwTrait
gw_unit_get_traits (GwUnit *self)
{
  return self->traits;
}

/* Returns NULL until the manager has answered, and if its answer does not apply. */
GwUnitSettings *
gw_unit_dup_settings (GwUnit *self)
{
  return self->settings != NULL ? gw_unit_settings_ref (self->settings) : NULL;
}

char *
gw_unit_dup_start_directory (GwUnit *self)
{
  return g_strdup (self->start_directory);
}
