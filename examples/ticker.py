#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""ticker.py FILE: counts seconds, and saves the count however it is stopped."""

import sys
from pathlib import Path

import gi  # type: ignore

gi.require_version("Gracewell", "1")
from gi.repository import GLib, Gracewell  # type: ignore  # noqa: E402


def main(path: Path) -> int:
    lifecycle = Gracewell.Lifecycle()
    ticks = 0

    def tick() -> bool:
        nonlocal ticks
        ticks += 1
        lifecycle.set_status(f"Counted to {ticks}")
        return True

    def save(work: Gracewell.Work) -> None:
        path.write_text(f"{ticks}\n")

    GLib.timeout_add(1000, tick)
    lifecycle.on_stop("save", save).set_flags(Gracewell.HookFlags.THREAD)
    return int(lifecycle.run())


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else "Usage: ticker.py FILE")
