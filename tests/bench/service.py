"""service.py N [MODE]: a service with N stop hooks.

MODE is `asyncio` for async hooks on that loop, `upgrades` to allow them and keep N descriptors
instead, or `holds` to print the nanoseconds that each of N holds takes.
"""

import sys
import time

import gi

gi.require_version("Gracewell", "1")
from gi.repository import Gracewell  # noqa: E402

count = int(sys.argv[1])
lifecycle = Gracewell.Lifecycle()


async def hook(work):
    pass


if sys.argv[2:] == ["holds"]:
    began = time.monotonic_ns()
    for _ in range(count):
        with lifecycle.hold("request"):
            pass
    print((time.monotonic_ns() - began) / count)
    lifecycle.dismiss()
elif sys.argv[2:] == ["asyncio"]:
    import asyncio

    for _ in range(count):
        lifecycle.on_stop("hook", hook)
    sys.exit(asyncio.run(lifecycle.run_async()))
elif sys.argv[2:] == ["upgrades"]:
    lifecycle.enable_upgrades()
    for number in range(count):
        if lifecycle.dup_kept_fd(f"input-{number}") < 0:
            lifecycle.keep_fd(f"input-{number}", 0)
    sys.exit(lifecycle.run())
else:
    for _ in range(count):
        lifecycle.on_stop("hook", lambda work: True)
    sys.exit(lifecycle.run())
