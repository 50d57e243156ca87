"""What the manager's own lines and the library's later records add to a run, on made-up journals.

The wordings are those of systemd 252 and 257.
"""

import harness
from journals import IDS, SECOND, Case, make_id, process

KILLED = "Killing process 77 (rsync) with signal SIGKILL."
LEFT = "Unit process 78 (worker) remains running after unit stopped."
TIMED_OUT = "State 'stop-sigterm' timed out. Killing."
REFUSED = "Start request repeated too quickly."

OTHER = process(666, 1000, "other", "other.service")

LIMITS = {
    "TimeoutStartSec": [f"{state} operation timed out. Terminating."
                        for state in ("condition", "start-pre", "start", "start-post")] +
                       ["start operation timed out. Skipping SIGKILL.",
                        "User lookup timed out. Entering failed state."],
    "RuntimeMaxSec": ["Service reached runtime time limit. Stopping.",
                      "Scope reached runtime time limit. Stopping."],
    "TimeoutStopSec": ["Stopping timed out. Terminating.", "Stopping timed out. Killing.",
                       TIMED_OUT, "State 'stop-post' timed out. Aborting.",
                       "State 'final-sigterm' timed out. Skipping SIGKILL. Entering failed mode."],
    "TimeoutAbortSec": ["State 'stop-watchdog' timed out. Killing.",
                        "State 'final-watchdog' timed out. Killing."],
    "TimeoutSec": ["Mounting timed out. Terminating.", "Unmounting timed out. Terminating.",
                   "Mount process timed out. Killing.", "Deactivation timed out. Stopping."],
    "JobTimeoutSec": ["Job web.service/stop timed out."],
}


class ManagerLines(Case):
    def test_a_killed_process_spoils_a_success(self):
        self.service().start(True).stopping(True).exit().line(KILLED).line(KILLED).end()
        self.expect(verdict="killed", trigger="stop", result="success", culprit="rsync (killed)",
                    killed=[{"pid": 77, "command": "rsync"}])
        self.assert_exit(self.audit("--check"), 1)

    def test_every_wording_of_a_kill(self):
        for line in ("Killing process 77 (rsync) with signal SIGQUIT.",
                     "Sending signal SIGKILL to process 77 (rsync) on client request.",
                     "Sent signal SIGKILL to control process 77 (rsync) on client request.",
                     "Killed unit cgroup with SIGKILL on client request.",
                     "Sending signal SIGHUP to process 77 (rsync) on client request."):
            self.service().start().line(line).stopping().end()
        self.assertEqual(self.column("culprit"), 3 * ["rsync (killed)"] + ["n/a (killed)", None])

    def test_a_process_that_gracewell_run_killed(self):
        run = self.service().start(True).stopping(True).exit()
        run.record("process-killed", PROCESS_PID=9, PROCESS_COMM="worker").end()
        self.expect(verdict="killed", culprit="worker (killed)")

    def test_a_process_that_was_left_running(self):
        self.service().start().stopping().manager("success").line(LEFT).manager("stopped")
        self.service(uid=1000).start().line(LEFT)
        for words in ([], ["--user"]):
            self.expect(*words, verdict="leftover", left=[{"pid": 78, "command": "worker"}])
        self.assertIn("Left running: worker (PID 78)", self.audit("--last").stdout)

    def test_many_processes_are_summed_up(self):
        run = self.service().start().stopping().line(TIMED_OUT)
        for pid in range(100, 130):
            run.line(f"Killing process {pid} (w{pid % 5}) with signal SIGKILL.")
        run.end("timeout")
        self.expect(culprit="w0, w1, w2 and 2 more (TimeoutStopSec=)")
        self.assertIn("w4 (PID 109) and 20 more", self.audit("--last").stdout)

    def test_the_start_limit(self):
        looping = self.service().start().end(job=None).wait(100 * SECOND)
        until = f"@{self.host.now // SECOND - 50}"
        looping.manager("restart-scheduled").line(REFUSED)
        looping.manager("failure", UNIT_RESULT="start-limit-hit")
        for words in ([], ["--until", until]):
            self.expect(*words, verdict="failed", reason="start-limit-hit", start_refused=True,
                        limit="StartLimitBurst", result="success")
        self.assertRegex(self.audit("--last").stdout, "Afterwards: the next start was refused")

    def test_the_start_limit_after_a_failure(self):
        run = self.service().start().end("exit-code", job=None).manager("restart-scheduled")
        run.line(REFUSED).manager("failure", UNIT_RESULT="exit-code")
        self.expect(verdict="failed", culprit="status 1", start_refused=True)

    def test_each_limit_is_named(self):
        for lines in LIMITS.values():
            for line in lines:
                self.service().start().line(line).line(TIMED_OUT).end("timeout")
        self.assertEqual(self.column("limit"),
                         [limit for limit, lines in LIMITS.items() for _ in lines])
        for run in self.runs():
            self.assertIn(f"{run['limit']}=", run["culprit"])

    def test_a_limit_counts_where_the_journal_ends_before_the_result(self):
        self.service().start().stopping().line(TIMED_OUT).line(KILLED)
        self.service("dog").start().line("Watchdog timeout (limit 3min)!")
        self.host.reboot()
        self.host.log(MESSAGE="Linux version 6")
        self.assertEqual(self.column("verdict"), ["timeout", "watchdog"])

    def test_what_the_manager_could_not_do_is_quoted(self):
        lines = ["Processes still around after final SIGKILL. Entering failed mode.",
                 "Still around after SIGKILL. Ignoring.",
                 "Mount still present after 32 attempts to unmount, giving up.",
                 "Failed to kill main process 5 (a), ignoring: Operation not permitted",
                 "Failed to run 'stop' task: No such file", "Failed to spawn 'stop-post' task: No"]
        for line in lines:
            self.service().start().stopping().line(line).end("resources")
        text = self.audit("--detail").stdout
        self.assertEqual([line for line in lines if f"Trouble: {line}\n" not in text], [])

    def test_a_skipped_start_is_no_run(self):
        for text in ("Condition check resulted in Web being skipped.",
                     "Web was skipped because of an unmet condition check (ConditionUser=a).",
                     "Web was skipped because no trigger condition checks were met.",
                     "Web skipped, unmet condition check ConditionPathExists=/a",
                     "Web skipped, no trigger condition checks were met."):
            self.service().manager("started", MESSAGE=text)
        self.service("real").manager("started", MESSAGE="Started Mail for skipped meals.")
        self.expect(unit="real.service")

    def test_a_stop_that_lands_on_a_start(self):
        self.service().manager("starting").end("signal", "killed", 15)
        self.service().manager("starting").exit().end()
        failed = self.service().manager("starting").end("exit-code", job=None)
        failed.manager("start-failed").manager("stopped", JOB_TYPE="stop", JOB_RESULT="done")
        self.assertEqual(self.column("trigger"), ["stop", "stop", "self"])

    def test_a_stop_that_is_under_way(self):
        self.service().start().stopping().wait(40 * SECOND).say("still here")
        self.expect(verdict="stopping", stop_usec=None, stopping_usec=40 * SECOND + 100)
        result = self.audit("--check")
        self.assertRegex(result.stdout, r"stopping +40s\+")
        self.assert_exit(result, 1, "not clean")

    def test_a_journal_from_before_invocation_ids(self):
        run = self.service()
        for message in ("starting", "started", "stopping", "stopped"):
            run.manager(message, INVOCATION_ID=None)
        for words in ([], ["web"]):
            self.assert_exit(self.audit(*words), 0, "no invocation IDs")


class ScopesAndMounts(Case):
    def test_a_scope(self):
        scope = self.service("session-7.scope").manager("started").stopping().wait(15 * SECOND)
        scope.line("Stopping timed out. Killing.").line(KILLED)
        scope.manager("failure", UNIT_RESULT="timeout").manager("stopped", JOB_RESULT="done")
        for words in ([], ["session-7.scope"], ["session-7"], ["Session-*"]):
            self.expect(*words, verdict="timeout", culprit="rsync (TimeoutStopSec=)")

    def test_the_first_signal_to_an_abandoned_scope_is_no_kill(self):
        scope = self.service("session-7.scope").manager("started")
        scope.line("Killing process 77 (tmux) with signal SIGTERM.").stopping().end()
        self.expect(verdict="clean", killed=[])

    def test_a_busy_mount_and_the_next_attempt(self):
        mount = self.service("srv-my\\x2ddata.mount").start().stopping()
        mount.manager("process-exit", COMMAND="n/a", EXIT_CODE="exited", EXIT_STATUS=32)
        mount.manager("stopped", JOB_TYPE="stop", JOB_RESULT="failed").stopping().end()
        self.assertEqual([(run["verdict"], run["culprit"]) for run in self.runs("/srv/my-data/")],
                         [("failed", "umount: status 32"), ("clean", None)])

    def test_what_has_no_row(self):
        self.service("of-docker.mount").manager("success")
        self.service("sys-kernel-config.mount").start()
        self.service("a.socket").start().stopping().end()
        self.service("sysctl").manager("started", MESSAGE="Finished Apply Kernel Variables.")
        self.service("final.target").manager("started")
        self.expect(unit="sysctl.service", verdict="clean")

    def test_the_summary_counts_sessions_together(self):
        for name in ("session-7", "session-c8", "docker-0a1b"):
            self.service(f"{name}.scope").start().end()
        self.assertEqual({row["unit"]: row["runs"] for row in self.runs("--summary")},
                         {"session-*.scope": 2, "docker-0a1b.scope": 1})


class Reloads(Case):
    def failures(self):
        return [[(each["kind"], each["error"]) for each in failures]
                for failures in self.column("failed_reloads")]

    def test_a_failed_reload_fails_the_check_until_one_succeeds(self):
        run = self.service().start().manager("reloading")
        run.manager("process-exit", COMMAND="ExecReload", EXIT_CODE="exited", EXIT_STATUS=3)
        run.manager("reloaded", JOB_RESULT="failed")
        self.expect("--last", verdict="running", culprit="reload failed: ExecReload: status 3")
        self.assert_exit(self.audit("--check"), 1)
        run.manager("reloading").line("Reload operation timed out. Killing reload process.")
        run.manager("reloaded", JOB_RESULT="failed")
        run.manager("reloading").manager("reloaded", JOB_RESULT="done")
        self.assertEqual(self.failures(),
                         [[("reload", "ExecReload: status 3"), ("reload", "timed out")]])
        self.assert_exit(self.audit("--check"), 0)
        run.stopping().end()
        self.expect(verdict="clean", limit=None)

    def test_the_librarys_word_overrules_the_managers(self):
        run = self.service().start(True).manager("reloading")
        run.hook("config", 200, "failed", STAGE="reload", ERROR="bad syntax")
        run.record("reloaded", OUTCOME="failed").manager("reloaded", JOB_RESULT="done")
        self.assertEqual(self.failures(), [[("reload", "config: bad syntax")]])
        self.assert_exit(self.audit("--check"), 1)


class LibraryRecords(Case):
    def test_the_copy_counts_only_where_the_exit_record_is_missing(self):
        copy = {"GRACEWELL_EVENT": "exit-copy", "MESSAGE": None, "MESSAGE_ID": None}
        self.service().start().stopping().exit("clean", copy).end()
        self.service().start().stopping().exit("clean", copy).exit("forced").end()
        self.service().start().stopping().exit("forced").exit("clean", copy).end()
        self.assertEqual([(run["verdict"], run["reason"]) for run in self.runs()],
                         [("clean", "signal"), ("forced", "signal"), ("forced", "signal")])

    def test_a_process_that_is_stuck_after_a_clean_exit_record(self):
        run = self.service().start(True).stopping(True).exit()
        run.record("exit-stuck", OUTCOME="timeout", HOOK="a thread", ERROR="it did not end").end()
        self.expect(verdict="timeout", culprit="a thread", error="it did not end")

    def test_stuck_names_the_culprit_only_if_no_exit_follows(self):
        for exits in (False, True):
            run = self.service().start(True).stopping(True).record("stuck", HOOK="flush")
            run.exit().end() if exits else run.line(TIMED_OUT).line(KILLED).end("timeout")
        self.assertEqual(self.column("culprit"), ["flush", None])

    def test_a_warning(self):
        run = self.service().start(True)
        run.record("warning", {"MESSAGE": "Set KillMode=mixed"}, RULE="kill-mode")
        run.stopping(True).exit().end()
        self.expect(verdict="clean",
                    warnings=[{"rule": "kill-mode", "message": "Set KillMode=mixed"}])
        self.assertIn("Warning: Set KillMode=mixed", self.audit("--last").stdout)

    def test_the_signal_in_the_exit_record(self):
        def end(outcome, name, *result):
            self.service().start(True).stopping(True).exit(outcome, EXIT_SIGNAL=name).end(*result)

        end("failed", "SIGSEGV", "exit-code")
        end("failed", "SIGKILL", "signal", "killed", 9)
        end("timeout", "SIGKILL", "signal", "killed", 9)
        end("timeout", "SIGALRM", "signal", "killed", 9)
        end("clean", "SIGINT")
        self.assertEqual(self.column("verdict"),
                         ["crashed", "killed", "timeout", "killed", "clean"])

    def test_a_crash_under_gracewell_run_as_release_1_stored_it(self):
        for error in ("Killed by SIGSEGV (core dumped)", "Exited with status 139"):
            self.service().start(True).exit("failed", EXIT_STATUS=139, ERROR=error).end("exit-code")
        self.assertEqual(self.column("verdict"), ["crashed", "failed"])

    def test_restart_mode_direct_keeps_the_first_invocation_id(self):
        first = self.service().start(True).end("exit-code", job=None)
        stale = {"_SYSTEMD_INVOCATION_ID": first.id}
        self.service().start().record("ready", stale).end(job=None)
        self.service().start().record("ready", stale).stopping().exit("clean", stale).end()
        self.service("invented").record("ready", {**stale, "_SYSTEMD_UNIT": "web.service"})
        self.assertEqual(self.column("verdict"), ["failed", "unknown", "clean"])

    def test_a_user_service_that_ends_in_silence(self):
        self.service("counted", 1000).start().manager("resources")
        self.service("again", 1000).start()
        self.service("again", 1000).start().stopping().end()
        self.service("logout", 1000).start()
        self.service("shutdown.target", 1000).manager("started")
        self.service("cut", 1000).start()
        self.host.reboot()
        self.host.log(MESSAGE="Linux version 6")
        self.assertEqual(self.column("verdict", "--user"), 4 * ["clean"] + ["unknown"])


class Upgrades(Case):
    def rows(self, *words):
        return [(run["pid"], run["trigger"], run["verdict"]) for run in self.runs(*words)]

    def drain(self, run):
        return run.exit(REASON="upgraded", SENDER_PID=None)

    def test_each_instance_is_a_run(self):
        first = self.service().start(True)
        second = first.upgrade()
        self.assertEqual(self.rows(), [(second.pid, None, "running"),
                                       (first.pid, "upgrade", "stopping")])
        self.assert_exit(self.audit("--check"), 0)
        self.drain(first.wait(5 * SECOND))
        third = second.wait(5 * SECOND).upgrade()
        self.drain(second)
        third.wait(5 * SECOND).stopping(True).exit("failed", HOOK="flush").end("exit-code")
        expected = [(first.pid, "upgrade", "clean"), (second.pid, "upgrade", "clean"),
                    (third.pid, "stop", "failed")]
        self.assertEqual(self.rows(), expected)
        self.assertEqual(self.column("predecessor_pid"), [None, first.pid, second.pid])
        self.assertEqual(self.rows("web", "--invocation=0"), expected)
        self.assertEqual(self.runs("--since", f"@{self.host.now // SECOND - 2}"), self.runs()[2:])

    def test_a_failed_upgrade_shows_with_its_error(self):
        first = self.service().start(True).manager("reloading")
        broken = first.begin_upgrade()
        broken.exit("failed", REASON="start-failed", SENDER_PID=None, ERROR="bad config")
        first.record("upgrade-ended", SUCCESSOR_PID=broken.pid, OUTCOME="failed",
                     ERROR="bad config").manager("reloaded", JOB_RESULT="failed")
        self.assertEqual([(run["verdict"], run["culprit"]) for run in self.runs()],
                         [("failed", "bad config"), ("running", "upgrade failed: bad config")])
        self.assertEqual(len(self.column("failed_reloads")[1]), 1)

    def test_a_successor_that_wrote_nothing_or_never_ran(self):
        first = self.service().start(True)
        hung = first.begin_upgrade()
        first.record("upgrade-ended", SUCCESSOR_PID=hung.pid, OUTCOME="timeout", ERROR="not ready")
        first.record("upgrade-ended", OUTCOME="failed", ERROR="No such file")
        first.stopping(True).exit().end()
        silent, kept = self.runs()
        self.assertEqual((silent["pid"], silent["verdict"], silent["culprit"], kept["verdict"]),
                         (hung.pid, "timeout", "not ready", "clean"))
        self.assertEqual([each["error"] for each in kept["failed_reloads"]],
                         ["not ready", "No such file"])

    def test_a_predecessor_that_is_killed_with_its_successor(self):
        first = self.service().start(True)
        second = first.upgrade()
        second.manager("process-exit", COMMAND="ExecStart", EXIT_CODE="dumped", EXIT_STATUS=11)
        second.line(f"Killing process {first.pid} (web) with signal SIGKILL.")
        second.manager("failure", UNIT_RESULT="core-dump")
        self.assertEqual(self.rows(), [(first.pid, "upgrade", "killed"),
                                       (second.pid, "self", "crashed")])

    def test_a_pid_that_is_used_again(self):
        first = self.service().start(True)
        second = first.upgrade()
        self.drain(first)
        self.host.serial = first.pid - 1
        third = second.upgrade()
        self.drain(second)
        third.stopping(True).exit().end()
        self.assertEqual(self.column("pid"), [first.pid, second.pid, first.pid])


class Forgery(Case):
    def test_only_the_manager_gives_its_evidence(self):
        run = self.service().start().stopping()
        user_manager = {**process(900, 1000, "systemd", "user@1000.service"),
                        "_SYSTEMD_USER_UNIT": "init.scope", "_SYSTEMD_OWNER_UID": 1000}
        for sender in (OTHER, user_manager, process(run.pid, 33, "web", run.unit)):
            for line in (KILLED, LEFT, TIMED_OUT, REFUSED):
                run.line(line, **sender)
            run.manager("reloaded", JOB_RESULT="failed", **sender)
        run.end()
        for words in ([], ["web"]):
            self.expect(*words, verdict="clean", limit=None, failed_reloads=[])

    def test_words_that_a_process_gets_into_the_managers_lines(self):
        run = self.service().start()
        for line in (KILLED, LEFT, TIMED_OUT, REFUSED):
            run.line(f"Failed to parse MAINPID= field in notification message, ignoring: {line}")
            run.line(f"Failed to parse EXTEND_TIMEOUT_USEC=web.service: {line}")
        run.stopping().end()
        scope = self.service("a.scope").start().stopping()
        scope.line("Killing process 5 () with signal SIGKILL.) with signal SIGTERM.").end()
        self.service().start().line("Killing process 5 (a) (\\e b)) with signal SIGKILL.").end()
        self.assertEqual(self.column("killed"), [[], [], [{"pid": 5, "command": "a) (\\e b)"}]])

    def test_a_worker_with_fewer_rights_cannot_pose_as_a_successor(self):
        run = self.service().start(True).wait(SECOND)
        worker = {"_UID": 33, "_PID": run.pid + 1}
        run.record("upgrade-began", worker, SUCCESSOR_PID=run.pid + 2)
        for predecessor in (run.pid, run.pid + 1, 5):
            run.record("ready", {**worker, "_PID": run.pid + 2}, PREDECESSOR_PID=predecessor)
        run.stopping(True).exit("failed", HOOK="flush").end()
        self.expect(verdict="failed", pid=run.pid)

    def test_another_unit_cannot_add_instances_or_faults(self):
        run = self.service().start(True)
        bare = {"_SYSTEMD_UNIT": None, "_SYSTEMD_INVOCATION_ID": None, "_PID": 666}
        for sender in ({**OTHER, "_SYSTEMD_INVOCATION_ID": make_id(0)}, bare):
            run.record("ready", sender, PREDECESSOR_PID=run.pid)
            run.record("upgrade-ended", sender, SUCCESSOR_PID=5, OUTCOME="failed")
            for event in ("process-killed", "exit-stuck", "warning"):
                run.record(event, sender)
        self.host.log(**OTHER, MESSAGE_ID=IDS["started"], UNIT="reboot.target")
        run.stopping(True).exit().end()
        self.expect(verdict="clean", trigger="stop", failed_reloads=[], warnings=[])
        self.assert_exit(self.audit("--shutdown"), 2, "no shutdown")


if __name__ == "__main__":
    harness.main()
