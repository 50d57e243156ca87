/* SPDX-License-Identifier: MIT */

/* Gives a bus name up during a stop, so that no call is lost and no caller waits for long.
 *
 * The bus delivers in order, so every call that it routed to us by name arrives before its answer
 * to ReleaseName, and every later one goes to the next instance. Draining waits for that answer.
 * STOPPING has gone out by then, so the manager queues an activation instead of finding the unit
 * active.
 *
 * The manager starts the next instance only when this one has gone, and a caller gives up after
 * 25 s. So a service goes on serving under its name while slow work is in flight:
 *
 * 1. The pre-stop hook waits for the calls in flight. If they were slow, so may be those that came
 *    meanwhile, and it waits for another round. The drain timeout limits all rounds together.
 * 2. A hold may end only when draining begins, so the hook cannot wait for it. If one turns out to
 *    be slow, the name is kept through the drain, and released by the first cleanup hook. That goes
 *    for the hold of a call that is still in flight too. It is the second choice, because handlers
 *    can take no holds of their own during the drain.
 *
 * A GDBusProxy calls the unique name until its main loop has heard of the release. So the hook ends
 * only when calls have paused after the release. */

#include "app/bus-release.h"

#include "app/bus-connection.h"
#include "app/bus-message.h"
#include "app/priorities.h"
#include "gracewell-bus.h"
#include "lifecycle/lifecycle-internal.h"

constexpr int CHECK_INTERVAL_MS = 10;

/* Other callers can wait this long for the next instance, with time to spare for its start. */
constexpr GTimeSpan SLOW_ROUND = 5 * G_TIME_SPAN_SECOND;
constexpr GTimeSpan SLOW_HOLD = G_TIME_SPAN_SECOND;

/* The pause in calls that shows that proxies have heard of the release, and the longest wait for
 * it. In an upgrade nobody waits for this instance to go, so it can allow for slower clients. */
constexpr GTimeSpan PROXY_PAUSE = 50 * G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan PROXY_PAUSE_IN_UPGRADE = 250 * G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan PROXY_PATIENCE = G_TIME_SPAN_SECOND;

/* A GRcBox, with a reference for each hook and each operation. Only touched on the lifecycle's
 * context. Times are monotonic. */
typedef struct
{
  GracewellLifecycle *lifecycle; /* (nullable), a weak pointer */
  GDBusConnection *connection;   /* (owned) */
  GwBusCalls *calls;             /* (owned) */
  char *name;                    /* (owned) */
  GwReleaseTime time;
  GracewellWork *work; /* (owned) (nullable), the hook that is running */
  gint64 stop_began_at;
  gint64 round_began_at;
  gint64 released_at;
} Release;

static void
release_clear (gpointer data)
{
  Release *self = data;

  if (self->lifecycle != NULL)
    g_signal_handlers_disconnect_by_data (self->lifecycle, self);
  g_clear_weak_pointer (&self->lifecycle);
  g_clear_pointer (&self->work, gracewell_work_unref);
  g_object_unref (self->connection);
  gw_bus_calls_unref (self->calls);
  g_free (self->name);
}

static void
release_unref (gpointer data)
{
  g_rc_box_release_full (data, release_clear);
}

static void
release_add_hook (Release *self, GracewellStage stage, int priority, GracewellHookFunc func)
{
  g_autofree char *title = g_strconcat ("release ", self->name, NULL);
  g_autoptr (GracewellHook) hook =
      gracewell_hook_new (stage, title, func, g_rc_box_acquire (self), release_unref);

  gw_hook_set_essential (hook);
  gracewell_hook_set_flags (hook, GRACEWELL_HOOK_FLAGS_CONCURRENT);
  gracewell_hook_set_priority (hook, priority);
  gracewell_lifecycle_add_hook (self->lifecycle, hook, NULL);
}

static void
release_end_hook (Release *self, const GError *error)
{
  g_autoptr (GracewellWork) work = g_steal_pointer (&self->work);

  gw_bus_finish_stop_work (work, self->connection, error);
}

/* Calls @check now, and then at intervals until it returns G_SOURCE_REMOVE. */
static void
release_keep_checking (Release *self, GSourceFunc check)
{
  if (check (self) == G_SOURCE_REMOVE)
    return;

  g_autoptr (GSource) timer = g_timeout_source_new (CHECK_INTERVAL_MS);

  g_source_set_static_name (timer, "[gracewell] release of a bus name");
  g_source_set_callback (timer, check, g_rc_box_acquire (self), release_unref);
  g_source_attach (timer, gracewell_lifecycle_get_context (self->lifecycle));
}

static gboolean
release_must_hurry (Release *self)
{
  if (self->lifecycle == NULL || !gw_lifecycle_was_ready (self->lifecycle) ||
      g_dbus_connection_is_closed (self->connection) ||
      g_cancellable_is_cancelled (gracewell_work_get_cancellable (self->work)))
    return TRUE;
  return self->time == GW_RELEASE_AT_ONCE && !gracewell_lifecycle_has_successor (self->lifecycle);
}

static gboolean
release_has_proxies_to_serve (Release *self)
{
  gint64 now = g_get_monotonic_time ();
  gint64 last_call = MAX (self->released_at, gw_bus_calls_get_last_arrival (self->calls));
  GTimeSpan pause = PROXY_PAUSE;

  if (gracewell_lifecycle_has_successor (self->lifecycle))
    pause = PROXY_PAUSE_IN_UPGRADE;
  return now - last_call < pause && now - self->released_at < PROXY_PATIENCE;
}

static gboolean
check_proxies (gpointer data)
{
  Release *self = data;

  if (!release_must_hurry (self) && release_has_proxies_to_serve (self))
    return G_SOURCE_CONTINUE;

  release_end_hook (self, NULL);
  return G_SOURCE_REMOVE;
}

static void
on_released (GObject *object, GAsyncResult *result, gpointer data)
{
  Release *self = data;
  g_autoptr (GError) error = NULL;

  self->released_at = g_get_monotonic_time ();
  if (gw_bus_call_finish (self->connection, result, NULL, &error))
    release_keep_checking (self, check_proxies);
  else
    release_end_hook (self, error);
  release_unref (self);
}

/* The lifecycle keeps STOPPING back in some units, such as one with an ExecStop=. But an activation
 * that finds the unit still active is lost. Only for Type=dbus does the manager learn of the stop
 * from the release itself. */
static void
release_announce_stop (Release *self)
{
  if (self->lifecycle == NULL)
    return;

  g_autoptr (GwUnitSettings) settings = gw_lifecycle_dup_unit_settings (self->lifecycle);

  if (settings == NULL || !g_str_equal (settings->type, "dbus"))
    gw_lifecycle_announce_stop (self->lifecycle);
}

/* Releasing a name that was never had, or was taken away, is harmless. */
static void
release_send (Release *self)
{
  release_announce_stop (self);
  gw_bus_call (self->connection, "ReleaseName", g_variant_new ("(s)", self->name), on_released,
               g_rc_box_acquire (self));
}

static gboolean
release_after_drain (GracewellWork *work, gpointer data, GError **error)
{
  Release *self = data;

  g_clear_pointer (&self->work, gracewell_work_unref);
  self->work = gracewell_work_defer (work);
  release_send (self);
  return TRUE;
}

/* A call such as a long poll may be waiting for the running cancellable, and so for the drain. */
static gboolean
release_is_drain_awaited (Release *self)
{
  GCancellable *running =
      gracewell_lifecycle_get_cancellable (self->lifecycle, GRACEWELL_PHASE_RUNNING);

  return g_signal_has_handler_pending (running, g_signal_lookup ("cancelled", G_TYPE_CANCELLABLE),
                                       0, FALSE);
}

/* Pre-stop hooks are cut short at half of the whole stop, so the wait ends well before that. */
static gboolean
release_has_calls_to_await (Release *self, gint64 now)
{
  GTimeSpan drain = gracewell_lifecycle_get_timeout (self->lifecycle, GRACEWELL_TIMEOUT_DRAIN);
  GTimeSpan whole = gracewell_lifecycle_get_timeout (self->lifecycle, GRACEWELL_TIMEOUT_STOP);
  GTimeSpan waited = now - self->stop_began_at;

  if (waited >= MIN (drain, whole / 3) || (waited >= SLOW_HOLD && release_is_drain_awaited (self)))
    return FALSE;

  if (!gw_bus_calls_has_older (self->calls, self->round_began_at) &&
      now - self->round_began_at > SLOW_ROUND)
    self->round_began_at = now;
  return gw_bus_calls_has_older (self->calls, self->round_began_at);
}

static gboolean
check_work_in_flight (gpointer data)
{
  Release *self = data;
  gint64 now = g_get_monotonic_time ();

  if (release_must_hurry (self) || gracewell_lifecycle_has_successor (self->lifecycle))
    {
      release_send (self);
      return G_SOURCE_REMOVE;
    }

  if (release_has_calls_to_await (self, now))
    {
      gracewell_work_progress (self->work, "answering the calls in flight");
      return G_SOURCE_CONTINUE;
    }

  gint64 held_since = gw_lifecycle_get_oldest_hold_time (self->lifecycle);

  if (held_since == 0 || held_since > self->stop_began_at)
    release_send (self);
  else if (now - held_since < SLOW_HOLD)
    return G_SOURCE_CONTINUE;
  else
    {
      release_add_hook (self, GRACEWELL_STAGE_STOP, GW_PRIORITY_RELEASE_NAME_LATE,
                        release_after_drain);
      release_end_hook (self, NULL);
    }
  return G_SOURCE_REMOVE;
}

static gboolean
release_before_drain (GracewellWork *work, gpointer data, GError **error)
{
  Release *self = data;

  self->work = gracewell_work_defer (work);
  self->round_began_at = g_get_monotonic_time ();
  release_keep_checking (self, check_work_in_flight);
  return TRUE;
}

static void
on_stopping (Release *self)
{
  self->stop_began_at = g_get_monotonic_time ();
}

void
gw_bus_release_name_at_stop (GracewellLifecycle *lifecycle,
                             GDBusConnection *connection,
                             const char *name,
                             GwReleaseTime time)
{
  Release *self = g_rc_box_new0 (Release);

  g_set_weak_pointer (&self->lifecycle, lifecycle);
  self->connection = g_object_ref (connection);
  self->calls = gw_bus_connection_add (lifecycle, connection);
  self->name = g_strdup (name);
  self->time = time;
  g_signal_connect_swapped (lifecycle, "stopping", G_CALLBACK (on_stopping), self);
  release_add_hook (self, GRACEWELL_STAGE_PRE_STOP, GRACEWELL_PRIORITY_RELEASE_NAME,
                    release_before_drain);
  release_unref (self);
}
