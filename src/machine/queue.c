/* SPDX-License-Identifier: MIT */

/* A hook's priority may change until its stage begins, so adding only appends it to a list. When
 * the stage asks for its next hook, the new ones are sorted into a line, whose last entry is next. A
 * hook that is removed after that is passed over when its turn comes. */

#include "machine/queue.h"

#include <string.h>

/* Hooks of mixed priorities run in no order of their memory, so each is fetched ahead of its turn. */
constexpr int FETCH_AHEAD = 8;

typedef struct
{
  gint64 rank; /* the higher, the sooner: the priority, above the order of adding */
  GracewellHook *hook;
} Entry;

static guint
line_get_length (const GwQueue *self)
{
  return self->line != NULL ? self->line->len : 0;
}

static Entry *
line_get_next (const GwQueue *self)
{
  return &g_array_index (self->line, Entry, self->line->len - 1);
}

/* Merges two sorted runs that lie one after the other. @spare has room for the second. Only those of
 * the first that have to make way are touched, so adding one hook in mid-stop costs little. */
static void
entries_merge (Entry *entries, guint n_first, guint n_second, Entry *spare)
{
  if (n_first == 0 || n_second == 0 || entries[n_first - 1].rank < entries[n_first].rank)
    return;

  memcpy (spare, entries + n_first, n_second * sizeof (Entry));
  while (n_first > 0 && n_second > 0)
    {
      gboolean takes_first = entries[n_first - 1].rank > spare[n_second - 1].rank;
      const Entry *taken = takes_first ? &entries[n_first - 1] : &spare[n_second - 1];

      entries[n_first + n_second - 1] = *taken;
      n_first -= takes_first;
      n_second -= !takes_first;
    }
  memcpy (entries, spare, n_second * sizeof (Entry));
}

static void
entries_sort (Entry *entries, guint length, Entry *spare)
{
  guint half = length / 2;

  if (half == 0)
    return;

  entries_sort (entries, half, spare);
  entries_sort (entries + half, length - half, spare);
  entries_merge (entries, half, length - half, spare);
}

static void
line_add_new_hooks (GwQueue *self)
{
  guint n_old = line_get_length (self);

  if (self->line == NULL)
    self->line = g_array_sized_new (FALSE, FALSE, sizeof (Entry), self->n_waiting);

  for (; self->unranked != NULL; self->unranked = self->unranked->next)
    {
      GracewellHook *hook = self->unranked->data;
      gint64 priority = hook->is_undo ? 0 : hook->priority;
      guint32 order = self->n_ranked++;

      if (self->stage < GRACEWELL_STAGE_PRE_STOP)
        order = G_MAXUINT32 - order;

      Entry entry = { priority * ((gint64) G_MAXUINT32 + 1) + order, hook };

      g_array_append_val (self->line, entry);
    }

  guint n_new = self->line->len - n_old;
  g_autofree Entry *spare = g_new (Entry, n_new);

  if (n_new == 0)
    return;

  entries_sort ((Entry *) self->line->data + n_old, n_new, spare);
  entries_merge ((Entry *) self->line->data, n_old, n_new, spare);
}

static void
line_clear (GwQueue *self)
{
  g_clear_pointer (&self->line, g_array_unref);
  g_clear_slist (&self->removed, (GDestroyNotify) gracewell_hook_unref);
}

void
gw_queue_init (GwQueue *self, GracewellStage stage)
{
  *self = (GwQueue){ stage };
}

void
gw_queue_clear (GwQueue *self)
{
  GList *link;

  line_clear (self);
  while ((link = g_queue_pop_head_link (&self->hooks)) != NULL)
    gracewell_hook_unref (link->data);
}

void
gw_queue_add (GwQueue *self, GracewellHook *hook)
{
  hook->link = (GList){ gracewell_hook_ref (hook) };
  hook->is_waiting = TRUE;
  g_queue_push_tail_link (&self->hooks, &hook->link);
  if (self->unranked == NULL)
    self->unranked = &hook->link;
  self->n_waiting++;
}

/* The caller holds a reference to @hook, so that none of its data is released here. */
void
gw_queue_remove (GwQueue *self, GracewellHook *hook)
{
  if (self->unranked == &hook->link)
    self->unranked = hook->link.next;

  g_queue_unlink (&self->hooks, &hook->link);
  if (hook->is_waiting && line_get_length (self) > 0)
    self->removed = g_slist_prepend (self->removed, gracewell_hook_ref (hook));

  self->n_waiting -= hook->is_waiting;
  hook->is_waiting = FALSE;
  gracewell_hook_unref (hook);
}

/* Puts a start hook that has succeeded among the stop hooks, where it stands for its undo. */
void
gw_queue_move_undo (GwQueue *start_queue, GwQueue *stop_queue, GracewellHook *hook)
{
  gw_queue_remove (start_queue, hook);
  hook->is_undo = TRUE;
  gw_queue_add (stop_queue, hook);
}

/* Returns the hook that is next, or NULL. A reload keeps to the hooks that it began with. */
GracewellHook *
gw_queue_peek (GwQueue *self, int *priority)
{
  if (self->unranked != NULL && self->stage != GRACEWELL_STAGE_RELOAD)
    line_add_new_hooks (self);

  for (; line_get_length (self) > 0; g_array_set_size (self->line, self->line->len - 1))
    {
      const Entry *next = line_get_next (self);

      *priority = (int) (next->rank >> 32);
      if (next->hook->is_waiting)
        return next->hook;
    }

  line_clear (self);
  return NULL;
}

/* Takes the hook that was just peeked at. A reload hook goes on waiting, for the next reload. */
void
gw_queue_pop (GwQueue *self)
{
  if (self->stage != GRACEWELL_STAGE_RELOAD)
    {
      line_get_next (self)->hook->is_waiting = FALSE;
      self->n_waiting--;
    }

  if (self->line->len > FETCH_AHEAD)
    {
      const GracewellHook *soon = line_get_next (self)[-FETCH_AHEAD].hook;

      __builtin_prefetch (soon);
      __builtin_prefetch (soon->name);
    }
  g_array_set_size (self->line, self->line->len - 1);
}

/* Puts every hook back in line, for the next reload. */
void
gw_queue_rewind (GwQueue *self)
{
  line_clear (self);
  self->unranked = self->hooks.head;
  self->n_ranked = 0;
  line_add_new_hooks (self);
}
