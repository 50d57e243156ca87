"""Times `gracewell check` on 200 services, beside `systemctl show` of the same units."""

import statistics
import subprocess
import time
from pathlib import Path

import manager
import report
from harness import BUILD

GRACEWELL = BUILD / "src/cli/gracewell"
NAMES = [f"bench-{number}.service" for number in range(200)]
RESTARTS = 10
ROUNDS = 5


def seconds(*argv: object) -> float:
    began = time.perf_counter()
    subprocess.run([str(word) for word in argv], capture_output=True, check=True)
    return time.perf_counter() - began


def compare(work: str, *words: str, prefix: tuple[str, ...] = ()) -> None:
    rounds = [(seconds(*prefix, GRACEWELL, "check", *words),
               seconds(*prefix, "systemctl", "show", *NAMES)) for _ in range(ROUNDS)]
    ours, peer = map(statistics.median, zip(*rounds))
    report.row(work, report.span(ours), f"`systemctl show` {report.span(peer)}")


def main() -> None:
    for name in NAMES:
        Path("/run/systemd/system", name).write_text(
            "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=sleep infinity\n")
    manager.run("systemctl", "daemon-reload")
    for _ in range(RESTARTS):
        manager.run("systemctl", "restart", *NAMES)

    report.heading("gracewell check")
    compare(f"200 running services, with {RESTARTS} runs each in the journal")
    compare("The same as an ordinary user, over the bus", prefix=tuple(manager.AS_USER))
    manager.run("systemctl", "stop", *NAMES)
    compare("200 stopped services, by name", *NAMES)


if __name__ == "__main__":
    manager.enter()
    main()
