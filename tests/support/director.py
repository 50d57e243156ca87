"""Steers the instances of a puppet through an upgrade.

Each instance asks at every point of POINTS, and is let go at once unless the test has arranged
otherwise.
"""

import collections
import queue
import socket
import struct
import tempfile
import threading
from pathlib import Path

from harness import PATIENCE

POINTS = ["main enable-upgrades ask=main", "start first undo", "start open thread ask=start",
          "pre-stop notice thread ask=pre-stop", "drain finish thread ask=drain",
          "stop save thread ask=stop"]

Visit = collections.namedtuple("Visit", "pid point has_predecessor has_successor")


class Director:
    def __init__(self, test):
        self.folder = Path(test.enterContext(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o777)
        self.path = self.folder / "director"
        self.visits = []
        self._plans = collections.defaultdict(collections.deque)
        self._socket = test.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        self._socket.bind(str(self.path))
        self.path.chmod(0o777)
        self._socket.listen(64)
        test.addCleanup(self._socket.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return
            words = connection.recv(256).decode().split()
            pid, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET,
                                                                  socket.SO_PEERCRED, 12))
            if words:
                self.visits.append(Visit(pid, words[0], words[1] == "1", words[2] == "1"))
            if words and self._plans[words[0]]:
                self._plans[words[0]].popleft().arrive(pid, connection)
            else:
                connection.close()

    def halt(self, point):
        """Has the next instance to reach `point` wait there. Returns a Halt."""
        self._plans[point].append(halt := Halt())
        return halt

    def script(self, point, actions):
        """Has the next instance to reach `point` carry out `actions`."""
        self._plans[point].append(Halt(actions))

    def forget_plans(self):
        self._plans.clear()

    def points_of(self, pid):
        return [visit.point for visit in self.visits if visit.pid == int(pid)]


class Halt:
    def __init__(self, actions=None):
        self._actions = actions
        self._arrivals = queue.Queue()
        self._connection = None

    def arrive(self, pid, connection):
        self._connection = connection
        if self._actions is not None:
            self.release(self._actions)
        self._arrivals.put(pid)

    def wait(self):
        """Returns the PID of the instance, once it has arrived."""
        return self._arrivals.get(timeout=PATIENCE)

    def release(self, actions=""):
        with self._connection:
            if actions:
                self._connection.send(actions.encode())
