"""Work that outlasts the library's 90 s default, in units that grant it, all at once."""

import subprocess
import unittest

import manager
from harness import PUPPET
from manager import Unit, until

LONG = "sleep=93"


class LongWaits(unittest.TestCase):
    def test_what_the_unit_grants_is_never_cut(self):
        generous = {"TimeoutStopSec": "10min", "KillMode": "mixed"}
        cut_off = {"InaccessiblePaths": "-/run/dbus /run/systemd/private"}
        starting = [Unit(self, PUPPET, f"start load {LONG}", TimeoutStartSec="infinity", **more)
                    for more in ({}, cut_off)]
        stopping = [
            Unit(self, PUPPET, f"stop flush {LONG}", **generous),
            Unit(self, PUPPET, f"stop flush thread {LONG}", **generous),
            Unit(self, PUPPET, f"stop flush {LONG}", Type="simple", **generous),
            Unit(self, PUPPET, f"stop flush {LONG}", user=True, **generous),
            Unit(self, PUPPET, f"stop flush {LONG}", **generous, **cut_off),
        ]
        stuck = Unit(self, PUPPET, "stop later", "stop stuck thread hang", TimeoutStopSec=10,
                     **cut_off)
        for unit in starting:
            unit.do("start", "--no-block")
        for unit in [*stopping, stuck]:
            unit.do("start")
            until(lambda: unit.records("ready"), "READY")
            unit.do("stop", "--no-block")

        subprocess.run(["systemctl", "stop", stopping[0].name], timeout=300, check=True)
        for unit in starting:
            unit.wait_for("SubState", "running")
        for unit in stopping:
            self.assertEqual(unit.result(), "success", unit.messages())
            self.assertIn("flush returned", unit.messages())

        # Where the manager cannot be asked, later hooks run, and the kill is left to it.
        self.assertEqual(stuck.result(), "timeout")
        self.assertIn("later returned", stuck.messages())
        self.assertEqual([record["HOOK"] for record in stuck.records("stuck")], ["stuck"])


if __name__ == "__main__":
    manager.main()
