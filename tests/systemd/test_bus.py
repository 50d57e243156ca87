"""The shipped D-Bus unit, activated through a real user manager."""

import sys
import unittest
from pathlib import Path

import bus
import manager
import test_units
from harness import BUILD
from manager import AS_USER, run, until

FOLDER = Path("/run/user/1000")
UNITS = Path("/run/systemd/user")
UNIT = "gracewell-bus-service.service"
SYSTEMCTL = [*AS_USER, "systemctl", "--user"]


class Activation(unittest.TestCase):
    def start_bus(self):
        (FOLDER / "config").write_text(bus.CONFIG.format(folder=FOLDER))
        activation = f"{bus.ECHO}.service"
        (FOLDER / activation).write_text((BUILD / "units/user" / activation).read_text())
        (UNITS / "dbus.socket").write_text("[Socket]\nListenStream=%t/bus\n")
        (UNITS / "dbus.service").write_text(
            "[Service]\nExecStart=dbus-daemon --config-file=%t/config --address=systemd: --nofork"
            " --systemd-activation\n")
        run(*SYSTEMCTL, "daemon-reload")
        run(*SYSTEMCTL, "start", "dbus.socket", "dbus.service")

    def test_idle_exit_under_continual_activation_loses_no_call(self):
        run("systemctl", "start", "user@1000.service")
        test_units.install("user")
        test_units.Units.relax_for_sanitizers(self, "user", UNIT, SYSTEMCTL)
        (UNITS / UNIT).write_text((UNITS / UNIT).read_text().replace(
            " 30s\n", " 3ms\nEnvironment=GRACEWELL_STOP_DELAY=0\n"))
        self.start_bus()

        run(*AS_USER, sys.executable, bus.__file__, f"unix:path={FOLDER}/bus", 200, 0.003)
        until(lambda: "inactive" in run(*SYSTEMCTL, "is-active", UNIT, check=False), UNIT)
        exits = manager.journal(f"GRACEWELL_UNIT={UNIT}", "GRACEWELL_EVENT=exit")
        print(f"# {len(exits)} instances")
        self.assertGreater(len(exits), 10)
        self.assertEqual({(record["GRACEWELL_REASON"], record["GRACEWELL_OUTCOME"])
                          for record in exits}, {("idle", "clean")})


if __name__ == "__main__":
    manager.main()
