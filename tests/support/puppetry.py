"""A base for tests that run the puppet as a plain process."""

import unittest
from signal import SIGTERM

from harness import PUPPET
from process import Process


class Case(unittest.TestCase):
    def puppet(self, *scripts, **keywords):
        return Process(self, PUPPET, *scripts, **keywords)

    def stop(self, *scripts, **keywords):
        puppet = self.puppet(*scripts, **keywords).ready()
        puppet.signal(SIGTERM)
        return puppet

    def assert_end(self, process, status, last_record):
        self.assertEqual(process.wait(), status, process.err.all())
        self.assertRegex(process.err.all()[-1], last_record)
        self.assertEqual(sum(": Stopped " in line for line in process.err.all()), 1)

    def began(self, process):
        return [line.removesuffix(" began") for line in process.out.all() if " began" in line]
