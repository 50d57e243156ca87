"""A server in an upgrade: connections move as they become idle, down a chain of instances."""

import os
import resource
import socket
import threading
import time
from pathlib import Path

import manager
import served
from manager import until


class Case(served.Case):
    def upgrade(self):
        """Returns the PID of the predecessor, once it is draining."""
        predecessor = self.unit.show("MainPID")
        self.unit.do("reload")
        self.out.wait_for("draining")
        return predecessor

    def keep_busy(self):
        """Returns a client whose request lasts until it sends another line."""
        client = self.connect().send(b"wait\n")
        self.out.wait_for("waiting")
        return client

    def wait_until_gone(self, pid):
        until(lambda: not os.path.exists(f"/proc/{pid}"), f"process {pid} to end")


class Moves(Case):
    def test_idle_sessions_move(self):
        for kind in ("plugged", "service", "threaded"):
            with self.subTest(kind):
                self.address = self.new_port()
                self.serve_sessions(f"--kind={kind}", User=served.CROWDED_USER)
                clients = self.open_sessions(600)
                self.upgrade()
                self.assert_sessions_go_on(clients)
                self.assertEqual(self.fates(), (0, {"handed_over": 600}))

    def test_no_store_is_needed(self):
        self.address = f"{self.folder}/socket"
        self.serve_sessions(store=0)
        clients = self.open_sessions(2)
        self.wait_until_gone(self.upgrade())
        self.assert_sessions_go_on(clients)
        self.open_sessions(1)
        self.unit.do("stop")
        self.assertFalse(os.path.exists(self.address))

    def test_a_socket_units_listener(self):
        self.serve_sessions(socket=self.listener())
        clients = self.open_sessions(2)
        self.upgrade()
        self.assert_sessions_go_on(clients)
        self.open_sessions(1)

    def test_a_busy_session_moves_when_it_is_idle_and_holds_up_no_other(self):
        self.serve_sessions("--kind=threaded")
        idle, busy = self.open_sessions(1), self.keep_busy()
        first = self.upgrade()
        self.assert_sessions_go_on(idle)
        self.assertEqual(busy.ask("go on"), f"{first} 1")
        self.assert_sessions_go_on([busy])

    def test_a_request_that_the_predecessor_serves_can_take_a_hold(self):
        for kind in ("plugged", "service", "threaded"):
            with self.subTest(kind):
                self.address = self.new_port()
                self.serve_sessions(f"--kind={kind}")
                pinned, = self.open_sessions(1, "pin")
                first = self.upgrade()
                self.assertEqual(pinned.ask("hold"), f"{first} 2 reconnect")
                self.assertEqual(self.out.wait_for("hold "), "hold admitted")
                self.assertEqual(self.fates(), (0, {"drained": 1}))

    def test_talkative_clients_miss_no_answer(self):
        def talk(client):
            count = 0
            while not done.is_set():
                count += 1
                if (answer := client.ask("hello")).split()[1:] != [str(count)]:
                    return faults.append(f"{answer!r} for request {count}")

        self.serve_sessions("--kind=threaded")
        done, faults = threading.Event(), []
        threads = [threading.Thread(target=talk, args=(self.connect(),)) for _ in range(4)]
        for thread in threads:
            thread.start()
        try:
            for verb in ("reload", "reload", "restart") * 3:
                self.unit.do(verb)
        finally:
            done.set()
            for thread in threads:
                thread.join()
        self.assertEqual(faults, [])

    def test_descriptors_do_not_pile_up(self):
        def count_after_upgrade():
            self.wait_until_gone(self.upgrade())
            return lambda: len(os.listdir(f"/proc/{self.unit.show('MainPID')}/fd"))

        self.serve_sessions()
        first = count_after_upgrade()()
        for _ in range(5):
            count = count_after_upgrade()
        until(lambda: count() <= first, "as few descriptors as the first successor had")
        self.assert_stored(2)

    def test_more_clients_than_descriptors(self):
        self.serve_sessions(open_files=100)
        clients = [self.connect().send(b"hello\n") for _ in range(100)]
        until(lambda: "Cannot accept" in "".join(self.unit.messages()), "a full table")
        self.upgrade()
        for client in clients:
            client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual({client.rest().split()[1] for client in clients}, {b"1"})
        self.assertNotIn("Closing connections", self.warnings())


class Pinned(Case):
    def test_it_is_served_until_it_is_told_to_reconnect(self):
        self.serve_sessions()
        client, = self.open_sessions(1, "pin")
        first = self.upgrade()
        time.sleep(0.6)  # Twice the grace that a restart gives
        self.assertEqual(client.ask("hello"), f"{first} 2 reconnect")
        self.assertEqual(self.fates(), (0, {"drained": 1}))

    def test_a_silent_one_is_closed_at_the_timeout(self):
        self.serve_sessions(Environment="GRACEWELL_DRAIN_TIMEOUT=500ms")
        client, = self.open_sessions(1, "pin")
        self.upgrade()
        self.assertEqual(client.rest(), b"")
        self.assertEqual(self.fates(), (0, {"closed": 1}))

    def test_a_restart_does_not_wait_for_it(self):
        self.serve_sessions(Environment="GRACEWELL_DRAIN_TIMEOUT=1h", KillMode="mixed")
        client, = self.open_sessions(1, "pin")
        self.upgrade()
        self.upgrade()
        self.unit.do("restart")
        self.assertEqual(client.rest(), b"")


class Chains(Case):
    def begin_chain(self):
        """Returns two clients, each busy in a predecessor of its own."""
        self.serve_sessions("--kind=threaded", KillMode="mixed")
        clients = []
        for _ in range(2):
            clients.append(self.keep_busy())
            self.upgrade()
        return clients

    def test_a_session_skips_the_generations_between(self):
        clients = self.begin_chain()
        for client in clients:
            client.ask("go on")
            self.assert_sessions_go_on([client])

    def test_a_restart_while_predecessors_drain(self):
        clients = self.begin_chain()
        self.begin_restart()
        for client in clients:
            client.ask("go on")
        self.out.wait_for("ready")
        self.assert_sessions_go_on(clients)

    def test_a_stop_while_predecessors_drain(self):
        clients = self.begin_chain()
        self.unit.do("stop", "--no-block")
        self.out.wait_for("draining")
        for client in clients:
            self.assertEqual(client.ask("go on").split()[1], "1")
        self.assertEqual({client.rest() for client in clients}, {b""})
        self.assertEqual(self.unit.result(), "success")
        self.assertEqual(self.fates(2), (0, {"closed": 2}))


class Failures(Case):
    def test_a_successor_that_fails_leaves_everything_as_it_was(self):
        self.address = f"{self.folder}/socket"
        new, blocked = Path(self.folder, "new"), Path(self.folder, "blocked")
        self.serve_sessions("--listen", new, "--listen", blocked)
        clients = self.open_sessions(1)
        new.unlink()
        blocked.unlink()
        blocked.touch()
        self.assertRaises(AssertionError, self.unit.do, "reload")
        self.assert_sessions_go_on(clients)
        self.open_sessions(1)
        until(lambda: not new.exists(), "the successor to remove its own file")
        self.assert_stored(4)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    manager.main()
