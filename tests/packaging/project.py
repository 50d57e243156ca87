"""A copy of the project to build again, and the check that a program built with it works."""

import json
import os
import signal
import tempfile
import unittest
from pathlib import Path

import tools
from harness import SOURCE
from process import Process

FEATURES = ("cli", "soup", "introspection", "vapi", "docs")
QUICK = ("-Doptimization=0", "-Ddebug=false", "-Dwerror=true")

# Meson points this at the libraries of the build under test.
os.environ.pop("LD_LIBRARY_PATH", None)


def meson(*words, **keywords):
    return tools.run("meson", *words, **keywords)


def installed(build):
    """Returns where each file of a configured build would be installed."""
    return [Path(path) for path in json.loads(meson("introspect", "--installed", build)).values()]


class ProjectTest(unittest.TestCase):
    """Has `scratch`, a folder, and in it `repository`: the working tree as one git commit."""

    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.repository = cls.scratch / "repository"
        git = ["git", "-C", cls.repository, "-c", "user.name=test", "-c", "user.email=test@invalid",
               "-c", "commit.gpgSign=false"]
        tools.run("git", "init", "-q", cls.repository)
        tools.run(*git, f"--work-tree={SOURCE}", "add", "--all")
        tools.run(*git, "commit", "-qm", "Copy the working tree")
        tools.run(*git, "reset", "-q", "--hard")

    def check_service(self, *argv, env=None):
        """Starts and stops a service, and returns its output."""
        program = Process(self, *argv, env=env).ready()
        program.signal(signal.SIGTERM)
        self.assertEqual(program.wait(), 0, program.err.all())
        self.assertEqual(program.states(), ["READY", "STOPPING"])
        return program.out.all()
