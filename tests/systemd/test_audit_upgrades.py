"""`gracewell audit` on real upgrades."""

import os
import signal

import journals
import manager
import upgrading


class Upgrades(upgrading.Case):
    def by_pid(self, unit, *keys):
        return {found["pid"]: tuple(found[key] for key in keys)
                for found in journals.runs(unit.name)}

    def check(self, unit):
        return journals.audit("--check", unit.name).returncode

    def test_each_instance_is_a_run(self):
        unit = self.start()
        first, draining = self.main_pid(unit), self.director.halt("drain")
        second = self.main_pid(unit.do("reload"))
        draining.wait()
        self.assertEqual(self.by_pid(unit, "verdict", "culprit"),
                         {first: ("stopping", "finish"), second: ("running", None)})
        self.assertEqual(self.check(unit), 0)
        draining.release()
        self.wait_until_gone(first)
        third = self.upgrade(unit)
        self.assertEqual(self.by_pid(unit.do("stop"), "verdict", "trigger", "predecessor_pid"),
                         {first: ("clean", "upgrade", None), second: ("clean", "upgrade", first),
                          third: ("clean", "stop", second)})

    def test_a_failed_upgrade_shows_with_its_error(self):
        unit = self.start()
        self.director.script("start", "fail=broken")
        self.assertEqual(self.reload(unit), 1)
        found = self.by_pid(unit, "verdict", "culprit", "error")
        self.assertRegex(found.pop(self.main_pid(unit))[1], "^upgrade failed: .*broken")
        self.assertEqual([*found.values()], [("failed", "open", "broken")])
        self.assertEqual(self.check(unit), 1)

    def test_a_successor_that_crashes_before_it_is_ready(self):
        unit = self.start()
        starting = self.director.halt("start")
        reload = self.begin("systemctl", "reload", unit.name)
        successor = starting.wait()
        manager.run("journalctl", "--sync")  # journald finds no unit for a sender that has gone.
        os.kill(successor, signal.SIGSEGV)
        self.assertEqual(self.finish(reload)[0], 1)
        self.assertEqual(self.by_pid(unit.do("stop"), "verdict", "culprit")[successor],
                         ("failed", "open"))

    def test_a_predecessor_that_is_killed_while_it_drains(self):
        unit = self.start()
        draining = self.director.halt("drain")
        unit.do("reload")
        os.kill(first := draining.wait(), signal.SIGKILL)
        self.wait_until_gone(first)
        self.assertEqual(self.by_pid(unit.do("stop"), "verdict", "culprit")[first],
                         ("unknown", "finish"))


if __name__ == "__main__":
    manager.main()
