/* SPDX-License-Identifier: MIT */

/* How long libsoup keeps a connection that has no request.
 *
 * A loan goes on while requests follow closely, since a new one costs a third of a request. But each
 * connection that libsoup has slows all the others, so it is taken back when the client pauses.
 */

#include "idle-loans.h"

/* A connection is taken back when it has been idle for one or two of these. */
constexpr int SWEEP_INTERVAL_MS = 50;

/* With more idle connections than this in libsoup, lending anew is cheaper than keeping one more. */
constexpr int MAX_IDLE_LOANS = 256;

struct _GwIdleLoans
{
  GMainContext *context; /* The caller keeps it alive. */
  GwTakeBackFunc take_back;
  GQueue loans;   /* The longest idle first */
  GSource *sweep; /* (nullable); the context's, and runs while there are loans */
  guint n_sweeps;
};

GwIdleLoans *
gw_idle_loans_new (GMainContext *context, GwTakeBackFunc take_back)
{
  GwIdleLoans *self = g_new0 (GwIdleLoans, 1);

  self->context = context;
  self->take_back = take_back;
  return self;
}

void
gw_idle_loans_free (GwIdleLoans *self)
{
  g_clear_pointer (&self->sweep, g_source_destroy);
  g_free (self);
}

gboolean
gw_idle_loans_is_full (GwIdleLoans *self)
{
  return self->loans.length >= MAX_IDLE_LOANS;
}

static gboolean
idle_loans_sweep (gpointer data)
{
  GwIdleLoans *self = data;
  GwIdleLoan *oldest;

  while ((oldest = (GwIdleLoan *) self->loans.head) != NULL &&
         oldest->idle_since_sweep != self->n_sweeps)
    self->take_back (oldest->node.data);

  self->n_sweeps++;
  if (oldest == NULL)
    g_clear_pointer (&self->sweep, g_source_destroy);
  return G_SOURCE_CONTINUE;
}

void
gw_idle_loans_add (GwIdleLoans *self, GwIdleLoan *loan, gpointer connection)
{
  loan->idle_since_sweep = self->n_sweeps;
  loan->node.data = connection;
  g_queue_push_tail_link (&self->loans, &loan->node);
  if (self->sweep != NULL)
    return;

  g_autoptr (GSource) sweep = g_timeout_source_new (SWEEP_INTERVAL_MS);

  g_source_set_callback (sweep, idle_loans_sweep, self, NULL);
  g_source_attach (sweep, self->context);
  self->sweep = sweep;
}

/* Does nothing if @loan is not listed. */
void
gw_idle_loans_remove (GwIdleLoans *self, GwIdleLoan *loan)
{
  if (g_steal_pointer (&loan->node.data) != NULL)
    g_queue_unlink (&self->loans, &loan->node);
}

void
gw_idle_loans_take_all_back (GwIdleLoans *self)
{
  while (!g_queue_is_empty (&self->loans))
    self->take_back (g_queue_peek_head (&self->loans));
}
