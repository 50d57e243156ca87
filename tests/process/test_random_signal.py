"""Sends a signal at a random moment between exec and exit. GRACEWELL_RUNS says how many times."""

import os
import random
import signal
import subprocess
import time
import timeit
import unittest

import harness
from harness import PATIENCE, PUPPET, STRICT_ENV

PROGRAM = [
    PUPPET, "start one undo", "start two thread undo sleep=200us", "start three undo defer=0",
    "reload config", "job worker thread hold=request sleep=500us", "pre-stop notice concurrent",
    "stop last", "stop async concurrent defer=0", "stop threaded thread concurrent sleep=100us",
]
STOP_HOOKS = ["notice", "threaded", "async", "last"]


class RandomSignal(unittest.TestCase):
    def run_once(self, number, delay):
        with subprocess.Popen(PROGRAM, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                              env=STRICT_ENV) as puppet:
            if number is not None:
                time.sleep(delay)
                puppet.send_signal(number)
            try:
                out, err = puppet.communicate(timeout=PATIENCE)
            finally:
                puppet.kill()
        return puppet.returncode, out.splitlines(), err

    def check(self, number, status, out, err):
        if not out and not err:
            return self.assertEqual(status, -number)  # it came before the lifecycle was made

        interrupted_job = number == signal.SIGINT and "(signal" in err
        self.assertEqual(status, -signal.SIGINT if interrupted_job else 0, err)
        self.assertEqual(err.count(": Stopped cleanly"), 1, err)
        self.assertEqual(len(out), len(set(out)), out)
        for name in STOP_HOOKS:
            self.assertIn(f"{name} returned", out)
        started = [name for name in ("one", "two", "three") if f"{name} began" in out]
        self.assertEqual([line.split()[0] for line in out if "undone" in line], started[::-1])

    def test_random_moments(self):
        dice = random.Random(1)
        for run in range(int(os.environ.get("GRACEWELL_RUNS", 200))):
            if run % 50 == 0:
                lifetime = timeit.timeit(lambda: self.run_once(None, 0), number=3) / 3
            number = dice.choice([signal.SIGTERM, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
            self.check(number, *self.run_once(number, dice.uniform(0, lifetime)))


if __name__ == "__main__":
    harness.main()
