"""What a restart does with sessions when the store, the limits or the program are unusual."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import manager
import served
from clients import SESSION_PUPPET, Client, dial
from manager import until

# Keeps 600 descriptors in flight until its input ends.
NEIGHBOUR = """
import socket, sys
reader, writer = socket.socketpair()
for _ in range(3):
    socket.send_fds(writer, [b"x"], [0] * 200)
print(flush=True)
sys.stdin.read()
"""


class Inheritance(served.Case):
    def test_the_program_calls_sd_listen_fds_itself(self):
        self.serve_sessions("--listen-fds")
        clients = self.open_sessions(2)
        self.unit.do("restart")
        self.assert_sessions_go_on(clients)

    def test_behind_a_script_without_exec(self):
        script = Path(self.folder, "start")
        script.write_text(f"{SESSION_PUPPET} --listen {self.spell(self.address)}\nexit $?\n")
        self.serve("/bin/sh", script, NotifyAccess="all")
        client, = self.open_sessions(1)
        self.unit.do("restart")
        self.assertEqual(client.ask("hello").split()[1], "2")

    def test_two_listeners_with_one_name_and_any_port(self):
        self.serve_puppet(*["--listen=127.0.0.1:0"] * 2, program=SESSION_PUPPET)
        first = self.out.seen[:2]
        self.unit.do("restart")
        self.assertEqual([self.out.wait_for("listening") for _ in first], first)
        self.assertNotEqual(*first)
        self.assert_stored(3)

    def test_a_removed_listener_leaves_the_store(self):
        path = f"{self.folder}/socket"
        self.serve_sessions()
        client = self.connect()
        client.ask(f"listen {path}")
        self.assert_stored(3)
        guest = Client(self, path)
        guest.ask("remove")
        self.assertRaises(FileNotFoundError, dial, path)
        self.assert_stored(2)
        self.assert_sessions_go_on([guest])
        self.unit.do("restart")
        self.assert_sessions_go_on([client])
        self.assertEqual(self.fates(), (0, {"handed_over": 1, "closed": 1}))

    def test_a_removed_listeners_port_is_free_at_once(self):
        self.serve_sessions()
        client = self.connect()
        client.ask("remove")
        self.assertRaises(ConnectionRefusedError, dial, self.address)
        client.ask(f"listen {self.address}")
        self.open_sessions(1)

    def test_a_socket_units_listener_can_be_removed_and_asked_for_again(self):
        self.serve_puppet("--listen=-", program=SESSION_PUPPET,
                          socket=self.listener(FileDescriptorName="sessions"))
        client = self.connect()
        client.ask("remove")
        waiting = self.connect().send(b"hello\n")
        client.ask("listen -")
        self.assertEqual(waiting.file.readline().split()[1], b"1")


class Counts(served.Case):
    """A connection counts as handed over only if a next instance can get it."""

    def assert_closed_in_order(self, verb):
        client, = self.open_sessions(1)
        self.unit.do(verb)
        self.assertEqual(client.rest(), b"")
        self.assertEqual(self.fates(), (0, {"closed": 1}))

    def test_a_stop_hands_nothing_over(self):
        self.serve_sessions()
        self.assert_closed_in_order("stop")

    def test_a_signal_hands_over_only_if_a_restart_follows(self):
        self.serve_sessions(Restart="on-failure")
        self.assert_closed_in_order("kill")
        self.address = self.new_port()  # The store has the first until that process has exited.
        self.serve_sessions(Restart="always", RestartSec=0)
        clients = self.open_sessions(1)
        self.unit.do("kill")
        self.out.wait_for("ready")
        self.assert_sessions_go_on(clients)

    def test_no_store_and_no_way_to_ask(self):
        self.serve_sessions(store=0, InaccessiblePaths="/run/dbus /run/systemd/private")
        self.assert_closed_in_order("restart")

    def test_a_store_and_no_way_to_ask(self):
        self.serve_sessions(InaccessiblePaths="/run/dbus /run/systemd/private")
        clients = self.open_sessions(1)
        self.unit.do("restart")
        self.assert_sessions_go_on(clients)

    def test_a_store_that_a_late_descriptor_fills(self):
        self.serve_sessions(store=2)
        client = self.connect()
        client.ask("keep late")
        self.unit.wait_for_settings()
        self.unit.do("restart")
        self.assertEqual(client.rest(), b"")
        self.assertEqual(self.fates(), (0, {"closed": 1}))
        self.assertIn("FileDescriptorStoreMax=2", self.warnings())
        self.connect().ask("find late")
        self.assertEqual(self.out.wait_for("found"), "found yes")

    if manager.version() >= 254:
        def test_a_store_that_is_not_preserved(self):
            self.serve_sessions(FileDescriptorStorePreserve="no")
            self.assert_closed_in_order("restart")

        def test_a_store_that_outlasts_a_stop(self):
            self.serve_sessions(FileDescriptorStorePreserve="yes")
            clients = self.open_sessions(1)
            self.unit.do("stop").do("start")
            self.assert_sessions_go_on(clients)


class Limits(served.Case):
    def test_clients_that_wait_for_a_thread_go_to_the_next_instance(self):
        self.serve_sessions("--kind=threaded", Environment="GRACEWELL_DRAIN_TIMEOUT=200ms")
        self.unit.wait_for_settings()
        first = self.unit.show("MainPID")
        *busy, woken = self.open_sessions(3)
        for client in busy:
            client.send(b"wait\n")
            self.out.wait_for("waiting")
        n_open = len(os.listdir(f"/proc/{first}/fd"))
        unserved = [client.send(b"hello\n")
                    for client in (woken, *[self.connect() for _ in range(50)])]
        self.unit.show("MainPID")  # The server has had time to accept them.
        self.assertLessEqual(len(os.listdir(f"/proc/{first}/fd")), n_open + 1)
        self.unit.do("restart")
        self.assertEqual({client.file.readline().split()[0].decode() for client in unserved},
                         {self.unit.show("MainPID")})
        self.assertEqual(self.fates(), (1, {"cut": 2, "handed_over": 1}))

    def test_a_full_table_of_descriptors(self):
        self.serve_sessions(open_files=64)
        clients = self.open_sessions(20)
        self.connect().ask("hog")
        self.unit.do("restart")
        self.assert_sessions_go_on(clients)
        self.assertEqual(self.fates(), (0, {"handed_over": 21}))

    def test_more_clients_than_descriptors(self):
        self.serve_sessions(open_files=64)
        clients = [self.connect().send(b"hello\n") for _ in range(70)]
        until(lambda: "Cannot accept" in "".join(self.unit.messages()), "a full table")
        self.unit.do("restart").do("restart")
        for client in clients:
            self.assertEqual(client.file.readline().split()[1], b"1")
            self.assertEqual(client.ask("hello").split()[1], "2")
            client.close()

    def test_more_state_than_the_file_size_limit(self):
        self.serve_sessions(LimitFSIZE="1M")
        clients = self.open_sessions(50, "grow 100000")
        huge, = self.open_sessions(1, "grow 2000000")
        self.unit.do("restart")
        self.assert_sessions_go_on(clients)
        self.assertEqual(huge.rest(), b"")
        self.assertEqual(self.fates(), (0, {"handed_over": 50, "closed": 1}))

    def test_a_neighbour_has_many_descriptors_in_flight(self):
        neighbour = self.enterContext(subprocess.Popen(
            [sys.executable, "-c", NEIGHBOUR], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, user=served.CROWDED_USER))
        neighbour.stdout.readline()
        self.serve_sessions(open_files=500, User=served.CROWDED_USER)
        clients = self.open_sessions(2)
        self.unit.do("restart")
        self.assert_sessions_go_on(clients)

    def test_very_many_connections_in_the_store_are_reported(self):
        self.serve_sessions(User=served.CROWDED_USER)
        clients = self.open_sessions(1100)
        self.unit.do("restart")
        self.assert_sessions_go_on(clients)
        self.assertIn("ETOOMANYREFS", self.warnings())


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    manager.main()
