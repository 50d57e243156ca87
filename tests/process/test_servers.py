"""Listeners, draining and health, with no service manager."""

import os
import random
import resource
import signal
import socket
import ssl
import struct
import subprocess
import tempfile
import time
import unittest

import harness
from clients import (BIG_SIZE, HTTP_SERVER, LINE_SERVER, SERVER_PUPPET, Client, dial,
                     forgive_libsoup, make_certificate, request, tls_context)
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


class Soup(Case):
    def finishes_and_releases(self, *options, tls=None):
        self.start(*options)
        client = self.connect(tls)
        self.assertEqual(client.get("/pid").headers["Connection"], None)
        client.send(request("/wait"))
        self.server.out.wait_for("waiting")
        self.drain()
        self.assert_released()
        self.server.signal(signal.SIGUSR1)
        self.assertEqual(client.response().headers["Connection"], "close")
        self.assertEqual(client.rest(), b"")
        self.assert_ends(0, drained=1)

    def test_finishes_requests_and_releases_the_address(self):
        for options in ([ANY_PORT], ["--listen", self.path], ["--own=0"], ["--own", self.path],
                        ["--own=0", "--own-later"]):
            with self.subTest(options):
                self.finishes_and_releases(*options)

    def test_takes_over_an_https_listener(self):
        self.finishes_and_releases("--own=0", "--tls", make_certificate(self.folder),
                                   tls=tls_context())

    def test_drains_a_listener_that_libsoup_keeps(self):
        self.start("--own", self.path, "--tls", make_certificate(self.folder))
        client = self.connect(tls_context()).send(request("/wait"))
        self.server.out.wait_for("waiting")
        self.drain()
        self.assert_released()
        self.server.signal(signal.SIGUSR1)
        self.assertEqual(client.response().status, 200)
        self.assert_ends(0, drained=1)

    def test_clients_in_the_backlog_are_served(self):
        self.start(ANY_PORT).signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.server.pid, os.WSTOPPED)
        clients = [self.connect().send(request("/pid", "Connection: close")) for _ in range(200)]
        self.server.signal(signal.SIGTERM)
        self.server.signal(signal.SIGCONT)
        self.assertEqual({client.response().status for client in clients}, {200})
        self.assertEqual(self.server.wait(), 0)

    def test_a_second_interrupt_forces_the_exit(self):
        self.start(ANY_PORT)
        self.connect().send(request("/wait"))
        self.server.out.wait_for("waiting")
        self.drain(signal.SIGINT)
        time.sleep(0.3)  # A repeat within 250 ms counts as the same one.
        self.server.signal(signal.SIGINT)
        self.assertEqual(self.server.wait(), 130)

    def test_the_stop_ends_with_the_last_response(self):
        self.start(ANY_PORT, env={"GRACEWELL_DRAIN_TIMEOUT": "infinity"})
        idle, failed, silent = self.connect(), self.connect(), self.connect()
        idle.send(request("/echo", "Content-Length: 1", method="POST") + b"x\r\n").response()
        self.assertEqual(failed.get("/error").status, 500)
        self.drain()
        self.assertEqual([client.rest() for client in (idle, failed, silent)], [b""] * 3)
        self.assert_ends(0, closed=3)

    def test_input_after_the_last_request_does_not_destroy_its_response(self):
        self.start(ANY_PORT)
        client = self.connect().send(request("/big", "Connection: close"))
        head = client.head()
        self.drain()
        client.send(request("/pid"))
        self.assertEqual(len(client.response(head).body), BIG_SIZE)
        self.assert_ends(0, drained=1)

    def test_connections_that_clients_close_are_freed(self):
        self.start(ANY_PORT)
        first = self.connect()
        first.get("/pid")
        before = self.count_descriptors()
        for _ in range(20):
            client = self.connect()
            client.get("/pid")
            client.close()
        until(lambda: self.count_descriptors() == before, "the descriptors to be closed")
        self.assertIn(b"started=22", first.get("/peer").body)

    def test_the_program_may_close_connections_and_disconnect(self):
        self.start(ANY_PORT)
        for path in ("/hang-up", "/hang-up", "/disconnect"):
            client = self.connect()
            client.get(path)
            self.assertEqual(client.rest(), b"")
        until(self.is_refused, "the listener to close")
        self.drain()
        self.assertEqual(self.server.wait(), 0)

    def test_many_idle_connections_stay_usable(self):
        secure = ["--tls", make_certificate(self.folder)]
        for options, tls, scheme in (([], None, "http"), (secure, tls_context(), "https")):
            self.start("--listen", self.path, *options)
            clients = [self.connect(tls) for _ in range(200)]
            for _ in range(2):
                for client in clients:
                    self.assertIn(f"{scheme} pid={os.getpid()} ", client.get("/peer").body.decode())
                time.sleep(0.15)  # After this long, libsoup is made to forget most of them.
            self.drain()
            self.assert_ends(0, closed=200)

    def test_clients_that_break_off_anywhere(self):
        chance = random.Random(1)
        script = (request("/echo", "Content-Length: 3", method="POST") + b"abc" + request("/error")
                  + request("/echo", "Transfer-Encoding: chunked", method="POST") + b"0\r\n\r\n"
                  + request("/big"))
        secure = ["--tls", make_certificate(self.folder)]
        for options, tls in (([], None), (secure, tls_context()), (secure, None)):
            self.start(ANY_PORT, *options, env={"GRACEWELL_DRAIN_TIMEOUT": "infinity"})
            clients = [self.connect(tls).send(script[:chance.randrange(len(script) + 10)])
                       for _ in range(60)]
            for number, client in enumerate(clients):
                if number == len(clients) // 2:
                    self.drain()
                reset = struct.pack("ii", chance.randrange(2), 0)
                client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
                client.close()
            self.assertEqual(self.server.wait(), 0, self.server.err.all())

    def test_a_client_certificate_reaches_the_program(self):
        certificate = make_certificate(self.folder)
        self.start(ANY_PORT, "--tls", certificate, "--client-certificate")
        with self.assertRaises((ssl.SSLError, ConnectionError)):
            self.connect(tls_context()).get("/peer")
        context = tls_context()
        context.load_cert_chain(certificate)
        self.assertRegex(self.connect(context).get("/peer").body,
                         b"^https .* host=127.0.0.1 certificate=1")

    def test_a_handshake_does_not_load_the_systems_authorities(self):
        def count_read():
            with open(f"/proc/{self.server.pid}/io") as io:
                return int(io.readline().split()[1])

        self.start(ANY_PORT, "--tls", make_certificate(self.folder))
        self.connect(tls_context()).get("/pid")
        before = count_read()
        self.connect(tls_context()).get("/pid")
        self.assertLess(count_read() - before, 20000)

    def test_bodies_and_pipelined_requests_arrive_whole(self):
        self.start(ANY_PORT)
        body = b"a\r\n\r\nb\n\n" * 5000
        chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        client = self.connect().send(
            request("/echo", f"Content-Length: {len(body)}", method="POST") + body
            + request("/echo", "Transfer-Encoding: chunked", method="POST") + chunked
            + b"GET /health HTTP/1.1\nHost: test\n\n" + b"nonsense\r\n\r\n")
        self.assertEqual([client.response().body for _ in range(3)], [body, body, b"running\n"])
        self.assertEqual(client.response().status, 400)

    def test_http_1_0_needs_no_host_on_a_unix_socket(self):
        self.start("--listen", self.path)
        for head, status in ((b"GET /health?a=b HTTP/1.0\r\nX-Host: a\r\n\r\n", 200),
                             (b"GET /health HTTP/1.0\n\n", 200),
                             (b"GET /health HTTP/1.0\r\nhost: a/b\r\n\r\n", 400),
                             (b"GET /health HTTP/1.1\r\n\r\n", 400)):
            with self.subTest(head):
                self.assertEqual(self.connect().send(head).response().status, status)
                client = self.connect().send(request("/pid") + head[:-1])
                client.response()
                self.assertEqual(client.send(head[-1:]).response().status, status)

    def test_a_sockets_timeout_ends_an_idle_connection(self):
        self.start(ANY_PORT, "--timeout=1")
        silent, idle, slow = self.connect(), self.connect(), self.connect()
        slow.get("/pid")
        slow.send(request("/wait"))
        self.server.out.wait_for("waiting")
        idle.get("/pid")
        self.assertEqual([silent.rest(), idle.rest()], [b"", b""])
        self.server.signal(signal.SIGUSR1)
        self.assertEqual(slow.response().status, 200)
        self.assertEqual(slow.get("/pid").status, 200)

    def test_a_trailer_brings_no_answer_of_its_own(self):
        self.start("--listen", self.path, "--tls", make_certificate(self.folder))
        tls = tls_context()
        client = self.connect(tls).send(request("/pid", "Transfer-Encoding: chunked", method="POST")
                                        + b"0\r\nChecksum: 0\r\n\r\n")
        client.response()
        time.sleep(0.15)  # With the others, this makes libsoup forget it.
        for _ in range(130):
            self.connect(tls).get("/pid")
        self.assertEqual(client.get("/pid").status, 200)

    def test_a_chunk_of_blank_lines_is_read_in_blocks(self):
        self.start("--listen", self.path)
        body = b"\n" * 100000
        client = self.connect().send(request("/upload", "Transfer-Encoding: chunked", method="POST")
                                     + b"%X;a=1\r\n%s\r\n" % (len(body), body) * 2 + b"0\r\n\r\n")
        self.assertLess(int(client.response().body), 1000)

    def test_an_upload_that_never_pauses_is_cut(self):
        self.start(ANY_PORT, env={"GRACEWELL_DRAIN_TIMEOUT": "100ms"})
        client = self.connect()
        client.send(request("/upload", "Transfer-Encoding: chunked", method="POST"))
        chunks = b"1\r\nx\r\n" * 100000
        client.send(chunks)
        self.server.signal(signal.SIGTERM)
        with self.assertRaises(ConnectionError):
            for _ in range(100):
                client.send(chunks)
        self.assert_ends(1, cut=1)

    def test_a_listener_given_after_attaching_waits_for_ready(self):
        self.launch("--own=0", "--own-later", "--slow-start").out.wait_for("starting")
        early = self.connect().send(request("/wait"))
        self.assertEqual(self.connect().get("/health").status, 503)
        self.server.signal(signal.SIGUSR1)
        self.server.out.wait_for("waiting")
        self.assertEqual(self.server.out.seen[-2], "ready")
        self.server.signal(signal.SIGUSR1)
        self.assertEqual(early.response().headers["Connection"], None)


class Health(Case):
    def test_follows_the_lifecycle(self):
        self.launch(ANY_PORT, "--slow-start", env={"GRACEWELL_STOP_DELAY": "10min"})
        early, probe = self.connect().send(request("/wait")), self.connect()
        self.assertEqual(probe.get("/health")[::2], (503, b"starting\n"))
        self.server.signal(signal.SIGUSR1)
        self.server.out.wait_for("waiting")
        self.assertEqual(self.server.out.seen[-2], "ready")
        self.assertEqual(probe.get("/health")[::2], (200, b"running\n"))
        self.server.signal(signal.SIGTERM)
        self.server.notes.wait_for("STOPPING=1")
        self.assertEqual(probe.get("/health")[::2], (503, b"stopping\n"))
        self.assertEqual(self.connect().get("/pid").status, 200)
        self.server.signal(signal.SIGUSR1)
        self.assertEqual(early.response().status, 200)

    def test_a_failed_start_turns_requests_away(self):
        os.mknod(f"{self.folder}/fail")
        self.launch(ANY_PORT, f"--fail-if={self.folder}/fail")
        early = self.connect().send(request("/wait"))
        self.connect().get("/health", "Connection: close")
        self.server.signal(signal.SIGUSR1)
        self.assertEqual(early.response().status, 503)
        self.assertEqual(self.server.wait(), 1)
        self.assertNotIn("waiting", self.server.out.all())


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


class Examples(Case):
    def curl(self, path):
        return subprocess.run(["curl", "-sw", " %{http_code}", "--noproxy", "*", "--unix-socket",
                               self.path, f"http://test{path}"], capture_output=True).stdout

    def test_http_server(self):
        server = Process(self, HTTP_SERVER, "--listen", self.path).ready()
        self.assertEqual(self.curl("/work"), b" 200")
        self.assertEqual(self.curl("/work?ms=1&bytes=70000"), b"x" * 70000 + b" 200")
        self.assertEqual(self.curl("/health"), b"running\n 200")
        for query in ("ms=-1", "ms=600001", "bytes=1e3", "bytes=99999999999"):
            self.assertRegex(self.curl(f"/work?{query}"), b"must be a number.*\n 400$")
        server.signal(signal.SIGTERM)
        self.assertEqual(server.wait(), 0)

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
