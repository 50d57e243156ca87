/* SPDX-License-Identifier: MIT */

#include "machine/queue.h"

static gboolean
do_nothing (GracewellWork *work, gpointer data, GError **error)
{
  return TRUE;
}

static GracewellHook *
add (GwQueue *queue, int priority)
{
  g_autoptr (GracewellHook) hook = gracewell_hook_new (queue->stage, "", do_nothing, NULL, NULL);

  gracewell_hook_set_priority (hook, priority);
  gw_queue_add (queue, hook);
  return hook;
}

/* @waiting is in the order added. */
static guint
find_next (GPtrArray *waiting, gboolean last_first)
{
  guint best = 0;

  for (guint i = 1; i < waiting->len; i++)
    {
      int priority = ((GracewellHook *) waiting->pdata[i])->priority;
      int best_priority = ((GracewellHook *) waiting->pdata[best])->priority;

      if (priority > best_priority || (priority == best_priority && last_first))
        best = i;
    }

  return best;
}

static int
pick_priority (GRand *dice)
{
  static const int usual[] = { 0, 0, 1, -1, 256, G_MAXINT, G_MININT };

  return g_rand_boolean (dice) ? usual[g_rand_int_range (dice, 0, G_N_ELEMENTS (usual))]
                               : (int) g_rand_int (dice);
}

static void
test_against_a_list (gconstpointer data)
{
  g_autoptr (GRand) dice = g_rand_new_with_seed (1);
  g_autoptr (GPtrArray) waiting = g_ptr_array_new ();
  GwQueue queue;
  int priority;

  gw_queue_init (&queue, GPOINTER_TO_INT (data));
  for (int i = 0; i < 100000; i++)
    {
      /* Spells of mostly adding alternate with spells of mostly taking. */
      if (waiting->len == 0 || g_rand_int_range (dice, 0, 100) < (i / 200 % 2 ? 2 : 90))
        g_ptr_array_add (waiting, add (&queue, pick_priority (dice)));
      else if (g_rand_int_range (dice, 0, 3) > 0)
        gw_queue_remove (&queue, g_ptr_array_steal_index (
                                     waiting, g_rand_int_range (dice, 0, (int) waiting->len)));
      else
        {
          GracewellHook *next = g_ptr_array_steal_index (
              waiting, find_next (waiting, queue.stage == GRACEWELL_STAGE_STOP));

          g_assert_true (gw_queue_peek (&queue, &priority) == next);
          g_assert_cmpint (priority, ==, next->priority);
          gw_queue_pop (&queue);
        }

      g_assert_cmpuint (queue.n_waiting, ==, waiting->len);
    }

  gw_queue_clear (&queue);
}

static void
test_removed_hooks_are_freed (void)
{
  GwQueue queue;

  gw_queue_init (&queue, GRACEWELL_STAGE_STOP);
  add (&queue, 0);
  for (int i = 0; i < 100000; i++)
    gw_queue_remove (&queue, add (&queue, i));

  g_assert_cmpuint (queue.hooks.length, ==, 1);
  gw_queue_clear (&queue);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/queue/first-added-first", GINT_TO_POINTER (GRACEWELL_STAGE_START),
                        test_against_a_list);
  g_test_add_data_func ("/queue/last-added-first", GINT_TO_POINTER (GRACEWELL_STAGE_STOP),
                        test_against_a_list);
  g_test_add_func ("/queue/removed-hooks-are-freed", test_removed_hooks_are_freed);
  return g_test_run ();
}
