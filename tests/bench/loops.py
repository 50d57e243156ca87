"""An HTTP server on a poll() loop, beside the same server on a GMainLoop, with wrk on loopback."""

import re
import resource
import socket
import subprocess
from pathlib import Path
from statistics import median

from harness import BUILD
from report import heading, row, span
from servers import Cleanups

ROUNDS = 11

# Name: wrk's options, and how many quiet descriptors the context watches besides.
LOADS = {
    "1 keep-alive connection": (["-c1"], 0),
    "32 keep-alive connections": (["-c32"], 0),
    "1,000 keep-alive connections": (["-c1000"], 0),
    "a connection each": (["-c32", "-H", "Connection: close"], 0),
    "1 connection beside 1,000 quiet sources": (["-c1"], 1000),
}


class Server:
    def __init__(self, cleanups, loop, n_quiet):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.process = cleanups.enter_context(subprocess.Popen(
            [BUILD / "tests/bench/loop-server", self.address, str(n_quiet)],
            env={"GRACEWELL_TEST_LOOP": loop}, stderr=subprocess.PIPE))
        cleanups.callback(self.process.terminate)
        assert b"Ready" in self.process.stderr.readline()

    def cpu_seconds(self):
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e9

    def load(self, options):
        """Returns the requests a second, and the server's CPU time for each."""
        before = self.cpu_seconds()
        text = subprocess.check_output(["wrk", "-t1", "-d1", *options, f"http://{self.address}/"],
                                       text=True)
        return (float(re.search(r"Requests/sec: *(\S+)", text)[1]),
                (self.cpu_seconds() - before) / int(re.search(r"(\d+) requests in", text)[1]))


def measure(name, options, n_quiet):
    with Cleanups() as cleanups:
        servers = [Server(cleanups, loop, n_quiet) for loop in ("poll", "glib")]
        rounds = [[server.load(options) for server in servers] for _ in range(ROUNDS)]
    (rate, cpu), (glib_rate, glib_cpu) = (map(median, zip(*loads)) for loads in zip(*rounds))
    row(f"Requests a second on poll(), {name}",
        f"{rate:,.0f} ({rate / glib_rate:.2f} times); {span(cpu)} of CPU each",
        f"GMainLoop: {glib_rate:,.0f}; {span(glib_cpu)}")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    heading("Other event loops")
    for name, load in LOADS.items():
        measure(name, *load)
