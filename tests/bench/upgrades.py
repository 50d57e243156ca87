"""Measures upgrades of examples/http-server under systemd, beside cloudflare/tableflip.

    upgrades.py [--upgrades N] [--rounds N] [PART...]

The parts are soak, growth, waits and idle. The full soak is `--upgrades 1000 soak growth`.
"""

import argparse
import os
import select
import statistics
import sys
import tempfile
import time
from pathlib import Path

import report
import servers
from clients import HTTP_SERVER, make_certificate
from harness import BUILD, PATIENCE
from manager import until
from servers import Cleanups, ports
from served import UPGRADE
from traffic import Everyone, Repeat, Wrk, is_served

TABLEFLIP = BUILD / "tests/bench/peer-tableflip-server-go"
SETTINGS = {HTTP_SERVER: {"ExecReload": UPGRADE},
            TABLEFLIP: {"ExecReload": "kill -HUP $MAINPID", "NotifyAccess": "all"}}


class Server(servers.Server):
    def __init__(self, cleanups, program, *options, tls=False, unix=False):
        if tls:
            folder = cleanups.enter_context(tempfile.TemporaryDirectory())
            options += ("--certificate", make_certificate(folder))
        super().__init__(cleanups, program, *options, unix=unix, socket_unit=False,
                         **SETTINGS[program])
        self.pid = int(self.unit.show("MainPID"))
        self._predecessors = []

    def upgrade(self):
        self._predecessors.append(os.pidfd_open(self.pid))
        self.unit.do("reload")
        until(lambda: int(self.unit.show("MainPID")) != self.pid, "a new main process")
        self.pid = int(self.unit.show("MainPID"))

    def wait_for_predecessors(self, spare=0):
        """Waits until all but the `spare` latest have exited."""
        while len(self._predecessors) > spare:
            oldest = self._predecessors.pop(0)
            poll = select.poll()
            poll.register(oldest)
            assert poll.poll(PATIENCE * 1000), "a predecessor does not exit"
            os.close(oldest)


def describe_loss(*kinds):
    lost = sum(len(kind.lost) for kind in kinds)
    return f"{lost:,} of {lost + sum(kind.served.total() for kind in kinds):,}"


def soak(options):
    for name, where in {"TCP": {}, "Unix socket": {"unix": True}, "TLS": {"tls": True}}.items():
        with Cleanups() as cleanups:
            server = Server(cleanups, HTTP_SERVER, **where)
            with Everyone(server.address, next(ports), "tls" in where) as clients:
                for _ in range(options.upgrades):
                    server.upgrade()
                    server.wait_for_predecessors(spare=2)
                server.wait_for_predecessors()
        report.row(f"Requests lost in {options.upgrades:,} upgrades: {name}",
                   describe_loss(clients))
        if clients.lost:
            print(*sorted(set(clients.lost)), sep="\n", file=sys.stderr)


def growth(options):
    def describe_after(count):
        for _ in range(count):
            server.upgrade()
            server.wait_for_predecessors()
        assert is_served(client)
        environment = Path(f"/proc/{server.pid}/environ").read_bytes()
        return "{} descriptors, {:,} kB".format(*server.usage()) + f", {len(environment):,} B"

    with Cleanups() as cleanups:
        server = Server(cleanups, HTTP_SERVER)
        client = cleanups.enter_context(server.connect())
        first = describe_after(1)
        report.row(f"Descriptors, memory and environment after {options.upgrades:,} more upgrades",
                   describe_after(options.upgrades), f"After the first: {first}")


def wait_through_upgrades(program, rounds, tls):
    """Returns the quick clients, and how many requests were lost in all."""
    with Cleanups() as cleanups:
        server = Server(cleanups, program, "--warm-up=500ms", tls=tls)
        with Repeat(server.address, "/work?ms=2000", count=2, stagger=1, tls=tls) as slow:
            with Wrk(server.address, connections=16, pause_ms=5, tls=tls) as quick:
                for _ in range(rounds):
                    server.upgrade()
                    server.wait_for_predecessors()
    return quick, describe_loss(quick, slow)


def waits(options):
    for name, tls in {"TCP": False, "TLS": True}.items():
        (ours, our_loss), (peer, peer_loss) = (wait_through_upgrades(program, options.rounds, tls)
                                               for program in (HTTP_SERVER, TABLEFLIP))
        report.row(f"Longest wait in {options.rounds} upgrades, with a 0.5 s start and a 2 s "
                   f"request in flight: {name}", report.span(ours.longest),
                   f"tableflip: {report.span(peer.longest)}")
        report.row("The 99.9th percentile", report.span(ours.p999),
                   f"tableflip: {report.span(peer.p999)}")
        report.row("Requests lost", our_loss, f"tableflip: {peer_loss}")


def move_idle(count):
    """Returns the time from the successor's taking over until it has every connection, the
    longest wait of other clients meanwhile, and how many of the connections are then served."""
    with Cleanups() as cleanups:
        server = Server(cleanups, HTTP_SERVER)
        sockets = [cleanups.enter_context(server.connect()) for _ in range(count)]
        with Wrk(server.address, pause_ms=1) as quick:
            server.upgrade()
            server.wait_for_predecessors()
            until(lambda: len(os.listdir(f"/proc/{server.pid}/fd")) > count, "them to move")
            moved = time.time()
            time.sleep(0.1)
        assert not quick.lost, quick.lost
        began = int(server.unit.records("upgrade-ended")[0]["_SOURCE_REALTIME_TIMESTAMP"]) / 1e6
        return moved - began, quick.longest, sum(map(is_served, sockets))


def idle(options):
    for count in (1000, 10000):
        seconds, longest, alive = zip(*(move_idle(count) for _ in range(3)))
        seconds, longest = statistics.median(seconds), statistics.median(longest)
        report.row(f"Upgrade with {count:,} idle connections",
                   f"{report.span(seconds)}, {min(alive):,} survive")
        report.row("The longest wait meanwhile", report.span(longest))


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(usage=__doc__)
    arguments.add_argument("--upgrades", type=int, default=30, help="in soak and growth")
    arguments.add_argument("--rounds", type=int, default=3, help="of each measurement of waits")
    servers.main((soak, growth, waits, idle), "Upgrades", TABLEFLIP, arguments)
