"""Times `gracewell audit` against journalctl and jq, on a million entries with 10,000 runs.

The journals take about two minutes and 1 GB to make, and are kept in the build folder.
"""

import random
import shlex
import shutil
import statistics
import subprocess
import time

import report
from harness import BUILD
from journals import GRACEWELL, IDS, REMOTE, SECOND, Host, Run, process

ROUNDS = 3
UNITS = 50

# The peer only picks the fields out. It joins nothing and checks nothing, which flatters it.
JQ = ("jq -c '{unit: (.UNIT // ._SYSTEMD_UNIT), id: (.INVOCATION_ID // ._SYSTEMD_INVOCATION_ID),"
      " result: .UNIT_RESULT, event: .GRACEWELL_EVENT, outcome: .GRACEWELL_OUTCOME}'")
EVERY_RUN = " ".join(f"MESSAGE_ID={value}" for value in IDS.values()) + " + GRACEWELL_FORMAT=1"
ONE_UNIT = "UNIT=service-7.service + _SYSTEMD_UNIT=service-7.service GRACEWELL_FORMAT=1"


def write_run(host, chance, number):
    run = Run(host, f"service-{number % UNITS}").start(True).stopping(True)
    run.hook("drain", chance.randrange(200, SECOND))
    run.hook("flush cache", chance.randrange(200, 9000))
    if chance.random() < 0.05:
        run.hook("close database", 5000, "failed").exit("failed", HOOK="close database")
        run.end("exit-code")
    else:
        run.hook("close database", 5000).exit().end()


def make_journal(runs, entries):
    folder = BUILD / f"bench-journal-{runs}-{entries}"
    if (folder / "done").exists():
        return folder

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    host, chance = Host(), random.Random(1)
    with subprocess.Popen([REMOTE, "-o", folder / "bench.journal", "-"], stdin=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as remote:
        for number in range(runs):
            write_run(host, chance, number)
            talker = process(77, 33, "service", f"service-{chance.randrange(UNITS)}.service")
            while len(host.entries) < entries // runs:
                host.log(**talker, MESSAGE=f"GET /item/{chance.randrange(10**6)} 200")
            remote.stdin.write(host.data())
            host.entries.clear()
    assert remote.returncode == 0
    (folder / "done").touch()
    return folder


def make_export(folder, form):
    path = folder / f"saved.{form}"
    if not path.exists():
        with open(folder / "partial", "wb") as file:
            subprocess.run(["journalctl", "-D", folder, "-o", form], stdout=file, check=True)
        (folder / "partial").rename(path)
    return shlex.quote(str(path))


def ours_on_export(path, options=""):
    return f"{shlex.quote(str(GRACEWELL))} audit --file {path} {options}"


def peak_memory(command):
    """Returns the most that the command held, in MB. A child of ours would inherit our own peak."""
    result = subprocess.run(f"/usr/bin/time -f %M {command}", shell=True, check=True, text=True,
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(result.stderr) / 1000


def ours(folder, options=""):
    return f"{shlex.quote(str(GRACEWELL))} audit -D {shlex.quote(str(folder))} {options}"


def peer(folder, matches):
    return f"journalctl -D {shlex.quote(str(folder))} -o json {matches} | {JQ}"


def count_lines(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True).stdout.count(b"\n")


def measure(commands):
    """Returns the median time of each command, having run them in turn."""
    times = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(values) for name, values in times.items()}


def main():
    big, sparse, dense = (make_journal(*size) for size in
                          ((10_000, 1_000_000), (1000, 200_000), (1000, 20_000)))
    lines, objects, fewer = (make_export(*each) for each in
                             ((sparse, "export"), (sparse, "json"), (dense, "export")))
    assert count_lines(ours(big, "--json")) == 10_000
    assert count_lines(peer(dense, EVERY_RUN)) > 14_000
    assert [count_lines(ours_on_export(path, "--json")) for path in (lines, objects)] == [1000] * 2
    took = measure({
        "table": ours(big), "peer": peer(big, EVERY_RUN), "json": ours(big, "--json"),
        "summary": ours(big, "--summary"),
        "unit": ours(big, "service-7"), "unit peer": peer(big, ONE_UNIT),
        "last": ours(big, "-n 10"), "last peer": peer(big, f"-n 140 {EVERY_RUN}"),
        "sparse": ours(sparse), "dense": ours(dense),
        "export": ours_on_export(lines), "export json": ours_on_export(objects),
        "jq": f"{JQ} {objects}",
    })

    def row(work, name, other, label="journalctl and jq"):
        report.row(work, report.span(took[name]),
                   f"{label}: {report.span(took[other])} ({took[other] / took[name]:.1f}×)")

    report.heading("Audit of a million entries with 10,000 runs")
    row("The table", "table", "peer")
    row("`--summary`", "summary", "peer")
    row("`--json`", "json", "peer")
    row(f"One service of {UNITS}", "unit", "unit peer")
    row("`-n 10`", "last", "last peer")

    report.heading("Audit of 200,000 entries with 1,000 runs")
    row("From the journal", "sparse", "dense", label="in a tenth of the entries")
    for work, name in (("From `-o export`", "export"), ("From `-o json`", "export json")):
        row(work, name, "jq", label="jq on the JSON")
    held, held_for_fewer = (peak_memory(ours_on_export(path)) for path in (lines, fewer))
    report.row("Memory, from `-o export`", f"{held:.0f} MB",
               f"in a tenth of the entries: {held_for_fewer:.0f} MB")


if __name__ == "__main__":
    main()
