"""What every Python test needs: paths in the build folder, and a TAP main."""

import os
import signal
import sys
import unittest
from pathlib import Path

from tap import TAPTestRunner

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRACEWELL_BUILD_DIR", SOURCE / "build")).resolve()

PUPPET = BUILD / "tests/support/puppet"

# How long a test waits for an event before it fails. Only a broken test ever waits this long.
PATIENCE = 60

# Settings that make GLib and the sanitizers strict, and that choose a puppet's event loop. Every
# program under test gets them.
STRICT_ENV = {
    name: value for name, value in os.environ.items()
    if name in ("G_DEBUG", "G_SLICE", "GRACEWELL_TEST_LOOP") or name.endswith("SAN_OPTIONS")
}


def main():
    """Runs the calling file's tests, or those named on the command line, and prints TAP."""
    # Under nohup or in a background job these are ignored, and programs under test inherit that.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)

    runner = TAPTestRunner()
    runner.set_stream(True)
    runner.set_format("{method_name}")
    program = unittest.main(testRunner=runner, exit=False)
    sys.exit(not program.result.wasSuccessful())
