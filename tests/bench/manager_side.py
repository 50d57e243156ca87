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
    row("`systemctl stop`, 10 hooks, 22 records", span(ours), f"hand-written {span(hand)}",
        "1.1 times", ours <= 1.1 * hand)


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
    row("Wake-ups in 10 s of idling", str(wakeups), "", "0", wakeups == 0)


def renewing(scope):
    unit = Unit(scope, BUILD / "examples/slow-stop", 4).do("start")
    pids = [1, unit.show("MainPID")]
    unit.do("stop", "--no-block")
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(3)
    manager_share, own_share = ((cpu_seconds(pid) - old) / 3 for pid, old in zip(pids, before))
    row("Renewing the extension during a slow stop",
        f"{manager_share:.1%} of a core in PID 1, {own_share:.1%} in the service")


def reloading(scope):
    unit = Unit(scope, BUILD / "examples/slow-stop", 0.7, TimeoutStopSec="300ms")
    survived, reloads = 0, []
    for _ in range(40):
        unit.do("start").do("stop", "--no-block")
        time.sleep(0.4)
        reloads.append(timed(lambda: run("systemctl", "daemon-reload")))
        survived += unit.result() == "success"
    row(f"Stops past TimeoutStopSec= that outlive a {span(median(reloads))} `daemon-reload`",
        f"{survived} of 40", "", "all", survived == 40)


if __name__ == "__main__":
    manager.enter()
    heading("Under systemd")
    for benchmark in (stopping, idling, renewing, reloading):
        with Scope() as units:
            benchmark(units)
