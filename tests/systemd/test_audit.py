"""`gracewell audit` on runs that really ended each way, under the system's manager and a user's."""

import json
import os
import signal
import subprocess
import threading
import time
import unittest
from pathlib import Path

import journals
import manager
from harness import PUPPET
from journals import IDS
from manager import AS_USER, Unit, run, until
from process import Process

IGNORE_TERM = "trap '' TERM; systemd-notify --ready; exec sleep infinity"
WITH_STUBBORN_HELPER = ("(trap '' TERM; systemd-notify --ready; exec tail -f /dev/null) & "
                        "exec sleep infinity")


class Ends:
    """The tests that are the same under both managers."""

    user = False

    def start(self, *argv, **service):
        return Unit(self, *argv, user=self.user, **service).do("start")

    def plain(self, **service):
        return self.start("sleep", "infinity", Type="exec", **service)

    def runs(self, unit):
        return journals.runs(unit.stem, *(["--uid=tester"] if self.user else []))

    def check(self, unit):
        words = ["--uid=tester"] if self.user else []
        return journals.audit("--check", unit.stem, *words).returncode

    def expect(self, unit, **expected):
        unit.result()
        [found] = self.runs(unit)
        self.assertEqual({key: found[key] for key in expected}, expected)
        return found

    def stop_until_hook_begins(self, unit):
        unit.do("stop", "--no-block")
        until(lambda: unit.records("hook-began"), "the hook to begin")
        return unit

    def kill(self, unit, number):
        os.kill(int(unit.show("MainPID")), number)
        return unit

    def test_running_restarted_and_stopped(self):
        unit = self.plain().do("restart")
        self.assertEqual([(found["verdict"], found["trigger"]) for found in self.runs(unit)],
                         [("clean", "restart"), ("running", None)])
        invocation = unit.show("InvocationID")
        last = self.runs(unit.do("stop"))[-1]
        self.assertEqual((last["invocation"], last["verdict"], last["trigger"]),
                         (invocation, "clean", "stop"))

    def test_a_oneshot_that_remains_is_running_until_stopped(self):
        unit = self.start("true", Type="oneshot", RemainAfterExit="yes")
        self.assertEqual(self.runs(unit)[0]["verdict"], "running")
        self.expect(unit.do("stop"), verdict="clean", trigger="stop")
        self.expect(self.start("true", Type="oneshot"), verdict="clean", trigger="self")

    def test_a_skipped_start_is_no_run(self):
        self.assertEqual(self.runs(self.start("true", ExecCondition="false")), [])

    def test_a_silent_exit_is_clean(self):
        self.expect(self.start("true", Type="exec"), verdict="clean", trigger="self")

    def test_plain_failures(self):
        self.expect(self.start("sh", "-c", "exit 3", Type="simple"),
                    verdict="failed", trigger="self", reason="exit-code", exit_status=3)
        self.expect(self.plain(ExecStop="false").do("stop"),
                    verdict="failed", trigger="stop", culprit="ExecStop: status 1")
        self.expect(self.kill(self.plain(), signal.SIGKILL), verdict="killed", trigger="outside")
        self.expect(self.kill(self.plain(), signal.SIGSEGV), verdict="crashed", culprit="SIGSEGV")

    def test_the_death_of_a_program_under_gracewell_run(self):
        for script, verdict, trigger in (("kill -SEGV $$", "crashed", "self"),
                                         ("kill -KILL $$", "killed", "outside"),
                                         ("exit 139", "failed", "self")):
            unit = self.start(journals.GRACEWELL, "run", "sh", "-c", script, KillMode="mixed")
            self.expect(unit, verdict=verdict, trigger=trigger)
        unit = self.start(journals.GRACEWELL, "run", "--notify", "--kill-timeout=50ms",
                          "sh", "-c", IGNORE_TERM, KillMode="mixed", NotifyAccess="all")
        self.expect(unit.do("stop"), verdict="timeout", trigger="stop")

    def test_the_managers_timeout(self):
        unit = self.start("sh", "-c", IGNORE_TERM, NotifyAccess="all", TimeoutStopSec="500ms")
        name = Path("/proc", unit.show("MainPID"), "comm")
        until(lambda: name.read_text() == "sleep\n", "the shell to exec")
        found = self.expect(unit.do("stop"), verdict="timeout", limit="TimeoutStopSec",
                            culprit="sleep (TimeoutStopSec=)", failed_process="SIGKILL")
        self.assertGreater(found["stop_usec"], 0)

    def with_helper(self, **service):
        unit = self.start("sh", "-c", WITH_STUBBORN_HELPER, NotifyAccess="all", **service)
        until(lambda: "tail -f /dev/null\n" in unit.systemctl("status", unit.name), "the helper")
        return unit.do("stop")

    def test_a_helper_that_is_killed_or_left_is_named(self):
        self.expect(self.with_helper(KillMode="mixed"), verdict="killed", culprit="tail (killed)")
        self.expect(self.with_helper(TimeoutStopSec=1),
                    verdict="timeout", culprit="tail (TimeoutStopSec=)")
        found = self.expect(self.with_helper(KillMode="process"), verdict="leftover")
        [helper] = found["left"]
        os.kill(helper["pid"], signal.SIGKILL)
        self.assertEqual(helper["command"], "tail")

    def test_systemctl_kill(self):
        for option in ("-sTERM", "-sINT", "-sABRT"):
            self.expect(self.plain().do("kill", option), trigger="outside")

    def test_a_timeout_after_the_service_has_ended_by_itself(self):
        unit = self.start("true", Type="simple", ExecStopPost="sleep infinity",
                          TimeoutStopSec="100ms")
        self.expect(unit, verdict="timeout", trigger="self",
                    culprit="ExecStopPost (TimeoutStopSec=)")

    def test_a_stop_command_that_hangs(self):
        self.expect(self.plain(ExecStop="sleep infinity", TimeoutStopSec="100ms").do("stop"),
                    verdict="timeout", trigger="stop", culprit="ExecStop (TimeoutStopSec=)")

    def test_a_stop_that_lands_on_a_reload(self):
        unit = self.plain(ExecReload="tail -f /dev/null").do("reload", "--no-block")
        until(lambda: " tail -f /dev/null\n" in unit.systemctl("status", unit.name), "the command")
        self.expect(unit.do("stop"), trigger="stop", culprit="ExecReload: SIGTERM")

    def test_a_start_that_fails_with_no_status_to_blame(self):
        for service, culprit in (
                ({"EnvironmentFile": "/nowhere"}, "^Failed to load environment files: No such"),
                ({"Type": "forking", "PIDFile": "/nowhere"}, "^Can't open PID file '?/nowhere"),
                ({}, "^exited before it was ready$")):
            unit = Unit(self, "true", user=self.user, **service).do("start", check=False)
            self.assertRegex(self.expect(unit, verdict="failed")["culprit"], culprit)

    def test_which_limit_fired(self):
        slow = Unit(self, "sleep", "infinity", user=self.user, TimeoutStartSec="100ms")
        self.expect(slow.do("start", check=False), verdict="timeout", limit="TimeoutStartSec")
        self.expect(self.plain(RuntimeMaxSec="100ms"), verdict="timeout", limit="RuntimeMaxSec")

    def test_the_start_limit(self):
        unit = self.start("true", Type="simple", Restart="always", RestartSec=0,
                          StartLimitInterval="1h", StartLimitBurst=2)
        unit.wait_for("ActiveState", "failed")
        self.assertEqual([(found["verdict"], found["start_refused"]) for found in self.runs(unit)],
                         [("clean", False), ("failed", True)])

    def add_to_unit_section(self, unit, lines):
        folder = Path("/run/systemd", "user" if self.user else "system", f"{unit.name}.d")
        folder.mkdir()
        (folder / "a.conf").write_text(f"[Unit]\n{lines}\n")
        unit.systemctl("daemon-reload")

    def test_a_restart_that_leaves_the_service_down(self):
        broken = Unit(self, "false", user=self.user, Type="oneshot").name
        for refusal, lines in (("dependency", f"Requires={broken}\nAfter={broken}"),
                               ("assert", "AssertPathExists=/nowhere")):
            unit = self.plain()
            self.add_to_unit_section(unit, lines)
            self.expect(unit.do("restart", check=False),
                        verdict="failed", trigger="restart", refusal=refusal)
            self.assertEqual(self.check(unit), 1)

    def test_a_refused_start_of_a_unit_that_was_unloaded(self):
        unit = self.plain()
        unit.systemctl("stop", unit.name, f"{unit.stem}.target")
        self.add_to_unit_section(unit, "AssertPathExists=/nowhere")
        self.expect(unit.do("start", check=False), verdict="failed", refusal="assert")

    def test_a_stop_that_lands_on_a_start(self):
        for kind in ("notify", "oneshot"):
            unit = Unit(self, "sleep", "infinity", user=self.user, Type=kind)
            unit.do("start", "--no-block").wait_for("SubState", "start")
            self.expect(unit.do("stop"), trigger="stop")

    def test_a_stop_that_is_stuck_right_now(self):
        unit = self.start("sh", "-c", IGNORE_TERM, NotifyAccess="all").do("stop", "--no-block")
        unit.wait_for("SubState", "stop-sigterm")
        [earlier], [later] = self.runs(unit), self.runs(unit)
        self.assertEqual((later["verdict"], self.check(unit)), ("stopping", 1))
        self.assertLess(earlier["stopping_usec"], later["stopping_usec"])
        self.expect(unit.do("kill", "-sKILL"), verdict="killed")

    def test_a_failed_reload(self):
        unit = self.plain(ExecReload="false").do("reload", check=False)
        self.assertEqual((self.runs(unit)[0]["culprit"], self.check(unit)),
                         ("reload failed: ExecReload: status 1", 1))
        self.expect(unit.do("stop"), verdict="clean")

    def test_an_automatic_restart_is_not_the_trigger(self):
        unit = self.kill(self.plain(Restart="always", RestartSec=0), signal.SIGKILL)
        unit.wait_for("NRestarts", "1")
        self.assertEqual(self.runs(unit)[0]["trigger"], "outside")

    def test_a_unit_that_hides_the_managers_lines(self):
        self.expect(self.start(PUPPET, LogLevelMax="notice").do("stop"), trigger="stop")
        unit = self.plain(LogLevelMax="notice").do("stop")
        result = journals.audit(unit.stem, *(["--uid=tester"] if self.user else []))
        self.assertRegex(result.stderr, "found no runs .* LogLevelMax=")

    def test_watchdog(self):
        self.expect(self.start(PUPPET, "loop hang", WatchdogSec="300ms"), verdict="watchdog")

    def test_oom(self):
        """The container has no memory controller, so this does what systemd-oomd would."""
        unit = self.plain()
        os.setxattr(f"/sys/fs/cgroup{unit.show('ControlGroup')}", "user.oomd_ooms", b"1")
        self.expect(self.kill(unit, signal.SIGKILL), verdict="oom")

    def test_clean_with_hooks(self):
        unit = self.start(PUPPET, "stop second", "stop first optional fail=oops").do("stop")
        found = self.expect(unit, verdict="clean", trigger="stop", reason="signal", culprit=None)
        self.assertEqual(
            [(hook["name"], hook["outcome"], hook["error"]) for hook in found["hooks"]],
            [("first", "failed", "oops"), ("second", "clean", None)])
        self.assertEqual(found["sender"]["command"], "systemd")

    def test_the_service_stops_itself(self):
        self.expect(self.start(PUPPET, "loop stop=done"),
                    verdict="clean", trigger="self", reason="requested")

    def test_a_signal_from_outside_names_its_sender(self):
        found = self.expect(self.kill(self.start(PUPPET), signal.SIGTERM), trigger="outside")
        self.assertEqual(found["sender"]["pid"], os.getpid())

    def test_a_failed_start(self):
        unit = Unit(self, PUPPET, "start open fail=busy", user=self.user).do("start", check=False)
        self.expect(unit, verdict="failed", trigger="self", reason="start-failed", culprit="open")

    def test_a_failed_hook(self):
        self.expect(self.start(PUPPET, "stop flush fail=full").do("stop"),
                    verdict="failed", culprit="flush", error="full", exit_status=1)

    def test_a_hook_that_times_out(self):
        self.expect(self.start(PUPPET, "stop flush thread timeout=50ms await-cancel").do("stop"),
                    verdict="timeout", culprit="flush")

    def test_forced(self):
        unit = self.start(PUPPET, f"main set-signal={int(signal.SIGINT)}:stop-then-force",
                          "stop flush hang")
        pid = int(unit.show("MainPID"))
        os.kill(pid, signal.SIGINT)
        until(lambda: unit.records("hook-began"), "the hook to begin")
        # Sooner than 250 ms, it would count as the same Ctrl-C. The library's clock leaves out
        # stalls, and by that clock the status takes as long to change.
        unit.wait_for("StatusText", "Stopping: flush")
        os.kill(pid, signal.SIGINT)
        self.expect(unit, verdict="forced", culprit="flush", exit_status=130)

    def test_killed_or_crashed_in_a_hook(self):
        for number, verdict in ((signal.SIGKILL, "killed"), (signal.SIGABRT, "crashed")):
            unit = self.stop_until_hook_begins(self.start(PUPPET, "stop flush hang"))
            self.assertEqual([self.runs(unit)[0][key] for key in ("verdict", "culprit")],
                             ["stopping", "flush"])
            found = self.expect(self.kill(unit, number), verdict=verdict, culprit="flush")
            self.assertEqual(found["hooks"][0]["outcome"], "unfinished")

    def test_leaving_in_the_middle_of_the_cleanup_is_not_clean(self):
        unit = self.stop_until_hook_begins(self.start(PUPPET, "stop flush hang"))
        self.expect(self.kill(unit, signal.SIGVTALRM), verdict="killed")
        unit = self.start(PUPPET, "stop flush hang", SuccessExitStatus="SIGVTALRM")
        self.stop_until_hook_begins(unit)
        self.expect(self.kill(unit, signal.SIGVTALRM), verdict="unknown")

    def test_a_command_before_the_service_does_not_give_the_verdict(self):
        unit = self.start(PUPPET, ExecStartPre=f'-{PUPPET} "loop error=no"').do("stop")
        self.expect(unit, verdict="clean", reason="signal")

    def test_records_in_the_units_name_from_others_count_for_nothing(self):
        unit = self.start(PUPPET)
        invocation = unit.show("InvocationID")
        message = f"MESSAGE={unit.name}: Killing process 5 (a) with signal SIGKILL."
        names = "".join(f"{prefix}UNIT={unit.name}\n{prefix}INVOCATION_ID={invocation}\n"
                        for prefix in ("", "USER_", "GRACEWELL_"))
        for fields in (f"MESSAGE_ID={IDS['success']}\n_PID=1",
                       f"MESSAGE_ID={IDS['failure']}\nUNIT_RESULT=watchdog",
                       "GRACEWELL_FORMAT=1\nGRACEWELL_EVENT=exit\nGRACEWELL_OUTCOME=forced",
                       "GRACEWELL_FORMAT=1\nGRACEWELL_EVENT=ready\nGRACEWELL_PREDECESSOR_PID=5",
                       "CODE_FUNC=log_kill\n_PID=1"):
            for prefix in ([], AS_USER):
                run(*prefix, "logger", "--journald", input=f"{message}\n{names}{fields}\n")
        self.assertEqual(len(manager.journal(message)), 10)
        self.expect(unit.do("stop"), verdict="clean", trigger="stop")


class System(Ends, unittest.TestCase):
    def test_very_short_runs(self):
        unit = Unit(self, PUPPET, "stop flush fail=full")
        for _ in range(20):
            unit.do("restart")
        found = self.runs(unit.do("stop"))
        self.assertEqual([(each["verdict"], each["culprit"]) for each in found],
                         20 * [("failed", "flush")])

    def test_a_scope(self):
        scope = Process(self, "systemd-run", "--scope", "-u", "session-7", "-pTimeoutStopSec=100ms",
                        "sh", "-c", "trap '' TERM; echo up; exec sleep infinity", notify=False)
        scope.out.wait_for("up")
        self.assertEqual(journals.runs("session-7.scope")[0]["verdict"], "running")
        run("systemctl", "stop", "session-7.scope")
        self.assertRegex(journals.audit().stdout, r"session-7.scope .* timeout .*TimeoutStopSec")

    def test_a_busy_mount(self):
        Path("/run/systemd/system/run-data.mount").write_text(
            "[Unit]\nDefaultDependencies=no\n[Mount]\nWhat=tmpfs\nType=tmpfs\nWhere=/run/data\n")
        run("systemctl", "start", "run-data.mount")
        with open("/run/data/file", "w"):
            run("systemctl", "stop", "run-data.mount", check=False)
        self.assertRegex(journals.audit("--last", "/run/data").stdout, "the stop failed, status 32")
        run("systemctl", "stop", "run-data.mount")
        self.assertEqual([found["verdict"] for found in journals.runs("/run/data")],
                         ["failed", "clean"])

    def test_a_start_whose_condition_is_unmet_is_no_run(self):
        unit = self.plain().do("stop")
        self.add_to_unit_section(unit, "ConditionPathExists=/nowhere")
        since = f"--since=@{time.time_ns() // 1000}us"
        unit.do("start")
        last_line = manager.journal("-n1", "-u", unit.name)[0]
        self.assertIn("skipped", last_line["MESSAGE"])
        self.assertEqual(journals.runs("--file", "-", input=json.dumps(last_line)), [])
        self.assertEqual(journals.runs(since, unit.name), [])

    if manager.version() >= 254:
        def test_restart_mode_direct(self):
            unit = self.start(PUPPET, "stop flush hang", Restart="on-failure", RestartSec=0,
                              RestartMode="direct", SuccessExitStatus="SIGVTALRM")
            self.kill(unit, signal.SIGKILL).wait_for("NRestarts", "1")
            unit.wait_for("SubState", "running")
            self.assertEqual([found["verdict"] for found in self.runs(unit)], ["killed", "running"])
            self.kill(self.stop_until_hook_begins(unit), signal.SIGVTALRM).result()
            self.assertEqual([self.runs(unit)[1][key] for key in ("verdict", "culprit")],
                             ["unknown", "flush"])

    def test_the_last_log_lines_from_the_journal_and_from_an_export(self):
        unit = self.start("sh", "-c", "seq 20; systemd-notify --ready; exec sleep infinity",
                          NotifyAccess="all")
        until(lambda: "20" in unit.messages(), "the last line")
        text = journals.audit("--last", unit.do("stop").name).stdout
        self.assertRegex(text, r"LAST LOG LINES\n.*: 11\n(.*\n){8}.*: 20\n$")
        for form in ("export", "json"):
            with subprocess.Popen(["journalctl", "-o", form], stdout=subprocess.PIPE) as saved:
                result = journals.audit("--last", unit.name, "--file", "-", stdin=saved.stdout)
            self.assertEqual(result.stdout, text)

    def test_follow(self):
        unit = self.plain().do("restart")
        follower = Process(self, journals.GRACEWELL, "audit", "-f", "--json", "-n1", unit.name)
        self.assertEqual(json.loads(follower.out.wait_for("{"))["verdict"], "running")
        unit.do("restart")
        self.assertEqual(json.loads(follower.out.wait_for("{"))["trigger"], "restart")
        run("journalctl", "--rotate")
        self.kill(unit, signal.SIGSEGV)
        self.assertEqual(json.loads(follower.out.wait_for("{"))["verdict"], "crashed")

    def test_a_service_that_has_used_up_its_rate_limit(self):
        unit = self.start("sh", "-c", f"seq 200; exec {PUPPET}", LogRateLimitIntervalSec="1h",
                          LogRateLimitBurst=10).do("stop")
        self.assertEqual(unit.records("exit"), [])
        self.expect(unit, verdict="clean", trigger="stop", reason="signal")

    def test_suppressed_messages(self):
        unit = self.start("sh", "-c", "while echo chatter; do sleep 0.001; done", Type="exec",
                          LogRateLimitIntervalSec="200ms", LogRateLimitBurst=1)
        until(lambda: self.runs(unit)[0]["suppressed"], "journald to own up")
        self.assertRegex(journals.audit(unit.name).stderr, rf"suppressed \d+ .* {unit.name}")

    def test_records_that_journald_has_yet_to_write_are_awaited(self):
        unit = self.plain()
        journald = int(run("systemctl", "show", "--value", "-p", "MainPID", "systemd-journald"))
        os.kill(journald, signal.SIGSTOP)
        unit.do("stop")
        threading.Timer(0.1, os.kill, (journald, signal.SIGCONT)).start()
        self.assertEqual([found["verdict"] for found in self.runs(unit)], ["clean"])

    def test_an_alias(self):
        unit = self.plain().do("stop")
        Path("/etc/systemd/system/nickname.service").symlink_to(f"/run/systemd/system/{unit.name}")
        self.assertEqual(journals.runs("nickname"), self.runs(unit))

    def test_no_permission(self):
        result = journals.audit("--check", prefix=AS_USER)
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, "no permission .* systemd-journal")

    def test_a_namespace(self):
        other = self.plain().do("stop")
        unit = self.start(PUPPET, "stop flush fail=full", LogNamespace="shop")
        # The first record starts the namespace's journald, which must still find the sender.
        run("journalctl", "--namespace=shop", "--sync")
        unit.do("stop")
        run("journalctl", "--namespace=shop", "--sync")
        self.expect(unit, verdict="failed", culprit="flush")
        for namespace, count in (("shop", 1), ("+shop", 2), ("*", 2)):
            found = journals.runs("--namespace", namespace, other.name, unit.name)
            self.assertEqual((len(found), found[-1]["culprit"]), (count, "flush"))


class User(Ends, unittest.TestCase):
    user = True

    def test_a_user_sees_their_own_runs_in_their_own_files(self):
        Path("/var/log/journal").mkdir(parents=True, exist_ok=True)
        Path("/run/systemd/journald.conf.d").mkdir()
        Path("/run/systemd/journald.conf.d/a.conf").write_text("[Journal]\nStorage=persistent\n")
        run("systemctl", "restart", "systemd-journald")
        run("journalctl", "--flush")
        unit = self.start(PUPPET).do("stop")
        run("journalctl", "--sync")
        for path in Path("/var/log/journal").glob("*/user-1000.journal"):
            os.chown(path, 1000, -1)
        result = journals.audit("--user", "--check", unit.name, prefix=AS_USER)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(journals.runs("--user", unit.name), [])
        self.assertEqual(journals.runs(unit.name), [])


class WhenTheSystemGoesDown(unittest.TestCase):
    """It sorts last, as it leaves no service running."""

    def test_shutdown(self):
        unit = Unit(self, PUPPET).do("start").do("stop").do("start")
        run("systemctl", "start", "shutdown.target")
        self.assertEqual([(each["trigger"], each["verdict"]) for each in journals.runs(unit.name)],
                         [("stop", "clean"), ("shutdown", "clean")])


if __name__ == "__main__":
    manager.main()
