"""service.py N: a service with N stop hooks. With `holds` after N, prints ns for each hold."""

import sys
import time

import gi

gi.require_version("Gracewell", "1")
from gi.repository import Gracewell  # noqa: E402

count = int(sys.argv[1])
lifecycle = Gracewell.Lifecycle()

if sys.argv[2:] == ["holds"]:
    began = time.monotonic_ns()
    for _ in range(count):
        lifecycle.hold("request").done()
    print((time.monotonic_ns() - began) / count)
    lifecycle.dismiss()
else:
    for _ in range(count):
        lifecycle.on_stop("hook", lambda work: True)
    sys.exit(lifecycle.run())
