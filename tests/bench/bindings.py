"""The lifecycle from Python, GJS and Vala, beside hand-written GLib or asyncio code in each.

Upgrades are timed under systemd, beside a restart of the same unit.
"""

import shutil
import subprocess
import time
from statistics import median

import languages
import manager
from harness import BUILD, SOURCE
from lifecycle import BENCH, PEERS, race
from manager import Unit
from report import heading, row, span
from servers import Cleanups

MANY_HOOKS = 10000

# Language: our program, the hand-written one, and how many holds make a measurement.
PROGRAMS = {
    "Python": (SOURCE / "tests/bench/service.py", PEERS / "hand-written.py", 100000),
    "GJS": (SOURCE / "tests/bench/service.js", PEERS / "hand-written.js", 100000),
    "Vala": (BENCH / "service-vala", BENCH / "hand-written-vala", 1000000),
}


def command(program, *words):
    # An installed override is compiled once, and not at every start.
    env = {**languages.ENV, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": "/tmp/pycache"}
    settings = [f"{name}={value}" for name, value in env.items()]
    return [shutil.which("env"), *settings, *languages.command(program), *map(str, words)]


def time_hooks(language, ours, hand, *mode):
    few = race({program: command(program, 10, *mode) for program in (ours, hand)}, 21, 0.03)
    many = race({program: command(program, MANY_HOOKS, *mode) for program in (ours, hand)}, 7, 0.15)

    for work, figures, key in (("exec to READY", few, "start"),
                               ("SIGTERM to gone, 10 hooks", few, "stop"),
                               (f"exec to READY, {MANY_HOOKS:,} hooks", many, "start"),
                               (f"SIGTERM to gone, {MANY_HOOKS:,} hooks", many, "stop")):
        row(f"{language}: {work}", span(figures[ours][key]),
            f"hand-written {span(figures[hand][key])}")


def time_holds(language, ours, hand, count):
    times = {ours: [], hand: []}
    for program in [ours, hand] * 5:
        times[program].append(float(subprocess.check_output(command(program, count, "holds"))))
    row(f"{language}: taking and releasing a hold", span(median(times[ours]) / 1e9),
        f"GApplication's {span(median(times[hand]) / 1e9)}")


def time_upgrades(language, program, n_kept):
    times = {"reload": [], "restart": []}
    with Cleanups() as cleanups:
        unit = Unit(cleanups, *command(program, n_kept, "upgrades"), KillMode="mixed",
                    ExecReload=f"{BUILD}/src/cli/gracewell upgrade $MAINPID",
                    FileDescriptorStoreMax=n_kept + 1, LimitNOFILE=4096).do("start")
        for verb in list(times) * 5:
            time.sleep(0.1)  # The last predecessor exits.
            began = time.perf_counter()
            unit.do(verb)
            times[verb].append(time.perf_counter() - began)
    row(f"{language}: an upgrade, with kept descriptors: {n_kept:,}", span(median(times["reload"])),
        f"a restart {span(median(times['restart']))}")


if __name__ == "__main__":
    manager.enter()
    heading("Bindings")
    for language, (ours, hand, n_holds) in PROGRAMS.items():
        time_hooks(language, ours, hand)
        time_holds(language, ours, hand, n_holds)
        for n_kept in (1, 500):
            time_upgrades(language, ours, n_kept)
    time_hooks("asyncio", *PROGRAMS["Python"][:2], "asyncio")
