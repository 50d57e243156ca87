/* SPDX-License-Identifier: MIT */

/* Drives a lifecycle through its descriptor, as another event loop would. A test hangs, or fails
 * after PATIENCE_MS, if a wake-up is lost. */

#include <fcntl.h>
#include <glib-unix.h>
#include <gracewell.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

constexpr int PATIENCE_MS = 60000;

typedef struct
{
  GracewellLifecycle *lifecycle;
  int n_calls;
} Fixture;

static gboolean
is_readable (Fixture *fixture, int timeout_ms)
{
  struct pollfd watched = { gracewell_lifecycle_get_fd (fixture->lifecycle), POLLIN, 0 };

  return poll (&watched, 1, timeout_ms) == 1;
}

static gboolean
take_turn (Fixture *fixture)
{
  g_assert_true (is_readable (fixture, PATIENCE_MS));
  return gracewell_lifecycle_dispatch (fixture->lifecycle);
}

static void
run_until_calls (Fixture *fixture, int n_calls)
{
  while (fixture->n_calls < n_calls)
    g_assert_true (take_turn (fixture));
}

/* Fails if the descriptor does not stop being readable. */
static void
run_until_idle (Fixture *fixture)
{
  for (int n_turns = 0; is_readable (fixture, 2); n_turns++)
    {
      g_assert_cmpint (n_turns, <, 100);
      g_assert_true (take_turn (fixture));
    }
}

static void
set_up_unstarted (Fixture *fixture, gconstpointer data)
{
  fixture->lifecycle = gracewell_lifecycle_new_embedded ();
}

static void
set_up (Fixture *fixture, gconstpointer data)
{
  set_up_unstarted (fixture, data);
  while (gracewell_lifecycle_get_phase (fixture->lifecycle) == GRACEWELL_PHASE_STARTING)
    g_assert_true (take_turn (fixture));
  run_until_idle (fixture);
}

static void
tear_down (Fixture *fixture, gconstpointer data)
{
  gracewell_lifecycle_stop (fixture->lifecycle, NULL);
  while (take_turn (fixture))
    continue;

  g_assert_cmpint (gracewell_lifecycle_get_phase (fixture->lifecycle), ==, GRACEWELL_PHASE_STOPPED);
  g_assert_false (g_main_context_is_owner (g_main_context_default ()));
  g_object_unref (fixture->lifecycle);
}

static gboolean
count_hook (GracewellWork *work, gpointer data, GError **error)
{
  ((Fixture *) data)->n_calls++;
  return TRUE;
}

static gboolean
count_once (gpointer data)
{
  g_assert_true (g_main_context_is_owner (g_main_context_default ()));
  ((Fixture *) data)->n_calls++;
  return G_SOURCE_REMOVE;
}

static gboolean
count_always (gpointer data)
{
  ((Fixture *) data)->n_calls++;
  return G_SOURCE_CONTINUE;
}

static gboolean
count_fd_once (int fd, GIOCondition condition, gpointer data)
{
  return count_once (data);
}

static void
test_start (Fixture *fixture, gconstpointer data)
{
  gracewell_lifecycle_on (fixture->lifecycle, GRACEWELL_STAGE_START, "start", count_hook, fixture,
                          NULL);
  g_assert_true (is_readable (fixture, PATIENCE_MS));
  g_assert_false (g_main_context_iteration (NULL, FALSE));
  g_assert_cmpint (gracewell_lifecycle_get_phase (fixture->lifecycle), ==,
                   GRACEWELL_PHASE_STARTING);

  run_until_calls (fixture, 1);
  run_until_idle (fixture);
  g_assert_cmpint (gracewell_lifecycle_get_phase (fixture->lifecycle), ==, GRACEWELL_PHASE_RUNNING);
}

static void
test_dismissed (Fixture *fixture, gconstpointer data)
{
  gracewell_lifecycle_dismiss (fixture->lifecycle);
  g_assert_false (take_turn (fixture));
}

static void
test_no_descriptors (void)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new_embedded ();
  Fixture fixture = { lifecycle };
  struct rlimit limit;

  gracewell_lifecycle_on_stop (lifecycle, "cleanup", count_hook, &fixture, NULL);
  getrlimit (RLIMIT_NOFILE, &limit);
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ 3, limit.rlim_max });
  g_assert_cmpint (gracewell_lifecycle_get_fd (lifecycle), ==, -1);
  g_assert_false (gracewell_lifecycle_dispatch (lifecycle));
  setrlimit (RLIMIT_NOFILE, &limit);

  g_assert_cmpint (fixture.n_calls, ==, 1);
  g_assert_nonnull (strstr (gracewell_lifecycle_get_cause (lifecycle)->detail, "event loop"));
}

static gboolean
add_timers (GracewellWork *work, gpointer data, GError **error)
{
  g_timeout_add (5, count_once, data);
  g_timeout_add (15, count_once, data);
  return TRUE;
}

static void
test_timers (Fixture *fixture, gconstpointer data)
{
  gracewell_lifecycle_on (fixture->lifecycle, GRACEWELL_STAGE_RELOAD, "timers", add_timers, fixture,
                          NULL);
  gracewell_lifecycle_reload (fixture->lifecycle);
  run_until_calls (fixture, 2);
  run_until_idle (fixture);
}

static void
test_removed_timer (Fixture *fixture, gconstpointer data)
{
  guint timer = g_timeout_add (100, count_always, fixture);

  gracewell_lifecycle_dispatch (fixture->lifecycle);
  g_source_remove (timer);
  gracewell_lifecycle_dispatch (fixture->lifecycle);
  g_assert_false (is_readable (fixture, 150));
}

/* GLib wakes a context for its own thread only if the context was made with this flag. */
static void
test_ownerless_context (void)
{
  g_autoptr (GMainContext) context =
      g_main_context_new_with_flags (G_MAIN_CONTEXT_FLAGS_OWNERLESS_POLLING);
  g_autoptr (GSource) idle = g_idle_source_new ();
  Fixture fixture = {};

  g_main_context_push_thread_default (context);
  set_up (&fixture, NULL);
  g_main_context_pop_thread_default (context);

  g_source_set_callback (idle, count_always, &fixture, NULL);
  g_source_attach (idle, context);
  run_until_calls (&fixture, 1);
  g_source_destroy (idle);
  tear_down (&fixture, NULL);
}

static void
test_source_between_turns (Fixture *fixture, gconstpointer data)
{
  g_idle_add (count_once, fixture);
  g_main_context_wakeup (NULL);
  run_until_calls (fixture, 1);
}

static gpointer
invoke_many (gpointer data)
{
  for (int i = 0; i < 1000; i++)
    {
      g_main_context_invoke (NULL, count_once, data);
      g_usleep (i % 50);
    }
  return NULL;
}

static void
test_other_thread (Fixture *fixture, gconstpointer data)
{
  GThread *thread = g_thread_new (NULL, invoke_many, fixture);

  run_until_calls (fixture, 1000);
  g_thread_join (thread);
}

static void
test_reused_number (Fixture *fixture, gconstpointer data)
{
  int fd = eventfd (0, EFD_CLOEXEC);
  int other = eventfd (0, EFD_CLOEXEC);
  guint watch = g_unix_fd_add (fd, G_IO_IN, count_fd_once, fixture);

  run_until_idle (fixture);
  g_source_remove (watch);
  g_assert_cmpint (dup3 (other, fd, O_CLOEXEC), ==, fd);
  close (other);

  g_unix_fd_add (fd, G_IO_IN, count_fd_once, fixture);
  run_until_idle (fixture);
  eventfd_write (fd, 1);
  run_until_calls (fixture, 1);
  close (fd);
}

/* As when a connection has been handed over, or a child has inherited a pipe. */
static void
test_closed_with_a_copy_open (Fixture *fixture, gconstpointer data)
{
  int fd = eventfd (0, EFD_CLOEXEC);
  int copy = fcntl (fd, F_DUPFD_CLOEXEC, 0);
  guint watch = g_unix_fd_add (fd, G_IO_IN, count_fd_once, fixture);

  run_until_idle (fixture);
  g_source_remove (watch);
  close (fd);

  eventfd_write (copy, 1);
  run_until_idle (fixture);
  eventfd_write (copy, 1);
  g_assert_false (is_readable (fixture, 0));
  g_assert_cmpint (fixture->n_calls, ==, 0);
  close (copy);
}

static void
test_polled_twice (Fixture *fixture, gconstpointer data)
{
  int pair[2];

  g_assert_no_errno (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
  g_unix_fd_add (pair[0], G_IO_IN, count_fd_once, fixture);
  g_unix_fd_add_full (G_PRIORITY_LOW, pair[0], G_IO_IN, count_fd_once, fixture, NULL);
  g_unix_fd_add (pair[0], G_IO_OUT, count_fd_once, fixture);
  run_until_idle (fixture);
  g_assert_cmpint (fixture->n_calls, ==, 1);

  close (pair[1]);
  run_until_calls (fixture, 3);
  close (pair[0]);
}

static void
test_regular_file (Fixture *fixture, gconstpointer data)
{
  int fd = open ("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  guint never_ready = g_unix_fd_add (fd, G_IO_PRI, count_fd_once, fixture);

  g_unix_fd_add (fd, G_IO_IN, count_fd_once, fixture);
  run_until_calls (fixture, 1);
  run_until_idle (fixture);
  g_assert_false (is_readable (fixture, 30));
  g_source_remove (never_ready);
  close (fd);
}

static void
test_many_descriptors (Fixture *fixture, gconstpointer data)
{
  int fds[600];

  for (gsize i = 0; i < G_N_ELEMENTS (fds); i++)
    {
      fds[i] = eventfd (0, EFD_CLOEXEC);
      g_unix_fd_add (fds[i], G_IO_IN, count_fd_once, fixture);
    }
  run_until_idle (fixture);

  for (gsize i = 0; i < G_N_ELEMENTS (fds); i++)
    eventfd_write (fds[i], 1);
  run_until_calls (fixture, G_N_ELEMENTS (fds));
  run_until_idle (fixture);

  for (gsize i = 0; i < G_N_ELEMENTS (fds); i++)
    close (fds[i]);
}

/* A source that is always ready must not keep the other loop from its turn. */
static void
test_busy_edge_triggered (Fixture *fixture, gconstpointer data)
{
  struct epoll_event event = { .events = EPOLLIN | EPOLLET };
  int epoll_fd = epoll_create1 (EPOLL_CLOEXEC);
  guint idle = g_idle_add (count_always, fixture);

  epoll_ctl (epoll_fd, EPOLL_CTL_ADD, gracewell_lifecycle_get_fd (fixture->lifecycle), &event);
  for (int turn = 1; turn <= 10; turn++)
    {
      g_assert_true (gracewell_lifecycle_dispatch (fixture->lifecycle));
      g_assert_cmpint (fixture->n_calls, >=, turn);
      g_assert_cmpint (epoll_wait (epoll_fd, &event, 1, PATIENCE_MS), ==, 1);
    }

  g_source_remove (idle);
  close (epoll_fd);
}

static gboolean
wait_in_nested_loop (GracewellWork *work, gpointer data, GError **error)
{
  g_timeout_add (1, count_once, data);
  g_main_context_wakeup (NULL);
  run_until_calls (data, 1);
  return count_hook (work, data, error);
}

static void
test_nested_dispatch (Fixture *fixture, gconstpointer data)
{
  gracewell_lifecycle_on (fixture->lifecycle, GRACEWELL_STAGE_RELOAD, "nested", wait_in_nested_loop,
                          fixture, NULL);
  gracewell_lifecycle_reload (fixture->lifecycle);
  run_until_calls (fixture, 2);
  run_until_idle (fixture);
}

static void
test_shared_context (Fixture *fixture, gconstpointer data)
{
  Fixture inner = {};

  set_up (&inner, NULL);
  gracewell_lifecycle_on_stop (inner.lifecycle, "timers", add_timers, fixture, NULL);
  gracewell_lifecycle_stop (inner.lifecycle, NULL);
  while (take_turn (&inner))
    continue;

  run_until_calls (fixture, 2);
  g_object_unref (inner.lifecycle);
}

/* For a program whose own loop has ended early. */
static void
test_finished_by_run (Fixture *fixture, gconstpointer data)
{
  gracewell_lifecycle_on_stop (fixture->lifecycle, "cleanup", count_hook, fixture, NULL);
  gracewell_lifecycle_stop (fixture->lifecycle, NULL);
  g_assert_cmpint (gracewell_lifecycle_run (fixture->lifecycle), ==, 0);
  g_assert_cmpint (fixture->n_calls, ==, 1);
  g_assert_false (take_turn (fixture));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

#define ADD(path, test) g_test_add ("/loop/" path, Fixture, NULL, set_up, test, tear_down)
  g_test_add ("/loop/start", Fixture, NULL, set_up_unstarted, test_start, tear_down);
  g_test_add ("/loop/dismissed", Fixture, NULL, set_up_unstarted, test_dismissed, tear_down);
  g_test_add_func ("/loop/no-descriptors", test_no_descriptors);
  g_test_add_func ("/loop/ownerless-context", test_ownerless_context);
  ADD ("timers", test_timers);
  ADD ("removed-timer", test_removed_timer);
  ADD ("source-between-turns", test_source_between_turns);
  ADD ("other-thread", test_other_thread);
  ADD ("reused-number", test_reused_number);
  ADD ("closed-with-a-copy-open", test_closed_with_a_copy_open);
  ADD ("polled-twice", test_polled_twice);
  ADD ("regular-file", test_regular_file);
  ADD ("many-descriptors", test_many_descriptors);
  ADD ("busy-edge-triggered", test_busy_edge_triggered);
  ADD ("nested-dispatch", test_nested_dispatch);
  ADD ("shared-context", test_shared_context);
  ADD ("finished-by-run", test_finished_by_run);
  return g_test_run ();
}
