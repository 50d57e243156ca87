"""Spawned children under the real systemd."""

import shlex
import unittest

import manager
from harness import BUILD
from manager import Unit, until

PUPPET = BUILD / "tests/support/service-puppet"

WORKER = shlex.quote("trap '' TERM; trap 'sleep 0.1; echo saved; exit' INT; echo up\n"
                     "while :; do sleep 0.02; done")


class Children(unittest.TestCase):
    def running(self, **settings):
        unit = Unit(self, PUPPET, f"child plain 2 {WORKER}", "pre-stop save", "stop cleanup",
                    **settings).do("start")
        until(lambda: "up" in unit.messages(), "the worker")
        return unit

    def events(self, unit):
        return [line for line in unit.messages() if line in ("save", "saved", "cleanup")]

    def test_a_child_is_stopped_in_its_turn_and_with_its_signal(self):
        unit = self.running(KillMode="mixed")
        self.assertEqual(unit.do("stop").result(), "success")
        self.assertEqual(self.events(unit), ["save", "saved", "cleanup"])
        self.assertEqual(unit.records("warning"), [])

    def test_the_default_kill_mode_is_warned_of(self):
        unit = self.running()
        warnings = until(lambda: unit.records("warning"), "a warning")
        self.assertIn("KillMode=", warnings[0]["MESSAGE"])

    def test_a_helper_that_the_default_kill_mode_cuts_short_is_named(self):
        unit = Unit(self, PUPPET, "helper 'exec sleep 600'", "worker 'exec sleep 600'").do("start")
        until(lambda: unit.records("warning"), "the unit's settings to be known")
        self.assertRegex(unit.do("stop").records("warning")[-1]["MESSAGE"],
                         "sh was stopped before it had finished.*KillMode=mixed")

    def test_a_child_of_a_program_that_crashes_gets_the_units_time_to_save(self):
        unit = self.running().do("kill", "--kill-whom=main", "--signal=KILL")
        self.assertEqual(unit.result(), "signal")
        self.assertEqual(self.events(unit), ["saved"])


if __name__ == "__main__":
    manager.main()
