/* SPDX-License-Identifier: MIT */

/* Which core owns the process, and what becomes of it in exit(). */

#include "core/process.h"

#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The last core to own the process. Atomic. No reference to one is ever dropped here, since exit()
 * may be using it on another thread; a process makes very few. */
static GwCore *owner;

/* Set by exit(), on its own thread. */
static int signal_to_die_of;

static void
on_process_exit (int status, void *unused)
{
  GwCore *core = g_atomic_pointer_get (&owner);
  GwMachine *machine = core != NULL && core->pid == getpid () ? gw_core_try_lock (core) : NULL;

  if (machine == NULL)
    return;

  /* exit (0) from an option parser's --help is no failed start, unless a manager is waiting. */
  gboolean needs_record =
      machine->phases.phase != GRACEWELL_PHASE_STOPPED &&
      (machine->phases.is_started || status != 0 || core->notifier.outlet != NULL);

  if (needs_record)
    gw_machine_record_exit (machine, status & 0xff);
  if (machine->result.is_final && machine->result.exit_status == status && !core->is_released)
    signal_to_die_of = machine->result.exit_signal;
  gw_core_unlock (core);

  if (needs_record)
    gw_core_wait_for_output (core, GW_CALLER_PROGRAM);
}

/* This runs after every exit handler, so that dying skips none of them. */
[[gnu::destructor]] static void
die_of_exit_signal (void)
{
  if (signal_to_die_of == 0)
    return;

  fflush (NULL);
  gw_process_die_of (signal_to_die_of);
}

/* Makes the core that owns the process. Returns NULL if another still does. */
GwCore *
gw_process_new_core (void)
{
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static GSList *former_owners;
  GwCore *core = NULL;

  pthread_mutex_lock (&lock);

  gboolean has_owner = owner != NULL && owner->pid == getpid ();

  if (!has_owner || gw_core_get_phase (owner) == GRACEWELL_PHASE_STOPPED)
    {
      if (has_owner)
        gw_core_release (owner);
      if (owner == NULL)
        on_exit (on_process_exit, NULL);
      else
        former_owners = g_slist_prepend (former_owners, owner);

      core = gw_core_new (FALSE);
      g_atomic_pointer_set (&owner, gw_core_ref (core));
    }

  pthread_mutex_unlock (&lock);
  return core;
}
