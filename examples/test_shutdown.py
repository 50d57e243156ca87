"""Starts a service, stops it as systemd would, and checks what it saved."""

import os
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

SERVICE = os.environ.get("SERVICE", "build/examples/counter")
PATIENCE = 30


class Shutdown(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.manager.bind(str(self.folder / "notify"))
        self.manager.settimeout(PATIENCE)

    def wait_for(self, line: str) -> None:
        while line not in self.manager.recv(4096).decode().splitlines():
            pass

    def start(self, state: Path) -> subprocess.Popen[bytes]:
        environment = {**os.environ, "NOTIFY_SOCKET": self.manager.getsockname()}
        service = self.enterContext(subprocess.Popen([SERVICE, state], env=environment))
        self.addCleanup(service.kill)
        self.wait_for("READY=1")
        return service

    def stop(self, service: subprocess.Popen[bytes]) -> int:
        service.send_signal(signal.SIGTERM)
        self.wait_for("STOPPING=1")
        return service.wait(PATIENCE)

    def test_a_stop_saves_the_work(self) -> None:
        service = self.start(self.folder / "count")
        service.send_signal(signal.SIGHUP)  # This service counts its reloads.
        self.wait_for("READY=1")
        self.assertEqual(self.stop(service), 0)
        self.assertEqual((self.folder / "count").read_text(), "1\n")

    def test_a_failed_save_is_not_called_clean(self) -> None:
        service = self.start(self.folder / "missing" / "count")
        self.assertEqual(self.stop(service), 1)


if __name__ == "__main__":
    unittest.main()
