"""Reloading through the manager: Type=notify-reload from systemd 253, and ExecReload= before."""

import unittest

import manager
from harness import PUPPET
from manager import Unit


class Reload(unittest.TestCase):
    def outcomes(self, unit):
        return [record["OUTCOME"] for record in unit.records("reloaded")]

    def assert_stops_cleanly(self, unit, pid):
        self.assertEqual((unit.show("ActiveState"), unit.show("MainPID")), ("active", pid))
        self.assertEqual(unit.do("stop").result(), "success")

    def test_exec_reload_runs_the_hooks(self):
        unit = Unit(self, PUPPET, "reload config", ExecReload="kill -HUP $MAINPID").do("start")
        pid = unit.show("MainPID")
        unit.do("reload")
        self.assertEqual(manager.until(lambda: self.outcomes(unit), "the reload"), ["clean"])
        unit.wait_for("SubState", "running")
        self.assert_stops_cleanly(unit, pid)

    if manager.version() >= 253:
        def start(self, *scripts, **settings):
            unit = Unit(self, PUPPET, *scripts, Type="notify-reload", **settings).do("start")
            return unit, unit.show("MainPID")

        def test_systemctl_waits_for_each_reload(self):
            unit, pid = self.start("reload config sleep=0.2")
            for count in range(1, 4):
                unit.do("reload")
                self.assertEqual(unit.messages().count("config returned"), count)
            self.assert_stops_cleanly(unit, pid)

        def test_a_slow_reload_outlives_the_start_timeout(self):
            unit, pid = self.start("reload config sleep=3", TimeoutStartSec=2,
                                   Environment="GRACEWELL_HOOK_TIMEOUT=1min")
            unit.do("reload")
            self.assertEqual(unit.show("ReloadResult"), "success")
            self.assertIn("config returned", unit.messages())
            self.assert_stops_cleanly(unit, pid)

        def test_a_failed_reload_ends_the_wait_and_the_service_goes_on(self):
            unit, pid = self.start("reload config fail=typo")
            unit.do("reload")
            self.assertEqual(manager.until(lambda: self.outcomes(unit), "the reload"), ["failed"])
            self.assert_stops_cleanly(unit, pid)

        def test_a_stop_during_a_reload_is_clean(self):
            unit, _ = self.start("reload config outwait-cancel", "stop flush")
            unit.do("reload", "--no-block").wait_for("SubState", "reload-notify")
            self.assertEqual(unit.do("stop").result(), "success")
            self.assertIn("flush returned", unit.messages())


if __name__ == "__main__":
    manager.main()
