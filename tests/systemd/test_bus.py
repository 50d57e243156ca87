"""D-Bus services under the real systemd, on each bus daemon that is installed."""

import os
import signal
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bus
import manager
import test_units
from bus import ECHO
from harness import BUILD
from manager import AS_USER, Unit, run, until

PUPPET = BUILD / "tests/support/service-puppet"

# Set this to 27 for a call that outlasts the patience of other callers.
SLOW_CALL_SECONDS = float(os.environ.get("GRACEWELL_TEST_SLOW_CALL", 0.2))


class UserBus(unittest.TestCase):
    def test_the_shipped_unit_loses_no_call_as_it_exits_when_idle(self):
        unit, systemctl = "gracewell-bus-service.service", [*AS_USER, "systemctl", "--user"]
        run("systemctl", "start", "user@1000.service")
        test_units.install("user")
        test_units.Units.adjust(self, "user", unit)
        path = Path("/run/systemd/user", unit)
        path.write_text(path.read_text().replace(" 30s\n", " 3ms\n"))
        run(*AS_USER, "install", "-D", "-t", "/run/user/1000/dbus-1/services",
            BUILD / f"units/user/{ECHO}.service")

        for daemon in manager.BUSES:
            run(*AS_USER, sys.executable, bus.__file__, manager.start_bus(daemon, user=True), 80,
                0.003)
            until(lambda: "inactive" in run(*systemctl, "is-active", unit, check=False), unit)
        exits = manager.journal(f"GRACEWELL_UNIT={unit}", "GRACEWELL_EVENT=exit")
        print(f"# {len(exits)} instances")
        self.assertGreater(len(exits), 10)
        self.assertEqual({(record["GRACEWELL_REASON"], record["GRACEWELL_OUTCOME"])
                          for record in exits}, {("idle", "clean")})


class SystemBus(unittest.TestCase):
    def service(self, address, *commands, **settings):
        return Unit(self, PUPPET, *commands, name="echo", BusName=ECHO, **settings,
                    Environment=f"DBUS_SESSION_BUS_ADDRESS={address}")

    def test_other_callers_are_served_while_a_restart_waits_for_a_slow_call(self):
        for address in bus.each_system_bus():
            unit, client = self.service(address, "own", "start export"), bus.Client(address)
            old = client.echo("pid")
            slow = client.begin_echo("ignore")
            self.assertEqual(client.echo("pid"), old)
            unit.do("restart", "--no-block")
            unit.wait_for("StatusText", "answering the calls in flight")
            began = time.monotonic()
            while time.monotonic() - began < SLOW_CALL_SECONDS:
                self.assertEqual(client.echo("pid", 20), old)
            client.echo("answer the ignored")
            until(lambda: client.echo("pid") != old, "the next instance")
            self.assertEqual(slow(), "ignore")
            unit.do("stop")
            self.assertEqual({record["OUTCOME"] for record in unit.records("exit")}, {"clean"})

    def test_a_call_during_the_cleanup_activates_the_next_instance_despite_exec_stop(self):
        for address in bus.each_system_bus():
            unit = self.service(address, "own", "start export", "idle 100ms", "stop wait",
                                ExecStop="true")
            client = bus.Client(address)
            old = client.echo("pid")
            unit.wait_for("StatusText", "wait")
            answer = client.begin_echo("pid")
            until(lambda: unit.name in unit.systemctl("list-jobs"), "the activation to be queued")
            os.kill(int(old), signal.SIGKILL)
            self.assertNotEqual(answer(), old)
            unit.do("kill", "--signal=KILL").result()

    def test_the_calls_that_activate_a_service_that_has_its_name_first_are_served(self):
        for address in bus.each_system_bus():
            unit = self.service(address, "start export", "own-first")
            texts = [str(number) for number in range(8)]
            with ThreadPoolExecutor(len(texts)) as pool:
                self.assertEqual(list(pool.map(bus.Client(address).echo, texts)), texts)
            self.assertEqual(unit.do("stop").result(), "success")


if __name__ == "__main__":
    manager.main()
