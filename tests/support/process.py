"""Runs a program with real signals and a private notify socket."""

import os
import queue
import socket
import subprocess
import tempfile
import threading
import time

from harness import PATIENCE, STRICT_ENV


class Events:
    """What a program has said on one channel, in order. A thread reads `source` to its end."""

    def __init__(self, source):
        self.seen = []
        self._queue = queue.Queue()
        self._ended = False
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    def _read(self, source):
        for event in source:
            self._queue.put(event)
        self._queue.put(None)

    def _next(self, wanted, deadline):
        try:
            event = None if self._ended else self._queue.get(timeout=deadline - time.monotonic())
        except (queue.Empty, ValueError):
            raise AssertionError(f"no {wanted!r} after {self.seen[-20:]}") from None
        self._ended = event is None
        if event is not None:
            self.seen.append(event)
        return event

    def wait_for(self, text):
        """Returns the next event that contains `text`."""
        deadline = time.monotonic() + PATIENCE
        while (event := self._next(text, deadline)) is not None:
            if text in event:
                return event
        raise AssertionError(f"ended without {text!r}, after {self.seen[-20:]}")

    def all(self):
        """Waits for the channel to end, and returns everything that it carried."""
        deadline = time.monotonic() + PATIENCE
        while self._next("end", deadline) is not None:
            pass
        return self.seen


def lines(stream):
    with stream:
        for line in stream:
            yield line.decode(errors="surrogateescape").rstrip("\n")


def datagrams(sock):
    with sock:
        while data := sock.recv(65536):
            yield data.decode(errors="surrogateescape")


class Process:
    """A running program, with `out`, `err` and `notes` (its notifications) as Events.

    It is killed, if need be, when `test` ends. Other keywords go to subprocess.Popen.
    """

    def __init__(self, test, *argv, env=None, notify=True, **popen):
        self.folder = test.enterContext(tempfile.TemporaryDirectory())
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(f"{self.folder}/notify")
        self.notes = Events(datagrams(self._socket))
        environment = {"PATH": os.environ["PATH"], **STRICT_ENV}
        if notify:
            environment["NOTIFY_SOCKET"] = self._socket.getsockname()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.popen = subprocess.Popen(
            [str(word) if not isinstance(word, bytes) else word for word in argv],
            env={**environment, **(env or {})}, **{**pipes, **popen})
        self.pid = self.popen.pid
        self.out = Events(lines(self.popen.stdout) if self.popen.stdout else ())
        self.err = Events(lines(self.popen.stderr) if self.popen.stderr else ())
        test.addCleanup(self._end)

    def _end(self):
        self.popen.kill()
        self.wait()
        if self.popen.stdin:
            self.popen.stdin.close()

    def ready(self):
        self.notes.wait_for("READY=1")
        return self

    def signal(self, number):
        self.popen.send_signal(number)

    def tell(self, line=""):
        os.write(self.popen.stdin.fileno(), f"{line}\n".encode())

    def wait(self):
        """Returns the exit status, or minus the signal that ended the program."""
        status = self.popen.wait(PATIENCE)
        if self._socket is not None:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(b"", self._socket.getsockname())
            self._socket = None
        return status

    def states(self):
        """Returns the changes of state that the ended program announced, such as "READY"."""
        return [line[:-2] for note in self.notes.all() for line in note.split("\n")
                if line in ("READY=1", "RELOADING=1", "STOPPING=1")]
