"""A test case that runs a server as a unit."""

import itertools
import os
import tempfile
import unittest
from pathlib import Path

from clients import SERVER_PUPPET, SESSION_PUPPET, Client, forgive_libsoup
from harness import BUILD
from manager import Unit, journal, until
from process import Events, lines

UPGRADE = f"{BUILD}/src/cli/gracewell upgrade $MAINPID"

# The kernel adds up the descriptors that all of a user's processes have in flight, across
# containers, and holds each sender to its own limit. So a test that hands over hundreds does that
# as this user, or root's tests with the usual limit of 1,024 could send none meanwhile.
CROWDED_USER = "daemon"

_ports = itertools.count(8000)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.address = self.new_port()

    def new_port(self):
        return next(_ports)

    def spell(self, address):
        return f"127.0.0.1:{address}" if isinstance(address, int) else address

    def listener(self, **settings):
        """Returns the settings of a socket unit for the test's address."""
        return {"ListenStream": self.spell(self.address), "FileDescriptorName": "http", **settings}

    def serve(self, *argv, store=16, open_files=4096, **settings):
        # The hard limit has room for what the same user's other tests have in flight.
        self.unit = Unit(self, *argv, FileDescriptorStoreMax=store,
                         LimitNOFILE=f"{open_files}:4096", **settings)
        self.addCleanup(self.assert_no_crash, self.unit)
        if "socket" in settings:
            self.unit.systemctl("start", f"{self.unit.stem}.socket")
        return self.unit.do("start")

    def assert_no_crash(self, unit):
        """A sanitizer may object only after the exit record. It exits with 66, or aborts."""
        unit.do("stop")
        endings = {entry.get("EXIT_STATUS") for entry in journal(f"UNIT={unit.name}")}
        self.assertLessEqual(endings, {None, "1", "9"}, "\n".join(unit.messages()))

    def serve_changing(self, command, **settings):
        """Runs a command line that `change` can replace for later instances."""
        self.change(command)
        return self.serve(f"{self.folder}/command", **settings)

    def change(self, command):
        script = Path(self.folder, "new-command")
        script.write_text(f"#!/bin/sh\nexec {command}\n")
        script.chmod(0o755)
        script.rename(f"{self.folder}/command")

    def serve_sessions(self, *options, **settings):
        """Starts session-puppet at the test's address, with `systemctl reload` for upgrades."""
        self.serve_puppet("--upgrades", "--listen", self.spell(self.address), *options,
                          program=SESSION_PUPPET, ExecReload=UPGRADE, **settings)

    def serve_puppet(self, *options, program=SERVER_PUPPET, **settings):
        """Starts a puppet. `out` has what all its instances print."""
        fifo = f"{tempfile.mkdtemp(dir=self.folder)}/out"
        os.mkfifo(fifo)
        self.addCleanup(os.close, os.open(fifo, os.O_RDWR))
        self.out = Events(lines(open(fifo, "rb")))
        for name, value in forgive_libsoup(options).items():
            settings["Environment"] = f"{name}={value}"
        self.serve(program, *options, StandardOutput=f"file:{fifo}",
                   StandardError="journal", **settings)
        self.out.wait_for("ready")

    def connect(self, tls=None):
        return Client(self, self.address, tls)

    def open_sessions(self, count, request="hello"):
        """Returns clients of session-puppet that have each been answered once."""
        clients = [self.connect() for _ in range(count)]
        self.assertEqual({client.ask(request).split()[1] for client in clients}, {"1"})
        return clients

    def assert_sessions_go_on(self, clients, count=2):
        """Each session's next request is its number `count`, and the main process answers."""
        expected = f"{self.unit.show('MainPID')} {count}"
        self.assertEqual({client.ask("hello") for client in clients}, {expected})

    def assert_stored(self, count):
        until(lambda: self.unit.show("NFileDescriptorStore") == str(count), f"{count} stored")

    def warnings(self):
        return "\n".join(record["MESSAGE"] for record in self.unit.records("warning"))

    def begin_restart(self):
        self.unit.do("restart", "--no-block")
        self.out.wait_for("draining")

    def release(self):
        self.unit.do("kill", "--signal=USR1")

    def fates(self, index=0):
        """Returns the exit status and the counts that are not 0, from an exit record."""
        record = until(lambda: self.unit.records("exit")[index:], "an exit record")[0]
        return int(record["EXIT_STATUS"]), {
            key.removeprefix("CONNECTIONS_").lower(): int(value) for key, value in record.items()
            if key.startswith("CONNECTIONS_") and value != "0"}
