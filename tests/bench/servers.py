"""Measures examples/http-server under systemd, beside a bare SoupServer and Go's net/http.

    servers.py [--restarts N] [PART...]

The parts are soak, restart, idle, throughput and growth. The full soak is `--restarts 1000 soak`.
"""

import argparse
import contextlib
import itertools
import os
import re
import resource
import statistics
import subprocess
import time
from pathlib import Path

import manager
import report
from clients import HTTP_SERVER, dial
from harness import BUILD, SOURCE
from manager import Unit, run
from traffic import Load, is_served

BARE = BUILD / "tests/bench/peer-soup-server"
GO = BUILD / "tests/bench/peer-http-server-go"

ports = itertools.count(8000)


class Cleanups(contextlib.ExitStack):
    """Stands in for the test that a Unit belongs to."""

    addCleanup = contextlib.ExitStack.callback


class Server:
    def __init__(self, cleanups, program, *options, unix=False, socket_unit=True, store=16,
                 **settings):
        port = next(ports)
        self.address = f"/run/bench-{port}" if unix else port
        spelled = self.address if unix else f"127.0.0.1:{port}"
        self.unit = Unit(cleanups, program, *options,
                         *([] if socket_unit else ["--listen", spelled]),
                         socket={"ListenStream": spelled} if socket_unit else None,
                         FileDescriptorStoreMax=store, **settings,
                         LimitNOFILE=resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        if socket_unit:
            self.unit.systemctl("start", f"{self.unit.stem}.socket")
        self.unit.do("start")

    def restart(self):
        began = time.perf_counter()
        self.unit.do("restart")
        return time.perf_counter() - began

    def connect(self):
        """Returns a connection that has been served once."""
        sock = dial(self.address)
        assert is_served(sock)
        return sock

    def wrk(self, seconds, *options):
        text = run("wrk", "-t1", f"-d{seconds}", *options, f"http://127.0.0.1:{self.address}/work")
        return float(re.search(r"Requests/sec: *(\S+)", text)[1])

    def usage(self):
        """Returns the number of descriptors, and the private memory in kB."""
        folder = Path("/proc", self.unit.show("MainPID"))
        memory = re.search(r"RssAnon:\s*(\d+)", (folder / "status").read_text())
        return len(os.listdir(folder / "fd")), int(memory[1])


def medians(rounds, measure, *servers):
    """Measures the servers in turn, and returns the median of each."""
    samples = [[measure(server) for server in servers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]


def lose(program, restarts, longest_pause=0.8, **where):
    with Cleanups() as cleanups:
        server = Server(cleanups, program, **where)
        with Load(server.address, each=8, longest_pause=longest_pause) as load:
            for _ in range(restarts):
                time.sleep(0.05)
                server.restart()
    return f"{len(load.lost):,} of {len(load.lost) + load.served.total():,}"


def soak(options):
    peer_restarts = min(options.restarts, 50)
    for unix, socket_unit in itertools.product((False, True), (True, False)):
        ours = lose(HTTP_SERVER, options.restarts, unix=unix, socket_unit=socket_unit)
        peer = (f"Go: {lose(GO, peer_restarts, unix=unix)} in {peer_restarts} restarts"
                if socket_unit else "")
        report.row(f"Requests lost in {options.restarts:,} restarts: {'Unix' if unix else 'TCP'}, "
                   f"{'socket unit' if socket_unit else 'fd store alone'}",
                   ours, peer)

    ours, go = (lose(program, peer_restarts, 0.1, store=0) for program in (HTTP_SERVER, GO))
    report.row(f"Requests lost in {peer_restarts} restarts: no store, pauses up to 100 ms", ours,
               f"Go: {go}")


def restart(options):
    def until_served(server):
        began = time.perf_counter()
        server.restart()
        server.connect().close()
        return time.perf_counter() - began

    with Cleanups() as cleanups:
        servers = [Server(cleanups, program) for program in (HTTP_SERVER, BARE, GO)]
        ours, bare, go = medians(100, until_served, *servers)
        report.row("Restart and first response, no idle connections", report.span(ours),
                   f"SoupServer: {report.span(bare)}")
        report.row("The same", report.span(ours), f"Go: {report.span(go)}")

        def under_load(server):
            with Load(server.address, each=2, longest_pause=0.1):
                time.sleep(0.1)
                return server.restart()

        ours, go = medians(30, under_load, servers[0], servers[2])
        report.row("Restart under load", report.span(ours), f"Go: {report.span(go)}")


def keep_idle(program, count):
    """Returns the time from a restart to a response on the last connection, and how many live."""
    with Cleanups() as cleanups:
        server = Server(cleanups, program)
        sockets = [cleanups.enter_context(server.connect()) for _ in range(count)]
        began = time.perf_counter()
        server.restart()
        is_served(sockets[-1])
        return time.perf_counter() - began, sum(map(is_served, sockets))


def idle(options):
    for count in (1000, 10000):
        seconds, alive = zip(*(keep_idle(HTTP_SERVER, count) for _ in range(3)))
        median, (go_seconds, go_alive) = statistics.median(seconds), keep_idle(GO, count)
        report.row(f"Restart with {count:,} idle connections",
                   f"{report.span(median)}, {min(alive):,} survive",
                   f"Go: {report.span(go_seconds)}, {go_alive:,} survive")


def throughput(options):
    loads = {"1 keep-alive connection": ["-c1"], "32 keep-alive connections": ["-c32"],
             "1,000 keep-alive connections": ["-c1000"],
             "a connection each": ["-c32", "-H", "Connection: close"]}
    for name, load in loads.items():
        with Cleanups() as cleanups:
            servers = [Server(cleanups, program) for program in (HTTP_SERVER, BARE)]
            ours, bare = medians(15, lambda server: server.wrk(1, *load), *servers)
        report.row(f"Requests a second, {name}", f"{ours:,.0f}", f"SoupServer: {bare:,.0f}")


def grow(program, count):
    """Returns what `count` keep-alive connections, closed by the client, leave behind."""
    with Cleanups() as cleanups:
        server = Server(cleanups, program, unix=True)

        def churn(connections):
            for _ in range(connections):
                server.connect().close()
            with server.connect():
                return server.usage()

        before, after = churn(1000), churn(count)
    return after[0] - before[0], after[1] - before[1]


def growth(options):
    ours, bare = grow(HTTP_SERVER, 100000), grow(BARE, 5000)
    report.row("Left by 100,000 connections", "{:+} descriptors, {:+,} kB".format(*ours),
               "SoupServer, by 5,000: {:+,} descriptors, {:+,} kB".format(*bare))


def main(parts, heading, peer, parser):
    """Builds the Go peer, and runs the parts that the command line names, or all of them."""
    parts = {part.__name__: part for part in parts}
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    options = parser.parse_args()

    if not os.environ.get("GRACEWELL_IN_CONTAINER"):
        source = peer.name.removeprefix("peer-").removesuffix("-go") + ".go"
        subprocess.run(["go", "build", "-o", peer, source, "work.go"],
                       cwd=SOURCE / "tests/bench/peers", check=True,
                       env={**os.environ, "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"})
    manager.enter()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    report.heading(heading)
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(usage=__doc__)
    arguments.add_argument("--restarts", type=int, default=30)
    main((soak, restart, idle, throughput, growth), "Servers", GO, arguments)
