"""Upgrades of D-Bus services, applications and their children, under the real systemd."""

import os
import shlex
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from gi.repository import GLib

import bus
import manager
from bus import ECHO
from harness import BUILD
from manager import Unit, until

PUPPET = BUILD / "tests/support/service-puppet"
APP_PUPPET = BUILD / "tests/support/app-puppet"
APP = "org.example.Puppet"
BROKEN = Path("/run/broken")
FAIL_IF_BROKEN = f"start 'fail-if {BROKEN}'"
UPGRADES = {"ExecReload": f"{BUILD}/src/cli/gracewell upgrade $MAINPID", "KillMode": "mixed"}


def call_by_name(client):
    return lambda: client.echo("x", 3)


def call_by_proxy(client):
    context = GLib.MainContext()
    context.push_thread_default()
    proxy = client.proxy()

    def call():
        while context.iteration(False):
            pass
        proxy.Echo("(su)", "x", 3)
    return call


def call_application(client):
    return lambda: client.call(APP, "/org/example/Puppet", "org.gtk.Actions", "List", None)


def list_shells(unit):
    """Leaves out the copies that a shell makes of itself to run a command."""
    pids = Path(f"/sys/fs/cgroup{unit.show('ControlGroup')}/cgroup.procs").read_text().split()
    shells = []
    for pid in pids:
        with suppress(OSError):
            if Path("/proc", pid, "comm").read_text() == "sh\n" and os.getsid(int(pid)) == int(pid):
                shells.append(pid)
    return shells


@contextmanager
def load(address, *callers):
    """Keeps calling, with no retries, and raises the first error at the end."""
    def keep_calling(caller):
        try:
            call = caller(bus.Client(address))
        finally:
            connected.wait()
        while not done.wait(0.002):
            call()

    connected, done = threading.Barrier(len(callers) + 1), threading.Event()
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_calling, caller) for caller in callers]
        connected.wait()
        try:
            yield
        finally:
            done.set()
        for client in clients:
            client.result()


class Upgrades(unittest.TestCase):
    def watch_owners(self, client, name):
        """Returns a function that lists the owners that `name` has had since."""
        owners = []
        client.connection.signal_subscribe(None, None, "NameOwnerChanged", None, name, 0,
                                           lambda *words: owners.append(words[-1][2]))
        client.ask_bus("NameHasOwner", name)

        def list_owners():
            client.ask_bus("NameHasOwner", name)
            while GLib.MainContext.default().iteration(False):
                pass
            return owners
        return list_owners

    def upgrade(self, unit):
        old = unit.show("MainPID")
        self.assertNotEqual(unit.do("reload").show("MainPID"), old)
        until(lambda: not Path("/proc", old).exists(), "the predecessor's end")

    def fail_to_upgrade(self, unit):
        old = unit.show("MainPID")
        self.assertRaises(AssertionError, unit.do, "reload")
        self.assertEqual(unit.show("MainPID"), old)

    def check_upgrades(self, unit, address, name, *callers):
        """One that works and one that fails. The name moves once, and no call is lost."""
        client = bus.Client(address)
        unit.do("start")
        list_owners = self.watch_owners(client, name)
        with load(address, *callers):
            self.upgrade(unit)
            BROKEN.touch()
            try:
                self.fail_to_upgrade(unit)
            finally:
                BROKEN.unlink()
        self.assertEqual(list_owners(), [client.ask_bus("GetNameOwner", name)])
        self.assertEqual(str(client.ask_bus("GetConnectionUnixProcessID", name)),
                         unit.show("MainPID"))
        self.assertEqual(unit.do("stop").result(), "success")
        self.assertEqual([(record["REASON"], record["OUTCOME"]) for record in unit.records("exit")],
                         [("upgraded", "clean"), ("start-failed", "failed"), ("signal", "clean")])
        # Two units cannot have one BusName=.
        Path("/run/systemd/system", unit.name).unlink()

    def test_a_service(self):
        for address in bus.each_system_bus():
            for kind, own in (("notify", "own"), ("dbus", "own"), ("dbus", "own-first")):
                unit = Unit(self, PUPPET, "upgrades", own, "start export", FAIL_IF_BROKEN,
                            Type=kind, BusName=ECHO, NotifyAccess="main", **UPGRADES,
                            Environment=f"DBUS_SESSION_BUS_ADDRESS={address}")
                self.check_upgrades(unit, address, ECHO, call_by_name, call_by_proxy)

    def application(self, address, traits):
        return Unit(self, APP_PUPPET, **UPGRADES, Environment=[
            f"DBUS_SESSION_BUS_ADDRESS={address}", f'"TRAITS=upgrades {traits}"',
            f"BROKEN={BROKEN}"])

    def test_an_application(self):
        for address in bus.each_system_bus():
            for traits in ("service", "hold replaceable"):
                unit = self.application(address, traits)
                self.check_upgrades(unit, address, APP, call_application)
                self.assertEqual(unit.messages().count("shutdown"), 2)

    def test_an_application_that_registers_itself_is_refused(self):
        unit = self.application(next(bus.each_system_bus()), "hold register").do("start")
        self.fail_to_upgrade(unit)
        self.assertIn("registered itself", unit.records("upgrade-ended")[0]["ERROR"])
        self.assertEqual(unit.messages().count("activate"), 1)

    def test_a_successor_fails_if_a_stranger_has_the_name(self):
        address = next(bus.each_system_bus())
        stranger = bus.Client(address)
        # Only the successor asks for the name, as after a release that has added it.
        unit = Unit(self, PUPPET, "upgrades", f"if-exists {BROKEN} own", **UPGRADES,
                    Environment=f"DBUS_SESSION_BUS_ADDRESS={address}").do("start")
        stranger.request_name(ECHO)
        BROKEN.touch()
        self.addCleanup(BROKEN.unlink)
        self.fail_to_upgrade(unit)
        self.assertIn("Another process owns the name", unit.records("upgrade-ended")[0]["ERROR"])

    def test_a_slow_call_is_answered_by_the_predecessor_while_the_example_serves_on(self):
        address = next(bus.each_system_bus())
        unit = Unit(self, BUILD / "examples/bus-service", **UPGRADES,
                    Environment=f"DBUS_SESSION_BUS_ADDRESS={address}").do("start")
        client = bus.Client(address)
        old = client.ask_bus("GetNameOwner", ECHO)
        slow = client.begin_echo("slow", 1500)
        unit.do("reload")
        until(lambda: client.ask_bus("GetNameOwner", ECHO) != old, "the name to move")
        self.assertEqual((client.echo("quick"), slow()), ("quick", "slow"))

    def test_each_instance_has_children_of_its_own(self):
        worker = shlex.quote("trap 'echo stopped $$; exit' TERM; echo up $$ $(env | grep UPGRADE)\n"
                             "while :; do sleep 0.02; done")
        unit = Unit(self, PUPPET, "upgrades", f"worker {worker}", FAIL_IF_BROKEN, **UPGRADES)
        unit.do("start")

        def workers(word):
            return [line.split(" ", 1)[1] for line in unit.messages()
                    if line.startswith(f"{word} ")]

        until(lambda: workers("up"), "the first worker")
        self.upgrade(unit)
        until(lambda: len(workers("up")) == 2, "the second worker")
        first, second = workers("up")
        self.assertEqual(workers("stopped"), [first])

        BROKEN.touch()
        self.addCleanup(BROKEN.unlink)
        self.fail_to_upgrade(unit)
        self.assertEqual(list_shells(unit), [second])


if __name__ == "__main__":
    manager.main()
