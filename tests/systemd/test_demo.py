"""The README's demo, under a user's manager and under a throwaway one."""

import re
import unittest

import manager
from harness import BUILD, SOURCE
from manager import AS_USER, UNIT_ENV, run


class Demo(unittest.TestCase):
    def check(self, output):
        self.assertRegex(output, r"StatusText=Stopping: slow cleanup: \d+% done")
        self.assertRegex(output, r"Stopped cleanly after 4.*SIGTERM from systemd")
        self.assertRegex(output.partition("gracewell audit")[2], r"(?s)clean.*slow cleanup")

        first, upgraded, after_broken = re.findall(r"(?m)^MainPID=(\d+)", output)
        self.assertNotEqual(first, upgraded)
        self.assertEqual(upgraded, after_broken)
        self.assertIn("The reload failed", output)
        self.assertIn("300 of 300 requests served, on 1 connection.", output)

    def test_under_a_throwaway_manager(self):
        run("systemctl", "set-environment", *map("=".join, UNIT_ENV.items()))
        self.check(run(SOURCE / "examples/demo", "--in-container"))

    def test_under_the_users_manager(self):
        run("systemctl", "start", "user@1000.service")
        run(*AS_USER, "systemctl", "--user", "set-environment", *map("=".join, UNIT_ENV.items()))
        member = [word.replace("--clear-groups", "--groups=systemd-journal") for word in AS_USER]
        run("systemd-tmpfiles", "--create", "--prefix=/run/log/journal", check=False)
        self.check(run(*member, f"GRACEWELL_BUILD_DIR={BUILD}", SOURCE / "examples/demo"))


if __name__ == "__main__":
    manager.main()
