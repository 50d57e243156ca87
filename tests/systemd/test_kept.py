"""Datagram sockets and kept descriptors, through restarts and upgrades."""

import os
import signal
import socket
import threading
from pathlib import Path

import manager
import served
from clients import CACHE, SESSION_PUPPET
from harness import PATIENCE
from manager import until


class Case(served.Case):
    def open_udp(self):
        client = self.enterContext(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        client.settimeout(PATIENCE)
        client.connect(("127.0.0.1", self.address))
        return client

    def ask_udp(self, word=b"hello"):
        client = self.open_udp()
        client.send(word)
        return client.recv(99).decode().strip()


class Datagrams(Case):
    def test_one_port_for_both_and_a_datagram_between_instances(self):
        self.serve_sessions("--kind=threaded", "--datagram", self.spell(self.address))
        busy, client = self.connect().send(b"wait\n"), self.open_udp()
        self.out.wait_for("waiting")
        self.begin_restart()
        client.send(b"hello")
        busy.ask("go on")
        self.assertEqual(client.recv(99).decode(), self.unit.show("MainPID"))
        self.assert_stored(3)

    def test_a_socket_unit_passes_both_under_one_name(self):
        self.serve_puppet("--listen=-", "--datagram=-", program=SESSION_PUPPET,
                          socket=self.listener(ListenDatagram=self.spell(self.address),
                                               FileDescriptorName="sessions"))
        self.assertEqual(self.ask_udp(), self.unit.show("MainPID"))
        self.open_sessions(1)

    def test_the_same_port_on_another_address(self):
        self.serve_changing(f"{SESSION_PUPPET} --datagram {self.address}")
        self.change(f"{SESSION_PUPPET} --datagram {self.spell(self.address)}")
        self.unit.do("restart")
        self.assert_stored(2)
        self.assertEqual(self.ask_udp(), self.unit.show("MainPID"))


class Kept(Case):
    def is_found(self, name):
        self.connect().ask(f"find {name}")
        return self.out.wait_for("found") == "found yes"

    def test_it_stays_until_it_is_forgotten(self):
        self.serve_sessions()
        self.assertFalse(self.is_found("device"))
        for _ in range(2):
            self.connect().ask("keep device")
        self.assert_stored(3)
        self.unit.do("reload").do("restart").do("reload")
        self.assertTrue(self.is_found("device"))
        self.connect().ask("forget device")
        self.assert_stored(2)
        self.assertFalse(self.is_found("device"))

    def test_one_that_does_not_fit_is_warned_of_at_once(self):
        self.serve_sessions(store=2)
        self.connect().ask("keep device")
        until(lambda: "FileDescriptorStoreMax=2 leaves no room" in self.warnings(), "the warning")

    def test_a_listener_that_was_dropped_takes_no_place(self):
        first, second = self.new_port(), self.new_port()
        self.serve_changing(f"{SESSION_PUPPET} --listen {first} --listen {second}", store=3)
        self.change(f"{SESSION_PUPPET} --listen {self.spell(self.address)}")
        self.unit.do("restart")
        self.connect().ask("keep device")
        self.assert_stored(3)
        self.unit.do("stop")
        self.assertNotIn("FileDescriptorStoreMax", self.warnings())

    def test_a_change_of_address_needs_no_spare_place(self):
        self.serve_sessions(store=2)
        self.unit.wait_for_settings()
        self.connect().ask(f"move {self.spell(self.new_port())}")
        self.unit.do("stop")
        self.assertNotIn("FileDescriptorStoreMax", self.warnings())

    def test_a_name_that_the_manager_would_change_is_refused(self):
        self.serve_sessions()
        for name in ("a:b", "a\nMAINPID=1", "é", "x" * 241):
            self.connect().ask(f"keep {name}")
            self.assertIn("a name has 1 to 240", self.out.wait_for("Cannot keep"))
        self.connect().ask("keep " + "x" * 240)
        self.unit.do("restart")
        self.assertTrue(self.is_found("x" * 240))


class CacheExample(Case):
    def serve_cache(self, store=16):
        self.file = Path(self.folder, "table")
        self.serve(CACHE, self.spell(self.address), self.file, ExecReload=served.UPGRADE,
                   Restart="on-failure", RestartSec=0, KillMode="mixed", store=store)

    def test_no_hit_is_lost(self):
        def hit(client):
            while not done.is_set():
                client.send(b"home\n")
                answers.append(int(client.recv(99)))

        self.serve_cache()
        done, answers = threading.Event(), []
        threads = [threading.Thread(target=hit, args=(self.open_udp(),)) for _ in range(3)]
        for thread in threads:
            thread.start()
        try:
            for verb in ("reload", "restart", "reload") * 2:
                before = len(answers)
                until(lambda: len(answers) > before, "an answer")
                self.unit.do(verb)
        finally:
            done.set()
            for thread in threads:
                thread.join()
        self.assertEqual(sorted(answers), list(range(1, len(answers) + 1)))
        self.unit.do("stop").do("start")
        self.assertEqual(self.ask_udp(b"home"), str(len(answers) + 1))

    def test_no_place_is_needed_for_connections(self):
        self.serve_cache(store=2)
        self.unit.wait_for_settings()
        self.ask_udp()
        self.unit.do("restart")
        self.assertEqual(self.ask_udp(), "2")
        self.assertNotIn("FileDescriptorStoreMax", self.warnings())

    def test_a_crash_loses_no_hit(self):
        self.serve_cache()
        self.ask_udp()
        first = self.unit.show("MainPID")
        os.kill(int(first), signal.SIGKILL)
        until(lambda: self.unit.show("MainPID") not in (first, "0"), "the next instance")
        self.assertEqual(self.ask_udp(), "2")
        self.assertIn("error", self.ask_udp(b"x" * 100))

    def test_another_file_is_not_overwritten(self):
        self.serve_cache()
        self.unit.do("stop")
        self.file.write_text("a letter")
        self.unit.do("start", check=False).do("stop")
        self.assertIn("Not a table of hits", "".join(self.unit.messages()))
        self.assertEqual(self.file.read_text(), "a letter")


if __name__ == "__main__":
    manager.main()
