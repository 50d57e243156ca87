"""The lifecycle from Python, GJS and Vala, beside hand-written GLib code in each."""

import shutil
import subprocess
from statistics import median

import languages
from harness import SOURCE
from lifecycle import BENCH, PEERS, race
from report import heading, row, span

MANY_HOOKS = 100000

# Language: our program, the hand-written one, and how many holds make a measurement.
PROGRAMS = {
    "Python": (SOURCE / "tests/bench/service.py", PEERS / "hand-written.py", 100000),
    "GJS": (SOURCE / "tests/bench/service.js", PEERS / "hand-written.js", 100000),
    "Vala": (BENCH / "service-vala", BENCH / "hand-written-vala", 3000000),
}


def command(program, *words):
    settings = [f"{name}={value}" for name, value in languages.ENV.items()]
    return [shutil.which("env"), *settings, *languages.command(program), *map(str, words)]


def measure(language, ours, hand, n_holds):
    few = race({program: command(program, 10) for program in (ours, hand)}, 41, 0.03)
    many = race({program: command(program, MANY_HOOKS) for program in (ours, hand)}, 5, 0.15)
    holds = {ours: [], hand: []}
    for program in [ours, hand] * 5:
        holds[program].append(float(subprocess.check_output(command(program, n_holds, "holds"))))

    def compare(work, figure, peer="hand-written"):
        row(f"{language}: {work}", span(figure(ours)), f"{peer} {span(figure(hand))}")

    def per_hook(key):
        return lambda program: max(0, many[program][key] - few[program][key]) / MANY_HOOKS

    compare("exec to READY", lambda program: few[program]["start"])
    compare("SIGTERM to gone, 10 hooks", lambda program: few[program]["stop"])
    compare("adding a hook", per_hook("start"), "a function in a list")
    compare("running and releasing a hook", per_hook("stop"), "a function in a list")
    compare("taking and releasing a hold", lambda program: median(holds[program]) / 1e9,
            "GApplication's")


if __name__ == "__main__":
    heading("Bindings")
    for name, programs in PROGRAMS.items():
        measure(name, *programs)
