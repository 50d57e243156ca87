"""Upgrades of a SoupServer under load, as its clients see them.

tests/bench/upgrades.py does the same for longer, and measures the waits.
"""

import contextlib
import os
import time
from pathlib import Path

import manager
import served
from clients import HTTP_SERVER, make_certificate, request, tls_context
from manager import journal, until
from traffic import Everyone, Wrk, nginx


class Case(served.Case):
    def deploy(self, *options, **settings):
        """Starts the example through a link, which a test may point at another release."""
        self.link = Path(self.folder, "current")
        self.link.symlink_to(HTTP_SERVER)
        self.serve(self.link, "--listen", self.spell(self.address), *options,
                   ExecReload=served.UPGRADE, KillMode="mixed", **settings)

    def upgrade(self):
        """Returns the predecessor's PID."""
        before = self.unit.show("MainPID")
        self.unit.do("reload")
        self.assertNotEqual(self.unit.show("MainPID"), before)
        return before

    def wait_for_exit(self, pid):
        until(lambda: not os.path.exists(f"/proc/{pid}"), "the predecessor to exit")


class UnderLoad(Case):
    def loses_nothing(self, *options, tls=False):
        self.deploy(*options)
        with Everyone(self.address, self.new_port(), tls) as clients:
            for _ in range(3):
                self.wait_for_exit([self.upgrade(), self.upgrade()][-1])
            until(lambda: len(clients.kinds[0].served) == 4, "each kind of client to be served")
        self.assertEqual(clients.lost, [])
        self.assertTrue(all(kind.served.total() for kind in clients.kinds), clients.served)
        until(lambda: len(self.unit.records("exit")) == 6, "each predecessor's exit record")
        self.assertEqual({(record["REASON"], record["OUTCOME"])
                          for record in self.unit.records("exit")}, {("upgraded", "clean")})

    def test_tcp(self):
        self.loses_nothing()

    def test_a_unix_socket(self):
        self.address = f"{self.folder}/socket"
        self.loses_nothing()

    def test_tls(self):
        self.loses_nothing("--certificate", make_certificate(self.folder), tls=True)

    def test_a_slow_request_does_not_fill_the_backlog_behind_nginx(self):
        self.address = f"{self.folder}/socket"
        self.deploy(socket=self.listener(Backlog=256))
        slow = self.connect().send(request("/work?ms=4000"))
        self.connect().get("/health")
        # Over 600 requests a second, from more clients than the backlog has room for. The
        # second and third groups send a second apart, so that a short stall does not fill it.
        with nginx(self.new_port(), self.address) as port, Wrk(port, 100, 160) as first:
            with Wrk(port, 100, 2000) as second, Wrk(port, 100, 3000) as third:
                self.upgrade()
                self.assertEqual(slow.response().status, 200)
        self.assertEqual(first.lost + second.lost + third.lost, [])
        self.assertGreater(first.served.total(), 0)

    def test_a_broken_release_loses_nothing_and_fails_the_reload(self):
        self.deploy(Environment="GRACEWELL_START_TIMEOUT=2s")
        main = self.unit.show("MainPID")
        script = Path(self.folder, "broken")
        self.link.unlink()
        self.link.symlink_to(script)
        with Everyone(self.address, self.new_port()) as clients:
            for line, error in ((None, "No such file"), ("exit 3", "status 3"),
                                ("kill -SEGV $$", "SEGV"), ("exec sleep 600", "2 ?s")):
                with self.subTest(line):
                    if line:
                        script.write_text(f"#!/bin/sh\n{line}\n")
                        script.chmod(0o755)
                    self.assertRaisesRegex(AssertionError, "failed", self.unit.do, "reload")
                    self.assertRegex(self.unit.records("upgrade-ended")[-1]["ERROR"], error)
                    self.assertRegex(journal("SYSLOG_IDENTIFIER=gracewell")[-1]["MESSAGE"], error)
                    self.assertEqual(self.unit.show("MainPID"), main)
            script.write_text(f'#!/bin/sh\nexec "{HTTP_SERVER}" "$@"\n')
            self.wait_for_exit(self.upgrade())
        self.assertEqual(clients.lost, [])


class OneClient(Case):
    def test_health_is_200_while_the_successor_starts_and_the_predecessor_drains(self):
        self.deploy("--warm-up=300ms", "--certificate", make_certificate(self.folder))
        pinned = self.connect(tls_context())
        pinned.get("/work")
        self.unit.do("reload", "--no-block")
        while not self.unit.records("upgrade-ended"):
            probe = self.connect(tls_context())
            self.assertEqual(probe.get("/health", "Connection: close").status, 200)
        while (response := pinned.get("/health")).headers["Connection"] != "close":
            self.assertEqual(response.status, 200)
        self.assertEqual(response[::2], (200, b"running\n"))

    def test_an_idle_tls_client_is_served_until_it_is_told_to_reconnect(self):
        self.deploy("--certificate", make_certificate(self.folder))
        idle, half = self.connect(tls_context()), self.connect(tls_context())
        idle.get("/work")
        half.send(request("/work")[:1])
        predecessor = self.upgrade()
        # Longer than a restart would wait for either.
        self.connect(tls_context()).get("/work?ms=1700")
        for client, rest in ((idle, 0), (half, 1)):
            response = client.send(request("/work")[rest:]).response()
            self.assertEqual((response.status, response.headers["Connection"]), (200, "close"))
            self.assertEqual(client.rest(), b"")
        self.wait_for_exit(predecessor)
        self.assertEqual(self.fates(), (0, {"drained": 2}))

    def test_busy_tls_clients_are_told_to_reconnect_in_turn(self):
        self.deploy("--certificate", make_certificate(self.folder))
        clients = [self.connect(tls_context()) for _ in range(30)]

        def ask_all():
            """Returns the clients that have not been told."""
            for client in clients:
                client.send(request("/work"))
            responses = [client.response() for client in clients]
            self.assertEqual({response.status for response in responses}, {200})
            return [client for client, response in zip(clients, responses)
                    if response.headers["Connection"] != "close"]

        all_stayed_at = time.monotonic()
        ask_all()
        self.unit.do("reload", "--no-block")
        while clients:
            began = time.monotonic()
            if len(clients := ask_all()) == 30:
                all_stayed_at = began
        self.assertGreater(time.monotonic() - all_stayed_at, 29 * 0.01)

    def test_a_tls_client_that_never_comes_back_is_closed_in_order(self):
        self.deploy("--certificate", make_certificate(self.folder),
                    Environment="GRACEWELL_DRAIN_TIMEOUT=300ms")
        idle = self.connect(tls_context())
        idle.get("/work")
        self.wait_for_exit(self.upgrade())
        self.assertEqual(idle.rest(), b"")
        self.assertEqual(self.fates(), (0, {"closed": 1}))

    def test_a_tls_client_that_stalls_before_its_request_is_not_cut(self):
        self.deploy("--certificate", make_certificate(self.folder),
                    Environment="GRACEWELL_DRAIN_TIMEOUT=6s")
        in_handshake = self.connect().send(b"\x16")
        in_head = self.connect(tls_context())
        in_head.get("/work")
        in_head.send(request("/work")[:1])
        self.wait_for_exit(self.upgrade())
        self.assertEqual(self.fates(), (0, {"drained": 2}))
        self.assertEqual(in_head.response().status, 408)
        self.assertEqual(in_handshake.rest(), b"")

    def test_a_tls_client_that_stalls_does_not_hold_a_later_stop(self):
        self.deploy("--certificate", make_certificate(self.folder),
                    Environment="GRACEWELL_DRAIN_TIMEOUT=10min")
        in_handshake = self.connect().send(b"\x16")
        in_head = self.connect(tls_context())
        in_head.get("/work")
        in_head.send(request("/work")[:1])
        self.upgrade()
        self.unit.do("stop", "--no-block")
        self.assertEqual(in_head.response().status, 408)
        self.assertEqual(in_handshake.rest(), b"")
        self.assertEqual(self.fates(), (0, {"drained": 2}))

    def test_each_connection_moves_as_it_becomes_idle(self):
        self.deploy()
        slow, idle, half = self.connect(), self.connect(), self.connect()
        slow.send(request("/work?ms=600000"))
        half.send(request("/work")[:1])
        idle.get("/work")
        predecessor = self.upgrade()
        until(lambda: len(self.sockets_of(predecessor)) == 1, "the idle connections to move")
        self.assertEqual(idle.get("/work").status, 200)
        self.assertEqual(half.send(request("/work")[1:]).response().status, 200)
        os.kill(int(predecessor), 9)

    def sockets_of(self, pid):
        """Returns the test's connections that the process has."""
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        ours = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{self.address:04X}")}
        targets = set()
        for path in Path("/proc", pid, "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                targets.add(os.readlink(path))
        return ours & targets


if __name__ == "__main__":
    manager.main()
