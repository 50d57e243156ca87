"""The lifecycle in plain processes, with a private notify socket and records to /dev/null."""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import BUILD, SOURCE
from report import heading, row, span

BENCH = BUILD / "tests/bench"
PEERS = SOURCE / "tests/bench/peers"


def build_peers():
    subprocess.run(["go", "build", "-o", BENCH / "oklog", PEERS / "oklog/main.go"], check=True,
                   env={**os.environ, "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"})
    shutil.copytree(PEERS / "node", BENCH / "node", dirs_exist_ok=True)
    subprocess.run(["npm", "install", "--loglevel=error", "--engine-strict"], cwd=BENCH / "node",
                   stdout=subprocess.DEVNULL, check=True)


def run_once(argv, settle):
    """Returns seconds to READY, to the first hook and to the exit, and private bytes."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX,
                                                                socket.SOCK_DGRAM) as manager:
        manager.bind(f"{folder}/notify")
        reader, writer = os.pipe()
        began = time.monotonic()
        pid = os.posix_spawn(
            argv[0], [str(word) for word in argv], {"NOTIFY_SOCKET": f"{folder}/notify"},
            file_actions=[(os.POSIX_SPAWN_DUP2, writer, 1),
                          (os.POSIX_SPAWN_OPEN, 2, "/dev/null", os.O_WRONLY, 0)])
        if "node" in Path(argv[0]).name:
            os.read(reader, 100)
        else:
            while b"READY=1" not in manager.recv(4096):
                pass
        ready = time.monotonic()
        memory = re.search(r"Anonymous: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
        time.sleep(settle)

        signalled = time.monotonic()
        os.kill(pid, signal.SIGTERM)
        while os.waitpid(pid, os.WNOHANG if settle > 0.1 else 0) == (0, 0):
            drain(manager)
        gone = time.monotonic()

        os.close(writer)
        first_hook = int(os.read(reader, 100) or 0) / 1e6
        os.close(reader)
        return {"start": ready - began, "hook": first_hook - signalled, "stop": gone - signalled,
                "memory": int(memory[1]) * 1024}


def drain(manager):
    """A long stop sends more than a socket holds."""
    manager.settimeout(0.0005)
    try:
        manager.recv(4096)
    except TimeoutError:
        pass


def race(programs, rounds, settle=0.005):
    """Runs the programs in turn, in a new order each round, and returns each one's medians."""
    runs = {name: [] for name in programs}
    dice = random.Random(1)
    for _ in range(rounds):
        for name, argv in dice.sample(list(programs.items()), len(programs)):
            runs[name].append(run_once(argv, settle))
    return {name: {key: median(run[key] for run in runs[name]) for key in runs[name][0]}
            for name in programs}


def small_service():
    figures = race({"ours": [BENCH / "service", 10], "floor": [BENCH / "floor"],
                    "hand": [BENCH / "hand-written", 10], "oklog": [BENCH / "oklog", 10]}, 1000)
    ours, floor, hand, oklog = figures.values()
    node = race({"node": [shutil.which("node"), BENCH / "node/main.js", 10]}, 30, 0.05)["node"]

    above, hand_above = ours["stop"] - floor["stop"], hand["stop"] - floor["stop"]
    row(f"SIGTERM to gone, 10 hooks: above the floor of {span(floor['stop'])}", span(above),
        f"hand-written {span(hand_above)}")
    row("The same, in total", span(ours["stop"]),
        f"hand-written {span(hand['stop'])}, oklog/run {span(oklog['stop'])}, "
        f"close-with-grace {span(node['stop'])}")
    row("Signal to first hook", span(ours["hook"]), f"hand-written {span(hand['hook'])}")
    row("Exec to READY", span(ours["start"]), f"hand-written {span(hand['start'])}")
    row("Private memory", f"{ours['memory'] / 1000:.0f} kB",
        f"hand-written {hand['memory'] / 1000:.0f} kB")


def many_hooks():
    stops = {name: figures["stop"] for name, figures in race({
        "oklog": [BENCH / "oklog", 100000],
        **{(count, kind): [BENCH / "service", count, kind]
           for count in (100000, 1000000) for kind in ("same", "priorities")},
        **{kind: [BENCH / "service", 1000, kind] for kind in ("async", "thread")},
    }, 7, 0.5).items()}

    for kind, words in (("same", "one priority"), ("priorities", "random priorities")):
        small, large = stops[100000, kind], stops[1000000, kind]
        row(f"Stop with 100,000 hooks, {words}", span(small), f"oklog/run {span(stops['oklog'])}")
        row(f"Stop with 1,000,000 hooks, {words}", f"{span(large)} ({large / small:.1f} times)")
    for kind in ("async", "thread"):
        row(f"1,000 concurrent 100 ms hooks, {kind}", span(stops[kind]))


def calls():
    output = subprocess.check_output([BENCH / "calls"], text=True)
    cost = {name: float(value) / 1e9 for name, value in map(str.split, output.splitlines())}
    for threads in (1, 2):
        row(f"Taking and releasing a hold, on {threads} of 2 cores", span(cost[f"hold-{threads}"]),
            f"a counter under a GMutex {span(cost[f'mutex-{threads}'])}")
    row("Reading the phase", span(cost["phase"]))
    row("Adding and removing a hook, among 10 and 1,000,000",
        f"{span(cost['add-remove-10'])} and {span(cost['add-remove-1000000'])}")


if __name__ == "__main__":
    build_peers()
    heading("The lifecycle")
    small_service()
    many_hooks()
    calls()
