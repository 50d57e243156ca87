"""The lifecycle under the real systemd and journald."""

import contextlib
import re
import time
from pathlib import Path
from statistics import median

import manager
from harness import BUILD
from manager import Unit, run
from report import heading, row, span

BENCH = BUILD / "tests/bench"


class Scope(contextlib.ExitStack):
    addCleanup = contextlib.ExitStack.callback


def timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def stopping(scope):
    units = [Unit(scope, BENCH / name, 10, LogRateLimitBurst=1000000)
             for name in ("service", "hand-written")]
    times = {unit: [] for unit in units}
    for _ in range(300):
        for unit in units:
            unit.do("start")
            time.sleep(0.01)
            times[unit].append(timed(lambda: unit.do("stop")))

    ours, hand = map(median, times.values())
    assert len(units[0].records()) == 300 * 23
    row("`systemctl stop`, 10 hooks, 22 records", span(ours), f"hand-written {span(hand)}")


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def idling(scope):
    tasks = Path("/proc", Unit(scope, BUILD / "examples/hello").do("start").show("MainPID"), "task")

    def switches():
        return sum(int(count) for task in tasks.iterdir()
                   for count in re.findall(r"switches:\t(\d+)", (task / "status").read_text()))

    time.sleep(0.5)
    before = switches()
    time.sleep(10)
    wakeups = switches() - before
    row("Wake-ups in 10 s of idling", str(wakeups))


def memory(scope):
    units = [Unit(scope, BENCH / name, 10).do("start") for name in ("service", "hand-written")]
    time.sleep(0.5)
    rollups = [Path("/proc", unit.show("MainPID"), "smaps_rollup").read_text() for unit in units]
    ours, hand = (int(re.search(r"Anonymous: +(\d+)", text)[1]) * 1.024 for text in rollups)
    row("Private memory while running", f"{ours:.0f} kB", f"hand-written {hand:.0f} kB")


def renewing(scope):
    for timeout, words in ((90, "well within"), ("100ms", "past")):
        renewing_within(scope, timeout, words)


def renewing_within(scope, timeout, words):
    unit = Unit(scope, BUILD / "examples/slow-stop", 4, TimeoutStopSec=timeout).do("start")
    pids = [1, unit.show("MainPID")]
    unit.do("stop", "--no-block")
    time.sleep(0.3)
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(3)
    manager_share, own_share = ((cpu_seconds(pid) - old) / 3 for pid, old in zip(pids, before))
    row(f"Extending a slow stop that is {words} `TimeoutStopSec=`",
        f"{manager_share:.2%} of a core in PID 1, {own_share:.2%} in the service")
    unit.result()


def reloading(scope):
    unit = Unit(scope, BUILD / "examples/slow-stop", 0.7, TimeoutStopSec="300ms")
    survived, reloads = 0, []
    for _ in range(40):
        unit.do("start").do("stop", "--no-block")
        time.sleep(0.4)
        reloads.append(timed(lambda: run("systemctl", "daemon-reload")))
        survived += unit.result() == "success"
    row(f"Stops past TimeoutStopSec= that outlive a {span(median(reloads))} `daemon-reload`",
        f"{survived} of 40")


if __name__ == "__main__":
    manager.enter()
    heading("Under systemd")
    for benchmark in (stopping, idling, memory, renewing, reloading):
        with Scope() as units:
            benchmark(units)
