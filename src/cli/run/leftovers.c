/* SPDX-License-Identifier: MIT */

/* A worker may still be saving when its parent exits, and a start script without exec leaves the
 * real program behind. So leftovers are signalled and waited for, as the manager's default
 * KillMode= has it, before the --after-stop commands run. We stand back where the manager is the
 * better judge:
 *
 * - With KillMode=process or none, they are meant to outlive the unit. With RemainAfterExit=, they
 *   are meant to outlive the program.
 * - With the default KillMode= and nothing to do afterwards, it does the same once we have gone.
 * - Where the settings are unknown, it could be any of these. */

#include "run/leftovers.h"

#include "run/wait.h"
#include "run/warn.h"

#include <signal.h>

constexpr int MAX_NAMES = 5;

/* What they get where the manager would have killed them at once, and a restart may be waiting. */
constexpr GTimeSpan SHORT_TIMEOUT = 3 * G_TIME_SPAN_SECOND;

struct _GwLeftovers
{
  const GwRunContext *run;
  GwEnding *ending;
  int signal_number;
  gint64 stop_began_at;
  gboolean manager_signals_group;
  gboolean are_hurried;
  GwWait wait;
};

static gboolean
leftovers_are_ours (GwLeftovers *self)
{
  const GwRunOptions *options = self->run->options;
  const GwUnitSettings *settings =
      gw_own_unit_wait_for_settings (self->run->unit, GW_SETTINGS_PATIENCE);
  const GracewellCause *cause = gracewell_lifecycle_get_cause (self->run->lifecycle);
  gboolean must_wait = options->after_stop->len > 0 || options->kill_timeout != GW_UNSET;

  if (!gw_own_unit_is_service (self->run->unit))
    return TRUE;
  if (settings == NULL)
    return self->manager_signals_group && must_wait;
  if (settings->remain_after_exit && (cause == NULL || cause->reason == GRACEWELL_REASON_FINISHED))
    return FALSE;
  if (settings->kill_mode == GW_KILL_MODE_CONTROL_GROUP)
    return must_wait;
  return settings->kill_mode == GW_KILL_MODE_MIXED;
}

/* They get the unit's stop timeout afresh, as they would from the manager. Where it ignores our
 * extensions and would have killed them at once, they get half of what remains of that timeout. */
static GwLimit
leftovers_get_full_limit (GwLeftovers *self)
{
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);

  if (self->run->options->kill_timeout != GW_UNSET)
    return (GwLimit){ self->run->options->kill_timeout };
  if (settings == NULL)
    return (GwLimit){ GW_DEFAULT_TIMEOUT, gw_own_unit_is_service (self->run->unit) };

  /* A timeout that never ends must not make a stop hang that KillMode=mixed would have ended. */
  if (settings->kill_mode == GW_KILL_MODE_MIXED && settings->stop_timeout == GW_UNIT_INFINITY)
    return (GwLimit){ GW_DEFAULT_TIMEOUT };
  if (settings->notify_access != GW_NOTIFY_ACCESS_NONE || settings->kill_mode != GW_KILL_MODE_MIXED)
    return (GwLimit){ settings->stop_timeout, !settings->send_sigkill };

  GTimeSpan remaining = settings->stop_timeout - (g_get_monotonic_time () - self->stop_began_at);

  return (GwLimit){ MAX (remaining / 2, G_TIME_SPAN_MILLISECOND), !settings->send_sigkill };
}

static GwLimit
leftovers_get_limit (GwLeftovers *self)
{
  GwLimit limit = leftovers_get_full_limit (self);
  const GwUnitSettings *settings = gw_own_unit_get_settings (self->run->unit);

  if (self->are_hurried && self->run->options->kill_timeout == GW_UNSET && settings != NULL &&
      settings->kill_mode == GW_KILL_MODE_MIXED && settings->send_sigkill)
    limit.timeout = MIN (limit.timeout, SHORT_TIMEOUT);
  return limit;
}

static void
on_empty (gpointer data)
{
  GwLeftovers *self = data;

  if (!gw_wait_is_active (&self->wait))
    return;

  g_autoptr (GArray) processes = gw_children_list (self->run->children);

  if (processes->len == 0)
    gw_wait_finish (&self->wait, NULL);
}

GwLeftovers *
gw_leftovers_new (const GwRunContext *run, GwEnding *ending)
{
  GwLeftovers *self = g_new (GwLeftovers, 1);

  *self = (GwLeftovers){ run, ending };
  gw_children_set_empty_func (run->children, on_empty, self);
  return self;
}

void
gw_leftovers_free (GwLeftovers *self)
{
  gw_wait_finish (&self->wait, NULL);
  g_free (self);
}

/* Kills them now and names each, unless they are the manager's to deal with. */
void
gw_leftovers_kill (GwLeftovers *self)
{
  if (!leftovers_are_ours (self))
    return;

  g_autoptr (GArray) killed =
      gw_process_kill_descendants (gw_children_get_ancestor (self->run->children));

  for (guint i = 0; i < killed->len; i++)
    gw_warn_of_kill (&g_array_index (killed, GwProcess, i));
}

static void
on_cancel (const GError *error, gpointer data)
{
  GwLeftovers *self = data;

  gw_leftovers_kill (self);
  gw_ending_note_killed_leftovers (self->ending);
  gw_wait_finish (&self->wait, error);
}

/* A shell starts its background jobs with SIGINT and SIGQUIT ignored. */
static void
signal_process (const GwProcess *process, int signal_number)
{
  if (process->ignored_signals & (G_GUINT64_CONSTANT (1) << (signal_number - 1)))
    signal_number = SIGTERM;

  kill (process->pid, signal_number);
  kill (process->pid, SIGCONT);
}

static gboolean
stop_leftovers (GracewellWork *work, gpointer data, GError **error)
{
  GwLeftovers *self = data;
  g_autoptr (GArray) processes = gw_children_list (self->run->children);

  if (processes->len == 0)
    return TRUE;

  self->wait = (GwWait){};
  gw_wait_begin (&self->wait, self->run, work, leftovers_get_limit (self), on_cancel, self);
  for (guint i = 0; i < processes->len; i++)
    signal_process (&g_array_index (processes, GwProcess, i), self->signal_number);
  return TRUE;
}

/* Returns a name for the hook, such as "leftover processes (sleep, tail)", or NULL if there are
 * none. */
static char *
leftovers_describe (GwLeftovers *self)
{
  g_autoptr (GArray) processes = gw_children_list_unattended (self->run->children);
  g_autoptr (GPtrArray) names = g_ptr_array_new ();

  for (guint i = 0; i < processes->len && names->len < MAX_NAMES; i++)
    {
      GwProcess *process = &g_array_index (processes, GwProcess, i);

      if (!g_ptr_array_find_with_equal_func (names, process->name, g_str_equal, NULL))
        g_ptr_array_add (names, process->name);
    }

  if (names->len == 0)
    return NULL;

  g_ptr_array_add (names, NULL);

  g_autofree char *list = g_strjoinv (", ", (char **) names->pdata);

  return g_strdup_printf ("leftover processes (%s)", list);
}

/* If there are any, adds a hook that stops them with @signal_number. */
void
gw_leftovers_add_hook (GwLeftovers *self, GracewellStage stage, int signal_number)
{
  g_autofree char *name = leftovers_describe (self);

  if (name == NULL || !leftovers_are_ours (self))
    return;

  g_autoptr (GracewellHook) hook = gracewell_hook_new (stage, name, stop_leftovers, self, NULL);

  self->signal_number = signal_number;
  gracewell_lifecycle_add_hook (self->run->lifecycle, hook, NULL);
}

void
gw_leftovers_note_stop (GwLeftovers *self)
{
  self->stop_began_at = g_get_monotonic_time ();
}

/* Says that the program has ended unasked, and that a failure or a restart is waiting for them. */
void
gw_leftovers_hurry (GwLeftovers *self)
{
  self->are_hurried = TRUE;
}

/* Says that the manager has stopped the unit by signalling all its processes. */
void
gw_leftovers_note_group_signal (GwLeftovers *self)
{
  self->manager_signals_group = TRUE;
}
