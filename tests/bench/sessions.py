"""Measures how idle sessions move in an upgrade, for each kind of server, under systemd.

    sessions.py [COUNT...]
"""

import contextlib
import itertools
import os
import resource
import statistics
import subprocess
import sys
import time

import manager
import report
from clients import SESSION_PUPPET, dial
from served import UPGRADE

ROUNDS = 3

ports = itertools.count(8000)


class Cleanups(contextlib.ExitStack):
    """Stands in for the test that a Unit belongs to."""

    addCleanup = contextlib.ExitStack.callback


def ask(session):
    """Returns how long the answer took."""
    began = time.perf_counter()
    session.sendall(b"hello\n")
    assert session.recv(99)
    return time.perf_counter() - began


def move(kind, count):
    """Returns how long the predecessor's stop took, and the longest wait of any request."""
    with Cleanups() as cleanups:
        port = next(ports)
        unit = manager.Unit(cleanups, SESSION_PUPPET, "--upgrades", f"--kind={kind}",
                            f"--listen=127.0.0.1:{port}", ExecReload=UPGRADE,
                            LimitNOFILE=resource.getrlimit(resource.RLIMIT_NOFILE)[1]).do("start")
        predecessor = unit.show("MainPID")
        sessions = [cleanups.enter_context(dial(port)) for _ in range(count)]
        for session in sessions:
            ask(session)

        # One client is always active. The others wake in turn, from those that would move last.
        waits = []
        with subprocess.Popen(["systemctl", "reload", unit.name]):
            for session in itertools.cycle(reversed(sessions)):
                waits += [ask(sessions[0]), ask(session)]
                time.sleep(0.001)
                if not os.path.exists(f"/proc/{predecessor}"):
                    break

        record = unit.records("exit")[0]
        assert int(record["CONNECTIONS_HANDED_OVER"]) == count, record
        for session in sessions:
            ask(session)
        return int(record["DURATION_USEC"]) / 1e6, max(waits)


def main():
    manager.enter()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    report.heading("Sessions")
    counts = [int(word) for word in sys.argv[1:]] or [1000, 10000]
    for kind, count in itertools.product(("plugged", "service", "threaded"), counts):
        seconds, wait = map(statistics.median, zip(*(move(kind, count) for _ in range(ROUNDS))))
        report.row(f"Upgrade with {count:,} idle sessions, {kind}",
                   f"{report.span(seconds)}; longest wait {report.span(wait)}")


if __name__ == "__main__":
    main()
