"""Each stage that a request can be in when a restart arrives, with and without TLS and a store."""

import ssl

import manager
import served
from clients import BIG_SIZE, dial, make_certificate, request, tls_context

UPLOAD = request("/echo", "Content-Length: 10", method="POST") + b"0123456789"
CLOSE, TEXT = 8, 1


class Stages:
    tls = None
    store = 0

    def start(self, **settings):
        options = ["--tls", make_certificate(self.folder)] if self.tls else []
        self.serve_puppet("--listen=-", *options, socket=self.listener(), store=self.store,
                          **settings)
        self.hands_over = self.store and not self.tls
        self.client = self.connect(self.tls)
        self.first = self.client.get("/pid").body

    def wait_until_read(self):
        """Returns once the server has read what was sent so far, and has let this request go."""
        other = self.connect(self.tls)
        other.get("/pid", "Connection: close")
        other.rest()

    def assert_goes_on(self, response, told=True):
        """After its response, the connection is either with the next instance or closed."""
        if self.hands_over:
            self.assertEqual(response.headers["Connection"], None)
            self.assertNotEqual(self.client.get("/pid").body, self.first)
        else:
            self.assertEqual(response.headers["Connection"], "close" if told else None)
            self.assertEqual(self.client.rest(), b"")
        self.out.wait_for("ready")
        fate = "handed_over" if self.hands_over else "drained" if told else "closed"
        self.assertEqual(self.fates(), (0, {fate: 1}))

    def interrupt_upload(self, data, at):
        self.start()
        self.client.send(data[:at])
        self.wait_until_read()
        self.begin_restart()
        response = self.client.send(data[at:]).response()
        self.assertEqual(response.body, b"0123456789")
        self.assert_goes_on(response)

    def test_between_requests(self):
        self.start()
        response = self.client.get("/pid")
        self.begin_restart()
        self.assert_goes_on(response, told=False)

    def test_before_the_first_byte(self):
        self.start()
        self.client.close()
        silent = self.enterContext(dial(self.address))
        self.wait_until_read()
        self.unit.do("restart")
        self.assertEqual(self.fates(), (0, {"handed_over" if self.store else "closed": 1}))
        if self.store:
            silent = self.enterContext(self.tls.wrap_socket(silent)) if self.tls else silent
            silent.sendall(request("/pid"))
        self.assertEqual(silent.recv(12), b"HTTP/1.1 200" if self.store else b"")

    def test_in_the_request_line(self):
        self.interrupt_upload(UPLOAD, 3)

    def test_in_the_headers(self):
        self.interrupt_upload(UPLOAD, 30)

    def test_in_the_body(self):
        self.interrupt_upload(UPLOAD, -4)

    def test_in_a_large_body(self):
        self.start()
        self.client.send(request("/echo", "Content-Length: 100000", method="POST") + b"x")
        self.wait_until_read()
        self.begin_restart()
        response = self.client.send(b"x" * 99999).response()
        self.assertEqual(response.body, b"x" * 100000)
        self.assert_goes_on(response)

    def test_in_a_chunked_body(self):
        self.interrupt_upload(request("/echo", "Transfer-Encoding: chunked", method="POST")
                              + b"4\r\n0123\r\n6\r\n456789\r\n0\r\n\r\n", -9)

    def test_expecting_to_continue(self):
        self.start()
        head = request("/echo", "Content-Length: 2", "Expect: 100-continue", method="POST")
        self.client.send(head[:-2])
        self.wait_until_read()
        self.begin_restart()
        self.assertEqual(self.client.send(head[-2:]).head()[0], 100)
        response = self.client.send(b"ok").response()
        self.assertEqual(response.body, b"ok")
        self.assert_goes_on(response)

    def test_in_the_handler(self):
        self.start()
        self.client.send(request("/wait"))
        self.out.wait_for("waiting")
        self.begin_restart()
        self.unit.wait_for("StatusText", "1 connection")
        self.release()
        response = self.client.response()
        self.assertEqual(response.body, self.first)
        self.assert_goes_on(response)

    def test_with_more_requests_in_the_pipeline(self):
        self.start()
        self.client.send(request("/wait") + request("/pid") + UPLOAD[:3])
        self.out.wait_for("waiting")
        self.begin_restart()
        self.release()
        self.assertEqual(self.client.response().body, self.first)
        self.assertEqual(self.client.response().body == self.first, not self.hands_over)
        response = self.client.send(UPLOAD[3:]).response()
        self.assertEqual(response.body, b"0123456789")
        self.assert_goes_on(response)

    def test_in_the_response(self):
        self.start()
        head = self.client.send(request("/big")).head()
        self.begin_restart()
        response = self.client.response(head)
        self.assertEqual(len(response.body), BIG_SIZE)
        self.assert_goes_on(response, told=False)

    def test_in_an_event_stream(self):
        self.start()
        head = self.client.send(request("/stream")).head()
        self.assertEqual(self.client.chunk(), b"first")
        self.begin_restart()
        response = self.client.response(head)
        self.assertEqual(response.body, b"last")
        self.assert_goes_on(response, told=False)

    def test_in_a_websocket(self):
        self.start()
        self.assertEqual(self.client.upgrade("/socket"), 101)
        self.client.send_frame(TEXT, b"a\r\n\r\nb")
        self.assertEqual(self.client.frame(), (TEXT, b"a\r\n\r\nb"))
        self.begin_restart()
        opcode, status = self.client.frame()
        self.assertEqual((opcode, int.from_bytes(status, "big")), (CLOSE, 1001))
        self.client.send_frame(CLOSE, status)
        self.assertEqual(self.client.rest(), b"")
        self.out.wait_for("ready")
        self.assertEqual(self.fates(), (0, {"drained": 1}))

    def test_connecting_during_the_drain(self):
        self.start()
        self.client.send(request("/wait", "Connection: close"))
        self.out.wait_for("waiting")
        self.begin_restart()
        late = self.enterContext(dial(self.address))
        self.release()
        late = self.enterContext(self.tls.wrap_socket(late)) if self.tls else late
        late.sendall(request("/pid"))
        self.assertEqual(late.recv(12), b"HTTP/1.1 200")

    def test_no_client_holds_the_stop_past_the_deadline(self):
        # Half a request is handed over only if the manager tells of the restart within the timeout.
        timeout = "2s" if self.store and not self.tls else "100ms"
        self.start(Environment=f"GRACEWELL_DRAIN_TIMEOUT={timeout}")
        for data in (UPLOAD[:3], UPLOAD[:-4], request("/wait")):
            self.connect(self.tls).send(data)
        for path in ("/big", "/endless"):
            self.connect(self.tls).send(request(path)).head()
        self.connect(self.tls).upgrade("/deaf-socket")
        self.connect().send(b"\x16\x03")  # The beginning of a TLS handshake, or of nonsense
        self.wait_until_read()
        self.unit.do("restart")
        self.out.wait_for("cleanup")
        self.assertEqual(self.fates(), (1, {"cut": 4, "handed_over": 4} if self.hands_over
                                        else {"cut": 7, "closed": 1}))


class TlsStages(Stages):
    tls = tls_context()

    def test_in_the_handshake(self):
        self.start()
        self.client.close()
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        session = self.tls.wrap_bio(incoming, outgoing)
        sock = self.enterContext(dial(self.address))

        def exchange(step):
            while True:
                try:
                    return step()
                except ssl.SSLWantReadError:
                    sock.sendall(outgoing.read())
                    incoming.write(sock.recv(65536) or self.fail("closed"))

        exchange(session.do_handshake)  # Our last flight has yet to be sent.
        self.wait_until_read()
        self.begin_restart()
        session.write(request("/pid"))
        self.assertRegex(exchange(session.read), b"(?s)^HTTP/1.1 200.*Connection: close")
        self.out.wait_for("ready")
        self.assertEqual(self.fates(), (0, {"drained": 1}))


class Plain(Stages, served.Case):
    pass


class PlainWithStore(Stages, served.Case):
    store = 16

    def test_nobody_waits_for_half_a_request(self):
        self.start(Environment="GRACEWELL_DRAIN_TIMEOUT=infinity")
        cuts = (1, 30, len(UPLOAD) - 10, len(UPLOAD) - 1)
        clients = [self.connect().send(UPLOAD[:cut]) for cut in cuts]
        self.wait_until_read()
        self.unit.do("restart").do("restart")
        for client, cut in zip(clients, cuts):
            self.assertEqual(client.send(UPLOAD[cut:]).response().body, b"0123456789")
        self.assertEqual(self.fates(), (0, {"handed_over": 5}))

    def test_a_sockets_timeout_goes_with_it(self):
        self.serve_puppet("--listen=-", "--timeout=1", socket=self.listener())
        idle, silent = self.connect(), self.connect()
        idle.get("/pid")
        self.unit.do("restart")
        self.assertEqual([idle.rest(), silent.rest()], [b"", b""])


class Tls(TlsStages, served.Case):
    pass


class TlsWithStore(TlsStages, served.Case):
    store = 16


if __name__ == "__main__":
    manager.main()
