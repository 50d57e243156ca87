"""Who ended a run, and what is to blame, on made-up journals.

The wordings are those of systemd 252 and 257.
"""

import harness
from journals import SECOND, Case, runs
from test_audit_evidence import KILLED, OTHER, REFUSED, TIMED_OUT


def relayed(name):
    return f"Sent signal {name} to main process 5 (web) on client request."


class Triggers(Case):
    def test_a_signal_from_systemctl_kill_counts_if_the_end_follows(self):
        cases = [("SIGTERM", 0, "outside"), ("SIGINT", 60, "outside"), ("SIGTERM", 3600, "self"),
                 ("SIGHUP", 0, "outside"), ("SIGHUP", 5, "self"), ("SIGRTMIN+3", 0, "outside")]
        for name, seconds, _ in cases:
            self.service().start().line(relayed(name)).wait(seconds * SECOND).end(job=None)
        self.assertEqual([(run["trigger"], run["verdict"]) for run in self.runs()],
                         [(trigger, "clean") for _, _, trigger in cases])

    def test_a_later_signal_does_not_hide_the_one_that_began_the_stop(self):
        run = self.service().start().line(relayed("SIGTERM")).line(relayed("SIGHUP"))
        run.wait(5 * SECOND).end(job=None)
        self.expect(trigger="outside")

    def test_a_crash_is_from_outside_only_if_that_signal_was_sent(self):
        for name in ("SIGABRT", "SIGHUP"):
            run = self.service().start().line(relayed(name)).wait(20 * SECOND)
            run.end("core-dump", "dumped", 6, job=None)
        self.assertEqual(self.column("trigger"), ["outside", "self"])

    def test_a_signal_after_the_end_began_is_not_the_trigger(self):
        run = self.service().start()
        run.manager("process-exit", COMMAND="ExecStart", EXIT_CODE="exited", EXIT_STATUS=3)
        run.line(relayed("SIGTERM")).manager("failure", UNIT_RESULT="exit-code")
        run = self.service().start(True).record("stopping", REASON="requested").wait(SECOND)
        run.line(relayed("SIGTERM")).exit().end(job=None)
        self.assertEqual(self.column("trigger"), ["self", "self"])

    def test_a_signal_to_a_lesser_process_ends_a_scope_and_no_service(self):
        for unit in ("web", "a.scope"):
            for name in ("SIGTERM", "SIGKILL"):
                line = f"Sending signal {name} to process 7 (a) on client request."
                self.service(unit).start().line(line).end(job=None)
        self.assertEqual(self.column("trigger"), ["self", "self", "outside", "outside"])

    def test_a_signal_to_a_user_service_that_ends_in_silence(self):
        for name in ("SIGTERM", "SIGHUP", "SIGTERM"):
            self.service(uid=1000).start().line(relayed(name))
        self.assertEqual(self.column("trigger", "--user"), ["outside", "self", None])

    def test_rotating_the_logs_does_not_date_a_run(self):
        run = self.service().start().wait(100 * SECOND).line(relayed("SIGHUP"))
        self.assert_exit(self.audit("--check", f"--since=@{run.host.now // SECOND - 50}"), 2)

    def test_a_timeout_after_the_main_process_has_ended_is_not_the_trigger(self):
        run = self.service().start().line(TIMED_OUT).line(KILLED)
        run.manager("failure", UNIT_RESULT="timeout")
        for number in (11, 9):
            run = self.service().start()
            run.manager("process-exit", COMMAND="ExecStart", EXIT_CODE="killed", EXIT_STATUS=number)
            run.line(TIMED_OUT).line(KILLED).manager("failure", UNIT_RESULT="signal")
        run = self.service().start().line("Service reached runtime time limit. Stopping.")
        run.line(TIMED_OUT).end("timeout", "killed", 9, job=None)
        self.assertEqual([(run["trigger"], run["verdict"]) for run in self.runs()],
                         [("self", "timeout"), ("self", "crashed"), ("outside", "killed"),
                          ("outside", "timeout")])

    def test_the_death_of_a_command_after_the_main_process_is_not_the_trigger(self):
        run = self.service().start()
        run.manager("process-exit", COMMAND="ExecStopPost", EXIT_CODE="killed", EXIT_STATUS=9)
        run.manager("failure", UNIT_RESULT="signal")
        self.expect(trigger="self", verdict="killed")

    def test_a_stop_that_lands_on_a_reload_and_times_out(self):
        self.service().start().manager("reloading").line(TIMED_OUT).end("timeout", "killed", 9)
        self.expect(trigger="stop")

    def test_only_the_manager_tells_of_a_signal(self):
        run = self.service().start().line(relayed("SIGTERM"), **OTHER)
        run.say(f"{run.unit}: {relayed('SIGTERM')}", UNIT=run.unit, INVOCATION_ID=run.id)
        run.line(f"Failed to parse MAINPID= field: {relayed('SIGTERM')}").end(job=None)
        self.expect(trigger="self")


class HiddenJobs(Case):
    """What is left of a run under LogLevelMax=notice."""

    def test_a_stop_signal_from_the_manager_is_a_stop(self):
        for uid, words in ((None, []), (1000, ["--user"])):
            self.service(uid=uid).exit()
            self.service(uid=uid).exit().line(TIMED_OUT).end("timeout", job=None)
            self.service(uid=uid).exit(SENDER_PID=666, SENDER_UID=33)
            self.service(uid=uid).exit(SENDER_PID=666, SENDER_COMM="bash")
            self.assertEqual(self.column("trigger", *words), ["stop", "stop", "outside", "outside"])

    def test_a_signal_that_the_journal_explains_is_no_stop(self):
        self.service().line("Service reached runtime time limit. Stopping.").exit()
        self.service().manager("out-of-memory").exit()
        self.service().start(True).line(relayed("SIGTERM")).exit().end(job=None)
        self.assertEqual(self.column("trigger"), 3 * ["outside"])

    def test_a_stop_timeout_alone_gives_no_trigger(self):
        self.service().line(TIMED_OUT).line(KILLED).end("timeout", "killed", 9, job=None)
        self.expect(verdict="timeout", trigger=None)


class Culprits(Case):
    NO_FILE = "Failed to load environment files: No such file or directory"

    def test_the_command_that_hung(self):
        culprits = {
            "condition operation timed out. Terminating.": "ExecCondition (TimeoutStartSec=)",
            "start-pre operation timed out. Terminating.": "ExecStartPre (TimeoutStartSec=)",
            "start operation timed out. Terminating.": "rsync (TimeoutStartSec=)",
            "start-post operation timed out. Terminating.": "ExecStartPost (TimeoutStartSec=)",
            "Stopping timed out. Terminating.": "ExecStop (TimeoutStopSec=)",
            "State 'stop-post' timed out. Aborting.": "ExecStopPost (TimeoutStopSec=)"}
        for line in culprits:
            self.service().start().line(line).line(TIMED_OUT).line(KILLED).end("timeout")
        self.assertEqual(self.column("culprit"), list(culprits.values()))

    def test_a_stop_that_lands_on_a_reload(self):
        def stop_in_reload():
            return self.service().start().manager("reloading").manager(
                "process-exit", COMMAND="ExecReload", EXIT_CODE="killed", EXIT_STATUS=15)

        stop_in_reload().manager("failure", UNIT_RESULT="signal").manager("stopped")
        self.expect(verdict="killed", trigger="stop", culprit="ExecReload: SIGTERM",
                    failed_process="ExecReload: SIGTERM")
        stop_in_reload().end("signal", "killed", 11)
        stop_in_reload().manager("reloaded", JOB_RESULT="failed").manager(
            "failure", UNIT_RESULT="resources")
        self.assertEqual(self.column("culprit")[1:], ["SIGSEGV", None])

    def test_a_command_that_could_not_be_run(self):
        for verb in ("run", "spawn"):
            task = f"Failed to {verb} 'start' task: No such file or directory"
            self.service(verb).line(self.NO_FILE).line(task).manager(
                "failure", UNIT_RESULT="resources")
            self.expect(verb, verdict="failed", culprit=self.NO_FILE)
            self.assertIn(f"Trouble: {self.NO_FILE}\n     Trouble: {task}\n",
                          self.audit("--last", verb).stdout)
            self.service("bare").line(task).manager("failure", UNIT_RESULT="resources")
            self.assertEqual(self.column("culprit", "bare")[-1], task)

    def test_a_start_that_broke_the_protocol(self):
        lines = ["Can't open PID file /run/a.pid (yet?) after start: No such file or directory",
                 "Can't open PID file '/run/a.pid' (yet?) after start: No such file or directory",
                 "New main PID 7 does not exist or is a zombie.",
                 "New main PID 7 does not belong to service, and PID file is not owned by root. "
                 "Refusing.",
                 "New main PID 7 from PID file does not belong to service, and PID file is owned "
                 "by 33 (must be owned by 0). Refusing."]
        for line in (*lines, "Something else."):
            self.service().manager("starting").line(line).manager("failure", UNIT_RESULT="protocol")
        self.assertEqual(self.column("culprit"), [*lines, "exited before it was ready"])

    def test_an_obstacle_that_was_passed_is_not_blamed(self):
        run = self.service().manager("starting")
        run.line("Can't open PID file /run/a.pid (yet?) after start: No such file or directory")
        run.manager("started").line(self.NO_FILE).line("Failed to run 'reload' task: No such file")
        run.manager("reloaded", JOB_RESULT="failed")
        self.expect(culprit=f"reload failed: {self.NO_FILE}")
        run.stopping().manager("failure", UNIT_RESULT="resources")
        self.expect(culprit=None)
        self.assertNotIn("Trouble", self.audit("--last").stdout)


class RefusedStarts(Case):
    def test_a_restart_that_leaves_the_service_down(self):
        for result, why in (("dependency", "a dependency failed"),
                            ("assert", "an assertion failed"), ("timeout", "its job timed out")):
            for uid, words in ((None, [result]), (1000, [result, "--user"])):
                self.service(result, uid).start().stopping().end(job="restart").refuse(result)
                self.expect(*words, verdict="failed", trigger="restart", reason=result, limit=None,
                            culprit=f"next start: {why}", refusal=result, start_refused=False)
                self.assert_exit(self.audit("--check", *words), 1)
                self.assertIn(f"Afterwards: the next start was refused, as {why}\n",
                              self.audit("--last", *words).stdout)

    def test_a_restart_with_no_process_to_stop_keeps_its_trigger(self):
        self.service().start().end(job="restart").refuse("assert")
        self.service().start().end(job="restart").line(REFUSED).refuse("failed")
        self.assertEqual([(run["trigger"], run["refusal"]) for run in self.runs()],
                         [("restart", "assert"), ("restart", "start-limit-hit")])

    def test_a_run_that_failed_keeps_its_own_culprit(self):
        self.service().start().stopping().end("exit-code", job="restart").refuse("dependency")
        self.expect(reason="exit-code", culprit="status 1", refusal="dependency")

    def test_a_service_that_stays_up_is_not_faulted(self):
        run = self.service().start().refuse("dependency")
        self.expect(verdict="running", refusal=None)
        run.stopping().end()
        self.expect(verdict="clean", trigger="stop")

    def test_a_refusal_with_no_id_goes_to_the_last_run_however_that_is_found(self):
        def stop_and_wait(run):
            until = f"--until=@{run.start().stopping().end().host.now // SECOND + 50}"
            return run.wait(100 * SECOND), until

        first, until_first = stop_and_wait(self.service())
        second, until_second = stop_and_wait(self.service())
        self.service("other").start().stopping().end()
        second.refuse("dependency", with_id=False)
        self.service().start()
        for source in ({"input": self.host.data().decode()}, {}):
            def verdicts(*words):
                found = runs("--file=-", *words, **source) if source else self.runs(*words)
                return [run["verdict"] for run in found]

            self.assertEqual(verdicts(), ["clean", "failed", "clean", "running"])
            self.assertEqual(verdicts("web", "-n2"), ["failed", "running"])
            self.assertEqual(verdicts(until_first), ["clean"])
            self.assertEqual(verdicts(until_second), ["clean", "failed"])
            self.assertEqual(verdicts("--invocation", first.id), ["clean"])
            self.assertEqual(verdicts("--invocation", second.id), ["failed"])

    def test_a_refusal_with_no_id_keeps_to_its_manager_and_boot(self):
        run = self.service().start().stopping().end()
        self.service(uid=1000).refuse("assert", with_id=False)
        run.manager("start-failed", JOB_RESULT="assert", INVOCATION_ID=None, **OTHER)
        self.host.reboot()
        run.refuse("assert", with_id=False)
        self.expect(verdict="clean")


if __name__ == "__main__":
    harness.main()
