"""A lifecycle on asyncio's loop, with `async def` hooks."""

import importlib.util
import signal
import unittest

import harness
from harness import SOURCE
from idleness import assert_idle
from test_bindings import Playing


class Asyncio(Playing, unittest.TestCase):
    scenes = SOURCE / "tests/bindings/scenes_asyncio.py"

    def play_stages(self, env=None):
        program = self.play("stages", env=env).ready()
        program.out.wait_for("job waits")
        program.signal(signal.SIGHUP)
        program.ready()
        self.stop(program, 0, "own loop: True", "job waits", "reload", "future", "job cancelled",
                  "start", "cleanup")

    def test_every_stage_is_awaited_on_the_programs_loop(self):
        self.play_stages()

    if importlib.util.find_spec("gi.events"):
        def test_the_same_on_pygobjects_own_asyncio_loop(self):
            self.play_stages({"GLIB_POLICY": "1"})

    def test_a_stop_cancels_a_start_hook(self):
        program = self.play("slow_start")
        program.out.wait_for("start waits")
        self.stop(program, 0, "start waits", "start cancelled", "cleanup")
        self.assertNotIn("READY", program.states())

    def test_exceptions_timeouts_and_stray_cancellations_are_failures(self):
        program = self.play("failures").ready()
        self.stop(program, 1, "throw: ValueError: schema", "cut: The hook was cancelled",
                  "stall waits", "stall cancelled", "stall: timed out", "cleanup")
        self.assertIn('    raise ValueError("schema")', program.err.all())

    def test_concurrent_hooks_overlap(self):
        self.stop(self.play("concurrent").ready(), 0, "cleanup")

    def test_a_hook_on_a_thread_gets_a_loop_of_its_own(self):
        program = self.play("on_a_thread").ready()
        program.out.wait_for("job waits")
        self.stop(program, 0, "job waits", "job cancelled", "main thread: False", "cleanup")

    def test_the_cleanup_waits_for_a_with_block(self):
        self.stop(self.play("hold").ready(), 0, "committed", "cleanup")

    def test_ctrl_c_is_a_clean_stop_and_not_asyncios(self):
        program = self.play("plain").ready()
        self.stop(program, 0, "cleanup", number=signal.SIGINT)
        self.assertIn("SIGINT", program.err.all()[-1])

    def test_cancelling_the_run_carries_out_the_stop_first(self):
        program = self.play("cancelled").ready()
        self.stop(program, 0, "cleanup", "passed on", number=signal.SIGHUP)
        self.assertRegex(program.err.all()[-1], r"Stopped with status 1 .*\(error\).*cancelled")

    def test_a_hung_loop_is_ended_at_the_deadline(self):
        program = self.play("hang", env={"GRACEWELL_STOP_TIMEOUT": "200ms"}).ready()
        program.signal(signal.SIGHUP)
        program.out.wait_for("blocking")
        self.stop(program, 1, "blocking")

    def test_glibs_sources_run_and_then_nothing_wakes(self):
        program = self.play("glib_timer").ready()
        program.out.wait_for("timer")
        assert_idle(self, program.pid)

    def test_the_example_finishes_its_request(self):
        address = self.scratch() / "socket"
        program = self.launch(SOURCE / "examples/asyncio-service.py", address).ready()
        reply = self.send(address, b"hello\n")
        program.notes.wait_for("STATUS=Answering")
        self.stop(program, 0, "Saved")
        self.assertEqual(reply.read(), b"HELLO\n")


if __name__ == "__main__":
    harness.main()
