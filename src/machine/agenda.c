/* SPDX-License-Identifier: MIT */

#include "machine/agenda.h"

void
gw_agenda_init (GwAgenda *self, gint64 now, GwEventFunc emit, gpointer emit_data)
{
  *self = (GwAgenda){ .now = now, .due = now, .emit = emit, .emit_data = emit_data };
}

void
gw_agenda_clear (GwAgenda *self)
{
  g_queue_clear_full (&self->cancels, g_object_unref);
}

void
gw_agenda_emit (GwAgenda *self, GwEvent event)
{
  self->emit (&event, self->emit_data);
}

void
gw_agenda_set_time (GwAgenda *self, gint64 now)
{
  self->now = now;
}

/* Asks for a tick by @time. */
void
gw_agenda_schedule (GwAgenda *self, gint64 time)
{
  self->due = MIN (self->due, time);
}

/* For a change that may move any deadline: the tick finds them all again. */
void
gw_agenda_schedule_now (GwAgenda *self)
{
  gw_agenda_schedule (self, self->now);
}

void
gw_agenda_clear_schedule (GwAgenda *self)
{
  self->due = GRACEWELL_FOREVER;
}

/* Returns whether @time has come, and otherwise asks for a tick then. */
gboolean
gw_agenda_has_reached (GwAgenda *self, gint64 time)
{
  if (self->now < time)
    gw_agenda_schedule (self, time);
  return self->now >= time;
}

void
gw_agenda_set_has_actions (GwAgenda *self, gboolean has_actions)
{
  self->has_actions = has_actions;
}

/* Cancelling runs the program's handlers, so it is only queued here. */
void
gw_agenda_fire (GwAgenda *self, GwToken *token)
{
  if (!token->fired && token->cancellable != NULL)
    g_queue_push_tail (&self->cancels, g_object_ref (token->cancellable));

  token->fired = TRUE;
  self->has_actions = TRUE;
}

/* Returns a reference to the next cancellable to cancel, or NULL. */
GCancellable *
gw_agenda_take_cancel (GwAgenda *self)
{
  return g_queue_pop_head (&self->cancels);
}

/* The cleanup waits for a thread that is cancelling, since it may free what the handlers use. */
void
gw_agenda_add_canceller (GwAgenda *self)
{
  self->n_cancellers++;
}

void
gw_agenda_remove_canceller (GwAgenda *self)
{
  self->n_cancellers--;
  self->has_actions = TRUE;
}

/* A new cancellable has no handlers, so cancelling it here runs no user code. */
GCancellable *
gw_token_get_cancellable (GwToken *token)
{
  if (token->cancellable == NULL)
    {
      token->cancellable = g_cancellable_new ();
      if (token->fired)
        g_cancellable_cancel (token->cancellable);
    }

  return token->cancellable;
}

/* Returns the reference that the token had, or NULL. */
GCancellable *
gw_token_take_cancellable (GwToken *token)
{
  return g_steal_pointer (&token->cancellable);
}
