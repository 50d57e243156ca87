"""The lifecycle in real processes, with real signals and a private notify socket."""

import contextlib
import hashlib
import os
import pty
import re
import subprocess
import time
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2

import harness
from harness import BUILD, PATIENCE, PUPPET
from process import Process
from puppetry import Case


def repeat_until_exit(process, action):
    """For signals that count only once some time has passed."""
    for _ in range(10 * PATIENCE):
        action()
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.popen.wait(0.1)


class Signals(Case):
    def test_sigterm_is_a_clean_stop_that_names_its_sender(self):
        hello = Process(self, BUILD / "examples/hello").ready()
        hello.signal(SIGTERM)
        command = Path("/proc/self/comm").read_text().strip()
        self.assert_end(hello, 0, f"SIGTERM from {command}, PID {os.getpid()}, UID {os.getuid()}")
        self.assertEqual(hello.states(), ["READY", "STOPPING"])
        self.assertEqual(hello.out.all(), ["Goodbye"])

    def test_the_sender_of_a_queued_signal_is_not_believed(self):
        hello = Process(self, BUILD / "examples/hello").ready()
        subprocess.run(["kill", "--queue", "1", str(hello.pid)], check=True)
        self.assert_end(hello, 0, "SIGTERM")
        self.assertNotIn("PID", "".join(hello.err.all()))

    def test_repeated_sigterm_cuts_nothing_short(self):
        puppet = self.stop("stop last", "stop slow thread await-line raise=15 raise=15")
        puppet.out.wait_for("slow began")
        puppet.signal(SIGTERM)
        puppet.tell()
        self.assert_end(puppet, 0, "Stopped cleanly")
        self.assertEqual(self.began(puppet), ["slow", "last"])

    def test_sigterm_after_the_exit_record_keeps_the_status(self):
        self.assert_end(self.stop("stop a fail=no", "after raise=15"), 1, "a: no")

    def test_signals_are_given_back_to_a_program_that_goes_on(self):
        puppet = self.stop("after say=after hang")
        puppet.out.wait_for("after")
        repeat_until_exit(puppet, lambda: puppet.signal(SIGTERM))
        self.assertEqual(puppet.wait(), -SIGTERM)

    def test_second_ctrl_c_on_a_terminal_forces_a_blocked_loop(self):
        terminal, line = pty.openpty()
        self.addCleanup(os.close, terminal)
        puppet = Process(self, "setsid", "--ctty", PUPPET, "stop stuck hang", stdin=line).ready()
        os.close(line)
        os.write(terminal, b"\x03")
        puppet.err.wait_for("Press Ctrl-C again")
        puppet.out.wait_for("stuck began")
        repeat_until_exit(puppet, lambda: os.write(terminal, b"\x03"))
        self.assert_end(puppet, 130, r"\(signal\): stuck: The exit was forced")

    def test_which_signals_stop_and_force_is_a_setting(self):
        puppet = self.puppet(f"main set-signal={SIGUSR1}:stop set-signal={SIGINT}:stop").ready()
        puppet.signal(SIGUSR1)
        self.assert_end(puppet, 0, "SIGUSR1")

        puppet = self.puppet(f"main set-signal={SIGUSR2}:stop-then-force",
                             f"loop raise={SIGUSR2}", f"stop a await-line raise={SIGUSR2} hang")
        # This comes 250 ms into the stop, by its own clock. Any sooner, and the two count as one.
        puppet.notes.wait_for("STATUS=Stopping: ")
        puppet.tell()
        self.assert_end(puppet, 130, "forced")

        puppet = self.stop(f"main set-signal={SIGTERM}:restore")
        self.assertEqual(puppet.wait(), -SIGTERM)

    def test_signals_that_cannot_be_used_are_refused(self):
        puppet = self.puppet("main set-signal=9:stop set-signal=11:stop set-signal=0:stop "
                             "set-signal=4096:stop stop")
        self.assertEqual(puppet.out.all()[:4], [
            "Cannot use signal 9: it cannot be caught",
            "Cannot use signal 11: a program cannot go on after it",
            "Cannot use signal 0: there is no such signal",
            "Cannot use signal 4096: there is no such signal"])

    def test_sighup_stops_unless_it_is_ignored_or_handled(self):
        puppet = self.puppet().ready()
        puppet.signal(SIGHUP)
        self.assert_end(puppet, 0, "SIGHUP")

        puppet = Process(self, "nohup", PUPPET, f"loop raise={SIGHUP} stop=survived")
        self.assert_end(puppet, 0, "survived")

        puppet = self.puppet(f"main handle-signal={SIGHUP}").ready()
        puppet.signal(SIGHUP)
        puppet.out.wait_for("own handler")
        puppet.signal(SIGTERM)
        self.assert_end(puppet, 0, "SIGTERM")

    def test_sighup_reloads_even_under_nohup_and_after_a_failure(self):
        puppet = Process(self, "nohup", PUPPET, "reload config fail=typo").ready()
        for _ in range(2):
            puppet.signal(SIGHUP)
            self.assertRegex(puppet.notes.wait_for("RELOADING=1"), r"\nMONOTONIC_USEC=\d+")
            puppet.ready().out.wait_for("failed: config: typo")
        puppet.signal(SIGTERM)
        self.assert_end(puppet, 0, "Stopped cleanly")

    def test_a_stop_during_a_reload_sends_ready_first(self):
        puppet = self.puppet(f"reload a raise={SIGTERM} await-cancel", f"loop raise={SIGHUP}")
        self.assert_end(puppet, 0, "Stopped cleanly")
        self.assertEqual(puppet.states(), ["READY", "RELOADING", "READY", "STOPPING"])

    def test_the_signal_mask_and_notify_socket_are_left_alone(self):
        puppet = self.puppet("loop notify=STATUS=mine").ready()
        puppet.notes.wait_for("STATUS=mine")
        self.assertRegex(Path(f"/proc/{puppet.pid}/status").read_text(), r"SigBlk:\t0+\n")


class Start(Case):
    def test_sigterm_during_step_two_of_three(self):
        puppet = self.puppet("start one undo", "start two undo await-cancel", "start three undo")
        puppet.out.wait_for("two began")
        puppet.signal(SIGTERM)
        self.assert_end(puppet, 0, r"Stopped cleanly .*\(signal")
        self.assertEqual(puppet.out.all(), ["one began", "one returned", "two began",
                                            "two returned", "stopping: SIGNAL", "one undone"])
        self.assertEqual(puppet.states(), ["STOPPING"])

    def test_a_step_that_hangs_is_named_and_earlier_ones_are_undone(self):
        for hang in ("thread hang", "await-cancel=starting"):
            puppet = self.puppet("start one undo", f"start two timeout=10ms {hang}")
            self.assert_end(puppet, 1, r"\(start-timeout\): two: Timed out")
            self.assertIn("one undone", puppet.out.all())
            self.assertEqual(puppet.states(), ["STOPPING"])

    def test_main_is_covered_while_it_sets_up(self):
        puppet = self.puppet("main outwait-cancel=starting", "start never", "stop cleanup")
        puppet.notes.wait_for("EXTEND_TIMEOUT_USEC=")
        puppet.signal(SIGTERM)
        self.assert_end(puppet, 0, "SIGTERM")
        self.assertEqual(self.began(puppet), ["cleanup"])

        puppet = self.puppet("main outwait-cancel=starting", env={"GRACEWELL_START_TIMEOUT": "9ms"})
        self.assert_end(puppet, 1, r"\(start-timeout\): main function")

    def test_leaving_main_early_is_a_failed_start(self):
        puppet = self.puppet("stop owner", "main add-borrower=cache false")
        self.assert_end(puppet, 1, r"\(start-failed\); hooks not run: 1: The program dropped")
        self.assertEqual(self.began(puppet), ["owner"])
        self.assertEqual(puppet.states(), ["STOPPING"])

    def test_dropping_the_lifecycle_dispatches_none_of_the_programs_sources(self):
        puppet = self.puppet("stop a thread sleep=20ms",
                             f"main handle-signal={SIGUSR1} raise={SIGUSR1} false")
        self.assert_end(puppet, 1, "The program dropped")
        self.assertEqual(puppet.out.all(), ["stopping: START_FAILED", "a began", "a returned"])

    def test_dismissing_and_help_say_nothing(self):
        puppet = self.puppet("stop a", "main dismiss false")
        puppet.wait()
        self.assertEqual((puppet.states(), puppet.err.all(), puppet.out.all()), ([], [], []))

        puppet = self.puppet("stop a", "main exit=0", notify=False)
        self.assertEqual((puppet.wait(), puppet.err.all()), (0, []))

    def test_a_call_to_exit_is_recorded(self):
        self.assert_end(self.puppet("main exit=3"), 3, r"status 3 .*\(start-failed\)")
        self.assert_end(self.stop("stop b", "stop a exit=0"), 0, "hooks not run: 1: a: The program")

    def test_a_bad_time_span_fails_the_start(self):
        for name in "HOOK_TIMEOUT DRAIN_TIMEOUT STOP_DELAY STOP_TIMEOUT START_TIMEOUT".split():
            puppet = self.puppet("start a", env={f"GRACEWELL_{name}": "5 parsecs\nREADY=1"})
            self.assert_end(puppet, 1, f"start-failed.*GRACEWELL_{name}: '5 parsecs")
            self.assertEqual((puppet.states(), self.began(puppet)), (["STOPPING"], []))

    def test_the_operator_wins_over_the_program(self):
        puppet = self.stop("main set-timeout=hook:infinity", "stop a await-cancel",
                           env={"GRACEWELL_HOOK_TIMEOUT": " 1000 MS ", "GRACEWELL_STOP_DELAY": ""})
        self.assert_end(puppet, 1, "a: Timed out after 1s")


class Reasons(Case):
    def test_a_stop_before_the_loop_runs(self):
        puppet = self.puppet("main stop=early", "stop a")
        self.assert_end(puppet, 0, "requested: early")
        self.assertEqual((puppet.states(), self.began(puppet)), (["READY", "STOPPING"], ["a"]))

    def test_a_stop_inside_a_nested_loop(self):
        puppet = self.puppet("loop stop=nested nest-loop=stopping", "stop a")
        self.assert_end(puppet, 0, "requested: nested")
        self.assertEqual(self.began(puppet), ["a"])

    def test_a_signal_a_thread_and_a_hook_all_ask(self):
        puppet = self.stop("thread outwait-cancel=running stop=thread say=asked",
                           "stop b await-line", "stop a stop=hook")
        puppet.out.wait_for("asked")
        puppet.tell()
        self.assert_end(puppet, 0, "SIGTERM")
        self.assertEqual(self.began(puppet), ["a", "b"])

    def test_a_worker_fails_and_then_sigterm_arrives(self):
        puppet = self.puppet("job worker thread fail=broke", f"stop a raise={SIGTERM}")
        self.assert_end(puppet, 1, r"\(error\): worker: broke")
        self.assertEqual(self.began(puppet), ["worker", "a"])
        self.assertEqual(puppet.notes.all()[-1], "STATUS=Failed: worker: broke\nERRNO=28")

    def test_the_program_chooses_the_status(self):
        self.assert_end(self.puppet("loop exit-status=75 stop=later"), 75, "status 75 .*later")

    def test_idle_waits_for_holds(self):
        puppet = self.puppet("start a hold=setup set-timeout=idle:10ms sleep=50ms say=done")
        self.assert_end(puppet, 0, "idle: Nothing to do for 10ms")
        self.assertEqual(puppet.states(), ["READY", "STOPPING"])

    def test_inhibiting_idle_delays_only_idleness(self):
        setup = "main inhibit-idle set-timeout=idle:1ms"
        self.assert_end(self.puppet(setup, "loop sleep=50ms stop=asked"), 0, "requested: asked")
        self.assert_end(self.puppet(setup, "loop uninhibit-idle"), 0, "idle")

    def test_batch_example(self):
        batch = Process(self, BUILD / "examples/batch", __file__)
        self.assert_end(batch, 0, "finished: checksums")
        digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
        self.assertEqual(batch.out.all()[0].split()[0], digest)
        self.assert_end(Process(self, BUILD / "examples/batch", "/missing"), 1, "error.*/missing")

    def test_counter_example(self):
        state = Path(self.puppet("main stop").folder, "count")
        for expected in ("1", "2"):
            counter = Process(self, BUILD / "examples/counter", state).ready()
            counter.signal(SIGHUP)
            counter.notes.wait_for(f"READY=1\nSTATUS=Counted to {expected}")
            counter.signal(SIGTERM)
            self.assert_end(counter, 0, "cleanly")
            self.assertEqual(state.read_text(), f"{expected}\n")
        state.write_text("precious")
        self.assert_end(Process(self, BUILD / "examples/counter", state), 1, "start-failed")
        self.assertEqual(state.read_text(), "precious")


class Hooks(Case):
    def test_stopping_goes_out_while_a_hold_blocks_the_loop(self):
        puppet = self.puppet("loop hold=flash await-line progress=50% await-line", "stop a")
        puppet.out.wait_for("holding")
        puppet.signal(SIGTERM)
        self.assertRegex(puppet.notes.wait_for("STOPPING=1"), r"\nEXTEND_TIMEOUT_USEC=5000000\n")
        puppet.notes.wait_for("STATUS=Stopping: flash")
        puppet.tell()
        puppet.notes.wait_for("STATUS=Stopping: flash: 50%")
        puppet.tell()
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(self.began(puppet), ["a"])

    def test_a_blocking_call_on_the_main_thread_is_cancelled(self):
        puppet = self.puppet("loop say=blocked await-cancel=running hold", "stop a hold=late")
        puppet.out.wait_for("blocked")
        puppet.signal(SIGTERM)
        self.assert_end(puppet, 0, "cleanly")
        self.assertIn("refused", puppet.out.all())

        puppet = self.stop("stop b", "stop a timeout=10ms await-cancel=stopping")
        self.assert_end(puppet, 1, "a: Timed out after 10ms$")
        self.assertEqual(self.began(puppet), ["a", "b"])

    def test_an_async_hook_that_never_completes_is_abandoned(self):
        puppet = self.stop("stop b", "stop a timeout=10ms defer=infinity", "after say=returned")
        self.assert_end(puppet, 1, "a: Timed out after 10ms, and was abandoned")
        self.assertEqual(puppet.out.all()[-3:], ["b began", "b returned", "returned"])

    def test_a_hook_that_blocks_the_loop_for_ever_ends_the_process(self):
        puppet = self.stop("stop b", "stop a timeout=10ms hang")
        self.assert_end(puppet, 1, "hooks not run: 1: a: .*still blocks the main loop")

    def test_main_is_not_returned_into_under_an_abandoned_thread(self):
        for stuck in ("stop a thread await-buffered-line", "thread hold=a stop hang"):
            puppet = self.puppet("stop b say-buffered=flushed", stuck, "after say=returned",
                                 *(["loop stop"] if stuck.startswith("stop") else []),
                                 env={"GRACEWELL_HOOK_TIMEOUT": "1"})
            self.assert_end(puppet, 1, "a: Timed out")
            self.assertEqual(puppet.out.all()[-2:], ["b returned", "flushed"])

    def test_a_fatal_hook_ends_the_process(self):
        puppet = self.stop("stop b", "stop a fatal fail=corrupt", "after say=returned")
        self.assert_end(puppet, 1, "hooks not run: 1: a: corrupt")
        self.assertEqual(puppet.out.all()[-1], "failed: a: corrupt")

    def test_the_deadline_outlasts_a_cancellation_handler_that_hangs(self):
        puppet = self.puppet("loop hang-in-handler=running hang-in-handler=stopping stop hang",
                             env={"GRACEWELL_STOP_TIMEOUT": "1"})
        self.assert_end(puppet, 1, "The stop did not end within 1s")

    def test_the_cleanup_waits_for_a_cancellation_handler_on_another_thread(self):
        puppet = self.puppet("loop linger-in-handler=running stop watch-for-cancel=running",
                             "stop a")
        puppet.out.wait_for("stopping")
        puppet.notes.wait_for("STATUS=Stopping: cancellation handler")
        for _ in range(10):
            puppet.notes.wait_for("EXTEND_TIMEOUT_USEC=")
        puppet.tell()
        self.assert_end(puppet, 0, "cleanly")
        self.assertEqual(puppet.out.all()[-3:], ["handler returned", "a began", "a returned"])

    def test_a_chain_of_hooks_lets_other_sources_run(self):
        chain = [f"pre-stop {number} sleep=6ms" for number in range(20)]
        puppet = self.stop(*chain, "pre-stop first concurrent defer=0")
        self.assert_end(puppet, 0, "cleanly")
        self.assertRegex("".join(puppet.err.all()), "'first' ended.*'0' began")

    def test_a_second_run_is_refused(self):
        puppet = self.puppet("loop run stop", env={"G_DEBUG": ""})
        self.assert_end(puppet, 0, "cleanly")
        self.assertIn("run gave 1", puppet.out.all())
        self.assertIn("a second time", "".join(puppet.err.all()))


class Notifications(Case):
    def test_status_follows_the_program_and_its_holds(self):
        puppet = self.puppet("main status=serving", "thread hold=flash progress=half await-line")
        self.assertEqual(puppet.notes.wait_for("READY=1"), "READY=1\nSTATUS=serving")
        self.assertEqual(puppet.notes.wait_for("flash"), "STATUS=flash: half")
        puppet.tell()
        self.assertEqual(puppet.notes.wait_for("STATUS="), "STATUS=serving")

    def test_the_watchdog_is_pinged_until_the_stop_turns_it_off(self):
        puppet = self.puppet("stop a defer=50ms", env={"WATCHDOG_USEC": "10000"}).ready()
        puppet.notes.wait_for("WATCHDOG=1")
        puppet.notes.wait_for("WATCHDOG=1")
        puppet.signal(SIGTERM)
        self.assertIn("\nWATCHDOG_USEC=0\n", puppet.notes.wait_for("STOPPING=1"))
        count = len(puppet.notes.seen)
        puppet.wait()
        self.assertNotIn("WATCHDOG=1", "".join(puppet.notes.all()[count:]))

    def test_a_status_that_changes_often_goes_out_seldom(self):
        began = time.monotonic()
        puppet = self.puppet("loop flood-status=200000").ready()
        extensions = len(puppet.notes.seen) - 1  # A slow start sends these before READY.
        puppet.notes.wait_for("STATUS=step 200000")
        self.assertLessEqual(len(puppet.notes.seen) - extensions,
                             5 * (time.monotonic() - began) + 3)

    def test_any_text_stays_one_line_of_text(self):
        for text in (r"'x\nREADY=1\rMAINPID=1'", r"'\377\033[2J\357\277\276'", "HUGE"):
            puppet = self.puppet(f"start {text} status={text} progress={text} await-line "
                                 f"stop={text} await-line fail={text}", "start never")
            puppet.notes.wait_for("STATUS=Starting: ")
            puppet.tell()
            puppet.notes.wait_for("STATUS=Stopping: ")
            puppet.tell()
            self.assert_end(puppet, 1, "Stopped with status 1")
            self.assertEqual(puppet.states(), ["STOPPING"])
            for note in puppet.notes.all():
                self.assertLess(len(note.encode()), 4096)
                for line in re.split("[\n\r]", note):
                    self.assertRegex(line, "^(STATUS|STOPPING|EXTEND_TIMEOUT_USEC|ERRNO)=[ -~]*$")
            for line in puppet.err.all():
                self.assertRegex(line, "^puppet: [ -~]{1,4088}$")

    def test_hook_records_are_capped_but_failures_still_show(self):
        puppet = self.stop("stop last fail=late", "main add-many=100000")
        self.assert_end(puppet, 1, "last: late")
        self.assertLess(len(puppet.err.all()), 1000)
        self.assertIn("Stop hook 'last' failed", puppet.err.all()[-2])


if __name__ == "__main__":
    harness.main()
