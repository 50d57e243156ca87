/* SPDX-License-Identifier: MIT */

/* Each case is a program and the log that it must produce. In a log, "5 +a" is a beginning at 5 s,
 * only ends that are not clean are shown, and _EXIT is the library ending the process. */

#include "sim.h"

#define START GRACEWELL_STAGE_START
#define JOB GRACEWELL_STAGE_JOB
#define RELOAD GRACEWELL_STAGE_RELOAD
#define PRE_STOP GRACEWELL_STAGE_PRE_STOP
#define DRAIN GRACEWELL_STAGE_DRAIN
#define STOP GRACEWELL_STAGE_STOP
#define HOLD GW_STAGE_HOLD
#define THREAD GRACEWELL_HOOK_FLAGS_THREAD
#define CONCURRENT GRACEWELL_HOOK_FLAGS_CONCURRENT
#define OPTIONAL GRACEWELL_HOOK_FLAGS_OPTIONAL
#define FATAL GRACEWELL_HOOK_FLAGS_FATAL

/* clang-format off */
#define TERM(time) { SIM_SIGTERM, "", .at = (time) }
#define SERVING(time) { SIM_SERVING, "", .at = (time) }
#define SERVER { DRAIN, "server", .takes = 5, .async = TRUE }
#define HANGS .takes = SIM_NEVER
#define SECONDS(count) ((count) * G_TIME_SPAN_SECOND)
#define GRANTED(start, stop) .grant = { TRUE, SECONDS (start), SECONDS (stop) }
#define NO_MORE(stop) .grant = { TRUE, SECONDS (90), SECONDS (stop), .ignores_extensions = TRUE }
#define ENDLESS .grant = { TRUE, GRACEWELL_FOREVER, GRACEWELL_FOREVER }
#define UNKNOWN .grant = { TRUE }

typedef struct
{
  const char *path;
  SimLine lines[8];
  const char *log;
  double timeouts[GW_N_TIMEOUTS];
  double starts_at;
  gboolean embedded;
  gboolean successor;
  guint n_predecessors;
  GwGrant grant;
} Case;

static const Case cases[] = {
  { "/order/priority-then-last-added",
    { { STOP, "a" }, { STOP, "b", .priority = -1 }, { STOP, "c" }, { STOP, "d", .priority = 7 },
      TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +d, 1 +c, 1 +a, 1 +b, 1 EXIT clean 0" },
  { "/order/concurrent-within-a-priority",
    { { STOP, "low", .priority = -1 }, { STOP, "plain", .takes = 1 },
      { STOP, "a", .takes = 5, .flags = CONCURRENT | THREAD },
      { STOP, "b", .takes = 3, .flags = CONCURRENT, .async = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +b, 1 +a, 1 +plain, 6 +low, 6 EXIT clean 0" },
  { "/order/of-a-stop",
    { { STOP, "cleanup" }, { DRAIN, "server", .takes = 2, .async = TRUE },
      { PRE_STOP, "deregister", .takes = 1 }, { HOLD, "flash", .takes = 20, .async = TRUE },
      { JOB, "worker", HANGS, .flags = THREAD, .obeys = TRUE }, TERM (10) },
    "0 READY, 0 +worker, 10 STOPPING signal, 10 +deregister, 15 +flash, 15 +server, "
    "15 worker cancelled, 20 +cleanup, 20 EXIT clean 0",
    { [GRACEWELL_TIMEOUT_STOP_DELAY] = 5 } },
  { "/order/a-request-gets-its-hold-in-a-drain",
    { { STOP, "cleanup" }, SERVER, TERM (1), SERVING (2.5),
      { HOLD, "on the loop", .at = 3, .takes = 10, .async = TRUE },
      { HOLD, "handler", .at = 3, .takes = 20, .flags = THREAD, .is_handler = TRUE } },
    "0 READY, 1 STOPPING signal, 1 +server, 23 +cleanup, 23 EXIT clean 0" },
  { "/order/a-worker-gets-no-hold-in-a-drain",
    { SERVER, TERM (1), { HOLD, "no request", .at = 2 }, SERVING (2.5),
      { HOLD, "thread", .at = 3, .flags = THREAD }, { SIM_SPAWN, "child", .at = 3 },
      { HOLD, "silent server", .at = 4 } },
    "0 READY, 1 STOPPING signal, 1 +server, 2 no request refused, 3 thread refused, "
    "3 child refused, 4 silent server refused, 6 EXIT clean 0" },
  { "/order/no-hold-in-the-cleanup",
    { { STOP, "cleanup", .takes = 2, .async = TRUE }, SERVER, TERM (1), SERVING (5.9),
      { HOLD, "late", .at = 6.5 } },
    "0 READY, 1 STOPPING signal, 1 +server, 6 +cleanup, 6.5 late refused, 8 EXIT clean 0" },
  { "/order/a-requests-hold-is-timed",
    { { STOP, "cleanup" }, SERVER, TERM (1), SERVING (2.5),
      { HOLD, "request", .at = 3, HANGS, .async = TRUE, .obeys = TRUE } },
    "0 READY, 1 STOPPING signal, 1 +server, 93 request timeout, 93 +cleanup, "
    "93 EXIT timeout 1 request" },
  { "/order/holds-do-not-excuse-a-blocked-loop",
    { { PRE_STOP, "goodbye" }, { SIM_BLOCK, "", .at = 0.5, .takes = 500, .obeys = TRUE }, TERM (1),
      { HOLD, "one", .at = 40, .takes = 1 }, { HOLD, "two", .at = 80, .takes = 1 } },
    "0 READY, 1 STOPPING signal, 91 +goodbye, 91 EXIT clean 0" },
  { "/order/added-and-removed-during-a-stop",
    { { STOP, "last" }, { STOP, "removed" }, { STOP, "slow", .takes = 5, .async = TRUE }, TERM (1),
      { STOP, "new", .at = 2 }, { PRE_STOP, "late", .at = 2 }, { SIM_REMOVE, "removed", .at = 2 } },
    "0 READY, 1 STOPPING signal, 1 +slow, 2 late refused, 6 +new, 6 +last, 6 EXIT clean 0" },

  { "/start/signal-in-step-two",
    { { START, "one", .undo = TRUE }, { START, "two", HANGS, .obeys = TRUE, .undo = TRUE },
      { START, "three", .undo = TRUE }, TERM (1) },
    "0 +one, 0 +two, 1 STOPPING signal, 1 two cancelled, 1 +undo one, 1 EXIT clean 0" },
  { "/start/interrupted-step-completes",
    { { START, "one", .takes = 3, .undo = TRUE }, { START, "two" }, TERM (1) },
    "0 +one, 1 STOPPING signal, 3 +undo one, 3 EXIT clean 0" },
  { "/start/failure-undoes-in-reverse",
    { { START, "b", .undo = TRUE }, { START, "a", .priority = 1, .undo = TRUE },
      { START, "c", .fails = TRUE, .undo = TRUE }, { START, "d" } },
    "0 +a, 0 +b, 0 +c, 0 c failed, 0 STOPPING start-failed, 0 +undo b, 0 +undo a, "
    "0 EXIT failed 1 c" },
  { "/start/step-hangs",
    { { START, "one", .undo = TRUE }, { START, "two", HANGS, .async = TRUE } },
    "0 +one, 0 +two, 90 STOPPING start-timeout, 91 two timeout, 91 +undo one, "
    "91 EXIT timeout 1 two" },
  { "/start/whole-deadline-beats-progress",
    { { START, "index", HANGS, .progress_every = 10, .obeys = TRUE } },
    "0 +index, 1500 STOPPING start-timeout, 1500 index timeout, 1500 EXIT timeout 1 index" },
  { "/start/main-never-runs-it",
    { { STOP, "a" } },
    "10 STOPPING start-timeout, 100 _EXIT timeout 1 main function",
    { [GRACEWELL_TIMEOUT_START] = 10 }, .starts_at = SIM_NEVER },
  { "/start/optional-step-fails",
    { { START, "warm", .fails = TRUE, .flags = OPTIONAL }, TERM (1) },
    "0 +warm, 0 warm failed, 0 READY, 1 STOPPING signal, 1 EXIT clean 0" },
  { "/start/hooks-wait-for-main",
    { TERM (1), { STOP, "a", .at = 2 }, { START, "b", .at = 2 }, { PRE_STOP, "c", .at = 2 } },
    "1 STOPPING signal, 3 +c, 3 +a, 3 EXIT clean 0", .starts_at = 3 },
  { "/start/request-before-the-loop",
    { { STOP, "a" }, { SIM_REQUEST, "" } },
    "0 READY, 0 STOPPING requested, 1 +a, 1 EXIT clean 0", .starts_at = 1 },

  { "/start/request-in-the-last-step",
    { { START, "a", .takes = 2 }, { SIM_REQUEST, "", .at = 1 } },
    "0 +a, 2 READY, 2 STOPPING requested, 2 EXIT clean 0" },
  { "/start/request-cancels-the-last-step",
    { { START, "a", HANGS, .obeys = TRUE }, { SIM_REQUEST, "", .at = 1 } },
    "0 +a, 1 STOPPING requested, 1 a cancelled, 1 EXIT clean 0" },
  { "/start/timeout-is-not-blamed-on-a-sibling",
    { { START, "stuck", HANGS, .timeout = 1, .flags = CONCURRENT, .async = TRUE },
      { START, "innocent", HANGS, .obeys = TRUE } },
    "0 +stuck, 0 +innocent, 1 STOPPING start-timeout, 1 innocent cancelled, 2 stuck timeout, "
    "2 EXIT timeout 1 stuck" },

  { "/reason/first-stays-and-a-later-error-fails",
    { { STOP, "a", .takes = 5 }, TERM (1), { SIM_REQUEST, "", .at = 2 }, { SIM_ERROR, "", .at = 3 },
      TERM (4) },
    "0 READY, 1 STOPPING signal, 1 +a, 6 EXIT failed 1" },
  { "/reason/job-finishes",
    { { JOB, "extra", .takes = 1, .flags = OPTIONAL | THREAD }, { JOB, "batch", .takes = 500 } },
    "0 READY, 0 +extra, 0 +batch, 500 STOPPING finished, 500 EXIT clean 0" },
  { "/reason/job-fails",
    { { JOB, "batch", .takes = 1, .fails = TRUE }, { STOP, "a", .takes = 2 }, TERM (2) },
    "0 READY, 0 +batch, 1 batch failed, 1 STOPPING error, 1 +a, 3 EXIT failed 1 batch" },
  { "/reason/job-finishes-during-start-up",
    { { START, "a", .takes = 5, .async = TRUE }, { SIM_SPAWN, "quick", .at = 1 } },
    "0 +a, 1 +quick, 5 READY, 5 STOPPING finished, 5 EXIT clean 0" },
  { "/reason/idle",
    { { HOLD, "a", .at = 9, .takes = 30, .async = TRUE }, { HOLD, "b", .at = 45 } },
    "0 READY, 55 STOPPING idle, 55 EXIT clean 0", { [GRACEWELL_TIMEOUT_IDLE] = 10 } },
  { "/reason/second-ctrl-c",
    { { STOP, "a", HANGS }, { SIM_SIGINT, "", .at = 1 }, { SIM_SIGINT, "", .at = 1.25 },
      TERM (1.5), { SIM_SIGINT, "", .at = 2 } },
    "0 READY, 1 STOPPING signal, 1 +a, 2 _EXIT forced 130 a" },

  { "/failure/later-hooks-run",
    { { STOP, "c" }, { STOP, "b", .fails = TRUE }, { STOP, "a", .fails = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 1 a failed, 1 +b, 1 b failed, 1 +c, 1 EXIT failed 1 a" },
  { "/failure/optional",
    { { STOP, "a", HANGS, .async = TRUE, .flags = OPTIONAL }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 92 a timeout, 92 EXIT clean 0" },
  { "/failure/fatal",
    { { STOP, "b" }, { STOP, "a", .fails = TRUE, .flags = FATAL }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 1 a failed, 1 _EXIT failed 1 a" },

  { "/failure/fatal-while-the-loop-is-busy",
    { { JOB, "a", .takes = 2, .fails = TRUE, .flags = FATAL | THREAD },
      { SIM_BLOCK, "", .at = 1, HANGS } },
    "0 READY, 0 +a, 2 a failed, 2 STOPPING error, 3 _EXIT failed 1 a" },

  { "/timeout/pre-stop-leaves-draining-its-share",
    { { DRAIN, "server" }, { PRE_STOP, "b" }, { PRE_STOP, "a", HANGS, .async = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 22 a timeout, 22 +server, 22 EXIT timeout 1 a",
    { [GRACEWELL_TIMEOUT_STOP] = 40 } },
  { "/timeout/progress-earns-time",
    { { STOP, "a", .takes = 600, .progress_every = 89 }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 601 EXIT clean 0" },
  { "/timeout/abandoned-then-late",
    { { STOP, "b", .takes = 9, .async = TRUE },
      { STOP, "a", .takes = 5, .timeout = 2, .flags = THREAD }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 4 a timeout, 4 +b, 13 EXIT timeout 1 a" },
  { "/timeout/abandoned-thread-ends-the-process",
    { { STOP, "b" }, { STOP, "a", HANGS, .flags = THREAD }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 92 a timeout, 92 +b, 92 _EXIT timeout 1 a" },
  { "/timeout/hook-blocks-the-loop",
    { { STOP, "b" }, { STOP, "a", HANGS }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 92 a timeout, 92 _EXIT timeout 1 a" },
  { "/timeout/hard-deadline",
    { { STOP, "a", HANGS, .progress_every = 1, .flags = THREAD }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 1501 _EXIT timeout 1 a" },
  { "/timeout/cleanup-keeps-its-share",
    { { HOLD, "copy", HANGS, .progress_every = 1, .async = TRUE }, { STOP, "save" }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +copy, 77 copy timeout, 77 +save, 77 _EXIT timeout 1 copy",
    { [GRACEWELL_TIMEOUT_STOP] = 100 } },
  { "/timeout/drain-ignores-progress",
    { { DRAIN, "server", .takes = 30.5, .progress_every = 1, .async = TRUE },
      { DRAIN, "stuck", HANGS, .progress_every = 1, .async = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +stuck, 1 +server, 32 stuck timeout, 32 EXIT timeout 1 stuck" },

  { "/hold/refused-once-draining",
    { { PRE_STOP, "p", .takes = 2, .async = TRUE }, TERM (1),
      { HOLD, "early", .at = 2, .takes = 5, .async = TRUE }, { HOLD, "late", .at = 4 } },
    "0 READY, 1 STOPPING signal, 1 +p, 3 +early, 4 late refused, 7 EXIT clean 0" },
  { "/hold/timed-from-draining",
    { { HOLD, "flash", .at = 1, .takes = 1080 }, { STOP, "a" }, TERM (1000) },
    "0 READY, 1000 STOPPING signal, 1000.1 +flash, 1081 +a, 1081 EXIT clean 0" },
  { "/hold/blocks-the-loop-for-ever",
    { { HOLD, "flash", .at = 1, HANGS }, TERM (2) },
    "0 READY, 2 STOPPING signal, 2.1 +flash, 93.1 flash timeout, 93.1 _EXIT timeout 1 flash" },
  { "/hold/blocks-the-loop-before-a-pre-stop-hook",
    { { PRE_STOP, "p" }, { HOLD, "flash", .at = 1, .takes = 1000, .progress_every = 5 }, TERM (2) },
    "0 READY, 2 STOPPING signal, 92 +flash, 1001 +p, 1001 EXIT clean 0" },
  { "/hold/expires-beside-a-job-on-the-loop",
    { { HOLD, "leaked", HANGS, .async = TRUE }, { JOB, "batch", .takes = 200, .progress_every = 5 },
      { STOP, "a" }, TERM (2) },
    "0 READY, 0 +batch, 2 STOPPING signal, 2.1 +leaked, 93.1 leaked timeout, 200 +a, "
    "200 _EXIT timeout 1 leaked" },
  { "/hold/fails-while-running",
    { { HOLD, "flash", .at = 1, .fails = TRUE }, TERM (2) },
    "0 READY, 1 flash failed, 2 STOPPING signal, 2 EXIT clean 0" },

  { "/loop/stuck",
    { { SIM_BLOCK, "", .at = 1, HANGS }, TERM (2) },
    "0 READY, 2 STOPPING signal, 92 _EXIT timeout 1 main loop" },
  { "/loop/freed-by-the-running-cancellable",
    { { STOP, "a" }, { SIM_BLOCK, "", .at = 1, HANGS, .obeys = TRUE }, TERM (2) },
    "0 READY, 2 STOPPING signal, 2.1 +a, 2.1 EXIT clean 0" },
  { "/loop/occupied-by-a-job",
    { { PRE_STOP, "p" }, { JOB, "batch", HANGS, .obeys = TRUE }, TERM (2) },
    "0 READY, 0 +batch, 2 STOPPING signal, 2.1 batch cancelled, 2.1 +p, 2.1 EXIT clean 0" },

  { "/reload/requests-add-up",
    { { RELOAD, "a", .takes = 2, .fails = TRUE }, { RELOAD, "b" }, { SIM_SIGHUP, "", .at = 1 },
      { SIM_SIGHUP, "", .at = 2 }, { SIM_SIGHUP, "", .at = 2.5 }, TERM (9) },
    "0 READY, 1 RELOADING, 1 +a, 3 a failed, 3 +b, 3 RELOADED failed, 3 RELOADING, 3 +a, "
    "5 a failed, 5 +b, 5 RELOADED failed, 9 STOPPING signal, 9 EXIT clean 0" },
  { "/reload/overtaken-by-a-stop",
    { { RELOAD, "a", HANGS, .obeys = TRUE }, { RELOAD, "b" }, { SIM_SIGHUP, "", .at = 1 },
      TERM (2), { SIM_SIGHUP, "", .at = 2 } },
    "0 READY, 1 RELOADING, 1 +a, 2 RELOADED cancelled, 2 STOPPING signal, 2 a cancelled, "
    "2 EXIT clean 0" },
  { "/reload/a-hook-that-the-stop-abandons-fails-it",
    { { RELOAD, "a", HANGS, .flags = THREAD }, { SIM_SIGHUP, "", .at = 1 }, TERM (2) },
    "0 READY, 1 RELOADING, 1 +a, 2 RELOADED cancelled, 2 STOPPING signal, 92 a timeout, "
    "92 _EXIT timeout 1 a" },
  { "/reload/so-does-one-that-is-still-running-then",
    { { RELOAD, "a", HANGS, .flags = THREAD }, { SIM_SIGHUP, "", .at = 1 }, TERM (200) },
    "0 READY, 1 RELOADING, 1 +a, 92 a timeout, 92 RELOADED timeout, 200 STOPPING signal, "
    "200 _EXIT timeout 1 a" },
  { "/reload/no-default-ends-a-supervised-service",
    { { RELOAD, "a", .takes = 200 }, { SIM_SIGHUP, "", .at = 1 }, TERM (300) },
    "0 READY, 1 RELOADING, 1 +a, 92 STUCK a, 201 RELOADED clean, 300 STOPPING signal, "
    "300 EXIT clean 0", GRANTED (90, 90) },
  { "/reload/hang-up-with-nothing-to-reload",
    { { SIM_SIGHUP, "", .at = 1 } },
    "0 READY, 1 STOPPING signal, 1 EXIT clean 0" },
  { "/reload/hang-up-before-its-hook-is-added",
    { { SIM_SIGHUP, "", .at = 1 }, { RELOAD, "a", .at = 2 }, TERM (4) },
    "3 READY, 3 RELOADING, 3 +a, 3 RELOADED clean, 4 STOPPING signal, 4 EXIT clean 0",
    .starts_at = 3 },

  { "/exit/ctrl-c-interrupts-a-job",
    { { JOB, "copy", HANGS, .flags = THREAD, .obeys = TRUE }, { SIM_SIGINT, "", .at = 1 } },
    "0 READY, 0 +copy, 1 STOPPING signal, 1 copy cancelled, 1 EXIT clean 130" },
  { "/exit/ctrl-c-before-a-job",
    { { START, "a", .takes = 2 }, { JOB, "copy" }, { SIM_SIGINT, "", .at = 1 } },
    "0 +a, 1 STOPPING signal, 2 EXIT clean 130" },
  { "/exit/ctrl-c-stops-a-service",
    { { JOB, "extra", HANGS, .flags = THREAD | OPTIONAL, .obeys = TRUE },
      { SIM_SIGINT, "", .at = 1 } },
    "0 READY, 0 +extra, 1 STOPPING signal, 1 extra cancelled, 1 EXIT clean 0" },
  { "/exit/not-under-a-hook-that-borrows",
    { { STOP, "a", HANGS, .async = TRUE, .borrows = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 92 a timeout, 92 _EXIT timeout 1 a" },

  { "/grant/a-silent-hook-gets-all-of-it",
    { { STOP, "flush", .takes = 599, .obeys = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +flush, 600 EXIT clean 0", GRANTED (90, 600) },
  { "/grant/and-no-more",
    { { STOP, "b" }, { STOP, "a", HANGS, .async = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 602 a timeout, 602 +b, 602 EXIT timeout 1 a",
    GRANTED (90, 600) },
  { "/grant/a-pre-stop-hook-gets-all-of-it",
    { { PRE_STOP, "p", .takes = 7199, .obeys = TRUE }, { STOP, "a" }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +p, 7200 +a, 7200 EXIT clean 0", GRANTED (90, 7200) },
  { "/grant/a-blocked-loop-gets-all-of-it",
    { { SIM_BLOCK, "", .at = 1, .takes = 500 }, { STOP, "a" }, TERM (2) },
    "0 READY, 2 STOPPING signal, 501 +a, 501 EXIT clean 0", GRANTED (90, 600) },
  { "/grant/infinity",
    { { START, "load", .takes = 5000, .obeys = TRUE }, { STOP, "save", .takes = 9000, .obeys = TRUE },
      TERM (6000) },
    "0 +load, 5000 READY, 6000 STOPPING signal, 6000 +save, 15000 EXIT clean 0", ENDLESS },
  { "/grant/a-chosen-timeout-wins",
    { { STOP, "a", HANGS }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 7 a timeout, 7 _EXIT timeout 1 a",
    { [GRACEWELL_TIMEOUT_HOOK] = 5 }, ENDLESS },
  { "/grant/the-drain-keeps-its-default",
    { { DRAIN, "server", HANGS, .async = TRUE, .obeys = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +server, 31 server timeout, 31 EXIT timeout 1 server", ENDLESS },

  { "/no-more/the-cleanup-keeps-its-share",
    { { HOLD, "copy", HANGS, .async = TRUE }, { STOP, "save" }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +copy, 32 copy timeout, 32 +save, 40 _EXIT timeout 1 copy",
    NO_MORE (41) },
  { "/no-more/a-longer-choice-is-fitted-in",
    { { STOP, "a", HANGS, .progress_every = 1 }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 41 _EXIT timeout 1 a",
    { [GRACEWELL_TIMEOUT_STOP] = 300 }, NO_MORE (41) },
  { "/no-more/a-blocking-hook-is-not-ended-at-its-share",
    { { PRE_STOP, "p", .takes = 35 }, { STOP, "a" }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +p, 36 +a, 36 EXIT clean 0", NO_MORE (41) },

  { "/unknown/a-blocking-hook-finishes",
    { { STOP, "b" }, { STOP, "a", .takes = 100 }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 92 STUCK a, 101 +b, 101 EXIT clean 0", UNKNOWN },
  { "/unknown/later-hooks-run-and-the-thread-is-awaited",
    { { STOP, "b" }, { STOP, "a", .takes = 300, .flags = THREAD }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 92 a timeout, 92 +b, 92 STUCK a, 301 EXIT timeout 1 a",
    UNKNOWN },
  { "/unknown/a-stuck-loop-is-named",
    { { SIM_BLOCK, "", .at = 1, HANGS }, TERM (2) },
    "0 READY, 2 STOPPING signal, 92 STUCK main loop, 1502 left to the supervisor", UNKNOWN },
  { "/unknown/a-slow-start-goes-on",
    { { START, "load", .takes = 2000, .obeys = TRUE }, TERM (2001) },
    "0 +load, 90 STUCK load, 2000 READY, 2001 STOPPING signal, 2001 EXIT clean 0", UNKNOWN },
  { "/unknown/progress-outlasts-the-whole-default",
    { { STOP, "a", .takes = 2000, .progress_every = 50, .obeys = TRUE }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 1501 STUCK a, 2001 EXIT clean 0", UNKNOWN },

  { "/predecessor/an-unknown-grant-lets-it-save",
    { { STOP, "save", .takes = 100 }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +save, 101 EXIT clean 0", .grant = { .is_overlap = TRUE } },

  { "/predecessor/each-has-its-whole-stop",
    { { DRAIN, "predecessor", .takes = 69, .timeout = 999, .async = TRUE }, { STOP, "save", .takes = 9 },
      TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +predecessor, 70 +save, 79 EXIT clean 0",
    { [GRACEWELL_TIMEOUT_STOP] = 10 }, .n_predecessors = 7 },

  { "/successor/a-failure-only-undoes",
    { { START, "a", .undo = TRUE }, { START, "b", .fails = TRUE }, { PRE_STOP, "deregister" },
      { STOP, "save" } },
    "0 +a, 0 +b, 0 b failed, 0 STOPPING start-failed, 0 +undo a, 0 EXIT failed 1 b",
    .successor = TRUE },
  { "/successor/a-stop-waits-for-the-switch",
    { { STOP, "save" }, TERM (0.5) },
    "1 READY, 1 STOPPING signal, 1 +save, 1 EXIT clean 0", .successor = TRUE },
  { "/successor/does-not-take-over-to-stop",
    { { STOP, "save" }, { SIM_REQUEST, "" } },
    "0 STOPPING requested, 0 EXIT clean 0", .successor = TRUE },
  { "/successor/nothing-is-endless",
    { { START, "a", HANGS, .obeys = TRUE } },
    "0 +a, 1500 STOPPING start-timeout, 1500 a timeout, 1500 EXIT timeout 1 a", .successor = TRUE,
    .grant = { FALSE, GRACEWELL_FOREVER, GRACEWELL_FOREVER, .is_overlap = TRUE } },

  { "/embedded/fatal-returns",
    { { STOP, "b" }, { STOP, "a", .fails = TRUE, .flags = FATAL }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 1 a failed, 1 EXIT failed 1 a", .embedded = TRUE },
  { "/embedded/abandoned-thread-is-an-error",
    { { STOP, "a", HANGS, .flags = THREAD | OPTIONAL }, TERM (1) },
    "0 READY, 1 STOPPING signal, 1 +a, 92 a timeout, 92 EXIT timeout 1 a", .embedded = TRUE },
};
/* clang-format on */

static void
test_case (gconstpointer data)
{
  const Case *test = data;
  g_auto (Sim) sim;
  gsize n_lines = 0;

  sim_init (&sim, test->embedded);
  sim.starts_at = test->starts_at;
  gw_limits_set_grant (&sim.machine.limits, &test->grant);
  if (test->successor)
    gw_phases_mark_successor (&sim.machine.phases);
  gw_limits_allow_for_predecessors (&sim.machine.limits, test->n_predecessors);
  for (guint which = 0; which < GW_N_TIMEOUTS; which++)
    if (test->timeouts[which] > 0)
      sim_set_timeout (&sim, which, test->timeouts[which]);

  while (n_lines < G_N_ELEMENTS (test->lines) && test->lines[n_lines].name != NULL)
    n_lines++;
  sim_play (&sim, test->lines, n_lines);
  g_assert_cmpstr (sim.log->str, ==, test->log);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_set_nonfatal_assertions ();
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    g_test_add_data_func (cases[i].path, &cases[i], test_case);
  return g_test_run ();
}
