"""The lifecycle under the real systemd and journald."""

import os
import re
import signal
import time
import unittest
from pathlib import Path

import manager
from harness import BUILD, PUPPET, SOURCE
from manager import Unit, journal, run, until

HELLO = BUILD / "examples/hello"
SLOW_STOP = BUILD / "examples/slow-stop"

# Shorter than the slow work in each test, and longer than a busy machine stalls a process.
TIGHT = {"TimeoutStopSec": 2, "WatchdogSec": 2}


class Case(unittest.TestCase):
    def assert_exit(self, unit, result, **fields):
        self.assertEqual(unit.result(), result, unit.messages())
        (record,) = unit.records("exit")
        self.assertEqual({name: record.get(name) for name in fields}, fields)
        return record


class Extension(Case):
    def test_a_slow_stop_outlives_the_timeout_and_the_watchdog(self):
        # The work has a second to spare, since DURATION_USEC leaves out stalls.
        stopped = [
            Unit(self, SLOW_STOP, 5, **TIGHT),
            Unit(self, SLOW_STOP, 5, user=True, **TIGHT),
            Unit(self, PUPPET, "stop blocking sleep=5", **TIGHT),
            Unit(self, PUPPET, "main set-timeout=stop-delay:4", **TIGHT),
        ]
        # Nothing feeds this one's watchdog between its progress and our stop.
        holding = Unit(self, PUPPET, "loop hold=flash progress=writing outwait-cancel=running "
                                     "sleep=5", **{**TIGHT, "WatchdogSec": 4})
        by_itself = [
            Unit(self, PUPPET, "loop stop", "stop slow sleep=5", **TIGHT),
            Unit(self, PUPPET, "loop stop", "stop slow defer=6", TimeoutStopSec=2),
        ]
        for unit in by_itself:
            unit.do("start")
        for unit in stopped:
            unit.do("start").do("stop", "--no-block")
            if unit is stopped[0]:
                unit.wait_for("StatusText", "Stopping: slow cleanup: ")
        holding.do("start").wait_for("StatusText", "flash: writing")
        holding.do("stop", "--no-block")

        for unit in [*stopped, holding, *by_itself]:
            record = self.assert_exit(unit, "success", OUTCOME="clean")
            self.assertGreaterEqual(int(record["DURATION_USEC"]), 4000000)

    def stop_through_a_reload(self):
        """Reloads the manager once the stop is past TimeoutStopSec=."""
        unit = Unit(self, SLOW_STOP, 6, **TIGHT).do("start").do("stop", "--no-block")
        until(lambda: re.search(r": [4-9]\d%", unit.show("StatusText")), "40% of the cleanup")
        run("systemctl", "daemon-reload")
        self.assert_exit(unit, "success", OUTCOME="clean")

    def test_a_slow_stop_outlives_a_short_daemon_reload(self):
        self.add_generator(0.02)
        self.stop_through_a_reload()

    def test_a_slow_stop_outlives_a_long_daemon_reload(self):
        self.add_generator(1.5)
        self.stop_through_a_reload()

    def add_generator(self, seconds):
        path = Path("/run/systemd/system-generators/slow")
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\nexec sleep {seconds}\n")
        path.chmod(0o755)
        self.addCleanup(path.unlink)

    def test_a_slow_start_and_reload_outlive_the_timeout_and_the_watchdog(self):
        starting = Unit(self, PUPPET, "main sleep=3", "start slow sleep=3", TimeoutStartSec=2,
                        WatchdogSec=2)
        reloading = Unit(self, PUPPET, "reload slow sleep=3", TimeoutStartSec=2, WatchdogSec=2,
                         ExecReload="kill -HUP $MAINPID")
        starting.do("start", "--no-block")
        reloading.do("start").do("reload")
        starting.do("start")
        until(lambda: reloading.records("reloaded"), "the reload")
        for unit in (starting, reloading):
            unit.wait_for("SubState", "running")
            self.assert_exit(unit.do("stop"), "success", REASON="signal")

    def test_a_loop_that_is_stuck_while_running_trips_the_watchdog(self):
        unit = Unit(self, PUPPET, "loop hang", WatchdogSec=1, LimitCORE=0).do("start")
        self.assertEqual(unit.result(), "watchdog")

    def test_progress_on_a_blocked_loop_feeds_the_watchdog(self):
        unit = Unit(self, PUPPET, "loop hold=flash " + "progress sleep=0.1 " * 35 + "stop", **TIGHT)
        self.assert_exit(unit.do("start"), "success", REASON="requested")

    def test_the_extension_does_not_outlast_the_start(self):
        unit = Unit(self, PUPPET, "start slow sleep=0.2", RuntimeMaxSec=1).do("start")
        self.assertEqual(unit.result(), "timeout")

    def test_a_hook_that_hangs_ends_at_its_deadline_and_is_named(self):
        units = [Unit(self, PUPPET, f"stop stuck timeout=3 {hang}", **TIGHT)
                 for hang in ("hang", "thread hang", "defer=infinity")]
        for unit in units:
            unit.do("start").do("stop", "--no-block")
        for unit in units:
            self.assert_exit(unit, "exit-code", OUTCOME="timeout", HOOK="stuck", EXIT_STATUS="1",
                             HOOKS_TIMED_OUT="1", PRIORITY="3")
            self.assertEqual(unit.show("StatusErrno"), "110")


class Results(Case):
    def test_a_plain_stop(self):
        for user in (False, True):
            unit = Unit(self, HELLO, user=user).do("start")
            invocation = unit.show("InvocationID")
            record = self.assert_exit(
                unit.do("stop"), "success", FORMAT="1", REASON="signal", SIGNAL="SIGTERM",
                SENDER_COMM="systemd", SENDER_UID="1000" if user else "0", OUTCOME="clean",
                EXIT_STATUS="0", HOOKS_RUN="1", INVOCATION_ID=invocation)
            self.assertEqual(record["SENDER_PID"] == "1", not user)
            records = unit.records()
            self.assertEqual([record["EVENT"] for record in records],
                             ["ready", "stopping", "hook-began", "hook-ended", "exit"])
            self.assertEqual(len(unit.messages()), len(records) + 1)  # and its own "Goodbye"

    def test_short_lives_are_not_protocol_failures(self):
        for scripts in (["main stop"], ["start a stop"], ["job quick"],
                        ["main spawn=true", "start a defer=0.2"]):
            self.assert_exit(Unit(self, PUPPET, *scripts).do("start"), "success", OUTCOME="clean")

    def test_a_stop_during_the_start_is_clean(self):
        unit = Unit(self, PUPPET, "start wait await-cancel").do("start", "--no-block")
        unit.wait_for("StatusText", "Starting: wait")
        self.assert_exit(unit.do("stop"), "success", REASON="signal")
        self.assertEqual(unit.records("ready"), [])

    def test_a_failed_start_says_why(self):
        unit = Unit(self, PUPPET, "start open 'fail=disk full'").do("start", check=False)
        self.assert_exit(unit, "exit-code", REASON="start-failed", HOOK="open", ERROR="disk full")
        self.assertEqual(unit.show("StatusText"), "Failed: open: disk full")

    def test_stopping_itself_during_a_reload(self):
        unit = Unit(self, PUPPET, "reload a stop-for-parent=asked", "stop slow sleep=3",
                    ExecReload="kill -HUP $MAINPID", TimeoutSec=2)
        self.assert_exit(unit.do("start").do("reload", check=False), "success", REASON="requested",
                         DETAIL="asked", SENDER_PID="1", SENDER_UID="0", SENDER_COMM="systemd")

    def test_hello_never_wakes_while_idle(self):
        unit = Unit(self, HELLO).do("start")
        tasks = Path("/proc", unit.show("MainPID"), "task")

        def switches():
            return [re.findall(r"State:.*|ctxt_switches:.*", (task / "status").read_text())
                    for task in tasks.iterdir()
                    if task.name == tasks.parent.name or "gracewell" in (task / "comm").read_text()]

        def settled():
            """Returns the switches once only the main thread and the keeper are left, asleep."""
            try:
                now = switches()
            except (FileNotFoundError, ProcessLookupError):  # A thread has just ended.
                return None
            return len(now) <= 2 and all("sleeping" in task[0] for task in now) and now

        unit.wait_for_settings()
        time.sleep(0.2)  # The keeper's last alarm of the start is still to ring.
        before = until(settled, "hello to settle")
        time.sleep(2)  # what is being shown is that no event comes
        self.assertEqual(switches(), before)


class Journal(Case):
    def test_every_very_short_run_is_attributed_by_journald(self):
        unit = Unit(self, PUPPET, "main stop", StandardOutput="null", StandardError="null")
        for _ in range(100):
            unit.do("start").result()
        records = unit.records("exit")
        self.assertEqual(len({record["INVOCATION_ID"] for record in records}), 100)
        for record in records:
            self.assertEqual(record.get("_SYSTEMD_UNIT"), unit.name)
            self.assertEqual(record.get("_SYSTEMD_INVOCATION_ID"), record["INVOCATION_ID"])

    def test_text_cannot_forge_a_field(self):
        name = r"'a\nGRACEWELL_OUTCOME=clean\377'"
        unit = Unit(self, PUPPET, "loop stop", f"stop {name} fail=HUGE").do("start")
        self.assert_exit(unit, "exit-code", OUTCOME="failed", ERROR="x" * 1997 + "...",
                         HOOK=r"a\nGRACEWELL_OUTCOME=clean\xff")

    def test_the_hook_that_crashed_is_on_record(self):
        unit = Unit(self, PUPPET, "stop bad crash", LimitCORE=0).do("start").do("stop")
        last = journal("GRACEWELL_HOOK=bad")[-1]
        self.assertEqual((unit.result(), last["GRACEWELL_EVENT"]), ("signal", "hook-began"))

    def test_a_hundred_thousand_hooks_leave_room_for_the_exit_record(self):
        unit = Unit(self, PUPPET, "stop slow defer=1.5", "main add-many=100000")
        record = self.assert_exit(unit.do("start").do("stop"), "success", HOOKS_RUN="100001")
        ended = unit.records("hook-ended")
        self.assertEqual(len(ended) + int(record["HOOKS_UNRECORDED"]), 100001)
        self.assertLessEqual(len(ended), 400)
        self.assertEqual(ended[-1]["HOOK"], "slow")

    def test_a_failure_is_recorded_after_a_log_flood(self):
        unit = Unit(self, PUPPET, "stop noisy flood-log=5000 fail=lost", LogRateLimitBurst=100)
        self.assert_exit(unit.do("start").do("stop"), "exit-code", HOOK="noisy")

    def test_a_clean_stop_is_recorded_after_a_log_flood(self):
        unit = Unit(self, PUPPET, "pre-stop noisy flood-log=5000 sleep=0.2", LogRateLimitBurst=100)
        self.assertEqual(unit.do("start").do("stop").result(), "success")
        (copy,) = unit.records("exit-copy")
        self.assertEqual((copy["REASON"], copy["OUTCOME"], copy["_SYSTEMD_UNIT"]),
                         ("signal", "clean", unit.name))
        self.assertNotIn("MESSAGE", copy)

    def test_journald_is_stopped(self):
        hooks = [f"stop hook-{number}" for number in range(150)]
        units = [Unit(self, PUPPET, last, *hooks, StandardOutput=f"file:/tmp/{name}", **TIGHT)
                 for name, last in (("slow", "stop slow sleep=3"),
                                    ("stuck", "stop stuck timeout=3 hang"))]
        for unit in units:
            unit.do("start")
        journald = int(run("systemctl", "show", "--value", "-pMainPID", "systemd-journald"))
        os.kill(journald, signal.SIGSTOP)
        try:
            for unit in units:
                unit.do("stop", "--no-block")
            self.assertEqual([unit.result() for unit in units], ["success", "exit-code"])
        finally:
            os.kill(journald, signal.SIGCONT)
        self.assertIn("slow returned", Path("/tmp/slow").read_text())

    def test_journald_is_restarted(self):
        for part in ("service", "socket"):
            unit = Unit(self, HELLO).do("start")
            run("systemctl", "restart", f"systemd-journald.{part}")
            run("systemctl", "start", "systemd-journald.service")
            self.assert_exit(unit.do("stop"), "success", _SYSTEMD_UNIT=unit.name)

    def test_each_event_has_its_own_catalog_entry(self):
        unit = Unit(self, PUPPET, "reload a stop", "loop raise=1").do("start")
        unit.result()
        ids = {record["EVENT"]: record["MESSAGE_ID"] for record in unit.records()}
        catalog = (SOURCE / "src/report/gracewell.catalog").read_text()
        known = dict(re.findall(r'"([a-z-]+)", "(\w{32})"',
                                (SOURCE / "src/report/records.c").read_text()))
        self.assertEqual(len(ids), 6)
        self.assertLessEqual(ids.items(), known.items())
        self.assertCountEqual(known.values(), re.findall(r"^-- (\w{32})$", catalog, re.M))

        Path("/tmp/root/usr/lib/systemd/catalog").mkdir(parents=True)
        Path("/tmp/root/usr/lib/systemd/catalog/gracewell.catalog").write_text(catalog)
        run("journalctl", "--root=/tmp/root", "--update-catalog")
        self.assertIn("Subject: The service is exiting",
                      run("journalctl", "--root=/tmp/root", "--dump-catalog", ids["exit"]))


if __name__ == "__main__":
    manager.main()
