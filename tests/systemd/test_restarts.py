"""Listeners and connections through restarts, crashes and failed starts."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import manager
import served
from clients import HTTP_SERVER, LINE_SERVER, Client, dial, request
from manager import Unit, run, until
from traffic import Load

# Takes the place of an earlier release, and leaves one connection in the store. Its arguments are
# the address, the version to claim, and the manifest in hexadecimal.
EARLIER_RELEASE = """
import os, socket, sys
port, version, manifest = sys.argv[1:]
def notify(text, *fds):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.connect(os.environ["NOTIFY_SOCKET"])
        socket.send_fds(manager, [text], fds)
listener = socket.create_server(("127.0.0.1", int(port)))
notify(b"READY=1")
connection = listener.accept()[0]
reader, writer = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
file = os.memfd_create("manifest")
os.write(file, bytes.fromhex(manifest))
socket.send_fds(writer, [version.encode()], [file, connection.fileno()])
notify(b"FDSTORE=1\\nFDPOLL=0\\nFDNAME=gracewell-handover", reader.fileno())
connection.sendall(b"stored\\n")
connection.close()
os.read(os.pipe()[0], 1)
"""


class Case(served.Case):
    """A running server has one place in the store for its empty queue, beside its listeners."""

    def crash(self):
        os.kill(int(self.unit.show("MainPID")), signal.SIGKILL)


class Soak(Case):
    def soak(self, *options, **settings):
        self.serve(HTTP_SERVER, *options, **settings)
        with Load(self.address, each=2, longest_pause=0.3) as load:
            for _ in range(10):
                before = load.served["busy"]
                until(lambda: load.served["busy"] > before or load.lost, "a request")
                self.unit.do("restart")
            until(lambda: len(load.served) == 4 or load.lost, "every kind of client")
        self.assertEqual(load.lost, [])
        self.assertEqual({record["OUTCOME"] for record in self.unit.records("exit")}, {"clean"})

    def test_tcp_behind_a_socket_unit(self):
        self.soak(socket=self.listener())

    def test_tcp_with_the_store_alone(self):
        self.soak("--listen", self.spell(self.address))

    def test_unix_behind_a_socket_unit(self):
        self.address = f"{self.folder}/socket"
        self.soak(socket=self.listener())

    def test_unix_with_the_store_alone(self):
        self.address = f"{self.folder}/socket"
        self.soak("--listen", self.address)

    def test_wrk(self):
        self.serve(HTTP_SERVER, "--listen", self.spell(self.address))
        wrk = subprocess.Popen(["wrk", "-t1", "-c8", "-d1", "--timeout=60",
                                f"http://127.0.0.1:{self.address}/work"], stdout=subprocess.PIPE)
        while wrk.poll() is None:
            self.unit.do("restart")
        report = wrk.communicate()[0].decode()
        self.assertIn("requests in", report)
        self.assertNotRegex(report, "Socket errors|Non-2xx")


class Listeners(Case):
    def test_a_socket_unit_passes_several_under_one_name(self):
        path = f"{self.folder}/socket"
        self.serve(HTTP_SERVER, socket=self.listener(ListenStream=[self.spell(self.address), path]))
        for address in (self.address, path):
            self.assertEqual(Client(self, address).get("/health").status, 200)
        self.assert_stored(1)

    def test_a_socket_unit_needs_no_name(self):
        for options in (False, True):
            self.address = self.new_port()
            self.serve(HTTP_SERVER, *["--listen", self.address] * options,
                       socket={"ListenStream": self.address})
            self.assertEqual(self.connect().get("/health").status, 200)

    def test_a_datagram_socket_is_refused(self):
        unit = Unit(self, HTTP_SERVER,
                    socket={"ListenDatagram": self.address, "FileDescriptorName": "http"})
        unit.systemctl("start", f"{unit.stem}.socket")
        self.assertEqual(unit.do("start", check=False).result(), "exit-code")
        self.assertIn("needs ListenStream=", unit.records("exit")[0]["DETAIL"])

    def test_a_socket_units_file_stays(self):
        self.address = f"{self.folder}/socket"
        self.serve(HTTP_SERVER, "--listen", self.address, socket=self.listener()).do("stop")
        self.assertEqual(self.connect().get("/work").status, 200)

    def test_the_listener_survives_a_crash(self):
        self.serve_puppet("--listen", self.spell(self.address), Restart="always", RestartSec=0.2)
        first = self.connect().get("/pid").body
        self.crash()
        until(lambda: self.unit.show("MainPID") != first.decode(), "the manager to notice")
        self.assertNotEqual(self.connect().get("/pid").body, first)
        self.assert_stored(2)

    def test_any_port_stays_the_same(self):
        self.serve_puppet("--listen=127.0.0.1:0")
        self.unit.do("restart")
        self.assertEqual(self.out.wait_for("listening"), self.out.seen[0])

    def test_with_no_store_the_address_is_released(self):
        self.address = f"{self.folder}/socket"
        self.serve_puppet("--listen", self.address, store=0)
        self.connect().send(request("/wait"))
        self.out.wait_for("waiting")
        self.begin_restart()
        self.assertRaises(FileNotFoundError, dial, self.address)
        self.release()

    def test_a_listener_that_is_not_asked_for_is_dropped(self):
        path = f"{self.folder}/socket"
        self.serve_changing(f"{HTTP_SERVER} --listen {path}", store=2)
        old = Client(self, path)
        old.get("/work")
        self.change(f"{HTTP_SERVER} --listen {self.spell(self.address)}")
        self.unit.do("restart")
        self.assertEqual(old.rest(), b"")
        until(lambda: not os.path.exists(path), "the file to be removed")
        new = self.connect()
        new.get("/work")
        self.assert_stored(2)
        self.unit.do("restart")
        self.assertEqual(new.get("/work").status, 200)
        self.assertEqual(self.fates(1), (0, {"closed": 1, "handed_over": 1}))

    def test_the_same_port_on_another_address(self):
        self.serve_changing(f"{HTTP_SERVER} --listen {self.address}")
        self.change(f"{HTTP_SERVER} --listen {self.spell(self.address)}")
        self.unit.do("restart")
        self.assertEqual(self.connect().get("/work").status, 200)
        self.assert_stored(2)

    def test_a_path_that_was_emptied_is_bound_again(self):
        self.address = "/run/emptied/socket"
        self.serve(HTTP_SERVER, "--listen", self.address, RuntimeDirectory="emptied")
        idle = self.connect()
        idle.get("/work")
        self.unit.do("restart")
        for client in (idle, self.connect()):
            self.assertEqual(client.get("/work").status, 200)
        self.assert_stored(2)


class HandOver(Case):
    def connect_many(self, count):
        clients = [self.connect() for _ in range(count)]
        for client in clients:
            client.get("/work")
        return clients

    def test_many_connections_take_one_place_in_the_store(self):
        self.serve(HTTP_SERVER, "--listen", self.spell(self.address), store=2,
                   User=served.CROWDED_USER)
        clients = self.connect_many(600)
        self.unit.do("restart").do("restart")
        self.assertEqual({client.get("/work").status for client in clients}, {200})
        self.assertEqual(self.fates(1), (0, {"handed_over": 600}))

    def test_a_failed_start_loses_nothing(self):
        self.serve_puppet("--listen", self.spell(self.address), f"--fail-if={self.folder}/fail",
                          Restart="on-failure", RestartSec=0)
        idle = self.connect()
        idle.get("/pid")
        os.mknod(f"{self.folder}/fail")
        self.begin_restart()
        self.out.wait_for("starting")
        idle.send(request("/pid"))
        early = self.connect().send(request("/pid"))
        self.assertEqual(self.connect().get("/health").status, 503)
        self.release()
        self.out.wait_for("ready")
        for client in (idle, early):
            self.assertEqual(client.response().body.decode(), self.unit.show("MainPID"))
        self.assertEqual(self.fates(1), (1, {"handed_over": 2}))
        self.assert_stored(2)

    def test_a_failure_that_no_restart_follows_hands_nothing_over(self):
        for restart in ("on-abnormal", "on-abort", "on-watchdog"):
            with self.subTest(restart):
                self.address = self.new_port()
                self.serve_puppet("--listen", self.spell(self.address),
                                  f"--fail-if={self.folder}/fail", Restart=restart)
                os.mknod(f"{self.folder}/fail")
                self.begin_restart()
                self.out.wait_for("starting")
                early = self.connect().send(request("/pid"))
                self.assertEqual(self.connect().get("/health").status, 503)
                self.release()
                self.assertEqual(early.response().status, 503)
                self.assertNotIn("handed_over", self.fates(1)[1])

    def test_a_connection_is_admitted_as_a_new_one(self):
        self.address = f"{self.folder}/socket"
        self.serve_puppet("--listen", self.address)
        client = self.connect()
        first = client.get("/peer").body
        self.unit.do("restart")
        self.assertEqual(client.get("/peer").body, first)
        self.assertIn(f"pid={os.getpid()} ".encode(), first)

    def test_through_a_listener_of_the_programs_own(self):
        self.serve_puppet("--own", self.address, "--own-later")
        client = self.connect()
        first = client.get("/pid").body
        self.unit.do("restart")
        self.assertNotEqual(client.get("/pid").body, first)

    def test_a_connection_that_the_program_closed_is_neither_waited_for_nor_counted(self):
        self.serve_puppet("--listen", self.spell(self.address),
                          Environment="GRACEWELL_DRAIN_TIMEOUT=infinity")
        client = self.connect()
        client.get("/hang-up")
        self.assertEqual(client.rest(), b"")
        self.unit.do("restart")
        self.assertEqual(self.fates(), (0, {}))

    def test_a_full_store_means_an_orderly_close(self):
        self.serve(HTTP_SERVER, "--listen", self.spell(self.address), store=1)
        client, = self.connect_many(1)
        self.unit.do("restart")
        self.assertEqual(client.rest(), b"")
        self.assertEqual(self.fates(), (0, {"closed": 1}))

    def test_too_many_descriptors_in_flight_mean_an_orderly_close(self):
        self.serve(HTTP_SERVER, "--listen", self.spell(self.address), User=served.CROWDED_USER)
        clients = self.connect_many(600)
        first = self.unit.show("MainPID")
        # The kernel compares those in flight with this; the lowest ones are freed for the queue.
        for client in clients[:20]:
            client.socket.shutdown(socket.SHUT_WR)
            self.assertEqual(client.rest(), b"")
        run("prlimit", "--pid", first, "--nofile=200")
        self.unit.do("restart")
        status, fates = self.fates()
        self.assertEqual((status, fates["closed"] + fates.get("handed_over", 0)), (0, 580))

    def test_connections_past_the_next_instances_limit_are_counted(self):
        command = f"{HTTP_SERVER} --listen {self.spell(self.address)}"
        self.serve_changing(command)
        clients = self.connect_many(100)
        self.change(f"prlimit --nofile=64 {command}")
        self.unit.do("restart").do("stop")
        self.assertEqual(sum(self.fates(1)[1].values()), len(clients))
        self.assertGreater(self.fates(1)[1]["closed"], 36)

    def test_a_protocols_sessions_survive(self):
        self.serve(LINE_SERVER, self.spell(self.address))
        clients = [self.connect() for _ in range(10)]
        for client in clients:
            self.assertEqual(client.send(b"40\n1").file.readline(), b"40\n")
        self.unit.do("restart").do("restart")
        self.assertEqual({client.ask(2) for client in clients}, {"52"})

    def upgrade_from(self, version):
        """Returns a connection that was left by a release that wrote format `version`."""
        self.address = 7070
        manifest = b"lines\x00127.0.0.1:7070\x001 40 \x15\x06\x1c"
        Path(self.folder, "earlier.py").write_text(EARLIER_RELEASE)
        self.serve_changing(
            f"{sys.executable} {self.folder}/earlier.py 7070 {version} {manifest.hex()}")
        client = self.connect()
        client.file.readline()
        self.change(f"{LINE_SERVER} 127.0.0.1:7070")
        self.unit.do("restart")
        return client

    def test_format_1_is_read(self):
        self.assertEqual(self.upgrade_from(1).ask(2), "42")

    def test_an_unknown_format_means_an_orderly_close(self):
        self.assertEqual(self.upgrade_from(2).rest(), b"")
        self.unit.do("stop")
        self.assertEqual(self.fates(), (0, {"closed": 1}))


if __name__ == "__main__":
    manager.main()
