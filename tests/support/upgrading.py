"""A base for tests that upgrade the puppet under the real systemd."""

import socket
import subprocess
import unittest
from pathlib import Path

from director import POINTS, Director
from harness import BUILD, PATIENCE, PUPPET
from manager import Unit, until

GRACEWELL = BUILD / "src/cli/gracewell"


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    client.connect(str(path))
    return client


def ask_pid(client):
    """Returns the PID of the instance that answers, or 0 if the connection is lost."""
    try:
        client.sendall(b"?")
        return int(client.recv(32) or 0)
    except ConnectionError:
        return 0


class Case(unittest.TestCase):
    def make(self, *scripts, program=(PUPPET,), points=POINTS, **settings):
        """Returns a unit that upgrades on reload, which self.director steers."""
        self.director = Director(self)
        settings = {"ExecReload": f"{GRACEWELL} upgrade $MAINPID", "KillMode": "mixed",
                    "LimitCORE": 0, "Environment": f"PUPPET_DIRECTOR={self.director.path}",
                    **settings}
        return Unit(self, *program, *points, *scripts, **settings)

    def start(self, *scripts, **settings):
        return self.make(*scripts, **settings).do("start")

    def begin(self, *argv):
        """Starts a command whose result is read with finish()."""
        return self.enterContext(subprocess.Popen([str(word) for word in argv], text=True,
                                                  stderr=subprocess.PIPE))

    def finish(self, command):
        """Returns its exit status and what it wrote to stderr."""
        errors = command.communicate(timeout=PATIENCE)[1]
        return command.returncode, errors

    def reload(self, unit):
        return self.finish(self.begin("systemctl", "reload", unit.name))[0]

    def main_pid(self, unit):
        return int(unit.show("MainPID"))

    def wait_until_gone(self, pid):
        until(lambda: not is_alive(pid), f"PID {pid} to exit")

    def list_processes(self, unit):
        procs = Path(f"/sys/fs/cgroup/system.slice/{unit.name}/cgroup.procs")
        try:
            return [int(pid) for pid in procs.read_text().split()]
        except OSError:
            return []

    def upgrade(self, unit):
        """Upgrades, waits for the old instance to go, and returns the new one's PID."""
        old = self.main_pid(unit)
        unit.do("reload")
        self.wait_until_gone(old)
        self.assertNotIn(self.main_pid(unit), (old, 0))
        return self.main_pid(unit)
