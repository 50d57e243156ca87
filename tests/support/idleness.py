"""The check that a process does nothing while it has nothing to do."""

import re
import time
from pathlib import Path

from manager import until


def read_threads(pid):
    """Looks at the main thread and the library's, since ThreadSanitizer has one that ticks."""
    return [re.findall(r"State:.*|ctxt_switches:.*", (task / "status").read_text())
            for task in Path("/proc", str(pid), "task").iterdir()
            if task.name == str(pid) or "gracewell" in (task / "comm").read_text()]


def wait_until_asleep(pid):
    def has_gone_to_sleep():
        try:
            before = read_threads(pid)
            time.sleep(0.1)
            return all("sleeping" in thread[0] for thread in before) and read_threads(pid) == before
        except (FileNotFoundError, ProcessLookupError):  # A thread of the start has just ended.
            return False

    until(has_gone_to_sleep, f"process {pid} to sleep")


def assert_idle(test, pid, seconds=0.5):
    """Fails unless the process goes to sleep, and then does not wake."""
    wait_until_asleep(pid)
    before = read_threads(pid)
    time.sleep(seconds)  # What is being shown is that no event comes.
    test.assertEqual(read_threads(pid), before)
