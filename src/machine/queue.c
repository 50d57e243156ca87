/* SPDX-License-Identifier: MIT */

/* Adding appends and removing marks, so both take constant time. The order is worked out when the
 * stage first asks for a hook: each gets a rank, its priority above its index, and a radix sort
 * keeps that linear whatever the mix of priorities. The few hooks that arrive after that go into a
 * tree, and the better of the two heads is next. */

#include "machine/queue.h"

#define LOOKAHEAD 8

static guint
get_length (const GwQueue *self)
{
  return self->hooks != NULL ? self->hooks->len : 0;
}

static gboolean
last_goes_first (const GwQueue *self)
{
  return self->stage >= GRACEWELL_STAGE_PRE_STOP;
}

/* The lower the rank, the sooner. */
static guint64
get_rank (const GwQueue *self, guint index)
{
  const GracewellHook *hook = self->hooks->pdata[index];
  gint64 priority = hook->stage == self->stage ? hook->priority : 0;

  return (guint64) (G_MAXINT32 - priority) << 32 | (last_goes_first (self) ? ~index : index);
}

static gpointer *
get_slot (const GwQueue *self, guint64 rank)
{
  return &self->hooks->pdata[last_goes_first (self) ? ~(guint32) rank : (guint32) rank];
}

static GracewellHook *
get_hook (const GwQueue *self, guint64 rank)
{
  return *get_slot (self, rank);
}

/* Sorts by one byte, keeping equal ones in order. */
static void
sort_by_byte (GwQueue *self, guint shift, guint64 **spare)
{
  guint64 *sorted = *spare != NULL ? *spare : g_new (guint64, self->n_ranks);
  guint starts[257] = { 0 };

  for (guint i = 0; i < self->n_ranks; i++)
    starts[(guint8) (self->ranks[i] >> shift) + 1]++;
  for (guint i = 1; i < G_N_ELEMENTS (starts); i++)
    starts[i] += starts[i - 1];
  for (guint i = 0; i < self->n_ranks; i++)
    sorted[starts[(guint8) (self->ranks[i] >> shift)]++] = self->ranks[i];

  *spare = self->ranks;
  self->ranks = sorted;
}

static void
sort_new_hooks (GwQueue *self)
{
  g_autofree guint64 *spare = NULL;
  guint64 differing = 0;

  self->cursor = 0;
  self->n_ranks = get_length (self) - self->n_ranked;
  self->ranks = g_renew (guint64, self->ranks, self->n_ranks);
  for (guint i = 0; i < self->n_ranks; i++)
    {
      self->ranks[i] =
          get_rank (self, last_goes_first (self) ? get_length (self) - 1 - i : self->n_ranked + i);
      differing |= self->ranks[i] ^ self->ranks[0];
    }

  for (guint shift = 32; shift < 64; shift += 8)
    if ((guint8) (differing >> shift) != 0)
      sort_by_byte (self, shift, &spare);
  self->n_ranked = get_length (self);
}

static int
compare_ranks (gconstpointer a, gconstpointer b, gpointer unused)
{
  return *(const guint64 *) a < *(const guint64 *) b ? -1 : 1;
}

static void
insert_new_hooks (GwQueue *self)
{
  if (self->late == NULL)
    self->late = g_sequence_new (g_free);

  for (; self->n_ranked < get_length (self); self->n_ranked++)
    {
      guint64 rank = get_rank (self, self->n_ranked);

      g_sequence_insert_sorted (self->late, g_memdup2 (&rank, sizeof rank), compare_ranks, NULL);
    }
}

static const guint64 *
get_head (const GwQueue *self)
{
  const guint64 *sorted = self->cursor < self->n_ranks ? &self->ranks[self->cursor] : NULL;

  if (self->late == NULL || g_sequence_is_empty (self->late))
    return sorted;

  const guint64 *late = g_sequence_get (g_sequence_get_begin_iter (self->late));

  return sorted != NULL && *sorted < *late ? sorted : late;
}

static void
drop_head (GwQueue *self, const guint64 *head)
{
  if (self->cursor < self->n_ranks && head == &self->ranks[self->cursor])
    self->cursor++;
  else
    g_sequence_remove (g_sequence_get_begin_iter (self->late));
}

/* Frees removed hooks once they are the majority. That moves the others, so it waits until no
 * rank refers to them. */
static void
compact (GwQueue *self)
{
  guint n_kept = 0;
  guint n_ranked = 0;

  if (self->n_removed <= get_length (self) / 2 || get_head (self) != NULL)
    return;

  for (guint i = 0; i < self->hooks->len; i++)
    {
      GracewellHook *hook = self->hooks->pdata[i];

      if (hook->removed)
        gracewell_hook_unref (hook);
      else
        self->hooks->pdata[n_kept++] = hook;
      if (i < self->n_ranked)
        n_ranked = n_kept;
    }

  g_ptr_array_set_size (self->hooks, (int) n_kept);
  self->n_ranked = n_ranked;
  self->n_removed = 0;
}

void
gw_queue_clear (GwQueue *self)
{
  for (guint i = 0; i < get_length (self); i++)
    gracewell_hook_unref (self->hooks->pdata[i]);

  g_clear_pointer (&self->hooks, g_ptr_array_unref);
  g_clear_pointer (&self->late, g_sequence_free);
  g_clear_pointer (&self->ranks, g_free);
}

void
gw_queue_add (GwQueue *self, GracewellHook *hook)
{
  if (self->hooks == NULL)
    self->hooks = g_ptr_array_new ();

  g_ptr_array_add (self->hooks, gracewell_hook_ref (hook));
  hook->waiting = TRUE;
  self->owns_data |= gw_hook_owns_data (hook);
  self->n_waiting++;
}

/* The caller holds a reference to @hook, and will retire it. */
void
gw_queue_remove (GwQueue *self, GracewellHook *hook)
{
  self->n_waiting -= hook->waiting;
  self->n_removed++;
  hook->waiting = FALSE;
  hook->removed = TRUE;
  compact (self);
}

/* Returns the hook that is next, or NULL. A reload keeps to the hooks that it began with. */
GracewellHook *
gw_queue_peek (GwQueue *self, int *priority)
{
  const guint64 *head;

  if (self->n_ranked < get_length (self) && self->stage != GRACEWELL_STAGE_RELOAD)
    (self->cursor == self->n_ranks ? sort_new_hooks : insert_new_hooks) (self);

  while ((head = get_head (self)) != NULL && get_hook (self, *head)->removed)
    drop_head (self, head);
  if (head == NULL)
    return NULL;

  *priority = (int) (G_MAXINT32 - (gint64) (*head >> 32));
  return get_hook (self, *head);
}

/* Takes the hook that was just peeked at. */
void
gw_queue_pop (GwQueue *self)
{
  const guint64 *head = get_head (self);

  if (self->stage != GRACEWELL_STAGE_RELOAD)
    {
      get_hook (self, *head)->waiting = FALSE;
      self->n_waiting--;
    }
  drop_head (self, head);

  /* In the order of their priorities, hooks and their slots are scattered over memory. */
  if (self->cursor + 2 * LOOKAHEAD < self->n_ranks)
    {
      const char *hook = *get_slot (self, self->ranks[self->cursor + LOOKAHEAD]);

      __builtin_prefetch (get_slot (self, self->ranks[self->cursor + 2 * LOOKAHEAD]));
      __builtin_prefetch (hook);
      __builtin_prefetch (hook + sizeof (GracewellHook));
    }
}

/* Puts every hook back in line, for the next reload. */
void
gw_queue_rewind (GwQueue *self)
{
  self->n_ranked = 0;
  sort_new_hooks (self);
}
