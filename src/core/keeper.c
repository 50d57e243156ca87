/* SPDX-License-Identifier: MIT */

/* The keeper is the thread that keeps a lifecycle's deadlines, whatever the program is doing. It
 * sleeps until the core's alarm or an overdue signal, so it never wakes while the program is simply
 * running. It runs no user code, and leaves all that can block to other threads: writing to the
 * outlets' own, and cancelling, which calls the program's handlers, to a canceller.
 *
 * It stays after the last hook, because the stop's deadline holds until the process has gone. */

#include "core/keeper.h"

#include "base/privileges.h"
#include "base/system.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* A stop that is over sooner than this does not trouble the manager with questions. */
constexpr GTimeSpan SLOW_STOP = 40 * G_TIME_SPAN_MILLISECOND;

/* Programs drop their capabilities early. After this many turns of the loop, a busy one is spared a
 * system call in each. */
constexpr int EARLY_TURNS = 1000;
constexpr GTimeSpan PRIVILEGE_CHECK_INTERVAL = G_TIME_SPAN_MILLISECOND;

struct _GwKeeper
{
  /* Constant. */
  GwCore *core; /* (owned) */
  GwUnit *unit; /* (owned); NULL if the core is embedded */

  /* Guarded by the core's lock. */
  sigset_t mask;           /* what it blocks while it sleeps */
  GwPrivileges privileges; /* the program's, if @has_too_many_privileges */
  gboolean has_too_many_privileges;
};

typedef struct
{
  GSource source;
  GwKeeper *keeper; /* (owned) */
  guint64 permitted;
  guint64 n_turns;
  gint64 checked_at;
} PrivilegeWatch;

static gpointer
run_canceller (gpointer data)
{
  g_autoptr (GwCore) core = data;

  pthread_setname_np (pthread_self (), "gracewell-abort");
  gw_core_cancel_pending (core);
  return NULL;
}

/* Does what is due, and gives the mask to sleep with. Returns whether the lifecycle is alive. */
static gboolean
keeper_wake (GwKeeper *self, gboolean are_signals_overdue, sigset_t *mask)
{
  GwCore *core = self->core;
  const GwMachine *machine = gw_core_lock (core);
  gboolean is_alive = machine->phases.phase != GRACEWELL_PHASE_STOPPED;

  if (core->wants_keeper && self->unit != NULL)
    gw_signals_get_keeper_mask (&self->mask);

  gboolean needs_canceller = is_alive && gw_core_answer_alarm (core);

  if (self->has_too_many_privileges)
    gw_privileges_reduce_to (&self->privileges);
  self->has_too_many_privileges = FALSE;
  *mask = self->mask;

  if (is_alive && are_signals_overdue)
    gw_core_read_signals (core, GW_CALLER_KEEPER);
  if (self->unit != NULL && machine->phases.phase == GRACEWELL_PHASE_STOPPING &&
      machine->agenda.now >= machine->phases.began_at + SLOW_STOP)
    gw_unit_follow_stop (self->unit);
  gw_core_unlock_as (core, GW_CALLER_KEEPER);

  if (needs_canceller && !gw_thread_spawn (GW_THREAD_LIBRARY, run_canceller, gw_core_ref (core)))
    gw_core_unref (core);
  return is_alive;
}

/* Sleeps until the alarm rings, or until @time. Returns FALSE once the core has been released. */
static gboolean
keeper_sleep_after_stop (GwKeeper *self, gint64 time)
{
  GwCore *core = self->core;
  struct pollfd alarm = { core->clock.fd, POLLIN, 0 };
  gboolean has_rung = FALSE;

  for (;;)
    {
      GTimeSpan rest = time - gw_core_lock (core)->agenda.now;
      gboolean is_released = core->is_released;
      struct timespec timeout = gw_timespec (MIN (rest, G_TIME_SPAN_DAY));

      if (has_rung)
        gw_core_answer_alarm (core);
      gw_core_unlock_as (core, GW_CALLER_KEEPER);
      if (is_released || rest <= 0 || (has_rung && time == GRACEWELL_FOREVER))
        return !is_released;

      has_rung = ppoll (&alarm, 1, &timeout, NULL) > 0;
    }
}

static void
keeper_record_stuck_exit (GwKeeper *self, gboolean ends_process)
{
  gw_core_lock (self->core);
  gw_records_write_exit_stuck (&self->core->records, ends_process);
  gw_core_unlock_as (self->core, GW_CALLER_KEEPER);
  if (ends_process)
    gw_core_end_process (self->core, GW_CALLER_KEEPER, EXIT_FAILURE);
}

/* The exit record says that the process is going. If a thread or an exit handler then hangs, we say
 * so before the manager kills it, and end it ourselves at the hard deadline. */
static void
keeper_watch_exit (GwKeeper *self)
{
  /* The first alarm says how long a stop signal still counts as a repeat. */
  if (!keeper_sleep_after_stop (self, GRACEWELL_FOREVER))
    return;

  gw_signals_release (self->core);

  const GwMachine *machine = gw_core_lock (self->core);
  gint64 deadline = gw_timeline_get_phase_end (&machine->timeline);
  gint64 grant_end = gw_timeline_get_grant_end (&machine->timeline);
  gint64 warning_at = gw_timeline_get_loop_deadline (&machine->timeline);

  if (gw_timeline_is_phase_end_default (&machine->timeline))
    deadline = MAX (deadline, grant_end);
  if (grant_end != 0 && grant_end != GRACEWELL_FOREVER)
    warning_at = grant_end - machine->limits.grace;
  gw_core_unlock_as (self->core, GW_CALLER_KEEPER);

  if (grant_end != 0 && warning_at < deadline && keeper_sleep_after_stop (self, warning_at))
    keeper_record_stuck_exit (self, FALSE);
  if (deadline != GRACEWELL_FOREVER && keeper_sleep_after_stop (self, deadline))
    keeper_record_stuck_exit (self, TRUE);
}

static gpointer
run_keeper (gpointer data)
{
  g_autoptr (GwKeeper) self = data;
  struct pollfd fds[] = {
    { self->core->clock.fd, POLLIN, 0 },
    { self->core->is_embedded ? -1 : gw_signals_get_overdue_fd (), POLLIN, 0 },
  };
  sigset_t mask;

  pthread_setname_np (pthread_self (), "gracewell");
  while (keeper_wake (self, fds[1].revents != 0, &mask))
    ppoll (fds, G_N_ELEMENTS (fds), NULL, &mask);

  if (!self->core->is_embedded)
    keeper_watch_exit (self);
  return NULL;
}

GwKeeper *
gw_keeper_new (GwCore *core, GwUnit *unit)
{
  GwKeeper *self = g_atomic_rc_box_new0 (GwKeeper);

  self->core = gw_core_ref (core);
  sigfillset (&self->mask);
  if (unit != NULL)
    {
      self->unit = gw_unit_ref (unit);
      gw_signals_get_keeper_mask (&self->mask);
    }

  return self;
}

static void
keeper_clear (gpointer data)
{
  GwKeeper *self = data;

  g_clear_pointer (&self->unit, gw_unit_unref);
  gw_core_unref (self->core);
}

void
gw_keeper_unref (GwKeeper *self)
{
  g_atomic_rc_box_release_full (self, keeper_clear);
}

/* Sets errno on failure. */
gboolean
gw_keeper_start (GwKeeper *self)
{
  if (self->core->clock.fd < 0)
    errno = EMFILE;
  else if (gw_thread_spawn (GW_THREAD_LIBRARY, run_keeper, g_atomic_rc_box_acquire (self)))
    return TRUE;
  else
    gw_keeper_unref (self);

  return FALSE;
}

/* Call this when the program may have changed which signals are ours. */
void
gw_keeper_follow_signals (GwKeeper *self)
{
  sigset_t mask;

  if (self->unit == NULL)
    return;

  gw_signals_get_keeper_mask (&mask);
  gw_core_lock (self->core);
  for (int number = 1; number < NSIG; number++)
    if (sigismember (&mask, number) != sigismember (&self->mask, number))
      gw_core_wake_keeper (self->core);
  self->mask = mask;
  gw_core_unlock (self->core);
}

static gboolean
privilege_watch_prepare (GSource *source, int *timeout)
{
  PrivilegeWatch *watch = (PrivilegeWatch *) source;
  GwKeeper *keeper = watch->keeper;
  gint64 now = g_source_get_time (source);

  *timeout = -1;
  if (watch->permitted == 0 ||
      (++watch->n_turns > EARLY_TURNS && now < watch->checked_at + PRIVILEGE_CHECK_INTERVAL))
    return FALSE;

  watch->checked_at = now;
  if (watch->permitted == gw_privileges_read_permitted ())
    return FALSE;

  GwPrivileges privileges = gw_privileges_read ();

  watch->permitted = privileges.permitted;
  gw_core_lock (keeper->core);
  keeper->privileges = privileges;
  keeper->has_too_many_privileges = TRUE;
  gw_core_wake_keeper (keeper->core);
  gw_core_unlock (keeper->core);
  return FALSE;
}

static void
privilege_watch_finalize (GSource *source)
{
  gw_keeper_unref (((PrivilegeWatch *) source)->keeper);
}

/* Capabilities belong to a thread, so the keeper would keep those that the program drops. Returns a
 * source that looks for that as the loop turns, or NULL if there are none to drop. */
GSource *
gw_keeper_new_privilege_watch (GwKeeper *self)
{
  static GSourceFuncs funcs = { privilege_watch_prepare, .finalize = privilege_watch_finalize };
  guint64 permitted = gw_privileges_read_permitted ();

  if (permitted == 0)
    return NULL;

  GSource *source = g_source_new (&funcs, sizeof (PrivilegeWatch));

  ((PrivilegeWatch *) source)->keeper = g_atomic_rc_box_acquire (self);
  ((PrivilegeWatch *) source)->permitted = permitted;
  g_source_set_static_name (source, "[gracewell] privileges");
  g_source_set_priority (source, G_PRIORITY_HIGH);
  return source;
}
