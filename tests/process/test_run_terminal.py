"""gracewell run as a job of an interactive shell, on a real terminal."""

import os
import pty
import shlex
import signal
import sys
import time
import unittest
from pathlib import Path

import harness
from harness import BUILD
from manager import until
from process import Process, Events

RUN = shlex.join([str(BUILD / "src/cli/gracewell"), "run"])


def screen(fd):
    """Yields the terminal's lines, until the last process has closed it."""
    with open(fd, "rb") as stream:
        try:
            yield from (line.decode().rstrip("\r\n") for line in stream)
        except OSError:
            pass


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


class Terminal(unittest.TestCase):
    def setUp(self):
        self.master, slave = pty.openpty()
        self.addCleanup(os.close, self.master)
        Process(self, "setsid", "--ctty", "sh", "-c", "stty -echo; echo quiet; exec sh -i",
                env={"PS1": ""}, notify=False, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.screen = Events(screen(os.dup(self.master)))
        self.screen.wait_for("quiet")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def start(self, arguments):
        """Returns the PIDs that the program prints after "up"."""
        self.type(f"{RUN} {arguments}; echo status $?\n")
        return [int(word) for word in self.screen.wait_for("up ").split()[1:]]

    def test_ctrl_c_runs_the_hooks_while_the_program_is_up(self):
        self.start("""--before-stop 'sh -c "kill -0 $GRACEWELL_PROGRAM_PID; echo kill=$?"' """
                   "sh -c 'echo up $$; exec cat'")
        self.type("\x03")
        self.screen.wait_for("kill=0")
        self.screen.wait_for("Drain of 'sh' began")
        self.screen.wait_for("Stopped cleanly")

    def test_ctrl_c_ends_a_script(self):
        for options in ("", "--before-stop true"):
            script = f"{RUN} {options} sh -c 'echo up $$; exec cat'; echo went on"
            self.type(f"bash -c {shlex.quote(script)}\n")
            self.screen.wait_for("up ")
            self.type("\x03")
            self.screen.wait_for("Stopped cleanly")
            self.type("echo status $?\n")
            self.assertEqual(self.screen.wait_for("status "), "status 130")
        self.assertNotIn("went on", self.screen.seen)

    def test_the_program_can_prompt_on_the_terminal(self):
        self.start("--after-stop true sh -c 'echo up $$; read x </dev/tty; echo got $x >/dev/tty'")
        self.type("secret\n")
        self.assertEqual(self.screen.wait_for("got"), "got secret")
        self.assertEqual(self.screen.wait_for("status "), "status 0")

    def test_ctrl_c_is_an_interactive_programs_own_and_comes_once(self):
        self.start(shlex.join([sys.executable, "-uc", (
            "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2, 15]); print('up 0'); "
            "[print('got', signal.sigwait([2, 15]) + 0) for _ in range(3)]; input()")]))
        for _ in range(3):
            self.type("\x03")
            self.assertEqual(self.screen.wait_for("got"), "got 2")
            time.sleep(0.15)  # Together over the 250 ms in which a repeat counts as the same key.
        self.type("\n")
        self.assertEqual(self.screen.wait_for("status "), "status 0")

    def test_the_program_reads_the_terminal(self):
        self.start("sh -c 'echo up $$; test -t 0 && stty -echo && read x; echo got $x; exit 3'")
        self.type("typed\n")
        self.assertEqual(self.screen.wait_for("got"), "got typed")
        self.screen.wait_for("Stopped with status 3")

    def test_a_second_ctrl_c_leaves_nothing_running(self):
        pids = self.start("--before-stop true "
                          "sh -c 'trap \"\" INT; setsid sleep 1000 & echo up $$ $PPID $!; wait'")
        self.type("\x03")
        self.screen.wait_for("Press Ctrl-C again")
        time.sleep(1.3)  # A repeat counts as the same key for 250 ms, plus any time spent stalled.
        self.assertNotIn(None, map(state, pids))
        self.type("\x03")
        self.screen.wait_for("Stopped with status 130")
        until(lambda: all(state(pid) in (None, "Z") for pid in pids), "every process to end")

    def test_ctrl_z_suspends_the_program_too(self):
        for options in ("", "--before-stop true"):
            pid, = self.start(f"{options} sh -c 'echo up $$; exec sleep 1000'")
            self.type("\x1a")
            self.assertEqual(self.screen.wait_for("status "), f"status {128 + signal.SIGTSTP}")
            until(lambda: state(pid) == "T", "the program to be suspended")
            self.type("fg\n")
            until(lambda: state(pid) == "S", "the program to go on")
            self.type("\x03")
            self.screen.wait_for("Stopped cleanly")


if __name__ == "__main__":
    harness.main()
