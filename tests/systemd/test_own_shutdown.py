"""Runs the two examples of docs/shutdown-tests.md, on a good service and a bad one."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import manager
from harness import BUILD, SOURCE
from manager import UNIT_ENV, Unit

PAGE = (SOURCE / "docs/shutdown-tests.md").read_text()
COUNTER = BUILD / "examples/counter"


def run_block(language, *interpreter, **env):
    (code,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```$", PAGE)
    return subprocess.run([*interpreter, "-c", code], capture_output=True, text=True,
                          env={**os.environ, **UNIT_ENV, **env})


class Page(unittest.TestCase):
    def test_the_test_of_the_program(self):
        result = run_block("python", sys.executable, SERVICE=str(COUNTER))
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("Ran 2 tests", result.stderr)

        forgetful = Path("/run/forgetful")
        forgetful.write_text(f'#!/bin/sh\nexec "{COUNTER}" "$(mktemp -u)"\n')
        forgetful.chmod(0o755)
        result = run_block("python", sys.executable, SERVICE=str(forgetful))
        self.assertIn("FAILED (failures=1, errors=1)", result.stderr)

    def test_the_test_of_the_unit(self):
        path = f"{BUILD}/src/cli:{os.environ['PATH']}"
        Unit(self, COUNTER, "/run/count", name="example")
        result = run_block("sh", "sh", PATH=path)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn("example.service: nothing to change", result.stdout)

        Unit(self, COUNTER, "/run/missing/count", name="example")
        result = run_block("sh", "sh", PATH=path)
        self.assertEqual(result.returncode, 1, result.stdout + result.stderr)
        self.assertIn("failed", result.stdout)


if __name__ == "__main__":
    manager.main()
