"""A D-Bus service on a real dbus-daemon."""

import os
import signal
import time
import unittest

from gi.repository import Gio, GLib

import harness
from bus import ECHO, Bus, Client, echo_load
from harness import BUILD
from manager import until
from process import Process

SERVICE = BUILD / "examples/bus-service"
PUPPET = BUILD / "tests/support/service-puppet"


class Case(unittest.TestCase):
    def setUp(self):
        self.bus = Bus(self)

    def start(self, idle="infinity", **env):
        return Process(self, SERVICE, idle, env={**self.bus.env, **env})

    def puppet(self, *commands, **env):
        return Process(self, PUPPET, *commands, env={**self.bus.env, **env})

    def serving(self, *commands, **env):
        return self.puppet("own", "start export", *commands, **env).ready()

    def begin_call(self, delay_ms, name=ECHO):
        """Returns a function that waits for the answer, once the service has the call."""
        answer = self.bus.begin_echo("slow", delay_ms, name)
        self.bus.echo("in order", name=name)
        return answer

    def assert_ends(self, service, status, text):
        self.assertEqual(service.wait(), status, service.err.all())
        self.assertIn(text, service.err.all()[-1])


class Service(Case):
    def test_the_name_is_the_last_step_before_ready(self):
        service = self.start().ready()
        self.assertEqual(self.bus.echo("at once"), "at once")
        service.err.wait_for("Ready")
        self.assertIn(f"'own {ECHO}' ended", service.err.seen[-2])

    def test_a_name_that_is_taken_fails_the_start(self):
        self.bus.request_name(ECHO)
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

    def test_other_callers_are_served_while_a_slow_call_is_in_flight(self):
        service = self.serving()
        answer = self.bus.begin_echo("ignore")
        self.bus.echo("in order")
        service.signal(signal.SIGTERM)
        service.notes.wait_for("answering the calls in flight")
        self.assertEqual(self.bus.echo("needs a hold"), "needs a hold")
        self.bus.echo("answer the ignored")
        self.assertEqual(answer(), "ignore")
        self.assert_ends(service, 0, "SIGTERM")

    def test_a_call_that_waits_for_the_running_cancellable_is_not_waited_for_in_vain(self):
        service = self.serving(GRACEWELL_DRAIN_TIMEOUT="infinity")
        answer = self.bus.begin_echo("long poll")
        self.bus.echo("in order")
        service.signal(signal.SIGTERM)
        self.assertEqual(answer(), "long poll")
        self.assert_ends(service, 0, "SIGTERM")

    def test_calls_that_always_overlap_do_not_keep_the_name(self):
        service = self.start(GRACEWELL_DRAIN_TIMEOUT="infinity",
                             GRACEWELL_STOP_DELAY="10min").ready()
        unique = self.bus.ask_bus("GetNameOwner", ECHO)
        answers = [self.begin_call(200)]
        service.signal(signal.SIGTERM)
        while self.bus.ask_bus("NameHasOwner", ECHO):
            answers.append(self.bus.begin_echo("slow", 200, unique))
            self.bus.echo("pause", 20, unique)
        self.assertEqual({answer() for answer in answers}, {"slow"})

    def test_the_name_is_kept_until_a_slow_hold_has_ended(self):
        service = self.serving("hold", "stop wait")
        service.signal(signal.SIGTERM)
        service.err.wait_for("Wait for hold 'work'")
        self.assertEqual(self.bus.echo("meanwhile"), "meanwhile")
        late = self.begin_call(300)
        service.tell("release")
        self.assertEqual(late(), "slow")
        service.out.wait_for("wait")
        self.assertFalse(self.bus.ask_bus("NameHasOwner", ECHO))
        service.tell("go")
        self.assert_ends(service, 0, "SIGTERM")

    def test_the_unique_name_is_refused_during_the_cleanup(self):
        service = self.serving("stop wait")
        unique = self.bus.ask_bus("GetNameOwner", ECHO)
        service.signal(signal.SIGTERM)
        service.out.wait_for("wait")
        with self.assertRaisesRegex(GLib.Error, "The service is stopping"):
            self.bus.echo("too late", name=unique)

    def test_a_proxy_that_has_not_heard_of_the_release_is_served_during_the_delay(self):
        service = self.start(GRACEWELL_STOP_DELAY="10min").ready()
        proxy = self.bus.proxy()
        service.signal(signal.SIGTERM)
        service.err.wait_for(f"'release {ECHO}' ended")
        self.assertEqual(proxy.Echo("(su)", "stale", 0), "stale")

    def test_proxies_get_their_time_after_a_slow_pre_stop_hook_too(self):
        service = self.serving("pre-stop wait", "stop cleanup")
        service.signal(signal.SIGTERM)
        service.out.wait_for("wait")
        self.bus.echo("longer than that time", 60)
        began = time.monotonic()
        service.tell("go")
        service.out.wait_for("cleanup")
        self.assertGreaterEqual(time.monotonic() - began, 0.05)

    def test_a_proxy_hears_a_signal_from_a_pre_stop_hook(self):
        service, events = self.serving("pre-stop goodbye"), []
        proxy = self.bus.proxy()
        proxy.connect("g-signal", lambda _, sender, name, arguments: events.append(name))
        proxy.connect("notify::g-name-owner", lambda *_: events.append("gone"))
        self.bus.echo("the proxy's match rules are in place")
        service.signal(signal.SIGTERM)
        while "gone" not in events:
            GLib.MainContext.default().iteration(True)
        self.assertEqual(events, ["Goodbye", "gone"])

    def test_a_call_that_is_never_answered_is_named(self):
        service = self.start(GRACEWELL_DRAIN_TIMEOUT="300ms").ready()
        self.begin_call(1_000_000)
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 1, "D-Bus call Echo: Timed out after 300ms")

    def test_a_call_that_the_program_has_dropped_does_not_keep_it_from_being_idle(self):
        service = self.serving()
        self.bus.begin_echo("drop")
        self.bus.echo("in order")
        service.tell("idle 10ms")
        self.assert_ends(service, 0, "idle")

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

    def test_a_call_that_wants_no_reply_is_finished_and_gets_none(self):
        service = self.serving("stop cleanup")
        monitor = Process(self, "dbus-monitor", "type=method_return", env=self.bus.env)
        monitor.out.wait_for("NameLost")
        self.bus.echo_one_way("say it", 300)
        service.out.wait_for("called say it")
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 0, "SIGTERM")
        self.assertEqual(service.out.all()[-2:], ["answered say it", "cleanup"])
        self.bus.daemon.signal(signal.SIGTERM)
        self.assertNotIn("say it", "".join(monitor.out.all()))

    def test_a_call_that_wants_no_reply_may_be_ignored(self):
        service = self.serving(GRACEWELL_DRAIN_TIMEOUT="1s")  # It limits the last flush too.
        self.bus.echo_one_way("ignore")
        self.bus.echo("in order", 20)
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 0, "SIGTERM")

    def test_idle_exit_under_continual_activation_loses_no_call(self):
        self.bus = Bus(self, {ECHO: f"{SERVICE} 3ms"})
        echo_load(self.bus.address, 150, 0.003)
        until(lambda: not self.bus.ask_bus("NameHasOwner", ECHO), "the last instance")
        self.bus.daemon.signal(signal.SIGTERM)
        exits = [line for line in self.bus.daemon.err.all() if ": Stopped " in line]
        print(f"# {len(exits)} instances")
        self.assertGreater(len(exits), 10)
        self.assertEqual([line for line in exits if "cleanly" not in line], [])


class NameFirst(Case):
    def test_a_second_instance_runs_no_start_hook(self):
        self.serving()
        second = self.puppet("start hardware", "own-first")
        self.assert_ends(second, 1, "Another process owns the name")
        self.assertEqual(second.out.all(), [])

    def test_calls_wait_for_the_start_and_keep_their_order_and_sender(self):
        service = self.puppet("start wait", "start export", "own-first")
        service.out.wait_for("wait")
        names = [ECHO, self.bus.ask_bus("GetNameOwner", ECHO)]
        texts = [f"say {number}" for number in range(200)]
        answers = [self.bus.begin_echo(text, name=names[len(text) % 2]) for text in texts[:100]]
        service.tell("go")
        answers += [self.bus.begin_echo(text) for text in texts[100:]]
        self.assertEqual([answer() for answer in answers], texts)
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 0, "SIGTERM")
        caller = self.bus.connection.get_unique_name()
        self.assertEqual([line for line in service.out.all() if "answered" not in line],
                         ["wait", "export", *(f"called {text} by {caller}" for text in texts)])

    def test_a_failed_start_refuses_the_calls_that_waited(self):
        service = self.puppet("start export", "start wait", "start 'fail-if /'", "own-first")
        service.out.wait_for("wait")
        answer = self.bus.begin_echo("say no")
        service.tell("go")
        self.assertRaisesRegex(GLib.Error, "The service is stopping", answer)
        self.assert_ends(service, 1, "start-failed")
        self.assertNotIn("called", "".join(service.out.all()))

    def test_a_start_hook_can_be_called_back(self):
        def register(connection, sender, *rest):
            seen.append(self.bus.echo("called back", name=sender))
            rest[-1].return_value(None)

        seen, registry = [], "org.example.Registry"
        node = Gio.DBusNodeInfo.new_for_xml(
            f"<node><interface name='{registry}'><method name='Register'/></interface></node>")
        self.bus.connection.register_object("/", node.interfaces[0], register)
        self.bus.request_name(registry)
        service = self.puppet("start export", "start register", "own-first")
        while not seen:
            GLib.MainContext.default().iteration(True)
        service.ready()
        self.assertEqual(seen, ["called back"])


class Peers(Case):
    def connect(self, *commands):
        self.address = f"unix:path={self.bus.folder}/peers"
        service = self.puppet(f"peers {self.address}", "stop cleanup", *commands).ready()
        return service, Client(self.address, peer=True)

    def test_a_stop_answers_a_peers_call(self):
        service, peer = self.connect()
        answer = peer.begin_echo("say it", 300, name=None)
        service.out.wait_for("called")
        service.signal(signal.SIGTERM)
        self.assertEqual(answer(), "say it")
        self.assert_ends(service, 0, "SIGTERM")

    def test_a_peer_that_goes_is_no_error_and_its_work_is_finished(self):
        service, peer = self.connect()
        peer.begin_echo("say it", 300, name=None)
        service.out.wait_for("called")
        peer.connection.close_sync()
        self.assertEqual(Client(self.address, peer=True).echo("next", 20, name=None), "next")
        service.signal(signal.SIGTERM)
        self.assert_ends(service, 0, "SIGTERM")
        self.assertEqual(service.out.all()[-2:], ["answered say it", "cleanup"])

    def test_peers_that_have_gone_are_let_go(self):
        service, peer = self.connect()
        peer.echo("first", name=None)
        before = len(os.listdir(f"/proc/{service.pid}/fd"))
        for _ in range(30):
            other = Client(self.address, peer=True)
            other.echo("another", name=None)
            other.connection.close_sync()
        until(lambda: len(os.listdir(f"/proc/{service.pid}/fd")) <= before, "descriptors to close")


if __name__ == "__main__":
    harness.main()
