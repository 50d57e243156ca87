"""The switch of main process, with this test as a manager that reads when it chooses to."""

import os
import socket
import tempfile
import unittest
from signal import SIGKILL, SIGTERM

import harness
from harness import PATIENCE, PUPPET
from process import Process


class Switch(unittest.TestCase):
    def setUp(self):
        path = self.enterContext(tempfile.TemporaryDirectory()) + "/notify"
        self.manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.manager.bind(path)
        self.manager.settimeout(PATIENCE)
        self.old = Process(self, "sh", "-c", 'SYSTEMD_EXEC_PID=$$ exec "$@"', "-", PUPPET,
                           "main set-signal=12:upgrade", "start open undo", "stop save",
                           env={"NOTIFY_SOCKET": path})
        self.read_until("READY=1")
        self.old.signal(12)
        self.new = int(self.read_until("MAINPID=")[0].split()[0].removeprefix("MAINPID="))
        (self.barrier,) = self.read_until("BARRIER=1")[1]

    def read_until(self, start):
        """Returns the first message that has `start`, and its descriptors."""
        while True:
            text, fds, _, _ = socket.recv_fds(self.manager, 4096, 1)
            if text.decode().startswith(start):
                return text.decode(), fds
            for fd in fds:
                os.close(fd)

    def test_a_stop_that_crosses_it_gives_the_main_process_back(self):
        self.old.signal(SIGTERM)
        os.close(self.barrier)
        self.assertRegex(self.read_until("MAINPID=")[0], f"^MAINPID={self.old.pid}\n")
        self.read_until("STOPPING=1")
        self.assertEqual(self.old.wait(), 0)

        said = self.old.out.all()
        self.assertEqual((said.count("open undone"), said.count("save began")), (2, 1))
        self.assertIn("Upgrade was cancelled", "".join(self.old.err.all()))

    def test_a_stop_of_the_successor_waits_until_it_has_taken_over(self):
        os.kill(self.new, SIGTERM)
        os.close(self.barrier)
        self.read_until("READY=1")
        self.read_until("STOPPING=1")
        self.assertEqual(self.old.wait(), 0)
        self.assertEqual(self.old.out.all().count("save returned"), 2)
        self.assertRegex("".join(self.old.err.all()), r"cleanly.*\(upgraded.*cleanly.*\(signal")

    def test_a_successor_that_dies_before_the_manager_reads_changes_nothing(self):
        os.kill(self.new, SIGKILL)
        os.close(self.barrier)
        self.old.err.wait_for("The new instance died as it was taking over")
        self.read_until("READY=1")
        self.old.signal(SIGTERM)
        self.assertEqual(self.old.wait(), 0)


class NoManager(unittest.TestCase):
    def test_an_upgrade_is_refused(self):
        puppet = Process(self, PUPPET, "main enable-upgrades upgrade", notify=False)
        puppet.out.wait_for("upgrade failed: No service manager")
        puppet.signal(SIGTERM)
        self.assertEqual(puppet.wait(), 0)


if __name__ == "__main__":
    harness.main()
