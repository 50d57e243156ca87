"""Listeners and draining, with no service manager."""

import os
import resource
import signal
import socket
import tempfile
import time
import unittest

import harness
from clients import (HTTP_SERVER, LINE_SERVER, SERVER_PUPPET, SESSION_PUPPET, Client, dial,
                     forgive_libsoup, request)
from manager import until
from process import Process

ANY_PORT = "--listen=127.0.0.1:0"


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())
        self.path = f"{self.folder}/socket"

    def launch(self, *options, env=None):
        self.server = Process(self, SERVER_PUPPET, *options,
                              env={**forgive_libsoup(options), **(env or {})})
        self.address = int(self.server.out.wait_for("listening").split()[1]) or self.path
        return self.server

    def start(self, *options, **keywords):
        return self.launch(*options, **keywords).ready()

    def connect(self, tls=None):
        return Client(self, self.address, tls)

    def drain(self, number=signal.SIGTERM):
        self.server.signal(number)
        self.server.out.wait_for("draining")

    def assert_ends(self, status, drained=0, closed=0, cut=0):
        self.assertEqual(self.server.wait(), status, self.server.err.all())
        self.assertIn("cleanup", self.server.out.all())
        self.assertIn(f"{drained} drained, 0 handed over, {closed} closed, {cut} cut",
                      self.server.err.all()[-1])

    def is_refused(self):
        try:
            dial(self.address).close()
        except (ConnectionError, FileNotFoundError):
            return True
        return False

    def assert_released(self):
        self.assertTrue(self.is_refused())
        self.assertFalse(os.path.exists(self.path))

    def assert_start_fails(self, address, why):
        server = Process(self, HTTP_SERVER, "--listen", address)
        self.assertEqual(server.wait(), 1)
        self.assertNotIn("READY", server.states())
        self.assertIn(why, "\n".join(server.err.all()))

    def count_descriptors(self):
        return len(os.listdir(f"/proc/{self.server.pid}/fd"))


class Listeners(Case):
    def test_a_taken_port_fails_the_start(self):
        self.start(ANY_PORT)
        self.assert_start_fails(f"127.0.0.1:{self.address}",
                                f"127.0.0.1:{self.address}: Address already in use")

    def test_a_bad_address_fails_the_start(self):
        self.assert_start_fails("example.org:80", '"example.org:80" is not an address')
        self.assert_start_fails(f"{self.folder}/no/socket", "No such file or directory")

    def test_a_file_left_by_sigkill_is_replaced(self):
        self.start("--listen", self.path).signal(signal.SIGKILL)
        self.server.wait()
        self.assertTrue(os.path.exists(self.path))
        self.start("--listen", self.path)
        self.assertEqual(self.connect().get("/health").status, 200)

    def test_a_live_socket_is_left_alone(self):
        self.start("--kind=service", "--listen", self.path)
        self.assert_start_fails(self.path, "Address already in use")
        self.assertEqual(self.connect().ask("hello"), "hello")
        self.drain()
        self.assertEqual(self.server.out.all().count("incoming"), 1)

    def test_other_files_are_left_alone(self):
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(f"{self.folder}/stale")
        os.symlink("stale", f"{self.folder}/link")
        os.mknod(self.path)
        for path in (self.path, f"{self.folder}/link", self.folder):
            self.assert_start_fails(path, "not a socket")
            self.assertTrue(os.path.lexists(path))

    def test_a_successors_file_is_left_alone(self):
        first = self.start("--listen", self.path)
        os.unlink(self.path)
        self.start("--listen", self.path)
        first.signal(signal.SIGTERM)
        self.assertEqual(first.wait(), 0)
        self.assertEqual(int(self.connect().get("/pid").body), self.server.pid)

    def test_an_abstract_name(self):
        self.start("--listen", f"@{self.path}")
        self.assertEqual(Client(self, f"@{self.path}").get("/health").status, 200)

    def test_clients_wait_in_a_full_backlog_until_ready(self):
        self.launch(ANY_PORT, "--slow-start", "--no-health").out.wait_for("starting")
        clients = [self.connect().send(request("/wait")) for _ in range(100)]
        self.server.signal(signal.SIGUSR1)
        for _ in clients:
            self.server.out.wait_for("waiting")
        self.assertEqual(self.server.out.seen[2], "ready")

    def test_running_out_of_descriptors_does_not_end_listening(self):
        self.start(ANY_PORT)
        self.connect().get("/pid")
        limit = self.count_descriptors() + 5
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, (limit, limit))
        clients = [self.connect().send(request("/pid")) for _ in range(12)]
        self.server.err.wait_for("Too many open files")
        for client in clients:
            self.assertEqual(client.response().status, 200)
            client.close()


class Services(Case):
    def variants(self, *kinds):
        for kind in kinds:
            for options in ([ANY_PORT], ["--listen", self.path], ["--own=0"], ["--own", self.path],
                            ["--own=0", "--own-later"]):
                yield [f"--kind={kind}", *options], " own" * options[0].startswith("--own")

    def test_finish_connections_and_release_the_address(self):
        for options, mark in self.variants("service", "threaded"):
            with self.subTest(options):
                self.start(*options)
                client = self.connect()
                self.server.out.wait_for("incoming")
                self.drain()
                self.assert_released()
                self.assertEqual(client.ask("hello"), "hello" + mark)
                self.assert_ends(0, drained=1)

    def test_connections_that_wait_for_a_thread_are_served(self):
        for options, mark in self.variants("threaded"):
            with self.subTest(options):
                self.start(*options)
                clients = [self.connect() for _ in range(4)]
                self.server.out.wait_for("incoming")
                self.drain()
                for client in clients:
                    self.assertEqual(client.ask("hello"), "hello" + mark)
                self.assert_ends(0, drained=4)
                self.assertEqual(self.server.out.all()[-2:], ["returned", "cleanup"])

    def test_cleanup_waits_for_a_handler_that_has_closed_its_connection(self):
        self.start("--kind=threaded", ANY_PORT)
        client = self.connect()
        self.server.out.wait_for("incoming")
        self.drain()
        client.ask("linger")
        self.assertEqual(client.rest(), b"")
        self.server.signal(signal.SIGUSR1)
        self.assert_ends(0, drained=1)
        self.assertEqual(self.server.out.all()[-2:], ["returned", "cleanup"])

    def test_a_service_that_the_program_stopped_still_drains(self):
        for kind in ("service", "threaded"):
            with self.subTest(kind):
                self.start(f"--kind={kind}", ANY_PORT, "--stopped")
                clients = [self.connect() for _ in range(3)]
                self.drain()
                self.assertEqual({client.ask("hello") for client in clients}, {"hello"})
                self.assert_ends(0, drained=3)

    def test_no_handler_starts_after_the_deadline(self):
        self.start("--kind=threaded", ANY_PORT, env={"GRACEWELL_DRAIN_TIMEOUT": "100ms"})
        clients = [self.connect() for _ in range(3)]
        self.server.out.wait_for("incoming")
        self.drain()
        self.assert_ends(1, cut=len(clients))
        self.assertEqual(self.server.out.all().count("incoming"), 1)


class Sessions(Case):
    def serve(self, *options):
        self.address = self.path
        self.server = Process(self, SESSION_PUPPET, "--listen", self.path, *options)
        return self.server.ready()

    def count_turns(self):
        """Returns how often the main thread has been on a processor, and for how many ns."""
        with open(f"/proc/{self.server.pid}/schedstat") as counts:
            return counts.read()

    def test_requests_count_as_work(self):
        self.serve("--kind=threaded", "--idle=1000")
        client = self.connect()
        end = time.monotonic() + 1.2
        while time.monotonic() < end:
            client.ask("hello")
        client.send(b"wait\n")
        self.server.out.wait_for("waiting")
        time.sleep(1.2)
        self.connect().ask("hello")  # The listener would be gone if the stop had begun.
        client.ask("go on")
        self.assertEqual(self.server.wait(), 0)
        self.assertIn("0 drained, 0 handed over, 2 closed, 0 cut", self.server.err.all()[-1])

    def test_a_nested_loop_may_see_the_whole_drain(self):
        self.serve("--nest")
        client = self.connect()
        client.ask("hello")
        self.drain()
        self.assertEqual(client.rest(), b"")
        self.assertEqual(self.server.wait(), 0)
        self.assertIn("0 drained, 0 handed over, 1 closed, 0 cut", self.server.err.all()[-1])

    def test_idle_sessions_stay_while_a_slow_request_is_waited_for(self):
        self.serve("--kind=threaded")
        idle, slow = self.connect(), self.connect().send(b"wait\n")
        idle.ask("pin")
        self.server.out.wait_for("waiting")
        self.drain()
        time.sleep(0.4)  # Longer than its grace
        self.assertIn("reconnect", idle.ask("hello"))
        slow.ask("go on")
        self.assertEqual(self.server.wait(), 0)

    def test_a_connection_that_lives_on_elsewhere_does_not_make_it_spin(self):
        def is_asleep():
            before = self.count_turns()
            time.sleep(0.1)
            return self.count_turns() == before

        self.serve()
        shared, other = self.connect(), self.connect()
        for client, line in ((other, "hello"), (shared, "hello"), (shared, "share")):
            client.ask(line)
        shared.send(b"for the child\n")
        until(is_asleep, "the server to sleep")
        self.assertEqual([other.ask("hello").split()[1] for _ in range(2)], ["2", "3"])

    def test_a_udp_port_is_not_shared(self):
        self.serve("--datagram=127.0.0.1:0").out.wait_for("listening")
        port = self.server.out.wait_for("listening").split()[1]
        second = Process(self, SESSION_PUPPET, f"--datagram=127.0.0.1:{port}")
        self.assertEqual(second.wait(), 1)
        self.assertIn("Address already in use", "".join(second.err.all()))

    def test_a_manager_that_does_not_read_holds_up_only_the_store(self):
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(f"{self.folder}/deaf")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
            with self.assertRaises(BlockingIOError):
                while filler.sendto(b"x", socket.MSG_DONTWAIT, manager.getsockname()):
                    pass
        self.launch("--kind=service", ANY_PORT, env={"NOTIFY_SOCKET": manager.getsockname()})
        self.assertEqual(self.connect().ask("hello"), "hello")
        self.drain()
        self.assertEqual(self.server.wait(), 0)
        self.assertIn("cleanup", self.server.out.all())


class Examples(Case):
    def test_line_server_answers_around_a_bad_line(self):
        Process(self, LINE_SERVER, self.path).ready()
        for line in (b"1" * 10000, b"1\0x"):
            client = Client(self, self.path).send(b"1\n" + line + b"\n2\n")
            client.socket.shutdown(socket.SHUT_WR)
            self.assertRegex(client.rest(), b"^1\nerror: .*\n3\n$")

    def test_line_server_keeps_more_sessions_than_threads(self):
        server = Process(self, LINE_SERVER, self.path).ready()
        clients = [Client(self, self.path) for _ in range(20)]
        for total in (2, 4):
            self.assertEqual({client.ask(" 2\r") for client in clients}, {str(total)})
        self.assertIn("error", clients[0].ask("two"))
        server.signal(signal.SIGTERM)
        self.assertEqual(server.wait(), 0)
        self.assertEqual({client.rest() for client in clients}, {b""})

    def test_a_talkative_client_does_not_hold_the_stop(self):
        server = Process(self, LINE_SERVER, self.path,
                         env={"GRACEWELL_DRAIN_TIMEOUT": "infinity"}).ready()
        client = Client(self, self.path)
        client.ask(1)
        server.signal(signal.SIGTERM)
        try:
            until(lambda: not client.ask(1), "the server to close")
        except ConnectionError:
            pass
        self.assertEqual(server.wait(), 0)


if __name__ == "__main__":
    harness.main()
