/* SPDX-License-Identifier: MIT */

/* The turns in which TLS clients are told to reconnect, on a fake clock. */

#include "soup/reconnects.h"

constexpr GTimeSpan MILLISECOND = G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan SECOND = G_TIME_SPAN_SECOND;
constexpr gint64 START = G_TIME_SPAN_HOUR;

typedef struct
{
  GTimeSpan duration;
  GTimeSpan shortest_gap;
} Outcome;

/* The clients ask one after another, each once in @pause, until it has been told. */
static Outcome
tell_all (guint n_clients, GTimeSpan pause, GTimeSpan drain_timeout)
{
  g_autofree gboolean *is_told = g_new0 (gboolean, n_clients);
  GwReconnects reconnects = {};
  Outcome outcome = { .shortest_gap = G_MAXINT64 };
  gint64 last_told_at = 0;

  for (gint64 i = 0, n_left = n_clients; n_left > 0; i++)
    {
      gint64 now = START + i * pause / n_clients;
      GwReconnectChance chance = { now, now - pause, n_left, drain_timeout };

      if (is_told[i % n_clients] || !gw_reconnects_take_turn (&reconnects, chance))
        continue;

      is_told[i % n_clients] = TRUE;
      n_left--;
      outcome = (Outcome){ now - START, MIN (outcome.shortest_gap, now - last_told_at) };
      last_told_at = now;
    }
  return outcome;
}

static void
test_a_few_busy_clients_go_one_by_one (void)
{
  Outcome outcome = tell_all (16, 5 * MILLISECOND, 30 * SECOND);

  g_assert_cmpint (outcome.shortest_gap, >=, 10 * MILLISECOND);
  g_assert_cmpint (outcome.duration, <=, 16 * 15 * MILLISECOND);
}

static void
test_many_are_spread_and_all_told_in_time (void)
{
  const GTimeSpan timeouts[] = { 3 * SECOND, 30 * SECOND, G_MAXINT64 };

  for (gsize i = 0; i < G_N_ELEMENTS (timeouts); i++)
    {
      GTimeSpan spread = MIN (10 * SECOND, timeouts[i] / 3);
      Outcome outcome = tell_all (10000, 100 * MILLISECOND, timeouts[i]);

      g_assert_cmpint (outcome.duration, >=, spread / 2);
      g_assert_cmpint (outcome.duration, <=, spread + 100 * MILLISECOND);
    }
}

static void
test_a_client_that_pauses_is_never_passed_over (void)
{
  g_assert_cmpint (tell_all (10000, 2 * SECOND, 30 * SECOND).duration, <, 2 * SECOND);
  g_assert_cmpint (tell_all (100, 50 * MILLISECOND, SECOND).duration, <, 50 * MILLISECOND);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/reconnects/few", test_a_few_busy_clients_go_one_by_one);
  g_test_add_func ("/reconnects/many", test_many_are_spread_and_all_told_in_time);
  g_test_add_func ("/reconnects/pausing", test_a_client_that_pauses_is_never_passed_over);
  return g_test_run ();
}
