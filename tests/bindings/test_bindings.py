"""Plays the same scenes in Python, GJS and Vala, and those that only some of them can play."""

import os
import signal
import socket
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import languages
from bus import Bus
from harness import BUILD, PATIENCE, SOURCE
from process import Process

HAS_SOUP = (languages.BINDINGS / "GracewellSoup-1.typelib").exists()

ECHO_XML = """<node><interface name="org.example.Echo"><method name="Echo">
<arg type="s" direction="in"/><arg type="u" direction="in"/><arg type="s" direction="out"/>
</method></interface></node>"""

# For scenes in which the interpreter itself logs a warning.
LENIENT = {"G_DEBUG": ""}


class Playing:
    def launch(self, program, *words, env=None):
        return Process(self, *languages.command(program), *words,
                       env={**languages.ENV, **(env or {})})

    def play(self, scene, *words, env=None):
        return self.launch(self.scenes, scene, *words, env=env)

    def stop(self, program, status, *output, number=signal.SIGTERM):
        program.signal(number)
        self.check(program, status, *output)

    def check(self, program, status, *output):
        self.assertEqual((program.wait(), program.out.all()), (status, list(output)),
                         program.err.all())

    def scratch(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def send(self, address, request):
        client = self.enterContext(socket.socket(socket.AF_UNIX))
        client.settimeout(PATIENCE)
        client.connect(str(address))
        client.sendall(request)
        return self.enterContext(client.makefile("rb"))


class AnyLanguage(Playing):
    def test_every_stage_runs_in_order(self):
        program = self.play("stages").ready()
        program.out.wait_for("job")
        program.signal(signal.SIGHUP)
        program.ready()
        self.stop(program, 0, "start", "job", "reload", f"signal 15 from {os.getpid()}",
                  "pre-stop", "drain", "job ended", "urgent", "undo", "cleanup")
        self.assertEqual(program.states(), ["READY", "RELOADING", "READY", "STOPPING"])

    def test_deferred_hooks_overlap_and_are_awaited(self):
        program = self.play("concurrent").ready()
        self.stop(program, 0, "met", "cleanup")

    def test_errors_reach_the_handler_and_later_hooks_run(self):
        self.stop(self.play("failures").ready(), 1,
                  "throw: no space", "false: failed", "deferred: no space", "stall: timed out",
                  "optional: no space", "cleanup", "4 errors, first throw: disk full")

    def test_an_error_in_a_start_hook_undoes_the_earlier_ones(self):
        program = self.play("failed_start")
        self.check(program, 1, "one", "undo one", "cleanup")
        self.assertNotIn("READY", program.states())
        self.assertIn("no database", program.err.all()[-1])

    def test_cleanup_waits_for_a_hold_and_new_ones_are_refused(self):
        self.stop(self.play("hold").ready(), 0, "refused", "released", "cleanup")

    def test_deferred_work_that_is_lost_fails(self):
        program = self.play("dropped").ready()
        self.stop(program, 1, "cleanup")
        self.assertIn("dropped it unfinished", program.err.all()[-1])

    def test_ctrl_c_is_a_clean_stop(self):
        self.stop(self.play("hold").ready(), 0, "refused", "released", "cleanup",
                  number=signal.SIGINT)

    def test_a_second_ctrl_c_ends_a_hook_that_blocks(self):
        program = self.play("stuck").ready()
        program.signal(signal.SIGINT)
        program.out.wait_for("stuck")
        # This comes 250 ms into the stop, by its own clock. Any sooner, and the two count as one.
        program.notes.wait_for("STATUS=Stopping: ")
        self.stop(program, 130, "stuck", number=signal.SIGINT)

    def test_properties_and_a_server_made_from_them(self):
        address = self.scratch() / "socket"
        program = self.play("properties", address).ready()
        self.assertTrue(address.is_socket())
        program.signal(signal.SIGTERM)
        self.assertEqual(program.wait(), 0, program.err.all())
        self.assertRegex("\n".join(program.out.all()),
                         "^1234 by property\nchat\n.*lifecycle.*\ncleanup$")

    def test_a_helper_stops_nothing_and_a_worker_gets_its_signal(self):
        self.stop(self.play("children").ready(), 0, "cleanup", f"child ended by {signal.SIGUSR1}")

    def test_a_socket_service_drains(self):
        address = self.scratch() / "socket"
        program = self.play("service", address).ready()
        reply = self.send(address, b"")
        program.out.wait_for("busy")
        self.stop(program, 0, "busy", "answered", "cleanup")
        self.assertEqual(reply.read(), b"answer")
        self.assertFalse(address.exists())

    if HAS_SOUP:
        def test_a_soup_server_drains(self):
            address = self.scratch() / "socket"
            program = self.play("soup", address).ready()
            health = self.send(address, b"GET /health HTTP/1.0\r\nHost: test\r\n\r\n")
            self.assertIn(b" 200 ", health.readline())
            reply = self.send(address, b"GET /work HTTP/1.1\r\nHost: test\r\n\r\n")
            program.out.wait_for("busy")
            self.stop(program, 0, "busy", "answered", "cleanup")
            self.assertRegex(reply.read(), rb"(?s)^HTTP/1.1 200 .*Connection: close.*answer$")

    def test_a_held_application_cleans_up_and_shuts_down(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            program = self.play("application", env=Bus(self).env).ready()
            program.out.wait_for("activate")
            self.stop(program, 0, "activate", "cleanup", "shutdown", number=number)

    def test_a_bus_service_answers_the_call_in_flight(self):
        bus = Bus(self)
        program = self.play("bus", ECHO_XML, env=bus.env).ready()
        reply = self.enterContext(ThreadPoolExecutor()).submit(bus.echo, "hello")
        program.out.wait_for("busy")
        self.stop(program, 0, "busy", "answered", "cleanup")
        self.assertEqual(reply.result(), "hello")

    def test_the_example_saves_its_count(self):
        path = self.scratch() / "count"
        program = self.launch(self.example, path).ready()
        program.notes.wait_for("STATUS=Counted to")
        self.stop(program, 0)
        self.assertGreater(int(path.read_text()), 0)

    def test_the_example_fails_if_it_cannot_save(self):
        program = self.launch(self.example, self.scratch() / "missing/count").ready()
        self.stop(program, 1)
        self.assertIn("No such file", "\n".join(program.err.all()))


class WithThreads:
    def test_hooks_and_jobs_may_block_on_threads(self):
        program = self.play("threads").ready()
        program.out.wait_for("working")
        self.stop(program, 0, "working", "cancelled", "the loop ran", "cleanup")


class WithExceptions:
    def test_an_exception_fails_its_hook_with_its_message(self):
        program = self.play("exceptions", env=LENIENT).ready()
        program.signal(signal.SIGTERM)
        self.assertEqual(program.wait(), 1)
        self.assertRegex("\n".join(program.out.all()),
                         "^undo: .*schema\nexception: .*schema\nasync: .*Error: schema\n"
                         "async false: The hook returned [Ff]alse\n"
                         "false: The hook returned [Ff]alse\nlater: .*\ncleanup$")
        self.assertRegex("\n".join(program.err.all()), "hook 'exception' failed .*: schema")

    def test_an_async_function_is_awaited_and_no_result_is_needed(self):
        self.stop(self.play("successes").ready(), 0, "waited", "cleanup")

    def test_a_hook_that_is_no_function_is_refused_at_once(self):
        program = self.play("not_a_function", env=LENIENT)
        self.assertEqual(program.wait(), 1)
        self.assertIn("A hook must be a function", "\n".join(program.err.all()))

    def test_hooks_that_return_true_need_no_override(self):
        program = self.play("hold", env={"PYTHONPATH": "", "GJS_PATH": ""}).ready()
        self.stop(program, 0, "refused", "released", "cleanup")

    def test_an_exception_before_run_is_a_failed_start(self):
        program = self.play("early_exception", env=LENIENT)
        self.assertEqual(program.wait(), 1)
        self.assertRegex(program.err.all()[-1], r"Stopped with status 1 .*start-failed")
        self.assertNotIn("Attempting to run a JS callback", "\n".join(program.err.all()))


class Python(AnyLanguage, WithThreads, WithExceptions, unittest.TestCase):
    scenes = SOURCE / "tests/bindings/scenes.py"
    example = SOURCE / "examples/ticker.py"

    def test_ctrl_c_in_the_programs_own_loop_raises_nothing(self):
        self.stop(self.play("own_loop").ready(), 0, "cleanup", number=signal.SIGINT)

    def test_a_thread_may_run_asyncio_or_raise(self):
        self.stop(self.play("with_asyncio").ready(), 1, "flushed", "cleanup")

    def test_a_generator_fails_and_any_text_can_be_a_message(self):
        self.stop(self.play("odd_hooks").ready(), 1, r"ValueError: \udcff\0",
                  "The hook returned a generator; it must return None, True, False or an awaitable",
                  "cleanup")

    def test_a_with_statement_releases_its_hold(self):
        self.stop(self.play("with_hold").ready(), 0, "cleanup")

    def test_the_programs_signal_handlers_run(self):
        program = self.play("python_handler").ready()
        program.signal(signal.SIGUSR1)
        program.out.wait_for("handled")
        self.stop(program, 0, "handled", "cleanup")

    def test_a_finished_job_lets_go_of_its_function(self):
        self.check(self.play("released"), 0, "released", "cleanup")


class Gjs(AnyLanguage, WithExceptions, unittest.TestCase):
    scenes = SOURCE / "tests/bindings/scenes.js"
    example = SOURCE / "examples/ticker.js"

    def test_a_hook_on_a_thread_is_refused_at_once(self):
        program = self.play("threads", env=LENIENT)
        self.assertEqual(program.wait(), 1)
        self.assertIn("GJS cannot run a hook on a thread", "\n".join(program.err.all()))

    def test_a_program_that_has_awaited_runs_asynchronously(self):
        self.stop(self.play("after_await").ready(), 0, "waited", "cleanup")

    def test_a_generator_fails(self):
        why = "The hook returned a generator; it must return nothing, a boolean or a promise"
        self.stop(self.play("generators").ready(), 1, f"plain: {why}", f"async: {why}", "cleanup")

    def test_a_source_hears_of_a_cancellation_from_another_thread(self):
        program = self.play("blocked_loop")
        program.out.wait_for("blocking")
        self.stop(program, 0, "blocking", "cancelled", "cleanup")


class Vala(AnyLanguage, WithThreads, unittest.TestCase):
    scenes = BUILD / "tests/bindings/scenes"
    example = BUILD / "tests/bindings/ticker"


if __name__ == "__main__":
    harness.main()
