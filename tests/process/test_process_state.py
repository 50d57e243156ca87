"""Nothing that a daemon does to its signals, threads, privileges or exit costs the cleanup."""

import os
import re
import time
from pathlib import Path
from signal import (SIGCONT, SIGINT, SIGPIPE, SIGSEGV, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU,
                    SIGXFSZ)

import harness
from harness import PATIENCE, PUPPET, STRICT_ENV
from idleness import wait_until_asleep
from process import Process
from puppetry import Case


class Signals(Case):
    def test_a_broken_pipe_during_the_stop_changes_nothing(self):
        puppet = self.stop("stop b", "stop a break-pipe")
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(self.began(puppet), ["a", "b"])

    def test_a_signal_that_would_kill_it_runs_the_cleanup_first(self):
        for number in (SIGPIPE, SIGXFSZ, SIGXCPU, SIGUSR1, SIGUSR2):
            puppet = self.puppet("stop save", "main say-at-exit").ready()
            # ThreadSanitizer takes any SIGPIPE for a fault, and handles it even inside itself.
            wait_until_asleep(puppet.pid)
            puppet.signal(number)
            self.assert_end(puppet, -number, number.name)
            self.assertEqual(puppet.out.all()[-2:], ["save returned", "exit handler"])

    def test_a_blocked_sigterm_still_stops_it(self):
        puppet = self.stop(f"main block-signal={SIGTERM}", "stop save")
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(self.began(puppet), ["save"])

    def test_sigterm_is_taken_back_from_a_library(self):
        for script in (f"main reset-signal={SIGTERM}", f"start a reset-signal={SIGTERM}"):
            puppet = self.puppet(script, "loop say=up")
            puppet.out.wait_for("up")
            puppet.signal(SIGTERM)
            self.assert_end(puppet, 0, "cleanly")

    def test_a_handler_that_displaced_ours_is_called_too(self):
        puppet = self.stop(f"main handle-signal={SIGTERM}", "stop a thread await-line")
        puppet.out.wait_for("own handler")
        puppet.tell()
        self.assert_end(puppet, 0, "cleanly")

    def test_ctrl_c_that_interrupts_a_job_ends_the_script_too(self):
        script = Process(self, "bash", "-c", '"$@"; echo went on', "-", PUPPET,
                         "job copy thread await-cancel", "stop save", start_new_session=True)
        script.out.wait_for("copy began")
        os.killpg(script.pid, SIGINT)
        self.assertEqual(script.wait(), -SIGINT)
        self.assertEqual(script.out.all()[-1], "save returned")

    def test_the_program_chooses_a_signal_to_die_of(self):
        self.assert_end(self.puppet(f"loop exit-signal={SIGSEGV} stop"), -SIGSEGV, "status 139")
        self.assert_end(self.puppet(f"loop exit-signal={SIGTERM} stop"), -SIGTERM, "cleanly")
        self.assert_end(self.puppet(f"loop exit-signal={SIGTERM} stop", "stop a fail=lost"), 1,
                        "a: lost")

    # ThreadSanitizer does not let the child of a process with threads start one.
    if "TSAN_OPTIONS" not in STRICT_ENV:
        def test_a_new_lifecycle_in_a_forked_child_gets_its_signals(self):
            for first in ("dismiss", "say=kept"):
                self.assert_end(self.puppet(f"main {first} fork-anew"), 0, "cleanly.*SIGTERM")


class Time(Case):
    def test_frozen_time_does_not_count(self):
        puppet = self.stop("stop save timeout=1.5 thread await-line")
        puppet.out.wait_for("save began")
        puppet.signal(SIGSTOP)
        time.sleep(2.7)  # longer than the timeout and its grace
        puppet.signal(SIGCONT)
        puppet.notes.wait_for("STATUS=Stopping: save")
        puppet.tell()
        self.assert_end(puppet, 0, "cleanly")


class Exit(Case):
    def test_a_nested_loop_that_never_ends_is_left(self):
        puppet = self.puppet("loop say=nested nest-loop-for-ever", "stop save say-buffered=saved")
        puppet.out.wait_for("nested")
        puppet.signal(SIGTERM)
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(puppet.out.all()[-2:], ["save returned", "saved"])

    def test_the_deadline_holds_after_run(self):
        puppets = [self.stop(script, env={"GRACEWELL_STOP_TIMEOUT": "1.5"})
                   for script in ("after hang", "main hang-at-exit")]
        for puppet in puppets:
            self.assertEqual(puppet.wait(), 1)
            self.assertRegex(puppet.err.all()[-1], "Ending the process .* did not exit")

    def test_a_program_that_dismisses_it_goes_on(self):
        puppet = self.stop("after dismiss sleep=1.5 say=later", env={"GRACEWELL_STOP_TIMEOUT": "1"})
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(puppet.out.all()[-1], "later")

    def test_main_is_not_returned_into_under_a_hold_that_was_passed_on(self):
        puppet = self.puppet("loop pass-hold stop", "stop save", "after say=returned",
                             env={"GRACEWELL_HOOK_TIMEOUT": "1"})
        self.assert_end(puppet, 1, "passed: Timed out")
        self.assertEqual(puppet.out.all()[-1], "save returned")


class Privileges(Case):
    def test_no_thread_of_ours_keeps_a_capability_that_the_program_drops(self):
        for script in ("main drop-capabilities", "start a sleep=0.1 drop-capabilities",
                       "loop drop-capabilities"):
            puppet = Process(self, "unshare", "--map-root-user", PUPPET, script).ready()
            deadline = time.monotonic() + PATIENCE
            while (sets := self.read_capabilities(puppet)) != {0} and time.monotonic() < deadline:
                time.sleep(0.01)
            self.assertEqual(sets, {0})

    def read_capabilities(self, puppet):
        sets = set()
        for task in Path(f"/proc/{puppet.pid}/task").iterdir():
            try:
                status = (task / "status").read_text()
            except (FileNotFoundError, ProcessLookupError):
                continue
            if task.name == str(puppet.pid) or "Name:\tgracewell" in status:
                sets |= {int(bits, 16) for bits in re.findall(r"Cap(?:Prm|Eff):\t(\w+)", status)}
        return sets


class Contact(Case):
    def test_notifications_outlive_the_variable(self):
        puppet = self.stop("start a unsetenv=NOTIFY_SOCKET")
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(puppet.states(), ["READY", "STOPPING"])

    def test_a_manager_that_is_out_of_reach_is_one_warning(self):
        puppet = self.puppet("loop stop", env={"NOTIFY_SOCKET": "/nowhere"})
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(sum("Cannot reach the service manager" in line
                             for line in puppet.err.all()), 1)


if __name__ == "__main__":
    harness.main()
