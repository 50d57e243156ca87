"""A D-Bus service on a real dbus-daemon."""

import os
import signal
import time
import unittest

from gi.repository import Gio, GLib

import harness
from bus import ECHO, Bus, echo_load
from harness import BUILD
from manager import until
from process import Process

SERVICE = BUILD / "examples/bus-service"


class Service(unittest.TestCase):
    def setUp(self):
        self.bus = Bus(self)

    def start(self, idle="infinity", **env):
        """With no stop delay, which would hide a drain that does not work."""
        return Process(self, SERVICE, idle,
                       env={**self.bus.env, "GRACEWELL_STOP_DELAY": "0", **env})

    def begin_call(self, delay_ms, name=ECHO):
        """Returns a function that waits for the answer, once the service has the call."""
        answers = []
        self.bus.connection.call(name, "/org/example/Echo", ECHO, "Echo",
                                 GLib.Variant("(su)", ("slow", delay_ms)), None, 0, -1, None,
                                 lambda _, result: answers.append(result))
        self.bus.echo("in order", name=name)

        def answer():
            while not answers:
                GLib.MainContext.default().iteration(True)
            return self.bus.connection.call_finish(answers[0]).unpack()[0]
        return answer

    def assert_ends(self, service, status, text):
        self.assertEqual(service.wait(), status, service.err.all())
        self.assertIn(text, service.err.all()[-1])

    def test_the_name_is_the_last_step_before_ready(self):
        service = self.start().ready()
        self.assertEqual(self.bus.echo("at once"), "at once")
        service.err.wait_for("Ready")
        self.assertIn(f"'own {ECHO}' ended", service.err.seen[-2])

    def test_a_name_that_is_taken_fails_the_start(self):
        self.bus.call("org.freedesktop.DBus", "/", "org.freedesktop.DBus", "RequestName",
                      GLib.Variant("(su)", (ECHO, 0)))
        service = self.start()
        self.assert_ends(service, 1, "Another process owns the name")
        self.assertEqual(service.states(), ["STOPPING"])

    def test_a_stop_answers_the_calls_in_flight(self):
        service = self.start().ready()
        answer = self.begin_call(500)
        service.signal(signal.SIGTERM)
        self.assertEqual(answer(), "slow")
        self.assert_ends(service, 0, "SIGTERM")

    def test_calls_are_served_until_the_release_is_answered(self):
        service = self.start().ready()
        service.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, service.pid, os.WSTOPPED)
        answers = []
        for _ in range(100):
            self.bus.connection.call(ECHO, "/org/example/Echo", ECHO, "Echo",
                                     GLib.Variant("(su)", ("x", 5)), None, 0, -1, None,
                                     lambda bus, result: answers.append(result))
        self.assertTrue(self.bus.ask_bus("NameHasOwner", ECHO))
        service.signal(signal.SIGTERM)
        service.signal(signal.SIGCONT)
        while len(answers) < 100:
            GLib.MainContext.default().iteration(True)
        self.assertEqual({self.bus.connection.call_finish(result)[0] for result in answers}, {"x"})
        self.assertEqual(service.wait(), 0)

    def test_the_unique_name_is_served_while_draining_and_refused_after(self):
        service = self.start().ready()
        unique = self.bus.ask_bus("GetNameOwner", ECHO)
        self.begin_call(1000)
        service.signal(signal.SIGTERM)
        service.err.wait_for("Wait for hold 'D-Bus call Echo'")
        self.assertFalse(self.bus.ask_bus("NameHasOwner", ECHO))
        late = self.begin_call(2000, unique)
        service.notes.wait_for("finish D-Bus calls")
        with self.assertRaisesRegex(GLib.Error, "The service is stopping"):
            self.bus.echo("too late", name=unique)
        self.assertEqual((late(), service.wait()), ("slow", 0))

    def test_a_proxy_that_has_not_heard_of_the_release_is_served_during_the_delay(self):
        service = self.start(GRACEWELL_STOP_DELAY="10min").ready()
        proxy = Gio.DBusProxy.new_sync(self.bus.connection, 0, None, ECHO, "/org/example/Echo",
                                       ECHO, None)
        service.signal(signal.SIGTERM)
        service.err.wait_for(f"'release {ECHO}' ended")
        self.assertEqual(proxy.Echo("(su)", "stale", 0), "stale")

    def test_there_is_a_stop_delay_by_default(self):
        service = self.start(GRACEWELL_STOP_DELAY="").ready()
        began = time.monotonic()
        service.signal(signal.SIGTERM)
        self.assertEqual(service.wait(), 0)
        self.assertGreaterEqual(time.monotonic() - began, 0.05)

    def test_a_call_that_is_never_answered_is_named(self):
        service = self.start(GRACEWELL_DRAIN_TIMEOUT="1s").ready()
        self.begin_call(1_000_000)
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 1, "D-Bus call Echo: Timed out")

    def test_being_replaced_is_a_clean_stop(self):
        old = self.start().ready()
        answer = self.begin_call(300)
        new = self.start().ready()
        self.assertEqual(answer(), "slow")
        self.assert_ends(old, 0, f"requested: Replaced as the owner of {ECHO}")
        self.assertEqual(self.bus.ask_bus("GetConnectionUnixProcessID", ECHO), new.pid)

    def test_another_client_cannot_say_that_the_name_is_lost(self):
        service = self.start().ready()
        self.bus.connection.emit_signal(ECHO, "/org/freedesktop/DBus", "org.freedesktop.DBus",
                                        "NameLost", GLib.Variant("(s)", (ECHO,)))
        self.bus.echo("in order")
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 0, "SIGTERM")

    def test_losing_the_bus_is_an_error(self):
        service = self.start().ready()
        self.begin_call(100_000)
        self.bus.daemon.signal(signal.SIGKILL)
        self.assertEqual(service.wait(), 1)
        self.assertIn("(error): The connection to the bus was lost", service.err.all()[-1])

    def test_a_call_in_flight_is_not_idleness(self):
        self.bus = Bus(self, {ECHO: f"{SERVICE} 1s"})
        self.assertEqual(self.bus.echo("slow", 1300), "slow")
        self.assertTrue(self.bus.ask_bus("NameHasOwner", ECHO))
        self.bus.daemon.err.wait_for("Stopped cleanly")

    def test_a_call_that_wants_no_reply_delays_nothing(self):
        service = self.start().ready()
        call = Gio.DBusMessage.new_method_call(ECHO, "/org/example/Echo", ECHO, "Echo")
        call.set_flags(Gio.DBusMessageFlags.NO_REPLY_EXPECTED)
        call.set_body(GLib.Variant("(su)", ("x", 0)))
        self.bus.connection.send_message(call, 0)
        self.bus.echo("in order", 10)
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 0, "SIGTERM")

    def test_idle_exit_under_continual_activation_loses_no_call(self):
        self.bus = Bus(self, {ECHO: f"/usr/bin/env GRACEWELL_STOP_DELAY=0 {SERVICE} 3ms"})
        echo_load(self.bus.address, 300, 0.003)
        until(lambda: not self.bus.ask_bus("NameHasOwner", ECHO), "the last instance")
        self.bus.daemon.signal(signal.SIGTERM)
        exits = [line for line in self.bus.daemon.err.all() if ": Stopped " in line]
        print(f"# {len(exits)} instances")
        self.assertGreater(len(exits), 20)
        self.assertEqual([line for line in exits if "cleanly" not in line], [])


if __name__ == "__main__":
    harness.main()
