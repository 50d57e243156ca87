/* SPDX-License-Identifier: MIT */

/* A hook's priority may change until its stage begins, so adding only appends it to a list. When
 * the stage asks for its next hook, the new ones go into a binary heap. A hook that is removed
 * after that is marked, and dropped when it comes to the top. */

#include "machine/queue.h"

typedef struct
{
  guint64 rank;        /* the lower, the sooner: the priority, above the order of adding */
  GracewellHook *hook; /* (owned) */
} Entry;

static guint
heap_get_length (const GArray *heap)
{
  return heap != NULL ? heap->len : 0;
}

/* Puts @entry at @hole, or as far above it as it belongs. */
static void
heap_move_up (Entry *entries, guint hole, Entry entry)
{
  for (; hole > 0 && entry.rank < entries[(hole - 1) / 2].rank; hole = (hole - 1) / 2)
    entries[hole] = entries[(hole - 1) / 2];
  entries[hole] = entry;
}

static void
heap_push (GArray *heap, Entry entry)
{
  g_array_append_val (heap, entry);
  heap_move_up ((Entry *) heap->data, heap->len - 1, entry);
}

/* The hole at the top sinks to the bottom, where the last entry fills it. */
static void
heap_drop_top (GArray *heap)
{
  Entry *entries = (Entry *) heap->data;
  guint last = heap->len - 1;
  guint hole = 0;

  gracewell_hook_unref (entries[0].hook);
  for (guint child = 1; child < last; hole = child, child = 2 * hole + 1)
    {
      child += entries[child + 1].rank < entries[child].rank;
      entries[hole] = entries[child];
    }

  heap_move_up (entries, hole, entries[last]);
  g_array_set_size (heap, last);
}

static void
rank_new_hooks (GwQueue *self)
{
  if (self->heap == NULL)
    self->heap = g_array_sized_new (FALSE, FALSE, sizeof (Entry), self->n_waiting);

  for (; self->unranked != NULL; self->unranked = self->unranked->next)
    {
      GracewellHook *hook = self->unranked->data;
      gint64 priority = hook->is_undo ? 0 : hook->priority;
      guint32 order = self->n_ranked++;

      if (self->stage >= GRACEWELL_STAGE_PRE_STOP)
        order = G_MAXUINT32 - order;
      heap_push (self->heap, (Entry){ (guint64) (G_MAXINT32 - priority) << 32 | order,
                                      gracewell_hook_ref (hook) });
    }
}

static void
drop_heap (GwQueue *self)
{
  for (guint i = 0; i < heap_get_length (self->heap); i++)
    gracewell_hook_unref (g_array_index (self->heap, Entry, i).hook);
  g_clear_pointer (&self->heap, g_array_unref);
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

  drop_heap (self);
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
    rank_new_hooks (self);

  for (; heap_get_length (self->heap) > 0; heap_drop_top (self->heap))
    {
      const Entry *top = &g_array_index (self->heap, Entry, 0);

      *priority = (int) (G_MAXINT32 - (gint64) (top->rank >> 32));
      if (top->hook->is_waiting)
        return top->hook;
    }

  return NULL;
}

/* Takes the hook that was just peeked at. A reload hook goes on waiting, for the next reload. */
void
gw_queue_pop (GwQueue *self)
{
  if (self->stage != GRACEWELL_STAGE_RELOAD)
    {
      g_array_index (self->heap, Entry, 0).hook->is_waiting = FALSE;
      self->n_waiting--;
    }
  heap_drop_top (self->heap);
}

/* Puts every hook back in line, for the next reload. */
void
gw_queue_rewind (GwQueue *self)
{
  drop_heap (self);
  self->unranked = self->hooks.head;
  self->n_ranked = 0;
  rank_new_hooks (self);
}
