"""The unit has the last word on timeouts and on the stop signal."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import manager
from harness import PUPPET
from manager import Unit, run, until

SAY_TIMEOUTS = ("reload say say-timeout=hook-timeout say-timeout=stop-timeout "
                "say-timeout=start-timeout say-timeout=drain-timeout")


class Case(unittest.TestCase):
    def write_script(self, text):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "start").write_text(f"#!/bin/sh\n{text}\n")
        (folder / "start").chmod(0o755)
        return folder / "start"

    def wait_for_answer(self, unit):
        """Waits until the program has heard from the manager, and returns its PID."""
        pid = until(lambda: unit.records("ready"), "READY")[-1]["_PID"]
        until(lambda: "gracewell-unit" not in run("ps", "-Lo", "comm=", pid), "the answer")
        return pid

    def read_timeouts(self, unit):
        run("kill", "-HUP", self.wait_for_answer(unit.do("start")))
        until(lambda: unit.records("reloaded"), "the reload")
        return dict(re.findall(r"^(\w+)-timeout is (.*)$", "\n".join(unit.messages()), re.M))


class Defaults(Case):
    def test_they_grow_to_what_the_unit_grants(self):
        for keywords in ({}, {"user": True}, {"User": "tester"}, {"Type": "simple"}):
            unit = Unit(self, PUPPET, SAY_TIMEOUTS, TimeoutStopSec="1h", TimeoutStartSec="infinity",
                        **keywords)
            self.assertEqual(self.read_timeouts(unit),
                             {"hook": "1h", "stop": "2h", "start": "infinity", "drain": "30s"})

    def test_a_short_timeout_does_not_shrink_them(self):
        self.assertEqual(self.read_timeouts(Unit(self, PUPPET, SAY_TIMEOUTS, TimeoutSec=5)),
                         {"hook": "1min 30s", "stop": "25min", "start": "25min", "drain": "30s"})

    def test_a_start_that_the_manager_does_not_time_has_no_default_limit(self):
        self.assertEqual(self.read_timeouts(Unit(self, PUPPET, SAY_TIMEOUTS, Type="exec"))["start"],
                         "infinity")

    def test_a_oneshot_job_has_its_start_timeout_to_save_in(self):
        unit = Unit(self, PUPPET, "job work", "stop save sleep=3 say-timeout=hook-timeout",
                    Type="oneshot")
        self.assertIn("hook-timeout is infinity", unit.do("start").messages())

    def test_a_value_that_was_set_wins(self):
        unit = Unit(self, PUPPET, SAY_TIMEOUTS, "main set-timeout=hook:7", TimeoutStopSec="1h",
                    Environment="GRACEWELL_STOP_TIMEOUT=1min")
        timeouts = self.read_timeouts(unit)
        self.assertEqual((timeouts["hook"], timeouts["stop"]), ("7s", "1min"))

    def test_the_program_behind_a_start_script_takes_them_and_a_cron_job_does_not(self):
        script = self.write_script('"$@"\nexit $?')
        cron = ["/usr/bin/python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
        for wrapper, expected in (([script], "1h"), (cron, "1min 30s")):
            unit = Unit(self, *wrapper, PUPPET, SAY_TIMEOUTS, Type="simple", TimeoutStopSec="1h")
            self.assertEqual(self.read_timeouts(unit)["hook"], expected)

    def test_a_start_script_is_known_under_each_shells_name(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("mksh", "ksh93"):
            shell = shutil.copy("/bin/dash", folder / name)
            unit = Unit(self, shell, "-c", '"$@"; exit', "-", PUPPET, SAY_TIMEOUTS, Type="simple",
                        TimeoutStopSec="1h")
            self.assertEqual(self.read_timeouts(unit)["hook"], "1h", name)

    def test_a_change_to_the_unit_counts_at_the_stop(self):
        unit = Unit(self, PUPPET, "stop a sleep=3 say-timeout=hook-timeout")
        self.wait_for_answer(unit.do("start"))
        folder = Path(f"/run/systemd/system/{unit.name}.d")
        folder.mkdir()
        (folder / "longer.conf").write_text("[Service]\nTimeoutStopSec=1h\n")
        run("systemctl", "daemon-reload")
        self.assertIn("hook-timeout is 1h", unit.do("stop").messages())


class IgnoredExtensions(Case):
    STUCK = ["thread hold=copy hang", "stop save"]

    def test_the_cleanup_fits_into_a_service_without_notify_access(self):
        unit = Unit(self, PUPPET, *self.STUCK, Type="simple", TimeoutStopSec=6, User="tester",
                    ProtectProc="invisible")
        unit.do("start")
        until(lambda: "holding" in unit.messages(), "the hold")
        self.assertEqual(unit.do("stop").result(), "exit-code")
        self.assertIn("save returned", unit.messages())
        self.assertRegex("\n".join(unit.messages()), "Stopped with status 1 .*: copy: ")

    def test_the_cleanup_fits_into_a_scope(self):
        output = Path(self.enterContext(tempfile.TemporaryDirectory()), "out")
        with output.open("w") as out, subprocess.Popen(
                ["systemd-run", "-q", "--scope", "--unit=app", "-pTimeoutStopSec=6", PUPPET,
                 *self.STUCK], stdout=out, stderr=out) as scope:
            until(lambda: "holding" in output.read_text(), "the hold")
            run("systemctl", "stop", "app.scope")
        self.assertEqual(scope.returncode, 1, output.read_text())
        self.assertIn("save returned", output.read_text())


class Signals(Case):
    def test_the_units_stop_signal_runs_the_cleanup(self):
        for name in ("SIGQUIT", "SIGUSR1", "SIGHUP"):
            unit = Unit(self, PUPPET, "stop save", "reload config", "main block-signal=3",
                        KillSignal=name)
            self.wait_for_answer(unit.do("start"))
            self.assertEqual(unit.do("stop").result(), "success")
            self.assertEqual(unit.records("exit")[0]["SIGNAL"], name)

    def test_a_kill_signal_of_sigcont_stops_nothing(self):
        unit = Unit(self, PUPPET, "reload config", KillSignal="SIGCONT",
                    ExecStop="kill $MAINPID")
        pid = self.wait_for_answer(unit.do("start"))
        run("kill", "-CONT", pid)
        run("kill", "-HUP", pid)
        until(lambda: unit.records("reloaded"), "the reload")
        self.assertEqual(unit.records("stopping"), [])

    def test_a_start_script_without_exec_is_one_warning(self):
        unit = Unit(self, self.write_script('"$@"\nexit $?'), PUPPET, "stop a sleep=0.2",
                    NotifyAccess="all", KillMode="mixed")
        (warning,) = unit.do("start").do("stop").records("warning")
        self.assertIn("exec", warning["MESSAGE"])

    def test_a_plain_unit_gets_no_warning(self):
        unit = Unit(self, PUPPET, "stop a sleep=0.2")
        self.wait_for_answer(unit.do("start"))
        self.assertEqual(unit.do("stop").records("warning"), [])


class Contact(Case):
    def test_a_chroot_loses_neither_the_manager_nor_the_journal(self):
        empty = self.enterContext(tempfile.TemporaryDirectory())
        unit = Unit(self, PUPPET, f"start jail chroot={empty}", "stop slow sleep=3",
                    TimeoutStartSec=10, TimeoutStopSec=2, WatchdogSec=2)
        self.assertEqual(unit.do("start").do("stop").result(), "success")
        self.assertEqual(unit.records("exit")[0]["OUTCOME"], "clean")

    def test_a_hang_after_run_is_recorded_and_holds_the_manager_only_briefly(self):
        unit = Unit(self, PUPPET, "after hang", TimeoutStopSec=2)
        self.wait_for_answer(unit.do("start"))
        self.assertEqual(unit.do("stop").result(), "timeout")
        events = [record["EVENT"] for record in unit.records()]
        self.assertEqual(events[-2:], ["exit", "exit-stuck"])
        stopping, stopped = (int(unit.show(f"{name}TimestampMonotonic"))
                             for name in ("ActiveExit", "InactiveEnter"))
        self.assertLess(stopped - stopping, 30e6)


if __name__ == "__main__":
    manager.main()
