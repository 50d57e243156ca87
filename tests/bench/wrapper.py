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


def list_wrapper_processes(program: int) -> list[int]:
    """Returns the processes between this one and the program."""
    parent = int(Path(f"/proc/{program}/stat").read_text().rpartition(")")[2].split()[1])
    return [] if parent == os.getpid() else [parent, *list_wrapper_processes(parent)]


def read_memory(pid: int, field: str) -> int:
    """Returns KiB."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split(f"\n{field}:")[1].split()[0])


def measure(wrapper: list[str]) -> dict[str, float]:
    began = time.perf_counter()
    with subprocess.Popen([*wrapper, "sh", "-c", "echo $$; read line"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        program = int(process.stdout.readline())
        figures = {"start": time.perf_counter() - began}
        time.sleep(0.005)
        for field in ("Pss", "Pss_Anon"):
            figures[field] = sum(read_memory(pid, field) for pid in list_wrapper_processes(program))
        began = time.perf_counter()
        process.send_signal(signal.SIGTERM)
        process.wait()
        return {**figures, "stop": time.perf_counter() - began}


def main() -> None:
    rounds = [{name: measure(wrapper) for name, wrapper in WRAPPERS.items()} for _ in range(ROUNDS)]

    def median(name: str, figure: str) -> float:
        return statistics.median(figures[name][figure] for figures in rounds)

    def time_row(title: str, figure: str) -> None:
        peers = (f"{name} {report.span(median(name, figure))}" for name in ("bare", "tini"))
        report.row(title, report.span(median("gracewell", figure)), ", ".join(peers))

    def memory_row(title: str, figure: str) -> None:
        report.row(title, f"{median('gracewell', figure):.0f} KiB",
                   f"tini {median('tini', figure):.0f} KiB")

    report.heading(f"gracewell run (median of {ROUNDS})")
    time_row("Exec to the program's first output", "start")
    time_row("SIGTERM to exit", "stop")
    report.row("The same, with `true` before and after", report.span(median("hooks", "stop")))
    memory_row("Memory of its own", "Pss_Anon")
    memory_row("The same, with its share of libraries (PSS)", "Pss")


if __name__ == "__main__":
    main()
