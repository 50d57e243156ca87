"""A SoupServer, with no service manager."""

import os
import random
import signal
import socket
import ssl
import struct
import subprocess
import time

import harness
from clients import BIG_SIZE, HTTP_SERVER, make_certificate, request, tls_context
from harness import BUILD
from manager import until
from process import Process
from test_servers import ANY_PORT, Case

# After this many seconds, an idle connection is no longer with libsoup.
TAKEN_BACK = 0.15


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
        # This comes 250 ms into the stop, by its own clock. Any sooner, and the two count as one.
        self.server.notes.wait_for("STATUS=Stopping: ")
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
                time.sleep(TAKEN_BACK)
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
        time.sleep(TAKEN_BACK)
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

    def test_a_listener_given_after_ready_keeps_connections_alive(self):
        self.start(ANY_PORT)
        self.connect().get("/listen")
        self.address = int(self.server.out.wait_for("listening").split()[1])
        client = self.connect()
        self.assertEqual([client.get("/pid").headers["Connection"] for _ in range(2)], [None] * 2)

    def test_disconnecting_stops_a_listener_that_was_taken_over(self):
        self.start("--own=0")
        idle = self.connect()
        idle.get("/pid")
        time.sleep(TAKEN_BACK)
        self.connect().get("/disconnect")
        self.assertEqual(idle.rest(), b"")
        until(self.is_refused, "the listener to close")

    def test_a_listener_of_unknown_scheme_is_taken_over_at_its_first_request(self):
        self.start("--own", self.path, "--tls", make_certificate(self.folder))
        wrong = self.connect(tls_context()).send(request("http://test/pid"))
        self.assertEqual(wrong.response().status, 400)
        self.assertEqual(self.connect(tls_context()).get("/pid").headers["Connection"], "close")
        client = self.connect(tls_context())
        self.assertEqual([client.get("/pid").headers["Connection"] for _ in range(2)], [None] * 2)

    def test_a_sockets_timeout_ends_a_client_that_never_finishes_asking(self):
        self.start(ANY_PORT, "--timeout=1", "--tls", make_certificate(self.folder))
        silent, half = self.connect(), self.connect(tls_context()).send(b"G")
        self.assertEqual([silent.rest(), half.rest()], [b"", b""])

    def test_more_busy_connections_than_libsoup_keeps(self):
        self.start(ANY_PORT)
        clients = [self.connect() for _ in range(400)]
        for path, status in (("/pid", 200), ("/error", 500), ("/pid", 200)):
            self.server.signal(signal.SIGSTOP)
            for client in clients:
                client.send(request(path) * 2)
            self.server.signal(signal.SIGCONT)
            self.assertEqual({client.response().status for client in clients * 2}, {status})
        self.assertIn(b"started=2401", clients[0].get("/peer").body)

    def test_a_sleeping_websocket_peer_does_not_hold_the_stop(self):
        self.start(ANY_PORT, env={"GRACEWELL_DRAIN_TIMEOUT": "4s"})  # libsoup would wait for 5.
        client = self.connect()
        self.assertEqual(client.upgrade("/socket"), 101)
        self.drain()
        self.assert_ends(0, drained=1)
        self.assertEqual(client.frame(), (8, (1001).to_bytes(2, "big")))

    def test_a_client_that_stalls_before_its_request_does_not_hold_the_stop(self):
        self.start(ANY_PORT, "--tls", make_certificate(self.folder),
                   env={"GRACEWELL_DRAIN_TIMEOUT": "infinity"})
        self.connect().send(b"\x16\x03")  # The beginning of a TLS handshake
        half = self.connect(tls_context()).send(b"G")
        self.connect(tls_context()).get("/pid", "Connection: close")
        self.drain()
        self.assertEqual(half.response().status, 408)
        self.assertEqual(self.server.wait(), 0)

    def test_tls_clients_are_told_to_reconnect_during_the_stop_delay(self):
        self.start(ANY_PORT, "--tls", make_certificate(self.folder),
                   env={"GRACEWELL_STOP_DELAY": "10min"})
        client = self.connect(tls_context())
        client.get("/pid")
        self.server.signal(signal.SIGTERM)
        self.server.notes.wait_for("STOPPING=1")
        self.assertEqual(client.get("/pid").headers["Connection"], "close")


class RarerCalls(Case):
    def start_with_idle_timeout(self, timeout):
        self.server = Process(self, BUILD / "tests/support/soup-puppet", timeout).ready()
        self.read_address()

    def read_address(self):
        self.address = int(self.server.out.wait_for("listening").split()[1])

    def test_requests_hold_off_the_idle_timeout_and_idle_connections_do_not(self):
        for pause in (0, TAKEN_BACK):
            self.start_with_idle_timeout("1200ms")
            client, end = self.connect(), time.monotonic() + 1.5
            while time.monotonic() < end:
                self.assertEqual(client.get("/").headers["Connection"], None)
                time.sleep(pause)
            self.assertEqual(self.server.wait(), 0)
            self.assertEqual(client.rest(), b"")

    def test_a_listener_can_be_replaced(self):
        self.start_with_idle_timeout("infinity")
        old = self.connect()
        old.get("/move")
        self.assertTrue(self.is_refused())
        self.read_address()
        for client in (old, self.connect()) * 2:
            self.assertEqual(client.get("/").headers["Connection"], None)
        self.server.signal(signal.SIGTERM)
        self.assertEqual(self.server.wait(), 0)


class Framing(Case):
    """Where a request ends. The answers must be the same with every release of libsoup."""

    HEAD = request("/echo", "Transfer-Encoding: chunked", method="POST")

    def setUp(self):
        super().setUp()
        self.start(ANY_PORT)

    def test_a_malformed_chunk_is_refused_with_all_that_follows(self):
        end = b"0\r\n\r\n"
        for body in (b"1\nx\r\n" + end, b"1;a\nb\r\nx\r\n" + end, b"1\r\nx\n" + end,
                     b"1\r\nxy\r\n" + end, b"0x1\r\nx\r\n" + end, b" 1\r\nx\r\n" + end,
                     b"0\r\n\n", b"0\r\nA: b\n\r\n", b"-1\r\n", b"\r\n\r\n",
                     b"1" + b"0" * 15 + end):
            with self.subTest(body):
                client = self.connect().send(self.HEAD + body + request("/pid"))
                self.assertEqual(client.response().status, 400)
                self.assertEqual(client.rest(), b"")

    def test_extensions_and_trailers_belong_to_their_request(self):
        body = b"2;name=" + b"v" * 500 + b"\r\nok\r\n0\r\nA: b\r\nGET /error HTTP/1.0\r\n\r\n"
        client = self.connect().send(self.HEAD + body + request("/health"))
        self.assertEqual([client.response().body for _ in range(2)], [b"ok", b"running\n"])

    def test_a_chunked_body_that_breaks_off_is_not_served(self):
        client = self.connect().send(self.HEAD + b"2\r\nok\r\n")
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.rest(), b"")

    def test_the_end_of_the_input_ends_a_head(self):
        client = self.connect().send(b"GET /health HTTP/1.0\n")
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.response().status, 200)

    def test_a_head_that_libsoup_thinks_unfinished_does_not_swallow_the_next(self):
        client = self.connect().send(b"G\n\r\n" + request("/pid"))
        self.assertEqual(client.response().status, 400)
        self.assertEqual(client.rest(), b"")

    def test_an_endless_head_is_refused(self):
        client = self.connect().send(b"GET /" + b"x" * (128 * 1024 - 4))
        self.assertEqual(client.response().status, 431)
        self.assertEqual(self.connect().get("/health", "A: " + "x" * 60000).status, 200)

    def test_requests_in_any_pieces_get_the_same_answers(self):
        large = b"y" * 70000
        script = (request("/echo", "content-length:  3", method="POST") + b"abc\r\n"
                  + self.HEAD + b"1\r\nd\r\n1\r\ne\r\n0\r\n\r\n" + request("/health")
                  + request("/echo", f"Content-Length: {len(large)}", method="POST") + large)
        chance = random.Random(2)
        for _ in range(20):
            client = self.connect()
            client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            cuts = [0, *sorted(chance.sample(range(len(script) - len(large) + 5), 8)), None]
            for start, end in zip(cuts, cuts[1:]):
                client.send(script[start:end])
                self.connect().get("/pid", "Connection: close")  # By now it has read the piece.
            self.assertEqual([client.response().body for _ in range(4)],
                             [b"abc", b"de", b"running\n", large])


class LibsoupInternals(Case):
    """A test for each fact that src/soup/libsoup-internals.c relies on."""

    def describe_each_way(self, client):
        """Asks on a new connection, on one that libsoup has kept, and on one that is lent again."""
        answers = [client.get("/peer").body.decode() for _ in range(2)]
        time.sleep(TAKEN_BACK)
        return [*answers, client.get("/peer").body.decode()]

    def test_a_message_over_tls_is_https(self):
        self.start(ANY_PORT, "--tls", make_certificate(self.folder))
        for answer in self.describe_each_way(self.connect(tls_context())):
            self.assertRegex(answer, "^https ")

    def test_a_message_has_its_socket(self):
        self.start("--listen", self.path)
        for answer in self.describe_each_way(self.connect()):
            self.assertRegex(answer, f"^http pid={os.getpid()} ")

    def test_a_message_has_the_clients_certificate(self):
        certificate = make_certificate(self.folder)
        self.start(ANY_PORT, "--tls", certificate, "--client-certificate")
        context = tls_context()
        context.load_cert_chain(certificate)
        late = self.connect(context)
        for _ in range(200):
            self.connect(context).get("/pid")
        for answer in self.describe_each_way(late):
            self.assertIn(" certificate=1 ", answer)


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


class Example(Case):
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

    def test_https_after_a_warm_up(self):
        certificate = make_certificate(self.folder)
        began = time.monotonic()
        Process(self, HTTP_SERVER, "--listen", self.path, "--certificate", certificate,
                "--warm-up", "200ms").ready()
        self.assertGreater(time.monotonic() - began, 0.2)
        self.address = self.path
        self.assertEqual(self.connect(tls_context()).get("/work?bytes=2").body, b"xx")

    def test_a_stop_cuts_the_warm_up_short(self):
        server = Process(self, HTTP_SERVER, "--listen", self.path, "--warm-up", "1h")
        self.address = self.path
        until(lambda: not self.is_refused(), "the listener")
        self.assertEqual(self.curl("/health"), b"starting\n 503")
        server.signal(signal.SIGTERM)
        self.assertEqual(server.wait(), 0)

    def test_bad_options_are_named(self):
        for option, status, why in (("--warm-up=soon", 2, "soon"),
                                    (f"--certificate={self.folder}/gone", 1, "gone.*No such file"),
                                    (f"--certificate={__file__}", 1, "test_http.py.*No PEM")):
            server = Process(self, HTTP_SERVER, "--listen", self.path, option)
            self.assertEqual(server.wait(), status)
            self.assertRegex("\n".join(server.err.all()), why)


if __name__ == "__main__":
    harness.main()
