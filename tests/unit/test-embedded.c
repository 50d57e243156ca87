/* SPDX-License-Identifier: MIT */

/* The public API with real threads, on lifecycles that leave the test's process alone. */

#include <gracewell.h>
#include <pthread.h>
#include <signal.h>

constexpr int N_THREADS = 8;

typedef struct
{
  GracewellLifecycle *lifecycle;
  GMainContext *context;
  GString *log;
  GracewellWork *kept;
  int n_inside; /* atomic */
  int n_runs;   /* atomic */
} Fixture;

static void
set_up (Fixture *f, gconstpointer data)
{
  f->context = g_main_context_new ();
  g_main_context_push_thread_default (f->context);
  f->lifecycle = gracewell_lifecycle_new_embedded ();
  g_main_context_pop_thread_default (f->context);
  f->log = g_string_new (NULL);
}

static void
tear_down (Fixture *f, gconstpointer data)
{
  if (f->lifecycle != NULL)
    g_assert_finalize_object (f->lifecycle);
  g_main_context_unref (f->context);
  g_string_free (f->log, TRUE);
}

static gboolean
log_name (GracewellWork *work, gpointer data, GError **error)
{
  Fixture *f = data;

  g_assert_true (g_main_context_get_thread_default () == f->context);
  g_string_append_printf (f->log, "%s ", gracewell_work_get_name (work));
  return TRUE;
}

static void
log_release (gpointer data)
{
  g_string_append (((Fixture *) data)->log, "released ");
}

static gboolean
give_false (GracewellWork *work, gpointer data, GError **error)
{
  return FALSE;
}

static gboolean
keep_work (GracewellWork *work, gpointer data, GError **error)
{
  ((Fixture *) data)->kept = gracewell_work_defer (work);
  return TRUE;
}

static gboolean
drop_work (GracewellWork *work, gpointer data, GError **error)
{
  gracewell_work_unref (gracewell_work_defer (work));
  return TRUE;
}

static int
stop_and_run (Fixture *f)
{
  gracewell_lifecycle_stop (f->lifecycle, NULL);
  return gracewell_lifecycle_run (f->lifecycle);
}

static void
test_leaves_the_process_alone (Fixture *f, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  struct sigaction action;

  sigaction (SIGTERM, NULL, &action);
  g_assert_true (action.sa_handler == SIG_DFL);
  g_assert_false (
      gracewell_lifecycle_set_signal (f->lifecycle, SIGUSR1, GRACEWELL_SIGNAL_ACTION_STOP, &error));
  g_assert_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID);
}

static void
test_errors (Fixture *f, gconstpointer data)
{
  gracewell_lifecycle_on_stop (f->lifecycle, "dropper", drop_work, NULL, NULL);
  gracewell_lifecycle_on_stop (f->lifecycle, "silent", give_false, NULL, NULL);
  gracewell_lifecycle_count_connections (f->lifecycle, GRACEWELL_FATE_CUT, 2);
  g_assert_null (gracewell_lifecycle_get_cause (f->lifecycle));
  g_assert_cmpint (stop_and_run (f), ==, 1);
  g_assert_cmpint (gracewell_lifecycle_get_cause (f->lifecycle)->reason, ==,
                   GRACEWELL_REASON_REQUESTED);

  g_autoptr (GPtrArray) errors = gracewell_lifecycle_list_errors (f->lifecycle);
  const char *const patterns[] = { "silent: *FALSE*", "dropper: *dropped*", "*cut*: 2" };

  g_assert_cmpuint (errors->len, ==, G_N_ELEMENTS (patterns));
  for (guint i = 0; i < G_N_ELEMENTS (patterns); i++)
    g_assert_true (g_pattern_match_simple (patterns[i], ((GError *) errors->pdata[i])->message));
}

static void
test_removal (Fixture *f, gconstpointer data)
{
  GracewellHook *stays = gracewell_lifecycle_on_stop (f->lifecycle, "stays", log_name, f, NULL);
  GracewellHook *goes =
      gracewell_lifecycle_on_stop (f->lifecycle, "goes", log_name, f, log_release);

  g_assert_true (gracewell_lifecycle_remove_hook (f->lifecycle, goes));
  g_assert_cmpint (stop_and_run (f), ==, 0);
  g_assert_false (gracewell_lifecycle_remove_hook (f->lifecycle, stays));
  g_assert_cmpstr (f->log->str, ==, "released stays ");
}

static void
test_late_completion (Fixture *f, gconstpointer data)
{
  gracewell_lifecycle_set_timeout (f->lifecycle, GRACEWELL_TIMEOUT_STOP, 10 * G_TIME_SPAN_SECOND);
  gracewell_lifecycle_on_stop (f->lifecycle, "later", log_name, f, NULL);
  gracewell_hook_set_timeout (
      gracewell_lifecycle_on_stop (f->lifecycle, "stuck", keep_work, f, log_release), 1);

  g_assert_cmpint (stop_and_run (f), ==, 1);
  g_assert_finalize_object (g_steal_pointer (&f->lifecycle));
  g_assert_cmpstr (f->log->str, ==, "later ");
  g_assert_true (g_cancellable_is_cancelled (gracewell_work_get_cancellable (f->kept)));

  gracewell_work_progress (f->kept, "still here");
  gracewell_work_finish (f->kept, NULL);
  gracewell_work_finish (f->kept, NULL);
  g_assert_cmpstr (f->log->str, ==, "later released ");
  gracewell_work_unref (f->kept);
}

static void
on_phase (Fixture *f)
{
  GracewellPhase phase = gracewell_lifecycle_get_phase (f->lifecycle);

  g_string_append_printf (f->log, "phase-%d ", phase);
  if (phase == GRACEWELL_PHASE_RUNNING)
    gracewell_lifecycle_stop (f->lifecycle, "done");
}

static void
on_cancelled (GCancellable *cancellable, Fixture *f)
{
  g_atomic_int_inc (&f->n_runs);
}

static void
on_stopped (Fixture *f, int exit_status)
{
  g_string_append_printf (f->log, "stopped-%d", exit_status);
}

static void
test_own_loop (Fixture *f, gconstpointer data)
{
  [[maybe_unused]] g_autoptr (GMainContextPusher) pusher = g_main_context_pusher_new (f->context);

  g_signal_connect_swapped (f->lifecycle, "notify::phase", G_CALLBACK (on_phase), f);
  g_signal_connect_swapped (f->lifecycle, "stopped", G_CALLBACK (on_stopped), f);
  gracewell_lifecycle_set_exit_status (f->lifecycle, 75);
  gracewell_lifecycle_on_stop (f->lifecycle, "hook", log_name, f, NULL);

  gracewell_lifecycle_start (f->lifecycle);
  while (gracewell_lifecycle_get_phase (f->lifecycle) != GRACEWELL_PHASE_STOPPED)
    g_main_context_iteration (f->context, TRUE);

  g_assert_cmpstr (f->log->str, ==, "phase-1 phase-3 hook phase-4 stopped-75");
  g_assert_cmpint (gracewell_lifecycle_run (f->lifecycle), ==, 75);
}

static gboolean
log_cancellables (GracewellWork *work, gpointer data, GError **error)
{
  const GracewellPhase phases[] = { GRACEWELL_PHASE_STARTING, GRACEWELL_PHASE_RUNNING,
                                    GRACEWELL_PHASE_STOPPING };
  Fixture *f = data;

  for (gsize i = 0; i < G_N_ELEMENTS (phases); i++)
    g_string_append_c (f->log, g_cancellable_is_cancelled (
                                   gracewell_lifecycle_get_cancellable (f->lifecycle, phases[i]))
                                   ? 'x'
                                   : '-');
  g_string_append_c (f->log, ' ');
  return TRUE;
}

static void
test_cancellables (Fixture *f, gconstpointer data)
{
  gracewell_lifecycle_on (f->lifecycle, GRACEWELL_STAGE_START, "", log_cancellables, f, NULL);
  gracewell_lifecycle_on (f->lifecycle, GRACEWELL_STAGE_JOB, "", log_cancellables, f, NULL);
  gracewell_lifecycle_on (f->lifecycle, GRACEWELL_STAGE_PRE_STOP, "", log_cancellables, f, NULL);
  gracewell_lifecycle_on (f->lifecycle, GRACEWELL_STAGE_STOP, "", log_cancellables, f, NULL);

  g_assert_cmpint (gracewell_lifecycle_run (f->lifecycle), ==, 0);
  g_assert_cmpstr (f->log->str, ==, "--- x-- x-- xx- ");
}

static void
test_watch (Fixture *f, gconstpointer data)
{
  g_autoptr (GCancellable) parent = g_cancellable_new ();
  g_autoptr (GCancellable) never = g_cancellable_new ();

  gracewell_lifecycle_watch_cancellable (f->lifecycle, never, NULL);
  gracewell_lifecycle_watch_cancellable (f->lifecycle, parent, "the parent\nis going");
  g_cancellable_cancel (parent);
  g_assert_cmpint (gracewell_lifecycle_run (f->lifecycle), ==, 0);
  g_assert_cmpstr (gracewell_lifecycle_get_cause (f->lifecycle)->detail, ==,
                   "the parent\\nis going");

  g_assert_finalize_object (g_steal_pointer (&f->lifecycle));
  g_cancellable_cancel (never);
}

static void
test_misuse (Fixture *f, gconstpointer data)
{
  g_autoptr (GracewellHook) hook =
      gracewell_hook_new (GRACEWELL_STAGE_STOP, "twice", log_name, f, NULL);
  g_autoptr (GError) error = NULL;

  g_assert_true (gracewell_lifecycle_add_hook (f->lifecycle, hook, NULL));
  g_assert_false (gracewell_lifecycle_add_hook (f->lifecycle, hook, &error));
  g_assert_error (error, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID);
  g_assert_cmpint (stop_and_run (f), ==, 0);

  g_test_expect_message ("Gracewell", G_LOG_LEVEL_WARNING, "*'late' will not run*");
  g_assert_null (gracewell_lifecycle_on_stop (f->lifecycle, "late", log_name, f, log_release));
  g_test_expect_message ("Gracewell", G_LOG_LEVEL_CRITICAL, "*a second time*");
  g_assert_cmpint (gracewell_lifecycle_run (f->lifecycle), ==, 1);
  g_test_assert_expected_messages ();
  g_assert_cmpstr (f->log->str, ==, "twice released ");
}

static gboolean
count_run (GracewellWork *work, gpointer data, GError **error)
{
  Fixture *f = data;

  g_assert_cmpint (g_atomic_int_get (&f->n_inside), ==, 0);
  g_atomic_int_inc (&f->n_runs);
  return TRUE;
}

/* Returns how many hooks it left added. */
static gpointer
hammer (gpointer data)
{
  Fixture *f = data;
  GracewellWork *hold;
  int n_hooks = 0;

  for (int i = 0; (hold = gracewell_lifecycle_hold (f->lifecycle, "request", NULL)) != NULL; i++)
    {
      g_autoptr (GracewellHook) hook =
          gracewell_hook_new (GRACEWELL_STAGE_STOP, "", count_run, f, NULL);

      g_atomic_int_inc (&f->n_inside);
      if (i % 3 == 0)
        gracewell_work_progress (hold, "half way");
      if (i < 100 && gracewell_lifecycle_add_hook (f->lifecycle, hook, NULL))
        n_hooks += i % 2 == 0 || !gracewell_lifecycle_remove_hook (f->lifecycle, hook);
      if (i == 200)
        gracewell_lifecycle_stop (f->lifecycle, NULL);
      g_atomic_int_add (&f->n_inside, -1);
      gracewell_work_unref (hold);
    }

  return GINT_TO_POINTER (n_hooks);
}

static void
test_threads (Fixture *f, gconstpointer data)
{
  pthread_t threads[N_THREADS];
  int n_hooks = 0;

  for (int i = 0; i < N_THREADS; i++)
    g_assert_cmpint (pthread_create (&threads[i], NULL, hammer, f), ==, 0);
  g_assert_cmpint (gracewell_lifecycle_run (f->lifecycle), ==, 0);

  for (int i = 0; i < N_THREADS; i++)
    {
      gpointer result;

      pthread_join (threads[i], &result);
      n_hooks += GPOINTER_TO_INT (result);
    }
  g_assert_cmpint (f->n_runs, ==, n_hooks);
}

static gboolean
meet (GracewellWork *work, gpointer barrier, GError **error)
{
  pthread_barrier_wait (barrier);
  return TRUE;
}

/* No pool limits how many threaded hooks run at once. */
static void
test_many_concurrent_threads (Fixture *f, gconstpointer data)
{
  pthread_barrier_t barrier;

  pthread_barrier_init (&barrier, NULL, 100);
  for (int i = 0; i < 100; i++)
    gracewell_hook_set_flags (gracewell_lifecycle_on_stop (f->lifecycle, "", meet, &barrier, NULL),
                              GRACEWELL_HOOK_FLAGS_THREAD | GRACEWELL_HOOK_FLAGS_CONCURRENT);

  g_assert_cmpint (stop_and_run (f), ==, 0);
  pthread_barrier_destroy (&barrier);
}

static void
test_dismiss (Fixture *f, gconstpointer data)
{
  [[maybe_unused]] g_autoptr (GracewellWork) hold =
      gracewell_lifecycle_hold (f->lifecycle, "outlives it", NULL);

  g_signal_connect (gracewell_lifecycle_get_cancellable (f->lifecycle, GRACEWELL_PHASE_RUNNING),
                    "cancelled", G_CALLBACK (on_cancelled), f);
  gracewell_lifecycle_on_stop (f->lifecycle, "hook", log_name, f, log_release);
  gracewell_lifecycle_dismiss (f->lifecycle);
  g_assert_finalize_object (g_steal_pointer (&f->lifecycle));
  g_assert_cmpstr (f->log->str, ==, "released ");
  g_assert_cmpint (f->n_runs, ==, 1);
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *path;
    void (*func) (Fixture *, gconstpointer);
  } tests[] = {
    { "/embedded/leaves-the-process-alone", test_leaves_the_process_alone },
    { "/embedded/errors", test_errors },
    { "/embedded/removal", test_removal },
    { "/embedded/late-completion", test_late_completion },
    { "/embedded/own-loop", test_own_loop },
    { "/embedded/cancellables", test_cancellables },
    { "/embedded/watch", test_watch },
    { "/embedded/misuse", test_misuse },
    { "/embedded/threads", test_threads },
    { "/embedded/many-concurrent-threads", test_many_concurrent_threads },
    { "/embedded/dismiss", test_dismiss },
  };

  g_test_init (&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (tests); i++)
    g_test_add (tests[i].path, Fixture, NULL, set_up, tests[i].func, tear_down);
  return g_test_run ();
}
