"""The services that run another event loop: the examples, and the manual's for libuv."""

import os
import re
import tempfile
import unittest
from signal import SIGTERM

import harness
import tools
from harness import BUILD, SOURCE
from idleness import assert_idle
from process import Process

POLL = BUILD / "examples/poll"


class Examples(unittest.TestCase):
    def check_stop(self, program, *output):
        program.signal(SIGTERM)
        self.assertEqual((program.wait(), program.out.all()), (0, list(output)), program.err.all())
        self.assertEqual(program.states(), ["READY", "STOPPING"])

    def test_poll_does_its_own_work_and_then_sleeps(self):
        program = Process(self, POLL).ready()
        program.tell("hello")
        program.out.wait_for("hello")
        assert_idle(self, program.pid)
        self.check_stop(program, "hello", "Copied 6 bytes")

    def test_sd_event_sleeps_and_its_hook_waits_on_its_timer(self):
        program = Process(self, BUILD / "examples/sd-event").ready()
        assert_idle(self, program.pid)
        self.check_stop(program, "Saved")

    def test_a_failure_is_the_exit_status(self):
        for example in (POLL, BUILD / "examples/sd-event"):
            program = Process(self, example, env={"GRACEWELL_HOOK_TIMEOUT": "soon"})
            self.assertEqual(program.wait(), 1)
            self.assertNotIn("READY", program.states())

    # ThreadSanitizer holds back signals during a write that blocks.
    if "TSAN_OPTIONS" not in harness.STRICT_ENV:
        def test_a_hung_loop_is_ended_at_the_deadline(self):
            reader, writer = (self.enterContext(open(fd, mode, buffering=0))
                              for fd, mode in zip(os.pipe(), ("rb", "wb")))
            zeros = self.enterContext(open("/dev/zero"))
            program = Process(self, POLL, stdin=zeros, stdout=writer,
                              env={"GRACEWELL_STOP_TIMEOUT": "200ms"}).ready()
            assert_idle(self, program.pid, 0)  # Nobody reads, so it blocks in a write.
            program.signal(SIGTERM)
            self.assertEqual(program.wait(), 1)
            self.assertEqual(program.states(), ["READY", "STOPPING"])

    # A library that was built with a sanitizer can be linked only with the same options.
    if not re.search("__[at]san_", tools.run("nm", POLL)):
        def test_the_manuals_libuv_service(self):
            page = (SOURCE / "docs/event-loops.md").read_text()
            code = re.search(r"(?s)## libuv\n.*?```c\n(.*?)```", page)[1]
            path = f"{self.enterContext(tempfile.TemporaryDirectory())}/libuv"
            tools.run(*tools.CC, "-xc", "-", "-o", path, f"-Wl,-rpath,{BUILD}/src",
                      *tools.pkg_config("--cflags", "--libs", "gracewell-1", "libuv"), input=code)
            program = Process(self, path).ready()
            assert_idle(self, program.pid)
            self.check_stop(program)


if __name__ == "__main__":
    harness.main()
