"""The children of gracewell_lifecycle_spawn() and its kin."""

import os
import shlex
import signal
import sys
import unittest
from pathlib import Path

import harness
from harness import BUILD
from manager import until
from process import Process

PUPPET = BUILD / "tests/support/service-puppet"


def waits(traps="", word="up"):
    """A script that prints `word` and its PID once `traps` are set, and then waits."""
    return shlex.quote(f"{traps}\necho {word} $$\nwhile :; do sleep 0.02; done")


def reports(name, word="up"):
    return waits(f"trap 'echo got {name}; exit' {name}", word)


def is_alive(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Case(unittest.TestCase):
    def puppet(self, *commands, **keywords):
        return Process(self, PUPPET, *commands, **keywords)

    def running(self, *commands, **keywords):
        """Returns the puppet, and the PID that its child has printed."""
        puppet = self.puppet(*commands, **keywords).ready()
        return puppet, int(puppet.out.wait_for("up ").split()[-1])

    def assert_ends(self, puppet, status, text, events=None):
        self.assertEqual(puppet.wait(), status, puppet.err.all())
        self.assertRegex([line for line in puppet.err.all() if ": Stopped " in line][-1], text)
        if events is not None:
            self.assertEqual([line for line in puppet.out.all() if "up " not in line], events)


class End(Case):
    def test_a_workers_end_stops_the_program(self):
        puppet = self.puppet("worker true")
        self.assert_ends(puppet, 0, "finished: sh")
        self.assertEqual(puppet.states(), ["READY", "STOPPING"])
        self.assert_ends(self.puppet("worker 'exit 3'"), 1, r"\(error\): sh: .* code 3")

    def test_a_worker_that_is_killed_is_the_reason(self):
        puppet, worker = self.running(f"worker {waits()}")
        os.kill(worker, signal.SIGTERM)
        self.assert_ends(puppet, 1, r"\(error\): sh: .* signal 15")

    def test_a_worker_that_is_signalled_just_before_the_program_is_not(self):
        puppet, worker = self.running(f"child follow 15 {waits()}")
        os.kill(worker, signal.SIGTERM)
        self.assert_ends(puppet, 0, "cleanly.*SIGTERM")

    def test_a_worker_that_dies_while_draining_fails_the_exit(self):
        puppet, worker = self.running("hold", f"worker {waits()}")
        puppet.signal(signal.SIGTERM)
        puppet.err.wait_for("Wait for hold")
        os.kill(worker, signal.SIGKILL)
        puppet.tell("release")
        self.assert_ends(puppet, 1, "sh: .* signal 9")

    def test_a_helpers_end_stops_nothing_and_keeps_nothing_open(self):
        puppet, helper = self.running("helper 'echo up $$'")
        until(lambda: not is_alive(helper), "the helper's end")
        before = len(os.listdir(f"/proc/{puppet.pid}/fd"))
        for script in ("exit 3", "sleep 0.05 &") * 10:
            puppet.tell(f"helper '{script}'")
        puppet.tell("spawned")
        puppet.out.wait_for("spawned")
        until(lambda: len(os.listdir(f"/proc/{puppet.pid}/fd")) <= before, "descriptors to close")
        puppet.signal(signal.SIGTERM)
        self.assert_ends(puppet, 0, "cleanly.*SIGTERM")

    def test_a_helper_keeps_the_program_from_being_idle(self):
        puppet = self.puppet("helper 'sleep 0.3; echo done'", "idle 1ms", "pre-stop stopping")
        self.assert_ends(puppet, 0, "idle", ["done", "stopping"])

    def test_bad_requests_are_refused(self):
        puppet = self.puppet("child no-shell 15 /nonexistent", "child plain 99 true", "idle 1ms")
        self.assert_ends(puppet, 0, "cleanly.*idle")
        self.assertRegex("\n".join(puppet.out.all()), "/nonexistent.*\n.*no such signal")


class Stop(Case):
    def stop_after_hold(self, command):
        puppet, _ = self.running("hold", "pre-stop save", command, "stop cleanup")
        puppet.signal(signal.SIGTERM)
        puppet.err.wait_for("Wait for hold")
        return puppet

    def test_a_worker_outlives_holds_and_ends_before_the_cleanup(self):
        puppet = self.stop_after_hold(f"worker {reports('TERM')}")
        puppet.tell("helper 'sleep 0.2; echo helped'")
        puppet.out.wait_for("helped")
        puppet.tell("release")
        self.assert_ends(puppet, 0, "cleanly", ["save", "helped", "got TERM", "cleanup"])

    def test_early_and_with_another_signal(self):
        trap = "trap 'echo got USR1; exit 0' USR1"
        puppet = self.stop_after_hold(f"child early {signal.SIGUSR1:d} {waits(trap)}")
        puppet.out.wait_for("got USR1")
        puppet.tell("release")
        self.assert_ends(puppet, 0, "cleanly", ["save", "got USR1", "cleanup"])

    def test_late(self):
        puppet, _ = self.running("stop cleanup", f"child late 15 {reports('TERM')}")
        puppet.signal(signal.SIGTERM)
        self.assert_ends(puppet, 0, "cleanly", ["cleanup", "got TERM"])

    def test_a_helper_is_waited_for_even_if_a_cleanup_hook_starts_it(self):
        helper = shlex.quote("do helper 'sleep 0.1; echo done'")
        puppet = self.puppet("stop last", f"stop {helper}").ready()
        puppet.signal(signal.SIGTERM)
        self.assert_ends(puppet, 0, "cleanly")
        self.assertEqual(puppet.out.all()[1:], ["done", "last"])

    def test_a_worker_is_stopped_if_main_returns_early(self):
        puppet = self.puppet("worker 'exec sleep 600'", "return")
        self.assert_ends(puppet, 1, "start-failed")
        self.assertRegex("\n".join(puppet.err.all()), "'stop sh' ended")

    def test_children_stop_together(self):
        fifo = Path(self.puppet().folder, "fifo")
        os.mkfifo(fifo)
        traps = (f"trap 'echo met >{fifo}; exit' TERM", f"trap 'cat {fifo}; exit' TERM")
        puppet, _ = self.running(*(f"worker {waits(trap)}" for trap in traps))
        puppet.out.wait_for("up ")
        puppet.signal(signal.SIGTERM)
        self.assert_ends(puppet, 0, "cleanly", ["met"])

    def test_only_the_stop_signal_is_a_clean_end(self):
        for trap, status, text in (("", 0, "cleanly"), ("trap 'exit 143' TERM", 0, "cleanly"),
                                   ("trap 'exit 3' TERM", 1, "sh: .* code 3")):
            puppet, _ = self.running(f"worker {waits(trap)}")
            puppet.signal(signal.SIGTERM)
            self.assert_ends(puppet, status, text)

    def test_descendants_are_signalled_and_waited_for(self):
        inner = waits("trap 'sleep 0.2; echo saved; exit' TERM")
        for command, script in (("worker", f"sh -c {inner}; true"), ("helper", f"sh -c {inner} &")):
            puppet, _ = self.running(f"{command} {shlex.quote(script)}", "stop cleanup")
            puppet.signal(signal.SIGTERM)
            self.assert_ends(puppet, 0, "cleanly", ["saved", "cleanup"])

    def test_a_descendant_whose_first_thread_has_ended_is_waited_for(self):
        inner = shlex.join([sys.executable, "-uc", """
import ctypes, os, signal, threading, time
def save():
    while "State:\\tZ" not in open("/proc/%d/status" % os.getpid()).read(): time.sleep(0.01)
    print("up", os.getpid()); signal.sigwait([signal.SIGTERM])
    time.sleep(0.2); print("saved"); os._exit(0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
threading.Thread(target=save).start(); ctypes.CDLL(None).pthread_exit(None)"""])
        puppet, _ = self.running(f"worker {shlex.quote(f'{inner}; true')}", "stop cleanup")
        puppet.signal(signal.SIGTERM)
        self.assert_ends(puppet, 0, "cleanly", ["saved", "cleanup"])

    def test_a_child_that_does_not_stop_is_killed_with_its_descendants(self):
        script = shlex.quote(f"trap '' TERM; sh -c {waits()}; true")
        puppet, descendant = self.running(f"worker {script}", "stop cleanup",
                                          env={"GRACEWELL_HOOK_TIMEOUT": "1"})
        puppet.signal(signal.SIGTERM)
        puppet.out.wait_for("cleanup")
        self.assertFalse(is_alive(descendant))
        self.assert_ends(puppet, 1, "sh: Timed out")


class Isolation(Case):
    def test_ctrl_c_does_not_reach_a_child(self):
        puppet, worker = self.running("pre-stop wait", f"worker {reports('TERM')}",
                                      start_new_session=True)
        os.killpg(puppet.pid, signal.SIGINT)
        puppet.out.wait_for("wait")
        self.assertEqual(os.getsid(worker), worker)
        puppet.tell("go")
        self.assertEqual(puppet.out.all()[1:], ["wait", "got TERM"])

    def test_no_descendant_is_left_however_the_program_ends(self):
        def force(puppet):
            until(lambda: puppet.signal(signal.SIGINT) or puppet.popen.poll() is not None, "exit")

        script = shlex.quote(f"trap '' TERM; sh -c {waits()}; true")
        for end in (force, lambda puppet: puppet.signal(signal.SIGKILL),
                    lambda puppet: puppet.tell("exit")):
            puppet, descendant = self.running("pre-stop wait", f"worker {script}")
            end(puppet)
            puppet.wait()
            until(lambda: not is_alive(descendant), "the descendant's end")

    def test_a_child_has_no_signal_blocked_or_ignored(self):
        def spoil_signals():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGALRM])
            for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE, signal.SIGUSR2):
                signal.signal(number, signal.SIG_IGN)

        puppet = self.puppet("worker 'exec grep -E \"Sig(Blk|Ign)\" /proc/self/status'",
                             preexec_fn=spoil_signals)
        standard = (1 << 31) - 1
        self.assertEqual([int(line.split()[1], 16) & standard for line in puppet.out.all()], [0, 0])

    def test_a_child_sees_none_of_the_managers_variables(self):
        names = ("WATCHDOG_USEC", "WATCHDOG_PID", "LISTEN_FDS", "LISTEN_PID", "LISTEN_FDNAMES")
        puppet = self.puppet("worker env", env={"KEPT": "1", **dict.fromkeys(names, "1")})
        self.assertIn("KEPT=1", puppet.out.all())
        self.assertNotRegex("\n".join(puppet.out.all()), "NOTIFY_|WATCHDOG_|LISTEN_")

    def test_the_launchers_own_setup_function_still_runs(self):
        puppet, worker = self.running(f"child setup+inherit 15 {waits('umask')}")
        self.assertEqual((puppet.out.seen[0], os.getsid(worker)), ("0123", worker))

    def test_a_child_that_cannot_be_set_apart_is_warned_of_and_still_not_left(self):
        puppet, worker = self.running(f"child inherit 15 {waits()}")
        puppet.err.wait_for("G_SUBPROCESS_FLAGS_INHERIT_FDS")
        puppet.signal(signal.SIGKILL)
        until(lambda: not is_alive(worker), "the worker's end")


if __name__ == "__main__":
    harness.main()
