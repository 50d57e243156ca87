"""A test case that runs a server as a unit."""

import itertools
import os
import tempfile
import unittest

from clients import SERVER_PUPPET, Client, forgive_libsoup
from manager import Unit, journal
from process import Events, lines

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

    def serve(self, *argv, store=16, **settings):
        self.unit = Unit(self, *argv, FileDescriptorStoreMax=store, LimitNOFILE=4096, **settings)
        self.addCleanup(self.assert_no_crash, self.unit)
        if "socket" in settings:
            self.unit.systemctl("start", f"{self.unit.stem}.socket")
        return self.unit.do("start")

    def assert_no_crash(self, unit):
        """A sanitizer may object only after the exit record. It exits with 66, or aborts."""
        unit.do("stop")
        endings = {entry.get("EXIT_STATUS") for entry in journal(f"UNIT={unit.name}")}
        self.assertLessEqual(endings, {None, "1", "9"}, "\n".join(unit.messages()))

    def serve_puppet(self, *options, **settings):
        """Starts server-puppet. `out` has what all its instances print."""
        fifo = f"{self.folder}/out"
        os.mkfifo(fifo)
        self.addCleanup(os.close, os.open(fifo, os.O_RDWR))
        self.out = Events(lines(open(fifo, "rb")))
        for name, value in forgive_libsoup(options).items():
            settings["Environment"] = f"{name}={value}"
        self.serve(SERVER_PUPPET, *options, StandardOutput=f"file:{fifo}",
                   StandardError="journal", **settings)
        self.out.wait_for("ready")

    def connect(self, tls=None):
        return Client(self, self.address, tls)

    def begin_restart(self):
        self.unit.do("restart", "--no-block")
        self.out.wait_for("draining")

    def release(self):
        self.unit.do("kill", "--signal=USR1")

    def fates(self, index=0):
        """Returns the exit status and the counts that are not 0, from an exit record."""
        record = self.unit.records("exit")[index]
        return int(record["EXIT_STATUS"]), {
            key.removeprefix("CONNECTIONS_").lower(): int(value) for key, value in record.items()
            if key.startswith("CONNECTIONS_") and value != "0"}
