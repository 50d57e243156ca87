/* SPDX-License-Identifier: MIT */

#include "lifecycle/lifecycle-internal.h"

#include "core/work.h"
#include "lifecycle/lifecycle-private.h"

/* Whether READY has gone out, and draining has not begun. The phase does not tell: a stop may follow
 * READY before the context hears of either. */
gboolean
gw_lifecycle_was_ready (GracewellLifecycle *self)
{
  GwCore *core = gw_lifecycle_get_core (self);
  const GwPhases *phases = &gw_core_lock (core)->phases;
  gboolean was_ready = phases->was_ready && !phases->is_draining;

  gw_core_unlock (core);
  return was_ready;
}

/* Returns when the oldest hold in flight was taken, on the monotonic clock, or 0 if there is none.
 * Once draining has begun, holds count from then. */
gint64
gw_lifecycle_get_oldest_hold_time (GracewellLifecycle *self)
{
  GwCore *core = gw_lifecycle_get_core (self);
  gint64 time = 0;

  for (const GList *link = gw_core_lock (core)->roster.running.head; link != NULL && time == 0;
       link = link->next)
    {
      const GwWork *work = link->data;

      if (work->stage == GW_STAGE_HOLD)
        time = work->began_at + core->clock.frozen;
    }

  gw_core_unlock (core);
  return time;
}

/* Returns the queue that carries connections to the successor, borrowed, once one has taken over;
 * and otherwise -1. There is one only if GW_TRAIT_SERVER had been declared. */
int
gw_lifecycle_get_successor_queue (GracewellLifecycle *self)
{
  GwUpgrade *upgrade = gw_lifecycle_get_parts (self)->upgrade;

  return upgrade != NULL ? gw_upgrade_get_successor_queue (upgrade) : -1;
}

/* Writes a warning among the lifecycle's records. Unlike g_warning(), it never blocks. */
void
gw_lifecycle_warn (GracewellLifecycle *self, const char *format, ...)
{
  GwCore *core = gw_lifecycle_get_core (self);
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  if (core->is_embedded)
    {
      g_debug ("%s", text);
      return;
    }

  gw_core_lock (core);
  gw_core_warn (core, NULL, text);
  gw_core_unlock (core);
}

/* Says what the program needs of its unit. Each rule that the unit breaks is warned of once. */
void
gw_lifecycle_declare (GracewellLifecycle *self, GwTrait traits)
{
  const GwLifecycleParts *parts = gw_lifecycle_get_parts (self);

  gw_core_lock (parts->core);
  if (parts->unit != NULL)
    gw_unit_declare (parts->unit, traits);
  gw_core_unlock (parts->core);
}

/* Warns if the listeners and the kept descriptors do not all fit in the store. */
void
gw_lifecycle_check_store_size (GracewellLifecycle *self)
{
  const GwLifecycleParts *parts = gw_lifecycle_get_parts (self);

  gw_core_lock (parts->core);
  if (parts->unit != NULL)
    gw_unit_check_store_size (parts->unit);
  gw_core_unlock (parts->core);
}

/* Returns NULL until the manager has answered, and if this is not its unit's main program. */
GwUnitSettings *
gw_lifecycle_dup_unit_settings (GracewellLifecycle *self)
{
  const GwLifecycleParts *parts = gw_lifecycle_get_parts (self);

  gw_core_lock (parts->core);
  GwUnitSettings *settings = parts->unit != NULL ? gw_unit_dup_settings (parts->unit) : NULL;
  gw_core_unlock (parts->core);

  return settings;
}

/* Makes a job of something that is already under way. It lasts until gracewell_work_finish(). */
GracewellWork *
gw_lifecycle_begin_job (GracewellLifecycle *self, const char *name, GError **error)
{
  return gw_work_new (gw_lifecycle_get_core (self), GRACEWELL_STAGE_JOB, name, error);
}

/* Call this again and again while a draining server has a request, whose handler may need a hold. */
void
gw_lifecycle_note_serving (GracewellLifecycle *self)
{
  GwCore *core = gw_lifecycle_get_core (self);

  gw_works_note_serving (&gw_core_lock (core)->works);
  gw_core_unlock (core);
}

/* During a stop: sends STOPPING=1 now, if the unit's settings have so far kept it back. */
void
gw_lifecycle_announce_stop (GracewellLifecycle *self)
{
  GwCore *core = gw_lifecycle_get_core (self);

  gw_core_lock (core);
  gw_notifier_withhold_stopping (&core->notifier, FALSE);
  gw_core_unlock (core);
}

/* Has the process end after the exit record, for a program that cannot be returned into. */
void
gw_lifecycle_exit_after_stop (GracewellLifecycle *self)
{
  GwCore *core = gw_lifecycle_get_core (self);

  gw_phases_want_exit (&gw_core_lock (core)->phases);
  gw_core_unlock (core);
}
