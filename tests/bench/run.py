"""What `gracewell run` adds to a program's start and stop, beside the bare program and tini."""

import os
import signal
import statistics
import subprocess
import time
from pathlib import Path

import report
from harness import BUILD

ROUNDS = 200
RUN = [str(BUILD / "src/cli/gracewell"), "run"]
WRAPPERS: dict[str, list[str]] = {
    "bare": [],
    "tini": ["tini", "-s", "--"],
    "gracewell": [*RUN, "--"],
    "hooks": [*RUN, "--before-stop", "true", "--after-stop", "true", "--"],
}


def memory(pid: int) -> int:
    """Returns a process's proportional share of memory, in KiB."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])


def wrapper_memory(program: int) -> int:
    """Adds up the processes between this one and the program."""
    parent = int(Path(f"/proc/{program}/stat").read_text().rpartition(")")[2].split()[1])
    return 0 if parent == os.getpid() else memory(parent) + wrapper_memory(parent)


def measure(wrapper: list[str]) -> tuple[float, float, int]:
    """Returns the times from exec to the program's first word, and from SIGTERM to the exit."""
    began = time.perf_counter()
    with subprocess.Popen([*wrapper, "sh", "-c", "echo $$; read line"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        program = int(process.stdout.readline())
        start = time.perf_counter() - began
        time.sleep(0.005)
        size = wrapper_memory(program)
        began = time.perf_counter()
        process.send_signal(signal.SIGTERM)
        process.wait()
        return start, time.perf_counter() - began, size


def main() -> None:
    rounds = [{name: measure(wrapper) for name, wrapper in WRAPPERS.items()} for _ in range(ROUNDS)]

    def median(name: str, figure: int) -> float:
        return statistics.median(figures[name][figure] for figures in rounds)

    def peers(figure: int) -> str:
        return ", ".join(f"{name} {report.span(median(name, figure))}" for name in ("bare", "tini"))

    report.heading(f"gracewell run (median of {ROUNDS})")
    report.row("Exec to the program's first output", report.span(median("gracewell", 0)), peers(0))
    report.row("SIGTERM to exit", report.span(median("gracewell", 1)), peers(1))
    report.row("The same, with `true` before and after", report.span(median("hooks", 1)))
    report.row("The wrapper's memory (PSS)", f"{median('gracewell', 2):.0f} KiB",
               f"tini {median('tini', 2):.0f} KiB")


if __name__ == "__main__":
    main()
