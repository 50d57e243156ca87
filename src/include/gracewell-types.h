/* SPDX-License-Identifier: MIT */

#pragma once

#include <gio/gio.h>

G_BEGIN_DECLS

#define GRACEWELL_API __attribute__ ((visibility ("default"))) extern

/**
 * GRACEWELL_FOREVER:
 *
 * The time span that never runs out.
 */
#define GRACEWELL_FOREVER G_GINT64_CONSTANT (0x7fffffffffffffff)

/**
 * GracewellError:
 * @GRACEWELL_ERROR_FAILED: Work failed and gave no error of its own.
 * @GRACEWELL_ERROR_INVALID: A time span, signal or other value is not acceptable.
 * @GRACEWELL_ERROR_TOO_LATE: The lifecycle is past the point where it takes this hook or hold.
 * @GRACEWELL_ERROR_TIMED_OUT: Work, the start or the stop ran out of time.
 *
 * The errors that Gracewell itself makes.
 */
typedef enum
{
  GRACEWELL_ERROR_FAILED,
  GRACEWELL_ERROR_INVALID,
  GRACEWELL_ERROR_TOO_LATE,
  GRACEWELL_ERROR_TIMED_OUT,
} GracewellError;

#define GRACEWELL_ERROR (gracewell_error_quark ())

GRACEWELL_API GQuark gracewell_error_quark (void);

/**
 * GracewellPhase:
 * @GRACEWELL_PHASE_STARTING: From construction until every start hook has succeeded.
 * @GRACEWELL_PHASE_RUNNING: Ready and serving.
 * @GRACEWELL_PHASE_RELOADING: Serving, while the reload hooks run.
 * @GRACEWELL_PHASE_STOPPING: From the moment that a stop is asked for.
 * @GRACEWELL_PHASE_STOPPED: The last hook has ended, and the exit status is known.
 *
 * Where a lifecycle is.
 */
typedef enum
{
  GRACEWELL_PHASE_STARTING,
  GRACEWELL_PHASE_RUNNING,
  GRACEWELL_PHASE_RELOADING,
  GRACEWELL_PHASE_STOPPING,
  GRACEWELL_PHASE_STOPPED,
} GracewellPhase;

/**
 * GracewellTimeout:
 * @GRACEWELL_TIMEOUT_HOOK: How long a hook, hold or job with no timeout of its own may go without
 *   progress. 90 s or more, or `$GRACEWELL_HOOK_TIMEOUT`.
 * @GRACEWELL_TIMEOUT_DRAIN: How long connections may take to drain. 30 s, or
 *   `$GRACEWELL_DRAIN_TIMEOUT`.
 * @GRACEWELL_TIMEOUT_STOP_DELAY: How long everything goes on serving once a stop has begun. 0, or
 *   `$GRACEWELL_STOP_DELAY`.
 * @GRACEWELL_TIMEOUT_STOP: The hard deadline of the whole stop. 25 min or more, or
 *   `$GRACEWELL_STOP_TIMEOUT`.
 * @GRACEWELL_TIMEOUT_START: The deadline of the whole start, and of each reload or upgrade.
 *   25 min or more, or `$GRACEWELL_START_TIMEOUT`.
 * @GRACEWELL_TIMEOUT_IDLE: How long the program may go without a hold before it stops. Off.
 *
 * The times that a lifecycle keeps. An environment variable wins over the program's value, and that
 * over the default. Apart from the drain's, no default is shorter than the unit's `TimeoutStopSec=`
 * or `TimeoutStartSec=`.
 */
typedef enum
{
  GRACEWELL_TIMEOUT_HOOK,
  GRACEWELL_TIMEOUT_DRAIN,
  GRACEWELL_TIMEOUT_STOP_DELAY,
  GRACEWELL_TIMEOUT_STOP,
  GRACEWELL_TIMEOUT_START,
  GRACEWELL_TIMEOUT_IDLE,
} GracewellTimeout;

/**
 * GracewellSignalAction:
 * @GRACEWELL_SIGNAL_ACTION_RESTORE: Give the signal back, to do what it did before.
 * @GRACEWELL_SIGNAL_ACTION_STOP: Stop. A repeat changes nothing. The default for `SIGTERM`.
 * @GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE: Stop, and exit at once with status 130 on a repeat that
 *   comes over 250 ms later. The default for `SIGINT`.
 * @GRACEWELL_SIGNAL_ACTION_RELOAD: Reload. The default for `SIGHUP` when there are reload hooks.
 * @GRACEWELL_SIGNAL_ACTION_UPGRADE: Upgrade, as [method@Gracewell.Lifecycle.upgrade] does. Since: 1.1
 *
 * What a Unix signal does.
 */
typedef enum
{
  GRACEWELL_SIGNAL_ACTION_RESTORE,
  GRACEWELL_SIGNAL_ACTION_STOP,
  GRACEWELL_SIGNAL_ACTION_STOP_THEN_FORCE,
  GRACEWELL_SIGNAL_ACTION_RELOAD,
  GRACEWELL_SIGNAL_ACTION_UPGRADE,
} GracewellSignalAction;

/**
 * GracewellFate:
 * @GRACEWELL_FATE_DRAINED: Its work in flight was finished, and then it was closed.
 * @GRACEWELL_FATE_HANDED_OVER: It was passed, still open, to the next instance.
 * @GRACEWELL_FATE_CLOSED: It was idle and could not be handed over, so it was closed in order.
 * @GRACEWELL_FATE_CUT: It was closed with work in flight. This makes the exit a failure.
 *
 * What a stop did with a connection.
 */
typedef enum
{
  GRACEWELL_FATE_DRAINED,
  GRACEWELL_FATE_HANDED_OVER,
  GRACEWELL_FATE_CLOSED,
  GRACEWELL_FATE_CUT,
} GracewellFate;

/**
 * GracewellReason:
 * @GRACEWELL_REASON_SIGNAL: A stop signal arrived.
 * @GRACEWELL_REASON_REQUESTED: The program asked, or a watched cancellable fired.
 * @GRACEWELL_REASON_FINISHED: A job ended well.
 * @GRACEWELL_REASON_IDLE: There was no hold for the idle timeout.
 * @GRACEWELL_REASON_ERROR: The program or a job reported an error.
 * @GRACEWELL_REASON_START_FAILED: A start hook failed, a setting was bad, or the program left
 *   before start-up had ended.
 * @GRACEWELL_REASON_START_TIMEOUT: A start hook, or the whole start, ran out of time.
 * @GRACEWELL_REASON_UPGRADED: A successor has taken over, and is serving. Since: 1.1
 *
 * Why a lifecycle stops.
 */
typedef enum
{
  GRACEWELL_REASON_SIGNAL,
  GRACEWELL_REASON_REQUESTED,
  GRACEWELL_REASON_FINISHED,
  GRACEWELL_REASON_IDLE,
  GRACEWELL_REASON_ERROR,
  GRACEWELL_REASON_START_FAILED,
  GRACEWELL_REASON_START_TIMEOUT,
  GRACEWELL_REASON_UPGRADED,
} GracewellReason;

/**
 * GracewellCause:
 * @reason: the kind of cause
 * @detail: the cause in words, as one line of UTF-8
 * @signal_number: the Unix signal, or 0
 * @sender_pid: the process that sent the signal or asked for the stop, or 0
 * @sender_uid: that process's user, or -1
 * @sender_command: (nullable): that process's name, if it was still there to ask
 *
 * What set a stop off. Only Gracewell allocates one, and later releases may append fields.
 */
typedef struct
{
  GracewellReason reason;
  char *detail;
  int signal_number;
  int sender_pid;
  gint64 sender_uid;
  char *sender_command;
} GracewellCause;

#define GRACEWELL_TYPE_CAUSE (gracewell_cause_get_type ())

GRACEWELL_API GType gracewell_cause_get_type (void);
GRACEWELL_API GracewellCause *gracewell_cause_copy (const GracewellCause *self);
GRACEWELL_API void gracewell_cause_free (GracewellCause *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GracewellCause, gracewell_cause_free)

G_END_DECLS
