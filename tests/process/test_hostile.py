"""In a process where little else works, hooks run, extensions go out and the deadline holds."""

import contextlib
import os
import socket
import tempfile
from signal import SIGCONT, SIGSTOP, SIGTERM

import harness
from harness import PUPPET
from process import Events, Process, datagrams
from puppetry import Case

STUCK = {"GRACEWELL_STOP_TIMEOUT": "1"}


class Hostile(Case):
    def check_blocked_stop(self, puppet):
        """The loop is blocked until we have seen STOPPING and a renewal."""
        puppet.out.wait_for("blocked")
        puppet.signal(SIGTERM)
        puppet.notes.wait_for("STOPPING=1")
        puppet.notes.wait_for("EXTEND_TIMEOUT_USEC=")
        puppet.tell()
        self.assertEqual(puppet.wait(), 0)
        self.assertEqual(self.began(puppet), ["a", "b"])

    def check_deadline(self, puppet):
        self.assertEqual(puppet.wait(), 1)
        self.assertEqual(self.began(puppet), ["a", "stuck"])

    def test_no_descriptors_left(self):
        self.check_blocked_stop(self.puppet("loop use-up-descriptors say=blocked await-line",
                                            "stop b free-descriptors", "stop a thread"))
        puppet = self.puppet("loop use-up-descriptors stop", "stop stuck hang", "stop a", env=STUCK)
        self.assert_end(puppet, 1, "stuck")

    def test_no_threads_left(self):
        self.check_blocked_stop(self.puppet("loop use-up-threads say=blocked await-line",
                                            "stop b", "stop a thread"))
        puppet = self.puppet("loop use-up-threads stop", "stop stuck thread hang", "stop a",
                             env=STUCK)
        self.assert_end(puppet, 1, "stuck")

    def unread_socket(self):
        path = self.enterContext(tempfile.TemporaryDirectory()) + "/notify"
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(path)
        return manager, path

    def fill(self, path):
        """Each sender's own buffer may fill first, so go on until a new one is refused."""
        sent = True
        while sent:
            sent = False
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
                with contextlib.suppress(BlockingIOError):
                    while sender.sendto(b"X=1", path):
                        sent = True

    def test_a_full_notify_socket(self):
        manager, path = self.unread_socket()
        self.fill(path)
        self.check_deadline(self.puppet("loop stop", "stop stuck hang", "stop a",
                                        env={"NOTIFY_SOCKET": path, **STUCK}))

        puppet = self.puppet("loop stop", "stop a await-line", env={"NOTIFY_SOCKET": path})
        puppet.out.wait_for("a began")
        notes = Events(datagrams(manager.dup()))
        for text in ("READY=1", "STOPPING=1", "EXTEND_TIMEOUT_USEC="):
            notes.wait_for(text)

    def test_a_vanished_notify_socket(self):
        manager, path = self.unread_socket()
        puppet = self.puppet("loop say=up await-line stop", "stop a", env={"NOTIFY_SOCKET": path})
        puppet.out.wait_for("up")
        manager.close()
        os.unlink(path)
        puppet.tell()
        self.assert_end(puppet, 0, "cleanly")
        for address in (path, "nonsense", "@" + "x" * 200):
            self.assert_end(self.puppet("loop stop", env={"NOTIFY_SOCKET": address}), 0, "cleanly")

    def test_stderr_is_closed(self):
        self.check_blocked_stop(Process(self, "sh", "-c", 'exec "$@" 2>&-', "-", PUPPET,
                                        "loop flood-log=9 say=blocked await-line", "stop b",
                                        "stop a"))

    def test_stderr_is_a_broken_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.check_blocked_stop(self.puppet("loop say=blocked await-line", "stop b", "stop a",
                                            stderr=writer))

    def test_stderr_is_a_full_pipe(self):
        reader, writer = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, b"x" * 4096)
        os.set_blocking(writer, True)
        self.check_blocked_stop(self.puppet("loop say=blocked await-line", "stop b", "stop a",
                                            stderr=writer))
        self.check_deadline(self.stop("stop stuck hang", "stop a", stderr=writer, env=STUCK))

    def test_stopped_and_continued(self):
        puppet = self.puppet("loop say=blocked await-line", "stop b", "stop a").ready()
        puppet.signal(SIGSTOP)
        os.waitpid(puppet.pid, os.WUNTRACED)
        puppet.signal(SIGCONT)
        self.check_blocked_stop(puppet)

        puppet = self.stop(f"stop stuck raise={SIGSTOP} hang", "stop a", env=STUCK)
        os.waitpid(puppet.pid, os.WUNTRACED)
        puppet.signal(SIGCONT)
        self.check_deadline(puppet)

    def test_a_fork_without_exec_keeps_to_itself(self):
        puppet = self.puppet(f"loop fork={SIGTERM} fork stop=own", "stop a")
        self.assert_end(puppet, 0, "requested: own")
        self.assertEqual(puppet.out.all()[:2], ["child ended with -15", "child ended with 3"])
        self.assertEqual(puppet.states(), ["READY", "STOPPING"])

    def test_a_flood_of_signals(self):
        puppet = self.puppet("stop b", "stop a await-line").ready()
        for _ in range(50000):
            os.kill(puppet.pid, SIGTERM)
        puppet.notes.wait_for("STATUS=Stopping: a")
        puppet.tell()
        for _ in range(5000):
            os.kill(puppet.pid, SIGTERM)
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(self.began(puppet), ["a", "b"])


if __name__ == "__main__":
    harness.main()
